"""Measure how well embedding models and language models solve analogies."""

from typing import TYPE_CHECKING, Any

from analogon.errors import AnalogonError
from analogon.version import __version__

if TYPE_CHECKING:
    from analogon.api import check, generate, init, pcs, retrieve, run, score, solve

__all__ = [
    "AnalogonError",
    "__version__",
    "check",
    "generate",
    "init",
    "pcs",
    "retrieve",
    "run",
    "score",
    "solve",
]


def __getattr__(name: str) -> Any:
    """The verbs load on first use, so that `--help` and the workflow's small jobs start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'analogon' has no attribute '{name}'")
    from analogon import api

    return getattr(api, name)
