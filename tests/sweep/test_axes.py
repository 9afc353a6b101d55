"""Layers, poolings and checkpoints as axes of a sweep, and the prefix that a model gets."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import analogon
from analogon import AnalogonError
from analogon.config.schema import parse_config
from analogon.encoders.axes import checkpoints, step_in
from analogon.report.axis_plots import best_layer, curves
from analogon.report.boards import boards_of
from analogon.report.leaderboards import leaderboards
from analogon.sweep.plan import plan
from analogon.sweep.runs import collect


def overall(table):
    return [row for row in table.to_pylist() if row["level"] == "overall"]


def planned(folder, dataset, encoder, **sweep):
    plain = {"datasets": [str(dataset)], "encoders": ["e"], "candidates": ["neither"], "pcs": False}
    sweep = plain | {"no_model": False} | sweep
    return plan(
        parse_config({"results": str(folder / "results"), "encoders": {"e": encoder}, "sweeps": [sweep]})
    )


def figures(run):
    for cell in run.cells:
        run.store.get(cell.stage)
    boards = boards_of(collect(run))
    return [figure for board in boards for figure in curves(board)]


def test_a_command_scores_each_layer_and_pooling_as_plain_vectors_score(
    command, pair_folder, save_bert, tmp_path
):
    folder = save_bert(tmp_path / "bert")
    model, tokenizer = (
        each.from_pretrained(folder) for each in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    asked = ["--layer=all", "--pooling=mean", "--pooling=max", "--candidates=both", "--json"]
    rows = command("retrieve", pair_folder, "--encoder", folder, *asked)[:4]
    assert [(row["layer"], row["pooling"]) for row in rows] == [
        (0, "mean"),
        (1, "mean"),
        (0, "max"),
        (1, "max"),
    ]
    for row in rows:

        @torch.no_grad()
        def encode(texts, row=row):
            outputs = (
                model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True) for text in texts
            )
            pool = torch.mean if row["pooling"] == "mean" else torch.amax
            return torch.stack([pool(each.hidden_states[row["layer"]][0], 0) for each in outputs])

        for split, column in (("test", "top1"), ("validation", "validation_top1")):
            plain = analogon.retrieve(
                pair_folder, SimpleNamespace(encode=encode), candidates="both", split=split
            )
            assert row[column] == plain["top1"][0].as_py()
            assert split == "validation" or row["mrr"] == pytest.approx(plain["mrr"][0].as_py())
        assert f"|pooling:{row['pooling']}|layer:{row['layer']}|" in row["signature"]
        assert "|split:test|" in row["signature"]


def test_a_later_pass_makes_only_what_is_not_stored_for_these_weights(pair_folder, save_bert, tmp_path):
    def encoded(layers):
        before = set(tmp_path.glob("results/store/embed/*/manifest.json"))
        analogon.retrieve(pair_folder, tmp_path / "bert", layer=layers)
        made = set(tmp_path.glob("results/store/embed/*/manifest.json")) - before
        return [name for each in made for name in json.loads(each.read_text())["facts"].get("encoded", [])]

    save_bert(tmp_path / "bert")
    assert (encoded(-1), encoded([0, 1]), encoded(0)) == (["auto-1"], ["auto-0"], [])
    save_bert(tmp_path / "bert", seed=1)
    assert encoded("all") == ["auto-0", "auto-1"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layer": 2}, "no layer 2. Its layers are 0, the embeddings, to 1"),
        ({"layer": -3}, "no layer -3"),
        ({"layer": "top"}, "whole number or 'all', not 'top'"),
        ({"pooling": "sum"}, "--pooling sum has no effect"),
    ],
)
def test_a_layer_or_pooling_that_a_model_lacks_is_refused(
    pair_folder, save_bert, tmp_path, settings, message
):
    with pytest.raises(AnalogonError, match=message):
        analogon.retrieve(pair_folder, save_bert(tmp_path / "bert"), **settings)


def test_layers_go_to_the_encoders_that_have_them(pair_folder, save_bert, tmp_path, vector_file):
    rows = overall(
        analogon.retrieve(pair_folder, [vector_file, save_bert(tmp_path / "b")], layer=1, pooling="cls")
    )
    assert [(row["layer"], row["pooling"]) for row in rows] == [(None, "auto"), (1, "cls")]
    with pytest.raises(AnalogonError, match="--layer has no effect"):
        analogon.retrieve(pair_folder, vector_file, layer=1)


def test_a_new_checkpoint_adds_only_its_own_stages_and_its_place_in_the_plot(
    pair_folder, save_bert, tmp_path
):
    def run(*steps):
        for step in steps:
            save_bert(tmp_path / f"out/checkpoint-{step}", seed=step)
        return planned(tmp_path, pair_folder, {"model": str(tmp_path / "out/checkpoint-*")})

    before, after = run(1000, 50), run(200)
    assert [cell.labels["step"] for cell in after.cells] == [50, 200, 1000]
    assert sorted(name.partition("/")[0] for name in after.stages.keys() - before.stages) == [
        "cell",
        "embed",
        "rank",
    ]
    (figure,) = figures(after)
    points = figure.spec["data"]["values"]
    assert [point["at"] for point in points] == [50, 200, 1000]
    assert all(point["low"] <= point["score"] <= point["high"] for point in points)


def test_revisions_are_one_axis_in_the_order_of_their_steps(tmp_path):
    run = planned(tmp_path, "starter", {"model": "org/model", "revision": ["main", "step1000", "step8"]})
    assert [(cell.labels["checkpoint"], cell.labels["step"]) for cell in run.cells] == [
        ("step8", 8),
        ("step1000", 1000),
        ("main", None),
    ]
    alone = planned(tmp_path, "starter", {"model": "org/model", "revision": "step8"})
    assert alone.cells[0].stage.name == run.cells[0].stage.name


@given(
    st.integers(0, 10**7), st.sampled_from(["step{}", "checkpoint-{}", "stage1-step{}-tokens4B", "v_{}_x"])
)
def test_a_name_tells_its_step(step, form):
    assert step_in(form.format(step)) == step


def test_a_commit_tells_no_step_and_a_pattern_must_match(tmp_path):
    assert [step_in(name) for name in ("abcdef1", "1234567", "seed_0-step_20k")] == [None, None, 20_000]
    with pytest.raises(AnalogonError, match="No folder"):
        checkpoints(str(tmp_path / "step-*"), [])


def test_the_best_layer_is_chosen_on_validation_or_else_marked(pair_folder, save_bert, tmp_path):
    encoder = {"model": str(save_bert(tmp_path / "bert")), "layer": "all"}
    (figure,) = figures(run := planned(tmp_path, pair_folder, encoder))
    assert "chosen on validation" in figure.caption and "<svg" in figure.svg
    entries = [entry for board in boards_of(collect(run)) for entry in board.entries]
    scores = [{"top1": 0.9, "validation_top1": 0.2}, {"top1": 0.3, "validation_top1": 0.4}]
    entries = [
        replace(e, rows={("overall", "all"): [e.rows["overall", "all"][0] | own]})
        for e, own in zip(entries, scores, strict=True)
    ]
    assert best_layer(entries, "test", "top1") == (entries[1], "validation", True)
    (board,) = boards_of(collect(run))
    (table,) = leaderboards(replace(board, entries=tuple(entries)))
    assert (table.best.entry, table.best.rank, table.how_chosen) == (
        entries[1],
        2,
        "layer chosen on validation",
    )
    assert sorted(entry.name for entry in board.entries) == [f"e · layer {n} · 3cosadd" for n in (0, 1)]

    (pair_folder / "relations.tsv").unlink()
    (figure,) = figures(run := planned(tmp_path, pair_folder, encoder))
    assert (
        leaderboards(*boards_of(collect(run)))[0].how_chosen
        == "layer chosen on test, which flatters its score"
    )
    points = figure.spec["data"]["values"]
    assert "chosen on test" in figure.caption
    assert [point["peeked"] for point in points if "peeked" in point] == [
        max(point["score"] for point in points)
    ]


def test_a_model_gets_the_prefix_of_its_makers_and_the_signature_shows_it(pair_folder, save_bert, tmp_path):
    def key(**encoder):
        return planned(tmp_path, "starter", encoder).cells[0].stage.key

    e5 = "intfloat/e5-small-v2"
    assert key(model=e5) == key(model=e5, prompt="query: ") != key(model=e5, prompt="")
    copy = shutil.copytree(save_bert(tmp_path / "bert"), tmp_path / "e5-base")
    given, by_hand, without = overall(
        analogon.retrieve(
            pair_folder, [copy, {"model": tmp_path / "bert", "prompt": "query: "}, tmp_path / "bert"]
        )
    )
    assert given["signature"] == by_hand["signature"] and '|prompt:"query: "|' in given["signature"]
    assert "prompt" not in without["signature"]
