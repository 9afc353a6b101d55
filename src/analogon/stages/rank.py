"""The stages that score stored vectors: `rank` and `pcs`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.evaluation.retrieval.consistency import SHUFFLES, consistency_rows
from analogon.evaluation.retrieval.outcomes import TOP
from analogon.evaluation.retrieval.ranks import Originals, rank
from analogon.extension import call_factory
from analogon.models.trained import read_card
from analogon.notes import note
from analogon.stages.pool import likeness, load_pool, note_cut, nothing_known, vectors_of
from analogon.stages.models import factory_identity, model_folder, model_identity
from analogon.store.stored import Job
from analogon.solvers import calibrated
from analogon.solvers.protocol import Solver
from analogon.solvers.registry import as_solver, formula_solver
lazy from analogon.solvers.learned import load


def build_rank(job: Job) -> dict[str, Any]:
    pool, (solver, signature) = load_pool(job), _solver(job)
    against_items, added = job.settings["against"] == "items", job.inputs.get("pool")
    space, originals = pool.space, None
    pools = [space.vectors, *([vectors_of(added)] if added else [])]
    if job.settings.get("method") == "calibrated":
        calibration = calibrated.Calibration.fit(pools, job.settings["options"]["whitening"])
        originals = Originals(pools[0], None if against_items else pools[1], calibration.gain)
        pools = [_calibrate(calibration, each, job.work) for each in pools[: 1 if against_items else 2]]
        space = replace(space, vectors=pools[0])
    distractors = None if against_items else pools[1]
    ranks = rank(pool.analogies, space, solver, distractors, job.settings.get("kept", TOP), originals)
    ranks.save(job.out / "ranks.parquet")
    if against_items:
        # The texts of the rows that the ranks name, so that a cell need not read a whole vocabulary.
        rows = np.unique(np.concatenate([ranks.answer, ranks.top, ranks.premises], axis=None))
        rows = rows[rows >= 0]
        named = pa.table(
            {"row": rows, "text": pa.array([pool.names[row] for row in rows.tolist()], pa.string())}
        )
        pq.write_table(named, job.out / "candidates.parquet")
        np.save(job.out / "partly_known.npy", pool.partly_known)
    else:
        note_cut(job.inputs["pool"], "distractors")
    return {
        "split": pool.split,
        "vocabulary": "vocabulary" in job.inputs["items"].facts,
        "size": len(pools[0 if against_items else 1]),
        "pool": pool.digest,
        "lacking": pool.lacking,
        "truncated": job.inputs["items" if against_items else "pool"].facts.get("truncated", 0),
        "signature": {"split": pool.split, "case": pool.case, **signature},
    }


def build_pcs(job: Job) -> dict[str, Any]:
    pool = load_pool(job)
    rows = consistency_rows(pool.analogies, pool.space)
    if not rows[0]["n"]:
        raise nothing_known("pair", pool.lacking)
    if skipped := rows[0]["skipped"]:
        note(
            f"{skipped:,} of {skipped + rows[0]['n']:,} pairs are skipped, as the encoder cannot read a term."
        )
    pq.write_table(
        pa.Table.from_pylist([{"split": pool.split} | row for row in rows]), job.out / "rows.parquet"
    )
    pairs = np.concatenate([relation.pairs for relation in pool.analogies.relations])
    like = likeness((pool.space.row[pairs] >= 0).all(axis=1), pool.digest, len(pool.names), pool.case)
    return {"like": like, "signature": {"split": pool.split, "case": pool.case, "shuffles": SHUFFLES}}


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
