"""The conda environments in envs/."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from workflows import ROOT

import analogon
from analogon.cluster.rules import conda_python


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_an_environment_has_all_that_a_job_imports(name):
    *conda, pip = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"]
    listed = set(pip["pip"])
    assert f"python={(ROOT / '.python-version').read_text().strip()}" in conda
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {each for each in needed if not each.startswith(("snakemake", "typer"))} <= listed


def test_an_environments_python_sees_analogon_and_not_the_packages_beside_it(tmp_path):
    find = "from importlib.util import find_spec as f; print(f('analogon').origin, f('numpy'), sep='\\n')"
    printed = subprocess.check_output(
        [*conda_python(tmp_path), "-S", "-c", find],
        env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        text=True,
    )
    origin, numpy = printed.splitlines()
    assert Path(origin).samefile(analogon.__file__)
    assert numpy == "None"
