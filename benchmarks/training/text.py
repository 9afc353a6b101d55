"""Seq2Seq and end-to-end steps of Flan-T5 Small on shuffled SATS batches, beside the Trainer."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import T5ForConditionalGeneration

from analogon.data.named import read_named
from analogon.models import hub
from analogon.models.abelian import Offset
from analogon.models.trained_t5 import load_t5, separated
from analogon.training.loop import train
from analogon.training.task import Schedule
from analogon.training.text import EndToEndTask, Seq2SeqTask
from benchmarks.measure import Result, timed
from benchmarks.training.peer import batches, run_trainer

SCHEDULE = Schedule(3e-5, batch_size=64, epochs=1, steps=1, validate_every=1, seed=0, batch_tokens=4096)
# The paper's code accumulates parts of 8, which pad far less than one batch of 64.
PART = 8


def run() -> list[Result]:
    folder, analogies = hub.download("google/flan-t5-small"), read_named("sats")
    seq2seq = Seq2SeqTask(*load_t5(folder), analogies, validation_sample=1)
    end_to_end = EndToEndTask(*load_t5(folder), Offset(), analogies, max_new_tokens=1, validation_sample=1)
    end_to_end.tally = partial(Seq2SeqTask.tally, end_to_end)  # steps alone are compared: no METEOR
    end_to_end.criterion = "loss"
    return [
        _compare("Seq2Seq", seq2seq, folder, _seq2seq_logits, _seq2seq_batch),
        _compare("End-to-end", end_to_end, folder, _end_to_end_logits, _end_to_end_batch),
    ]


def _compare(name: str, task: Any, folder: Path, logits: Callable, collate: Callable) -> Result:
    plain = _Wrapped(T5ForConditionalGeneration.from_pretrained(folder), logits)
    # Without dropout, so that the two runs can be compared number by number.
    for module in (*task.model.modules(), *plain.modules()):
        if isinstance(module, nn.Dropout):
            module.p = 0
        elif isinstance(getattr(module, "dropout", None), float):
            module.dropout = 0.0
    with tempfile.TemporaryDirectory() as work:
        seconds, (_, history) = timed(lambda: train(lambda: task, SCHEDULE, Path(work), torch.device("cpu")))
    arguments = {
        "per_device_train_batch_size": PART,
        "gradient_accumulation_steps": SCHEDULE.batch_size // PART,
        "logging_steps": SCHEDULE.steps,
        "save_strategy": "no",
    }
    examples = batches(SCHEDULE, task.train)
    peer_seconds, log = timed(
        lambda: run_trainer(
            plain, examples, partial(collate, task), SCHEDULE, arguments, compute_loss_func=_loss
        )
    )
    [loss] = [value for _, metric, value in history.curves if metric == "train_loss"]
    np.testing.assert_allclose(loss, log[0]["loss"], rtol=1e-3)
    work = f"{name}: a step of {SCHEDULE.batch_size} analogies, Flan-T5 Small"
    return Result(
        work, seconds, "transformers Trainer", peer_seconds, target=1.5, note=f"loss {loss:.3f} in both"
    )


class _Wrapped(nn.Module):
    def __init__(self, t5: Any, logits: Callable) -> None:
        super().__init__()
        self.t5, self.logits = t5, logits

    def forward(self, labels: Tensor | None = None, num_items_in_batch: int = 0, **batch: Tensor) -> Tensor:
        return self.logits(self.t5, **batch)


def _loss(logits: Tensor, labels: Tensor, num_items_in_batch: int) -> Tensor:
    return (
        nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum")
        / num_items_in_batch
    )


def _pad(rows: Any, value: int = 0) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)


def _seq2seq_batch(task: Any, examples: list[np.ndarray]) -> dict[str, Tensor]:
    texts = [[task.rows[text] for text in terms] for terms in examples]
    return {
        "source": _pad(separated(task.tokenizer, a) + b for a, b, _, _ in texts),
        "given": _pad([0, *separated(task.tokenizer, c), *d[:-1]] for _, _, c, d in texts),
        "labels": _pad(([-100] * len(c) + d for _, _, c, d in texts), -100),
    }


def _seq2seq_logits(t5: Any, source: Tensor, given: Tensor) -> Tensor:
    return t5(source, source != 0, decoder_input_ids=given, use_cache=False).logits


def _end_to_end_batch(task: Any, examples: list[np.ndarray]) -> dict[str, Tensor]:
    a, b, c, d = ([task.rows[text] for text in column] for column in np.transpose(examples))
    given = _pad([0, *row[:-1]] for row in d)
    return {"a": _pad(a), "b": _pad(b), "c": _pad(c), "given": given, "labels": _pad(d, -100)}


def _end_to_end_logits(t5: Any, a: Tensor, b: Tensor, c: Tensor, given: Tensor) -> Tensor:
    def pool(tokens: Tensor) -> Tensor:
        real = (tokens != 0)[..., None]
        return (t5.encoder(tokens, real[..., 0])[0] * real).sum(1, keepdim=True) / real.sum(1, keepdim=True)

    return t5(encoder_outputs=(pool(b) - pool(a) + pool(c),), decoder_input_ids=given, use_cache=False).logits
