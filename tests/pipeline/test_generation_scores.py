import json

import nltk
import pytest
from language_models import plan, table

from analogon.errors import AnalogonError
from analogon.evaluation import wordnet
from analogon.pipeline.generation import plan_scoring
from analogon.pipeline.sources import plan_data
from analogon.pipeline.store import Store

ASKED = {"a": "the cat sees a ball", "b": "the cat saw a ball", "c": "the dog sees a bone"}
RIGHT = "the dog saw a bone"


@pytest.fixture
def score(tmp_path, pair_folder, monkeypatch):
    monkeypatch.setattr(wordnet, "fetch", wordnet.load)

    def run(predictions, split=None):
        path = predictions
        if isinstance(predictions, list):
            path = tmp_path / "answers.jsonl"
            path.write_text("".join(json.dumps(row) + "\n" for row in predictions))
        return Store(tmp_path).get(plan_scoring(plan_data(str(pair_folder)), path, split))

    return run


@pytest.fixture
def absent_wordnet(monkeypatch, nltk_path):
    """Hides WordNet from NLTK, and returns the function that brings it back."""
    nltk_path("corpora/wordnet")
    real = wordnet._reader
    monkeypatch.setattr(wordnet, "_reader", lambda: nltk.data.find("absent"))
    return lambda *_, **__: monkeypatch.setattr(wordnet, "_reader", real)


def test_without_wordnet_meteor_is_empty_with_the_reason_until_it_can_be_fetched(
    tmp_path, pair_folder, absent_wordnet, monkeypatch
):
    def offline(*arguments, **options):
        raise ValueError("no route to the index")

    calls, store = [], Store(tmp_path)
    copying = plan("mine", pair_folder, live=lambda a, b, c: calls.append(c) or c)
    monkeypatch.setattr(nltk, "download", offline)
    without = table(store.get(copying))[0]
    assert (without["meteor"], without["wer"]) == (None, pytest.approx(0.2))
    assert "no route to the index" in without["note"]
    monkeypatch.setattr(nltk, "download", absent_wordnet)
    later = table(store.get(copying))[0]
    assert later["meteor"] > 0.5
    assert later["note"] is None
    assert len(calls) == later["n"]


def test_the_answers_of_a_run_score_as_the_run_did(tmp_path, pair_folder, score):
    run = Store(tmp_path).get(plan("copy-b", pair_folder, "test", sample=7))
    rescored = score(run.path / "analogies.parquet")
    assert table(rescored) == table(run)
    assert "answered:7/20" in rescored.signature


def test_rows_are_matched_by_their_premises_in_any_order(tmp_path, pair_folder, score):
    each = table(Store(tmp_path).get(plan("copy-c", pair_folder)), "analogies")
    rows = [{"a": row["a"], "b": row["b"], "c": row["c"], "prediction": row["d"]} for row in reversed(each)]
    assert [(row["n"], row["exact_match"]) for row in table(score(rows))] == [(20, 1)] * 3


@pytest.mark.parametrize(
    "start",
    [
        'Analogy,Answer\n3,"no, not this"\n0,',
        "analogy;prediction\n3;no, not this\n0;",
        'My run, the second\n\nanalogy,answer\n3,"no,\tnot this"\n0,',
    ],
)
def test_a_csv_file_may_number_its_analogies(tmp_path, score, start):
    (tmp_path / "answers.csv").write_text(f"{start}{RIGHT}\n")
    each = table(score(tmp_path / "answers.csv"), "analogies")
    assert [(row["analogy"], row["exact_match"]) for row in each] == [(0, True), (3, False)]


def test_lines_are_taken_in_order_and_an_empty_line_is_a_wrong_answer(tmp_path, score):
    (tmp_path / "answers.txt").write_text(RIGHT + "\n" * 20)
    overall = table(score(tmp_path / "answers.txt"))[0]
    assert (overall["n"], overall["exact_match"], overall["wer"]) == (20, 0.05, 0.95)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"answer": "x"}], "has 1 answers, but the split 'test' has 20"),
        ([{"output": "x"}], "'answer' or 'prediction'"),
        ([{"answer": "x", "prediction": "y"}], "Keep one"),
        ([{"analogy": "9" * 5000, "answer": "x"}], "from 0 to 19"),
        ([{"analogy": 20, "answer": "x"}], "from 0 to 19"),
        ([{"analogy": 1, "answer": "x", **ASKED}], "not analogy '1'"),
        ([{"analogy": 0, "answer": "x"}] * 2, "answered twice"),
        ([{"answer": "x", **ASKED}] * 2, "answered twice"),
        ([{"answer": "x", **ASKED, "c": "another"}], "no such analogy"),
    ],
)
def test_answers_that_cannot_be_placed_are_refused(score, rows, message):
    with pytest.raises(AnalogonError, match=message):
        score(rows)
