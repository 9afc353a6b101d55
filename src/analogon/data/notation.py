"""Analogies as they are written in print, such as `a : b :: c : d`, `a -> b` and rows between bars."""

import re
from collections.abc import Callable, Sequence

type Notation = Callable[[str], list[str]]  # a line's texts; just the line where it is not so written

_SECTION = re.compile(r":(\s.*|\w\S*)")
_AS = re.compile(r"::|∷|：：|: :")
# Lepage's equations: a : b :: c : x => x = d
_SOLVED = re.compile(r"(?:=>|⇒|->|→)\s*(?:[xX?]\s*=)?")
_UNKNOWN = ("x", "X", "?")
_BULLET = re.compile(r"^[-*•] +(?=[\w\"])")
# The colons of ":smile:" are its own.
_SPACED_MARK = re.compile(r"(?<!\S)[^\s:]*\w: |\s(:|-+>|=>|[→⇒|=])\s")
_BAR_RULE = re.compile(r"[-:|\s]+")


def section_name(line: str) -> str | None:
    """The name in a line such as `: capital-world`, which opens a section of Google's format."""
    match = _SECTION.fullmatch(line.strip())
    return match[1].strip() if match else None


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if text.startswith('"') and text.endswith('"') and text.count('"') == 2 else text


def _split(line: str, *marks: str) -> list[str]:
    """At the first of `marks` that the line has, so that `It is 10:30 : It was 10:30` has two texts."""
    line = _unquoted(_BULLET.sub("", line))
    parts = next((parts for mark in marks if len(parts := re.split(mark, line)) > 1), [line])
    return [text for part in parts if (text := _unquoted(part))] if len(parts) > 1 else parts


def _colons(line: str) -> list[str]:
    return _split(line, r"\s[:：∶]\s", r":\s", r"[:：∶](?!//)")


def _arrows(line: str) -> list[str]:
    return _split(line, r"-{1,2}>|=>|[→⇒⟶]", r"\s=\s", r"\s[-–—]\s", "=")


def _bars(line: str) -> list[str]:
    if "|" in line and _BAR_RULE.fullmatch(line):
        return []
    return [cell.strip() for cell in re.split(r"\|+", line.strip().strip("|"))]


def _proportion(line: str) -> list[str]:
    sides = _AS.split(_unquoted(line))
    if len(sides) == 1 and line.count(":") == 2:
        sides = line.split("=")
    if len(sides) != 2:
        return [line]
    equation, *solution = _SOLVED.split(sides[1], maxsplit=1)
    left, right = _colons(sides[0]), _colons(equation)
    if solution and len(right) == 2 and right[1] in _UNKNOWN:
        right[1] = solution[0].strip()
    else:
        right = _colons(sides[1])
    return left + right if len(left) == len(right) == 2 else [line]


def _in_words(line: str) -> list[str]:
    sides = [_split(side, " is to ") for side in _split(line.strip().removesuffix("."), r",? as ")]
    return sides[0] + sides[1] if list(map(len, sides)) == [2, 2] else [line]


def notation_of(lines: Sequence[str], separator: str, is_even: bool) -> Notation | None:
    """The notation of most of `lines`. `is_even` says that `separator` gives pairs or quadruples."""

    def reads_most(notation: Notation, *widths: int) -> bool:
        return 2 * sum(len(notation(line)) in widths for line in lines) > len(lines)

    if separator == "\t" and is_even:
        return None
    for notation in (_proportion, _in_words):
        if reads_most(notation, 4):
            return notation
    # "cat: cats" and "hot dog -> dogs" split evenly at spaces too, but there a space is beside the mark.
    if is_even and not (separator == " " and all(map(_SPACED_MARK.search, lines))):
        return None
    if separator == "\t" and not all(re.search(r"\t\W{1,3}\t", line) for line in lines):
        return None
    if reads_most(_bars, *range(2, 100)):
        return _bars
    return next((notation for notation in (_arrows, _colons) if reads_most(notation, 2, 4)), None)
