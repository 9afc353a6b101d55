"""The one schema of a run's config."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from analogon.errors import AnalogonError
from analogon.pipeline.embedding import DistractorSettings, EncoderSettings
from analogon.pipeline.generation import GeneratorSettings
from analogon.pipeline.retrieval import SolverSettings
from analogon.settings import Settings
from analogon.models.recipes import TrainedModelSettings

Split = Literal["train", "validation", "test", "all"]
Candidates = Literal["neither", "distractors", "premises", "both"]

_FOR_ENCODERS = {"solvers", "candidates", "pcs", "case", "vocabulary", "max_vocab", "oov"}


class Dataset(Settings):
    path: str
    columns: dict[
        str, Annotated[str, Field(coerce_numbers_to_str=True)]
    ] = {}  # by role: a name, or a place from 1


class Sweep(Settings):
    """A cross product. A name is looked up in the config's maps, and else read as on the command line."""

    datasets: list[str] = Field(min_length=1)
    split: Split | None = None
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    encoders: list[str] = []
    solvers: list[str] | None = None  # by default 3cosadd, or an end-to-end model's own
    candidates: list[Candidates] = Field(["neither", "distractors", "premises", "both"], min_length=1)
    pcs: bool = True
    case: Literal["exact", "fold"] | None = None
    vocabulary: Literal["own", "set"] | None = (
        None  # by default the set, if other encoders stand beside word vectors
    )
    max_vocab: PositiveInt | None = None
    oov: Literal["skip", "miss"] = "skip"
    generators: list[str] = []
    sample: PositiveInt | None = None

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.generators and (not self.encoders or (self.solvers == [] and not self.pcs)):
            raise ValueError("there is nothing to run: list 'encoders' with 'solvers', or 'generators'")
        if not self.encoders and (stray := sorted(self.model_fields_set & _FOR_ENCODERS)):
            raise ValueError(f"'{stray[0]}' is for encoders, and this sweep lists none")
        if self.sample and not self.generators:
            raise ValueError("'sample' is for generators, and this sweep lists none")
        return self


class Config(Settings):
    name: str = Field("default", pattern=r"^\w[\w.-]*$", max_length=100)
    results: str = "results"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    datasets: dict[str, str | Dataset] = {}
    encoders: dict[str, EncoderSettings] = {}
    solvers: dict[str, SolverSettings] = {}
    generators: dict[str, GeneratorSettings] = {}
    trained: dict[str, TrainedModelSettings] = {}
    distractors: DistractorSettings = DistractorSettings()
    sweeps: list[Sweep] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if both := sorted(self.trained.keys() & (self.encoders.keys() | self.generators.keys())):
            raise ValueError(f"'{both[0]}' names a trained model and also an encoder or a generator")
        return self

    def resolved(self) -> dict[str, Any]:
        """The config with its defaults written out, as a config that gives the same run."""
        whole = self.model_dump(mode="json")
        for name, solver in self.solvers.items():
            whole["solvers"][name] = solver.model_dump(mode="json", include={"method", *solver.own_settings})
        for sweep in whole["sweeps"]:
            for key in () if sweep["encoders"] else _FOR_ENCODERS:
                del sweep[key]
        return whole


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> Any:
        """PyYAML would keep the last of two equal keys, and drop the first without a word."""
        node = super().compose_mapping_node(anchor)
        seen: dict[str, yaml.Node] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if (first := seen.setdefault(key.value, key)) is not key:
                lines = f"lines {first.start_mark.line + 1} and {key.start_mark.line + 1}"
                raise yaml.YAMLError(
                    f"the key '{key.value}' stands twice, on {lines}. Join the two, or rename one."
                )
        return node


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise AnalogonError(f"Cannot read the config {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise AnalogonError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise AnalogonError(f"{path} is not a config: it needs keys such as 'name' and 'sweeps'.")
    return content


def parse_config(raw: Mapping[str, Any], what: str = "config") -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        problems = [_explain(problem, located=what == "config") for problem in error.errors()]
        raise AnalogonError(f"Bad {what}: {' '.join(problems[:5])}") from None


def _explain(problem: Any, located: bool) -> str:
    path = problem["loc"]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if not located:
        place = next((part for part in reversed(path) if isinstance(part, str)), "")
    if problem["type"] == "extra_forbidden":
        close = [key for key in get_close_matches(str(path[-1]), _keys(Settings), n=2) if key != path[-1]]
        advice = f"Did you mean '{close[0]}'?" if close else "Remove it, or see config/README.md."
        return f"unknown key '{place}'. {advice}"
    if problem["type"] == "missing":
        return f"'{place}' is required."
    if problem["type"] == "value_error":
        return f"{place}{': ' if place else ''}{str(problem['ctx']['error']).rstrip('.')}."
    if path == ("name",):
        return "'name' may hold only letters, digits, '_', '-' and '.', and at most 100 of them."
    # A server's key that was put in the wrong place must not reach a log.
    given = "is not valid" if "generators" in path else f"is {problem['input']!r:.60}"
    return f"{place or 'the top level'} {given}. {problem['msg']}."


def _keys(model: type[Settings]) -> set[str]:
    return set(model.model_fields).union(*map(_keys, model.__subclasses__()))
