"""Taking the answer out of a raw output. It is part of scoring, so a change here reruns no generation."""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from analogon.data.words import nfc

_OPENS = r"<(?:think|thinking|reasoning|thought)>|\[THINK\]|<\|channel\|>analysis"
_CLOSES = r"</(?:think|thinking|reasoning|thought)>|\[/THINK\]|<\|channel\|>final<\|message\|>"
# A chat template may open the block itself, and a reply that was cut off never closes it.
_REASONING = re.compile(
    rf"(?:{_OPENS}).*?(?:{_CLOSES}|\Z)|\A(?:(?!{_OPENS}).)*?(?:{_CLOSES})", re.DOTALL | re.I
)
_MARKS = re.compile(f"{_OPENS}|{_CLOSES}", re.IGNORECASE)
_AFTER_SEPARATOR = re.compile(r"\A(?:[*_`]*\s*[:：](?:[*_]+(?=\s))?|[*_`]+(?=\s))")
_FENCE = re.compile(r"\s*(?:```+\w*|[-*_=]{3,})\s*")
_QUOTES = r"\p{Quotation_Mark}*_`~\s"
_BEFORE = regex.compile(rf"\A(?:[-+>]\s|#+\s|[{_QUOTES}])+")
_AFTER = regex.compile(rf"(?r)[{_QUOTES}\p{{Terminal_Punctuation}}…]+\Z")


def without_reasoning(output: str) -> str:
    return _REASONING.sub("", output) if _MARKS.search(output) else output


def parse_answer(output: str, separator: str | None, a: str, b: str, c: str) -> tuple[str, bool | None]:
    """What follows the last separator, else the whole output; and whether the separator was missing.

    Where the premises hold the separator as text, the answer keeps as many as b - a + c has.
    """
    if not any(map(_MARKS.search, (a, b, c))):
        output = without_reasoning(output)
    if separator is None:
        return output.strip(), None
    output, separator, a, b, c = map(nfc, (output, separator, a, b, c))
    quoted = max(0, b.count(separator) - a.count(separator) + c.count(separator))
    parts = output.split(separator)
    return separator.join(parts[-1 - quoted :]).strip(), len(parts) <= 1 + quoted


def first_line(answer: str, is_after_separator: bool) -> str:
    """Without the colon and the Markdown that belong to the separator, and without closing remarks."""
    lines = (_AFTER_SEPARATOR.sub("", answer) if is_after_separator else answer).splitlines()
    return next((line.strip() for line in lines if line.strip() and not _FENCE.fullmatch(line)), "")


@lru_cache(1 << 16)
def loosely(text: str) -> str:
    """Without case, outer quotes, outer Markdown, final punctuation and repeated spaces."""
    return " ".join(_AFTER.sub("", _BEFORE.sub("", nfc(nfc(text).casefold()))).split())


def matches(line: str, c: str, accepted: Sequence[str]) -> bool:
    """A d that is loosely c, or nothing, must be matched exactly: else a copy of c would be right."""
    return any(nfc(line) == nfc(d) or loosely(line) == loosely(d) not in ("", loosely(c)) for d in accepted)
