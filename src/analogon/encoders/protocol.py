"""What an encoder is, and the check that every encoder's output must pass."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from analogon.errors import AnalogonError
from analogon.kinds import Kind, Place
from analogon.settings import about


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
    model: str = about(..., "What it is")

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
