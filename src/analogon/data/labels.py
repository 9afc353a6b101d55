"""What a set's other columns say of its rows: that some are not analogies, or that none is known to be."""

import re
from collections.abc import Sequence
from typing import Any

from analogon.data.columns import NUMBERING, Columns
from analogon.data.not_pairs import NUMBER, OPTION_LETTER, multiple_choice, refuse_choices, sampled, truth
from analogon.data.records import Table
from analogon.errors import AnalogonError

# Columns in which "yes" says that the row is an analogy.
_LABEL = re.compile(
    r"(gold|true|human)?[ _]?labels?|y|target|answer|gold|(ground[ _]?)?truth|validity|judge?ment|verdict"
    r"|(is[ _-]?)?(an?[ _]|valid[ _]|true[ _])?(analog(y|ous)|valid|correct|true|positive|related|match|good|ok"
    r"|pair|holds|keep|include|accept(ed|able)?)\??"
)
# Columns that may sort analogies from the rest, but do not say which value is which.
_UNCLEAR = re.compile(
    r".*(label|analog|valid|correct|negative|wrong|distract|foil|fake|random|exclu).*|class|flag"
)
_SCORE = re.compile(r"(.*[ _.])?(score|rating|sim|similarity|relatedness)([ _.].*)?|simlex.*|human \(mean\)")
_ANSWER = re.compile(r"(correct|right|gold)?[ _]?(answer|ans|key|solution)?([ _](idx|index))?|label|target")
_QUESTION = ("question", "stem", "query", "prompt")
_NON_ANALOGIES = re.compile(r"(non|not|no|not an)[ _-]?analog\w*|distractors?|foils?", re.IGNORECASE)
_CONTROLS = re.compile(r"random([ _-]\w+)?|unrelated|none|no[ _-]relation|negatives|neg", re.IGNORECASE)
_MAYBE_COMMENT = re.compile(r"#|//|(%+|--|;+)( |$)")
_NAME_THEM = "To read every row as it is, name the columns: --columns a=NAME,b=NAME."


def only_analogies(table: Table, wanted: Columns) -> Table:
    """The rows that no label calls a non-analogy. A table of something else is refused."""
    others = {name: list(map(_spelled, cells)) for name, cells in table.others.items()}
    if not wanted.vouched:
        refuse_choices(table.file, others, beside_d="d" in table.columns)
        _refuse_questions(table, others)
    labels = {}
    for name, cells in others.items():
        says = {cell: truth(cell) for cell in set(cells)} if len(set(cells)) <= 20 else {"": None}
        is_chosen = name == "label" and "label" in wanted.chosen
        is_binary = all(said is not None for cell, said in says.items() if cell) and any(says)
        if is_chosen or (is_binary and _LABEL.fullmatch(name) and "label" not in wanted.chosen):
            labels[name] = _read_label(table, name, cells)
        elif not NUMBERING.fullmatch(name):
            _check_other(table, name, set(cells), is_binary, wanted.vouched)
    if unread := [name for name in others if name not in labels]:
        table.remarks["columns"] = f"not reading the column(s) {', '.join(unread)[:200]}."
    if labels:
        rows = [row for row, said in enumerate(zip(*labels.values(), strict=True)) if all(said)]
        names = " and ".join(f"'{name}'" for name in labels)
        if not rows:
            raise AnalogonError(
                f"{table.file}: {names} marks every row as a non-analogy. Give some analogies."
            )
        if dropped := len(table) - len(rows):
            table.remarks["labels"] = (
                f"not reading {dropped:,} of {len(table):,} rows, which {names} marks as non-analogies."
            )
            table = table.only(rows)
    _check_groupings(table, wanted)
    _doubt_comments(table)
    return table


def check_relation_name(name: str, table: Table) -> None:
    if _NON_ANALOGIES.fullmatch(name):
        raise AnalogonError(
            f"{table.file}: the rows of the relation '{name}' seem to be non-analogies. Remove them, or rename it."
        )
    if _CONTROLS.fullmatch(name):
        table.remarks["controls"] = (
            f"the relation '{name}' is scored like any other, though it may be a control."
        )


def _spelled(cell: Any) -> str:
    return "" if cell is None or cell != cell else str(cell).strip()


def _read_label(table: Table, name: str, cells: Sequence[str]) -> list[bool]:
    says = {}
    for cell in dict.fromkeys(cells):
        if (said := truth(cell)) is None:
            raise AnalogonError(
                f"{table.where(cells.index(cell))}: '{name}' is {cell[:40]!r}, which does not say whether this "
                "row is an analogy. Write 1 or 0, true or false, or yes or no."
            )
        says[cell] = said
    return [says[cell] for cell in cells]


