"""What one encoder can be studied along: its layers, poolings and checkpoints. None of this loads a model."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator
lazy from huggingface_hub import hf_hub_download

from analogon.errors import AnalogonError
from analogon.kinds import Source
from analogon.models import hub

LAYER = "The number N of a layer, as in transformers' `hidden_states[N]`, or all"

_DEPTH_KEYS = (
    "encoder_layers",
    "num_encoder_layers",
    "num_hidden_layers",
    "num_layers",
    "n_layers",
    "n_layer",
)
_WILD = re.compile(r"[*?[]")
_STEP = re.compile(r"(?:step|checkpoint|ckpt|iter)s?[-_=]?(\d+)(k(?![a-z]))?", re.IGNORECASE)
_ONE_NUMBER = re.compile(r"(?![\da-f]{7,}$)\D*(\d+)(k(?![a-z]))?\D*", re.IGNORECASE)  # and no commit


def several(given: Any) -> list[Any]:
    """A setting that may repeat is one value or a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple | range) else [given]


def _layers(given: Any) -> list[Any]:
    for each in several(given):
        if not re.fullmatch(r"all|-?[0-9]{1,4}", str(each)):
            raise ValueError(f"a layer is a whole number or 'all', not {each!r:.40}")
    return several(given)


type Pooling = Literal["auto", "mean", "cls", "last", "max"]
Layers = Annotated[list[int | Literal["all"]], BeforeValidator(_layers)]
ONE_OR_MORE = BeforeValidator(several)


class View(NamedTuple):
    """One way to get a text's vector from a pass through a model."""

    layer: int | None  # None is the model's output
    pooling: str

    @property
    def name(self) -> str:
        return self.pooling if self.layer is None else f"{self.pooling}-{self.layer}"


class Checkpoint(NamedTuple):
    name: str
    step: int | None
    model: str
    revision: str | None


def needs_depth(layers: Sequence[int | str]) -> bool:
    return any(isinstance(layer, str) or layer < 0 for layer in layers)


def numbered(layers: Sequence[int | str], depth: int) -> list[int]:
    """From 0, ascending, each once."""
    numbers = {n for layer in layers for n in (range(depth + 1) if isinstance(layer, str) else [layer])}
    if min(numbers) < -depth - 1:
        raise no_such_layer(min(numbers), depth)
    return sorted({n + depth + 1 if n < 0 else n for n in numbers})


def no_such_layer(layer: int, depth: int) -> AnalogonError:
    return AnalogonError(f"The model has no layer {layer}. Its layers are 0, the embeddings, to {depth}.")


def depth_in(config: dict[str, Any]) -> int:
    """The number of the last layer, by a model's config."""
    for part in (config.get("text_config"), config.get("encoder"), config):
        for key in _DEPTH_KEYS:
            if isinstance(part, dict) and isinstance(depth := part.get(key), int):
                return depth
    raise AnalogonError("The model's config.json does not tell how many layers it has. List their numbers.")


def config_of(source: Source) -> dict[str, Any]:
    """That of a hub model is fetched if the cache lacks it, as no plan can be made without it."""
    if (folder := Path(source.model).expanduser()).exists():
        return hub.read_config(folder)
    with suppress(OSError, ValueError):
        if cached := hub.cached_folder(source.model, source.revision or "main"):
            return hub.read_config(cached)
    hub.list_files(source.model, source.revision, False, "config.json")  # it explains what is wrong
    return hub.read_config(
        Path(hf_hub_download(source.model, "config.json", revision=source.revision)).parent
    )


def checkpoints(model: str, revisions: Sequence[str]) -> list[Checkpoint]:
    """In the order of their steps, and then those that tell none. It is empty for a single model."""
    path = Path(model).expanduser()
    if _WILD.search(model) and not path.exists():
        if revisions:
            raise AnalogonError(f"'revision' has no effect on '{model}', which is a pattern of folders.")
        found: Iterable[Checkpoint] = _folders(path)
    elif len(revisions) > 1:
        found = (Checkpoint(name, step_in(name), model, name) for name in dict.fromkeys(revisions))
    else:
        return []
    return sorted(found, key=lambda each: (each.step is None, each.step or 0))


def step_in(name: str) -> int | None:
    found = next(reversed([*_STEP.finditer(name)]), _ONE_NUMBER.fullmatch(name))
    return int(found[1]) * (1000 if found[2] else 1) if found else None


def _folders(pattern: Path) -> list[Checkpoint]:
    fixed = next(place for place, part in enumerate(pattern.parts) if _WILD.search(part))
    found = []
    for folder in map(Path, sorted(glob(str(pattern)))):  # noqa: PTH207
        if (folder / "config.json").exists() or (folder / "modules.json").exists():
            step = step_in(name := "/".join(folder.parts[fixed:]))
            with suppress(OSError, ValueError, KeyError, TypeError):
                step = int(json.loads((folder / "trainer_state.json").read_bytes())["global_step"])
            found.append(Checkpoint(name, step, str(folder.absolute()), None))
    if not found:
        raise AnalogonError(
            f"No folder with a model's config.json matches {pattern.absolute()}. Check the path."
        )
    return found
