"""Running T5 on rows of very different lengths, in groups that need little padding."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer
from transformers.activations import NewGELUActivation

from analogon.errors import AnalogonError
from analogon.models.hub import read_config
from analogon.models.language import load_language_model, text_ids
from analogon.models.placement import loading

type Tokens = Sequence[int]

SEPARATOR = "<extra_id_0>"


def load_tokenizer(folder: Path) -> Any:
    if (kind := read_config(folder).get("model_type")) != "t5":
        raise AnalogonError(f"{folder} holds a '{kind}' model. Training needs a T5, such as Flan-T5.")
    with loading(folder):
        tokenizer = AutoTokenizer.from_pretrained(folder)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1 or SEPARATOR not in tokenizer.all_special_tokens:
        raise AnalogonError(f"{folder} holds no T5 tokenizer. Save it there with save_pretrained().")
    return tokenizer


def load_t5(folder: Path, precision: str = "float32") -> tuple[Any, Any]:
    """The model in `folder`, on the CPU, and its tokenizer. A later cast to float16 would overflow."""
    tokenizer = load_tokenizer(folder)
    t5, _ = load_language_model(folder, torch.device("cpu"), precision)
    for module in list(t5.modules()):
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = nn.GELU(approximate="tanh")  # the same function, in one pass where that takes eight
    return t5, tokenizer


def tokenize(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Each text's tokens, and then the end token."""
    return [[*text_ids(tokenizer, text), tokenizer.eos_token_id] for text in texts]


def separated(tokenizer: Any, text: Tokens) -> list[int]:
    """A text with the separator for its end token. Seq2Seq reads a so before b, and c so before d."""
    return [*text[:-1], tokenizer.convert_tokens_to_ids(SEPARATOR)]


def length_groups(lengths: Sequence[int], overhead: int) -> list[list[int]]:
    """The groups of rows that cost least, where a group costs its padded tokens and `overhead` more."""
    order = np.argsort(lengths, kind="stable")
    cost = np.zeros(len(order) + 1, dtype=np.int64)  # of the shortest n rows
    starts = [0]  # of the last group of those rows
    for end, row in enumerate(order, start=1):
        options = cost[:end] + np.arange(end, 0, -1) * lengths[row] + overhead
        starts.append(int(options.argmin()))
        cost[end] = options.min()
    groups, end = [], len(order)
    while end:
        groups.append(order[starts[end] : end].tolist())
        end = starts[end]
    return groups


def encode(t5: Any, rows: Sequence[Tokens]) -> list[Tensor]:
    """The encoder's (tokens, width) states for each row. Equal rows are encoded once."""
    unique = list(dict.fromkeys(map(tuple, rows)))
    states = dict(zip(unique, _run(t5.encoder, unique), strict=True))
    return [states[tuple(row)] for row in rows]


def answer_loss(t5: Any, memories: Sequence[Tensor], prefixes: Sequence, answers: Sequence[Tokens]) -> Tensor:
    """The summed negative log-likelihood of each answer's tokens, given its memory and its prefix."""
    start = t5.config.decoder_start_token_id
    rows = [[start, *prefix, *answer[:-1]] for prefix, answer in zip(prefixes, answers, strict=True)]
    states = _run(t5.decoder, rows, memories)
    before = torch.cat([row[len(prefix) :] for row, prefix in zip(states, prefixes, strict=True)])
    if t5.config.scale_decoder_outputs:
        before = before * t5.config.d_model**-0.5
    return nn.functional.cross_entropy(t5.lm_head(before), _joined(answers, t5.device), reduction="sum")


def _run(stack: Any, rows: Sequence[Tokens], memories: Sequence[Tensor] | None = None) -> list[Tensor]:
    lengths = [len(row) for row in rows]
    # One look-up for all groups, since each look-up has a gradient the size of the vocabulary.
    embedded = stack.embed_tokens(_joined(rows, stack.device)).split(lengths)
    # What a pass costs, in tokens: reading the weights on a CPU, and launching the kernels on a GPU.
    overhead = 100 if stack.device.type == "cpu" else 1500
    states: dict[int, Tensor] = {}
    for group in length_groups(lengths, overhead):
        inputs, mask = _padded([embedded[row] for row in group])
        memory, memory_mask = _padded([memories[row] for row in group]) if memories else (None, None)
        across = {"encoder_hidden_states": memory, "encoder_attention_mask": memory_mask}
        output = stack(inputs_embeds=inputs, attention_mask=mask, use_cache=False, **across).last_hidden_state
        states |= {row: padded[: lengths[row]] for row, padded in zip(group, output.unbind(), strict=True)}
    return [states[row] for row in range(len(rows))]


def _padded(rows: list[Tensor]) -> tuple[Tensor, Tensor]:
    padded = pad_sequence(rows, batch_first=True)
    mask = torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return padded, mask.to(padded.device)


def _joined(rows: Sequence[Tokens], device: torch.device) -> Tensor:
    return torch.tensor([token for row in rows for token in row], device=device)
