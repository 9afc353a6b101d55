"""The (a, b) that a multiple-choice question has in a control."""

from typing import NamedTuple

from analogon.data.choices import ChoiceSet
from analogon.data.wrong_pairs import wrong_pairs


class Stem(NamedTuple):
    pair: tuple[int, int]  # texts
    relation: int  # the number of that which it comes from


def own_stems(chosen: ChoiceSet) -> dict[int, Stem]:
    owners = [
        number for number, relation in enumerate(chosen.analogies.relations) for _ in range(len(relation))
    ]
    return {n: Stem(q.stem, owner) for n, (q, owner) in enumerate(zip(chosen.questions, owners, strict=True))}


def wrong_stems(chosen: ChoiceSet) -> dict[int, Stem]:
    """By the number of each question whose split has another relation.

    Where the groups are levels, as in `u2`, each question has a relation of its own, and so has any of another level.
    """
    analogies, found = chosen.analogies, {}
    relations = analogies.relations
    for relation, first, drawn in zip(
        relations, analogies.starts.tolist(), wrong_pairs(analogies), strict=False
    ):
        for number, (source, row) in enumerate(
            [] if drawn is None else drawn[relation.questions[:, 0]], first
        ):
            a, b = relations[source].pairs[row].tolist()
            found[number] = Stem((a, b), int(source))
    return found
