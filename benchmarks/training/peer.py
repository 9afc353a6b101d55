"""The transformers Trainer, set up to make the same updates as Analogon's loop."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from accelerate.utils import extract_model_from_parallel
from numpy.typing import NDArray
from torch import nn
from transformers import PrinterCallback, Trainer, TrainingArguments

from analogon.training.task import Schedule

# The first call imports DeepSpeed where it is installed, which is no part of the Trainer's work.
extract_model_from_parallel(nn.Identity())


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
        settings = TrainingArguments(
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
        trainer = Trainer(model, settings, collate, list(examples), **options)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return trainer.state.log_history
