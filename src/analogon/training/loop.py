"""The one training loop, for every task."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NoReturn

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import gather_object

from analogon.errors import AnalogonError
from analogon.models.placement import any_shape
from analogon.progress import notice, progress
from analogon.training import checkpoint
from analogon.training.adafactor import Adafactor
from analogon.training.checkpoint import History, Interruption
from analogon.training.task import Examples, Schedule, Task, parts


def train(
    make_task: Callable[[], Task], schedule: Schedule, work: Path, device: torch.device, processes: int = 1
) -> tuple[Task, History]:
    """The task with its best weights. A checkpoint in `work` is resumed; each of `processes` calls this."""
    with _accelerator(schedule, device) as accelerator:
        if accelerator.num_processes != processes:
            raise AnalogonError(
                f"Training was set up for {processes} process(es) but finds {accelerator.num_processes}. "
                "Start the job as one task, and set 'gpus' in the config."
            )
        with torch.random.fork_rng(devices=[accelerator.device] if device.type == "cuda" else []):
            torch.manual_seed(schedule.seed)
            task = make_task()
            # A solver's steps are too small to gain by TF32, and the Abelian one's gradients need every bit.
            with any_shape(), nullcontext() if task.small_batches else _tf32():
                try:
                    return task, _Run(task, schedule, accelerator, work / "checkpoint.safetensors").finish()
                except torch.OutOfMemoryError as error:  # which no smaller part of a batch would mend
                    raise AnalogonError(
                        "The GPU has too little memory for the model's weights and their update. Name a "
                        "smaller 'model', or use a larger GPU."
                    ) from error


@contextmanager
def _tf32() -> Iterator[None]:
    """A GPU's float32 products on its tensor cores, as in the SATS paper's scripts."""
    products = torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "tf32"
    try:
        yield
    finally:
        products.fp32_precision = before


@contextmanager
def _accelerator(schedule: Schedule, device: torch.device) -> Iterator[Accelerator]:
    # Accelerate keeps one device and precision for the whole process, and a caller may be using them.
    shared = [kind._shared_state for kind in (AcceleratorState, GradientState, PartialState)]
    outside = [dict(state) for state in shared]
    for state in shared:
        state.clear()
    precision = "bf16" if schedule.precision == "bfloat16" else "no"
    try:
        yield Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    finally:
        for state, saved in zip(shared, outside, strict=True):
            state.clear()
            state.update(saved)


class _Run:
    def __init__(self, task: Task, schedule: Schedule, accelerator: Accelerator, path: Path) -> None:
        self.task, self.schedule, self.accelerator, self.path = task, schedule, accelerator, path
        self.batch_tokens = schedule.batch_tokens
        self.optimiser = Adafactor(task.model.to(accelerator.device), schedule.learning_rate)
        self.weights = self.optimiser.parameters
        self.best = {name: torch.zeros_like(value, device="cpu") for name, value in self.weights.items()}
        groups: dict[str, Mapping[str, torch.Tensor]]
        groups = {"weights": self.weights, "moments": self.optimiser.moments, "best": self.best}
        self.state = {f"{kind}/{name}": t for kind, group in groups.items() for name, t in group.items()}
        self.history = checkpoint.restore(path, self.state)
        if len(set(gather_object([self.history.step]))) > 1:
            raise AnalogonError(f"Another job is writing {path}. Wait for it, or cancel it and run again.")
        self.saved_at = time.monotonic()
        task.model.train()

    def finish(self) -> History:
        history, last = self.history, self.schedule.length(len(self.task.train))
        if history.step and self.accelerator.is_main_process:
            notice(f"Resuming training at step {history.step:,} of {last:,}.")
        # On a GPU a whole gradient costs less than the extra kernels, and processes must exchange it.
        alone = self.accelerator.num_processes == 1 and self.accelerator.device.type == "cpu"
        factored = alone and self.task.small_batches and self.schedule.precision == "float32"
        with (
            self.optimiser.factoring() if factored else nullcontext(),
            Interruption() as interruption,
            progress("Training", last, "step", history.step) as bar,
        ):
            while True:
                due = history.step == last or history.step % self.schedule.validate_every == 0
                if due and history.validated < history.step:
                    # Validation can outlast a scheduler's grace, and changes nothing until it ends.
                    with interruption.answered_by(self._stop) if self._writes else nullcontext():
                        scores = self._validate()
                    self._record(scores)
                    bar.set_postfix(scores, refresh=False)
                if history.step == last:
                    break
                self._step()
                bar.update(self._writes)
                if self._total(bool(interruption.signal)):
                    self._stop()
                if time.monotonic() - self.saved_at >= 60 * self.schedule.checkpoint_minutes:
                    self._save()
            if interruption.signal:
                self._stop()
        with torch.no_grad():
            for name, value in self.weights.items():
                value.copy_(self.best[name])
        self.task.model.eval()
        return history

    @property
    def _writes(self) -> bool:
        return self.accelerator.is_main_process

    def _step(self) -> None:
        step = self.history.step + 1
        batch = self.schedule.batch(self.task.train, step)
        targets = self.task.targets(batch)

        def accumulate() -> float:
            self.optimiser.clear()
            entropy = np.random.SeedSequence([self.schedule.seed, step, self.accelerator.process_index])
            torch.manual_seed(int(entropy.generate_state(1)[0]))
            total = 0.0
            for part in self._share(batch):
                with self.accelerator.autocast():
                    loss = self.task.loss(part) / targets
                self.accelerator.backward(loss)
                total += loss.item()
            return total

        loss = self._total(self._within_memory(accumulate))
        self._require_finite(loss, f"loss at step {step:,}")
        self.optimiser.update(
            step, torch.distributed.all_reduce if self.accelerator.num_processes > 1 else None
        )
        self.history.step = step
        self.history.losses.append(loss)

    def _validate(self) -> dict[str, float]:
        def tally() -> list[dict[str, float]]:
            return [self.task.tally(part) for part in self._share(self.task.validation)]

        self.task.model.eval()
        with torch.no_grad(), self.accelerator.autocast():
            tallies = gather_object(self._within_memory(tally))
        self.task.model.train()
        sums: Counter[str] = Counter()
        for part in tallies:
            sums.update(part)
        self._require_finite(sums["loss"], f"validation loss at step {self.history.step:,}")
        return self.task.scores(sums)

    def _record(self, scores: dict[str, float]) -> None:
        history = self.history
        if history.losses:
            history.curves.append((history.step, "train_loss", float(np.mean(history.losses))))
        history.curves += [(history.step, f"validation_{name}", value) for name, value in scores.items()]
        history.losses, history.validated = [], history.step
        merit = -scores["loss"] if self.task.criterion == "loss" else scores[self.task.criterion]
        # The untrained model starts the curves, but is never the result. Of equals, the later one is kept.
        if history.step and (history.best_merit is None or merit >= history.best_merit):
            history.best_step, history.best_merit = history.step, merit
            for name, value in self.weights.items():
                self.best[name].copy_(value.detach())

    def _share(self, examples: Examples) -> Iterator[Examples]:
        """This process's examples, in parts that fit its memory."""
        own = np.array_split(examples, self.accelerator.num_processes)[self.accelerator.process_index]
        return parts(self.task, own, self.batch_tokens)

    def _within_memory[T](self, work: Callable[[], T]) -> T:
        """The result of `work`, which is done again in smaller parts for as long as the GPU runs out."""
        while True:
            try:
                return work()
            except torch.OutOfMemoryError as error:
                if self.batch_tokens == 1:
                    raise AnalogonError(
                        "The GPU has too little memory to train on even one example at a time. Set "
                        "'precision: bfloat16', name a smaller 'model', or use a larger GPU."
                    ) from error
            self.batch_tokens //= 2
            notice(f"Out of GPU memory: accumulating each batch in parts of {self.batch_tokens:,} tokens.")

    def _total(self, value: float) -> float:
        """The sum over processes."""
        if self.accelerator.num_processes == 1:
            return value
        own = torch.tensor(float(value), device=self.accelerator.device)
        return self.accelerator.reduce(own, "sum").item()

    def _require_finite(self, loss: float, what: str) -> None:
        if not math.isfinite(loss):
            raise AnalogonError(
                f"Training stopped: the {what} is {loss}. Lower 'learning_rate' (it is "
                f"{self.schedule.learning_rate:g}), and check that the starting model's output is finite."
            )

    def _save(self) -> None:
        if self._writes:
            checkpoint.save(self.path, self.state, self.history)
        self.saved_at = time.monotonic()

    def _stop(self) -> NoReturn:
        self._save()
        message = f"Training was interrupted, and saved at step {self.history.step:,}. Run again to resume."
        if self._writes:
            notice(message)
        raise AnalogonError(message)
