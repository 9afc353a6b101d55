"""How long a large sweep takes to plan: Snakemake's dry run, from the command to its exit."""

import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import yaml

from analogon.cluster.launch import WORKFLOW
from analogon.evaluation.retrieval.outcomes import CANDIDATE_SETS
from benchmarks.measure import Result, timed

ENCODERS, SOLVERS = 50, 50
LIMIT = 30  # seconds


def run() -> list[Result]:
    solvers = {f"3cosmul-{n}": {"method": "3cosmul", "epsilon": n / 1000} for n in range(1, SOLVERS + 1)}
    encoders = [f"lab/encoder-{n}" for n in range(ENCODERS)]
    config = {
        "solvers": solvers,
        "sweeps": [
            {
                "datasets": ["starter"],
                "encoders": encoders,
                "solvers": [*solvers],
                "candidates": [*CANDIDATE_SETS],
            }
        ],
    }
    cells, results = ENCODERS * SOLVERS * len(CANDIDATE_SETS), []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(yaml.safe_dump(config))
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "--dry-run",
            "--quiet",
            "rules",
            "--configfile",
            "sweep.yaml",
        ]
        command += ["--snakefile", str(WORKFLOW / "Snakefile")]
        for where, options in {
            "one machine": [],
            "SLURM": ["--profile", str(WORKFLOW / "profiles/slurm")],
        }.items():
            dry_run = partial(subprocess.check_output, command + options, cwd=folder, text=True)
            seconds, printed = timed(dry_run)
            jobs = dict(re.findall(r"^(\w+) +(\d+)$", printed, re.MULTILINE))
            assert int(jobs["cell"]) == ENCODERS * SOLVERS, jobs
            work = f"Plan {cells:,} cells for {where}"
            results.append(Result(work, seconds, "limit", LIMIT, 1, f"{int(jobs['total']):,} jobs"))
    return results
