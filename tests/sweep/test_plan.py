import shutil
import subprocess
import sys
from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from workflows import ROOT

from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.store.stage import Stage
from analogon.sweep.plan import plan


def names(**config):
    return set(plan(parse_config(config)).stages)


def block(**more):
    return [{"datasets": ["starter"], "encoders": ["org/model"]} | more]


def test_ranks_fan_out_by_pool_and_cells_by_candidate_set():
    planned = names(sweeps=block(encoders=["org/one", "org/two"], solvers=["3cosadd", "3cosmul", "3cosavg"]))
    stages = Counter(name.partition("/")[0] for name in planned)
    models = Counter(data=1, distractors=1, fetch=2, embed=4, rank=12, cell=24, pcs=2)
    assert stages == models + Counter(embed=2, rank=2, cell=4)  # and the baseline that uses none


def test_labels_devices_and_memory_are_not_in_a_key():
    renamed = {"mine": {"model": "org/model", "batch_tokens": 7}}
    assert names(sweeps=block()) == names(
        name="other", device="cpu", encoders=renamed, sweeps=block(encoders=["mine"])
    )


@pytest.mark.parametrize(
    "change",
    [
        {"encoders": {"org/model": {"model": "org/model", "prompt": "query: "}}},
        {"encoders": {"org/model": {"model": "org/model", "revision": "v2"}}},
        {"encoders": {"org/model": {"model": "org/model", "pooling": "mean"}}},
        {"encoders": {"org/model": {"model": "org/model", "precision": "int8"}}},
        {"solvers": {"3cosmul": {"method": "3cosmul", "epsilon": 1e-6}}},
        {"distractors": {"seed": 1}},
    ],
)
def test_a_setting_that_changes_a_score_changes_its_key(change):
    sweeps = block(solvers=["3cosmul"], candidates=["both"], pcs=False)
    before, after = (
        plan(parse_config({"sweeps": sweeps} | each)).cells[0].stage.key for each in ({}, change)
    )
    assert before != after


def test_a_moved_folder_keeps_its_keys(pair_folder, tmp_path):
    moved = shutil.copytree(pair_folder, tmp_path / "elsewhere")
    assert names(sweeps=block(datasets=[str(pair_folder)])) == names(sweeps=block(datasets=[str(moved)]))


@given(st.text(), st.dictionaries(st.text(), st.integers() | st.text(), max_size=4))
def test_a_name_stays_in_its_stage_and_ignores_the_order_of_settings(slug, settings):
    class Any(Stage):
        folder = "embed"
        title: str
        settings: dict

        slug = property(lambda self: self.title)

    one, other = (Any(slug, each) for each in (settings, dict(reversed(settings.items()))))
    assert one.name == other.name
    assert set(one.name.removeprefix("embed/")) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sweeps": block(solver=["3cosadd"])}, r"unknown key 'sweeps\[0\].solver'. Did you mean 'solvers'"),
        ({"sweeps": block(candidates=["all"])}, "'neither', 'distractors', 'premises' or 'both'"),
        ({"sweeps": block(solvers=["3CosAdd"])}, "Unknown solver '3CosAdd'"),
        ({"sweeps": block(datasets=["sat"])}, "Did you mean 'sats'"),
        ({"sweeps": block(encoders=["./absent"])}, "Cannot find the model"),
        ({"sweeps": block(encoders=[])}, "nothing to run"),
        ({"sweeps": block(), "name": "../outside"}, "'name' may hold only"),
        ({"sweeps": block(), "solvers": {"x": {"method": "3cosadd", "scale": 3}}}, "'scale' has no effect"),
        ({"sweeps": block(), "distractors": {"neighbours": "org/model"}}, "word-vector file"),
        ({}, "'sweeps' is required"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(config, message):
    with pytest.raises(AnalogonError, match=message):
        names(**config)


@pytest.mark.parametrize("preset", ["config", "sats", "paper"])
def test_a_resolved_config_gives_the_same_run(preset):
    config = parse_config(yaml.safe_load((ROOT / f"config/{preset}.yaml").read_text()))
    assert names(**config.resolved()) == set(plan(config).stages)


def test_planning_tables_and_check_need_no_torch():
    program = f"""
import sys, yaml, analogon, analogon.cli, analogon.sweep.runs
from analogon.config.schema import parse_config
from analogon.sweep.plan import plan
plan(parse_config(yaml.safe_load(open({str(ROOT / "config/paper.yaml")!r}))))
analogon.check("starter")
print(sorted({{"torch", "transformers", "numba"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


@pytest.mark.parametrize("key", ["api_key", "api_key_env", "extra_body"])
def test_a_misplaced_secret_is_not_echoed(key):
    with pytest.raises(AnalogonError) as refusal:
        names(sweeps=block(), generators={"served": {"model": "openai:x", key: "sk-secret"}})
    assert key in str(refusal.value)
    assert "sk-secret" not in str(refusal.value)
