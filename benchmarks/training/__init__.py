"""Training, beside the transformers Trainer."""

from benchmarks.measure import Result
from benchmarks.training import solver, text


def run() -> list[Result]:
    return [*solver.run(), *text.run()]
