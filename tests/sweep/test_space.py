"""`analogon store list` and `store clean`."""

import io
import json
import os
import shutil
from pathlib import Path

import pytest
from small_runs import finished, planned, write_inputs

import analogon
from analogon.errors import AnalogonError
from analogon.store.stored import Stored

MODEL, CHECKPOINTS = "train_solver/mine-" + "0" * 16, "work/train_solver/mine-" + "1" * 16


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """One that is kept, and one whose folder was deleted."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_inputs(Path())
    kept, gone = finished(planned("kept")), finished(planned("gone", "poor.txt"))
    shutil.rmtree(gone.folder)
    return kept, gone


def on_disk():
    return {"/".join(path.parts[-2:]) for path in Path("results/store").glob("*/*")}


def plant_model(inputs):
    (folder := Path("results/store", MODEL, "model")).mkdir(parents=True)
    (folder / "weights").write_bytes(bytes(1000))
    (folder.parent / "manifest.json").write_text(json.dumps({"inputs": inputs, "files": {}}))
    return folder


def test_list_gives_each_items_size_and_runs(runs, command):
    kept, gone = runs
    finished(planned("twin"))
    rows = command("store", "list", "--json")
    assert {row["name"]: row["runs"] for row in rows} == dict.fromkeys(gone.stages, "") | dict.fromkeys(
        kept.stages, "kept, twin"
    )
    sizes = [sum(f.stat().st_size for f in Path("results/store", row["name"]).iterdir()) for row in rows]
    assert [row["bytes"] for row in rows] == sizes == sorted(sizes, reverse=True)
    assert all(words in command("store", "list") for words in (rows[0]["name"], "kept, twin", "no run"))


def test_clean_shows_first_and_takes_only_what_no_run_needs(runs, command, monkeypatch):
    kept, gone = runs
    before, unused = on_disk(), gone.stages.keys() - kept.stages.keys()
    assert all(name in command("store", "clean") for name in unused)
    assert set(analogon.store_clean()["name"].to_pylist()) == unused
    for answer, left in (("n", before), ("y", kept.stages.keys())):
        monkeypatch.setattr("sys.stdin", typed := io.StringIO(f"{answer}\n"))
        typed.isatty = lambda: True
        command("store", "clean")
        assert on_disk() == left
    assert all(kept.store[stage].is_final() for stage in kept.stages.values())
    with pytest.raises(AnalogonError, match="The run 'kept' needs"):
        analogon.store_clean(kept.cells[0].stage.name, delete=True)
    with pytest.raises(AnalogonError, match=r"holds no '\.\./runs/kept'"):
        analogon.store_clean("../runs/kept", delete=True)


def test_a_folder_of_an_earlier_release_keeps_its_results_and_a_damaged_one_stops_all(runs):
    kept, _ = runs
    (kept.folder / "run.json").write_text("{")
    with pytest.raises(AnalogonError, match="Cannot read the run"):
        analogon.store_clean(delete=True)
    (kept.folder / "run.json").unlink()
    analogon.store_clean(delete=True)
    assert on_disk() == kept.stages.keys()


def test_a_trained_model_and_checkpoints_go_only_by_name(runs, command):
    kept, gone = runs
    vectors = next(name for name in gone.stages if name.startswith("embed/"))
    folder, needed = plant_model({"items": vectors}), Stored(gone.store.folder / vectors).inputs.values()
    Path("results", CHECKPOINTS).mkdir(parents=True)
    command("store", "clean", "--yes")
    assert on_disk() == {*kept.stages, MODEL, vectors, *(each.manifest["name"] for each in needed)}
    assert Path("results", CHECKPOINTS).exists()

    user = planned("user", "results/store/" + MODEL + "/model/weights")
    user.claim()
    with pytest.raises(AnalogonError, match="The run 'user' needs"):
        analogon.store_clean(MODEL, delete=True)
    user.release()
    command("store", "clean", folder.parent, CHECKPOINTS, "--yes")
    assert not folder.exists()
    assert not Path("results", CHECKPOINTS).exists()


def test_a_run_that_has_started_keeps_what_its_queued_jobs_need(runs):
    _, gone = runs
    queued = planned("queued", "poor.txt", solvers=["3cosmul"])
    queued.claim()
    ready = on_disk() & queued.stages.keys()
    analogon.store_clean(delete=True)
    assert ready <= on_disk()
    assert gone.cells[0].stage.name not in on_disk()
    assert "queued (unfinished)" in analogon.store_list()["runs"].to_pylist()
    finished(queued)
    assert not list(Path("results/started").iterdir())


def test_nothing_goes_while_a_job_runs(runs):
    before, lock = on_disk(), Path("results/work/embed/any-0123456789abcdef.lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.touch()
    with pytest.raises(AnalogonError, match="A job is building embed/any"):
        analogon.store_clean(delete=True)
    assert on_disk() == before
    os.utime(lock, (0, 0))
    analogon.store_clean(delete=True)
    assert on_disk() < before


def test_a_linked_file_counts_once_and_frees_nothing(runs):
    kept, _ = runs
    total, freed = (sum(f()["bytes"].to_pylist()) for f in (analogon.store_list, analogon.store_clean))
    source = kept.store[kept.cells[0].stage].path
    shutil.copytree(source, source.with_name("old-" + "2" * 16), copy_function=os.link)
    assert [sum(f()["bytes"].to_pylist()) for f in (analogon.store_list, analogon.store_clean)] == [
        total,
        freed,
    ]
