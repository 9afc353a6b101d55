"""The stages that score stored vectors: `rank` and `pcs`."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.consistency import SHUFFLES, consistency_rows
from analogon.evaluation.ranks import rank
from analogon.evaluation.space import Space
from analogon.extension import call_factory
from analogon.models.trained import read_card
from analogon.pipeline.sources import factory_identity, model_folder, model_identity
from analogon.pipeline.store import Job, Stored
from analogon.solvers.protocol import Solver
from analogon.solvers.registry import as_solver, formula_solver


def build_rank(job: Job) -> dict[str, Any]:
    analogies, split, space, names = _load(job)
    solver, signature = _solver(job)
    pool = job.inputs.get("pool")
    ranks = rank(analogies, space, solver, _vectors(pool) if pool else None)
    ranks.save(job.out / "ranks.parquet")
    if not pool:
        # The texts of the rows that the ranks name, so that a cell need not read a whole vocabulary.
        rows = np.unique(np.concatenate([ranks.answer, ranks.top, ranks.premises], axis=None))
        rows = rows[rows >= 0]
        named = pa.table({"row": rows, "text": pa.array([names[row] for row in rows.tolist()], pa.string())})
        pq.write_table(named, job.out / "candidates.parquet")
    return {
        "split": split,
        "truncated": (pool or job.inputs["items"]).facts.get("truncated", 0),
        "signature": {"split": split, "case": job.settings["case"], **signature},
    }


def build_pcs(job: Job) -> dict[str, Any]:
    analogies, split, space, _ = _load(job)
    rows = consistency_rows(analogies, space)
    if not rows[0]["n"]:
        raise AnalogonError(
            "The encoder knows none of the set's pairs. Check its language, --case and --max-vocab."
        )
    pq.write_table(pa.Table.from_pylist([{"split": split} | row for row in rows]), job.out / "rows.parquet")
    return {"signature": {"split": split, "case": job.settings["case"], "shuffles": SHUFFLES}}


def _load(job: Job) -> tuple[AnalogySet, str, Space, Sequence[str]]:
    """The chosen relations and their split, the real candidates, and those candidates' texts."""
    whole, items = AnalogySet.load(job.inputs["data"].path), job.inputs["items"]
    split = whole.resolve_split(job.settings["split"])
    if size := items.facts.get("vocabulary"):
        from analogon.encoders.static import WordVectors

        table = WordVectors.load(job.inputs["vectors"].path)
        variants = json.loads((items.path / "variants.json").read_text())
        return whole.select(split), split, Space.of_vocabulary(table.matrix[:size], variants), table.words
    space = Space.of_texts(_vectors(items), whole.texts, job.settings["case"] == "fold")
    return whole.select(split), split, space, whole.texts


def _vectors(embedded: Stored) -> np.ndarray:
    return np.load(embedded.path / "vectors.npy", mmap_mode="r")


def _solver(job: Job) -> tuple[Solver, dict[str, str]]:
    """The job's solver, and how a signature names it."""
    settings = job.settings
    if "method" in settings:
        name = ",".join(
            [settings["method"], *(f"{key}={value}" for key, value in settings["options"].items())]
        )
        return formula_solver(settings["method"], **settings["options"]), {"solver": name}
    if "object" in job.hints:
        return as_solver(job.hints["object"]), {"solver": factory_identity(job)}
    if "factory" in settings:
        return as_solver(call_factory(settings["factory"], settings["options"])), {
            "solver": factory_identity(job)
        }

    from analogon.solvers.learned import load

    folder = model_folder(job, "solver")
    solver, card = load(folder, "cpu"), read_card(folder) or {}
    return solver, {
        **card.get("signature", {}),
        "solver": f"{card['solver']},{model_identity(job, 'solver')}",
    }
