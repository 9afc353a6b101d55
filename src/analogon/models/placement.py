"""Which device a model runs on, and loading that neither hides a fault nor chatters."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
lazy from safetensors import SafetensorError
lazy from transformers.utils import logging

from analogon.errors import AnalogonError
from analogon.models.cards import cards, is_allotted, why_unusable
from analogon.models.hub import from_cache, pickle_refusal
from analogon.progress import notice


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is a GPU where there is one. A GPU that is asked for or allotted, and cannot be used, is an error."""
    problem = why_unusable() if name in ("auto", "cuda") else None
    if problem and (name == "cuda" or is_allotted()):
        raise AnalogonError(f"This job is meant to use a GPU, but {problem} Or set 'device: cpu'.")
    if problem and cards():
        notice(f"Running on the CPU, since {problem}")
    if name == "auto":
        name = "cuda" if not problem else "mps" if torch.backends.mps.is_available() else "cpu"
    return torch.device(name)


@contextmanager
def any_shape() -> Iterator[None]:
    """Around a model's work. On H100 and later torch prefers cuDNN's attention, which stalls at each new shape."""
    preferred = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(preferred)


def room_beside(model: Any) -> int:
    """The bytes of its GPU that the weights leave, whatever else runs there. 0 on another device."""
    if model.device.type != "cuda":
        return 0
    return torch.cuda.get_device_properties(model.device).total_memory - model.get_memory_footprint()


def require_gpus(device: torch.device, wanted: int) -> range:
    """The numbers of so many GPUs, or of none where the device is no GPU."""
    if device.type == "cuda" and torch.cuda.device_count() < wanted:
        raise AnalogonError(f"'gpus' is {wanted}, but this job sees {torch.cuda.device_count()}. Lower it.")
    return range(wanted if device.type == "cuda" else 0)


@contextmanager
def loading(folder: Path, trusted: bool = False) -> Iterator[None]:
    """Around `from_pretrained`: no pickles unless trusted, no load reports, and one message if it fails."""
    for weights in folder.rglob("pytorch_model*.bin"):
        if not trusted and not any(weights.parent.glob("*.safetensors")):
            raise pickle_refusal(weights)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with from_cache(folder):
            yield
    except torch.OutOfMemoryError as error:
        raise AnalogonError(
            f"The model in {folder} does not fit in GPU memory. Ask for a larger GPU, or set 'device: cpu'. For a "
            "generator, set 'placement' to device_map or deepspeed with more 'gpus', or lower 'precision'."
        ) from error
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise AnalogonError(f"Cannot load the model in {folder}: {cause}") from error
