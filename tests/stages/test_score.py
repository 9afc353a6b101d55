import json
import tracemalloc
import unicodedata
from pathlib import Path

import nltk
import pytest
from language_models import plan, table

from analogon.digests import Local
from analogon.errors import AnalogonError
from analogon.evaluation.text import wordnet
from analogon.generators.protocol import Output
from analogon.stages.data import Data
from analogon.stages.score import ScoreFile, WordNet
from analogon.store.store import Store
from analogon.tasks.generation import Generation

ASKED = {"a": "the cat sees a ball", "b": "the cat saw a ball", "c": "the dog sees a bone"}
FAULTS = Path(__file__).parents[1] / "faults"
RIGHT = "the dog saw a bone"


def plan_scoring(data, path, split):
    return ScoreFile(data, split, Generation, WordNet(), Local.of(path))


@pytest.fixture
def score(tmp_path, pair_folder, monkeypatch):
    monkeypatch.setattr(wordnet, "fetch", wordnet.load)

    def run(predictions, split=None):
        path = predictions
        if isinstance(predictions, list):
            path = tmp_path / "answers.jsonl"
            path.write_text("".join(json.dumps(row) + "\n" for row in predictions))
        return Store(tmp_path).get(plan_scoring(Data.of(str(pair_folder)), path, split))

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
    stored = store.get(copying)
    without = table(stored)[0]
    assert [line[:15] for line in stored.notes] == ["METEOR is empty"]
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


@pytest.fixture
def score_set(tmp_path, monkeypatch, nltk_path):
    nltk_path("corpora/wordnet")
    monkeypatch.setattr(wordnet, "fetch", wordnet.load)

    def run(data, predictions, split=None):
        if isinstance(predictions, str):
            (tmp_path / "answers.csv").write_text(predictions)
            predictions = tmp_path / "answers.csv"
        return Store(tmp_path / "results").get(plan_scoring(Data.of(str(data)), predictions, split))

    return run


def test_chinese_sentences_are_scored_as_sentences(score_set):
    stored = score_set(FAULTS / "other-scripts/zh.tsv", FAULTS / "other-scripts/zhp.csv")
    overall = table(stored)[0]
    assert (overall["wer"], overall["bleu"]) == pytest.approx((0.25, 0.8465), abs=1e-4)
    assert "bleu:zh,smooth=none" in stored.signature
    assert [line[:39] for line in stored.notes] == [
        "METEOR's stems and synonyms are English",
        "The predictions file answers 1 of 12 an",
    ]


def test_the_tokenizer_follows_the_set_and_not_the_rows_that_are_answered(tmp_path, score_set):
    (tmp_path / "set.tsv").write_text("我喜欢喝咖啡。\t我不喜欢喝咖啡。\n猫が好きです。\t猫が好きでした。\n")
    assert "bleu:char," in score_set(tmp_path / "set.tsv", "analogy,answer\n1,我不喜欢喝咖啡。\n").signature


def test_an_nfd_set_takes_nfc_answers_and_says_why_bleu_is_0(score_set):
    stored = score_set(FAULTS / "nfd/nfd.csv", FAULTS / "nfd/nfc.txt")
    assert [table(stored)[0][name] for name in ("exact_match", "wer", "bleu")] == [1, 0, 0]
    assert any(line.startswith("BLEU is 0 even for right answers, since") for line in stored.notes)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("rows", ["a,b,c,answer\n", "analogy,a,b,c,answer\n0,"])
def test_rows_find_their_analogy_in_either_unicode_form(score_set, form, rows):
    stored = score_set(FAULTS / "nfd/nfd.csv", unicodedata.normalize(form, f"{rows}café,cafés,été,étés\n"))
    assert [(row["analogy"], row["exact_match"]) for row in table(stored, "analogies")] == [(0, True)]


def test_one_row_answers_a_question_that_is_asked_twice_unless_it_names_d(tmp_path, score_set):
    (tmp_path / "set.tsv").write_text("cat\tcats\nfish\tfish\nfish\tfishes\n")
    for rows, numbers in (("answer\ncat,cats,fish,x", [0, 1]), ("d,answer\ncat,cats,fish,fishes,x", [1])):
        each = table(score_set(tmp_path / "set.tsv", f"a,b,c,{rows}\n"), "analogies")
        assert [row["analogy"] for row in each] == numbers


def test_rows_of_other_splits_are_noted(tmp_path, pair_folder, score):
    each = table(Store(tmp_path).get(plan("copy-c", pair_folder, "all")), "analogies")
    stored = score([{name: row[name] for name in ("relation", "a", "b", "c", "answer")} for row in each])
    assert f"{len(each) - 20} answers belong to other splits than 'test', and are not scored." in stored.notes


def test_replies_that_were_cut_off_are_noted(tmp_path, pair_folder, score_set):
    class Rambling:
        def generate(self, premises, seed):
            return [Output(each.c, truncated=place < 3) for place, each in enumerate(premises)]

    (line,) = Store(tmp_path).get(plan("mine", pair_folder, live=Rambling())).notes
    assert line.startswith("3 of 60 replies (5.0%) were cut off")
    assert Store(tmp_path).get(plan("copy-c", pair_folder)).notes == []


@pytest.mark.parametrize("rows", ["a,b,c,answer\na1,b1,a2999,b2999\n", "analogy,answer\n5997,b2999\n"])
def test_one_answer_among_nine_million_analogies_takes_little_memory(tmp_path, score_set, rows):
    (tmp_path / "large.tsv").write_text("".join(f"a{i}\tb{i}\n" for i in range(3000)))
    score_set(FAULTS / "nfd/nfd.csv", FAULTS / "nfd/nfc.txt")  # loads the libraries
    tracemalloc.start()
    stored = score_set(tmp_path / "large.tsv", rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(row["analogy"], row["exact_match"]) for row in table(stored, "analogies")] == [(5997, True)]
    assert peak < 30e6
