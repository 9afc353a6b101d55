"""Tiny random models, saved as users' models are. They need no network."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

WORDS = [f"w{number}" for number in range(120)]
_TOKENS = ["[PAD]", "[SEP]", "[CLS]", "[UNK]", "[MASK]", *WORDS]
_LAYERS = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
_T5 = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4, "dropout_rate": 0}
_T5 |= {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0}  # type: ignore[dict-item]
_KINDS = frozendict(
    bert=("BertConfig", "BertModel", _LAYERS),
    t5=("T5Config", "T5ForConditionalGeneration", _T5),
    llama=("LlamaConfig", "LlamaForCausalLM", _LAYERS | {"num_key_value_heads": 2}),
)


def made(kind: str) -> Any:
    """On the CPU, and the same each time. Its weights are large enough for its output to follow its input."""
    config, model, sizes = _KINDS[kind]
    tokens = {"vocab_size": len(_TOKENS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        built = getattr(transformers, model)(getattr(transformers, config)(**tokens, **sizes))
        for weight in (each for each in built.parameters() if each.ndim > 1):
            torch.nn.init.normal_(weight, std=0.15)
    return built.eval()


def saved(kind: str, within: Path) -> Path:
    if not (folder := within / kind).exists():
        transformers.utils.logging.disable_progress_bar()
        made(kind).save_pretrained(folder)
        transformers.BertTokenizer(vocab={token: n for n, token in enumerate(_TOKENS)}).save_pretrained(
            folder
        )
    return folder


def prompts(count: int) -> list[list[int]]:
    """Of many lengths, with one opening."""
    random = np.random.default_rng(0)
    return [
        [7, 9, 8, *random.integers(5, len(_TOKENS), random.integers(2, 24)).tolist()] for _ in range(count)
    ]


def texts(count: int) -> list[str]:
    return [" ".join(_TOKENS[token] for token in prompt) for prompt in prompts(count)]
