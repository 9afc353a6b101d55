"""The store keeps each artefact in a folder of its own, published whole or not at all."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

lazy from filelock import SoftFileLease, Timeout

from analogon.digests import digest, fingerprint
from analogon.errors import AnalogonError
from analogon.extension import own_code
from analogon.kinds import Own
from analogon.models.leftovers import freeing_gpus
from analogon.notes import taking_notes
from analogon.progress import notice
from analogon.store import kin
from analogon.store.migrations import is_unwatched, predates
from analogon.store.stage import Facts, Job, Stage
from analogon.store.stored import Stored, write_manifest
from analogon.store.watching import data_of, may_resume, watching

# Snakemake deletes a job's declared output before a rerun and after a failure. It is given only this
# empty file, so that it can never delete a result.
MARKER = "done"
LEASE = 30  # seconds after which another host takes the lock of a job that no longer renews it


@dataclass(frozen=True)
class Store:
    results: Path
    scratch: bool = False  # nothing in it will be used again

    @property
    def folder(self) -> Path:
        return self.results / "store"

    def __getitem__(self, stage: Stage) -> Stored:
        """Whether it is there or not."""
        return Stored(self.folder / stage.name)

    def find(self, stage: Stage) -> Stored | None:
        return stored if (stored := self[stage]).is_whole() else None

    def get(self, stage: Stage) -> Stored:
        """The stage's artefact, built in this process with its missing inputs if need be."""
        if (stored := self[stage]).is_final():
            return stored
        for upstream in stage.inputs.values():
            self.get(upstream)
        return self.build(stage)

    def unmark_damaged(self, stages: Iterable[Stage]) -> None:
        """Have Snakemake rebuild the artefacts that are outdated, or whose files were cut or deleted."""
        for stored in map(self.__getitem__, stages):
            if (stored.path / MARKER).exists() and not stored.is_final():
                if not stored.is_whole():
                    notice(f"{stored.path} is damaged, and will be built again.")
                (stored.path / MARKER).unlink(missing_ok=True)

    def retire_outdated(self, stages: Iterable[Stage]) -> None:
        """Before a run, so that a job that fails leaves a hole and not an earlier run's number."""
        for stored in filter(None, map(self.find, stages)):
            if not stored.is_final():
                _retire(stored)

    def carry_over(self, stages: Iterable[Stage]) -> None:
        """Give their new names to costly results that are stored already, so that none waits for a GPU."""
        for stage in stages:
            if stage.version and not self[stage].path.exists():
                with suppress(AnalogonError):  # the job that meets it will say so
                    others = list(filterfalse(is_unwatched, kin.kin_of(stage.recipe, self.folder)))
                    inputs = (self.get(s) if s.is_quick else self[s] for s in stage.inputs.values())
                    is_ready = others and all(map(Stored.is_final, inputs))
                    if is_ready and kin.twin_of(kin.identity(stage.recipe, self._inputs(stage)), others):
                        self.build(stage)

    def build(self, stage: Stage, device: str | None = None) -> Stored:
        """Build one artefact from its stored inputs, unless it is there already."""
        name, target = stage.name, self[stage].path
        try:
            if not self[stage].is_final():
                identity = kin.identity(stage.recipe, self._inputs(stage)) if stage.version else None
                # Checkpoints go by identity, so that they outlive a change of name too.
                work = self.results / "work" / (f"{name.rpartition('-')[0]}-{identity}" if identity else name)
                # A name of its own, because a job that stalls may lose its lock to another.
                job = Job(self.folder, work / f"out-{uuid.uuid4().hex}", work, device or stage.device)
                with locked(work, name):
                    if not self[stage].is_final():
                        self._run(stage, job, identity)
            (target / MARKER).touch()
        except OSError as error:
            raise AnalogonError(f"Cannot build {target}: {error}. Put that right, and run again.") from error
        return self[stage]

    def _inputs(self, stage: Stage) -> dict[str, Stored]:
        inputs = {role: self[upstream] for role, upstream in stage.inputs.items()}
        for upstream in filterfalse(Stored.is_whole, inputs.values()):
            raise AnalogonError(f"{upstream.path} is missing or damaged. Run again to rebuild it.")
        return inputs

    def _run(self, stage: Stage, job: Job, identity: str | None) -> None:
        inputs = self._inputs(stage)
        for path, planned in stage.recipe["files"].values():
            if digest(Path(path)) != planned:
                raise AnalogonError(f"{path} has changed since this run was planned. Run again.")
        if not may_resume(job.work):
            shutil.rmtree(job.work)
        job.out.mkdir(parents=True)
        try:
            others = list(kin.kin_of(stage.recipe, self.folder)) if identity else []
            watched: dict[str, str] = {}
            twin = identity and kin.twin_of(identity, filterfalse(is_unwatched, others))
            if identity and not twin and (code := _factory(stage)) and any(map(is_unwatched, others)):
                with self._watching(code, job) as watched:
                    code.make()
                others = [o for o in others if not (is_unwatched(o) and predates(o, data_of(watched)))]
                twin = kin.twin_of(identity, others)
            if twin:
                facts = kin.adopt(twin, inputs, job.out) | ({"watched": watched} if watched else {})
            else:
                facts = self._make(stage, replace(job, kin=tuple(others)))
            write_manifest(job.out, stage.recipe, [*inputs.values()], facts, identity)
            _publish(job.out, self[stage].path)
        except Exception:
            if not self[stage].is_final():  # else a second writer finished first, and cleared `work`
                raise
        finally:
            shutil.rmtree(job.out, ignore_errors=True)
        shutil.rmtree(job.work, ignore_errors=True)

    def _make(self, stage: Stage, job: Job) -> Facts:
        code = _factory(stage)
        with freeing_gpus(), taking_notes() as notes, self._watching(code, job) as watched, job.after:
            facts = stage.build(job)
        watched = facts.pop("watched", {}) | watched
        if code and (data := sorted(data_of(watched).values())):
            for part, value in facts.get("signature", {}).items():
                if value == code.identity:
                    facts["signature"][part] = f"{value}+{fingerprint(data)[:8]}"
        return facts | {name: value for name, value in (("notes", notes), ("watched", watched)) if value}

    @contextmanager
    def _watching(self, code: Own | None, job: Job) -> Iterator[dict[str, str]]:
        if not code:
            yield {}
            return
        results = None if self.scratch else self.results
        with own_code(code.name), watching(code.name, code.options, job.work, results) as watched:
            yield watched


def _factory(stage: Stage) -> Own | None:
    return next((m.kind for m in stage.models if isinstance(m.kind, Own) and not m.kind.object_key), None)


@contextmanager
def locked(work: Path, name: str) -> Iterator[None]:
    work.parent.mkdir(parents=True, exist_ok=True)
    # Some cluster file systems have no flock, or one that holds within a node. A lease needs none, and runs out.
    lock = SoftFileLease(f"{work}.lock", lease_duration=LEASE)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        with suppress(FileNotFoundError):
            if not (file := Path(lock.lock_file)).stat().st_size:  # it names no holder, and so never runs out
                file.unlink()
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
