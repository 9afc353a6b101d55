"""Options that would do nothing, ambiguous configs, and what reaches the terminal."""

import os
import signal
import subprocess
import sys
import time

import pytest
import yaml
from workflows import ROOT

import analogon
from analogon.errors import AnalogonError

PAIRS, VECTORS = (str(ROOT / "tests/faults" / name) for name in ("vector-files/p.tsv", "slashes/v.txt"))
RETRIEVE = ["retrieve", PAIRS, "--encoder"]


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ([*RETRIEVE, "some/model", "--max-vocab", "9"], "--max-vocab"),
        (["pcs", PAIRS, "--encoder", "some/model", "--vocabulary", "own"], "--vocabulary"),
        ([*RETRIEVE, VECTORS, "--neighbours", VECTORS], "--neighbours"),
        ([*RETRIEVE, VECTORS, "--neighbours", VECTORS, "--distractors", PAIRS], "neighbours"),
        ([*RETRIEVE, VECTORS, "--distractors", PAIRS, "--candidates", "premises"], "--distractors"),
        ([*RETRIEVE, VECTORS, "--seed", "3"], "--seed"),
        ([*RETRIEVE, VECTORS, "--trusted"], "--trusted"),
        ([*RETRIEVE, "json:loads", "--pooling", "mean"], "--pooling"),
        (["generate", PAIRS, "--generator", "copy-a", "--greedy"], "--greedy"),
        (["solve", "a", "b", "c", "--generator", "copy-a", "--solver", "3cosadd"], "--solver"),
        (["solve", "a", "b", "c", "--encoder", VECTORS, "--seed", "1"], "--seed"),
        (["check", "starter", "--columns", "a=1,b=2"], "columns"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(command, arguments, option):
    with pytest.raises(SystemExit, match=f"Error: '?{option}.*(no effect| for )"):
        command(*arguments)


def test_max_vocab_limits_the_known_words_of_sentences(pair_folder, vector_file):
    whole, capped = (
        analogon.retrieve(pair_folder, vector_file, max_vocab=n).to_pylist()[0] for n in (None, 16)
    )
    assert (whole["coverage"], capped["coverage"]) == (1, 12 / 20)
    assert "'cook', 'pan'" in capped["notes"]


def test_a_key_that_stands_twice_is_an_error_and_a_merge_is_not(tmp_path):
    sweep = "sweeps:\n  - &one {datasets: [starter], generators: [copy-a]}\n  - {<<: *one, generators: [copy-b]}\n"
    (tmp_path / "twice.yaml").write_text(f"{sweep}name: x\n{sweep.replace('one', 'two')}")
    with pytest.raises(AnalogonError, match="'sweeps' stands twice, on lines 1 and 5"):
        analogon.run(tmp_path / "twice.yaml")
    (tmp_path / "once.yaml").write_text(sweep)
    for name, status in (("twice.yaml", 1), ("once.yaml", 0)):
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--configfile", name, "-n"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, "stands twice" in done.stdout + done.stderr) == (status, bool(status))


def test_a_users_control_characters_do_not_reach_the_terminal(tmp_path, command):
    (tmp_path / "set.csv").write_text("a,b,split\ncat,cats,\x1b[2J\x07\u202e\n")
    with pytest.raises(SystemExit) as stop:
        command("check", tmp_path / "set.csv")
    assert str(stop.value).isprintable()
    assert r"\x1b[2J\x07\u202e" in str(stop.value)


SLOW = """
import time
from pathlib import Path

class Encoder:
    def encode(self, texts):
        Path("began").touch()
        time.sleep(60)
"""


@pytest.mark.parametrize("arguments", [["retrieve", PAIRS, "--encoder", "slow:Encoder"], ["run", "run.yaml"]])
def test_ctrl_c_ends_a_command_with_one_line_and_keeps_what_was_finished(tmp_path, arguments):
    (tmp_path / "slow.py").write_text(SLOW)
    sweep = {"datasets": [PAIRS], "encoders": ["slow:Encoder"], "solvers": []}
    (tmp_path / "run.yaml").write_text(yaml.safe_dump({"sweeps": [sweep]}))
    with (
        (tmp_path / "printed").open("w") as printed,
        subprocess.Popen(
            [sys.executable, "-m", "analogon", *arguments],
            cwd=tmp_path,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        while process.poll() is None and not (tmp_path / "began").exists():
            time.sleep(0.05)
        before = (tmp_path / "printed").read_text()
        os.killpg(process.pid, signal.SIGINT)
    after = (tmp_path / "printed").read_text().removeprefix(before)
    assert (process.returncode, after.partition(".")[0], after.count("\n")) == (130, "Interrupted", 1), after
    assert list(tmp_path.glob("results/store/data/*/set.json"))
