"""An artefact is the recipe for one stored result, and is named by what makes it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.machinery import PathFinder
from typing import Any

from analogon.imports import PACKAGE, needed
from analogon.digests import Local, digest, fingerprint

CHEAP = None  # the version of a stage that follows its code


@dataclass(frozen=True, eq=False)
class Artefact:
    stage: str  # the folder in the store, and the workflow's rule
    slug: str  # for people; it must follow from the keyed fields, or two configs would not share the work
    build: str  # "module:function", called with a Job; it returns facts for the manifest
    version: str | None  # raised by hand for costly stages; see `kin`
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON; everything that changes the result
    inputs: Mapping[str, Artefact] = field(default_factory=dict)
    files: Mapping[str, Local] = field(default_factory=dict)  # keyed by content, not by path
    hints: Mapping[str, Any] = field(default_factory=dict)  # not keyed: devices, memory, labels

    @property
    def is_costly(self) -> bool:
        return self.version is not CHEAP

    @property
    def _version(self) -> str:
        return self.version or code_version(self.build.partition(":")[0])

    @cached_property
    def key(self) -> str:
        inputs = {name: upstream.key for name, upstream in self.inputs.items()}
        files = {name: local.digest for name, local in self.files.items()}
        return fingerprint([self.stage, self._version, dict(self.settings), inputs, files])

    @cached_property
    def name(self) -> str:
        """The path within the store."""
        return f"{self.stage}/{slugify(self.slug)}-{self.key}"

    def recipe(self) -> dict[str, Any]:
        """All that a job needs to build this, given that its inputs are stored."""
        return {
            "name": self.name,
            "build": self.build,
            "version": self._version,
            "costly": self.is_costly,
            "settings": dict(self.settings),
            "inputs": {name: upstream.name for name, upstream in self.inputs.items()},
            "files": {name: [str(local.path), local.digest] for name, local in self.files.items()},
            "hints": dict(self.hints),
        }


def with_upstream(artefacts: Iterable[Artefact], seen: set[str] | None = None) -> Iterator[Artefact]:
    """Each artefact and all that it needs, once, inputs first."""
    seen = set() if seen is None else seen
    for artefact in artefacts:
        if artefact.name not in seen:
            seen.add(artefact.name)
            yield from with_upstream(artefact.inputs.values(), seen)
            yield artefact


def slugify(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "x"


@cache
def code_version(module: str) -> str:
    """A digest of a module of this package, of all that it imports from it, and of the data files beside them."""
    package = PathFinder.find_spec(PACKAGE.name, [str(PACKAGE.parent)])
    # The package's own __init__ only hands out the API, which imports everything.
    sources = needed(
        module, lambda top: package if top == PACKAGE.name else None, apart=PACKAGE.name
    ).values()
    beside = {
        file
        for folder in {each.parent for each in sources}
        for file in folder.glob("[!.]*.*")
        if file.suffix != ".py"
    }
    return fingerprint([digest(file) for file in sorted({*sources, *beside})])
