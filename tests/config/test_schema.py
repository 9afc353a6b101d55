"""One schema gives the config, the options, the keywords and the reference."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import write_reference
from workflows import ROOT

import analogon
from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.generators.registry import GENERATORS
from analogon.options import arguments
from analogon.sweep.plan import plan

IMPORTS = """
import numpy as np
from analogon.cli import main
from analogon.settings import about
from analogon.solvers.protocol import Premises, Probes, SolverKind, towards
"""


def test_the_reference_is_that_of_the_schema():
    page = write_reference.PAGE.read_text(encoding="utf-8")
    assert write_reference.written(page) == page, "run python tools/write_reference.py"


def test_the_solver_in_the_docs_needs_nothing_else_to_have_its_name_and_its_option(pair_folder, vector_file):
    (solver,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    asked = ["--solver=half-step", "--solver=3cosadd", "--step=1", "--candidates=both", "--json"]
    program = [sys.executable, "-c", f"{IMPORTS}\n{solver}\nmain()"]
    own, built_in, *_ = json.loads(
        subprocess.check_output([*program, "retrieve", pair_folder, "--encoder", vector_file, *asked])
    )
    assert "|solver:half-step,step=1.0|" in own["signature"]
    assert 0 < own["mrr"] == built_in["mrr"] < 1
    # No key follows code outside the package, so nothing of it is stored.
    assert not list(Path(os.environ["ANALOGON_RESULTS"]).glob("store/rank/half-step*"))


def test_an_option_goes_to_the_systems_that_have_it(command, pair_folder, vector_file):
    asked = ["--solver=calibrated", "--solver=3cosmul", "--no-offset", "--epsilon=0.5", "--json"]
    rows = command("retrieve", pair_folder, "--encoder", vector_file, *asked)
    assert [re.findall("solver:([^|]*)", row["signature"]) for row in rows[:2]] == [
        ["calibrated,closeness=0.5,whitening=0.125,offset=False"],
        ["3cosmul,epsilon=0.5"],
    ]


def test_null_turns_a_setting_off():
    given = {"generator": ["some/model"], "separator": "null", "top_k": "null", "eta": "0.1"}
    (generator,) = arguments("generate", given)["generator"]
    kind = GENERATORS.parse(generator)
    assert (kind.separator, kind.top_k, kind.eta) == (None, None, 0.1)


def test_word_vectors_that_are_not_here_are_still_word_vectors():
    config = {"encoders": {"far": {"model": "/data/cc.bin", "pooling": "fasttext"}}}
    plan(parse_config(config | {"sweeps": [{"datasets": ["starter"], "generators": ["copy-a"]}]}))
    with pytest.raises(AnalogonError, match="Cannot find the model"):
        plan(parse_config(config | {"sweeps": [{"datasets": ["starter"], "encoders": ["far"]}]}))


def test_a_misspelt_name_of_a_model_gets_its_right_one():
    with pytest.raises(AnalogonError, match="Did you mean 'model'"):
        parse_config({"encoders": {"e": {"modle": "x", "prompt": "y"}}})


def test_the_keywords_are_those_that_the_docs_list():
    page = (ROOT / "docs/own-models.md").read_text()
    for verb in ("retrieve", "pcs", "generate", "choose"):
        (listed,) = re.findall(rf"^\| `{verb}\(.*?\)` \| (.*) \|$", page, re.MULTILINE)
        taken = inspect.signature(getattr(analogon, verb)).parameters.values()
        assert {each.name for each in taken if each.kind is each.KEYWORD_ONLY} == set(
            re.findall(r"\w+", listed)
        )


def test_a_keyword_of_another_function_is_refused():
    with pytest.raises(AnalogonError, match="Unknown keyword 'oov'"):
        analogon.pcs("starter", "some/model", oov="miss")


def test_a_config_that_the_first_release_wrote_out_still_opens():
    """It gave every encoder and generator the keys of all kinds."""
    encoder = {"model": "json:loads", "revision": None, "pooling": "auto", "trusted": False, "options": {}}
    generator = {"model": "copy-a", "eta": 0.0006, "separator": "(FINAL ANSWER)", "retries": 6, "gpus": 1}
    sweep = {"datasets": ["starter"], "encoders": ["e"], "generators": [], "sample": None}
    config = parse_config({"encoders": {"e": encoder}, "generators": {"g": generator}, "sweeps": [sweep]})
    assert config.resolved()["generators"] == {"g": {"model": "copy-a", "shards": 1}}
