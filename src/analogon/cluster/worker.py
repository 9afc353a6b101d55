"""Running one job of the workflow as a process."""

import os
import platform
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from threading import RLock
from typing import Any

from tqdm import tqdm

from analogon.errors import AnalogonError
from analogon.store.store import Store
lazy from analogon.models.placement import choose_device

ERROR = "\nThe job failed:\n"  # in a log, what follows this is for the user


def build(results: Path, recipes: list[dict[str, Any]], gpus: int) -> None:
    """A job that the scheduler gave GPUs never falls back to the CPU, unless the config names the CPU."""
    tqdm.set_lock(RLock())  # its own is a semaphore, of which Python complains when Ctrl-C ends the job
    for recipe in recipes:
        if gpus and recipe["hints"].get("device") in ("auto", "cuda"):
            choose_device("cuda")
            recipe["hints"]["device"] = "cuda"
        Store(results).build(recipe)


def exit_status(work: Callable[[], object], log: Path) -> int:
    """Do the work. The log says where it ran and, at its end, why it failed."""
    where = {"host": platform.node(), "python": sys.executable}
    where |= {key: os.environ[key] for key in ("SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES") if key in os.environ}
    heading = "".join(f"{key}: {value}\n" for key, value in where.items())
    log.write_text(heading, encoding="utf-8")
    try:
        with redirect_stdout(sys.stderr):  # a user's factory may print
            work()
    except Exception as error:
        trace = traceback.format_exc()
        told = f"{trace}{ERROR}{error}\n" if isinstance(error, AnalogonError) else f"{ERROR}{trace}"
        log.write_text(heading + told, encoding="utf-8")
        return 1
    return 0
