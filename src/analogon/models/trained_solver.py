"""Making, saving and loading the module that takes three vectors to a fourth."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from analogon.errors import AnalogonError
from analogon.models.abelian import Abelian, Offset
from analogon.models.feedforward import Feedforward

WEIGHTS = "solver.safetensors"


def new_solver(name: str, width: int, blocks: int) -> nn.Module:
    if name == "3cosadd":
        return Offset()
    return {"feedforward": Feedforward, "abelian": Abelian}[name](width, blocks)


def save_solver(solver: nn.Module, folder: Path) -> None:
    save_file({name: value.contiguous() for name, value in solver.state_dict().items()}, folder / WEIGHTS)


def load_solver(folder: Path, card: Mapping[str, Any]) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        solver = new_solver(card["solver"], card["width"], card["blocks"])
    try:
        solver.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, RuntimeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise AnalogonError(f"Cannot load {folder / WEIGHTS} ({cause}). Copy the folder again.") from error
    return solver.eval()
