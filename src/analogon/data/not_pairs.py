"""Files that have the shape of analogies but hold something else: options, ids, scores or labels."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial

from analogon.data.words import set_of
from analogon.errors import AnalogonError

TRUE = set_of("""1 +1 + true t yes y positive pos valid correct right good ok real genuine analogy analogous
    related match ja wahr richtig oui vrai sí si verdadero да 是 ✓""")
FALSE = set_of("""0 -1 - false f no n negative neg invalid incorrect wrong bad unrelated random mismatch
    distractor foil filler fake nonanalogy notanalogy noanalogy notananalogy nonanalogous notanalogous nein
    falsch non faux falso нет 否 ✗""")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)?|\.\d+)(e[-+]?\d+)?%?", re.IGNORECASE)
OPTION_LETTER = re.compile(r"\(?[A-Ea-e][.)]?")
# An analogy that lacks its d, or its c and d.
STEM = re.compile(
    r"(?:[^:]+:[^:]+(?:::|∷)(?:[^:]+:)?|.{1,200}? is to .{1,200}? as(?: .{1,200}? is to)?:?)[\s?_.…]*"
)

type Cells = Sequence[Sequence[str]]  # by column

_SAMPLE = 200  # rows
OPTIONS = re.compile(
    r"((answer|correct|right|gold|best)[ _]?)?(choice|option|opt|candidate|distractor|foil|decoy)s?[ _]?(\d+|[a-e])?"
    r"|answer[ _]?key|target_scores|endings?[ _]?\d?"
)
RIVAL_OF_D = re.compile(
    r"e|d[ _]?(['′’*]+|\d|prime|neg|wrong|false)|(wrong|incorrect|false|neg)[ _]?(d|answer)?"
)
_LISTED_OPTIONS = re.compile(r"\(?[Aa1][.)] .{1,2000}?[ ,;]\(?[Bb2][.)] ")
_MARKED_OPTION = re.compile(r"\(?[A-Ea-e]\) *\S")
_ID = re.compile(r"([A-Za-z]+[-_]?)(\d{1,12})")
_DIGIT = re.compile(r"\d")
_ITEM_NUMBER = re.compile(r"\d+[.)] ")
# A sentence may end in a price or a "yes", so these are labels only after one word or after punctuation.
_ENDS_IN_LABEL = re.compile(
    r"(\s([01]|0\.\d\d+)|(^\S+\s|[.!?]\s|[,;\t]\s?)([01]|-?\d\.\d\d+|true|false|yes|no))$", re.IGNORECASE
)
_WHOLE = re.compile(r"[-+]?\d{1,18}(,\d{3})*")
_YEAR = re.compile(r"1\d{3}|20\d\d")
_ANALOGY = re.compile(r"[^:]+:[^:]+::[^:]+:[^:]+")
# In "Tom: I am here", the colon opens a speech.
_PAIR = re.compile(r"[^\W\d][\w -]*?( : |:|: (?!\S+ ))[^\W\d][\w -]*")


def sampled(rows: int) -> range:
    """Rows from all over a table, the first among them."""
    return range(0, rows, max(1, rows // _SAMPLE))


def truth(text: str) -> bool | None:
    """What a label says, or None if it is not a yes or a no."""
    word = re.sub(r"(?<=\w)[-_ ]", "", text.strip().lower().removesuffix(".0"))
    word = re.sub(r"(?<=\w{3})(analogy|pair)$", "", word) if word not in FALSE else word
    return True if word in TRUE else False if word in FALSE else None


def multiple_choice(file: str, sign: str) -> AnalogonError:
    return AnalogonError(
        f"{file} seems to hold multiple-choice questions ({sign}). Score those with `analogon choose`. If some "
        "of its columns hold just analogies, name them with --columns a=NAME,b=NAME,c=NAME,d=NAME."
    )


def refuse_choices(file: str, names: Collection[str], beside_d: bool = False) -> None:
    """Refuses a table whose column names are those of answer options."""
    for name in names:
        if OPTIONS.fullmatch(name) or (beside_d and RIVAL_OF_D.fullmatch(name)):
            raise multiple_choice(file, f"it has the column '{name}'")


def refuse_unnamed(file: str, rows: Sequence[Sequence[str]]) -> None:
    """Refuses rows whose columns have no known names, where one of them does not hold texts."""
    if not rows or len(rows[0]) < 2:
        return
    columns = list(zip(*rows, strict=True))

    where = partial(_where, columns)

    def refuse(column: int, what: str, seems: str) -> AnalogonError:
        fix = "a=1,b=2,c=3,d=4" if len(columns) > 3 else "a=1,b=2"
        fix += f",label={column}" if seems == "labelled rows" and column == len(columns) in (3, 5) else ""
        return AnalogonError(
            f"{file} seems to hold {seems}, not analogies alone: column {column} has {what}, such as "
            f"{columns[column - 1][-1][:40]!r}. If it has analogies, say in which columns, by name or "
            f"position, as in --columns {fix}."
        )

    def stand_alone(found: list[int]) -> bool:  # "yes : no" and "A : B" are pairs
        return 0 < 2 * len(found) <= len(columns) and (len(found) == 1 or len(columns) != 4)

    if found := where(_LISTED_OPTIONS.match) or where(_MARKED_OPTION.match):
        raise multiple_choice(file, f"column {found[0]} has options")
    if stand_alone(found := where(OPTION_LETTER.fullmatch)) and not _are_letters_of(columns, found[0]):
        raise multiple_choice(file, f"column {found[0]} has the letters of answers")
    if (found := where(STEM.fullmatch)) and len(columns) == 2:
        raise refuse(found[0], "questions", "open questions")
    if found or _has_stems(columns):
        raise multiple_choice(file, f"column {found[0] if found else 1} has questions")
    numbers = where(NUMBER.fullmatch)
    labels = [i for i in where(lambda text: truth(text) is not None) if _are_labels(columns, i)]
    if stand_alone(labels) and (labels[0] > 2 or not numbers):
        raise refuse(labels[0], "yes-or-no labels", "labelled rows")
    if numbers and not _are_terms(columns, numbers):
        is_scored = numbers[0] > 2
        seems = "word-similarity scores or other ratings" if is_scored else "ids, counts or cluster labels"
        raise refuse(numbers[0], "numbers", seems)
    # Where every column is numbered, as in w1 : w1s, the numbers are part of made-up words.
    for i in where(_ID.fullmatch) if len(where(_DIGIT.search)) < len(columns) else ():
        ids = [match for cell in columns[i - 1] if (match := _ID.fullmatch(cell))]
        if len(ids) > 2 and len({match[1] for match in ids}) == 1 and int(ids[0][2]) <= 1:
            raise refuse(i, "ids", "numbered or grouped texts")
    if where(_ITEM_NUMBER.match) == [1] and columns[0][0].startswith("1"):
        raise AnalogonError(f"{file} is a numbered list. Remove the numbers, which would be read as text.")
    if where(_ENDS_IN_LABEL.search) == [len(columns)]:
        raise AnalogonError(
            f"{file} seems to have a label or a score after each row, as in {columns[-1][-1][-40:]!r}. Put it "
            "in a column of its own, under a header. If it is text, say so with --columns a=1,b=2."
        )
    if found := where(_ANALOGY.fullmatch):
        raise refuse(found[0], "whole analogies", "other columns")
    if found := where(lambda text: text.lower() in ("train", "dev", "val", "valid", "validation", "test")):
        raise refuse(found[0], "names of splits", "other columns")
    if len(found := where(lambda text: text in ("x", "X") or not text.strip("?_"))) == 1:
        raise refuse(found[0], "blanks", "open questions")
    firsts = ({cell.partition(":")[0] for cell in cells} for cells in columns)
    if len(where(_PAIR.fullmatch)) == len(columns) and any(len(each) > 1 for each in firsts):
        raise refuse(1, "whole pairs", "a pair in each cell")


def doubt_numbers(rows: Sequence[Sequence[str]]) -> str:
    """A remark on numbers that `refuse_unnamed` lets pass, as nothing tells `1 one` from an id and a word."""
    if not (found := _where(list(zip(*rows, strict=True)), NUMBER.fullmatch)):
        return ""
    fix = ",".join(f"{role}={i}" for i, role in enumerate("abcd"[: len(rows[0])], 1))
    return (
        f"the numbers in column {found[0]} are read as texts of the analogies, and not as ids or counts. If "
        f"that is right, settle it with --columns {fix}."
    )


def _where(columns: Cells, holds: Callable[[str], object]) -> list[int]:
    """The columns, from 1, of which this nearly always holds. The first row may be a header."""
    counts = [(bool(holds(cells[0])), sum(map(bool, map(holds, cells[1:])))) for cells in columns]
    return [i for i, (top, n) in enumerate(counts, 1) if n >= 0.9 * (len(columns[0]) - 1) and top + n > 1]


def _has_stems(columns: Cells) -> bool:
    """Whether the first cell is a pair or three premises, and the rest are single words. An a is like its c."""
    if len(columns) != 4 or len(set(columns[0])) < 2:
        return False
    stems = _where(columns, lambda text: len(text.split()) > 2 or _PAIR.fullmatch(text))
    return stems == [1] and _where(columns[1:], lambda text: " " not in text) == [1, 2, 3]


def _are_terms(columns: Cells, numbers: list[int]) -> bool:
    """Whether these columns of numbers may be terms of analogies, as in `1 one` and `Obama 2008`."""
    cells = columns[numbers[0] - 1]
    if len(columns) not in (2, 4) or not NUMBER.fullmatch(cells[0]):
        return False
    if len(columns) == 4 and len(numbers) < 4:
        return numbers in ([1, 3], [2, 4])
    values = [int(cell.replace(",", "")) for cell in cells if _WHOLE.fullmatch(cell)]
    if 2 * len(values) <= len(cells):  # ratings
        return False
    if len(numbers) == len(columns) or all(map(_YEAR.fullmatch, cells)):
        return True
    are_labels = set(values) <= {-1, 0, 1} or 2 * len(set(values)) <= len(values)
    are_counts = values == sorted(values, reverse=True)
    has_sentences = _where(columns, lambda text: len(text.split()) > 3 or text.endswith((*".!?。",)))
    return not (are_labels or are_counts or has_sentences)


def _are_labels(columns: Cells, column: int) -> bool:
    """Whether words for yes and no are labels, and not premises, as in `good : better` and `bad : worse`."""
    cells = columns[column - 1]
    values = {cell.lower() for cell in cells if truth(cell) is not None}
    if values <= {"1", "0", "true", "false"}:
        return True
    others = {cell.lower() for i, each in enumerate(columns, 1) if i != column for cell in each}
    are_premises = column < len(columns) and not any(" " in cell for cell in others)
    if values <= others or (are_premises and values <= {"good", "bad", "right", "wrong"}):
        return False
    return len(values) == 2 == len(set(map(truth, values))) and (column > 2 or len(cells) > 2)


def _are_letters_of(columns: Cells, column: int) -> bool:
    """Whether letters go with words or other letters, once each, as in `a : alpha`."""
    letters = columns[column - 1]
    is_short = all(" " not in cell for cells in columns for cell in cells)
    return len(columns) == 2 and is_short and len(set(letters)) == len(letters)
