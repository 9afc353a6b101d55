"""`analogon compare`, and a run's folder away from its store."""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from small_runs import finished, planned, write_inputs

import analogon
from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.sweep.paths import Paths
from analogon.sweep.plan import plan

SOLVERS = ["3cosadd", "3cosmul", "nearest-c"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    write_inputs(folder)
    return folder


def test_two_moved_folders_give_the_counts_of_the_stored_answers(project, tmp_path, monkeypatch, command):
    hits = []
    for name in ("good", "poor"):
        run = finished(planned(name, f"{name}.txt", solvers=SOLVERS))
        hits.append(pq.read_table(run.store[run.cells[0].stage].path / "analogies.parquet").to_pylist())
        shutil.move(run.folder, tmp_path / f"from: {name}")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project)

    rows = command("compare", "from: good", "from: poor", "--json")
    assert rows == analogon.compare(Path("from: good"), "from: poor").to_pylist()
    assert sorted(row["system"] for row in rows[:3]) == [f"E · {solver}" for solver in SOLVERS]
    own = [row for row in rows if row["system"] == row["other"] == "E · 3cosadd"]
    assert [row["group"] for row in own] == ["all", "r0", "r1", "r2"]
    for row in own:
        both = [(a, b) for a, b in zip(*hits, strict=True) if row["group"] in ("all", a["relation"])]
        gaps = [(a["rank"] == 1) - (b["rank"] == 1) for a, b in both]
        assert (row["won"], row["lost"], row["n"]) == (gaps.count(1), gaps.count(-1), len(gaps))
        assert row["value"] == pytest.approx(sum(gaps) / len(gaps)) == row["first"] - row["second"]
        assert row["differs"].startswith("encoder: local@")
        assert "\n" not in row["differs"]
    assert own[0]["won"] > own[0]["lost"] > 0

    changed = analogon.compare("from: good:3cosadd", "from: poor:E/3cosadd", per_analogy=True).to_pylist()
    assert [(row["c"], row["first_answer"], row["second_answer"]) for row in changed] == [
        (a["c"], a["top1"], b["top1"])
        for a, b in zip(*hits, strict=True)
        if (a["rank"] == 1) != (b["rank"] == 1)
    ]
    printed = command("compare", "from: good:3cosadd", "from: poor:3cosadd", "--changed")
    assert printed.count("    first: ") == len(changed)
    assert f"{own[0]['value']:.4f}" in printed
    assert own[0]["differs"] in printed


def test_a_relation_is_tested_as_if_it_were_the_whole_set(project):
    lines = (project / "pairs.tsv").read_text().splitlines(True)
    (project / "one.tsv").write_text("".join(line for line in lines if line.startswith(("relation", "r1"))))
    finished(planned("mine", solvers=SOLVERS, datasets=["pairs.tsv", "one.tsv"]))
    found = [
        analogon.compare("3cosadd", "nearest-c", dataset=name).to_pylist()
        for name in ("pairs.tsv", "one.tsv")
    ]
    within, alone = found[0][2], found[1][0]
    assert within["group"] == "r1"
    assert [within[name] for name in ("value", "low", "high", "p", "n")] == pytest.approx(
        [alone[name] for name in ("value", "low", "high", "p", "n")]
    )


def test_systems_of_other_names_meet_if_each_run_has_one():
    finished(planned("old", solvers=["3cosadd"]))
    finished(planned("new", solvers=["3cosmul"], candidates=["neither", "premises"]))
    row = analogon.compare("new", "old").to_pylist()[0]
    assert (row["system"], row["other"], row["candidates"]) == ("E · 3cosmul", "E · 3cosadd", "neither")
    assert "Not compared" in row["notes"]
    assert "premises" in row["notes"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"datasets": ["fewer.tsv"]}, "asked other analogies"),
        ({"candidates": ["premises"]}, "other candidate sets"),
        ({"case": "exact"}, "rules for case differ"),
        ({"encoder": "lacking.txt"}, "other analogies count for each"),
        ({"encoder": "larger.txt"}, "chose among other candidates"),
        ({"top": {"distractors": {"file": "others.txt"}}}, "other distractors"),
    ],
)
def test_what_is_not_alike_is_refused(project, change, cause):
    pairs, vectors = ((project / name).read_text().splitlines(True) for name in ("pairs.tsv", "good.txt"))
    files = {
        "fewer.tsv": pairs[:-1],
        "lacking.txt": vectors[1:],
        "larger.txt": [*vectors, "more 1 2 3 4 5 6\n"],
    }
    for name, lines in (files | {"own.txt": ["a0x0 a0x1\n"], "others.txt": ["a0x0 a0x2\n"]}).items():
        (project / name).write_text("".join(lines))
    shared = {"candidates": ["both"], "top": {"distractors": {"file": "own.txt"}}}
    finished(planned("one", **shared))
    finished(planned("other", **shared | change))
    with pytest.raises(AnalogonError, match=cause):
        analogon.compare("one", "other")


