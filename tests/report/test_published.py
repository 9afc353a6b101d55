"""A figure from elsewhere stands only beside a cell that was made the same way."""

from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from workflows import ROOT

from analogon.config.schema import parse_config
from analogon.data.analogies import AnalogySet
from analogon.data.named import read_named
from analogon.report.boards import Board, Entry
from analogon.report.published import KATO, OURS, published_table
from analogon.report.results import CellFiles, Upstream
from analogon.store.stage import with_upstream
from analogon.sweep.plan import plan
from analogon.tasks.generation import Generation
from analogon.tasks.retrieval import Retrieval

BERT = {"encoder": "google-bert/bert-base-uncased@86b5e093", "case": "exact", "solver": "3cosadd"}


@pytest.fixture(scope="module")
def sats(public_data):
    return read_named("sats")


def beside(kind, analogies, labels, signature, upstream=(), **scores):
    cell = CellFiles(kind, labels, "", analogies, Path(), signature, upstream)
    row = dict.fromkeys(("top1", "exact_match", "wer", "meteor", "bleu", "coverage"), 1.0)
    entry = Entry((cell,), {("overall", "all"): [labels | row | {"n": len(analogies)} | scores]})
    return published_table([Board(kind, "any name", "", "", "", (entry,))]).rows


def retrieved(analogies, signature, candidates="neither", upstream=()):
    labels = {"encoder": "E", "solver": "S", "candidates": candidates, "options": ""}
    return [
        (row["theirs"], row["source"]) for row in beside(Retrieval, analogies, labels, signature, upstream)
    ]


def generated(sats, change=lambda config: None, signature=(), **scores):
    """The published WER beside each generator of config/paper.yaml."""
    config, found = yaml.safe_load((ROOT / "config/paper.yaml").read_text()), {}
    config["sweeps"] = [{**sweep, "encoders": []} for sweep in config["sweeps"] if "generators" in sweep]
    change(config)
    for cell in plan(parse_config(config)).cells:
        name, settings = cell.labels["generator"], cell.stage.recipe["settings"]
        upstream = tuple(
            Upstream(
                a.folder, Path(), own := a.recipe["settings"], {"commit": "0"} if "revision" in own else {}
            )
            for a in with_upstream([cell.stage])
        )
        parts = {"model": name, "separator": settings["separator"], **dict(signature)}
        rows = beside(
            Generation, sats.select(settings["split"]), dict(cell.labels), parts, upstream, **scores
        )
        found |= {row["system"]: row["theirs"] for row in rows if row["score"] == "wer"}
    return found


def test_the_papers_config_gets_table_5(sats):
    assert generated(sats) == {
        "copy-c": "0.86",
        "E2E-3CosAdd": "0.92",
        "Seq2Seq-Base": "1.10",
        "Seq2Seq-Large": "0.92",
        "Prompted-Base": "1.84",
        "Prompted-Large": "0.94",
        "Prompted-XL": "0.98",
        "Prompted-XXL": "0.94",
    }


def test_other_settings_get_no_figure(sats, tmp_path):
    (tmp_path / "prompt.txt").write_text("{a} : {b} :: {c} :")

    def change(config):
        config["generators"]["Prompted-Base"]["greedy"] = True
        config["generators"]["Prompted-Large"]["prompt"] = str(tmp_path / "prompt.txt")
        config["generators"]["Prompted-XL"]["max_new_tokens"] = 20
        config["trained"]["Seq2Seq-Large"]["learning_rate"] = 3e-5
        config["trained"]["E2E-3CosAdd"]["warmup"] = {"corpora": [str(ROOT / "README.md")]}

    assert set(generated(sats, change)) == {"copy-c", "Seq2Seq-Base", "Prompted-XXL"}
    assert generated(sats, n=120) == {}
    assert set(generated(sats, signature={"reduced": "steps"})) == {"copy-c"}


def test_reference_values_need_the_same_set_split_and_model(sats):
    test = sats.select("test")
    assert retrieved(test, BERT) == [("0.6062", OURS)]
    assert retrieved(test, BERT | {"solver": "3cosmul,epsilon=0.001"}, "premises") == [("0.1195", OURS)]
    edited = AnalogySet((test.texts[0] + "!", *test.texts[1:]), test.relations)
    for analogies in (edited, sats, sats.select("train"), replace(test, relations=test.relations[1:])):
        assert retrieved(analogies, BERT) == []
    for other in (
        {"prompt": "x"},
        {"case": "fold"},
        {"solver": "3cosmul,epsilon=1e-06"},
        {"encoder": "local@1"},
    ):
        assert retrieved(test, BERT | other) == []
    assert retrieved(test, BERT, "both") == []


def test_kato_and_hidakas_figures_need_the_whole_vocabulary(public_data):
    google, whole = read_named("google"), {"solver": "3cosadd", "case": "exact", "vocabulary": 3_000_000}
    vectors = (Upstream("vectors", Path(), {}, {"words": 3_000_000, "width": 300}),)
    assert retrieved(google, whole, upstream=vectors) == [("0.736", KATO)]
    assert retrieved(google, whole | {"vocabulary": 300_000}, upstream=vectors) == []
