"""Measure how well embedding models and language models solve analogies."""

from analogon.errors import AnalogonError
from analogon.version import __version__

# The verbs load on first use, so that `--help` and the workflow's small jobs start quickly.
lazy from analogon.api import check, generate, pcs, retrieve, score, solve
lazy from analogon.cluster.launch import init, run

__all__ = ["check", "generate", "init", "pcs", "retrieve", "run", "score", "solve"]
__all__ += ["AnalogonError", "__version__"]