def _refuse_questions(table: Table, others: dict[str, list[str]]) -> None:
    """Refuses a table whose columns A, B, C and D are options."""
    rows = sampled(len(table))
    terms = [table.columns[term] for term in "abcd" if term in table.columns]
    for name, cells in others.items():
        given = [row for row in rows if cells[row]]
        if given and _ANSWER.fullmatch(name):
            are_letters = all(OPTION_LETTER.fullmatch(cells[row]) for row in given)
            are_texts = all(any(cells[row] == texts[row] for texts in terms) for row in given)
            is_last = all(cells[row] == terms[-1][row] for row in given)
            are_numbers = any(each in others for each in _QUESTION) and all(
                cells[r].isdecimal() for r in given
            )
            if (are_letters or are_texts or are_numbers) and not is_last:
                raise multiple_choice(table.file, f"'{name}' picks one of the other columns")
        if given and name in _QUESTION and len(terms) == 4:
            is_own = [terms[0][row].lower() in cells[row].lower() or cells[row].isdecimal() for row in given]
            if 2 * sum(is_own) <= len(given) and any(len(cells[row]) > 5 for row in given):
                raise multiple_choice(table.file, f"a, b, c and d seem to be options for '{name}'")


def _check_other(table: Table, name: str, values: set[str], is_binary: bool, vouched: bool) -> None:
    """A column that is left unread, which is safe only if it does not tell analogies from the rest."""
    filled = values - {""}
    are_numbers = len(filled) > 1 and all(map(NUMBER.fullmatch, filled))
    if are_numbers and _SCORE.fullmatch(name) and not vouched:
        raise AnalogonError(
            f"{table.file} seems to hold word-similarity scores or other ratings ('{name}'), so its rows may "
            f"not be analogies. Keep those that are, and remove that column. {_NAME_THEM}"
        )
    has_quadruples = "d" in table.columns
    is_label = bool(_UNCLEAR.fullmatch(name) or _LABEL.fullmatch(name))
    few = filled if len(filled) <= 20 else set()
    denies = any(truth(value) is False for value in few)
    if any(map(_NON_ANALOGIES.fullmatch, few)):
        is_label = denies = True
    is_mixed = len(values) > 1
    sorts = is_label and (denies or (is_binary and is_mixed) or (are_numbers and bool(few)))
    sorts = sorts or (has_quadruples and is_mixed and ((is_binary and denies) or name == "label"))
    if sorts and not vouched:
        raise AnalogonError(
            f"{table.file}: the column '{name}' ({', '.join(sorted(filled)[:4])[:80]}) seems to mark rows that are "
            "not analogies. If 1, true or yes marks the analogies, say so with --columns "
            f"'label={name}'; if it names relations, with 'relation={name}'. {_NAME_THEM}"
        )
    if sorts or (is_binary and denies) or (is_mixed and few & {"random", "unrelated"}):
        table.remarks["flags"] = (
            f"every row is read as an analogy, whatever its '{name}'. If that marks the analogies, say so with "
            f"--columns 'label={name}'."
        )


def _check_groupings(table: Table, wanted: Columns) -> None:
    """Relations or categories that are just a yes and a no."""
    for name in ("relation", "category"):
        values = {text.lower() for text in set(table.columns.get(name, ()))}
        if name in wanted.chosen or len(values) != 2 or set(map(truth, values)) != {True, False}:
            continue
        fix = f"If it marks the analogies, say so with --columns label={name}"
        if values & {"false", "invalid", "incorrect", "wrong"}:
            raise AnalogonError(
                f"{table.file}: the column '{name}' seems to mark rows that are not analogies. {fix}; if "
                f"not, with {name}={name}."
            )
        table.remarks["flags"] = f"every row is read as an analogy, whatever its '{name}'. {fix}."


def _doubt_comments(table: Table) -> None:
    """`#cat cats` is a hashtag or a row that was commented out. Many of them are the set's own subject."""
    firsts, seconds = table.columns["a"], table.columns["b"]
    marked = [a for a, b in zip(firsts, seconds, strict=True) if _MAYBE_COMMENT.match(a) and a[0] not in b]
    if 0 < 2 * len(marked) <= len(table):
        table.remarks["marks"] = (
            f"{len(marked):,} row(s) such as {marked[0][:40]!r} are read as data. A comment starts with '# '."
        )
