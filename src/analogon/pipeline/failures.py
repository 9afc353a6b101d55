"""What Snakemake's main process does about failed jobs."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from analogon.errors import AnalogonError
from analogon.pipeline.resources import SHORT_STAGES
from analogon.pipeline.rules import Rules
from analogon.pipeline.worker import ERROR, FAILED
from analogon.progress import notice

_ECHO = re.compile(r"Command '.*' (returned non-zero exit status -?\d+|died with [^\n]*>)\.", re.DOTALL)


def without_recipe(record: logging.LogRecord) -> bool:
    """A log filter. A job's command holds its whole recipe, and Snakemake's echo of it buries the message."""
    if record.levelno < logging.ERROR:
        return True
    if hasattr(record, "shellcmd"):
        record.shellcmd = None
    for member in getattr(record, "job_error_info", []):
        member["shellcmd"] = None
    if echo := _ECHO.search(str(record.msg)):
        record.msg = f"A job {echo[1]}, with no message. If it was killed, it may have run out of memory."
        return echo[1] != f"returned non-zero exit status {FAILED}"
    return True


def rescue_groups(rules: Rules) -> None:
    """Snakemake gives up a whole group for one failed job. Keep the others' work, and score their cells."""
    store = rules.store
    for artefact in rules.plan.artefacts.values():
        if artefact.stage in (*SHORT_STAGES, "cell") and not Path(rules.marker(artefact)).exists():
            needed = artefact.inputs.values() if artefact.stage == "cell" else [artefact]
            if all(map(store.find, needed)):
                with suppress(AnalogonError):
                    store.build(artefact.recipe())


def tell_failures(rules: Rules, since: float) -> None:
    """A cluster job's message goes to a log that no one is watching."""
    for artefact in rules.plan.artefacts.values():
        log = Path(rules.log(*artefact.name.split("/")))
        if not rules.store.find(artefact) and log.exists() and log.stat().st_mtime >= since:
            _, found, message = log.read_text(encoding="utf-8").partition(f"{ERROR}{artefact.name}:")
            cause = "It was stopped: cancelled, or out of time or memory. See its SLURM log, named above."
            notice(f"{found}{message.rstrip()}" if found else f"{ERROR}{artefact.name}: {cause}")
