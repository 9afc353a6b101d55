"""A Hugging Face model: with its own pooling if it is a sentence-transformers one, else mean-pooled."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import PositiveInt
lazy from sentence_transformers import SentenceTransformer

from analogon.encoders.protocol import Encoder, EncoderKind
from analogon.errors import AnalogonError
from analogon.kinds import Place, Source
from analogon.models.hub import REVISION, TRUSTED
from analogon.models.trained import read_card
from analogon.settings import about
lazy from analogon.encoders.equal_length import EqualLengthEncoder, MeanPooledEncoder, adapt, load_plain
lazy from analogon.encoders.int8 import convert
lazy from analogon.models.placement import choose_device, loading

BATCH_TOKENS = "Tokens a batch: 512 on a CPU and 32,768 on a GPU, where it is halved whenever memory runs out"


class Transformer(EncoderKind):
    names = ("a Hugging Face id or folder",)
    patience = 3
    revision: str | None = about(None, REVISION)
    pooling: Literal["auto", "mean"] = about("auto", "auto is a model's own pooling, or else the mean")
    prompt: str | None = about(None, "Put before every text, such as 'query: '. By default the model's own")
    precision: Literal["float32", "int8"] = about("float32", "int8 runs on the CPU, faster and less exactly")
    trusted: bool = about(False, TRUSTED)
    batch_tokens: PositiveInt | None = about(None, BATCH_TOKENS)

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return True

    @property
    def source(self) -> Source:
        return Source(self.model, self.revision, self.trusted)

    def planned(self, device: str) -> tuple[Self, str]:
        return self, "cpu" if self.precision == "int8" else device

    def keyed(self) -> dict[str, Any]:
        return self.values("pooling", "prompt", *self.changed("precision"))

    def load(self, place: Place) -> Encoder:
        folder, device = place.weights, choose_device(place.device)
        with loading(folder, self.trusted):
            if self._pools_itself(place):
                placed = {"dtype": "float32", "device_map": device}
                model = SentenceTransformer(str(folder), trust_remote_code=self.trusted, model_kwargs=placed)
                model.to(device)  # the layers that follow the transformer
                encoder, model = adapt(model, self.prompt, self.batch_tokens), model[0]
            else:
                model, tokenizer = load_plain(folder, self.trusted, device)
                encoder = MeanPooledEncoder(model, tokenizer, self.prompt or "", self.batch_tokens)
        if self.precision == "int8":
            if not isinstance(encoder, EqualLengthEncoder):
                raise AnalogonError(f"'precision' is for transformers, and the model in {folder} holds none.")
            convert(model, encoder.encode)
        return encoder

    def signature(self, place: Place) -> dict[str, str]:
        parts = {"encoder": place.identity, "pooling": "own" if self._pools_itself(place) else "mean"}
        parts |= {} if self.prompt is None else {"prompt": json.dumps(self.prompt)}
        parts |= (read_card(place.weights) or {}).get("signature", {})
        return parts | ({"encoder_precision": self.precision} if self.changed("precision") else {})

    def _pools_itself(self, place: Place) -> bool:
        return self.pooling == "auto" and (place.weights / "modules.json").exists()
