"""The store keeps each artefact in a folder of its own, published whole or not at all."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from filelock import FileLock, Timeout

from analogon.errors import AnalogonError
from analogon.notes import taking_notes
from analogon.pipeline.artefact import Artefact
from analogon.pipeline.digests import digest
from analogon.progress import notice
from analogon.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"
# Snakemake deletes a job's declared output before a rerun and after a failure. It is given only this
# empty file, so that it can never delete a result.
MARKER = "done"

_LIBRARIES = (
    "numpy",
    "numba",
    "torch",
    "transformers",
    "sentence_transformers",
    "nltk",
    "sacrebleu",
    "jiwer",
)


@dataclass(frozen=True)
class Stored:
    """A finished artefact."""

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
    def signature(self) -> str:
        """What a reader needs to tell whether two scores compare."""
        parts = {**self.manifest["signature"], "version": self.manifest["libraries"]["analogon"]}
        return "|".join(f"{name}:{value}" for name, value in parts.items())

    @property
    def notes(self) -> list[str]:
        return self.manifest.get("notes", [])

    def is_whole(self) -> bool:
        try:
            return all((self.path / name).stat().st_size == n for name, n in self.manifest["sizes"].items())
        except OSError, ValueError, KeyError:
            return False

    def is_final(self) -> bool:
        """A provisional artefact serves the run that made it, and the next run tries for a better one."""
        return self.is_whole() and not self.facts.get("provisional")


@dataclass(frozen=True)
class Job:
    """What a stage's build function is given.

    It writes its files into `out` and returns facts for the manifest. The fact "signature", a map, is laid
    over the signatures of its inputs.
    """

    settings: Mapping[str, Any]
    inputs: Mapping[str, Stored]
    files: Mapping[str, Path]
    digests: Mapping[str, str]  # of `files`
    hints: Mapping[str, Any]
    out: Path
    work: Path  # for checkpoints: it outlives a killed job, and goes once the artefact is published


@dataclass(frozen=True)
class Store:
    results: Path

    def path(self, artefact: Artefact) -> Path:
        return self.results / "store" / artefact.name

    def find(self, artefact: Artefact) -> Stored | None:
        stored = Stored(self.path(artefact))
        return stored if stored.is_whole() else None

    def get(self, artefact: Artefact) -> Stored:
        """The stored artefact, built in this process with its missing inputs if need be."""
        if (stored := Stored(self.path(artefact))).is_final():
            return stored
        for upstream in artefact.inputs.values():
            self.get(upstream)
        return self.build(artefact.recipe())

    def unmark_damaged(self, artefacts: Iterable[Artefact]) -> None:
        """Have Snakemake rebuild the artefacts that are provisional, or whose files were cut or deleted."""
        for artefact in artefacts:
            marker = self.path(artefact) / MARKER
            if marker.exists() and not (stored := Stored(marker.parent)).is_final():
                if not stored.is_whole():
                    notice(f"{stored.path} is damaged, and will be built again.")
                marker.unlink(missing_ok=True)

    def build(self, recipe: Mapping[str, Any]) -> Stored:
        """Build one artefact from its stored inputs, unless it is there already."""
        target, work = self.results / "store" / recipe["name"], self.results / "work" / recipe["name"]
        try:
            work.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(f"{work}.lock")
            try:
                lock.acquire(timeout=2)
            except Timeout:
                notice(f"Waiting for another process that is building {recipe['name']}.")
                lock.acquire()
            try:
                if not Stored(target).is_final():
                    self._run(recipe, target, work)
                (target / MARKER).touch()
            finally:
                lock.release()
        except OSError as error:
            raise AnalogonError(
                f"Cannot build {target}: {error}. Finished results are kept; put that right and run again."
            ) from error
        return Stored(target)

    def _run(self, recipe: Mapping[str, Any], target: Path, work: Path) -> None:
        inputs = {name: Stored(self.results / "store" / path) for name, path in recipe["inputs"].items()}
        for upstream in inputs.values():
            if not upstream.is_whole():
                raise AnalogonError(f"{upstream.path} is missing or damaged. Run again to rebuild it.")
        files = {name: Path(path) for name, (path, _) in recipe["files"].items()}
        digests = {name: planned for name, (_, planned) in recipe["files"].items()}
        for name, path in files.items():
            if digest(path) != digests[name]:
                raise AnalogonError(f"{path} has changed since this run was planned. Run again.")
        # A name of its own, because some cluster file systems lock within one node only.
        out = work / f"out-{uuid.uuid4().hex}"
        out.mkdir(parents=True)
        try:
            job = Job(recipe["settings"], inputs, files, digests, recipe["hints"], out, work)
            with taking_notes() as notes:
                facts = dict(resolve_name(recipe["build"])(job) or {})
            _write_manifest(job, recipe, facts | ({"notes": notes} if notes else {}))
            _publish(out, target)
        except Exception:
            if not Stored(target).is_final():  # else a second writer finished first, and cleared `work`
                raise
        finally:
            shutil.rmtree(out, ignore_errors=True)
        shutil.rmtree(work, ignore_errors=True)


def _write_manifest(job: Job, recipe: Mapping[str, Any], facts: dict[str, Any]) -> None:
    signature: dict[str, str] = {}
    for upstream in job.inputs.values():
        signature |= upstream.manifest["signature"]
    signature |= facts.pop("signature", {})
    inherited = [line for upstream in job.inputs.values() for line in upstream.notes]
    files = sorted(path for path in job.out.rglob("*") if path.is_file())
    manifest = {
        "format": FORMAT,
        **{name: recipe[name] for name in ("name", "version", "settings", "inputs", "files")},
        "facts": facts,
        "signature": {name: value for name, value in signature.items() if value is not None},
        "notes": list(dict.fromkeys([*inherited, *facts.get("notes", [])])),
        "libraries": {"analogon": __version__} | {n: version(n) for n in _LIBRARIES if n in sys.modules},
        "sizes": {path.relative_to(job.out).as_posix(): path.stat().st_size for path in files},
    }
    (job.out / MANIFEST).write_text(json.dumps(manifest, indent=1))
    for path in [*files, job.out / MANIFEST]:
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _publish(out: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if Stored(target).is_final():
        return
    with suppress(FileNotFoundError):
        target.rename(out.with_name(f"{out.name}-replaced"))
    out.rename(target)
