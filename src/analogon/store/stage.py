"""A stage is the recipe for one stored result, which is named by what makes it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, ClassVar, dataclass_transform

from analogon.digests import Local, digest, fingerprint
from analogon.imports import PACKAGE, finder, needed
from analogon.kinds import Kind, Place
from analogon.store.stored import Stored
lazy from analogon.data.analogies import AnalogySet

_find = finder({PACKAGE.name: PathFinder.find_spec(PACKAGE.name, [str(PACKAGE.parent)])}.get)

type Facts = dict[str, Any]  # for the manifest. Its "signature" is laid over those of the inputs
type Read = Callable[[Stage], AnalogySet]


@dataclass(frozen=True)
class Job:
    """What a stage builds with. `job[stage]` is one of its inputs, as it is stored."""

    store: Path
    out: Path  # for its files
    work: Path  # for checkpoints: it outlives a killed job, and goes once the result is published
    device: str
    kin: tuple[Stored, ...] = ()  # of a costly stage: what was made in the same way from other inputs
    after: ExitStack = field(default_factory=ExitStack)

    def __getitem__(self, stage: Stage) -> Stored:
        return Stored(self.store / stage.name)


@dataclass(frozen=True)
class Sizes:
    """Of a job's inputs."""

    weights: int = 0  # bytes
    stored: int = 0  # bytes of the other inputs
    texts: int = 0
    words: int = 0
    analogies: int = 0  # in the whole set, which bounds those of a split
    bytes_a_parameter: float = 4

    @property
    def parameters(self) -> float:
        return self.weights / self.bytes_a_parameter

    @property
    def tokens(self) -> float:
        return 1.5 * self.words

    @property
    def tokens_an_analogy(self) -> float:
        return 4 * self.tokens / max(self.texts, 1)


@dataclass(frozen=True)
class Cost:
    """A cautious guess. A job that outlasts it resumes on the retry."""

    operations: float = 0  # on one device
    seconds: float = 0  # beyond those
    precision: str | None = "float32"
    copies: float = 1.25  # of the weights, in the host's memory
    processes: int = 1
    on_host: bool = False  # whether the weights pass through the host's memory, even with a GPU


@dataclass(frozen=True, eq=False)
class Model[K: Kind]:
    """A kind, with the weights that it loads."""

    kind: K
    weights: Local | Weights | None = None
    device: str = "cpu"

    @property
    def slug(self) -> str:
        return self.weights.slug if self.weights else "object" if self.kind.object_key else self.kind.name

    def place(self, job: Job) -> Place:
        found = self.weights.locate(job) if self.weights else (Path(), "")
        return Place(*found, job.device, job.work, job.after)


@dataclass_transform(frozen_default=True, eq_default=False)
@dataclass(frozen=True, eq=False)
class Stage:
    """Its fields are all that changes its result: other stages, files, models, and plain values."""

    folder: ClassVar[str]  # in the store, and the workflow's rule
    version: ClassVar[str | None] = None  # raised by hand if it is costly (see `kin`); else that of its code
    is_short: ClassVar[bool] = False  # it shares a job with others of its kind

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False)(cls)

    @property
    def slug(self) -> str:
        """For people. It must follow from the fields, or two configs would not share the work."""
        raise NotImplementedError

    def build(self, job: Job) -> Facts:
        raise NotImplementedError

    def cost(self, sizes: Sizes) -> Cost:
        return Cost()

    def check(self, read: Read) -> None:
        """Refuse what would fail, before any costly job starts."""

    @property
    def is_quick(self) -> bool:
        """Whether it may be built on a login node, to find out if a costly result still serves."""
        return False

    @property
    def gpus(self) -> int:
        """How many it can use."""
        return 0

    @property
    def device(self) -> str:
        return self.models[0].device if self.models else "cpu"

    def keyed(self) -> dict[str, Any]:
        """By the names that the store knows them by."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    _keyed = cached_property(lambda self: self.keyed())  # it may read files

    @cached_property
    def models(self) -> list[Model]:
        return [value for value in self._keyed.values() if isinstance(value, Model)]

    @cached_property
    def inputs(self) -> dict[str, Stage]:
        return {role: part for role, part in self._parts() if isinstance(part, Stage)}

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """The head of its manifest. Files are keyed by their content, and not by their paths."""
        files, settings, code = {}, {}, [type(self), *(type(model.kind) for model in self.models)]
        for role, part in self._parts():
            if isinstance(part, Local):
                files[role] = [str(part.path), part.digest]
            elif isinstance(part, type):
                code.append(part)
            elif not isinstance(part, Stage):
                settings[role] = part
        version = self.version or fingerprint([code_version(each.__module__) for each in code])
        keys = {role: stage.key for role, stage in self.inputs.items()}
        key = fingerprint([self.folder, version, settings, keys, {role: files[role][1] for role in files}])
        head = {"name": f"{self.folder}/{slugify(self.slug)}-{key}", "version": version, "settings": settings}
        return head | {"inputs": {role: stage.name for role, stage in self.inputs.items()}, "files": files}

    @property
    def name(self) -> str:
        """The path within the store."""
        return self.recipe["name"]

    @property
    def key(self) -> str:
        return self.name[-16:]

    def _parts(self) -> Iterator[tuple[str, Any]]:
        for role, value in self._keyed.items():
            if isinstance(value, Model):
                yield from (*value.kind.keyed().items(), *value.kind.files.items())
                yield from [(role, value.weights)] if value.weights else []
            else:
                yield role, value


class Weights(Stage):
    """A stage whose result is a model."""

    def locate(self, job: Job) -> tuple[Path, str]:
        """Its folder, and how a signature names it."""
        return job[self].path / "model", f"trained@{job[self].origin[-16:-8]}"


def with_upstream(stages: Iterable[Stage], seen: set[str] | None = None) -> Iterator[Stage]:
    """Each stage and all that it needs, once, inputs first."""
    seen = set() if seen is None else seen
    for stage in stages:
        if stage.name not in seen:
            seen.add(stage.name)
            yield from with_upstream(stage.inputs.values(), seen)
            yield stage


def slugify(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "x"


@cache
def code_version(module: str) -> str:
    """A digest of a module of this package, of all that it imports from it, and of the data files beside them."""
    # The package's own __init__ only hands out the API, which imports everything.
    sources = needed(module, _find, apart=PACKAGE.name).values()
    folders = {each.parent for each in sources}
    beside = {file for folder in folders for file in folder.glob("[!.]*.*") if file.suffix != ".py"}
    return fingerprint([digest(file) for file in sorted({*sources, *beside})])
