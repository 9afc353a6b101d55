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
from workflows import ROOT

from analogon.cluster.resources import Site, resources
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


def asked(folder, generator, site=SITE, device="auto", attempt=1, weights=1e9, analogies=80_000):
    """The request of a generator's first shard, once its inputs' manifests give these sizes."""
    sweep = {"datasets": ["starter"], "generators": ["G"]}
    config = {"results": str(folder), "device": device, "generators": {"G": generator}, "sweeps": [sweep]}
    rules = Rules(plan(parse_config(config)), ROOT, site=lambda: site)
    shard = rules.plan.cells[0].stage.inputs["shard0"]
    facts = {"data": {"texts": 3000, "words": 40_000, "analogies": analogies}, "model": {"bytes": weights}}
    for role, upstream in shard.inputs.items():
        rules.plan.store[upstream].path.mkdir(parents=True, exist_ok=True)
        (rules.plan.store[upstream].path / "manifest.json").write_text(
            json.dumps({"facts": facts[role], "sizes": {}})
        )
    wildcards = SimpleNamespace(artefact=shard.name.partition("/")[2])
    request = {
        name: ask(wildcards, attempt) if callable(ask) else ask
        for name, ask in rules.resources("generate").items()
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
    with pytest.raises(AnalogonError, match="meant to use a GPU"):
        build(tmp_path, packed([first("embed")]), gpus=1)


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
        config = yaml.safe_load(PAPER)
        config["generators"] |= yaml.safe_load(line)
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
def test_a_full_group_of_slow_ranks_stays_within_the_time_limit(limit):
    site, huge = Site(max_runtime=limit), Sizes(stored=10**10, analogies=10**6)
    each = resources(first("rank"), huge, site, attempt=3)["runtime"]
    assert limit / 2 < site.group_size * each <= limit
