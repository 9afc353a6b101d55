"""`guided:<model>`: a language model writes d, steered by the edit that turns a into b."""

from functools import cached_property
from pathlib import Path
from typing import Any

from analogon.digests import Local
from analogon.generators.local import Weighted
from analogon.generators.protocol import Generator
from analogon.kinds import Place, Source
lazy from analogon.generators.guided.generator import Guided
lazy from analogon.generators.guided.guide import Guide
lazy from analogon.models.language import load_language_model
lazy from analogon.models.placement import choose_device

# Raise it when the same model and guide would give other answers.
VERSION = "2"
WEIGHTS = Path(__file__).with_name("guide.safetensors")  # made by tools/fit_guide.py


class GuidedModel(Weighted):
    names = ("guided:MODEL",)
    tag, is_fitted = "guided-", True
    seconds = 0.2  # its search runs in Python

    @property
    def source(self) -> Source:
        return Source(self.model.partition(":")[2], self.revision, self.trusted)

    @cached_property
    def files(self) -> dict[str, Local]:
        return {"guide": Local.of(WEIGHTS)}

    def keyed(self) -> dict[str, Any]:
        shape = [] if self.precision == "float32" else ["batch_size"]
        return {"kind": "guided", "search": VERSION} | self.values("precision", *shape)

    def load(self, place: Place) -> Generator:
        device, precision = choose_device(place.device), self.precision or "float32"
        loaded = load_language_model(place.weights, device, precision, self.trusted)
        return Guided(*loaded, Guide.load(self.files["guide"].path), self.batch_size)

    def signature(self, place: Place) -> dict[str, Any]:
        return super().signature(place) | {"guide": f"{VERSION}@{self.files['guide'].digest[:8]}"}
