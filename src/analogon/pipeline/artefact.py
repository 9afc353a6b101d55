"""An artefact is the recipe for one stored result, and is named by what makes it."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from analogon.pipeline.digests import Local

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True, eq=False)
class Artefact:
    stage: str  # the folder in the store, and the workflow's rule
    slug: str  # for people; it must follow from the keyed fields, or two configs would not share the work
    build: str  # "module:function", called with a Job; it returns facts for the manifest
    version: str  # raised by hand for costly stages, `code_version` for cheap ones
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON; everything that changes the result
    inputs: Mapping[str, Artefact] = field(default_factory=dict)
    files: Mapping[str, Local] = field(default_factory=dict)  # keyed by content, not by path
    hints: Mapping[str, Any] = field(default_factory=dict)  # not keyed: devices, memory, labels

    @cached_property
    def key(self) -> str:
        inputs = {name: upstream.key for name, upstream in self.inputs.items()}
        files = {name: local.digest for name, local in self.files.items()}
        return fingerprint([self.stage, self.version, dict(self.settings), inputs, files])

    @cached_property
    def name(self) -> str:
        """The path within the store."""
        return f"{self.stage}/{slugify(self.slug)}-{self.key}"

    def recipe(self) -> dict[str, Any]:
        """All that a job needs to build this, given that its inputs are stored."""
        return {
            "name": self.name,
            "build": self.build,
            "version": self.version,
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


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slugify(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "x"


@cache
def code_version(*patterns: str) -> str:
    """A digest of the package's source files that match `patterns`, such as "solvers/*.py"."""
    matches = [sorted(PACKAGE.glob(pattern)) for pattern in patterns]
    if not all(matches):
        raise LookupError(f"One of {patterns} matches no source file")
    return fingerprint([path.read_text(encoding="utf-8") for paths in matches for path in paths])
