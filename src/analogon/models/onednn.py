"""Affine layers through oneDNN. MKL, the default on a CPU, ignores AVX-512 on AMD and is slow on few rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
lazy from transformers.pytorch_utils import Conv1D

_MOST_COPIED = 8e9  # bytes
_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


class OneDnnLinear(TorchFunctionMode):
    """Within this block, float32 affine layers that run on a CPU and need no gradient use oneDNN."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return linear(*args) if func is F.linear and not kwargs else func(*args, **kwargs or {})


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _suits(x, weight):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


def packed(weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """An affine map that is quick on few rows. It may hold a copy of the weights, in the order that oneDNN reads."""
    if not _is_plain(weight):
        return partial(F.linear, weight=weight, bias=bias)
    copy = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), None)

    def apply(x: Tensor) -> Tensor:
        if _AVX512 or x.shape[:-1].numel() <= (256 if torch.get_num_threads() > 1 else 64):
            return torch.ops.mkldnn._linear_pointwise(x, copy, bias, "none", [], "")
        return F.linear(x, weight, bias)

    return apply


def pack(model: nn.Module) -> None:
    """Make its affine layers `packed`, for inference alone, unless a copy of them would take much memory."""
    if sum(weights.nbytes for weights in model.parameters()) <= _MOST_COPIED:
        for layer in list[Any](model.modules()):
            if type(layer) in (nn.Linear, Conv1D):  # the second is GPT-2's, and holds its weights transposed
                weight = layer.weight.T if type(layer) is Conv1D else layer.weight
                layer.forward = packed(weight, layer.bias)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _suits(x: Tensor, weight: Tensor) -> bool:
    inferring = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    # Without AVX-512, MKL is the faster from about this many rows.
    few = _AVX512 or x.shape[:-1].numel() <= (384 if torch.get_num_threads() > 1 else 16)
    return inferring and few and _is_plain(x) and _is_plain(weight)
