"""What a reader must know about a result. A note is stored with the artefact that was being built, passes
to all that is made from it, and is shown wherever the score is."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_taken: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(message: str) -> None:
    """One line. It outlives this machine, so it names a file by its name and not by its path."""
    if (taken := _taken.get()) is not None and (line := " ".join(message.split())) not in taken:
        taken.append(line)


@contextmanager
def taking_notes() -> Iterator[list[str]]:
    taken: list[str] = []
    with _taken.set(taken):
        yield taken
