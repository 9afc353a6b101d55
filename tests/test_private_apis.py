"""Each private name of a library is used in one file, under an upper bound, and still does what is expected."""

import tomllib

import pytest
import torch
from accelerate import Accelerator, cpu_offload
from accelerate.state import AcceleratorState
from workflows import ROOT

from analogon.models import onednn
from analogon.models.threads import is_dispatched
from analogon.training.loop import _accelerator
from analogon.training.task import Schedule

# Those without a test here have one elsewhere: encoders/test_int8.py, models/test_sharding.py, cluster/test_slurm.py.
USES = [
    ("torch", "torch.ops.mkldnn", "src/analogon/models/onednn.py"),
    ("torch", "torch.ops.onednn", "src/analogon/encoders/int8.py"),
    ("accelerate", "_shared_state", "src/analogon/training/loop.py"),
    ("accelerate", "_hf_hook", "src/analogon/models/threads.py"),
    ("deepspeed", "__compatible_ops__", "src/analogon/models/sharding.py"),
    ("torch", "torch._foreach", "src/analogon/training/adafactor.py"),
    ("snakemake", "workflow.remote_exec", "workflow/rules/common.smk"),
    ("snakemake", "snakemake.cli", "src/analogon/cluster/launch.py"),
]


@pytest.mark.parametrize(("library", "name", "file"), USES)
def test_a_private_name_stands_in_one_file_under_a_bound(library, name, file):
    sources = [*ROOT.glob("src/**/*.py"), *ROOT.glob("workflow/*/*.*")]
    assert [path for path in sources if name in path.read_text()] == [ROOT / file]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["deepspeed"]]
    (requirement,) = (each for each in required if each.startswith(f"{library}>="))
    assert ",<" in requirement


def test_onednn_gives_the_plain_products():
    x, weight, bias = torch.randn(3, 8), torch.randn(5, 8), torch.randn(5)
    with torch.inference_mode():
        torch.testing.assert_close(onednn.linear(x, weight, bias), x @ weight.T + bias)
        torch.testing.assert_close(onednn.packed(weight)(x), x @ weight.T)


def test_an_offloaded_module_is_told_from_a_plain_one():
    assert not is_dispatched(torch.nn.Linear(2, 2))
    assert is_dispatched(cpu_offload(torch.nn.Linear(2, 2), torch.device("cpu")))


def test_training_has_a_precision_of_its_own_and_leaves_the_callers():
    with _accelerator(Schedule(1, 1, 1, None, 1, 0), torch.device("cpu")):
        Accelerator(cpu=True)
        with _accelerator(Schedule(1, 1, 1, None, 1, 0, "bfloat16"), torch.device("cpu")) as inner:
            assert inner.mixed_precision == "bf16"
        assert AcceleratorState().mixed_precision == "no"
