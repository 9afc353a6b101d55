"""A run's whole state in one file, and stopping on a signal without losing it."""

import json
import os
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from analogon.errors import AnalogonError


@dataclass
class History:
    """How far a run has come. The step fixes both the place in the data and the random state."""

    step: int = 0
    validated: int = -1  # the last step that was
    best_step: int = 0
    best_merit: float | None = None
    losses: list[float] = field(default_factory=list)  # since the last validation
    curves: list[tuple[int, str, float]] = field(default_factory=list)  # step, metric, value


def save(path: Path, tensors: Mapping[str, Tensor], history: History) -> None:
    """One rename replaces the file, so a kill or a second writer leaves a whole checkpoint of some step."""
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    metadata = {"history": json.dumps(asdict(history))}
    try:
        save_file({name: tensor.detach() for name, tensor in tensors.items()}, draft, metadata)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except SafetensorError as error:
        raise AnalogonError(f"Cannot write {path}: {error}. Make room there and run again.") from error
    finally:
        draft.unlink(missing_ok=True)


@torch.no_grad()
def restore(path: Path, tensors: Mapping[str, Tensor]) -> History:
    """Fill `tensors` from the checkpoint, if there is one."""
    if not path.exists():
        return History()
    try:
        with safe_open(path, "pt") as file:
            for name, tensor in tensors.items():
                tensor.copy_(file.get_tensor(name))
            return History(**json.loads(file.metadata()["history"]))
    except SafetensorError as error:
        raise AnalogonError(f"{path} is damaged ({error}). Delete it to train from the start.") from error


class Interruption:
    """Holds SIGTERM and Ctrl-C back, and delivers them when its block ends."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._at_once: Callable[[], None] | None = None
        self._outside: dict[int, Any] = {}

    def __enter__(self) -> Interruption:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._outside[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._outside.items():
            signal.signal(number, handler)
        if self.signal:
            signal.raise_signal(self.signal)

    @contextmanager
    def answered_by(self, action: Callable[[], None]) -> Iterator[None]:
        """Within this, the first signal calls `action` without delay."""
        self._at_once = action
        try:
            yield
        finally:
            self._at_once = None

    def _receive(self, number: int, _: object) -> None:
        self.signal = number
        action, self._at_once = self._at_once, None
        if action:
            action()
