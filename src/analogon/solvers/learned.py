"""The solvers that were trained: feedforward, Abelian, and the one inside an end-to-end model."""

from pathlib import Path

import numpy as np
import torch

from analogon.errors import AnalogonError
from analogon.models.onednn import OneDnnLinear
from analogon.models.placement import choose_device
from analogon.models.trained import require_card
from analogon.models.trained_solver import load_solver
from analogon.solvers.protocol import Premises, Probes, Solver, towards


def load(folder: Path, device: str = "auto") -> Solver:
    """cos(x, f(a, b, c)) for the f in `folder`."""
    card = require_card(folder, "a solver", "solver", "end-to-end")
    place = choose_device(device)
    module = load_solver(folder, card).to(place)

    @torch.inference_mode()
    def probe(premises: Premises) -> Probes:
        if (width := premises.vectors.shape[1]) != card["width"]:
            raise AnalogonError(
                f"The solver in {folder} was trained on vectors of width {card['width']}, not {width}. "
                "Use it with the encoder that it was trained for."
            )
        vectors = torch.tensor(premises.vectors, dtype=torch.float32, device=place)
        rows = torch.tensor(np.stack([premises.a, premises.b, premises.c], axis=1), device=place)
        with OneDnnLinear():
            return towards(module(vectors, rows).cpu().numpy(), np.arange(len(rows)))

    # An end-to-end model's solver was trained on pooled vectors as they come.
    return Solver(probe, batch=1024, raw=card["task"] == "end-to-end")
