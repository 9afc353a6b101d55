"""A language model that is shown worked examples and then asked (section 4 of the SATS paper)."""

import re
import uuid
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator

from analogon.errors import AnalogonError
from analogon.generators.local import Decoded
from analogon.generators.prompt import BLANK_LINE, Prompting, Sort
from analogon.generators.protocol import Output, Premises, Shown, Stream, Streaming
from analogon.kinds import Place
from analogon.settings import about
lazy from analogon.generators.decoding import Decoder, Request
lazy from analogon.generators.ranks import RankStepper
lazy from analogon.models import sharding
lazy from analogon.models.language import as_text, decode_tokens, load_language_model, marked_ids, round_trip
lazy from analogon.models.placement import choose_device

# For models, such as T5, that state no limit: attention grows with the square of the length.
LONGEST_PROMPT = 4096
# Some chat templates print the date, which would give other answers tomorrow.
_NOW = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_TODAY = date(2025, 1, 1)


class PromptedModel(Decoded, Prompting):
    names = ("a Hugging Face id or folder",)
    patience = 3
    placement: Literal["single", "device_map", "deepspeed"] = about("single", "How a large model is spread")
    gpus: PositiveInt = about(1, "Of one job; with deepspeed, its ranks")
    max_memory: dict[Literal["gpu", "cpu"], str] = about({}, "For device_map: `{gpu: 16GiB, cpu: 60GiB}`")

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return True

    @model_validator(mode="after")
    def _can_be_placed(self) -> Self:
        if self.gpus > 1 and self.placement == "single":
            raise ValueError("'gpus' above 1 needs 'placement' device_map or deepspeed. Or use 'shards'")
        if self.max_memory and self.placement != "device_map":
            raise ValueError("'max_memory' needs 'placement: device_map'")
        if self.precision == "4bit" and self.ranks:
            raise ValueError("DeepSpeed cannot shard 4-bit weights. Use 'placement: device_map', or bfloat16")
        return self

    @property
    def processors(self) -> int:
        return self.gpus

    @property
    def ranks(self) -> int:
        return self.gpus if self.placement == "deepspeed" else 0

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"kind": "prompted"} | self.asking()

    def load(self, place: Place) -> Prompted:
        named = place.weights, choose_device(place.device), self.precision or "float32", self.trusted
        if self.ranks:
            model, tokenizer = sharding.load_across_ranks(*named, ranks=self.ranks)
        else:
            offload, spreads = place.work / f"offload-{uuid.uuid4().hex}", self.placement == "device_map"
            spread = sharding.device_map(named[1], self.gpus, self.max_memory, offload) if spreads else None
            model, tokenizer = load_language_model(*named, placement=spread)
        suited = self.suited(sort := Sort.of(place.weights, self.chat))
        if (
            sort in (Sort.CHAT, Sort.REASONING)
            and not self.max_new_tokens
            and (positions := _positions(model))
        ):
            suited = suited.model_copy(update={"max_new_tokens": min(suited.limit, positions // 2)})
        asker = Prompted(suited, model, tokenizer, reasons=sort is Sort.REASONING)
        asker.signature |= suited.signature(place)
        return asker


def _positions(model: Any) -> int | None:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


class Prompted(Streaming):
    def __init__(self, kind: PromptedModel, model: Any, tokenizer: Any, reasons: bool = False) -> None:
        if kind.chat and not tokenizer.chat_template:
            raise AnalogonError("The model has no chat template. Remove 'chat: true'.")
        self.kind, self.config, self.tokenizer = kind, model.config, tokenizer
        self.decoder = Decoder(model, kind.batch_size, RankStepper(model) if kind.ranks else None)
        self.reasons, self.positions = reasons, _positions(model)
        self.chunks_at_once = self.decoder.chunks_at_once
        self.chat = bool(tokenizer.chat_template) and kind.chat is not False
        self.signature: dict[str, Any] = {"chat": "yes"} if self.chat else {}
        # The user gives the instruction, and the reply is begun with the arrows. That leaves no room to reason.
        self.begins = self.chat and kind.prompt == "arrow" and not reasons
        self.signature |= {"reply": "begun"} if self.begins else {}
        self.round_trip = partial(round_trip, tokenizer)

    def draw(self, premises: Sequence[Premises], streams: Sequence[Stream]) -> list[Output]:
        requests = [Request(self.prompt(each)) for each in premises]
        continues = (self.begins or not self.chat) and not self.config.is_encoder_decoder
        stop = self._has_stopped if continues else None
        completions = self.decoder.decode(requests, self.kind.sampling, self.kind.limit, streams, stop)
        return [
            Output(
                self._text(asked, each.tokens, continues), each.truncated, None, len(asked), len(each.tokens)
            )
            for asked, each in zip(requests, completions, strict=True)
        ]

    def _text(self, request: Request, tokens: list[int], continues: bool) -> str:
        if (
            self.reasons
        ):  # the marks around its reasoning may be control tokens, and the first may end the prompt
            opened = self.tokenizer.decode(request.tokens[-8:]).rstrip().endswith("<think>")
            return "<think>" * opened + self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        text = decode_tokens(self.tokenizer, tokens)
        return text.partition(self.kind.stop)[0] if continues else text

    def prompt(self, premises: Premises) -> list[int]:
        plain = partial(as_text, self.tokenizer)
        examples = ((plain(c), plain(d)) for c, d in getattr(premises, "examples", ()))
        text = self.kind.filled(Shown.of(map(plain, premises), examples))
        if self.chat:
            template = _NOW.sub(lambda now: repr(_TODAY.strftime(now[2])), self.tokenizer.get_chat_template())
            options = {"chat_template": template, "add_generation_prompt": True, "tokenize": False}
            text, begun = text.split(BLANK_LINE, 1) if self.begins else (text, "")
            text = self.tokenizer.apply_chat_template([{"role": "user", "content": text}], **options) + begun
        tokens = marked_ids(self.tokenizer, text, special=not self.chat)
        if len(tokens) > (room := self._room()):
            raise AnalogonError(
                f"The prompt for c = '{premises.c[:60]}' has {len(tokens)} tokens, and the model has room "
                f"for {room}. Shorten the premises or the prompt, or for a causal model 'max_new_tokens'."
            )
        return tokens

    def _room(self) -> int:
        if not (positions := self.positions):
            return LONGEST_PROMPT
        return positions if self.config.is_encoder_decoder else max(0, positions - self.kind.limit)

    def _has_stopped(self, tokens: list[int]) -> bool:
        return self.kind.stop in decode_tokens(self.tokenizer, tokens[-len(self.kind.stop) :])
