"""The Google questions on random word vectors: beside gensim, and on a vocabulary of three million."""

import json
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from analogon.data.analogies import AnalogySet
from analogon.data.named import read_named
from analogon.data.sample import spell_out
from analogon.evaluation.retrieval.outcomes import combine
from analogon.evaluation.retrieval.ranks import rank
from analogon.evaluation.retrieval.space import Space
from analogon.solvers.arithmetic import CosAdd
from analogon.solvers.protocol import Solver
from benchmarks.inputs import random_vectors, write_vectors
from benchmarks.measure import Result, command, in_own_process, timed

WIDTH, WORDS = 300, 300_000
EVERY = 20  # gensim is asked one question in so many, and its time for them is scaled

_ITS_PYTHON = Path(__file__).parents[1] / ".gensim/bin/python"
_GENSIM = """
import sys, time
from gensim.models import KeyedVectors
vectors = KeyedVectors.load_word2vec_format(sys.argv[1], binary=True)
vectors.fill_norms()
start = time.perf_counter()
_, sections = vectors.evaluate_word_analogies(sys.argv[2])
print(time.perf_counter() - start, len(sections[-1]["correct"]))
"""


def planted(google: AnalogySet, rows: int) -> np.ndarray:
    """The set's words come first, and each relation has a noisy offset, so that some answers are right."""
    vectors = random_vectors(rows, WIDTH)
    for relation, offset in zip(google.relations, vectors[-len(google.relations) :], strict=True):
        first, second = relation.pairs.T
        vectors[second] = vectors[first] + offset + 1.8 * vectors[second]
    return vectors


def hits(google: AnalogySet, vectors: np.ndarray) -> np.ndarray:
    space = Space.of_vocabulary(vectors, [[row] for row in range(len(google.texts))])
    return (
        combine(rank(google, space, Solver(CosAdd(method="3cosadd").probe)), None, keep_premises=False).rank
        == 1
    )


def beside_gensim(folder: Path) -> list[Result]:
    google = read_named("google")
    vectors = planted(google, WORDS)
    words = [*google.texts, *(f"w{row}" for row in range(len(google.texts), WORDS))]
    file, asked = write_vectors(folder / "vectors.bin", words, vectors), np.arange(0, len(google), EVERY)
    lines = [f"{q.a} {q.b} {q.c} {q.accepted[0]}" for q in spell_out(google, asked)]
    (folder / "some.txt").write_text("\n".join([": some", *lines]))

    seconds, found = timed(lambda: hits(google, vectors), repeats=2)
    whole, printed = timed(lambda: command(folder, "retrieve", "google", "--encoder", file, "--json"))
    peer_whole, theirs = timed(
        lambda: subprocess.check_output([_ITS_PYTHON, "-c", _GENSIM, file, folder / "some.txt"])
    )
    evaluating, correct = map(float, theirs.split())
    assert (correct, json.loads(printed)[0]["correct"]) == (found[asked].sum(), found.sum())
    scaled, note = (
        evaluating * len(google) / len(asked),
        f"gensim scaled from {len(asked)} questions; equal scores",
    )
    return [
        Result("19,544 Google questions, 300,000 × 300 vectors loaded", seconds, "gensim", scaled, 100, note),
        Result(
            "The same as a command, from a binary file", whole, "gensim", peer_whole - evaluating + scaled, 30
        ),
    ]


def mapped(file: Path, rows: int) -> float:
    google, vectors = read_named("google"), np.load(file, mmap_mode="r")
    hits(google, vectors[:2000])
    return timed(lambda: hits(google, vectors[:rows]))[0]


def growth(folder: Path) -> Result:
    np.save(file := folder / "all.npy", planted(read_named("google"), 3_000_000))
    small, _ = in_own_process(partial(mapped, file, 100_000))
    seconds, peak = in_own_process(partial(mapped, file, 3_000_000))
    beyond = (peak - file.stat().st_size) / 1e9
    assert beyond < 1.5, f"it took {beyond:.2f} GB beyond the mapped vectors"
    note = f"{beyond:.2f} GB beyond the mapped vectors"
    return Result("The same against 3,000,000 words", seconds, "60 times 100,000 words", 60 * small, 1, note)


def run() -> list[Result]:
    with TemporaryDirectory() as folder:
        return [*beside_gensim(Path(folder)), growth(Path(folder))]
