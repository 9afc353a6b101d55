"""A batch for each core. Cores that share one batch wait for each other at every operation, and for Python."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

# Tokens. Some models rebuild their attention or their positions when longer texts give way to shorter ones,
# so threads share a model only after it has run on a short text, and only for short texts.
SHORT = 512

_KNOWN = ("analogon", "sentence_transformers", "torch", "transformers")


def is_dispatched(module: torch.nn.Module) -> bool:
    """Whether accelerate moves its weights or its inputs at each call."""
    return hasattr(module, "_hf_hook")


def may_share(model: torch.nn.Module, run: Callable[[list[str]], object]) -> bool:
    """Whether threads can use `model` at once: it is known code on a CPU, which keeps nothing of a `run`."""
    if not all(weights.is_cpu for weights in model.parameters()) or any(
        type(part).__module__.partition(".")[0] not in _KNOWN or is_dispatched(part)
        for part in model.modules()
    ):
        return False

    def state_after(texts: list[str]) -> list[object]:
        run(texts)
        return [*model.buffers(), *(value for part in model.modules() for value in vars(part).values())]

    before = state_after(["This is a short line of text."])
    after = state_after(["This is a line with a few more words.", "This line is with a few more a words."])
    return list(map(id, before)) == list(map(id, after))


def side_by_side[T, R](work: Callable[[T], R], batches: Iterable[T], count: int) -> Iterator[R]:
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
