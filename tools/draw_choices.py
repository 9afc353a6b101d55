"""Print multiple-choice questions drawn from a grid's test split. The wrong choices are c under other relations.

python tools/draw_choices.py grid 200 > grid-mc.jsonl
"""

import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from analogon.data import named
from analogon.data.analogies import AnalogySet
from analogon.data.read import read_set

WRONG = 3  # choices of a question


def draw(grid: AnalogySet, count: int) -> Iterator[dict]:
    forms, could, chance = defaultdict[int, set[int]](set), [], random.Random(0)
    for c, d in (pair for relation in grid.relations for pair in relation.pairs.tolist()):
        forms[c].add(d)
    for relation in grid.relations:
        for (c, d), accepted in zip(pairs := relation.pairs.tolist(), relation.accepted, strict=True):
            if len(wrong := sorted(forms[c] - {*accepted})) >= WRONG and len(pairs) > 1:
                could.append((relation, c, d, wrong))
    for relation, c, d, wrong in chance.sample(could, min(count, len(could))):
        stem = chance.choice([pair for pair in relation.pairs.tolist() if pair[0] != c])
        choices = [[grid.texts[c], grid.texts[each]] for each in (d, *chance.sample(wrong, WRONG))]
        yield {
            "stem": [grid.texts[text] for text in stem],
            "choice": choices,
            "answer": 0,
            "prefix": relation.name,
        }


def main(name: str, count: str) -> None:
    grid = named.read_named(name) if name in named.NAMES else read_set(Path(name))
    for question in draw(grid.select(None), int(count)):
        print(json.dumps(question))


if __name__ == "__main__":
    main(*sys.argv[1:])
