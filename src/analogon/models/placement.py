"""Which device a model runs on, and loading that neither hides a fault nor chatters."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
lazy from safetensors import SafetensorError
lazy from transformers.utils import logging

from analogon.errors import AnalogonError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is a GPU where there is one. A GPU that is asked for and cannot be used is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise AnalogonError(
            f"This job is meant to use a GPU, but torch {torch.__version__} finds none that it can use. "
            "Install a CUDA build of torch that suits the driver, or set 'device: cpu' in the config."
        )
    return device


@contextmanager
def any_shape() -> Iterator[None]:
    """Around a model's work. On H100 and later torch prefers cuDNN's attention, which stalls at each new shape."""
    preferred = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(preferred)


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
            raise AnalogonError(
                f"{weights} is a pickle, and has no safetensors copy. If you trust its source, pass --trusted, "
                "or set 'trusted: true' for the model in the config."
            )
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise AnalogonError(
            f"The model in {folder} does not fit in GPU memory. Ask for a larger GPU, or set 'device: cpu'. For a "
            "generator, set 'placement' to device_map or deepspeed with more 'gpus', or lower 'precision'."
        ) from error
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise AnalogonError(f"Cannot load the model in {folder}: {cause}") from error
