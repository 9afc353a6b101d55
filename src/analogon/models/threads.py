"""A batch for each core. Cores that share one batch wait for each other at every operation, and for Python."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

# Tokens. Some models rebuild their attention or their positions when longer texts give way to shorter ones,
# so threads share a model only after it has run on a short text, and only for short texts.
SHORT = 512

_KNOWN = ("analogon", "sentence_transformers", "torch", "transformers")


def may_share(model: torch.nn.Module) -> bool:
    """Whether threads can run `model` at once. Foreign code and offloading may change it as it runs."""
    return all(weights.is_cpu for weights in model.parameters()) and all(
        type(part).__module__.partition(".")[0] in _KNOWN and not hasattr(part, "_hf_hook")
        for part in model.modules()
    )


def side_by_side(work: Callable[[T], R], batches: Iterable[T], count: int) -> Iterator[R]:
    """The result for each of `count` batches, in order. Torch's threads are shared out among them."""
    threads = torch.get_num_threads()
    if (workers := min(threads, count)) < 2:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
