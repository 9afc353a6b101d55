"""Neighbours for distractors: blocked products beside one fastText call a word."""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import fasttext
import numpy as np

from analogon.encoders.conversion import convert
from analogon.encoders.static import WordVectors
from benchmarks.measure import Result, timed

WORDS, WIDTH, QUERIES, ASKED = 100_000, 300, 6_000, 100


def _random_model(folder: Path) -> tuple[Path, list[str]]:
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=draw.randint(5, 10))) for _ in range(WORDS)]
    (folder / "corpus.txt").write_text("\n".join(words))
    # With under ten threads, fastText leaves part of its matrix uninitialised.
    model = fasttext.train_unsupervised(
        str(folder / "corpus.txt"), dim=WIDTH, bucket=20_000, minCount=1, epoch=1, thread=10, verbose=0
    )
    weights = np.random.default_rng(0).standard_normal(model.get_input_matrix().shape, np.float32)
    model.set_matrices(weights, model.get_output_matrix())
    model.save_model(str(folder / "model.bin"))
    # As in sentences, some words carry punctuation and so need their subwords.
    return folder / "model.bin", [word + "." * (i % 4 == 0) for i, word in enumerate(words[:QUERIES])]


def run() -> list[Result]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        path, queries = _random_model(folder)
        convert(path, folder)
        seconds, ours = timed(lambda: WordVectors.load(folder).neighbours(queries, path))
        model = fasttext.load_model(str(path))
    model.get_nearest_neighbors(queries[0])  # the first call builds its table of unit vectors
    peer_seconds, theirs = timed(lambda: {w: model.get_nearest_neighbors(w, 20) for w in queries[:ASKED]})
    for word, neighbours in theirs.items():
        if set(ours[word]) != {other for _, other in neighbours}:
            raise AssertionError(f"The neighbours of {word} differ from fastText's.")
    return [
        Result(
            f"20 neighbours of {QUERIES:,} words in a {WORDS:,} × {WIDTH} fastText model",
            seconds,
            "get_nearest_neighbors",
            peer_seconds * QUERIES / ASKED,
            note=f"the peer's time is scaled from {ASKED} words, and leaves out loading",
        )
    ]
