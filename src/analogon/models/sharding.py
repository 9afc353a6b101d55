"""Models too large for one GPU: accelerate's device map, and DeepSpeed's ZeRO-3."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from analogon.errors import AnalogonError


def device_map(device: torch.device, gpus: int, limits: Mapping[str, str], offload: Path) -> dict[str, Any]:
    """Arguments of `from_pretrained` that fill the job's GPUs, then the CPU's memory, then the disk."""
    from accelerate.utils import get_max_memory

    free = get_max_memory()
    # A fifth of each GPU is left for the batch.
    room = {gpu: limits.get("gpu", int(0.8 * free[gpu])) for gpu in _gpus(device, gpus)}
    memory = {**room, "cpu": limits.get("cpu", free["cpu"] if "cpu" in free else free["mps"])}
    return {"device_map": "auto", "max_memory": memory, "offload_folder": str(offload)}


def _gpus(device: torch.device, wanted: int) -> range:
    if device.type == "cuda" and torch.cuda.device_count() < wanted:
        raise AnalogonError(
            f"'gpus' is {wanted}, but this job sees {torch.cuda.device_count()}. Lower 'gpus'."
        )
    return range(wanted if device.type == "cuda" else 0)
