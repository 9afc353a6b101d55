"""The solvers that are trained: feedforward, Abelian, and the one inside an end-to-end model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch

from analogon.errors import AnalogonError
from analogon.kinds import Place, Source
from analogon.models.recipes import SolverTraining
from analogon.models.trained import require_card
from analogon.settings import about
from analogon.solvers.protocol import Premises, Probes, Solver, SolverKind, towards
lazy from analogon.models.onednn import OneDnnLinear
lazy from analogon.models.trained_solver import load_solver


class TrainedSolver(SolverKind):
    """cos(x, f(a, b, c)) for the f in a folder."""

    names = ("a trained solver's folder",)
    patience = 2

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return Path(name).is_dir()

    @property
    def source(self) -> Source:
        return Source(self.method)

    def keyed(self) -> dict[str, Any]:
        return {}

    def load(self, place: Place) -> Solver:
        card = require_card(place.weights, "a solver", "solver", "end-to-end")
        module = load_solver(place.weights, card)

        def probe(premises: Premises) -> Probes:
            if (width := premises.vectors.shape[1]) != card["width"]:
                raise AnalogonError(
                    f"The solver in {place.weights} was trained on vectors of width {card['width']}, not {width}. "
                    "Use it with the encoder that it was trained for."
                )
            rows = torch.tensor(np.stack([premises.a, premises.b, premises.c], axis=1))
            with torch.inference_mode(), OneDnnLinear():
                found = module(torch.tensor(premises.vectors, dtype=torch.float32), rows)
            return towards(found.numpy(), np.arange(len(rows)))

        # An end-to-end model's solver was trained on pooled vectors as they come.
        return Solver(probe, batch=1024, raw=card["task"] == "end-to-end")

    def signature(self, place: Place) -> dict[str, str]:
        card = require_card(place.weights, "a solver", "solver", "end-to-end")
        return card["signature"] | {"solver": f"{card['solver']},{place.identity}"}


class Learned(SolverKind):
    """It is trained for each encoder, and then serves as a `TrainedSolver`."""

    names = ("feedforward", "abelian")
    training: SolverTraining = about(SolverTraining.model_construct(), "See [Training](#training)")

    @property
    def recipe(self) -> SolverTraining:
        return self.training
