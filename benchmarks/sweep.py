"""The whole job through Snakemake beside the plain way."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import yaml
lazy from sentence_transformers import SentenceTransformer

from analogon.data.distractors import make_distractors, spelling_neighbours, words_of
from analogon.data.named import read_named
from analogon.models import hub
from benchmarks.measure import Result, command, timed
from benchmarks.ranking import cos_add, product_and_top_k

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SOLVERS = ["3cosadd", "3cosmul", "pairdistance", "nearest-c", "3cosavg"]


def cos_mul(pool: Any, a: Any, b: Any, c: Any) -> Any:
    sa, sb, sc = (_similar(pool, term).add_(1).mul_(0.5) for term in (a, b, c))
    return sb.mul_(sc).div_(sa.add_(0.001))


def pair_distance(pool: Any, a: Any, b: Any, c: Any) -> Any:
    offset, distances = pool[b] - pool[a], _similar(pool, c).mul_(-2).add_(2).clamp_(min=1e-6).sqrt_()
    return (offset @ pool.T).sub_((offset * pool[c]).sum(1, keepdim=True)).div_(distances)


def _similar(pool: Any, rows: Any) -> Any:
    """Each distinct text's product is taken once."""
    distinct, places = rows.unique(return_inverse=True)
    return (pool[distinct] @ pool.T)[places]


def plain() -> dict[tuple[str, str], float]:
    """sentence-transformers, then a product and top-k for each solver. It writes no tables, and no PCS."""
    sats, model = read_named("sats").select("test"), SentenceTransformer(MODEL, device="cpu")
    made = make_distractors(sats.texts, spelling_neighbours(words_of(sats.texts)))
    items, distractors = model.encode(list(sats.texts)), model.encode([each.text for each in made])
    quadruples = np.concatenate([relation.quadruples for relation in sats.relations])

    def cos_avg(pairs: np.ndarray, pool: Any, a: Any, b: Any, c: Any) -> Any:
        first, second = pool[pairs[:, 0]], pool[pairs[:, 1]]
        own = (c[:, None] == c.new_tensor(pairs[:, 0])).int().argmax(1)
        return (first + ((second - first).sum(0) - second + first) / (len(pairs) - 1))[own] @ pool.T

    formulas = (cos_add, cos_mul, pair_distance, lambda pool, a, b, c: _similar(pool, c))
    hits = [[product_and_top_k(quadruples, items, distractors, formula)] for formula in formulas]
    hits += [
        [
            product_and_top_k(r.quadruples, items, distractors, partial(cos_avg, r.pairs))
            for r in sats.relations
        ]
    ]
    return {
        (solver, name): np.concatenate([part[name] for part in parts]).mean()
        for solver, parts in zip(SOLVERS, hits, strict=True)
        for name in parts[0]
    }


def sweep(folder: Path, solvers: list[str], precision: str = "float32") -> dict[tuple[str, str], float]:
    block = {"datasets": ["sats"], "encoders": ["MiniLM"], "solvers": solvers}
    block |= {"wrong_pair": False, "no_model": False}  # the plain way has no controls; `controls` times them
    encoders = {"MiniLM": {"model": MODEL, "precision": precision}}
    (folder / "sweep.yaml").write_text(
        yaml.safe_dump({"device": "cpu", "encoders": encoders, "sweeps": [block]})
    )
    command(folder, "run", "sweep.yaml")
    rows = pq.read_table(folder / "results/runs/default/retrieval.parquet").to_pylist()
    return {(row["solver"], row["candidates"]): row["top1"] for row in rows if row["level"] == "overall"}


def run() -> list[Result]:
    hub.download(MODEL)
    with TemporaryDirectory() as name:
        folder = Path(name)
        seconds, found = timed(lambda: sweep(folder, SOLVERS))
        adding, _ = timed(lambda: sweep(folder, [*SOLVERS, "calibrated"]))
    with TemporaryDirectory() as name:
        rounding, rounded = timed(lambda: sweep(Path(name), SOLVERS, "int8"))
    shift = max(abs(found[cell] - rounded[cell]) for cell in found)
    assert shift <= 0.005, (found, rounded)
    peer_seconds, expected = timed(plain)
    # The plain way settles ties by row order.
    gap = max(abs(found[cell] - expected[cell]) for cell in found)
    assert gap < 0.01, (found, expected)
    work = "SATS with distractors, MiniLM-L6, five solvers and four sets, from nothing to the report"
    peer = "sentence-transformers, product and top-k"
    return [
        Result(work, seconds, peer, peer_seconds, 2, f"every top-1 within {gap:.4f}"),
        Result(
            "The same in `int8`", rounding, peer, peer_seconds, 2, f"no top-1 moves by more than {shift:.4f}"
        ),
        Result("Add `calibrated` to that sweep", adding, "limit", 15, 1),
    ]
