"""Sixty small encoders and three solvers, through the workflow and through the API."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
import yaml
lazy import torch

import analogon
from benchmarks.inputs import write_pairs, write_vectors
from benchmarks.measure import Result, command, in_own_process, timed
lazy from analogon.doctor import specimens

SOLVERS, COUNT = ["3cosadd", "3cosmul", "pairdistance"], 60


def _api(folder: Path, encoders: list[str]) -> list[float]:
    with patch.dict(os.environ, ANALOGON_RESULTS=str(folder / "direct")):
        rows = analogon.retrieve(folder / "set.tsv", encoders, SOLVERS).to_pylist()
    return sorted(row["mrr"] for row in rows)


def _vectors(folder: Path, number: int) -> Path:
    vectors = np.random.default_rng(number).standard_normal((len(specimens.WORDS), 64), np.float32)
    return write_vectors(folder / f"{number}.bin", specimens.WORDS, vectors)


def _transformer(folder: Path, number: int) -> Path:
    saved, model = specimens.saved("bert", folder / str(number)), specimens.made("bert")
    torch.nn.init.normal_(model.get_input_embeddings().weight)
    model.save_pretrained(saved)
    return saved


def run() -> Iterator[Result]:
    for kind, make in (("files of word vectors", _vectors), ("tiny transformers", _transformer)):
        with TemporaryDirectory() as name:
            write_pairs((folder := Path(name)) / "set.tsv", specimens.WORDS, 4, 20)
            encoders = [str(make(folder, number)) for number in range(COUNT)]
            direct, (expected, _) = timed(partial(in_own_process, partial(_api, folder, encoders)))
            sweep = {"datasets": ["set.tsv"], "encoders": encoders, "solvers": SOLVERS}
            config = {"sweeps": [sweep | {"candidates": ["neither"], "pcs": False, "no_model": False}]}
            (folder / "sweep.yaml").write_text(yaml.safe_dump(config))
            seconds, _ = timed(partial(command, folder, "run", "sweep.yaml"))
            found = pq.read_table(folder / "results/runs/default/retrieval.parquet")["mrr"].to_pylist()
        np.testing.assert_allclose(sorted(found), expected)
        work, note = (
            f"{COUNT} {kind} and three solvers, to the report",
            f"the API takes {direct:.1f} s; equal scores",
        )
        yield Result(work, seconds, "4 times the API, and 10 s", 4 * direct + 10, 1, note)
