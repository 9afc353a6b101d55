"""The choice whose sentence a language model finds least surprising (Ushio et al. 2021)."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from analogon.kinds import Place
from analogon.notes import note
from analogon.scorers.protocol import Asked, Loaded, Raw, Scorer
lazy from analogon.models.placement import choose_device
lazy from analogon.scorers.losses import load_losses


class Perplexity(Loaded):
    names = ("a Hugging Face id or folder",)
    offers, lowest_wins = "perplexity", True
    patience = 3

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return True

    def planned(self, device: str) -> tuple[Self, str]:
        """Choices are often closer than half precision can tell, so no device changes the default."""
        return self.model_copy(update={"precision": self.precision or "float32"}), device

    def keyed(self) -> dict[str, Any]:
        return {"method": self.offers, "precision": self.precision}

    def tokens(self, choices: float, length: float) -> float:
        """A masked model reads a text once for each of its tokens."""
        return choices * (length + 8) ** 2

    def load(self, place: Place) -> Scorer:
        return load_losses(
            place.weights, choose_device(place.device), self.precision or "float32", self.trusted
        )

    def signature(self, place: Place) -> dict[str, Any]:
        return {"model": place.identity} | self.keyed()

    @classmethod
    def scores(cls, questions: Sequence[Asked], raws: Sequence[Raw]) -> list[list[float]]:
        if count := sum(raw["unknown"] for raw in raws):
            note(f"{count:,} of {len(raws):,} questions hold text that the model reads as its unknown token.")
        return super().scores(questions, raws)
