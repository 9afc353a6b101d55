"""What the Snakefile's rules look their wildcards up in."""

import errno
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from analogon.cluster.bundles import Bundle, bundles
from analogon.cluster.resources import Site, amounts, may_use_gpu, placing, sizes_of, threads
from analogon.cluster.worker import packed
from analogon.digests import fingerprint
from analogon.errors import AnalogonError
from analogon.imports import PACKAGE
from analogon.models.server import Remote
from analogon.store.stage import Sizes, Stage
from analogon.store.store import MARKER
from analogon.store.stored import MANIFEST
from analogon.sweep.plan import Plan

LINKS = Path(".snakemake", "analogon")

# Else a script's folder comes first among the modules, and build.py would stand in for a user's.
_SAFE_PATH = "-P"
BUNDLED = "rank"  # the rule whose jobs each build many stages


@dataclass(frozen=True)
class Command:
    """A shell command as a rule's param, spelt out only for the jobs that run.

    Snakemake reruns a job when a param of a plain type changes, and passes over other types. The path of
    the interpreter or of a user's file must not cause a rerun: all that should is in the output's name.
    """

    words: Callable[[], list[str]]
    given: Callable[[], str] = str  # on standard input, where it may be longer than an argument

    def __str__(self) -> str:
        return self._line

    @cached_property
    def _line(self) -> str:
        return f"{shlex.join(self.words())} <<< {shlex.quote(self.given())}"


@dataclass(frozen=True)
class Rules:
    plan: Plan
    scripts: Path
    python: tuple[str, ...] = (sys.executable,)
    site: Callable[[], Site | None] = lambda: None  # the cluster, if jobs go to one
    cores: Callable[[], int] = lambda: 1
    _sizes: dict[str, list[tuple[Stage, Sizes]]] = field(default_factory=dict)
    _left: dict[str, list[Stage]] = field(default_factory=dict)

    @cached_property
    def _results(self) -> Path:
        """The results folder as Snakemake is told it: by a link, if it would take braces for a wildcard."""
        results = self.plan.store.results
        if not {"{", "}"} & set(str(results)):
            return results
        results.mkdir(parents=True, exist_ok=True)
        return _link(LINKS / f"results-{fingerprint(str(results.absolute()))}", results.absolute())

    def job(self, rule: str, wildcards: Any) -> Bundle:
        name = f"{rule}/{wildcards.artefact}"
        if rule == BUNDLED and wildcards.artefact in self._bundles:
            return self._bundles[wildcards.artefact]
        if name not in self.plan.stages:  # a cluster job plans again when it starts
            raise AnalogonError(
                f"The config does not ask for {name}. If it, a file that it names or Analogon itself has "
                "changed since this job was submitted, run again."
            )
        return Bundle.alone(self.plan.stages[name])

    def marker(self, stage: Stage) -> str:
        return f"{self._results}/store/{stage.name}/{MARKER}"

    def output(self, rule: str) -> str:
        return f"{self._results}/" + (
            "jobs/{artefact}" if rule == BUNDLED else f"store/{rule}/{{artefact}}/{MARKER}"
        )

    def log(self, rule: str, artefact: str = "{artefact}") -> str:
        return f"{self._results}/logs/{rule}/{artefact}.log"

    def benchmark(self, rule: str) -> str:
        return f"{self._results}/benchmarks/{rule}/{{artefact}}.tsv"

    def without_model(self, rule: str) -> str:
        """A pattern for the rule's stages that only copy a premise or ask a server."""
        own = [each for each in self.plan.stages.values() if each.folder == rule and not each.gpus]
        own = [
            each for each in own if rule != "embed" or any(isinstance(m.kind, Remote) for m in each.models)
        ]
        return "|".join(each.name.partition("/")[2] for each in own) or "(?!)"

    @cached_property
    def _bundles(self) -> dict[str, Bundle]:
        short = (cell.stage for cell in self.plan.cells if cell.stage.is_short)
        return {each.name: each for each in bundles(short, None if self.site() else self.cores())}

    @cached_property
    def targets(self) -> list[str]:
        """A bundle's marker is set to what the store says, so that it runs if it has something left to build."""
        markers = [self.output(BUNDLED).replace("{artefact}", name) for name in self._bundles]
        for marker, bundle in zip(map(Path, markers), self._bundles.values(), strict=True):
            if not all(Path(self.marker(goal)).exists() for goal in bundle.goals):
                marker.unlink(missing_ok=True)
            elif not marker.exists():
                marker.parent.mkdir(exist_ok=True)
                marker.touch()
        alone = (self.marker(cell.stage) for cell in self.plan.cells if not cell.stage.is_short)
        return [*markers, *dict.fromkeys(alone)]

    def unmark_unfinished(self) -> None:
        self.plan.store.carry_over(self.plan.stages.values())
        self.plan.store.unmark_damaged(self.plan.stages.values())
        if not self.plan.is_as_written():
            self.plan.marker.unlink(missing_ok=True)

    def inputs(self, rule: str, wildcards: Any) -> list[str]:
        return list(dict.fromkeys(map(self.marker, self.job(rule, wildcards).needs)))

    def command(self, rule: str) -> Callable[[Any], Command]:
        """The log's path and the number of GPUs follow it."""
        words = [*self.python, _SAFE_PATH, str(self.scripts / "build.py"), str(self.plan.store.results)]
        return lambda wildcards: Command(lambda: words, lambda: packed(self.job(rule, wildcards)))

    def environment(self, rule: str) -> Callable[[Any], str]:
        def for_job(wildcards: Any) -> str:
            kind = "gpu" if any(map(may_use_gpu, self.job(rule, wildcards).stages)) else "cpu"
            return str(self.scripts.parents[1].absolute() / "envs" / f"{kind}.yaml")

        return for_job

    def threads(self, rule: str) -> Callable[[Any], int]:
        def for_job(wildcards: Any) -> int:
            share = max(1, self.cores() // len(self._bundles)) if rule == BUNDLED and not self.site() else 1
            return max((threads(each, self.site(), share) for each in self._work(rule, wildcards)), default=1)

        return for_job

    def resources(self, rule: str, described: Site) -> dict[str, Any]:
        """A function for each that Analogon sets on such a site. The rest are left to the profile."""

        def placed(name: str) -> Callable[..., Any]:
            return lambda wildcards: placing(self._work(rule, wildcards), self.site()).get(name)

        def sized(name: str) -> Callable[..., Any]:
            return lambda wildcards, attempt: amounts(self._sized(rule, wildcards), self.site(), attempt)[
                name
            ]

        asked = {name: placed(name) for name in placing([], described)}
        return asked | {name: sized(name) for name in ("mem_mb", "runtime")} | {"nodes": 1, "disk_mb": 1000}

    def _work(self, rule: str, wildcards: Any) -> list[Stage]:
        job = self.job(rule, wildcards)
        if rule == BUNDLED and job.name not in self._left:
            self._left[job.name] = job.unbuilt(self.plan.store)
        return self._left[job.name] if rule == BUNDLED else list(job.goals)

    def _sized(self, rule: str, wildcards: Any) -> list[tuple[Stage, Sizes]]:
        job, store = self.job(rule, wildcards), self.plan.store
        if job.name not in self._sizes:
            for upstream in job.needs:
                if not (store[upstream].path / MANIFEST).exists():
                    # Snakemake answers this for a job's input with <TBD>, and asks again once it is built.
                    raise FileNotFoundError(errno.ENOENT, "Not built yet", self.marker(upstream))
            self._sizes[job.name] = [(each, sizes_of(each, store)) for each in self._work(rule, wildcards)]
        return self._sizes[job.name]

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
