"""The transformers Trainer, set up to make the same updates as Analogon's loop."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray
from torch import nn

from analogon.training.task import Schedule


def batches(schedule: Schedule, examples: NDArray) -> NDArray:
    """The examples in the order in which Analogon meets them."""
    steps = range(1, schedule.length(len(examples)) + 1)
    return np.concatenate([schedule.batch(examples, step) for step in steps])


def run_trainer(
    model: nn.Module,
    examples: NDArray,
    collate: Callable,
    schedule: Schedule,
    arguments: dict[str, Any],
    **options: Any,
) -> list[dict[str, float]]:
    """The Trainer's log."""
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            optim="adafactor",
            learning_rate=schedule.learning_rate,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            max_steps=schedule.steps,
            train_sampling_strategy="sequential",
            remove_unused_columns=False,
            use_cpu=True,
            disable_tqdm=True,
            report_to=[],
            **arguments,
        )
        trainer = transformers.Trainer(model, settings, collate, list(examples), **options)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return trainer.state.log_history
