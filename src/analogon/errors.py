"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class AnalogonError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""


def unknown(kind: str, name: str, known: Iterable[str]) -> AnalogonError:
    """The error for a name that is not among `known`, with the likeliest spelling."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    guess = f" Did you mean '{close[0]}'?" if close else ""
    return AnalogonError(f"Unknown {kind} '{name}'.{guess} Choose from: {', '.join(names)}.")
