"""All of BERT's layers against one, as whole commands; and memory as layers and candidates grow."""

import json
import os
import random
import string
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import analogon
from analogon.models import hub
from benchmarks.measure import Result, command, in_own_process, timed

BERT, MINILM = "google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2"
WORDS = 40_000
MOST_GROWTH = 150e6  # bytes. The vectors of six more layers take 370e6


def run() -> list[Result]:
    with TemporaryDirectory() as folder:
        return [time_taken(Path(folder)), memory_taken(Path(folder))]


def time_taken(folder: Path) -> Result:
    hub.download(BERT)
    command(
        folder, "retrieve", "starter", "--encoder", MINILM, "--layer=1", "--pooling=cls"
    )  # Numba compiles
    asked = partial(command, folder, "retrieve", "sats", "--encoder", BERT, "--json")
    (one_seconds, one), (seconds, every) = timed(asked), timed(partial(asked, "--layer=all"))
    rows = [row for row in json.loads(every) if row["level"] == "overall"]
    assert [row["layer"] for row in rows] == list(range(13))
    assert abs(rows[-1]["top1"] - json.loads(one)[0]["top1"]) < 1e-4
    return Result("`retrieve sats` with BERT's 13 layers", seconds, "Its last alone", one_seconds, 1 / 1.3)


def memory_taken(folder: Path) -> Result:
    draw = random.Random(0)
    words = ("".join(draw.choices(string.ascii_lowercase, k=4)) for _ in range(WORDS))
    (folder / "words.txt").write_text("\n".join(words))
    (one_seconds, (_, one)), (seconds, (_, every)) = (
        timed(partial(in_own_process, partial(_among_words, folder, layer))) for layer in ("6", "all")
    )
    note = f"peak {every / 1e6:,.0f} MB, against {one / 1e6:,.0f} MB"
    assert every - one < MOST_GROWTH, note
    return Result(
        f"MiniLM's 7 layers among {WORDS:,} words", seconds, "Its last alone", one_seconds, None, note
    )


def _among_words(folder: Path, layer: str) -> None:
    os.environ["ANALOGON_RESULTS"] = str(folder / f"results-{layer}")
    analogon.retrieve("starter", MINILM, layer=layer, vocabulary=folder / "words.txt")
