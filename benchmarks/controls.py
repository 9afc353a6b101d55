"""What the wrong pair and the baseline that uses no model add to a sweep."""

from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from analogon.data.named import read_named
from analogon.models import hub
from benchmarks.inputs import write_vectors
from benchmarks.measure import Result, command, timed
from benchmarks.sweep import MODEL
from benchmarks.words import WORDS, planted

SOLVERS = ["3cosadd", "3cosmul", "nearest-c"]


def seconds(sweep: dict, wrong_pair: bool, no_model: bool) -> float:
    """From nothing to the report."""
    sweep = sweep | {"solvers": SOLVERS, "candidates": ["neither", "premises"]}
    config = {"device": "cpu", "sweeps": [sweep | {"wrong_pair": wrong_pair, "no_model": no_model}]}
    with TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(yaml.safe_dump(config))
        return timed(lambda: command(Path(folder), "run", "sweep.yaml"))[0]


def added(work: str, sweep: dict) -> list[Result]:
    plain, controlled, whole = (
        seconds(sweep, *each) for each in ((False, False), (True, False), (True, True))
    )
    return [
        Result(f"{work}, with the wrong pair", controlled, "without it", plain, 0.75),
        Result("The same with the n-grams too", whole, "without them", controlled),
    ]


def sentences() -> list[Result]:
    hub.download(MODEL)
    return added("SATS, MiniLM-L6 and three solvers", {"datasets": ["sats"], "encoders": [MODEL]})


def words() -> list[Result]:
    google = read_named("google")
    names = [*google.texts, *(f"w{row}" for row in range(len(google.texts), WORDS))]
    with TemporaryDirectory() as folder:
        file = write_vectors(Path(folder, "vectors.bin"), names, planted(google, WORDS))
        return added(
            "Google, 300,000 words and three solvers", {"datasets": ["google"], "encoders": [str(file)]}
        )


def run() -> list[Result]:
    return [*sentences(), *words()]
