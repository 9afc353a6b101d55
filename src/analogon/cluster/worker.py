"""Running one job of the workflow as a process."""

import os
import pickle
import platform
import sys
import traceback
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from threading import RLock

from tqdm import tqdm

from analogon.errors import AnalogonError
from analogon.store.stage import Stage
from analogon.store.store import Store
lazy from analogon.models.placement import choose_device

ERROR = "\nThe job failed:\n"  # in a log, what follows this is for the user


def packed(stages: list[Stage]) -> str:
    """As one word of a command. A job gets its stages, and so need not plan."""
    return b64encode(zlib.compress(pickle.dumps(stages))).decode()


def build(results: Path, stages: str, gpus: int) -> None:
    """A job that the scheduler gave GPUs never falls back to the CPU, unless the config names the CPU."""
    tqdm.set_lock(RLock())  # its own is a semaphore, of which Python complains when Ctrl-C ends the job
    for stage in pickle.loads(zlib.decompress(b64decode(stages))):
        insists = gpus and stage.device in ("auto", "cuda")
        Store(results).build(stage, choose_device("cuda").type if insists else None)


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
