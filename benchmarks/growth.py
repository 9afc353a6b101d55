"""Each stage on a set of SATS's shape and on a larger or odder one. Its limit grows as its job does."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from analogon.config.schema import parse_config
from analogon.sweep.plan import plan
from analogon.sweep.runs import write_run
from benchmarks.inputs import made_up_words, random_vectors, sentences, write_pairs, write_vectors
from benchmarks.measure import Result, in_own_process

SOLVERS = ["3cosadd", "3cosmul", "pairdistance", "3cosavg", "nearest-c", "adaptive-heldout", "calibrated"]
UNREAD = {"method": "reranked", "fluency": False}


@dataclass(frozen=True)
class Shape:
    relations: int = 32
    pairs: int = 50
    length: int = 12  # words a text
    width: int = 64
    own_distractors: int = 0
    candidates: str = "both"


def stages(shape: Shape) -> Counter[str]:
    """The seconds in each stage. A first small run loads the libraries and the compiled code."""
    _run(Shape(1, 10))
    return _run(shape)


def _run(shape: Shape) -> Counter[str]:
    words, seconds = made_up_words(max(2000, 4 * shape.relations * shape.pairs)), Counter[str]()
    with TemporaryDirectory() as name:
        folder = Path(name)
        pairs = write_pairs(folder / "set.tsv", words, shape.relations, shape.pairs, shape.length)
        vectors = write_vectors(folder / "vectors.bin", words, random_vectors(len(words), shape.width))
        block = {"datasets": [str(pairs)], "encoders": [str(vectors)], "solvers": [*SOLVERS, "unread"]}
        block |= {"candidates": [shape.candidates], "generators": ["copy-c"]}
        config = {"results": name, "solvers": {"unread": UNREAD}, "sweeps": [block]}
        if shape.own_distractors:
            lines = sentences(words, shape.own_distractors, shape.length, seed=3)
            (folder / "own.txt").write_text("\n".join(map(" ".join, lines)))
            config["distractors"] = {"file": str(folder / "own.txt")}
        planned = plan(parse_config(config))
        steps = [(each.folder, partial(planned.store.get, each)) for each in planned.stages.values()]
        for stage, step in [*steps, ("report", partial(write_run, planned))]:
            start = time.perf_counter()
            step()
            seconds[stage] += time.perf_counter() - start
    return seconds


# Each is set against its base. Ranking's job grows as analogies × candidates × width, the others' as the set.
# The calibration, which is part of ranking, grows as the square of the width.
CASES = [
    ("Ten times SATS", Shape(candidates="neither"), Shape(320, candidates="neither"), 100, 10),
    (
        "One relation of 1,000 pairs",
        Shape(1, 316, candidates="neither"),
        Shape(1, 1000, candidates="neither"),
        32,
        10,
    ),
    ("1,000 relations of 5 pairs", Shape(100, 5), Shape(1000, 5), 100, 10),
    ("Paragraphs of 200 words", Shape(4, length=20), Shape(4, length=200), 1, 10),
    ("A million distractors", Shape(2, own_distractors=100_000), Shape(2, own_distractors=1_000_000), 10, 10),
    ("Vectors 4,096 wide", Shape(4, width=410), Shape(4, width=4096), 100, 10),
]


def run() -> list[Result]:
    results = []
    for work, base, shape, ranking, rest in CASES:
        (small, _), (large, peak) = (in_own_process(partial(stages, each)) for each in (base, shape))
        limit = sum(seconds * (ranking if stage == "rank" else rest) for stage, seconds in small.items())
        most = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in large.most_common(3))
        work += ": eight solvers, PCS, `copy-c` and the report"
        results.append(
            Result(
                work, large.total(), "a tenth of it, scaled", limit, 1, f"{most}; peak {peak / 1e9:.1f} GB"
            )
        )
    return results
