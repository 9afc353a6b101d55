"""What the Snakefile's rules look their wildcards up in."""

import errno
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from analogon.cluster.resources import Site, may_use_gpu, resources, sizes_of, threads
from analogon.cluster.worker import packed
from analogon.digests import fingerprint
from analogon.errors import AnalogonError
from analogon.imports import PACKAGE
from analogon.store.stage import Sizes, Stage, slugify, with_upstream
from analogon.store.store import MARKER
from analogon.store.stored import MANIFEST
from analogon.sweep.plan import Plan

LINKS = Path(".snakemake", "analogon")

# Else a script's folder comes first among the modules, and build.py would stand in for a user's.
_SAFE_PATH = "-P"
_RESOURCES = ("gpu", "gpu_model", "slurm_partition", "mem_mb", "runtime", "turn")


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
    def _results(self) -> Path:
        """The results folder as Snakemake is told it: by a link, if it would take braces for a wildcard."""
        results = self.plan.store.results
        if not {"{", "}"} & set(str(results)):
            return results
        results.mkdir(parents=True, exist_ok=True)
        return _link(LINKS / f"results-{fingerprint(str(results.absolute()))}", results.absolute())

    def stage(self, rule: str, wildcards: Any) -> Stage:
        name = f"{rule}/{wildcards.artefact}"
        if name not in self.plan.stages:  # a cluster job plans again when it starts
            raise AnalogonError(
                f"The config does not ask for {name}. If it, a file that it names or Analogon itself has "
                "changed since this job was submitted, run again."
            )
        return self.plan.stages[name]

    def marker(self, stage: Stage) -> str:
        return f"{self._results}/store/{stage.name}/{MARKER}"

    def output(self, rule: str) -> str:
        return f"{self._results}/store/{rule}/{{artefact}}/{MARKER}"

    def log(self, rule: str, artefact: str = "{artefact}") -> str:
        return f"{self._results}/logs/{rule}/{artefact}.log"

    def benchmark(self, rule: str) -> str:
        return f"{self._results}/benchmarks/{rule}/{{artefact}}.tsv"

    def without_model(self, rule: str) -> str:
        """A pattern for the rule's stages that load no model."""
        own = [each for each in self.plan.stages.values() if each.folder == rule]
        return "|".join(each.name.partition("/")[2] for each in own if not each.gpus) or "(?!)"

    @cached_property
    def _jobs(self) -> dict[str, list[Stage]]:
        """By a stage's name, all that its job builds. The marker of the last one stands for them all."""
        jobs = defaultdict(list)
        for stage in self.plan.stages.values():
            jobs[stage.job].append(stage)
        return {stage.name: job for job in jobs.values() for stage in job}

    def targets(self) -> list[str]:
        return list(dict.fromkeys(self.marker(self._jobs[c.stage.name][-1]) for c in self.plan.cells))

    def unmark_unfinished(self) -> None:
        """Have Snakemake run each job that has something left to build."""
        self.plan.store.carry_over(self.plan.stages.values())
        self.plan.store.unmark_damaged(self.plan.stages.values())
        if not self.plan.is_as_written():
            self.plan.marker.unlink(missing_ok=True)
        for stage in self.plan.stages.values():
            last = self._jobs[stage.name][-1]
            if last is not stage and not Path(self.marker(stage)).exists():
                Path(self.marker(last)).unlink(missing_ok=True)

    def inputs(self, rule: str, wildcards: Any) -> list[str]:
        job = self._jobs[self.stage(rule, wildcards).name]
        return list(dict.fromkeys(self.marker(upstream) for each in job for upstream in each.inputs.values()))

    def building(self, stages: list[Stage]) -> list[str]:
        """Python's arguments, which the log's path and the number of GPUs follow."""
        return [_SAFE_PATH, str(self.scripts / "build.py"), str(self.plan.store.results), packed(stages)]

    def command(self, rule: str) -> Callable[[Any], Command]:
        def words(stage: Stage) -> list[str]:
            return [*self.python, *self.building(self._jobs[stage.name])]

        return lambda wildcards: Command(partial(words, self.stage(rule, wildcards)))

    def environment(self, rule: str) -> Callable[[Any], str]:
        def for_job(wildcards: Any) -> str:
            kind = "gpu" if may_use_gpu(self.stage(rule, wildcards)) else "cpu"
            return str(self.scripts.parents[1].absolute() / "envs" / f"{kind}.yaml")

        return for_job

    def threads(self, rule: str) -> Callable[[Any], int]:
        return lambda wildcards: threads(self.stage(rule, wildcards), self.site())

    def resources(self, rule: str, fixed: Mapping[str, Any] = frozendict()) -> dict[str, Any]:
        """Snakemake inspects each function anew for each job, so what is the same for all is a value."""

        def asking_for(name: str) -> Callable[..., Any]:
            def for_job(wildcards: Any, attempt: int) -> Any:
                stage = self.stage(rule, wildcards)
                sizes = self._sizes_of(stage) if name in ("mem_mb", "runtime") else Sizes()
                return resources(stage, sizes, self.site(), attempt).get(name)

            return for_job

        return {name: asking_for(name) for name in _RESOURCES} | {"nodes": 1, "disk_mb": 1000} | dict(fixed)

    def _sizes_of(self, stage: Stage) -> Sizes:
        if stage.name not in self._sizes:
            for upstream in stage.inputs.values():
                if not (self.plan.store[upstream].path / MANIFEST).exists():
                    # Snakemake answers this for a job's input with <TBD>, and asks again once it is built.
                    raise FileNotFoundError(errno.ENOENT, "Not built yet", self.marker(upstream))
            self._sizes[stage.name] = sizes_of(stage, self.plan.store)
        return self._sizes[stage.name]

    def group(self, rule: str, wildcards: Any) -> str:
        """Short jobs share an allocation if they wait for the same jobs, so that none waits for another's."""
        stage = self.stage(rule, wildcards)
        upstream = sorted(each.name for each in with_upstream(stage.inputs.values()))
        return f"{slugify(stage.inputs['items'].slug)}-{fingerprint(upstream)[:8]}"

    @property
    def run_marker(self) -> Path:
        return self._results / "runs" / self.plan.config.name / self.plan.marker.name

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
