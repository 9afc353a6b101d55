import re

import numpy as np
import pytest
from workflows import ROOT

import analogon
from analogon import AnalogonError

COMMON = {"dataset", "split", "level", "group", "n", "signature"}
RETRIEVAL = {"encoder", "solver", "candidates", "correct", "top1", "top1_macro", "top5", "mrr", "top1_low"}
RETRIEVAL |= {"top1_high", "ceiling", "skipped", "is_a", "is_b", "is_c", "is_distractor"}
GENERATION = {"generator", "exact_match", "wer", "meteor", "bleu", "copy_a", "copy_b", "copy_c"}


class Encodes:
    def __init__(self, encode):
        self.encode = encode


def test_json_rows_have_the_public_columns_overall_first(command, pair_folder, vector_file):
    rows = command(
        "retrieve", pair_folder, "--encoder", vector_file, "--solver=3cosadd", "--solver=nearest-c", "--json"
    )
    assert rows[0].keys() >= COMMON | RETRIEVAL
    assert [(row["level"], row["group"]) for row in rows[::2]] == [
        ("overall", "all"),
        ("category", "tense"),
        ("relation", "sees"),
    ]
    assert (rows[0]["split"], rows[0]["n"], rows[0]["top1"]) == ("test", 20, 1)
    rows = command("pcs", pair_folder, "--encoder", vector_file, "--split", "all", "--json")
    assert rows[0].keys() >= COMMON | {"encoder", "pcs", "ocs", "nearest_is_b"}
    assert rows[0]["n"] == 15
    assert command("check", pair_folder, "--json")[0]["n"] == 60


def test_every_generation_table_has_the_copying_baseline(command, pair_folder, tmp_path):
    rows = command("generate", pair_folder, "--generator", "copy-b", "--json")
    assert rows[0].keys() >= COMMON | GENERATION
    assert [(row["generator"], row["copy_b"], row["copy_c"]) for row in rows[:2]] == [
        ("copy-b", 1, 0),
        ("copy-c", 0, 1),
    ]
    asked = analogon.retrieve(pair_folder, Encodes(lambda texts: np.eye(len(texts))), per_analogy=True)
    (tmp_path / "answers.txt").write_text("\n".join(asked["d"].to_pylist()))
    rows = command("score", pair_folder, tmp_path / "answers.txt", "--json")
    assert [row["exact_match"] for row in rows[:2]] == [1, 0]
    assert rows[1]["generator"] == "copy-c"


def test_where_the_top_answer_lands_is_counted(pair_folder, vector_file):
    kept, added = analogon.retrieve(
        pair_folder, vector_file, "nearest-c", ["premises", "distractors"]
    ).to_pylist()[:2]
    assert (kept["is_c"], kept["top1"], kept["is_distractor"]) == (1, 0, 0)
    assert (added["is_c"], added["is_distractor"]) == (0, 1)
    each = analogon.retrieve(
        pair_folder, vector_file, "nearest-c", "distractors", per_analogy=True
    ).to_pylist()
    assert {row["landed"] for row in each} == {"distractor of c"}
    assert all(sorted(row["top1"].split()) == sorted(row["c"].split()) for row in each)


def test_own_distractors_replace_the_made_ones(command, pair_folder, vector_file, tmp_path):
    (tmp_path / "near.txt").write_text("the ball saw a cat\nthe dog saw a bone\n")
    row = command(
        "retrieve", pair_folder, "--encoder", vector_file, "--distractors", tmp_path / "near.txt", "--json"
    )[0]
    assert (row["correct"], row["is_distractor"]) == (16, 4 / 20)
    assert "distractors:file@" in row["signature"]


def test_a_model_in_memory_scores_as_its_folder_does_and_is_not_changed(pair_folder, save_bert, tmp_path):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(save_bert(tmp_path / "bert"))).train()
    stored, live = (
        analogon.retrieve(pair_folder, each, candidates="both") for each in (tmp_path / "bert", model)
    )
    assert live["mrr"] == stored["mrr"]
    assert all(part.training for part in model.modules())


