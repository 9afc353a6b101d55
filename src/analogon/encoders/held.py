"""A transformer in memory, which may be in the middle of its training. It is run where it is, and left as it was."""

import json
import sys
from dataclasses import dataclass
from typing import Any, Self

from analogon.encoders.axes import Checkpoint
from analogon.encoders.prefixes import prescribed
from analogon.encoders.protocol import Encoder, keep_modes
from analogon.encoders.transformer import Transformer
from analogon.errors import AnalogonError
from analogon.kinds import Place


@dataclass(frozen=True)
class WithTokenizer:
    """Any model of transformers as an encoder. Its head is left out, and so is its decoder if it has an encoder."""

    model: Any
    tokenizer: Any


class Held(Transformer):
    names = ()

    @classmethod
    def adopts(cls, thing: object) -> bool:
        library = sys.modules.get("sentence_transformers")
        if library and type(thing) is library.SentenceTransformer:
            return hasattr(thing[0], "auto_model")  # type: ignore[index]
        return isinstance(thing, WithTokenizer)

    @property
    def source(self) -> None:
        return None

    def checkpoints(self) -> list[tuple[Checkpoint | None, Self]]:
        for name in self.changed("revision", "precision", "trusted"):
            raise AnalogonError(f"'{name}' has no effect on a model in memory. Save it, and give its folder.")
        return [(None, self)]

    def planned(self, device: str) -> tuple[Self, str]:
        return self, device

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | self.object_key

    def load(self, place: Place) -> Encoder:
        keep_modes(self._whole, place.after)
        return super().load(place)

    def signature(self, place: Place) -> dict[str, str]:
        is_own = self._pools_itself(place)
        parts = {"encoder": f"object({type(self._whole).__name__})"}
        parts["pooling"] = "own" if is_own else self.pooling[0].replace("auto", "mean")
        return parts | ({} if (prompt := self._prompt(place)) is None else {"prompt": json.dumps(prompt)})

    @property
    def _whole(self) -> Any:
        return self._object.model if isinstance(self._object, WithTokenizer) else self._object

    def _prompt(self, place: Place) -> str | None:
        if self.prompt is None and self._pools_itself(place):
            return self._object.prompts.get(self._object.default_prompt_name) or None
        return self.prompt

    def _config(self) -> dict[str, Any]:
        return self._plain(Place()).config.to_dict()

    def _pools_itself(self, place: Place) -> bool:
        return self.pooling == ["auto"] and not isinstance(self._object, WithTokenizer)

    def _prefix_advice(self, place: Place) -> str | None:
        """It is not applied, since the model may have been trained further without it."""
        prefix = self._prompt(place) is None and prescribed(self._plain(place).config.name_or_path)
        return f"the makers of the model that it was loaded from prescribe {prefix!r}" if prefix else None

    def _sentence_transformer(self, place: Place) -> Any:
        return self._object

    def _plain(self, place: Place) -> Any:
        model = self._whole if isinstance(self._object, WithTokenizer) else self._object[0].auto_model
        model = model.get_base_model() if hasattr(model, "get_base_model") else model  # within PEFT's wrapper
        return model.get_encoder() if model.config.is_encoder_decoder else model.base_model

    def _tokenizer(self, place: Place) -> Any:
        return self._object.tokenizer
