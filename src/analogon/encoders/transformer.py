"""A Hugging Face model: with its own pooling if it is a sentence-transformers one, else mean-pooled."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import PositiveInt
lazy from sentence_transformers import SentenceTransformer

from analogon.encoders import axes
from analogon.encoders.axes import LAYER, ONE_OR_MORE, Checkpoint, Layers, Pooling, View
from analogon.encoders.prefixes import PROMPT, prescribed, saved_prompts
from analogon.encoders.protocol import Encoder, EncoderKind
from analogon.errors import AnalogonError, listed
from analogon.kinds import Place, Source
from analogon.models.hub import REVISION, TRUSTED
from analogon.models.trained import read_card
from analogon.notes import note
from analogon.settings import about
lazy from analogon.encoders import equal_length
lazy from analogon.encoders.equal_length import EqualLengthEncoder, MeanPooledEncoder, adapt
lazy from analogon.encoders.int8 import convert
lazy from analogon.encoders.layers import LayerEncoder
lazy from analogon.models.placement import choose_device, loading

BATCH_TOKENS = "Tokens a batch: 512 on a CPU and 32,768 on a GPU, where it is halved whenever memory runs out"


class Transformer(EncoderKind):
    """It may list many checkpoints, layers and poolings. A stage is given a copy that has one."""

    names: ClassVar[tuple[str, ...]] = ("a Hugging Face id or folder", "a pattern of checkpoint folders")
    patience = 3
    poolings = get_args(Pooling.__value__)
    revision: Annotated[list[str], ONE_OR_MORE] = about([], REVISION)
    layer: Layers = about([], LAYER)
    pooling: Annotated[list[Pooling], ONE_OR_MORE] = about(
        ["auto"], "auto is a model's own pooling, or else the mean", min_length=1
    )
    prompt: str | None = about(None, PROMPT)
    precision: Literal["float32", "int8"] = about("float32", "int8 runs on the CPU, faster and less exactly")
    trusted: bool = about(False, TRUSTED)
    batch_tokens: PositiveInt | None = about(None, BATCH_TOKENS)

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return True

    @property
    def source(self) -> Source | None:
        return Source(self.model, next(iter(self.revision), None), self.trusted)

    def checkpoints(self) -> list[tuple[Checkpoint | None, Self]]:
        return [
            (each, self.model_copy(update={"model": each.model, "revision": axes.several(each.revision)}))
            for each in axes.checkpoints(self.model, self.revision)
        ] or [(None, self)]

    def views(self, layers: Sequence[int | str], poolings: Sequence[str]) -> list[View]:
        layers = layers or self.layer
        depth = axes.depth_in(self._config()) if axes.needs_depth(layers) else 0
        numbers: Sequence[int | None] = axes.numbered(layers, depth) if layers else [None]
        return [View(n, pooling) for pooling in dict.fromkeys(poolings or self.pooling) for n in numbers]

    def pooled(self, pooling: str) -> Self:
        return self.model_copy(update={"pooling": [pooling], "layer": []})

    def planned(self, device: str) -> tuple[Self, str]:
        prompt = self.prompt
        if prompt is None and not saved_prompts(Path(self.model).expanduser())[1]:
            prompt = prescribed(self.model)
        return self.model_copy(update={"prompt": prompt}), "cpu" if self.precision == "int8" else device

    def keyed(self) -> dict[str, Any]:
        return {"pooling": self.pooling[0]} | self.values("prompt", *self.changed("precision"))

    def load(self, place: Place) -> Encoder:
        if self._pools_itself(place):
            model = self._sentence_transformer(place)
            encoder, model = adapt(model, self.prompt, self.batch_tokens), model[0]
        else:
            model = self._plain(place)
            encoder = MeanPooledEncoder(model, self._tokenizer(place), self.prompt or "", self.batch_tokens)
        if self.precision == "int8":
            convert(model, _holding_a_transformer(encoder, "precision").encode)
        if advice := self._prefix_advice(place):
            note(f"No prefix is put before the texts, though {advice}. Set 'prompt' to use one.")
        return encoder

    def passes(self, place: Place, views: Sequence[View], texts: list[str]) -> list[LayerEncoder]:
        """One, unless a model's own pooling comes with a prompt or a length limit that changes these texts."""
        own = [view for view in views if view.pooling == "auto"]
        others = [view for view in views if view not in own]
        base = _holding_a_transformer(self.pooled("auto" if own else "mean").load(place), "layer")
        if own and others and self._pools_itself(place):
            plain = MeanPooledEncoder(
                base.backbone, self._tokenizer(place), self.prompt or "", self.batch_tokens
            )
            if plain.tokens(texts) != base.tokens(texts):
                return [LayerEncoder(base, own, place.after), LayerEncoder(plain, others, place.after)]
        return [LayerEncoder(base, views, place.after)]

    def signature(self, place: Place) -> dict[str, str]:
        pooling = "own" if self._pools_itself(place) else self.pooling[0].replace("auto", "mean")
        parts = {"encoder": place.identity, "pooling": pooling}
        prompt = saved_prompts(place.weights)[1] if self.prompt is None and pooling == "own" else self.prompt
        parts |= {} if prompt is None else {"prompt": json.dumps(prompt)}
        parts |= (read_card(place.weights) or {}).get("signature", {})
        return parts | ({"encoder_precision": self.precision} if self.changed("precision") else {})

    def _config(self) -> dict[str, Any]:
        assert self.source
        return axes.config_of(self.source)

    def _pools_itself(self, place: Place) -> bool:
        return self.pooling == ["auto"] and (place.weights / "modules.json").exists()

    def _prefix_advice(self, place: Place) -> str | None:
        prompts, default = saved_prompts(place.weights)
        unused = prompts and self.prompt is None and not (default and self._pools_itself(place))
        return f"the model comes with {listed(list(dict.fromkeys(prompts.values())))}" if unused else None

    def _sentence_transformer(self, place: Place) -> Any:
        device = choose_device(place.device)
        with loading(place.weights, self.trusted):
            placed = {"dtype": "float32", "device_map": device}
            model = SentenceTransformer(
                str(place.weights), trust_remote_code=self.trusted, model_kwargs=placed
            )
            return model.to(device)  # the layers that follow the transformer

    def _plain(self, place: Place) -> Any:
        device = choose_device(place.device)
        with loading(place.weights, self.trusted):
            return equal_length.load_plain(place.weights, self.trusted, device)

    def _tokenizer(self, place: Place) -> Any:
        with loading(place.weights, self.trusted):
            return equal_length.load_tokenizer(place.weights, self.trusted)


def _holding_a_transformer(encoder: Encoder, setting: str) -> EqualLengthEncoder:
    if not isinstance(encoder, EqualLengthEncoder):
        raise AnalogonError(f"'{setting}' is for transformers, and this model holds none.")
    return encoder
