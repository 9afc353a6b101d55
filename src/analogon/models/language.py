"""Loading an encoder-decoder or causal language model, and going between its tokens and text."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
lazy from transformers import MODEL_FOR_MASKED_LM_MAPPING, BitsAndBytesConfig

from analogon.errors import AnalogonError
from analogon.models.hub import read_config
from analogon.models.placement import loading

# A Unicode noncharacter, which is set aside for a program's own use. No token reaches across it.
_CUT = "\ufdd0"


def load_language_model(
    folder: Path,
    device: torch.device,
    precision: str = "float32",
    trusted: bool = False,
    placement: Mapping[str, Any] | None = None,
) -> tuple[Any, Any]:
    """The model and its tokenizer. `placement`, arguments of `from_pretrained`, stands in for `device`."""
    read_config(folder)
    options = {"dtype": dtype_of(precision), **({"device_map": device} if placement is None else placement)}
    if precision == "4bit":
        options["quantization_config"] = _four_bits()
    with loading(folder, trusted):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
        if _masked(config) and not (config.is_encoder_decoder or getattr(config, "is_decoder", False)):
            raise AnalogonError(
                f"The model in {folder} is an encoder ({config.model_type}), which writes no text. Use it "
                "with `analogon retrieve`, or name an encoder-decoder, causal or chat model."
            )
        kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        options |= {"trust_remote_code": trusted, "output_loading_info": True}
        model, report = kind.from_pretrained(folder, **options)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trusted)
    if missing := sorted(report["missing_keys"]):
        raise AnalogonError(
            f"The model in {folder} lacks {len(missing)} of the weights that generation needs, such as "
            f"{missing[0]}. Name a model that was saved with its decoder and output layer."
        )
    return model, tokenizer


def dtype_of(precision: str) -> torch.dtype:
    """The type in which a model computes."""
    return torch.bfloat16 if precision == "4bit" else getattr(torch, precision)


def _masked(config: Any) -> bool:
    return type(config) in MODEL_FOR_MASKED_LM_MAPPING


def _four_bits() -> Any:
    if find_spec("bitsandbytes") is None:
        raise AnalogonError("'precision: 4bit' needs bitsandbytes. Run `pip install 'analogon[4bit]'`.")
    return BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_compute_dtype=dtype_of("4bit"))


def as_text(tokenizer: Any, text: str) -> str:
    """`text`, marked so that `marked_ids` reads no control token, such as </s>, out of it."""
    return _controls(tokenizer).sub(lambda token: token[0][0] + _CUT + token[0][1:], text)


def marked_ids(tokenizer: Any, text: str, special: bool) -> list[int]:
    """The tokens of a text with parts from `as_text`. With `special`, within its start and end tokens."""
    first, *rest = text.split(_CUT)
    encoded = tokenizer(first, add_special_tokens=special, return_special_tokens_mask=True, verbose=False)
    ids, added = list(encoded["input_ids"]), encoded["special_tokens_mask"]
    end = max((place + 1 for place, is_added in enumerate(added) if not is_added), default=0)
    ids[end:end] = [token for part in rest for token in tokenizer.encode(part, add_special_tokens=False)]
    return ids


def text_ids(tokenizer: Any, text: str) -> list[int]:
    """The tokens of a user's text, with no control token among them or around them."""
    return marked_ids(tokenizer, as_text(tokenizer, text), special=False)


def decode_tokens(tokenizer: Any, tokens: Sequence[int]) -> str:
    # Cleaning up would join "2000 ." into "2000.", and so lose answers that the model wrote exactly.
    return tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def round_trip(tokenizer: Any, texts: Sequence[str]) -> list[str]:
    """What a model would write if it gave exactly the tokens of each text."""
    return [decode_tokens(tokenizer, text_ids(tokenizer, text)) for text in texts]


@cache
def _controls(tokenizer: Any) -> re.Pattern[str]:
    tokens = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    return re.compile("|".join(map(re.escape, tokens)) or "(?!)")
