"""The one exception that users are meant to see."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

# What would steer a terminal, or turn its lines around. Line feeds and tabs are the message's own.
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class AnalogonError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""

    def __str__(self) -> str:
        return printable(super().__str__())


def printable(message: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], message)


def listed(texts: Sequence[str]) -> str:
    """The first few of a user's texts, for a message."""
    return ", ".join(repr(text if len(text) <= 40 else f"{text[:40]}…") for text in texts[:3])


def unknown(kind: str, name: str, known: Iterable[str]) -> AnalogonError:
    """The error for a name that is not among `known`, with the likeliest spelling."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    guess = f" Did you mean '{close[0]}'?" if close else ""
    return AnalogonError(f"Unknown {kind} '{name}'.{guess} Choose from: {', '.join(names)}.")
