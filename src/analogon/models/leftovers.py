"""Giving a GPU's memory back once a model has done its work."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeing_gpus() -> Iterator[None]:
    """A sentence-transformers or offloaded model refers to itself, so it would stay beside the next one.

    A collection takes half a second, so it is made only if something has stayed.
    """
    before = _held()
    yield
    if _held() > before:
        gc.collect()


def _held() -> int:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return (
        sum(map(cuda.memory_allocated, range(cuda.device_count()))) if cuda and cuda.is_initialized() else 0
    )
