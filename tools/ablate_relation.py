"""Print the accuracy of the scorer `relation` on validation questions, whole and with each part left out.

python tools/ablate_relation.py HuggingFaceTB/SmolLM2-360M
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from unittest.mock import patch

import numpy as np

from analogon.data.named_choices import NAMES, read_named_choices
from analogon.kinds import Place
from analogon.models import hub
from analogon.scorers import relation
from analogon.scorers.protocol import Asked, Pair

GROUPS = {"u2, u4": ("u2", "u4"), "google-mc": ("google-mc",), "bats-mc": ("bats-mc",)}


def questions(names: tuple[str, ...], split: str) -> dict[frozenset, Asked]:
    """By (a, b) and the right choice, which comes first."""
    found = {}
    for chosen in (read_named_choices(name).select(split) for name in names):
        for q in chosen.questions:
            others = (pair for n, pair in enumerate(q.choices) if n != q.answer)
            stem, *choices = (
                (chosen.texts[x], chosen.texts[y]) for x, y in (q.stem, q.choices[q.answer], *others)
            )
            found[frozenset([stem, choices[0]])] = Asked(*stem, tuple(choices))
    return found


def variants(model: str, pairs: Sequence[Pair]) -> Iterator[tuple[str, relation.Vector]]:
    """The vectors of the pairs under each."""
    kind, place = relation.Relation(model=model), Place(hub.download(model))
    states = kind.parts(place).states
    once = cache(states.read)
    with patch.object(states, "read", lambda own: once(tuple(own))):
        yield "whole", relation.joined(parts := (whole := relation.Parts(states)).of(pairs))
        for part in ("spelling", "backward"):
            rest = {name: weight for name, weight in relation.WEIGHTS.items() if name != part}
            yield f"without {part}", relation.joined(parts, rest)
        yield "without a's state", relation.joined(relation.Parts(states, of_first=0).of(pairs))
        with patch.multiple(whole, mean=0, spread=1):
            yield "without standardising", relation.joined(whole.of(pairs))
    with patch.object(relation, "prompt", lambda: "Pairs:"):
        yield "without the prompt", relation.joined(kind.parts(place).of(pairs))
    yield "spelling alone", parts["spelling"]


def main(model: str) -> None:
    # Some validation questions are test questions too, mostly those of u2 in u4 and the reverse.
    test = questions(NAMES, "test")
    groups = {
        group: [asked for key, asked in questions(names, "validation").items() if key not in test]
        for group, names in GROUPS.items()
    }
    pairs = sorted(relation.pairs_of(asked for own in groups.values() for asked in own))
    print("", *(f"{group} ({len(own)})" for group, own in groups.items()), sep="\t")
    for name, rows in variants(model, pairs):
        vectors, row = dict(zip(pairs, rows, strict=True)), []
        for own in groups.values():
            scores = [[vectors[a, b] @ vectors[pair] for pair in choices] for a, b, choices in own]
            row.append(f"{np.mean([right > max(wrong) for right, *wrong in scores]):.3f}")
        print(name, *row, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
