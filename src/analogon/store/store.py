"""The store keeps each artefact in a folder of its own, published whole or not at all."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from filelock import FileLock, Timeout

from analogon.errors import AnalogonError
from analogon.extension import call_factory, own_code
from analogon.notes import taking_notes
from analogon.pipeline import kin
from analogon.store.stage import Artefact
from analogon.digests import digest, fingerprint
from analogon.store.migrations import predates
from analogon.store.stored import Job, Stored, write_manifest
from analogon.store.watching import data_of, may_resume, watching
from analogon.progress import notice

# Snakemake deletes a job's declared output before a rerun and after a failure. It is given only this
# empty file, so that it can never delete a result.
MARKER = "done"


@dataclass(frozen=True)
class Store:
    results: Path
    scratch: bool = False  # nothing in it will be used again

    @property
    def folder(self) -> Path:
        return self.results / "store"

    def path(self, artefact: Artefact) -> Path:
        return self.folder / artefact.name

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
        """Have Snakemake rebuild the artefacts that are outdated, or whose files were cut or deleted."""
        for artefact in artefacts:
            marker = self.path(artefact) / MARKER
            if marker.exists() and not (stored := Stored(marker.parent)).is_final():
                if not stored.is_whole():
                    notice(f"{stored.path} is damaged, and will be built again.")
                marker.unlink(missing_ok=True)

    def retire_outdated(self, artefacts: Iterable[Artefact]) -> None:
        """Before a run, so that a job that fails leaves a hole and not an earlier run's number."""
        for artefact in artefacts:
            if (stored := self.find(artefact)) and not stored.is_final():
                _retire(stored)

    def carry_over(self, artefacts: Iterable[Artefact]) -> None:
        """Give their new names to costly results that are stored already, so that none waits for a GPU."""

        def is_ready(artefact: Artefact) -> bool:
            if artefact.stage in ("data", "distractors") and artefact.inputs.keys() <= {"data"}:
                self.get(artefact)
            return Stored(self.path(artefact)).is_final()

        for artefact in artefacts:
            if artefact.is_costly and not self.path(artefact).exists():
                recipe = artefact.recipe()
                with suppress(AnalogonError):  # the job that meets it will say so
                    others = list(filterfalse(_is_unwatched, kin.kin_of(recipe, self.folder)))
                    if (
                        others
                        and all(map(is_ready, artefact.inputs.values()))
                        and kin.twin_of(kin.identity(recipe, self._inputs(recipe)), others)
                    ):
                        self.build(recipe)

    def build(self, recipe: Mapping[str, Any]) -> Stored:
        """Build one artefact from its stored inputs, unless it is there already."""
        target, name = self.folder / recipe["name"], recipe["name"]
        try:
            if not Stored(target).is_final():
                inputs = self._inputs(recipe)
                identity = kin.identity(recipe, inputs) if recipe["costly"] else None
                # Checkpoints go by identity, so that they outlive a change of name too.
                work = self.results / "work" / (f"{name.rpartition('-')[0]}-{identity}" if identity else name)
                with _locked(work, name):
                    if not Stored(target).is_final():
                        self._run(recipe, inputs, identity, work)
            (target / MARKER).touch()
        except OSError as error:
            raise AnalogonError(
                f"Cannot build {target}: {error}. Finished results are kept; put that right and run again."
            ) from error
        return Stored(target)

    def _inputs(self, recipe: Mapping[str, Any]) -> dict[str, Stored]:
        inputs = {role: Stored(self.folder / name) for role, name in recipe["inputs"].items()}
        for upstream in inputs.values():
            if not upstream.is_whole():
                raise AnalogonError(f"{upstream.path} is missing or damaged. Run again to rebuild it.")
        return inputs

    def _run(
        self, recipe: Mapping[str, Any], inputs: dict[str, Stored], identity: str | None, work: Path
    ) -> None:
        files = {name: Path(path) for name, (path, _) in recipe["files"].items()}
        digests = {name: planned for name, (_, planned) in recipe["files"].items()}
        for name, path in files.items():
            if digest(path) != digests[name]:
                raise AnalogonError(f"{path} has changed since this run was planned. Run again.")
        if not may_resume(work):
            shutil.rmtree(work)
        # A name of its own, because some cluster file systems lock within one node only.
        target, out = self.folder / recipe["name"], work / f"out-{uuid.uuid4().hex}"
        out.mkdir(parents=True)
        try:
            job = Job(recipe["settings"], inputs, files, digests, recipe["hints"], out, work)
            others = list(kin.kin_of(recipe, self.folder)) if identity else []
            watched: dict[str, str] = {}
            twin = identity and kin.twin_of(identity, filterfalse(_is_unwatched, others))
            if identity and not twin and any(map(_is_unwatched, others)):
                with self._watching(job) as watched:
                    call_factory(job.settings["factory"], job.settings["options"])
                others = [o for o in others if not (_is_unwatched(o) and predates(o, data_of(watched)))]
                twin = kin.twin_of(identity, others)
            if twin:
                facts = kin.adopt(twin, inputs, out) | ({"watched": watched} if watched else {})
            else:
                facts = self._make(recipe, replace(job, kin=tuple(each.path for each in others)))
            write_manifest(job, recipe, facts, identity)
            _publish(out, target)
        except Exception:
            if not Stored(target).is_final():  # else a second writer finished first, and cleared `work`
                raise
        finally:
            shutil.rmtree(out, ignore_errors=True)
        shutil.rmtree(work, ignore_errors=True)

    def _make(self, recipe: Mapping[str, Any], job: Job) -> dict[str, Any]:
        build = resolve_name(recipe["build"])
        with taking_notes() as notes, self._watching(job) as watched:
            facts = dict(build(job) or {})
        watched = facts.pop("watched", {}) | watched
        if data := sorted(data_of(watched).values()):
            for part, value in facts.get("signature", {}).items():
                if str(value).startswith(f"{job.settings['factory']}@"):
                    facts["signature"][part] = f"{value}+{fingerprint(data)[:8]}"
        return facts | {name: value for name, value in (("notes", notes), ("watched", watched)) if value}

    @contextmanager
    def _watching(self, job: Job) -> Iterator[dict[str, str]]:
        if "factory" not in job.settings:
            yield {}
            return
        results = None if self.scratch else self.results
        with own_code(job.settings["factory"]), watching(job.settings, job.work, results) as watched:
            yield watched


def _is_unwatched(stored: Stored) -> bool:
    """Whether a factory made it with no record of its files. It must be loaded to learn which they are."""
    return "factory" in stored.settings and stored.manifest["format"] == 1


@contextmanager
def _locked(work: Path, name: str) -> Iterator[None]:
    work.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{work}.lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        notice(f"Waiting for another process that is building {name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _publish(out: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not (stored := Stored(target)).is_final():
        _retire(stored)
        out.rename(target)


def _retire(stored: Stored) -> None:
    """Free an artefact's name. Costly files stay, under a name that no plan asks for."""
    keep = stored.is_whole() and stored.manifest.get("identity") and stored.manifest["sizes"]
    aside = stored.path.with_name(f"{stored.path.name.rpartition('-')[0]}-{uuid.uuid4().hex[:16]}")
    with suppress(FileNotFoundError):
        stored.path.rename(aside)
    if not keep:
        shutil.rmtree(aside, ignore_errors=True)
