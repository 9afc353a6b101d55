"""`snakemake --profile slurm` on a real SLURM. The GPUs are emulated: jobs are given them, and use the CPU."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from copy import deepcopy
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
import yaml
from echo_server import is_running
from planted import write_sentence_set
from workflows import ROOT

pytestmark = pytest.mark.cluster

MINE = """\
import os, pathlib, time

class Patient:
    '''Notes each chunk that it answers. Its first job on the cluster waits in the second, to be cancelled.'''

    def generate(self, premises, seed):
        answered, waiting = pathlib.Path("answered"), pathlib.Path("waiting")
        if "SLURM_JOB_ID" in os.environ and answered.exists() and not waiting.exists():
            waiting.touch()
            time.sleep(3600)
        with answered.open("a") as file:
            print(len(premises), file=file)
        return [f"{each.c} {seed % 7}" for each in premises]

def broken():
    return lambda a, b, c: c * float("nan")
"""

MODEL = "lab/tiny-t5"
SERVE = f"{sys.executable} {ROOT}/tests/echo_server.py {{port}} servers"
TRAINING = {"steps": 150, "epochs": 20, "batch_size": 8, "learning_rate": 0.01, "validation_sample": 8}
CONFIG = {
    "name": "sweep",
    "device": "cpu",
    "trained": {"Seq2Seq": {"task": "seq2seq", "model": MODEL, "gpus": 2, "checkpoint_minutes": 0, **TRAINING}},
    "generators": {
        "Prompted": {"model": MODEL, "shards": 2, "max_new_tokens": 3},
        "Served": {"model": "openai:echo", "serve": SERVE, "revision": "1", "separator": None},
    },
    "sweeps": [
        {"datasets": ["set.tsv"], "encoders": [MODEL], "solvers": ["3cosadd", "3cosmul"], "candidates": ["neither"]},
        {"datasets": ["set.tsv"], "generators": ["Seq2Seq", "Served"], "sample": 16},
        {"datasets": ["set.tsv"], "generators": ["Prompted", "mine:Patient"], "split": "all", "sample": 301},
    ],
}  # fmt: skip


def clone(folder):
    """What a user has after `git clone`, and after naming the cluster's partitions and GPUs."""
    for name in ("workflow", "envs", "profiles"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("Snakefile", "slurm"):
        shutil.copy(ROOT / name, folder, follow_symlinks=False)
    profile = yaml.safe_load((folder / "slurm/config.yaml").read_text())
    site = {
        "slurm_partition": "'all'",
        "gpu_partition": "accelerated",
        "gpu_model": "a100",
        "gpu_flag": "gres",
        "gpu_constraint": "large",
        "emulated_gpus": 1,
    }
    profile["default-resources"] |= site
    profile["slurm-init-seconds-before-status-checks"] = profile["seconds-between-status-checks"] = 1
    (folder / "slurm/config.yaml").write_text(yaml.safe_dump(profile))
    (folder / "config").mkdir()
    (folder / "mine.py").write_text(MINE)
    write_sentence_set(folder / "set.tsv")
    return folder


@contextmanager
def snakemake(folder, config, env, *options, succeeds=True):
    """Snakemake runs during the block, and has ended after it."""
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    # One thread a job, because the number of threads may change the last bit of a sum.
    command = [sys.executable, "-m", "snakemake", "--max-threads", "1", *options]
    with (folder / "printed").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
        assert (process.wait(1200) == 0) == succeeds, (folder / "printed").read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def rule_of(job):
    return re.fullmatch(r"rule_(.*?)(_wildcards.*)?", job["Comment"])[1]


def tables(folder):
    kinds = ("retrieval", "pcs", "generation")
    return {kind: pq.read_table(folder / f"results/runs/sweep/{kind}.parquet").to_pylist() for kind in kinds}


@pytest.fixture(scope="module")
def sweep(slurm, hub, tmp_path_factory):
    """A finished sweep, of which one training job and two generating jobs were cancelled on the way."""
    folder, env = clone(tmp_path_factory.mktemp("cluster")), slurm.env | hub
    signs = {
        "train_seq2seq": "results/work/train_seq2seq/*/checkpoint.safetensors",
        "mine-patient": "waiting",
        "openai-echo": "servers.waiting",
    }
    (folder / "servers.slow").touch()

    def all_cancelled():
        for name in [name for name, sign in signs.items() if any(folder.glob(sign))]:
            (job,) = (job for job in slurm.jobs() if name in job["Comment"])
            slurm.call("scancel", job["JobId"])
            del signs[name]
        return not signs or process.poll() is not None

    with snakemake(folder, CONFIG, env, "--profile", "slurm") as process:
        slurm.wait_until(all_cancelled, 1200)
    return SimpleNamespace(folder=folder, env=env, jobs=slurm.jobs(), tables=tables(folder))


@pytest.fixture
def again(slurm, sweep):
    """Runs another config in the sweep's folder, and returns the jobs submitted and what was printed."""

    def run(config, *options, succeeds=True):
        before = len(slurm.jobs())
        with snakemake(sweep.folder, config, sweep.env, "--profile", "slurm", *options, succeeds=succeeds):
            pass
        return slurm.jobs()[before:], (sweep.folder / "printed").read_text()

    return run


def test_light_jobs_stay_on_the_submit_host_and_short_ones_share_an_allocation(sweep):
    finished = [job for job in sweep.jobs if job["JobState"] == "COMPLETED"]
    assert Counter(map(rule_of, finished)) == {"embed": 1, "train_seq2seq": 1, "generate": 5, "rank": 2}
    assert {job["NodeList"] for job in finished} == {"n1", "n2"}


def test_the_jobs_that_load_a_model_get_their_gpus_and_no_others_do(sweep):
    logs = [log.read_text() for log in sweep.folder.glob("results/logs/*/*.log")]
    for job in (job for job in sweep.jobs if job["JobState"] == "COMPLETED"):
        wanted = {"embed": 1, "generate": 1, "train_seq2seq": 2}.get(rule_of(job), 0)
        assert job.get("TresPerNode") == (f"gres:gpu:a100:{wanted}" if wanted else None)
        assert job["Features"] == ("large" if wanted else "(null)")
        assert (job["Partition"], job["NumNodes"]) == ("accelerated" if wanted else "all", "1")
        own = [log for log in logs if f"SLURM_JOB_ID: {job['JobId']}\n" in log]
        assert [len(re.findall(r"\d", log.partition("CUDA_VISIBLE_DEVICES")[2])) for log in own] == (
            [wanted] if wanted else [0] * (3 if "ngrams" in job["Comment"] else 5)
        )


def test_a_cancelled_job_resumes_with_twice_the_memory(sweep):
    cancelled = [job for job in sweep.jobs if job["JobState"] != "COMPLETED"]
    assert sorted((rule_of(job), job["JobState"]) for job in cancelled) == [
        ("generate", "CANCELLED"),
        ("generate", "CANCELLED"),
        ("train_seq2seq", "CANCELLED"),
    ]
    for first in cancelled:
        _, second = (job for job in sweep.jobs if job["Comment"] == first["Comment"])
        before, after = (int(job["MinMemoryNode"].removesuffix("M")) for job in (first, second))
        assert after == pytest.approx(2 * before, abs=2)
    assert (sweep.folder / "answered").read_text().split() == ["256", "45"]
    logs = sweep.folder.glob(".snakemake/slurm_logs/rule_train_seq2seq/*/*.log")
    (step,) = re.findall(r"Resuming training at step (\d+)", "".join(log.read_text() for log in logs))
    assert 0 < int(step) < TRAINING["steps"]


def test_a_job_that_is_cancelled_or_ends_leaves_no_server(sweep):
    pids = list(map(int, (sweep.folder / "servers").read_text().split()))
    assert len(pids) == 4  # of two servers, and a child of each
    assert not any(map(is_running, pids))


def test_the_doctor_is_sent_to_a_gpu_of_any_name(slurm, tmp_path):
    profile = clone(tmp_path) / "slurm/config.yaml"
    profile.write_text(
        profile.read_text().replace("a100", "\"'a100-80gb'\"").replace("gpu_constraint", "other")
    )
    command = [sys.executable, "-m", "analogon", "doctor", "--profile=slurm", "--only=driver", "--only=locks"]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, env=slurm.env, text=True, capture_output=True)
    driver, locks = json.loads(done.stdout or pytest.fail(done.stderr))
    # The emulated GPU is one that torch cannot use.
    assert (done.returncode, driver["status"], locks["status"]) == (1, "FAILED", "ok")
    assert (slurm.jobs()[-1]["TresPerNode"], slurm.jobs()[-1]["NodeList"]) == ("gres:gpu:a100-80gb:1", "n2")


