"""A table that fits the text of a plain `article`, with no package but booktabs and longtable.

Widths are in em, and are upper bounds for Computer Modern. A table that is too wide is first set smaller. Then its
labels wrap, and at last its scores are dealt into several tables.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, LaTeX would give these to the command before them.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "§": r"$^\S$", "±": r"$\pm$"}
)
_WIDTHS = {"!',.:;[]il": 0.28, "-fj": 0.34, "()Irst": 0.4, " _cez": 0.45, "0123456789/ago": 0.5}
_WIDTHS |= {"bdhknpquvxyJS†‡§": 0.56, "EFLPZ": 0.69, "wABCDGHKNOQRTUVXY±=+": 0.79, "m": 0.84, "M": 0.92}
_WIDTH = {character: width for characters, width in _WIDTHS.items() for character in characters}
_NORMAL, _SMALL = 32.5, 38.5  # the text's width at these sizes, be the article's type of 10, 11 or 12 points
_GAP = 0.7  # between columns
_LABEL = 8.0  # no label wraps to less while scores can make room, and no heading widens its column to more
_LINES = 42  # of a page
_CAPTION = 600  # characters: longer notes stand below the table
_PLACES = ("dataset", "split", "options", "source")  # in a wide table, these head their rows instead


@dataclass(frozen=True)
class _Column:
    texts: Sequence[str]  # the heading first
    is_score: bool
    width: float

    def cell(self, row: int) -> str:
        return _fitted(self.texts[row], self.width, r"\raggedleft" if self.is_score else r"\raggedright")


def typeset(title: str, notes: Sequence[str], lines: Sequence[Sequence[str]], labels: int) -> str:
    """`lines` begin with the headings, and each with so many labels."""
    is_small = _span(_columns(lines, labels)) > _NORMAL
    places = [at for at in range(labels) if lines[0][at] in _PLACES][: labels - 1]
    if _span(_columns(lines, labels)) <= _SMALL:
        places = []
    headed: dict[str, list[list[str]]] = {}
    for line in lines[1:]:
        heading = ", ".join(f"{lines[0][at]} {line[at]}" for at in places if line[at])
        headed.setdefault(heading, []).append([text for at, text in enumerate(line) if at not in places])
    headings = [heading for heading, own in headed.items() for _ in own]
    kept = [[text for at, text in enumerate(lines[0]) if at not in places]]
    panels = list(
        _panels(_columns([*kept, *(r for own in headed.values() for r in own)], labels - len(places)))
    )

    inside = len(" ".join(notes)) <= _CAPTION
    caption = " ".join([f"{title}.", *(notes if inside else ())])
    height = len(caption) / 60 + sum(_height(panel) + 2 * len(headed) for panel in panels)
    below = [rf"\par{{\footnotesize\sloppy\noindent {_broken(n, 12)}\par}}" for n in notes if not inside]
    size = r"\footnotesize" * is_small + rf"\setlength{{\tabcolsep}}{{{_GAP / 2}em}}"
    if height <= _LINES:
        start = [r"% \usepackage{booktabs}", r"\begin{table}", r"\centering", _caption(caption), size]
        tables = [
            "\n".join(
                [rf"\begin{{tabular}}{{{_layout(p)}}}", *_head(p), *_body(p, headings), r"\end{tabular}"]
            )
            for p in panels
        ]
        return "\n".join([*start, "\n\\par\\medskip\n".join(tables), r"\end{table}", *below]) + "\n"
    found = [r"% \usepackage{booktabs, longtable}", rf"\begingroup{size}"]
    for number, panel in enumerate(panels):
        found += [rf"\begin{{longtable}}{{{_layout(panel)}}}"]
        found += [_caption(f"{title}, continued." if number else caption) + r" \\"]
        found += [*_head(panel), r"\endfirsthead", *_head(panel), r"\endhead"]
        found += [*_body(panel, headings), r"\end{longtable}"]
    return "\n".join([*found, r"\endgroup", *below]) + "\n"


def _columns(lines: Sequence[Sequence[str]], labels: int) -> list[_Column]:
    each = enumerate(zip(*lines, strict=True))
    return [_Column(texts, at >= labels, max(map(_width, texts))) for at, texts in each]


def _panels(columns: list[_Column]) -> Iterator[list[_Column]]:
    """As few as may be, each with all the labels and about as many scores as the others."""
    if _span(columns) <= _SMALL:
        yield columns
        return
    labels = [each for each in columns if not each.is_score]
    scores = [
        _Column(each.texts, True, max(*map(_width, each.texts[1:]), min(_word(each.texts[0]), _LABEL)))
        for each in columns[len(labels) :]
    ]
    for count in range(1, len(scores) + 1):
        size = ceil(len(scores) / count)
        parts = [scores[start : start + size] for start in range(0, len(scores), size)]
        if (room := _SMALL - _GAP - max(map(_span, parts))) >= _span(_capped(labels, _LABEL)):
            break
    cap = _SMALL
    while _span(_capped(labels, cap)) > room and cap > 2:
        cap -= 0.25
    yield from ([*_capped(labels, cap), *part] for part in parts)


def _capped(columns: Sequence[_Column], width: float) -> list[_Column]:
    return [_Column(each.texts, each.is_score, min(each.width, width)) for each in columns]


def _span(columns: Sequence[_Column]) -> float:
    return sum(each.width + _GAP for each in columns) - _GAP


def _height(panel: Sequence[_Column]) -> int:
    """In lines. One that wraps is not filled."""
    rows = zip(*([_width(text) / (each.width or 1) for text in each.texts] for each in panel), strict=True)
    return 2 + sum(1 if max(row) <= 1 else ceil(1.4 * max(row)) for row in rows)


def _layout(panel: Sequence[_Column]) -> str:
    return "@{}" + "".join("r" if each.is_score else "l" for each in panel) + "@{}"


def _head(panel: Sequence[_Column]) -> list[str]:
    return [r"\toprule", _row(panel, 0), r"\midrule"]


def _body(panel: Sequence[_Column], headings: Sequence[str]) -> Iterator[str]:
    for heading, rows in groupby(enumerate(headings, 1), lambda row: row[1]):
        if heading or len(set(headings)) > 1:
            text = _fitted(heading or "other", 0.9 * _span(panel), r"\raggedright")
            yield rf"\addlinespace\multicolumn{{{len(panel)}}}{{@{{}}l@{{}}}}{{\slshape {text}}} \\*"
        yield from (_row(panel, row) for row, _ in rows)
    yield r"\bottomrule"


def _row(panel: Sequence[_Column], row: int) -> str:
    return " & ".join(each.cell(row) for each in panel) + r" \\"


def _caption(text: str) -> str:
    return rf"\caption{{{_broken(text, 12)}}}"


def _fitted(text: str, width: float, ragged: str) -> str:
    if _width(text) <= width:
        return _escaped(text)
    return rf"\parbox[t]{{{width:.2f}em}}{{{ragged} {_broken(text, width)}\strut}}"


def _broken(text: str, width: float) -> str:
    """A word that is wider may break: after a hyphen or the like, and if that is not enough, anywhere."""

    def pieces(word: str) -> Iterator[str]:
        for piece in re.split(r"(?<=[-/_,=])", word) if _width(word) > width else [word]:
            yield from filter(None, piece if _width(piece) > width else [piece])

    return " ".join(r"\allowbreak{}".join(map(_escaped, pieces(word))) for word in text.split(" "))


def _escaped(text: str) -> str:
    return re.sub(r"([-',])(?=\1)", r"\1{}", text.translate(_ESCAPES))  # no ligature of -- or ''


def _word(text: str) -> float:
    """The width of the longest stretch that is better not broken."""
    return max(map(_width, re.split(r"(?<=[-/_ ])", text)))


def _width(text: str) -> float:
    return sum(_WIDTH.get(character, 1.05) for character in text)
