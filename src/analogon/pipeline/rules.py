"""What the Snakefile's rules look their wildcards up in."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from analogon.pipeline.artefact import Artefact, code_version, fingerprint
from analogon.pipeline.plan import Plan
from analogon.pipeline.store import MARKER, Store


@dataclass(frozen=True)
class Command:
    """A shell command as a rule's param.

    Snakemake reruns a job when a param of a plain type changes, and passes over other types. The path of
    the interpreter or of a user's file must not cause a rerun: all that should is in the output's name.
    """

    words: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join(self.words)


@dataclass(frozen=True)
class Rules:
    plan: Plan
    scripts: Path
    python: str = sys.executable

    @cached_property
    def store(self) -> Store:
        return Store(Path(self.plan.config.results).expanduser())

    def artefact(self, stage: str, wildcards: Any) -> Artefact:
        return self.plan.artefacts[f"{stage}/{wildcards.artefact}"]

    def marker(self, artefact: Artefact) -> str:
        return f"{self.store.results}/store/{artefact.name}/{MARKER}"

    def output(self, stage: str) -> str:
        return f"{self.store.results}/store/{stage}/{{artefact}}/{MARKER}"

    def log(self, stage: str, suffix: str = "log") -> str:
        return f"{self.store.results}/logs/{stage}/{{artefact}}.{suffix}"

    def inputs(self, stage: str, wrap: Callable[[str], str]) -> Callable[[Any], list[str]]:
        return lambda wildcards: [
            wrap(self.marker(a)) for a in self.artefact(stage, wildcards).inputs.values()
        ]

    def command(self, stage: str) -> Callable[[Any], Command]:
        def for_job(wildcards: Any) -> Command:
            recipe = json.dumps(self.artefact(stage, wildcards).recipe())
            return Command((self.python, str(self.scripts / "build.py"), str(self.store.results), recipe))

        return for_job

    @property
    def run_folder(self) -> Path:
        return self.store.results / "runs" / self.plan.config.name

    @cached_property
    def run_marker(self) -> Path:
        """Names what the run's folder was made from, so that another config under the same name replaces it."""
        cells = [(dict(cell.labels), cell.artefact.key) for cell in self.plan.cells]
        made_from = [self.plan.config.model_dump(mode="json"), cells, code_version("report/*.*", "runs.py")]
        return self.run_folder / f".made-from-{fingerprint(made_from)}"

    def tables_command(self) -> Command:
        config = self.plan.config.model_dump_json(exclude_unset=True)
        return Command((self.python, str(self.scripts / "tables.py"), config))