def test_compute_jobs_use_no_network(slurm, sweep):
    assert slurm.network_calls() == ""
    probe = f"{sys.executable} -c \"import socket; socket.getaddrinfo('localhost', 1)\" || true"
    slurm.call(
        "sbatch", "--wait", "-pall", "--mem=500", f"--output={sweep.folder}/probe", "--wrap", f"srun {probe}"
    )
    assert "getaddrinfo" in slurm.network_calls()


def test_the_tables_equal_those_of_a_run_on_one_machine(sweep, tmp_path):
    with snakemake(clone(tmp_path), CONFIG, sweep.env, "--cores", "2"):
        pass
    assert tables(tmp_path) == sweep.tables
    # Two processes train, and the second run was never interrupted.
    weights = "results/store/train_seq2seq/*/model/model.safetensors"
    assert next(tmp_path.glob(weights)).read_bytes() == next(sweep.folder.glob(weights)).read_bytes()


def test_a_new_cell_submits_only_its_own_job(again):
    assert again(CONFIG)[0] == []
    config = deepcopy(CONFIG)
    config["sweeps"][0]["solvers"].append("pairdistance")
    (job,), printed = again(config)
    assert rule_of(job) == "rank"
    assert Counter(re.findall(r"rule (\w+):$", printed, re.MULTILINE)) == {
        "rank": 1,
        "tables": 1,
        "all": 1,
    }


