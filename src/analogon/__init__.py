"""Measure how well embedding models and language models solve analogies."""

from analogon.errors import AnalogonError
from analogon.version import __version__

# The verbs load on first use, so that `--help` and the workflow's small jobs start quickly.
lazy from analogon.api import check, choose, generate, pcs, retrieve, score, solve
lazy from analogon.cluster.launch import init, run
lazy from analogon.doctor.rounds import doctor
lazy from analogon.sweep.comparing import compare
lazy from analogon.sweep.space import store_clean, store_list

__all__ = ["check", "choose", "compare", "generate", "init", "pcs", "retrieve", "run", "score", "solve"]
__all__ += ["AnalogonError", "__version__", "doctor", "store_clean", "store_list"]
