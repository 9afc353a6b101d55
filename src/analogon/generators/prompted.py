"""A language model that is shown worked examples and then asked (section 4 of the SATS paper)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from analogon.errors import AnalogonError
from analogon.generators.decoding import Decoder, Request, Sampling
from analogon.generators.prompt import BLANK_LINE, fill
from analogon.generators.protocol import Output, Premises
from analogon.models.language import as_text, decode_tokens, marked_ids, round_trip

# For models, such as T5, that state no limit: attention grows with the square of the length.
LONGEST_PROMPT = 4096
# Some chat templates print the date, which would give other answers tomorrow.
_NOW = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_TODAY = date(2025, 1, 1)


@dataclass(frozen=True)
class Prompted:
    decoder: Decoder
    tokenizer: Any
    config: Any
    template: str
    sampling: Sampling
    max_new_tokens: int
    chat: bool

    @property
    def signature(self) -> dict[str, str]:
        return {"chat": "yes"} if self.chat else {}

    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        requests = [Request(self.prompt(each)) for each in premises]
        continues = not (self.chat or self.config.is_encoder_decoder)
        stop = self._reached_blank_line if continues else None
        completions = self.decoder.decode(requests, self.sampling, self.max_new_tokens, seed, stop)
        texts = [decode_tokens(self.tokenizer, completion.tokens) for completion in completions]
        return [
            Output(text.partition(BLANK_LINE)[0] if continues else text, completion.truncated)
            for text, completion in zip(texts, completions, strict=True)
        ]

    def round_trip(self, texts: Sequence[str]) -> list[str]:
        return round_trip(self.tokenizer, texts)

    def prompt(self, premises: Premises) -> list[int]:
        text = fill(self.template, Premises(*(as_text(self.tokenizer, premise) for premise in premises)))
        if self.chat:
            undated = _NOW.sub(
                lambda call: repr(_TODAY.strftime(call[2])), self.tokenizer.get_chat_template()
            )
            messages = [{"role": "user", "content": text}]
            text = self.tokenizer.apply_chat_template(
                messages, chat_template=undated, add_generation_prompt=True, tokenize=False
            )
        tokens = marked_ids(self.tokenizer, text, special=not self.chat)
        if len(tokens) > (room := self._room()):
            raise AnalogonError(
                f"The prompt for c = '{premises.c[:60]}' has {len(tokens)} tokens, and the model has room "
                f"for {room}. Shorten the premises or the prompt, or for a causal model 'max_new_tokens'."
            )
        return tokens

    def _room(self) -> int:
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        if not positions:
            return LONGEST_PROMPT
        return positions if self.config.is_encoder_decoder else max(0, positions - self.max_new_tokens)

    def _reached_blank_line(self, tokens: list[int]) -> bool:
        return BLANK_LINE in decode_tokens(self.tokenizer, tokens[-len(BLANK_LINE) :])


def uses_chat(tokenizer: Any, chat: bool | None) -> bool:
    """By default, a model that has a chat template is asked through it."""
    if chat and not tokenizer.chat_template:
        raise AnalogonError("The model has no chat template. Remove 'chat: true'.")
    return bool(tokenizer.chat_template) if chat is None else chat
