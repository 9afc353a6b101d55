"""A solver's score of each choice (c, d): that of d, for the premises a, b and c."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from analogon.data.choices import ChoiceSet
from analogon.data.wrong_stems import Stem
from analogon.evaluation.retrieval import queries
from analogon.evaluation.retrieval.counting import score_exactly
from analogon.evaluation.retrieval.outcomes import SAME_VECTOR
from analogon.evaluation.retrieval.space import Space
from analogon.solvers.protocol import Matrix, Premises, Scoring, Solver, unit


def solver_scores(
    chosen: ChoiceSet, stems: Mapping[int, Stem], space: Space, originals: NDArray, solver: Solver | Scoring
) -> list[Matrix | None]:
    """None for a question that has no stem, or a text that `space` lacks. `originals` are its unmapped vectors."""
    found: list[Matrix | None] = [None] * len(chosen)
    relations, is_known = chosen.analogies.relations, space.row >= 0
    drawn = [queries._drawn(space, relation, solver.drawn) for relation in relations]

    def vectors(texts: NDArray) -> Matrix:
        return space.vectors[texts].astype(np.float64) if solver.raw else unit(space.vectors[texts])

    for number, (stem, relation) in stems.items():
        question = chosen.questions[number]
        # Sorted, so that not even a user's solver can tell the right one by its place.
        order = sorted(set(question.choices), key=lambda pair: [chosen.texts[text] for text in pair])
        if not is_known[[stem, *order]].all():
            continue
        choices, pairs = np.array(order), relations[relation].pairs
        pairs = pairs[:0] if solver.examples == "none" else pairs[is_known[pairs].all(axis=1)]
        if solver.examples == "others":
            pairs = pairs[~(pairs[:, None] == choices).all(axis=2).any(axis=1)]
        terms, d = vectors(np.array([*stem, *choices[:, 0]])), unit(space.vectors[choices[:, 1]])
        each = np.arange(len(order))
        premises = Premises(terms, each * 0, each * 0 + 1, each + 2, vectors(pairs), drawn[relation])
        scores, own = _scores(solver, premises, d), unit(originals[choices])
        right = order.index(question.choices[question.answer])
        scores[(np.linalg.norm(own - own[right], axis=2) <= SAME_VECTOR).all(axis=1)] = scores[right]
        found[number] = scores[list(map(order.index, question.choices))]
    return found


def _scores(solver: Solver | Scoring, premises: Premises, d: Matrix) -> Matrix:
    if isinstance(solver, Scoring):
        abc = premises.vectors[[premises.a, premises.b, premises.c]]
        return solver.checked(abc, premises.examples, d).diagonal().copy()
    queries._check(probes := solver.probe(premises), *d.shape)
    return score_exactly(queries._queries([probes]), d, np.arange(len(d)), np.arange(len(d)))
