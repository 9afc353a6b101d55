"""Running one function in several processes on this machine, under torchrun."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

from analogon.errors import AnalogonError
from analogon.training.checkpoint import Interruption


def run_in_processes[T](work: Callable[[], T], count: int) -> T:
    """What `work`, which must pickle, returns in the first process."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "call").write_bytes(pickle.dumps(work))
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
        return pickle.loads((folder / "result").read_bytes())


def _serve(folder: Path) -> None:
    try:
        result = pickle.loads((folder / "call").read_bytes())()
    except AnalogonError as error:
        (folder / "error").write_text(str(error), encoding="utf-8")
        raise SystemExit(1) from error
    if os.environ["RANK"] == "0":
        (folder / "result").write_bytes(pickle.dumps(result))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
