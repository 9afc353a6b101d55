"""Starting the packaged workflow from any folder."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy from snakemake.cli import parse_args
lazy from snakemake.cli import parse_config as parse_overrides
lazy from snakemake.utils import update_config

from analogon.config.schema import parse_config, read_config_file
from analogon.errors import AnalogonError
from analogon.imports import PACKAGE
from analogon.sweep.plan import plan
from analogon.sweep.preflight import preflight
from analogon.tasks.registry import TASKS

# A wheel carries the workflow inside the package; a clone has it at the top.
WORKFLOW = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]

# The store locks each artefact and publishes it whole, so a run that was killed needs no clearing up.
_DEFAULTS = ["--keep-going", "--nolock", "--rerun-incomplete", "--rerun-triggers=mtime", "--scheduler=greedy"]
# Snakemake answers Ctrl-C with a traceback until it has started.
_SNAKEMAKE = """
try:
    from snakemake.cli import main
    main()
except KeyboardInterrupt:
    raise SystemExit(130)
"""
_RUN_NO_JOB = ["dryrun", "dag", "rulegraph", "summary", "lint", "report", "unlock", "list_rules"]
_RUN_NO_JOB += ["conda_create_envs_only"]


def run(config: str | os.PathLike[str] | None = None, options: Sequence[str] = ()) -> pa.Table:
    """Run a config's sweeps through Snakemake, and return the rows of all its cells.

    The default is config/config.yaml in the working folder if there is one, else the starter sweep.
    """
    folder = launch(config, options)
    files = [folder / f"{task.name}.parquet" for task in TASKS] if folder else []
    tables = [pq.ParquetFile(file).read() for file in files if file.exists()]
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})


def launch(config: str | os.PathLike[str] | None, options: Sequence[str]) -> Path | None:
    """Run Snakemake, and return the run's folder if it is now up to date."""
    command = ["--snakefile", str(WORKFLOW / "Snakefile"), *options]
    try:
        _, given = parse_args(command)
    except SystemExit as stop:
        if not stop.code:
            raise
        advice = " `analogon init` writes the profile 'slurm'." if "slurm" in options else ""
        raise AnalogonError(f"Snakemake refused these options; the cause is above.{advice}") from None
    default = next(filter(Path.exists, (Path("config/config.yaml"), WORKFLOW / "config/config.yaml")))
    files = [*([Path(config)] if config else []), *map(Path, given.configfile or [])] or [default]
    raw: dict[str, Any] = {}
    for layer in (*map(read_config_file, files), parse_overrides(given.config)):
        update_config(raw, layer)
    checked = parse_config(raw)

    runs_jobs = not any(getattr(given, name) for name in _RUN_NO_JOB)
    if given.directory is None and runs_jobs:  # else the Snakefile makes these checks, in more words
        planned = plan(checked)
        preflight([cell.stage for cell in planned.cells], planned.store)
    # Of two values for an option, Snakemake takes the later, so the user's win. A profile's would lose.
    defaults = [] if given.profile else _DEFAULTS
    defaults = defaults + (["--quiet", "rules", "host", "reason"] if runs_jobs else [])
    defaults += [] if given.cores or given.jobs else ["--cores", "all"]
    command = [*defaults, *command, "--configfile", *(str(file.absolute()) for file in files)]
    if snakemake(command):
        raise AnalogonError("The run did not finish; the cause is above. Finished results are kept.")
    folder = Path(given.directory or ".", Path(checked.results).expanduser(), "runs", checked.name).absolute()
    whole = runs_jobs and not (given.targets or given.until or given.omit_from)
    return folder if whole and folder.is_dir() else None


def snakemake(options: Sequence[str]) -> int:
    # With -P, no file of the working folder stands in for a library.
    with subprocess.Popen([sys.executable, "-P", "-c", _SNAKEMAKE, *options]) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.wait()  # it cancels its jobs
            raise


def init(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write a commented config and a SLURM profile to edit. No file is overwritten."""
    sources = {"config/config.yaml": "config/config.yaml", "config/paper.yaml": "config/paper.yaml"}
    sources |= {"config/README.md": "config/README.md"}
    sources |= {f"slurm/{f.name}": f"profiles/slurm/{f.name}" for f in WORKFLOW.glob("profiles/slurm/*")}
    if taken := [str(Path(folder, name)) for name in sources if Path(folder, name).exists()]:
        raise AnalogonError(f"Nothing was written, because these exist: {', '.join(taken)}.")
    try:
        for name, source in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(WORKFLOW / source, Path(folder, name))
    except OSError as error:
        raise AnalogonError(f"Cannot write {error.filename}: {error.strerror}.") from error
    return [Path(folder, name) for name in sources]
