"""The controls in a retrieval's rows, and the baseline that uses no model."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_runs import finished, planned, write_inputs

import analogon
from analogon.encoders.ngrams import Hashed
from analogon.report.boards import boards_of
from analogon.report.leaderboards import leaderboards
from analogon.sweep.runs import collect


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)


def overall(*arguments, **settings):
    rows = analogon.retrieve("pairs.tsv", *arguments, **settings).to_pylist()
    return [row for row in rows if row["level"] == "overall"]


def keep(source, target, is_kept):
    lines = Path(source).read_text().splitlines(keepends=True)
    Path(target).write_text("".join(filter(is_kept, lines)))


def test_every_sort_of_solver_has_its_control_and_it_moves_no_score():
    scoring = SimpleNamespace(score=lambda a, b, c, candidates, examples: (b - a + c) @ candidates.T)
    solvers = ["3cosadd", scoring, lambda a, b, c: b - a + c, "3cosavg", "lrcos", "calibrated"]
    solvers += [{"method": "reranked", "fluency": False}]
    rows = overall("good.txt", [*solvers, "nearest-c"], ["neither", "premises"])
    without = overall("good.txt", [*solvers, "nearest-c"], ["neither", "premises"], wrong_pair=False)
    assert [row["mrr"] for row in rows] == [row["mrr"] for row in without]
    assert {row["wrong_pair"] for row in without} == {None}
    assert [row["wrong_pair"] for row in rows[:2]] * 2 == [row["wrong_pair"] for row in rows[2:6]]
    assert all(row["gap"] == pytest.approx(row["top1"] - row["wrong_pair"]) for row in rows)
    # Each relation has an offset of its own, so another's is of no use.
    assert all(row["gap_low"] > 0 and row["gap_p"] < 0.05 for row in rows[:-2:2])
    assert [(row["gap"], row["blind_ceiling"]) for row in rows[-2:]] == [(0, 1)] * 2
    each = analogon.retrieve("pairs.tsv", "good.txt", per_analogy=True)["wrong_pair"].to_pylist()
    assert np.mean(each) == pytest.approx(rows[0]["wrong_pair"])


def test_one_relation_has_no_wrong_pair():
    keep("pairs.tsv", "pairs.tsv", lambda line: not line.startswith(("r1", "r2")))
    assert [(r["wrong_pair"], r["gap_p"]) for r in overall("good.txt", ["3cosadd", "nearest-c"])] == [
        (None, None)
    ] * 2


@pytest.mark.parametrize("oov", ["skip", "miss"])
def test_a_wrong_pair_is_one_that_the_encoder_can_read(oov):
    keep("good.txt", "some.txt", lambda line: "x0 " not in line)
    rows = analogon.retrieve("pairs.tsv", "some.txt", oov=oov, per_analogy=True).to_pylist()
    assert {row["wrong_pair"] for row in rows if row["landed"] != "unknown word"} == {True, False}
    assert {row["wrong_pair"] for row in rows if row["landed"] == "unknown word"} == {
        None if oov == "skip" else False
    }


@pytest.mark.parametrize("vocabulary", ["own", "set"])
def test_the_baseline_has_the_questions_of_an_encoder_that_skips_some(vocabulary):
    keep("good.txt", "some.txt", lambda line: "x0 " not in line)
    run = finished(planned("run", "some.txt", no_model=True, vocabulary=vocabulary))
    (board,) = boards_of(collect(run))
    (table,) = leaderboards(board)
    baseline, model = table.no_model.entry, table.best.entry
    assert baseline.mean("n") == model.mean("n") == table.best.to_no_model.difference.n == 90
    assert baseline.mean("pool_size") == model.mean("pool_size")
    assert table.best.to_no_model.difference.value == pytest.approx(
        model.mean("top1") - baseline.mean("top1")
    )
    if vocabulary == "own":
        keep("pairs.tsv", "pairs.tsv", lambda line: "x0" not in line)
    rows = analogon.retrieve("pairs.tsv", "ngrams", per_analogy=True).to_pylist()
    ranks = [row["rank"] for row in rows if "x0" not in row["a"] + row["c"]]
    assert baseline.mean("mrr") == pytest.approx(np.mean(np.reciprocal(ranks, dtype=float)))
    assert len(overall("some.txt")) == 1


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.text("abAß 日\N{GRINNING FACE}", max_size=5), min_size=1, max_size=4))
def test_ngram_vectors_have_the_products_of_their_counts(texts):
    padded = [f" {text.casefold()} " for text in texts]
    bags = [Counter(t[at : at + n] for n in (2, 3, 4) for at in range(len(t) - n + 1)) for t in padded]
    vectors = Hashed(2**18).encode(texts)
    assert (vectors @ vectors.T).tolist() == [[sum(x[g] * y[g] for g in x) for y in bags] for x in bags]