def test_verbose_logs_hold_no_key(again, sweep, monkeypatch):
    monkeypatch.setitem(sweep.env, "OPENAI_API_KEY", "sk-not-for-any-log")
    config = deepcopy(CONFIG)
    config["sweeps"][0]["solvers"].append("adaptive")
    (job,), printed = again(config, "--verbose")
    (log,) = sweep.folder.glob(f".snakemake/slurm_logs/**/{job['JobId']}.log")
    assert "sk-not-for-any-log" not in printed + log.read_text()


def test_failed_cells_leave_holes_and_cost_their_group_nothing(again, sweep):
    config = {"name": "holes", "encoders": {"Other": {"model": MODEL, "prompt": "cats "}}}
    block = CONFIG["sweeps"][0] | {"solvers": ["mine:broken", "nearest-c", "3cosavg"], "pcs": False}
    block["no_model"] = False
    config["sweeps"] = [block, block | {"encoders": ["Other"], "solvers": ["nearest-c"]}]
    jobs, printed = again(config, "--retries", "0", succeeds=False)
    assert sorted((rule_of(job), job["JobState"]) for job in jobs) == [
        ("embed", "FAILED"),
        ("rank", "FAILED"),
    ]
    assert "This job is meant to use a GPU" in printed  # as 'device' is auto
    assert "The solver returned NaN" in printed
    assert "2 of 4 cells did not finish" in printed
    table = (sweep.folder / "results/runs/holes/table2-overall.md").read_text()
    assert "| mine:broken | failed |" in table
    assert re.search(r"\| 3cosavg \| \d", table)
