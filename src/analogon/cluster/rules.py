"""What the Snakefile's rules look their wildcards up in."""

import errno
import json
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError
from analogon.imports import PACKAGE
from analogon.store.stage import Artefact, code_version, slugify, with_upstream
from analogon.digests import digest, fingerprint
from analogon.sweep.plan import Plan
from analogon.cluster.resources import SHORT_STAGES, Site, Sizes, may_use_gpu, resources, sizes_of, threads
from analogon.store.store import MARKER, Store
from analogon.store.stored import MANIFEST

LINKS = Path(".snakemake", "analogon")

# Else a script's folder comes first among the modules, and build.py would stand in for a user's.
_SAFE_PATH = "-P"
_RESOURCES = ("gpu", "gpu_model", "slurm_partition", "mem_mb", "runtime", "turn")
_WITHOUT_GPU = {"gpu": 0, "gpu_model": None}


@dataclass(frozen=True)
class Command:
    """A shell command as a rule's param, spelt out only for the jobs that run.

    Snakemake reruns a job when a param of a plain type changes, and passes over other types. The path of
    the interpreter or of a user's file must not cause a rerun: all that should is in the output's name.
    """

    words: Callable[[], list[str]]

    def __str__(self) -> str:
        return self._line

    @cached_property
    def _line(self) -> str:
        return shlex.join(self.words())


