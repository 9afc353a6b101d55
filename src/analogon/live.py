"""Scores of a model while it trains: an evaluator for sentence-transformers, and a callback for `Trainer`."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sentence_transformers.base.evaluation import BaseEvaluator
from transformers import TrainerCallback

from analogon import api
from analogon.encoders.held import Held, WithTokenizer
from analogon.errors import AnalogonError

__all__ = ["AnalogyCallback", "AnalogyEvaluator", "WithTokenizer"]

_SCORES = ("top1", "top5", "mrr")
_APART = ("solver", "candidates", "layer", "pooling")


class AnalogyEvaluator(BaseEvaluator):
    """`settings` are those of `analogon.retrieve`, and `prompt`. It asks the validation split if the set has one."""

    def __init__(
        self, dataset: Any, name: str = "analogy", prompt: str | None = None, **settings: Any
    ) -> None:
        super().__init__()
        self.dataset = list(dataset) if isinstance(dataset, Iterator) else dataset
        self.name, self.prompt = name, prompt
        self.settings: dict[str, Any] = {"wrong_pair": False} | settings
        splits = api.check(self.dataset, columns=settings.get("columns"))["split"].to_pylist()
        if "validation" in splits and not settings.get("split"):
            self.settings["split"] = "validation"

    def __call__(self, model: Any, output_path: str | None = None, epoch: int = -1, steps: int = -1) -> dict:
        scores = self.scores(model)
        if hasattr(model, "model_card_data"):
            self.store_metrics_in_model_card_data(model, scores, epoch, steps)
        return scores

    def scores(self, model: Any) -> dict[str, float]:
        """Their names hold whatever sets them apart: analogy_top1, or analogy_3cosmul_layer4_top1."""
        encoder = model if self.prompt is None else {"model": model, "prompt": self.prompt}
        with _same_random_state():
            table = api.retrieve(self.dataset, encoder, **self.settings)
        rows = [row for row in table.to_pylist() if row["level"] == "overall"]
        apart = [label for label in _APART if len({row[label] for row in rows}) > 1]
        scores: dict[str, float] = {}
        for row in rows:
            parts = (f"layer{row[label]}" if label == "layer" else row[label] for label in apart)
            name = "_".join(filter(None, [self.name, *parts]))
            scores |= {f"{name}_{score}".lstrip("_"): row[score] for score in _SCORES}
        self.primary_metric = next(iter(scores))
        return scores


class AnalogyCallback(TrainerCallback):
    """Logs `eval_analogy_top1` and the like: at the start, at each evaluation and checkpoint, and at the end.

    It needs the trainer, as only that reaches TensorBoard and the other loggers:
    `trainer.add_callback(AnalogyCallback(trainer, "sats"))`. The settings are those of `AnalogyEvaluator`.
    """

    def __init__(self, trainer: Any, dataset: Any, tokenizer: Any = None, **settings: Any) -> None:
        self.trainer, self.evaluator = trainer, AnalogyEvaluator(dataset, **settings)
        self.tokenizer = trainer.processing_class if tokenizer is None else tokenizer
        if self.tokenizer is None and not hasattr(trainer.model, "encode"):
            raise AnalogonError("The callback needs a tokenizer. Give the Trainer its 'processing_class'.")
        self._logged_at: int | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._log(state)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict, **given: Any) -> None:
        metrics.update(self._log(state))  # which `metric_for_best_model` and early stopping read

    def on_save(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._logged_at != state.global_step:
            self._log(state)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not args.load_best_model_at_end:  # else the weights are no longer those of this step
            self.on_save(args, state, control)

    def _log(self, state: Any) -> dict[str, float]:
        model = self.trainer.accelerator.unwrap_model(self.trainer.model)
        encodes = Held.adopts(model) or hasattr(model, "encode")
        found = self.evaluator.scores(model if encodes else WithTokenizer(model, self.tokenizer))
        scores, self._logged_at = {f"eval_{name}": score for name, score in found.items()}, state.global_step
        self.trainer.log(dict(scores))
        return scores


@contextmanager
def _same_random_state() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
