"""Whether this build of torch can use this machine's NVIDIA cards, and what to do if it cannot."""

import os
import re
import subprocess
import warnings
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import torch

_DRIVERS = {"12": 525, "13": 580}  # the oldest for each major release of CUDA
_OTHERWISE = "build torch from source for CUDA 12.6, or run a generator behind a server such as llama.cpp."


class Card(NamedTuple):
    name: str
    driver: str


@cache
def cards() -> list[Card]:
    """As the driver lists them."""
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        lines = subprocess.check_output(query, text=True, timeout=60, stderr=subprocess.DEVNULL).splitlines()
        return [Card(*line.rsplit(", ", 1)) for line in lines if ", " in line]
    return []


def is_allotted() -> bool:
    """Whether a scheduler, or the user, has set a card aside for this process."""
    if os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS"):
        return True
    return os.environ.get("CUDA_VISIBLE_DEVICES", "") not in ("", "-1", "NoDevFiles") and bool(cards())


def why_unusable() -> str | None:
    """The end of a sentence, and then what to do. None if torch can use a card."""
    build, cuda = f"torch {torch.__version__}", torch.version.cuda
    with warnings.catch_warnings(action="ignore"):  # they say the same, with no advice
        if torch.cuda.is_available():
            built = [int(n) for each in torch.cuda.get_arch_list() for n in re.findall(r"^sm_(\d+)", each)]
            major, minor = torch.cuda.get_device_capability()
            if not built or 10 * major + minor >= min(built):
                return None
            return (
                f"the {torch.cuda.get_device_name()} has compute capability {major}.{minor}, and {build} needs "
                f"{min(built) / 10}. Ask for a newer card with 'gpu_model', {_OTHERWISE}"
            )
    if not cuda:
        return f"{build} is built without CUDA. Install PyPI's: pip install --force-reinstall torch."
    if not cards():
        return f"{build} finds no NVIDIA driver with a card. Run on a node that has one."
    (name, driver), needed = cards()[0], _DRIVERS.get(cuda.partition(".")[0], 0)
    if int(driver.partition(".")[0]) < needed:
        return (
            f"the {name} has driver {driver}, and {build} needs {needed} for its CUDA {cuda}. Have the driver "
            f"updated, put NVIDIA's cuda-compat libraries on LD_LIBRARY_PATH, {_OTHERWISE}"
        )
    return f"{build} cannot see the {name}. Check CUDA_VISIBLE_DEVICES, and that the job asked for a GPU."