def test_an_object_that_changed_is_encoded_again(pair_folder):
    rng = np.random.default_rng(0)
    encoder = Encodes(lambda texts: rng.normal(size=(len(texts), 8)))
    assert analogon.retrieve(pair_folder, encoder)["mrr"] != analogon.retrieve(pair_folder, encoder)["mrr"]


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda texts: np.full((len(texts), 4), np.nan), "NaN or infinity for 30 of 30"),
        (lambda texts: np.eye(len(texts))[:, 1:], "only zeros for 1 of 30"),
        (lambda texts: np.ones((len(texts) - 1, 4)), r"shape \(29, 4\)"),
        (lambda texts: np.ones((len(texts), 2, 4)), "one row a text"),
        (lambda texts: [[1.0] * len(text) for text in texts], "one vector of numbers"),
    ],
)
def test_a_broken_encoder_gives_no_score(pair_folder, encode, message):
    with pytest.raises(AnalogonError, match=message):
        analogon.retrieve(pair_folder, Encodes(encode))


def test_an_encoder_that_tells_nothing_apart_scores_zero(pair_folder):
    assert (
        analogon.retrieve(pair_folder, Encodes(lambda texts: np.ones((len(texts), 4))))["top1"][0].as_py()
        == 0
    )


def test_the_factories_in_the_docs_run(command, tmp_path, monkeypatch):
    page = (ROOT / "docs/own-models.md").read_text()
    (tmp_path / "mine.py").write_text(re.findall(r"## Factories.*?```python\n(.*?)```", page, re.DOTALL)[0])
    monkeypatch.chdir(tmp_path)
    row = command(*re.findall(r"^analogon (.*mine:.*)", page, re.MULTILINE)[0].split(), "--json")[0]
    assert row["top1"] > 20 / 1200
    assert "encoder:mine:Letters@" in row["signature"]


def test_solve_searches_a_vocabulary_or_a_pool(command, tmp_path, vector_file):
    (tmp_path / "royal.txt").write_text("man 1 0 0\nwoman 1 1 0\nking 1 0 1\nqueen 1 1 1\nthrone 0 0 1\n")
    assert command("solve", "man", "woman", "king", "--encoder", tmp_path / "royal.txt").split() == [
        "queen",
        "throne",
    ]
    pool = ["the cat saw", "the dog saw", "the dog sees", "a kite"]
    answers = analogon.solve("the cat sees", "the cat saw", "the dog sees", encoder=vector_file, pool=pool)
    assert answers["answer"].to_pylist() == ["the dog saw", "a kite"]
    assert command("solve", "x", "y", "[bold]z", "--generator", "copy-c") == "[bold]z\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--solver", "3cos"], "Unknown solver '3cos'"),
        (["--candidates", "some"], "candidates is 'some'"),
        (["--split", "dev"], "split is 'dev'"),
        (["--max-vocab", "0"], "max_vocab is 0"),
        (["--scale", "3"], "--scale has no effect"),
        (["--distractors", "absent.txt"], "Cannot read .*absent.txt"),
        (["--encoder", "absent:factory"], "Cannot find the module 'absent'"),
    ],
)
def test_bad_arguments_end_in_one_message(command, pair_folder, vector_file, options, message):
    with pytest.raises(SystemExit, match=f"^Error: .*{message}") as stop:
        command("retrieve", pair_folder, "--encoder", vector_file, *options)
    assert "\n" not in str(stop.value)


def test_an_unreachable_hub_is_named_as_the_cause(tmp_path):
    import os
    import socket
    import subprocess
    import sys

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        arguments = [
            sys.executable,
            "-m",
            "analogon",
            "retrieve",
            "starter",
            "--encoder",
            "org/model",
            "--json",
        ]
        done = subprocess.run(arguments, env=os.environ | away, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(r"Error: Cannot fetch 'org/model' .* Check the network.*\n", done.stderr)


def test_a_set_without_a_test_split_can_be_scored_on_another(pair_folder, vector_file):
    listing = pair_folder / "relations.tsv"
    listing.write_text(listing.read_text().replace("test", "train"))
    assert analogon.retrieve(pair_folder, vector_file, split="validation")["n"][0].as_py() == 20
