"""Running one function in several processes on this machine, under torchrun."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from analogon.errors import AnalogonError
from analogon.training.checkpoint import Interruption


def run_in_processes(function: str, argument: Any, count: int) -> Any:
    """What `module:function` returns for a JSON argument. All processes but one must return None."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "call").write_text(json.dumps([function, argument], default=str))
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        command = [*launcher, f"--nproc-per-node={count}", "-m", __name__, temporary]
        with (
            Interruption() as interruption,
            subprocess.Popen(command, stdout=2) as ranks,
            interruption.answered_by(ranks.terminate),
        ):
            ranks.wait()
        if (folder / "error").exists():
            raise AnalogonError((folder / "error").read_text(encoding="utf-8"))
        if ranks.returncode:
            raise AnalogonError(f"One of the {count} training processes failed. Its traceback is above.")
        return json.loads((folder / "result").read_text())


def _serve(folder: Path) -> None:
    function, argument = json.loads((folder / "call").read_text())
    try:
        result = resolve_name(function)(argument)
    except AnalogonError as error:
        (folder / "error").write_text(str(error), encoding="utf-8")
        raise SystemExit(1) from error
    if result is not None:
        (folder / "result").write_text(json.dumps(result))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
