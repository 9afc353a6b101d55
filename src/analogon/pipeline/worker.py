"""Running one job of the workflow as a process."""

import os
import platform
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError
from analogon.pipeline.store import Store
from analogon.progress import notice

FAILED = 3  # the exit status of a job that has said why it failed
ERROR = "Error in "


def build(results: Path, recipe: dict[str, Any], gpus: int) -> None:
    """A job that the scheduler gave GPUs never falls back to the CPU, unless the config names the CPU."""
    if gpus and recipe["hints"].get("device") in ("auto", "cuda"):
        from analogon.models.placement import choose_device

        choose_device("cuda")
        recipe["hints"]["device"] = "cuda"
    Store(results).build(recipe)


def exit_status(work: Callable[[], object], name: str, log: Path) -> int:
    """Do the work. A failure is told at the end of the log, and on standard error where the user is watching."""
    where = {"host": platform.node(), "python": sys.executable}
    where |= {key: os.environ[key] for key in ("SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES") if key in os.environ}
    heading = "".join(f"{key}: {value}\n" for key, value in where.items())
    log.write_text(heading, encoding="utf-8")
    try:
        with redirect_stdout(sys.stderr):  # a user's factory may print
            work()
    except Exception as error:
        expected, trace = isinstance(error, AnalogonError), traceback.format_exc()
        message = f"{ERROR}{name}: {error}" if expected else f"{ERROR}{name}:\n{trace}"
        notice(message)
        log.write_text(f"{heading}{trace if expected else ''}{message}\n", encoding="utf-8")
        return FAILED
    return 0
