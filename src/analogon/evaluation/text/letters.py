"""Which of the options A, B and so on a reply names. It is part of scoring, so a change here asks no model again."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from analogon.evaluation.text.answers import without_reasoning

_DRESS = re.compile(r"[*_`\"“”$#>]|\\(?:text|mathrm|mathbf)\w*|\\[()]")
_ALONE = re.compile(r"\W*([A-Za-z])\W*")
# Before a word, a capital may be the article or the pronoun.
_LETTER = (
    r"([A-Z])(?![\w'’-])(?!(?<=[AI]) (?!is\b|because\b|since\b|as\b)[a-z])(?!\)? ?(?:,|/|or|and) ?\(?[A-Z]\b)"
)
_DECLARED = re.compile(
    rf"(?i:\\boxed|\b(?:answer|(?:best|correct|right) (?:option|choice|match)|choose|pick)\b(?: is| would be)?)"
    rf"[\s:：=({{\[-]*(?i:(?:option|choice) \(?)?{_LETTER}"
)
_OPENING = re.compile(rf"^[^\w\n]*(?i:(?:option|choice) \(?)?{_LETTER}", re.MULTILINE)
_MENTIONED = re.compile(r"(?<![\w'’-])([B-HJ-Z]|[AI](?! (?!or |and )[a-z]))(?![\w'’-])")


def named_option(reply: str, options: Sequence[tuple[str, str]], is_cut: bool = False) -> int | None:
    """Its number, or None unless there is just one. A reply that was cut off counts only by how it begins."""
    said = without_reasoning(reply).strip()
    text = _DRESS.sub("", said).strip()
    numbers = {letter: number for number, letter in enumerate(ascii_uppercase[: len(options)])}
    lines = text.splitlines() or [""]
    opening = _OPENING.findall(text)
    readings = [
        [] if is_cut else _DECLARED.findall(text)[-1:],
        *([found[1]] for line in (lines[0], *lines[-1:] * (not is_cut)) if (found := _ALONE.fullmatch(line))),
        opening if _OPENING.match(text) else [],
        [] if is_cut else _MENTIONED.findall(text),
    ]
    for letters in readings:
        if len(named := {numbers.get(letter.upper()) for letter in letters} - {None}) == 1:
            return named.pop()
    quoted = [number for number, pair in enumerate(options) if all(_holds(said, part) for part in pair)]
    return quoted[0] if len(quoted) == 1 and not is_cut else None


def _holds(text: str, part: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text, re.IGNORECASE))
