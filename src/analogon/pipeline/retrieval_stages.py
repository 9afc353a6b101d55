"""The stages that score stored vectors: `rank` and `pcs`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.consistency import SHUFFLES, consistency_rows
from analogon.evaluation.outcomes import TOP
from analogon.evaluation.ranks import rank
from analogon.evaluation.space import Space
from analogon.extension import call_factory
from analogon.models.trained import read_card
from analogon.pipeline.sources import factory_identity, model_folder, model_identity
from analogon.pipeline.store import Job, Stored
from analogon.solvers import calibrated
from analogon.solvers.protocol import Solver
from analogon.solvers.registry import as_solver, formula_solver
lazy from analogon.encoders.static import WordVectors
lazy from analogon.solvers.learned import load


def build_rank(job: Job) -> dict[str, Any]:
    analogies, split, space, names = _load(job)
    solver, signature = _solver(job)
    against_items, pool = job.settings["against"] == "items", job.inputs.get("pool")
    pools = [space.vectors, *([_vectors(pool)] if pool else [])]
    if job.settings.get("method") == "calibrated":
        calibration = calibrated.Calibration.fit(pools, job.settings["options"]["whitening"])
        pools = [_calibrate(calibration, each, job.work) for each in pools[: 1 if against_items else 2]]
        space = replace(space, vectors=pools[0])
    ranks = rank(analogies, space, solver, None if against_items else pools[1], job.settings.get("kept", TOP))
    ranks.save(job.out / "ranks.parquet")
    if against_items:
        # The texts of the rows that the ranks name, so that a cell need not read a whole vocabulary.
        rows = np.unique(np.concatenate([ranks.answer, ranks.top, ranks.premises], axis=None))
        rows = rows[rows >= 0]
        named = pa.table({"row": rows, "text": pa.array([names[row] for row in rows.tolist()], pa.string())})
        pq.write_table(named, job.out / "candidates.parquet")
    return {
        "split": split,
        "vocabulary": "vocabulary" in job.inputs["items"].facts,
        "truncated": job.inputs["items" if against_items else "pool"].facts.get("truncated", 0),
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
        table = WordVectors.load(job.inputs["vectors"].path)
        variants = json.loads((items.path / "variants.json").read_text())
        return whole.select(split), split, Space.of_vocabulary(table.matrix[:size], variants), table.words
    space = Space.of_texts(_vectors(items), whole.texts, job.settings["case"] == "fold")
    return whole.select(split), split, space, whole.texts


def _vectors(embedded: Stored) -> np.ndarray:
    return np.load(embedded.path / "vectors.npy", mmap_mode="r")


def _calibrate(calibration: calibrated.Calibration, vectors: np.ndarray, folder: Path) -> np.ndarray:
    """Through a file, so that memory does not grow with the pool."""
    if not len(vectors):
        return vectors
    with TemporaryFile(dir=folder) as file:
        for start in range(0, len(vectors), 4096):
            file.write(calibration.apply(vectors[start : start + 4096]).data)
        file.flush()
        return np.memmap(file, np.float32, "r", shape=vectors.shape)


def _solver(job: Job) -> tuple[Solver, dict[str, str]]:
    """The job's solver, and how a signature names it."""
    settings = job.settings
    if "method" in settings:
        name = ",".join(
            [settings["method"], *(f"{key}={value}" for key, value in settings["options"].items())]
        )
        options = settings["options"]
        if settings["method"] == "calibrated":
            return calibrated.solver(options["closeness"], options["offset"]), {"solver": name}
        return formula_solver(settings["method"], **options), {"solver": name}
    if "object" in job.hints:
        return as_solver(job.hints["object"]), {"solver": factory_identity(job)}
    if "factory" in settings:
        return as_solver(call_factory(settings["factory"], settings["options"])), {
            "solver": factory_identity(job)
        }

    folder = model_folder(job, "solver")
    solver, card = load(folder, "cpu"), read_card(folder) or {}
    return solver, {
        **card.get("signature", {}),
        "solver": f"{card['solver']},{model_identity(job, 'solver')}",
    }
