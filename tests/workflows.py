"""Running the real workflow in a test's folder."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]


def snakemake(folder, config, *options, root=ROOT, python=sys.executable, succeeds=True):
    """The number of jobs of each rule that ran, and all that was printed."""
    (folder / "run.yaml").write_text(yaml.safe_dump(config))
    command = [
        python,
        "-m",
        "snakemake",
        "-s",
        root / "Snakefile",
        "--configfile",
        "run.yaml",
        "-c2",
        *options,
    ]
    done = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert (done.returncode == 0) == succeeds, done.stdout
    jobs = Counter(re.findall(r"^(?:local)?rule (\w+):$", done.stdout, re.MULTILINE))
    del jobs["all"]
    return dict(jobs), done.stdout
