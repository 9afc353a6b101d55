"""The guide: a small network that turns the evidence for each option into its chance."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.special import log_softmax

from analogon.generators.guided.evidence import table
from analogon.generators.guided.pieces import Floats


@dataclass(frozen=True)
class Guide:
    names: list[str]  # of the evidence that it weighs
    layers: list[Floats]  # each (inputs + 1, outputs), with the bias last

    def __call__(self, options: list[str], evidence: dict[str, Any]) -> Floats:
        """The log-probability of each option."""
        x = table(options, evidence, self.names)
        for n, layer in enumerate(self.layers):
            x = (x.clip(0) if n else x) @ layer[:-1] + layer[-1]
        return log_softmax(x[:, 0])

    def save(self, path: Path) -> None:
        layers = {str(n): np.ascontiguousarray(layer) for n, layer in enumerate(self.layers)}
        save_file(layers, path, {"names": " ".join(self.names)})

    @classmethod
    def load(cls, path: Path) -> Guide:
        with safe_open(path, "numpy") as file:
            layers = [file.get_tensor(str(n)) for n in range(len(file.keys()))]
            return cls(file.metadata()["names"].split(), layers)
