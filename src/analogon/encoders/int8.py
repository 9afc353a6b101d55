"""Affine layers with 8-bit products, through oneDNN on a CPU.

Rounding a layer's input as it comes is too inexact, since a few channels dwarf the rest. So each channel is
centred, and hands half of its scale to the weights (SmoothQuant, Xiao et al. 2023). A Hadamard transform
spreads the peaks that remain (QuaRot, Ashkboos et al. 2024). Then each token is rounded within its own
range, which also keeps a vector from depending on the rest of its batch.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor, nn

from analogon.errors import AnalogonError

LEAST_COSINE = 0.998  # to float32, on average over the sample's centred vectors

_SAMPLE = Path(__file__).with_name("int8.txt")
# Without VNNI, the products of two neighbouring weights, each with a byte, are summed in 16 bits.
_LARGEST_PAIR = 127  # before rounding, which may add one
_LEAST_STRIDE = 32  # of the transform: shorter steps would not vectorise

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


def convert(model: nn.Module, encode: Callable[[list[str]], NDArray[np.float32]]) -> None:
    """Change the affine layers that `encode` uses, given their inputs on a fixed sample of texts."""
    if not torch.backends.mkldnn.is_available():
        raise AnalogonError("'precision: int8' needs oneDNN, which this build of torch lacks. Use float32.")
    texts = _SAMPLE.read_text(encoding="utf-8").splitlines()
    seen: dict[Any, list[Tensor]] = defaultdict(list)

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        x = inputs[0].flatten(0, -2).double()
        seen[layer].append(torch.stack([x.new_full(x.shape[1:], len(x)), x.sum(0), x.square().sum(0)]))

    hooks = [part.register_forward_pre_hook(watch) for part in model.modules() if type(part) is nn.Linear]
    exact = encode(texts)
    for hook in hooks:
        hook.remove()
    if not seen:
        raise AnalogonError("This model has no torch.nn.Linear layer for int8 to speed up. Use float32.")
    with torch.inference_mode():
        for layer, sums in seen.items():
            count, total, squares = torch.stack(sums).sum(0)
            mean, variance = total / count, (squares / count - (total / count) ** 2).clamp(min=0)
            # Few digits, so that the number of threads does not reach the rounded weights.
            layer.forward = _Linear(layer, mean.bfloat16().float(), variance.sqrt().bfloat16().float())

    before, after = (torch.from_numpy(each - exact.mean(axis=0)) for each in (exact, encode(texts)))
    if not (cosine := torch.cosine_similarity(before, after).mean()) >= LEAST_COSINE:
        raise AnalogonError(
            f"This model is too inexact in int8: its vectors have a cosine of {cosine:.4f} to those of "
            f"float32, and {LEAST_COSINE} is the least that is allowed. Use float32."
        )


class _Linear:
    def __init__(self, layer: nn.Linear, mean: Tensor, spread: Tensor) -> None:
        weight = layer.weight.detach()
        sizes = (spread, weight.square().mean(0).sqrt())
        of_inputs, of_weights = (size.clamp(min=size.median() / 2 + 1e-12) for size in sizes)
        balance = (of_inputs / of_weights).sqrt()
        mixed = (weight * balance).contiguous()
        mixed /= _mix_rows(mixed.numpy())
        pairs = nn.functional.pad(mixed, (0, len(mean) % 2)).unflatten(1, (-1, 2))
        largest = torch.maximum(pairs.sum(2).abs().amax(1), mixed.abs().amax(1))
        self.steps = largest.clamp(min=1e-12) / _LARGEST_PAIR
        rounded = (mixed / self.steps[:, None]).round()
        self.weight = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.before = mean.numpy(), balance.reciprocal().numpy()
        self.after = (rounded.sum(1) * self.steps).numpy(), layer.forward(mean).numpy()

    def __call__(self, x: Tensor) -> Tensor:
        rounded, lows, steps = _round(x.flatten(0, -2).contiguous().numpy(), *self.before)
        factors = (torch.from_numpy(rounded), 1.0, 0, self.weight, self.steps, self.zeros)
        y = torch.ops.onednn.qlinear_pointwise(*factors, None, 1.0, 0, torch.float32, "none", [], "")
        _restore(y.numpy(), lows, steps, *self.after)
        return y.unflatten(0, x.shape[:-1])


@_compiled
def _mix(row: Any) -> int:
    """A Hadamard transform in place, and the factor by which it grows the product of two rows."""
    stride = len(row)
    while stride % 2 == 0 and stride >= 2 * _LEAST_STRIDE:
        stride //= 2
        for start in range(0, len(row), 2 * stride):
            left, right = row[start : start + stride], row[start + stride : start + 2 * stride]
            for i in range(stride):
                left[i], right[i] = left[i] + right[i], left[i] - right[i]
    return len(row) // stride


@_compiled
def _mix_rows(matrix: Any) -> int:
    for r in range(len(matrix)):
        factor = _mix(matrix[r])
    return factor


@_compiled
def _round(x: Any, mean: Any, scale: Any) -> Any:
    """Each row of (x − mean) · scale, mixed, as low + step · bytes."""
    rounded, row = np.empty(x.shape, np.uint8), np.empty(x.shape[1], np.float32)
    lows, steps, bits = np.empty(len(x), np.float32), np.empty(len(x), np.float32), row.view(np.int32)
    for r in range(len(x)):
        for i in range(len(row)):
            row[i] = (x[r, i] - mean[i]) * scale[i]
        _mix(row)
        # A maximum of floats does not vectorise. Of their bits, the highest is signed and the lowest unsigned.
        highest, lowest = np.int32(0), np.uint32(1 << 31)
        for i in range(len(row)):
            highest, lowest = np.int32(max(highest, bits[i])), np.uint32(max(lowest, np.uint32(bits[i])))
        low = lows[r] = np.uint32(lowest).view(np.float32)
        steps[r] = (np.int32(highest).view(np.float32) - low) / 255 + 1e-20
        inverse = np.float32(1) / steps[r]
        shift = np.float32(0.5) - low * inverse
        for i in range(len(row)):
            rounded[r, i] = np.int32(row[i] * inverse + shift)
    return rounded, lows, steps


@_compiled
def _restore(y: Any, lows: Any, steps: Any, sums: Any, bias: Any) -> None:
    for r in range(len(y)):
        low, step = lows[r], steps[r]
        for i in range(y.shape[1]):
            y[r, i] = y[r, i] * step + low * sums[i] + bias[i]
