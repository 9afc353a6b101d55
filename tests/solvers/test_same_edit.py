import json
import math
import re
from functools import cache

import numpy as np
import pytest

import analogon
from analogon.data.read import read_set
from analogon.data.wrong_pairs import wrong_pairs
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval import near_c
from analogon.solvers.calibrated import Calibration
from analogon.solvers.protocol import unit

BASES = ["cats eat fish", "owls hunt mice", "bees find clover", "rats dig holes", "elks cross rivers"]
EDITS = {"ask": "do {}?", "deny": "no {}", "later": "{} at dawn", "hedge": "maybe {}, they say"}
NEAREST = 16


class Words:
    """Sums of random word vectors, with some noise that is the text's own."""

    def __init__(self, noise=1.0):
        self.noise = noise

    def encode(self, texts):
        def drawn(text):
            return np.random.default_rng([*text.encode()]).normal(size=12)

        return np.array([sum(map(drawn, t.lower().split())) + self.noise * drawn(t + "!") for t in texts])


@pytest.fixture
def grid(tmp_path):
    """It has an answer that is far from c, one that is c, second ones in a list and in a row, and a repeated pair."""
    rows = [(name, base, [edit.format(base)]) for name, edit in EDITS.items() for base in BASES]
    rows += [("ask", "moles sleep", ["quite another thing"]), ("deny", "none stir", ["none stir"])]
    rows += [("later", "hens lay", ["hens will lay", "hens lay at dawn"]), ("later", "fog", ["mist", "fog"])]
    rows += [("hedge", BASES[0], ["cats eat fish, I hear"])]
    lines = (json.dumps({"relation": name, "a": a, "b": b}) for name, a, b in [*rows, rows[0]])
    (tmp_path / "grid.jsonl").write_text("\n".join(lines))
    made = [" ".join(reversed(b[0].split())) for _, _, b in rows[:20]]
    (tmp_path / "made.txt").write_text("\n".join(made))
    return tmp_path / "grid.jsonl", made


class Plain:
    """The formula of docs/better-solvers.md, one edit at a time."""

    def __init__(self, texts, gain, meaning=1, spelling=1, shape=0.6, gate=4, contrast=True):
        vectors = Words().encode(texts).astype(np.float32)
        self.vector = dict(zip(texts, unit(Calibration.fit([vectors], 0.125).apply(vectors)), strict=True))
        self.weights, self.gate, self.contrast = (gain * meaning, gain * spelling, shape), gate, contrast
        self.edit, self.alike, self.nearest = cache(self.edit), cache(self.alike), cache(self.nearest)
        self.contrasted = cache(self.contrasted)

    def edit(self, x, y):
        old, new = (
            {
                f" {w} "[i : i + n]
                for w in re.findall(r"\w+|\S", t)
                for n in (2, 3)
                for i in range(len(w) + 3 - n)
            }
            for t in (x, y)
        )
        longest = np.zeros((len(x) + 1, len(y) + 1))
        for i, j in np.ndindex(len(x), len(y)):
            longest[i + 1, j + 1] = max(longest[i, j] + (x[i] == y[j]), longest[i, j + 1], longest[i + 1, j])
        both = len(old & new)
        order = longest[-1, -1] / min(len(x), len(y)) - both / min(len(old), len(new))
        shape = np.array([both / len(old), both / len(new), math.log(len(y) / len(x)), 2 * order])
        nearness = (self.vector[x] @ self.vector[y] + both / math.sqrt(len(old) * len(new))) / 2
        signs = dict.fromkeys(new - old, 1) | dict.fromkeys(old - new, -1)
        return unit(self.vector[y] - self.vector[x]), signs, shape, nearness

    def alike(self, a, b, c, x):
        (step, signs, shape, _), (step2, signs2, shape2, _) = self.edit(a, b), self.edit(c, x)
        spelling = sum(signs[run] * signs2.get(run, 0) for run in signs)
        spelling /= math.sqrt(len(signs) * len(signs2)) or 1
        return np.dot(self.weights, [step @ step2, spelling, np.cos(np.outer([2, 4], shape - shape2)).mean()])

    def nearest(self, c):
        return sorted(self.vector, key=lambda x: -self.vector[x] @ self.vector[c])[:NEAREST]

    def contrasted(self, a, b, c, x):
        variants = [y for y in self.nearest(a) if self.edit(a, y)[3] > 0.5 and self.contrast]
        return self.alike(a, b, c, x) - sum(self.alike(a, y, c, x) for y in variants) / (len(variants) + 8)

    def score(self, pairs, c, x):
        if x not in self.nearest(c):
            return self.vector[x] @ self.vector[c] - 100
        likeness = np.mean([self.contrasted(a, b, c, x) for a, b in pairs])
        return likeness - self.gate * max(0, 0.5 - self.edit(c, x)[3])


