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
import yaml

from analogon.errors import AnalogonError
from analogon.pipeline.config import parse_config
from analogon.pipeline.plan import plan
from analogon.pipeline.preflight import preflight
from analogon.pipeline.store import Store

_PACKAGE = Path(__file__).parent
# A wheel carries the workflow inside the package; a clone has it at the top.
WORKFLOW = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def run(config: str | os.PathLike[str] | None = None, options: Sequence[str] = ()) -> pa.Table:
    """Run a config's sweeps through Snakemake, and return the rows of all its cells.

    The default is config/config.yaml in the working folder if there is one, else the starter sweep.
    """
    folder = launch(config, options)
    files = [folder / f"{kind}.parquet" for kind in ("retrieval", "pcs", "generation")] if folder else []
    tables = [pq.ParquetFile(file).read() for file in files if file.exists()]
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})


def launch(config: str | os.PathLike[str] | None, options: Sequence[str]) -> Path | None:
    """Run Snakemake, and return the run's folder if it is now up to date."""
    from snakemake.cli import parse_args
    from snakemake.cli import parse_config as parse_overrides
    from snakemake.utils import update_config

    command = ["--snakefile", str(WORKFLOW / "Snakefile"), *options]
    _, given = parse_args(command)
    default = next(
        path for path in (Path("config/config.yaml"), WORKFLOW / "config/config.yaml") if path.exists()
    )
    files = [*([Path(config)] if config else []), *map(Path, given.configfile or [])] or [default]
    raw: dict[str, Any] = {}
    for layer in (*map(_read_yaml, files), parse_overrides(given.config)):
        update_config(raw, layer)
    checked = parse_config(raw)

    here = Path(given.directory or ".").absolute()
    if given.directory is None and not given.dryrun:  # else the Snakefile makes these checks, in more words
        preflight([cell.artefact for cell in plan(checked).cells], Store(Path(checked.results).expanduser()))
    command += ["--configfile", *(str(file.absolute()) for file in files), "--keep-going"]
    command += [] if given.cores or given.jobs else ["--cores", "all"]
    command += [] if given.quiet is not None or given.dryrun else ["--quiet", "rules", "host", "reason"]
    if subprocess.run([sys.executable, "-m", "snakemake", *command], check=False).returncode:
        raise AnalogonError("The run did not finish; the cause is above. Finished results are kept.")
    folder = here / Path(checked.results).expanduser() / "runs" / checked.name
    return None if given.dryrun or given.targets or given.until or not folder.is_dir() else folder


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise AnalogonError(f"Cannot read the config {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise AnalogonError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise AnalogonError(f"{path} is not a config: it needs keys such as 'name' and 'sweeps'.")
    return content


def init(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write a commented config and a SLURM profile to edit. No file is overwritten."""
    sources = {"config/config.yaml": "config/config.yaml", "config/paper.yaml": "config/paper.yaml"}
    sources |= {"config/README.md": "config/README.md"}
    sources |= {
        f"slurm/{file.name}": f"profiles/slurm/{file.name}"
        for file in (WORKFLOW / "profiles/slurm").iterdir()
    }
    if taken := [str(Path(folder, name)) for name in sources if Path(folder, name).exists()]:
        raise AnalogonError(
            f"Nothing was written, because these exist: {', '.join(taken)}. Use another folder."
        )
    try:
        for name, source in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(WORKFLOW / source, Path(folder, name))
    except OSError as error:
        raise AnalogonError(f"Cannot write {error.filename}: {error.strerror}.") from error
    return [Path(folder, name) for name in sources]
