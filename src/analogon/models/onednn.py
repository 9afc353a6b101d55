"""Affine layers through oneDNN. MKL, the default on a CPU, ignores AVX-512 on AMD and is slow on few rows."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# Without AVX-512, MKL is the faster from about this many rows.
_MOST_ROWS = math.inf if torch.backends.cpu.get_cpu_capability() == "AVX512" else 384


class OneDnnLinear(TorchFunctionMode):
    """Within this block, float32 affine layers that run on a CPU and need no gradient use oneDNN."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _suits(*args[:2]):
            x, weight, bias = (*args, None)[:3]
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return func(*args, **kwargs or {})


def _suits(x: Tensor, weight: Tensor) -> bool:
    plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    return (
        plain
        and x.is_cpu
        and x.shape[:-1].numel() <= _MOST_ROWS
        and x.dtype == weight.dtype == torch.float32
        and torch.backends.mkldnn.is_available()
    )