@pytest.mark.parametrize(
    ("method", "candidates", "settings"),
    [
        ("same-edit", "neither", {}),
        ("same-edit", "both", {}),
        ("same-edit", "premises", {"meaning": 0.5, "spelling": 2, "shape": 0, "gate": 1, "contrast": False}),
        ("same-edit-avg", "distractors", {}),
        ("same-edit-avg", "premises", {}),
    ],
)
def test_ranks_and_controls_follow_the_documented_formula(grid, monkeypatch, method, candidates, settings):
    monkeypatch.setattr(near_c, "_COSINES", 200)
    (path, made), is_added = grid, candidates in ("both", "distractors")
    analogies = read_set(path)
    texts = [*analogies.texts, *made * is_added]
    plain, solver = (
        Plain(texts, 1 if method == "same-edit" else 3, **settings),
        {"method": method, "nearest": NEAREST, **settings},
    )
    more = {"distractors": path.with_name("made.txt")} if is_added else {}
    found = analogon.retrieve(path, Words(), solver, candidates, per_analogy=True, **more).to_pylist()
    pairs = [[(texts[a], texts[b]) for a, b in relation.pairs] for relation in analogies.relations]

    def ranked(pair, source, c, accepted, removed):
        shown = [pair] if method == "same-edit" else {each for each in pairs[source] if each[0] != c}
        kept = [x for x in texts if candidates in ("both", "premises") or x not in {*pair, c, *removed}]
        scores = {x: plain.score(shown, c, x) for x in kept}
        best = max((scores.pop(d) for d in accepted if d in scores), default=None)
        rank = None if best is None else 1 + sum(score > best - 1e-5 for score in scores.values())
        return rank, max(scores, key=scores.get)

    rows = iter(found)
    for own, (relation, wrong) in enumerate(zip(analogies.relations, wrong_pairs(analogies), strict=True)):
        for (left, right), row in zip(relation.questions, rows, strict=False):
            asked = row["c"], [texts[d] for d in relation.accepted[right]], pairs[own][left]
            rank, rival = ranked(pairs[own][left], own, *asked)
            assert (row["rank"], row["top2" if rank == 1 else "top1"]) == (rank, rival)
            source, place = wrong[left]
            assert row["wrong_pair"] == (ranked(pairs[source][place], source, *asked)[0] == 1)
    ranks = [row["rank"] for row in found if row["rank"]]
    assert (min(ranks), len(set(ranks)) > 2, max(ranks) > NEAREST) == (1, True, True)
    assert any(row["wrong_pair"] for row in found)


def test_texts_that_it_cannot_tell_apart_tie(tmp_path):
    lines = (f"{base}\tno {base}\nNO {base}\tx{n}\n" for n, base in enumerate(BASES))
    (tmp_path / "pairs.tsv").write_text("".join(lines))
    rows = analogon.retrieve(
        tmp_path / "pairs.tsv", Words(noise=1e-7), "same-edit", per_analogy=True
    ).to_pylist()
    assert {row["rank"] for row in rows if row["a"] in BASES and row["c"] in BASES} == {2}


def test_where_all_texts_have_one_vector_calibrated_ties_and_spelling_decides(tmp_path):
    class Collapsed:
        def encode(self, texts):
            return np.ones((len(texts), 4))

    (tmp_path / "pairs.tsv").write_text("walk\twalked\njump\tjumped\nlook\tlooked\n")
    rows = analogon.retrieve(tmp_path / "pairs.tsv", Collapsed(), ["calibrated", "same-edit"]).to_pylist()
    assert [(row["top1"], row["tied"]) for row in rows if row["level"] == "overall"] == [(0, 1), (1, 0)]


def test_it_reads_a_vocabulary_in_any_case_and_passes_over_what_has_no_vector(tmp_path):
    stems, rng = ["walk", "jump", "look", "paint", "climb"], np.random.default_rng(0)
    words = [stem + ending for stem in stems for ending in ("", "ed", "ing", "s")] + ["Walked", "WALK"]
    lines = [f"{word} {' '.join(map(str, rng.normal(size=40)))}" for word in words] + ["jumpeded" + " 0" * 40]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    (tmp_path / "pairs.tsv").write_text("".join(f"{stem}\t{stem}ed\n" for stem in [*stems, "absent"]))
    solvers = ["3cosadd", "same-edit", "same-edit-avg"]
    rows = analogon.retrieve(tmp_path / "pairs.tsv", tmp_path / "vectors.txt", solvers).to_pylist()
    rows = [row for row in rows if row["level"] == "overall"]
    assert [(row["n"], row["skipped"]) for row in rows] == [(20, 10)] * 3
    assert rows[0]["top1"] < 0.3 < 0.7 < min(rows[1]["top1"], rows[2]["top1"])


@pytest.mark.parametrize("method", ["same-edit", "same-edit-avg"])
def test_solve_finds_the_same_edit_in_a_pool(method):
    pool = [edit.format(base) for edit in EDITS.values() for base in BASES[1:]]
    for edit in EDITS.values():
        found = analogon.solve(
            BASES[0], edit.format(BASES[0]), BASES[1], encoder="ngrams", solver=method, pool=pool
        )
        assert found["answer"][0].as_py() == edit.format(BASES[1])


def test_it_refuses_choices_and_weights_that_ignore_the_pair(tmp_path):
    question = {"stem": ["a", "b"], "choice": [["c", "d"], ["e", "f"]], "answer": 0}
    (tmp_path / "asked.jsonl").write_text(json.dumps(question))
    with pytest.raises(AnalogonError, match="each choice has a c of its own"):
        analogon.choose(tmp_path / "asked.jsonl", encoder="ngrams", solver="same-edit")
    with pytest.raises(AnalogonError, match="a and b are not used"):
        analogon.retrieve(
            "starter", "ngrams", {"method": "same-edit", "meaning": 0, "spelling": 0, "shape": 0}
        )
