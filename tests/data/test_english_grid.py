"""What a program can check of `grid`, the model-written set."""

import csv
import re
from collections import Counter
from itertools import combinations

import pytest

from analogon.data.check import oddities
from analogon.data.named import GRID, read_named
from analogon.evaluation.blind import blind_ceiling

with (GRID / "grid.tsv").open(encoding="utf-8", newline="") as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))
COLUMNS = list(ROWS[0])[1:]


def words(text):
    return re.findall(r"[\w'-]+", text.lower())


def shared(first, second):
    first, second = set(words(first)), set(words(second))
    return len(first & second) / len(first | second)


def test_each_split_is_a_whole_grid_of_its_own_sentences():
    grid = read_named("grid")
    assert oddities(grid) == []
    assert len(grid.texts) == 104 * 13
    for split, size in {"train": 35, "validation": 17, "test": 52}.items():
        part = grid.select(split)
        assert Counter(r.category for r in part.relations) == {"grammar": 4, "wording": 4, "meaning": 4}
        assert len({tuple(r.pairs[:, 0]) for r in part.relations}) == 1
        assert len(part) == 12 * size * (size - 1)
        assert blind_ceiling(part)["overall", "all"] == pytest.approx(1 / 12)


def test_it_shares_no_sentence_with_the_other_sentence_sets(public_data):
    others = {*read_named("starter").texts, *read_named("sats").texts}
    assert not others & set(read_named("grid").texts)


NEGATOR = r"(?i)\b(not|no|never)\b|n't"


@pytest.mark.parametrize(
    ("column", "mark", "lacking"),
    [
        ("question", r"\?$", ["base", "negation", "future", "possibility", "formal", "opposite", "cause"]),
        ("negation", NEGATOR, ["base", "question", "future", "possibility", "opposite", "generalisation"]),
        ("future", r"\bwill\b", ["base", "question", "negation", "possibility", "formal", "slang"]),
        (
            "possibility",
            r"\b(may|might|could)\b",
            ["base", "question", "negation", "future", "formal", "slang"],
        ),
        ("headline", r"\w$", [each for each in COLUMNS if each != "headline"]),
    ],
)
def test_a_relations_mark_is_in_all_its_cells_and_not_in_its_neighbours(column, mark, lacking):
    assert [row[column] for row in ROWS if not re.search(mark, row[column])] == []
    assert [row[each] for row in ROWS for each in lacking if re.search(mark, row[each])] == []


def test_grammar_keeps_the_words_and_meaning_cannot_be_copied():
    for row in ROWS:
        base = row["base"]
        assert all(
            shared(base, row[each]) >= 0.15 for each in ("question", "negation", "future", "possibility")
        )
        assert all(
            shared(base, row[each]) < 0.4 for each in ("cause", "consequence", "reply", "generalisation")
        )
        assert all(
            len(set(words(row[each])) - set(words(base))) > 0 for each in ("formal", "slang", "opposite")
        )


def test_no_column_is_a_template():
    lengths = [len(words(row["base"])) for row in ROWS]
    assert min(lengths) <= 3 < 15 <= max(lengths)
    for column in ("base", "formal", "slang", "opposite", "cause", "consequence", "reply"):
        assert Counter(tuple(words(row[column])[:2]) for row in ROWS).most_common(1)[0][1] <= 4
        assert [two for two in combinations((row[column] for row in ROWS), 2) if shared(*two) >= 0.5] == []
