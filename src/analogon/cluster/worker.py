"""Running one job of the workflow as a process."""

import multiprocessing
import os
import pickle
import platform
import sys
import traceback
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from threading import RLock

from tqdm import tqdm

from analogon.cluster.bundles import Bundle
from analogon.errors import AnalogonError
from analogon.extension import forget_own_modules
from analogon.models.server import Remote
from analogon.store.stage import Stage
from analogon.store.store import Store
lazy from analogon.models.placement import choose_device

ERROR = "\nThe job failed:\n"  # in a log, what follows this is for the user


def packed(job: Bundle) -> str:
    """A job gets its stages, and so need not plan."""
    return b64encode(zlib.compress(pickle.dumps(job))).decode()


def build(results: Path, recipe: str, log: Path, gpus: int) -> int:
    """The job's exit status. Each stage has a log, and one that fails costs only those that need it."""
    tqdm.set_lock(RLock())  # its own is a semaphore, of which Python complains when Ctrl-C ends the job
    job, store = pickle.loads(zlib.decompress(b64decode(recipe))), Store(results)

    def attempt(stage: Stage, own_log: Path) -> int:
        own_log.parent.mkdir(parents=True, exist_ok=True)
        return exit_status(partial(_build, store, stage, gpus), own_log)

    if not job.goals[0].is_short:
        return attempt(job.goals[0], log)
    stages = job.unbuilt(store)
    log.write_text("".join(f"{stage.name}\n" for stage in stages), encoding="utf-8")
    return int(not _each(stages, lambda stage: attempt(stage, results / "logs" / f"{stage.name}.log")))


def _build(store: Store, stage: Stage, gpus: int) -> None:
    """A job that the scheduler gave GPUs never falls back to the CPU, unless the config names the CPU."""
    is_served = any(isinstance(model.kind, Remote) for model in stage.models)
    insists = gpus and stage.gpus and stage.device in ("auto", "cuda") and not is_served
    forget_own_modules()
    store.build(stage, choose_device("cuda").type if insists else None)


def _each(stages: list[Stage], attempt: Callable[[Stage], int]) -> bool:
    """Whether all were built. They share a process until one fails or kills it, and the rest get a new one."""
    forking, lost = multiprocessing.get_context("fork"), set[str]()
    reached = forking.RawValue("i", 0)

    def go_on() -> None:
        for reached.value in range(reached.value, len(stages)):  # noqa: B020
            if (stage := stages[reached.value]).name not in lost and attempt(stage):
                sys.exit(1)
        reached.value = len(stages)

    while reached.value < len(stages):
        (process := forking.Process(target=go_on)).start()
        process.join()
        for stage in stages[reached.value :]:
            if stage is stages[reached.value] or any(each.name in lost for each in stage.inputs.values()):
                lost.add(stage.name)
        reached.value += 1
    return not lost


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