def test_samples_of_other_seeds_are_refused():
    for seed in (0, 1):
        sweep = {"datasets": ["pairs.tsv"], "generators": ["copy-b"], "sample": 9, "seeds": [seed]}
        finished(plan(parse_config({"name": f"s{seed}", "sweeps": [sweep]})))
    with pytest.raises(AnalogonError, match="the same sample and seeds"):
        analogon.compare("s0", "s1")
    with pytest.raises(AnalogonError, match="--candidates has no effect"):
        analogon.compare("copy-b", "copy-c", run="s0", candidates="both")


def test_a_wrong_name_or_a_damaged_folder_is_named():
    run = finished(planned("mine", solvers=SOLVERS))
    for sides, keywords, message in (
        (("E 3cosad", "3cosmul"), {}, "Did you mean 'E · 3cosadd'"),
        (("3cosadd", "E · 3cosadd"), {}, "the same results"),
        (("mine", "results/runs/mine"), {}, "the same results"),
        (("3cosadd", "3cosmul"), {"run": "absent"}, "absent is not a run's folder"),
        (("3cosadd", "3cosmul"), {"candidates": "both"}, "It has: neither"),
        (("mine:3cosadd", "mine:3cosmul"), {"run": "mine"}, "--run has no effect"),
    ):
        with pytest.raises(AnalogonError, match=message):
            analogon.compare(*sides, **keywords)
    index = (run.folder / "run.json").read_text()
    shutil.rmtree(run.folder / "analogies")
    for text in (index, index[:99], "[]", "{}", json.dumps(json.loads(index) | {"cells": [{}]})):
        (run.folder / "run.json").write_text(text)
        with pytest.raises(AnalogonError, match="Cannot read the run in results/runs/mine"):
            analogon.compare("3cosadd", "3cosmul")


def test_a_folder_holds_no_path_of_its_maker_and_the_config_gives_the_same_run(project, tmp_path):
    outside = shutil.copy(project / "poor.txt", tmp_path / "good.txt")
    sweep = {"datasets": [str(project / "pairs.tsv")], "encoders": [str(project / "good.txt"), str(outside)]}
    config = {"results": str(project / "results"), "sweeps": [sweep | {"candidates": ["neither"]}]}
    run = finished(plan(parse_config(config)))
    for file in (each for each in run.folder.rglob("*") if each.is_file()):
        text = str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text()
        assert tmp_path.name not in text, file
    cells = list(csv.DictReader((run.folder / "cells.csv").read_text().splitlines(True)))
    assert [cell["encoder"] for cell in cells[:2]] == ["good.txt", ".../good.txt"]
    assert all(Path(cell["folder"], "manifest.json").exists() for cell in cells)

    shown = (run.folder / "config.yaml").read_text()
    assert "configs/default.yaml" in shown
    for text in (
        shown.replace(".../good.txt", str(outside)),
        Path("results/configs/default.yaml").read_text(),
    ):
        assert plan(parse_config(yaml.safe_load(text))).stages.keys() == run.stages.keys()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sets(
        st.lists(st.sampled_from(["a", "b", "a b", "usr"]), min_size=1, max_size=3).map("/".join), max_size=6
    )
)
def test_paths_stay_apart_and_other_texts_stay_as_they_are(names):
    others = ["/think about it", "/", "lab/model", "http://usr/v1", *names]
    paths = [f"{start}/{name}" for name in names for start in ("/usr", Path.cwd(), "guided:/usr/lib")]
    shown = Paths.of([*paths, *others]).hide([*paths, *others])
    assert shown[len(paths) :] == others
    assert len(set(shown)) == len(shown)
    assert not [text for text in shown[: len(paths)] if text.removeprefix("guided:").startswith("/")]
