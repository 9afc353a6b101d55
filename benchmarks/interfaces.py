"""One job through the Python API, the commands and Snakemake, on a tiny set and on one of SATS's shape."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import pyarrow.parquet as pq
import yaml

import analogon
from benchmarks.inputs import made_up_words, random_vectors, write_pairs, write_vectors
from benchmarks.measure import Result, command, in_own_process, timed

SOLVERS = ["3cosadd", "3cosmul", "calibrated"]
PEER = "the Python API, in a new process"

Rows = list[dict[str, Any]]


def api(folder: Path, pairs: str, vectors: str) -> Rows:
    with patch.dict(os.environ, ANALOGON_RESULTS=str(folder)):
        analogon.pcs(pairs, vectors)
        analogon.generate(pairs, "copy-c")
        return analogon.retrieve(pairs, vectors, SOLVERS, "both").to_pylist()


def commands(folder: Path, pairs: str, vectors: str) -> Rows:
    command(folder, "pcs", pairs, "--encoder", vectors)
    command(folder, "generate", pairs, "--generator", "copy-c")
    chosen = [f"--solver={solver}" for solver in SOLVERS]
    return json.loads(
        command(folder, "retrieve", pairs, "--encoder", vectors, *chosen, "--candidates=both", "--json")
    )


def workflow(folder: Path, pairs: str, vectors: str) -> Rows:
    block = {"datasets": [pairs], "encoders": [vectors], "solvers": SOLVERS}
    block |= {"candidates": ["both"], "generators": ["copy-c"], "no_model": False}
    (folder / "sweep.yaml").write_text(yaml.safe_dump({"sweeps": [block]}))
    command(folder, "run", "sweep.yaml")
    return pq.read_table(folder / "results/runs/default/retrieval.parquet").to_pylist()


def _unlabelled(rows: Rows) -> list[str]:
    """A run's folder holds no path of its maker."""
    return sorted(str(row | {"dataset": "", "encoder": ""}) for row in rows)


def _compare(name: str, relations: int, size: int) -> Iterator[Result]:
    words = made_up_words(6400)
    with TemporaryDirectory() as first, TemporaryDirectory() as second, TemporaryDirectory() as third:
        pairs = str(write_pairs(Path(first, "set.tsv"), words, relations, size))
        vectors = str(write_vectors(Path(first, "vectors.bin"), words, random_vectors(len(words), 300)))
        peer_seconds, (expected, _) = timed(
            partial(in_own_process, partial(api, Path(first), pairs, vectors))
        )
        for through, work, folder in (
            ("as three commands", commands, second),
            ("through Snakemake, with the report", workflow, third),
        ):
            seconds, found = timed(partial(work, Path(folder), pairs, vectors))
            assert _unlabelled(found) == _unlabelled(expected), f"other rows {through}"
            job = f"{name}: three solvers on `both`, PCS and `copy-c`, {through}"
            yield Result(job, seconds, PEER, peer_seconds, note="equal rows")


def run() -> list[Result]:
    return [*_compare("10 pairs", 1, 10), *_compare("32 relations of 50 pairs", 32, 50)]