@dataclass(frozen=True)
class Rules:
    plan: Plan
    scripts: Path
    python: tuple[str, ...] = (sys.executable,)
    site: Callable[[], Site | None] = lambda: None  # the cluster, if jobs go to one
    _sizes: dict[str, Sizes] = field(default_factory=dict)

    @cached_property
    def store(self) -> Store:
        return Store(Path(self.plan.config.results).expanduser())

    @cached_property
    def _results(self) -> Path:
        """The results folder as Snakemake is told it: by a link, if it would take braces for a wildcard."""
        results = self.store.results
        if not {"{", "}"} & set(str(results)):
            return results
        results.mkdir(parents=True, exist_ok=True)
        return _link(LINKS / f"results-{fingerprint(str(results.absolute()))}", results.absolute())

    def artefact(self, stage: str, wildcards: Any) -> Artefact:
        name = f"{stage}/{wildcards.artefact}"
        if name not in self.plan.artefacts:  # a cluster job plans again when it starts
            raise AnalogonError(
                f"The config does not ask for {name}. If it, a file that it names or Analogon itself has "
                "changed since this job was submitted, run again."
            )
        return self.plan.artefacts[name]

    def marker(self, artefact: Artefact) -> str:
        return f"{self._results}/store/{artefact.name}/{MARKER}"

    def output(self, stage: str) -> str:
        return f"{self._results}/store/{stage}/{{artefact}}/{MARKER}"

    def log(self, stage: str, artefact: str = "{artefact}") -> str:
        return f"{self._results}/logs/{stage}/{artefact}.log"

    def benchmark(self, stage: str) -> str:
        return f"{self._results}/benchmarks/{stage}/{{artefact}}.tsv"

    def without_model(self, stage: str) -> str:
        """A pattern for the stage's artefacts that load no model."""
        own = [each for each in self.plan.artefacts.values() if each.stage == stage]
        return "|".join(each.name.partition("/")[2] for each in own if not each.hints.get("gpu")) or "(?!)"

    @cached_property
    def _jobs(self) -> dict[str, list[Artefact]]:
        jobs = defaultdict(list)
        for artefact in self.plan.artefacts.values():
            jobs[artefact.hints.get("job", artefact.name)].append(artefact)
        return {artefact.name: job for job in jobs.values() for artefact in job}

    def built_with(self, artefact: Artefact) -> list[Artefact]:
        """All that the artefact's job builds. The marker of the last one stands for them all."""
        return self._jobs[artefact.name]

    def targets(self) -> list[str]:
        return list(dict.fromkeys(self.marker(self.built_with(c.artefact)[-1]) for c in self.plan.cells))

    def unmark_unfinished(self) -> None:
        """Have Snakemake run each job that has something left to build."""
        self.store.carry_over(self.plan.artefacts.values())
        self.store.unmark_damaged(self.plan.artefacts.values())
        if not self._run_is_as_written():
            self.run_marker.unlink(missing_ok=True)
        for artefact in self.plan.artefacts.values():
            last = self.built_with(artefact)[-1]
            if last is not artefact and not Path(self.marker(artefact)).exists():
                Path(self.marker(last)).unlink(missing_ok=True)

    def inputs(self, stage: str, wildcards: Any) -> list[str]:
        job = self.built_with(self.artefact(stage, wildcards))
        return list(dict.fromkeys(self.marker(upstream) for each in job for upstream in each.inputs.values()))

    def building(self, artefacts: list[Artefact]) -> list[str]:
        """Python's arguments, which the log's path and the number of GPUs follow."""
        recipes = json.dumps([each.recipe() for each in artefacts])
        return [_SAFE_PATH, str(self.scripts / "build.py"), str(self.store.results), recipes]

    def command(self, stage: str) -> Callable[[Any], Command]:
        def words(artefact: Artefact) -> list[str]:
            return [*self.python, *self.building(self.built_with(artefact))]

        return lambda wildcards: Command(partial(words, self.artefact(stage, wildcards)))

    def environment(self, stage: str) -> Callable[[Any], str]:
        def for_job(wildcards: Any) -> str:
            kind = "gpu" if may_use_gpu(self.artefact(stage, wildcards)) else "cpu"
            return str(self.scripts.parents[1].absolute() / "envs" / f"{kind}.yaml")

        return for_job

    def threads(self, stage: str) -> Callable[[Any], int]:
        return lambda wildcards: threads(self.artefact(stage, wildcards), self.site())

    def resources(self, stage: str) -> dict[str, Any]:
        """Snakemake inspects each function anew for each job, so what is the same for all is a value."""

        def asking_for(name: str) -> Callable[..., Any]:
            def for_job(wildcards: Any, attempt: int) -> Any:
                artefact = self.artefact(stage, wildcards)
                sizes = self._sizes_of(artefact) if name in ("mem_mb", "runtime") else Sizes()
                return resources(artefact, sizes, self.site(), attempt).get(name)

            return for_job

        fixed = _WITHOUT_GPU if stage in SHORT_STAGES else {}
        return {name: asking_for(name) for name in _RESOURCES} | {"nodes": 1, "disk_mb": 1000} | fixed

    def _sizes_of(self, artefact: Artefact) -> Sizes:
        if artefact.name not in self._sizes:
            for upstream in artefact.inputs.values():
                if not (self.store.path(upstream) / MANIFEST).exists():
                    # Snakemake answers this for a job's input with <TBD>, and asks again once it is built.
                    raise FileNotFoundError(errno.ENOENT, "Not built yet", self.marker(upstream))
            self._sizes[artefact.name] = sizes_of(artefact, self.store)
        return self._sizes[artefact.name]

    def group(self, stage: str, wildcards: Any) -> str:
        """Short jobs share an allocation if they wait for the same jobs, so that none waits for another's."""
        artefact = self.artefact(stage, wildcards)
        upstream = sorted(each.name for each in with_upstream(artefact.inputs.values()))
        return f"{slugify(artefact.inputs['items'].slug)}-{fingerprint(upstream)[:8]}"

    @property
    def run_folder(self) -> Path:
        return self.store.results / "runs" / self.plan.config.name

    @cached_property
    def run_marker(self) -> Path:
        """Names what the run's folder was made from, so that another config under the same name replaces it."""
        cells = [(dict(cell.labels), cell.artefact.key) for cell in self.plan.cells]
        made_from = [self.plan.config.model_dump(mode="json"), cells, code_version("analogon.sweep.runs")]
        return self._results / "runs" / self.plan.config.name / f".made-from-{fingerprint(made_from)}"

    def mark_run(self, files: list[Path]) -> None:
        self.run_marker.write_text(json.dumps({str(name): digest(self.run_folder / name) for name in files}))

    def _run_is_as_written(self) -> bool:
        with suppress(OSError, ValueError, AnalogonError):
            written = json.loads(self.run_marker.read_text())
            return all(digest(self.run_folder / name) == state for name, state in written.items())
        return False

    def tables_command(self) -> Command:
        config = self.plan.config.model_dump_json(exclude_unset=True)
        return Command(lambda: [*self.python, _SAFE_PATH, str(self.scripts / "tables.py"), config])


def conda_python(links: Path) -> tuple[str, ...]:
    """The active environment's interpreter, which sees this package and none of those installed beside it."""
    folder = links.absolute() / fingerprint(str(PACKAGE))
    return ("env", f"PYTHONPATH={_link(folder / PACKAGE.name, PACKAGE).parent}", "python")


def _link(path: Path, target: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.symlink_to(target)
    return path
