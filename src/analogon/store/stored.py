"""An artefact is a stage's result: its files, and their manifest."""

import json
import os
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from analogon.store.watching import is_unchanged
from analogon.version import __version__

FORMAT = 2
MANIFEST = "manifest.json"

_LIBRARIES = ["numpy", "numba", "torch", "transformers", "sentence_transformers"]
_LIBRARIES += ["nltk", "sacrebleu", "jiwer"]


@dataclass(frozen=True)
class Stored:
    path: Path

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return json.loads((self.path / MANIFEST).read_text())

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest["facts"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest["settings"]

    @property
    def inputs(self) -> dict[str, Stored]:
        return {role: Stored(self.path.parents[1] / name) for role, name in self.manifest["inputs"].items()}

    @property
    def origin(self) -> str:
        """The name under which its files were first made."""
        return self.facts.get("origin", self.manifest["name"])

    @property
    def notes(self) -> list[str]:
        return self.manifest.get("notes", [])

    @property
    def watched(self) -> dict[str, str]:
        return self.manifest.get("watched", {})

    @property
    def signature(self) -> str:
        """What a reader needs to tell whether two scores compare."""
        parts = {**self.manifest["signature"], "version": self.manifest["libraries"]["analogon"]}
        return "|".join(f"{name}:{value}" for name, value in parts.items())

    def is_whole(self) -> bool:
        try:
            return all((self.path / name).stat().st_size == n for name, n in self.manifest["sizes"].items())
        except OSError, ValueError, KeyError:
            return False

    def is_final(self) -> bool:
        """Whether it may serve another run. A provisional artefact serves only the run that made it."""
        return self.is_whole() and not self.facts.get("provisional") and is_unchanged(self.watched)


def write_manifest(out: Path, recipe: dict, inputs: list[Stored], facts: dict, identity: str | None) -> None:
    """An artefact has its inputs' signatures, notes and watched files, as well as its own."""
    signature: dict[str, str] = {}
    notes: list[str] = []
    watched: dict[str, str] = {}
    for upstream in inputs:
        signature |= upstream.manifest["signature"]
        notes += upstream.notes
        watched |= upstream.watched
    signature |= facts.pop("signature", {})
    # What was made from a server's answers stands no longer than they do.
    if any(each.facts.get("provisional") and each.manifest["sizes"] for each in inputs):
        facts["provisional"] = True
    files = sorted(path for path in out.rglob("*") if path.is_file())
    manifest = {
        "format": FORMAT,
        **recipe,
        "identity": identity,
        "facts": facts,
        "signature": {name: value for name, value in signature.items() if value is not None},
        "notes": list(dict.fromkeys([*notes, *facts.get("notes", [])])),
        "watched": watched | facts.get("watched", {}),
        "libraries": {"analogon": __version__} | {n: version(n) for n in _LIBRARIES if n in sys.modules},
        "sizes": {path.relative_to(out).as_posix(): path.stat().st_size for path in files},
    }
    (out / MANIFEST).write_text(json.dumps(manifest, indent=1))
    for path in [*files, out / MANIFEST]:
        with path.open("rb") as file:
            os.fsync(file.fileno())
