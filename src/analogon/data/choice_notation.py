"""Questions and their choices as they are written, such as `a : b :: c : ?` and `A. this B. that`."""

import ast
import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

_GAP = "?_.… \t\n"
_AS = re.compile(r"::|∷|：：")
_BETWEEN = (r" is to ", r"\s[:：∶]\s", r"-{1,2}>|[→⟶]", r"[:：∶](?!//)")
_CONJUNCTIONS = (r",? as ", r",? what ", r",? like ")
_FIRST_MARK = re.compile(r"(\(?)([Aa1])([.):])\s*")


def _halves(text: str, marks: Sequence[str]) -> list[str]:
    """At the first of `marks` that the text has. None, if it has that one twice."""
    parts = next((parts for mark in marks if len(parts := re.split(mark, text)) > 1), [])
    parts = [part.strip() for part in parts]
    return parts if len(parts) == 2 and all(parts) else []


def pair_in(text: str) -> list[str]:
    """The two texts of `a : b`, `a is to b` or `a -> b`. None, if it is not so written."""
    return _halves(text, _BETWEEN)


def premises_in(text: str) -> list[str]:
    """The a and b of a question, and its c if it has one. None, if it is no analogy with a gap."""
    texts = _in_signs(text) if _AS.search(text) else _in_words(text)
    has_instruction = bool(texts) and re.search(r"[:?]\s", texts[0])
    return [] if has_instruction else texts


def _in_signs(text: str) -> list[str]:
    left, *right = _AS.split(text)
    if len(right) > 1 or not (pair := pair_in(left)):
        return []
    if not right[0].strip(f"{_GAP}:：∶"):
        return pair
    open_end = right[0].rstrip(_GAP)
    return [*pair, open_end[:-1].strip()] if open_end[-1] in ":：∶" else []


def _in_words(text: str) -> list[str]:
    bare = re.sub(r"( is to| as) (what|which)$", r"\1", text.rstrip(f"{_GAP}:"))
    match bare.split(" is to"):
        case [a, middle, ""] if both := _halves(middle, _CONJUNCTIONS):
            return [a.strip(), *both]
        case [_, _] if bare.endswith(" as"):
            return pair_in(bare.removesuffix(" as").removesuffix(","))
        case [_, _, _, *_]:
            return []
    return pair_in(text)


def unpacked(cell: Any) -> Any:
    """The list that a cell spells out, as pandas writes one into a CSV file, or else the cell."""
    if isinstance(cell, str) and re.match(r"""\s*\[[\s\[(]*["']""", cell):
        try:
            # NumPy leaves out the commas, and Python would then join the texts.
            return cell if re.search(r"""["']\s+["']""", cell) else ast.literal_eval(cell.strip())
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            return cell
    return cell


def marked_choices(text: str) -> list[str]:
    """The texts of `A. this B. that` or `(1) this (2) that`. None, if a mark is missing or repeated."""
    if not (first := _FIRST_MARK.match(text)):
        return []
    choices: list[str] = []
    rest = text[first.end() :]
    for mark in _marks(first)[1:]:
        before, *after = re.split(rf"[,;|]?\s+{re.escape(mark)}\s+", rest)
        if len(after) != 1:
            return [*choices, rest.strip()] if choices and not after else []
        choices.append(before.strip())
        rest = after[0]
    return []


def unmarked(choices: Sequence[Any]) -> Sequence[Any]:
    """Choices without the `A)`, `B)` and so on that start them all."""
    if not choices or not all(isinstance(each, str) for each in choices):
        return choices
    if not (first := _FIRST_MARK.match(choices[0])) or len(choices) > len(marks := _marks(first)):
        return choices
    marked = list(zip(choices, (f"{mark} " for mark in marks), strict=False))
    return (
        [each.removeprefix(mark) for each, mark in marked]
        if all(e.startswith(m) for e, m in marked)
        else choices
    )


def _marks(first: re.Match[str]) -> list[str]:
    names = {"a": ascii_lowercase, "A": ascii_lowercase.upper(), "1": range(1, 100)}[first[2]]
    return [f"{first[1]}{name}{first[3]}" for name in names]
