"""From the scores of each question's choices to the rows of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.choices import ChoiceSet
from analogon.evaluation.controls import control_columns
from analogon.evaluation.intervals import Resampled, by_relation, groups
from analogon.evaluation.retrieval.outcomes import SAME_SCORE

type Scores = Sequence[
    NDArray[np.float64] | None
]  # of each question's choices: the highest wins. None if unread


def places(chosen: ChoiceSet, scores: Scores) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The right choice's rank from 1, behind all that tie with it, or 0; and whether ties alone keep it from 1."""
    rank, tied = np.zeros(len(chosen), np.int32), np.zeros(len(chosen), bool)
    for number, (question, own) in enumerate(zip(chosen.questions, scores, strict=True)):
        if own is not None:
            lead = own - own[question.answer]
            rank[number] = (lead >= -SAME_SCORE).sum()
            tied[number] = rank[number] > 1 and lead.max() <= SAME_SCORE
    return rank, tied


def choice_rows(
    chosen: ChoiceSet, rank: NDArray, tied: NDArray, counted: NDArray[np.bool_], controls: NDArray
) -> list[dict[str, Any]]:
    """Overall, by category and by relation. `controls` has the hits with a wrong pair, and NaN where there is none."""
    analogies, hits = chosen.analogies, rank == 1
    shares = {"accuracy": hits, "chance": 1 / np.array([len(set(q.choices)) for q in chosen.questions])}
    shares |= {"mrr": (rank > 0) / rank.clip(min=1), "tied": tied}
    values = {name: each * counted for name, each in shares.items()} | {"n": counted, "known": rank > 0}
    sums = {name: np.array([part.sum() for part in by_relation(analogies, v)]) for name, v in values.items()}
    resampled = Resampled.of(analogies, hits, counted)
    control = control_columns(analogies, np.where(counted, hits, np.nan), controls)

    def row(level: str, group: str, relations: list[int]) -> dict[str, Any]:
        total = {name: each[relations].sum().item() for name, each in sums.items()}
        n, asked = total["n"], sum(len(analogies.relations[r]) for r in relations)
        low, high = resampled.interval(relations)
        found = {"level": level, "group": group, "n": n, "correct": total["accuracy"], "accuracy": None}
        found |= {"accuracy_low": low, "accuracy_high": high}
        found |= {name: total[name] / n if n else None for name in shares} | control[level, group]
        return found | {"skipped": asked - n, "coverage": total["known"] / asked}

    return [row(*group) for group in groups(analogies)]
