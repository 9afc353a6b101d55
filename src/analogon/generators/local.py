"""The settings that generators with a model on this machine share."""

from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from analogon.generators.protocol import GeneratorKind
from analogon.kinds import Place, Source
from analogon.models.hub import REVISION, TRUSTED
from analogon.settings import about
lazy from analogon.generators.sampling import Sampling


class Weighted(GeneratorKind):
    gpus_needed = 1
    revision: str | None = about(None, REVISION)
    trusted: bool = about(False, TRUSTED)
    precision: Literal["float32", "bfloat16", "float16", "4bit"] | None = about(
        None, "By default bfloat16 with device cuda, else float32. Flan-T5 can overflow in float16"
    )
    batch_size: PositiveInt | None = about(
        None, "Analogies at once: 128 for a T5, else 32 or 64; up to 1,024 on a GPU with room"
    )

    @property
    def source(self) -> Source:
        return Source(self.model, self.revision, self.trusted)

    def planned(self, device: str) -> tuple[Self, str]:
        precision = self.precision or ("bfloat16" if device == "cuda" else "float32")
        return self.model_copy(update={"precision": precision}), device

    def signature(self, place: Place) -> dict[str, Any]:
        return {"model": place.identity, "precision": self.precision}


class Drawing(GeneratorKind):
    greedy: bool | None = about(
        None, "Take the likeliest token, or else sample. By default, as suits the model"
    )
    temperature: PositiveFloat = about(1.0, "Of sampling")
    max_new_tokens: PositiveInt | None = about(None, "The length limit. By default, as suits the model")

    @model_validator(mode="after")
    def _draws(self) -> Self:
        if self.greedy and (idle := self.changed(*{"eta", "top_k", "temperature"} & self.model_fields_set)):
            raise ValueError(f"'{min(idle)}' has no effect with 'greedy'. Remove one of them")
        return self


class Decoded(Drawing, Weighted):
    eta: float | None = about(6e-4, "The paper's η-sampling. null turns it off", gt=0, lt=1)
    top_k: PositiveInt | None = about(50, "Sample among this many likeliest tokens. null turns it off")

    @property
    def sampling(self) -> Sampling:
        return Sampling(bool(self.greedy), self.eta, self.top_k, self.temperature)

    def keyed(self) -> dict[str, Any]:
        sampling = self.values(*["greedy"] if self.greedy else ["eta", "top_k", "temperature"])
        keyed = {"sampling": sampling, "precision": self.precision, "max_new_tokens": self.limit}
        if self.precision != "float32":  # where rounding, and with it some answers, follows the batch's shape
            placement = getattr(self, "placement", "single")
            keyed["running"] = self.values("batch_size") | {"placement": placement, "gpus": self.processors}
        return keyed

    def signature(self, place: Place) -> dict[str, Any]:
        return super().signature(place) | {"max_new_tokens": self.limit, "sampling": str(self.sampling)}
