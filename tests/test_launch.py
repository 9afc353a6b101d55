"""`analogon run` and `analogon init`."""

import os
import subprocess
import sys

import pytest
import yaml

import analogon
from analogon.errors import AnalogonError

MINE = """\
import time
import numpy as np

class Encoder:
    def __init__(self, number):
        self.number = number

    def encode(self, texts):
        for event in ("start", "end"):
            with open("events", "a") as events:
                print(event, file=events)
            time.sleep(0.5)
        print("A factory may print.")
        return np.random.default_rng(0).normal(size=(len(texts), 4)) + self.number
"""


def run(folder, *options):
    command = [sys.executable, "-m", "analogon", "run", *options]
    return subprocess.run(command, cwd=folder, text=True, capture_output=True)


def test_a_failure_ends_in_one_message_and_a_finished_run_does_nothing(tmp_path, pair_folder):
    (tmp_path / "mine.py").write_text(MINE)
    numbers = {"Good": 1, "Bad": "a"}
    config = {
        "device": "cuda",
        "encoders": {
            name: {"model": "mine:Encoder", "options": {"number": n}} for name, n in numbers.items()
        },
        "sweeps": [{"datasets": [str(pair_folder)], "encoders": list(numbers), "solvers": []}],
    }
    (tmp_path / "both.yaml").write_text(yaml.safe_dump(config))
    failed = run(tmp_path, "both.yaml", "--cores", "16")
    assert (failed.returncode, failed.stdout) == (1, "")
    told = failed.stderr.rpartition("%) done")[2]
    assert failed.stderr.count("Error in") == told.count("Error in embed/") == 1
    assert 'mine.py", line' in told
    assert '"settings"' not in failed.stderr
    assert "Select jobs" not in failed.stderr
    # There were cores for both jobs, but one GPU.
    assert (tmp_path / "events").read_text().split() == ["start", "end"] * 2

    config["sweeps"][0]["encoders"] = ["Good"]
    (tmp_path / "good.yaml").write_text(yaml.safe_dump(config))
    first, second = run(tmp_path, "good.yaml"), run(tmp_path, "good.yaml")
    assert "Pairing consistency" in first.stdout
    assert second.stdout == first.stdout
    assert second.stderr.startswith("Nothing to be done")


def test_init_writes_a_config_and_a_profile_that_run_takes(tmp_path):
    analogon.init(tmp_path)
    profile = tmp_path / "slurm/config.yaml"
    profile.write_text(profile.read_text().replace("# gpu_model", "gpu_model"))
    rehearsal = run(tmp_path, "--profile", "slurm", "--dry-run")
    assert rehearsal.returncode == 0, rehearsal.stderr
    assert "gpu=1" in rehearsal.stdout
    assert "gpu=0" in rehearsal.stdout
    with pytest.raises(AnalogonError, match="Nothing was written"):
        analogon.init(tmp_path)
    assert "\n  gpu_model" in profile.read_text()


def test_a_terminal_that_lacks_a_letter_gets_its_escape(tmp_path):
    (tmp_path / "x.csv").write_text("a,b,relation\np,q,café\nr,s,café\n", encoding="utf-8")
    command = [sys.executable, "-m", "analogon", "check", tmp_path / "x.csv"]
    assert rb"caf\xe9" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
