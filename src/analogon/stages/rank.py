"""Ranking every answer, for one encoder and solver, against the real candidates or against the distractors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.evaluation.retrieval.outcomes import TOP, Control, Ranks
from analogon.solvers.protocol import NearC, SolverKind
from analogon.stages.distractors import Distractors
from analogon.stages.embed import Embedding
from analogon.stages.pool import OfPool, Pool
from analogon.store.stage import Cost, Facts, Job, Model, Sizes
lazy from analogon.evaluation.retrieval.near_c import rank_near_c
lazy from analogon.evaluation.retrieval.ranks import Originals, rank

RANKS, WRONG = "ranks.parquet", "wrong_pair.parquet"


class Rank(OfPool):
    folder = "rank"
    solver: Model[SolverKind]
    kept: int = TOP
    distractors: Embedding | None = None  # to rank against, or for the solver's mapping to be fitted on
    against_distractors: bool = False
    control: Control | None = None
    texts: Distractors | None = None  # of the distractors, for a solver that reads them

    @property
    def rivals(self) -> Embedding:
        return self.distractors if self.distractors and self.against_distractors else self.items

    @property
    def slug(self) -> str:
        return f"{self.solver.slug}-{self.rivals.slug}"

    def cost(self, sizes: Sizes) -> Cost:
        return Cost(2 * sizes.analogies * sizes.stored / 4 * (2 if self.control else 1))

    def build(self, job: Job) -> Facts:
        pool, kind, place = self.pool(job), self.solver.kind, self.solver.place(job)
        solver, space, originals = kind.load(place), pool.space, None
        pools = [space.vectors, *([self.distractors.load(job)] if self.distractors else [])]
        rivals = pools[1] if self.against_distractors else None
        if isinstance(kind, NearC):
            ranks = self._near_c(job, pool, kind, pools)
        else:
            if kind.maps_vectors:
                mapping = kind.mapping(pools)
                originals = Originals(space.vectors, rivals, mapping.gain)
                space = replace(space, vectors=_mapped(mapping, space.vectors, job.work))
                rivals = rivals if rivals is None else _mapped(mapping, rivals, job.work)
            ranks = rank(pool.analogies, space, solver, rivals, self.kept, originals, self.control)
        for name, own in zip((RANKS, WRONG), ranks.halves() if self.control else [ranks], strict=False):
            own.save(job.out / name)
        if rivals is None:
            # The texts of the rows that the ranks name, so that a cell need not read a whole vocabulary.
            rows = np.unique(np.concatenate([ranks.answer, ranks.top, ranks.premises], axis=None))
            rows = rows[rows >= 0]
            texts = pa.array([pool.names[row] for row in rows.tolist()], pa.string())
            pq.write_table(pa.table({"row": rows, "text": texts}), job.out / "candidates.parquet")
            np.save(job.out / "partly_known.npy", pool.partly_known)
        else:
            self.rivals.note_cut(job, "distractors")
        facts: Facts = {"split": pool.split, "pool": pool.digest, "lacking": pool.lacking}
        facts["size"] = len(space.vectors if rivals is None else rivals)
        facts["saw_answer"] = solver.examples == "all"
        facts["vocabulary"] = "vocabulary" in job[self.items].facts
        facts["truncated"] = job[self.rivals].facts.get("truncated", 0)
        return facts | {"signature": {"split": pool.split, "case": pool.case, **kind.signature(place)}}

    def _near_c(self, job: Job, pool: Pool, kind: NearC, pools: Sequence[np.ndarray]) -> Ranks:
        """Its shortlists are of all candidates alike, so the two pools are joined."""
        pools, size = [each for each in pools if len(each)], len(pool.space.vectors)
        mapping = kind.mapping(pools)

        def joined(rows: slice) -> np.ndarray:
            later = slice(max(rows.start - size, 0), max(rows.stop - size, 0))
            return mapping.apply(np.concatenate([pools[0][rows], *(each[later] for each in pools[1:])]))

        space = replace(pool.space, vectors=through_file(joined, sum(map(len, pools)), job.work))
        texts = [*pool.names, *self.texts.column(job, "text").to_pylist()] if self.texts else pool.names
        rivals = slice(size, None) if self.against_distractors else slice(size)
        return rank_near_c(pool.analogies, space, texts, kind, rivals, bool(self.control))


def _mapped(mapping: Any, vectors: np.ndarray, folder: Path) -> np.ndarray:
    return (
        through_file(lambda rows: mapping.apply(vectors[rows]), len(vectors), folder)
        if len(vectors)
        else vectors
    )


def through_file(make: Callable[[slice], Any], rows: int, folder: Path) -> np.ndarray:
    """A float32 matrix, made some rows at a time, so that memory does not grow with the pool."""
    with TemporaryFile(dir=folder) as file:
        for start in range(0, rows, 4096):
            file.write(make(slice(start, start + 4096)).data)
        file.flush()
        return np.memmap(file, np.float32, "r").reshape(rows, -1)
