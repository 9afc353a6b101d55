"""After each fault, the next command gives the clean run's rows."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import analogon


@pytest.fixture
def retrieve(pair_folder, vector_file):
    """Starts a command that goes through every retrieval stage."""
    command = [sys.executable, "-m", "analogon", "retrieve", pair_folder, "--encoder", vector_file, "--json"]
    command += ["--solver=3cosadd", "--solver=calibrated", "--candidates=neither", "--candidates=both"]
    return lambda **options: subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture
def again(pair_folder, vector_file):
    return lambda: analogon.retrieve(
        pair_folder, vector_file, ["3cosadd", "calibrated"], ["neither", "both"]
    ).to_pylist()


@pytest.fixture
def clean(again, tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("ANALOGON_RESULTS", str(tmp_path / "clean"))
        return again()


def finished(tmp_path):
    return {path: path.stat().st_mtime_ns for path in tmp_path.glob("results/store/*/*/manifest.json")}


def test_a_kill_within_each_stage_loses_nothing_finished(retrieve, again, clean, tmp_path):
    chance, kept, killed = random.Random(0), {}, 0
    for stage in ("data", "vectors", "embed", "distractors", "rank", "cell"):
        begun = set(tmp_path.glob(f"results/work/{stage}/*/out-*"))
        with retrieve() as process:
            while process.poll() is None and set(tmp_path.glob(f"results/work/{stage}/*/out-*")) <= begun:
                time.sleep(0.0002)
            time.sleep(chance.uniform(0, 0.002))
            process.kill()
        killed += process.returncode == -signal.SIGKILL
        assert kept.items() <= (kept := finished(tmp_path)).items()
    assert killed >= 3
    assert again() == clean
    assert kept.items() <= finished(tmp_path).items()


@pytest.mark.parametrize("room", [1000, 4000, 20_000])
def test_a_disk_that_fills_gives_one_message(retrieve, again, clean, room):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = retrieve(preexec_fn=limit_files, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    printed, message = process.communicate()
    assert (process.returncode, printed) == (1, "")
    assert message.startswith("Error: Cannot build")
    assert message.count("\n") == 1
    assert again() == clean


def test_any_stored_file_may_be_cut_short(again, clean, tmp_path):
    again()
    files = [path for path in tmp_path.glob("results/store/*/*/*") if path.stat().st_size]
    assert len({path.parts[-3] for path in files}) == 6
    for kind in {(path.parts[-3], path.name): path for path in files}.values():
        whole = kind.read_bytes()
        kind.write_bytes(whole[: len(whole) // 2])
        if kind.parts[-3] != "cell":  # without its cells and ranks, the next run needs the cut file
            for stage in {"cell", "rank"} - {kind.parts[-3]}:
                shutil.rmtree(tmp_path / "results/store" / stage)
        assert again() == clean


def test_two_commands_share_one_store(retrieve, clean):
    for process in [retrieve(), retrieve()]:
        assert json.loads(process.communicate()[0]) == clean
