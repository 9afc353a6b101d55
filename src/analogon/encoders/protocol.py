"""What an encoder is, and the check that every encoder's output must pass."""

import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, runtime_checkable
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from analogon.encoders.axes import Checkpoint, View
from analogon.errors import AnalogonError
from analogon.kinds import Kind, Place
from analogon.settings import about

CHECKPOINTS = "chunk-*.npz"  # in a job's work folder


class Known(IntEnum):
    """How much of a text an encoder can read."""

    WHOLLY = 0
    PARTLY = 1
    NOT = 2  # nothing of it, or too little to tell it from another text


@runtime_checkable
class Encoder(Protocol):
    """Gives one vector a text, which must not depend on the other texts.

    An encoder that cuts long texts may count them in an attribute `truncated`.
    """

    def encode(self, texts: list[str], /) -> Any: ...


class EncoderKind(Kind):
    gpus_needed = 1
    poolings: ClassVar[tuple[str, ...]] = ()  # what its setting `pooling` may be, if it has one
    model: str = about(..., "What it is")

    @property
    def is_pinned(self) -> bool:
        """Whether its key tells its weights, so that its vectors may serve another run."""
        return True

    def checkpoints(self) -> list[tuple[Checkpoint | None, Self]]:
        """Each model that it names, with a copy that names that one alone."""
        return [(None, self)]

    def views(self, layers: Sequence[int | str], poolings: Sequence[str]) -> list[View]:
        """Those of a sweep take the place of its own."""
        return [View(None, each) for each in dict.fromkeys(poolings or [getattr(self, "pooling", "")])]

    def pooled(self, pooling: str) -> Self:
        return (
            self if pooling == getattr(self, "pooling", "") else self.model_copy(update={"pooling": pooling})
        )

    def load(self, place: Place) -> Encoder:
        raise NotImplementedError

    def signature(self, place: Place) -> dict[str, str]:
        return {"encoder": place.identity or self.model}


def checked(vectors: Any, texts: Sequence[str]) -> NDArray[np.float32]:
    """An encoder's output as a (texts, width) matrix, refused if a score from it would mislead."""
    if hasattr(vectors, "detach"):
        vectors = vectors.detach().float().cpu()
    try:
        matrix = np.asarray(vectors, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise AnalogonError(f"The encoder must return one vector of numbers a text: {error}") from error
    if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size:
        raise AnalogonError(f"The encoder gave shape {matrix.shape}, not one row a text for {len(texts)}.")
    faults = {"NaN or infinity": ~np.isfinite(matrix).all(axis=1), "only zeros": ~matrix.any(axis=1)}
    for what, bad in faults.items():
        if bad.any():
            raise AnalogonError(
                f"The encoder returned {what} for {bad.sum()} of {len(texts)} texts, such as "
                f"{texts[int(bad.argmax())][:80]!r}. Check its weights and its precision."
            )
    return matrix


def checkpointed(saved: Path, encode: Callable[[], tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    """Vectors and the number of texts that were cut, from the file if an earlier job got so far."""
    with suppress(OSError, EOFError, ValueError, BadZipFile), np.load(saved) as earlier:
        return earlier["vectors"], int(earlier["truncated"])
    vectors, cut = encode()
    draft = saved.with_stem(uuid.uuid4().hex)
    np.savez(draft, vectors=vectors, truncated=cut)
    draft.replace(saved)
    return vectors, cut


def keep_modes(model: object, after: ExitStack) -> None:
    """To encode puts a torch model in evaluation mode, and the user may be in the middle of training it."""
    torch = sys.modules.get("torch")
    for part in model.modules() if torch and isinstance(model, torch.nn.Module) else ():
        after.callback(setattr, part, "training", part.training)
