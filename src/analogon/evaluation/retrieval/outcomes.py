"""Ranks are counts, so each candidate set's outcome is a sum over the same pools."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

# A candidate ties with the answer if their unit vectors, or their float64 scores, are this close.
SAME_VECTOR, SAME_SCORE = 1e-6, 1e-12
TOP = 5
COMMON_POOL = "vocabulary=set"  # among a row's options: word vectors compete among the set's own texts
AMONG = "among="  # the last of a row's options: the encoder whose questions and candidates a baseline had

# Whether each candidate set keeps the premises, and whether it adds the distractors.
CANDIDATE_SETS = frozendict(
    neither=(False, False), distractors=(False, True), premises=(True, False), both=(True, True)
)

type Counts = NDArray[np.int32]
# What is found under the wrong pair: just whether the answer is first, or also its rank and the best rivals.
type Control = Literal["hits", "ranks"]


@dataclass(frozen=True)
class Ranks:
    """How each analogy's answer stands against one pool. Rows of -1 stand for no candidate.

    An accepted answer may be a premise, so the best one depends on whether premises are candidates: where
    there are two columns, the first is without them and the second with.
    """

    answer: Counts  # (analogies, 2): the best accepted answer's row among the real candidates
    answer_score: NDArray[np.float64]
    above: Counts  # (analogies, 2): the pool's candidates that beat or tie it, premises and answers aside
    tied: Counts  # (analogies, 2): those of them that tie
    top: Counts  # (analogies, kept): the best of the pool, premises and answers aside
    top_score: NDArray[np.float64]
    premises: (
        Counts  # (analogies, 3): the best variants of a, b and c; then of any a and b that were replaced
    )
    premise_score: NDArray[np.float64]  # minus infinity where it repeats another, or is an answer
    premises_above: Counts  # (analogies,)
    premises_tied: Counts

    @classmethod
    def empty(cls, analogies: int, kept: int, premises: int = 3) -> Ranks:
        def full(value: float, *shape: int) -> NDArray:
            return np.full((analogies, *shape), value, np.int32 if np.isfinite(value) else np.float64)

        answers, top = (full(-1, 2), full(-np.inf, 2)), (full(-1, kept), full(-np.inf, kept))
        given = full(-1, premises), full(-np.inf, premises)
        return cls(*answers, full(0, 2), full(0, 2), *top, *given, full(0), full(0))

    def halves(self) -> tuple[Ranks, Ranks]:
        """Under each analogy's own pair, and under its wrong one."""
        real, wrong = (
            Ranks(*half) for half in zip(*(np.split(each, 2) for each in vars(self).values()), strict=True)
        )
        return replace(real, premises=real.premises[:, :3], premise_score=real.premise_score[:, :3]), wrong

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.answer[:, 1] >= 0

    def save(self, path: Path) -> None:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        as_lists = pa.FixedSizeListArray.from_arrays
        lists = {name: v if v.ndim == 1 else as_lists(v.ravel(), v.shape[1]) for name, v in columns.items()}
        pq.write_table(pa.table(lists), path, compression="zstd")

    @classmethod
    def load(cls, path: Path) -> Ranks:
        def matrix(column: pa.Array) -> NDArray:
            if pa.types.is_fixed_size_list(column.type):
                return column.flatten().to_numpy().reshape(len(column), -1)
            return column.to_numpy()

        table = pq.ParquetFile(path).read()
        return cls(**{name: matrix(table[name].combine_chunks()) for name in table.column_names})


@dataclass(frozen=True)
class Outcomes:
    """Each analogy on one candidate set."""

    known: NDArray[np.bool_]  # whether the encoder knows its terms
    rank: Counts  # from 1; 0 where no accepted answer is a candidate
    top: Counts  # (analogies, kept): the best candidates' rows in their pools
    top_score: NDArray[np.float64]
    top_is_distractor: NDArray[np.bool_]
    premises: Counts  # (analogies, 3)
    tied: NDArray[np.bool_]  # whether ties alone keep the answer from the first place

    @cached_property
    def is_premise(self) -> NDArray[np.bool_]:
        """(analogies, 3): whether the top candidate is a, b or c."""
        first = self.top[:, :1]
        return (first == self.premises) & (first >= 0) & ~self.top_is_distractor[:, :1]


def standing(items: Ranks, distractors: Ranks | None, keep_premises: bool) -> tuple[Counts, Counts]:
    """Each answer's rank, and the rivals that tie with it."""
    column = int(keep_premises)
    rank, ties = 1 + items.above[:, column], items.tied[:, column]
    if keep_premises:
        rank, ties = rank + items.premises_above, ties + items.premises_tied
    if distractors is not None:
        rank, ties = rank + distractors.above[:, column], ties + distractors.tied[:, column]
    return np.where(items.answer[:, column] >= 0, rank, 0), ties


def combine(items: Ranks, distractors: Ranks | None, keep_premises: bool) -> Outcomes:
    column, kept = int(keep_premises), items.top.shape[1]
    answer, (rank, ties) = items.answer[:, column], standing(items, distractors, keep_premises)
    pools = [(items.top, items.top_score, False)]
    if keep_premises:  # Among rivals that tie, a premise is named first.
        pools.insert(0, (items.premises, items.premise_score + SAME_SCORE, False))
    if distractors is not None:
        pools.append((distractors.top, distractors.top_score, True))

    scores = np.concatenate([score for _, score, _ in pools], axis=1)
    rivals = np.where(scores > -np.inf, np.concatenate([rows for rows, _, _ in pools], axis=1), -1)
    made_up = np.concatenate([np.full(rows.shape[1], is_distractor) for rows, _, is_distractor in pools])
    order = np.argsort(-scores, axis=1, kind="stable")[:, :kept]

    # The answer goes in at its rank, after the rivals that tie with it.
    places = np.arange(kept)
    at = np.where(rank > 0, rank - 1, kept)[:, None]
    order = np.take_along_axis(order, places - (places > at), axis=1)
    top = np.where(places == at, answer[:, None], np.take_along_axis(rivals, order, axis=1))
    top_is_distractor = made_up[order] & (places != at) & (top >= 0)
    rival_scores = np.take_along_axis(scores, order, axis=1)
    top_score = np.where(places == at, items.answer_score[:, column, None], rival_scores)
    tied = (ties > 0) & (rank == 1 + ties)
    return Outcomes(items.known, rank, top, top_score, top_is_distractor, items.premises[:, :3], tied)
