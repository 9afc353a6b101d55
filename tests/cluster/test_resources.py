"""What jobs ask for, and config/paper.yaml."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import product
from types import SimpleNamespace

import pytest
import yaml
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra
from workflows import ROOT

from analogon.cluster.bundles import Bundle, bundles
from analogon.cluster.resources import Site, amounts
from analogon.cluster.rules import Rules
from analogon.cluster.worker import build, packed
from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.store.stage import Sizes
from analogon.sweep.plan import plan

PAPER = (ROOT / "config/paper.yaml").read_text()
SITE = Site.of({"slurm_partition": "'all'", "gpu_partition": 100, "gpu_model": "a100", "mem_mb": "1000"})


def first(folder):
    planned = plan(parse_config({"sweeps": [{"datasets": ["starter"], "encoders": ["lab/model"]}]}))
    return next(stage for stage in planned.stages.values() if stage.folder == folder)


def asked(folder, generator, site=SITE, device="auto", attempt=1, weights=1e9, analogies=80_000, width=4):
    """The request of a generator's first shard, once its inputs' manifests give these sizes."""
    sweep = {"datasets": ["starter"], "generators": ["G"]}
    config = {"results": str(folder), "device": device, "generators": {"G": generator}, "sweeps": [sweep]}
    rules = Rules(plan(parse_config(config)), ROOT, site=lambda: site)
    shard = rules.plan.cells[0].stage.inputs["shard0"]
    facts = {
        "data": {"texts": 3000, "words": 40_000, "analogies": analogies},
        "model": {"bytes": weights, "parameters": weights / width},
    }
    for role, upstream in shard.inputs.items():
        rules.plan.store[upstream].path.mkdir(parents=True, exist_ok=True)
        (rules.plan.store[upstream].path / "manifest.json").write_text(
            json.dumps({"facts": facts[role], "sizes": {}})
        )
    wildcards = SimpleNamespace(artefact=shard.name.partition("/")[2])
    request = {
        name: ask(*(wildcards, attempt)[: ask.__code__.co_argcount]) if callable(ask) else ask
        for name, ask in rules.resources("generate", site).items()
    }
    return SimpleNamespace(
        **request, here=bool(re.fullmatch(rules.without_model("generate"), wildcards.artefact))
    )


def test_a_request_follows_the_model_the_data_and_the_attempt(tmp_path):
    model = {"model": "lab/model"}
    small, large = asked(tmp_path, model), asked(tmp_path, model, weights=45e9)
    assert small.mem_mb < 10_000 < 45_000 < large.mem_mb
    assert large.runtime > 10 * small.runtime
    assert asked(tmp_path, model, weights=45e9, analogies=800).runtime < large.runtime / 10
    assert asked(tmp_path, model | {"shards": 16}, weights=45e9).runtime < large.runtime / 10
    third = asked(tmp_path, model, attempt=3)
    assert (third.mem_mb, third.runtime) == pytest.approx((4 * small.mem_mb, 4 * small.runtime), abs=4)
    limited = asked(tmp_path, model, Site(max_runtime=60, max_mem_mb=9000), weights=45e9, attempt=3)
    assert (limited.mem_mb, limited.runtime) == (9000, 60)


def test_each_deepspeed_rank_has_a_gpu_and_room_for_the_weights_on_one_node(tmp_path):
    ranks = asked(tmp_path, {"model": "lab/model", "placement": "deepspeed", "gpus": 4}, weights=10e9)
    assert (ranks.gpu, ranks.nodes, ranks.gpu_model, ranks.slurm_partition) == (4, 1, "a100", "100")
    assert ranks.mem_mb > 40_000


def test_a_job_on_the_cpu_asks_for_no_gpu(tmp_path):
    job = asked(tmp_path, {"model": "lab/model"}, device="cpu")
    assert (job.gpu, job.gpu_model, job.slurm_partition) == (0, None, "all")


@pytest.mark.parametrize(
    ("model", "here"), [("openai:gpt", True), ("copy-a", True), ("lab/openai-gpt", False)]
)
def test_a_generator_without_weights_runs_where_the_network_is(tmp_path, model, here):
    assert asked(tmp_path, {"model": model}).here == here


def test_a_bad_limit_in_the_profile_is_named():
    with pytest.raises(AnalogonError, match="'max_runtime' is '24h'"):
        Site.of({"max_runtime": "24h"})


def test_a_job_that_was_given_a_gpu_does_not_fall_back_to_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert build(tmp_path, packed(Bundle.alone(first("embed"))), tmp_path / "log", gpus=1) == 1
    assert "meant to use a GPU" in (tmp_path / "log").read_text()


def test_weights_in_16_bits_get_the_memory_of_float32_where_the_host_holds_them(tmp_path):
    def megabytes(device, **settings):
        return asked(
            tmp_path, {"model": "lab/model", **settings}, device=device, weights=15e9, width=2
        ).mem_mb

    assert megabytes("auto") < 30_000 < 45_000 < megabytes("cpu")
    assert megabytes("auto", placement="device_map") > 45_000 > megabytes("cpu", precision="bfloat16")


@pytest.mark.parametrize(
    ("site", "with_gpu", "without"),
    [
        ({"gpu_flag": "gres", "gpu_model": "a100"}, " --gres=gpu:a100:2", ""),
        ({"gpu_flag": "gres"}, " --gres=gpu:2", ""),
        ({"gpu_model": "a100"}, " --gpus=a100:2", ""),
        ({"gpu_model": "a100-80gb", "slurm_extra": "--nice"}, "--gpus-per-node=a100-80gb:2 --nice", "--nice"),
    ],
)
def test_the_executor_takes_each_way_to_ask_for_gpus(site, with_gpu, without):
    def flags(gpus):
        given = {name: value for name, value in Site.of(site).placing(gpus).items() if value is not None}
        job = SimpleNamespace(resources=SimpleNamespace(**given, get=given.get))
        validate_slurm_extra(job)
        return set_gres_string(job) + given.get("slurm_extra", "")

    assert (flags(2), flags(0)) == (with_gpu, without)


def test_gpu_jobs_have_an_account_a_qos_and_a_constraint_of_their_own():
    site = Site.of({"slurm_account": "a", "gpu_account": "g", "gpu_qos": "q", "gpu_constraint": "c"})
    asks = [[site.placing(gpus)[name] for name in ("slurm_account", "qos", "constraint")] for gpus in (1, 0)]
    assert asks == [["g", "q", "c"], ["a", None, None]]


def test_a_server_that_a_job_starts_gets_gpus_and_its_weights(tmp_path):
    job = asked(tmp_path, {"model": "openai:lab/model", "serve": "vllm", "gpus": 4}, weights=60e9)
    assert (job.gpu, job.here) == (4, False)
    assert job.mem_mb > 60_000


def test_small_encoders_share_jobs_and_unknown_ones_do_not(tmp_path):
    def jobs(encoders, cores):
        sweep = {
            "datasets": ["starter"],
            "encoders": encoders,
            "no_model": False,
            "solvers": ["3cosadd", "3cosmul", "calibrated"],
        }
        planned = plan(parse_config({"sweeps": [sweep]}))
        found = bundles([cell.stage for cell in planned.cells], cores)
        assert sorted(goal.name for job in found for goal in job.goals) == sorted(
            c.stage.name for c in planned.cells
        )
        return len(found), {stage.folder for job in found for stage in job.needs}

    for number in range(40):
        (tmp_path / f"{number}.txt").write_text(f"cat {number} 1\n")
    files, hub = list(map(str, tmp_path.glob("*.txt"))), [f"lab/model-{number}" for number in range(40)]
    assert (jobs(files, 2), jobs(hub, 2)) == ((2, set()), (1, set()))
    assert (jobs(files, None), jobs(hub, None)) == ((3, {"data"}), (80, {"data", "embed"}))
    assert jobs(["ngrams"], None) == (1, {"data"})


def test_the_paper_config_has_every_cell_of_the_papers_tables():
    cells = plan(parse_config(yaml.safe_load(PAPER))).cells

    def labels(kind, *names):
        return {tuple(cell.labels[name] for name in names) for cell in cells if cell.task.name == kind}

    encoders = ["Flan-T5", "BERT", "RoBERTa", "DeBERTa", "DeBERTa-V3", "SBERT", "FastText"]
    own = {"E2E-3CosAdd": "3cosadd", "E2E-FF": "feedforward", "E2E-Abelian": "abelian"}
    rows = [*product(encoders, own.values()), *own.items()]
    columns = ("neither", "distractors", "premises", "both")
    assert labels("retrieval", "encoder", "solver", "candidates") >= {
        (*r, c) for r, c in product(rows, columns)
    }
    assert labels("pcs", "encoder") == {(name,) for name in [*encoders, *own]}
    prompted = [f"Prompted-{size}" for size in ("Base", "Large", "XL", "XXL")]
    generators = ["copy-c", "E2E-3CosAdd", "Seq2Seq-Base", "Seq2Seq-Large", *prompted]
    assert labels("generation", "generator") >= {(name,) for name in generators}


def test_each_way_to_run_xxl_in_the_paper_config_plans_in_bfloat16():
    placements = []
    for line in re.findall(r"Prompted-XXL: .*", PAPER):
        config = yaml.safe_load(re.sub(r"(?m)^  Prompted-XXL: .*", f"  {line}", PAPER))
        (cell,) = (c for c in plan(parse_config(config)).cells if c.labels.get("generator") == "Prompted-XXL")
        assert cell.stage.inputs["shard0"].model.kind.precision == "bfloat16"
        placements.append(cell.stage.inputs["shard0"].model.kind.placement)
    assert set(placements) == {"single", "device_map", "deepspeed"}


def test_the_papers_dry_run_needs_no_network_and_has_the_jobs_that_the_docs_list(tmp_path):
    offline = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and os._exit(9))\n"
        "from snakemake.cli import main\n"
        "main()"
    )
    options = [
        "-n",
        "-s",
        ROOT / "Snakefile",
        "--profile",
        ROOT / "slurm",
        "--configfile",
        ROOT / "config/paper.yaml",
    ]
    empty = {name: str(tmp_path / "empty") for name in ("ANALOGON_DATA", "HF_HOME")}
    printed = subprocess.check_output(
        [sys.executable, "-c", offline, *options], cwd=tmp_path, env=os.environ | empty, text=True
    )
    jobs = re.findall(r"rule (\w+):$.*?resources: (.*?)$", printed, re.MULTILINE | re.DOTALL)
    with_gpu = {rule for rule, request in jobs if " gpu=1" in request}
    assert with_gpu == {rule for rule, _ in jobs if rule.startswith("train")} | {"embed", "generate"}
    listed = Counter({"all": 1})
    for rule, count in re.findall(
        r"^\| `(\w+)`[^|]*\| (\d+) \|", (ROOT / "docs/cluster.md").read_text(), re.M
    ):
        listed[rule] += int(count)
    assert Counter(rule for rule, _ in jobs) == listed


@pytest.mark.parametrize("limit", [30, 200, 1440])
def test_a_job_of_many_slow_ranks_stays_within_the_time_limit(limit):
    slow = (first("rank"), Sizes(stored=10**10, analogies=10**6))
    one, many = (amounts([slow] * count, Site(max_runtime=10**6), 1)["runtime"] for count in (1, 16))
    assert 10 * one < many
    assert amounts([slow] * 16, Site(max_runtime=limit), 3)["runtime"] == limit
