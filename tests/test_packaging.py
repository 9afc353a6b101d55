"""What a newcomer does: clone and `make run`, install the package, and follow the docs."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from workflows import ROOT

pytestmark = pytest.mark.wheel

# The commands that CI itself runs, or that these tests run by name.
RUN_ELSEWHERE = ("make test", "make run", "pip install .")


def shell(command, folder, clone):
    environment = os.environ | {
        "PATH": f"{clone / '.venv/bin'}{os.pathsep}{os.environ['PATH']}",
        "ANALOGON_RESULTS": str(clone / "results"),
    }
    done = subprocess.run(
        ["bash", "-ec", command], cwd=folder, env=environment, text=True, capture_output=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A fresh clone after `make run`. Its environment has the package's own dependencies and no others."""
    folder = tmp_path_factory.mktemp("newcomer") / "a clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    (folder / "printed").write_text(shell(f"make run PYTHON='{sys.executable}'", folder, folder))
    return folder


def run_in_an_empty_folder(folder, clone):
    """The clone's vectors and generations are copied in, since they take minutes to make."""
    for stage in ("embed", "generate", "rank"):
        shutil.copytree(clone / "results/store" / stage, folder / "results/store" / stage)
    assert "site-packages" in shell("python -c 'import analogon; print(analogon.__file__)'", folder, clone)
    printed = shell("analogon run", folder, clone)
    assert "MiniLM-L6" in (folder / "results/runs/starter/report.html").read_text()
    assert (clone / "results/runs/starter/summary.txt").read_text() in printed


def test_make_run_prints_the_tables_and_the_reports_path(clone):
    printed = (clone / "printed").read_text()
    for expected in ("Retrieval", "PCS", "copy-c", str(clone / "results/runs/starter/report.html")):
        assert expected in printed


def test_a_wheel_built_from_the_sdist_gives_the_report(clone, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", clone / "dist", clone], check=True)
    shell("pip install --no-deps --force-reinstall dist/*.whl", clone, clone)
    run_in_an_empty_folder(tmp_path, clone)


def test_an_install_from_a_git_url_gives_the_report(clone, tmp_path):
    shell(f"pip install --no-deps --force-reinstall git+{ROOT.as_uri()}", clone, clone)
    run_in_an_empty_folder(tmp_path, clone)


def test_every_command_of_the_readme_and_the_first_page_runs(clone, tmp_path):
    shell("pip install .", clone, clone)
    (tmp_path / "results").symlink_to(clone / "results")
    pages = "".join((clone / page).read_text() for page in ("README.md", "docs/getting-started.md"))
    lines = [
        line for block in re.findall(r"```sh\n(.*?)```", pages, re.DOTALL) for line in block.splitlines()
    ]
    commands = dict.fromkeys(line.partition("  #")[0].strip() for line in lines)
    assert len(commands) > 10
    for command in [each for each in commands if each not in RUN_ELSEWHERE]:
        assert shell(command, tmp_path, clone) or command.startswith("printf")
    (program,) = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    (tmp_path / "example.py").write_text(program)
    assert shell("python example.py", tmp_path, clone).split()[::4] == ["3cosadd", "nearest-c"]
