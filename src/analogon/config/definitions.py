"""The top level of a config: what a sweep's names stand for."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PlainValidator, PositiveInt, SerializeAsAny, model_validator

from analogon.encoders.protocol import EncoderKind
from analogon.encoders.registry import ENCODERS
from analogon.generators.protocol import GeneratorKind
from analogon.generators.registry import GENERATORS
from analogon.kinds import Registry
from analogon.models.recipes import TrainedModel
from analogon.scorers.protocol import ScorerKind
from analogon.scorers.registry import SCORERS
from analogon.settings import Device, Settings, about
from analogon.solvers.protocol import SolverKind
from analogon.solvers.registry import SOLVERS

REGISTRIES: Mapping[str, Registry[Any]]
REGISTRIES = frozendict(encoders=ENCODERS, solvers=SOLVERS, generators=GENERATORS, scorers=SCORERS)

type Encoder = SerializeAsAny[Annotated[EncoderKind, PlainValidator(ENCODERS.parse)]]
type Solver = SerializeAsAny[Annotated[SolverKind, PlainValidator(SOLVERS.parse)]]
type Generator = SerializeAsAny[Annotated[GeneratorKind, PlainValidator(GENERATORS.parse)]]
type Scorer = SerializeAsAny[Annotated[ScorerKind, PlainValidator(SCORERS.parse)]]


class Dataset(Settings):
    path: str = about(..., "A file or a folder")
    columns: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = about(
        {}, "Which columns of your file are which, by name or by place from 1"
    )


class DistractorSettings(Settings):
    neighbours: str = about("spelling", "Replacement words come from spelling, or from word vectors")
    seed: NonNegativeInt = about(0, "Of the distractors' draw")
    per_kind: PositiveInt = about(5, "The most swaps, deletions and replacements of each text")
    file: str | None = about(None, "A file of your own distractors, one a line, in place of made ones")


class Definitions(Settings):
    name: str = about("default", "Of the run's folder in `runs/`", pattern=r"^\w[\w.-]*$", max_length=100)
    results: str = about("results", "Where the store, the logs and the runs go")
    device: Device = about("auto", "auto takes a GPU if there is one, and the others insist")
    datasets: dict[str, str | Dataset] = about({}, "Short names for paths, or for a `path` and its `columns`")
    encoders: dict[str, Encoder] = about({}, "[Encoders](#encoders), by the name that the tables show")
    solvers: dict[str, Solver] = about({}, "[Solvers](#solvers), likewise")
    generators: dict[str, Generator] = about({}, "[Generators](#generators), likewise")
    scorers: dict[str, Scorer] = about({}, "[Scorers](#scorers) of multiple choice, likewise")
    trained: dict[str, TrainedModel] = about({}, "T5 models to [train](#training), likewise")
    distractors: DistractorSettings = about(DistractorSettings(), "How [distractors](#distractors) are made")

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if both := sorted(self.trained.keys() & (self.encoders.keys() | self.generators.keys())):
            raise ValueError(f"'{both[0]}' names a trained model and also an encoder or a generator")
        return self
