"""Models too large for one GPU: accelerate's device map, and DeepSpeed's ZeRO-3."""

import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
lazy import deepspeed
lazy from accelerate.utils import get_max_memory

from analogon.errors import AnalogonError
from analogon.models.language import load_language_model
from analogon.models.placement import require_gpus


def device_map(device: torch.device, gpus: int, limits: Mapping[Any, str], offload: Path) -> dict[str, Any]:
    """Arguments of `from_pretrained` that fill the job's GPUs, then the CPU's memory, then the disk."""
    torch.cuda.empty_cache()  # what torch keeps of an earlier model would count as taken
    free = get_max_memory()
    # A fifth of each GPU is left for the batch.
    room: dict = {gpu: limits.get("gpu", int(0.8 * free[gpu])) for gpu in require_gpus(device, gpus)}
    memory = {**room, "cpu": limits.get("cpu", free.get("cpu", free.get("mps", 0)))}
    return {"device_map": "auto", "max_memory": memory, "offload_folder": str(offload)}


def load_across_ranks(folder: Path, device: torch.device, precision: str, trusted: bool, ranks: int) -> tuple:
    """The model and its tokenizer, in a process of torchrun. Each rank keeps a slice of every weight.

    The model is loaded whole into the host's memory and then cut up. Loading it straight into slices, as
    transformers offers, ties Flan-T5's output layer to its embeddings, and it then writes nonsense.
    """
    if find_spec("deepspeed") is None:
        raise AnalogonError("'placement: deepspeed' needs DeepSpeed: pip install 'analogon[deepspeed]'.")
    _join_ranks(device, ranks)
    model, tokenizer = load_language_model(folder, torch.device("cpu"), precision, trusted)
    config = {
        "train_micro_batch_size_per_gpu": 1,
        "bf16": {"enabled": precision == "bfloat16"},
        "fp16": {"enabled": precision == "float16"},
        # Nothing is fetched ahead, since the encoder and the decoder are called in no fixed order.
        "zero_optimization": {"stage": 3, "stage3_prefetch_bucket_size": 0, "stage3_max_reuse_distance": 0},
    }
    slicing = deepspeed.zero.Init(module=model, config_dict_or_path=config)
    for buffer in model.buffers():
        buffer.data = buffer.to(slicing.local_device)
    engine, *_ = deepspeed.initialize(model=model, config=config)
    # The hooks that gather the weights live as long as the engine does.
    vars(model)["engine"] = engine.eval()
    return model, tokenizer


def _join_ranks(device: torch.device, ranks: int) -> None:
    on_gpus = bool(require_gpus(device, ranks))
    os.environ["DS_ACCELERATOR"] = "cuda" if on_gpus else "cpu"
    for library in ("GLOO", "NCCL"):  # all ranks are on one machine, so none listens to the network
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    # It would be compiled on first use, and ZeRO-3 does without it.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    deepspeed.init_distributed("nccl" if on_gpus else "gloo", auto_mpi_discovery=False)
    if (started := torch.distributed.get_world_size()) != ranks:
        raise AnalogonError(f"{started} ranks started, not {ranks}. Start the job without a launcher.")
