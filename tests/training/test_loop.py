import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from torch import nn

from analogon.errors import AnalogonError
from analogon.training import checkpoint
from analogon.training.loop import train
from analogon.training.task import Schedule, Task

SCHEDULE = Schedule(learning_rate=0.02, batch_size=8, epochs=3, steps=None, validate_every=4, seed=3)


class Regression(Task):
    """50 examples, so that an epoch has 7 steps and ends on a short batch."""

    def __init__(self, dropout=0.2, watch=None):
        self.model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(dropout), nn.Linear(8, 1))
        self.x, self.watch, self.seen = torch.randn(60, 4), watch, []
        self.train, self.validation = np.arange(50), np.arange(50, 60)

    def loss(self, examples):
        if self.model.training:
            self.seen.append(examples)
        if self.watch:
            self.watch(self, examples)
        return (self.model(self.x[examples])[:, 0] - self.x[examples].sum(1)).square().sum()

    def save(self, folder):
        raise NotImplementedError


def run(work, schedule=SCHEDULE, kind=Regression, **options):
    work.mkdir(exist_ok=True)
    return train(lambda: kind(**options), schedule, work, torch.device("cpu"))


def run_until(work, number, step, validating, checkpoint_minutes):
    def watch(task, _):
        if len(task.seen) == step and task.model.training != validating:
            os.kill(os.getpid(), number)

    run(work, replace(SCHEDULE, checkpoint_minutes=checkpoint_minutes), watch=watch)


def test_each_epoch_meets_every_example_once_in_a_new_order(tmp_path):
    task, history = run(tmp_path)
    epochs = np.concatenate(task.seen).reshape(3, 50)
    assert (np.sort(epochs) == np.arange(50)).all()
    assert len({tuple(epoch) for epoch in epochs}) == 3
    validated = [step for step, metric, _ in history.curves if metric == "validation_loss"]
    assert validated == [0, 4, 8, 12, 16, 20, 21]


@pytest.mark.parametrize(
    ("number", "step", "validating", "minutes", "left"),
    [
        (signal.SIGTERM, 10, False, 10, 11),
        (signal.SIGTERM, 12, True, 10, 9),
        (signal.SIGTERM, 21, True, 10, 0),
        (signal.SIGINT, 8, False, 10, 13),
        (signal.SIGKILL, 10, False, 0, 12),
    ],
)
def test_a_killed_and_resumed_run_ends_as_an_unbroken_one(number, step, validating, minutes, left, tmp_path):
    unbroken, expected = run(tmp_path / "unbroken")
    arguments = (tmp_path / "broken", number, step, validating, minutes)
    multiprocessing.set_forkserver_preload(["analogon.training.loop"])
    process = multiprocessing.get_context("forkserver").Process(target=run_until, args=arguments)
    process.start()
    process.join(60)
    assert process.exitcode == (1 if number == signal.SIGINT else -number)
    resumed, history = run(tmp_path / "broken")
    assert len(resumed.seen) == left
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)
    assert [tuple(point) for point in history.curves] == expected.curves


def test_two_writers_leave_one_whole_checkpoint(tmp_path):
    path = tmp_path / "checkpoint.safetensors"

    def write_and_read(writer):
        for step in range(writer, 60, 2):
            checkpoint.save(path, {"w": torch.full((50_000,), float(step))}, checkpoint.History(step))
            found = {"w": torch.empty(50_000)}
            history = checkpoint.restore(path, found)
            assert (found["w"] == history.step).all()

    with ThreadPoolExecutor(2) as writers:
        list(writers.map(write_and_read, (0, 1)))
    assert list(tmp_path.iterdir()) == [path]


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint.safetensors").write_bytes(b"cut short")
    with pytest.raises(AnalogonError, match=r"checkpoint\.safetensors is damaged"):
        run(tmp_path)


def test_the_best_checkpoint_is_kept_and_the_untrained_model_is_not(tmp_path):
    class Peaked(Regression):
        criterion = "merit"

        def tally(self, examples):
            return super().tally(examples) | {"merit": {0: 9, 8: 5}.get(len(self.seen), 1)}

    task, history = run(tmp_path, kind=Peaked)
    shorter, _ = run(tmp_path, replace(SCHEDULE, steps=8))
    assert history.best_step == 8
    torch.testing.assert_close(task.model.state_dict(), shorter.model.state_dict(), atol=0, rtol=0)


def test_accumulating_parts_gives_the_whole_batchs_update(tmp_path):
    whole, _ = run(tmp_path, dropout=0)
    parted, _ = run(tmp_path, replace(SCHEDULE, batch_tokens=3), dropout=0)
    assert max(map(len, parted.seen)) == 3
    torch.testing.assert_close(parted.model.state_dict(), whole.model.state_dict())


def test_running_out_of_memory_shrinks_the_parts_and_not_the_batch(tmp_path):
    def memory_for(most):
        def watch(task, examples):
            if len(task.seen) > 2 and len(examples) > most:
                raise torch.OutOfMemoryError

        return watch

    whole, _ = run(tmp_path, dropout=0)
    tight, _ = run(tmp_path, dropout=0, watch=memory_for(2))
    torch.testing.assert_close(tight.model.state_dict(), whole.model.state_dict())
    with pytest.raises(AnalogonError, match="precision: bfloat16"):
        run(tmp_path, watch=memory_for(0))


@pytest.mark.parametrize("where", ["torch.nn.Module.to", "analogon.training.adafactor.Adafactor.update"])
def test_weights_that_do_not_fit_are_named(tmp_path, monkeypatch, where):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(where, full)
    with pytest.raises(AnalogonError, match="weights and their update"):
        run(tmp_path)


def test_mixed_precision_computes_in_bfloat16_and_keeps_float32_weights(tmp_path):
    kinds = set()
    schedule = replace(SCHEDULE, precision="bfloat16")
    task, history = run(tmp_path, schedule, watch=lambda task, _: kinds.add(task.model(task.x).dtype))
    assert kinds == {torch.bfloat16}
    assert {parameter.dtype for parameter in task.model.parameters()} == {torch.float32}
    assert history.curves[-1][2] < history.curves[0][2] / 4


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    def poison(task, _):
        if len(task.seen) == 6:
            task.x[:] = torch.nan

    with pytest.raises(AnalogonError, match=r"loss at step 6 is nan.*learning_rate"):
        run(tmp_path, watch=poison)


def test_the_callers_accelerator_random_state_and_signal_handlers_are_left_alone(tmp_path):
    state, handler = torch.get_rng_state(), signal.getsignal(signal.SIGTERM)
    callers = Accelerator(cpu=True, gradient_accumulation_steps=4)
    run(tmp_path, replace(SCHEDULE, precision="bfloat16"))
    assert (callers.mixed_precision, callers.gradient_accumulation_steps) == ("no", 4)
    assert torch.equal(torch.get_rng_state(), state)
    assert signal.getsignal(signal.SIGTERM) == handler
