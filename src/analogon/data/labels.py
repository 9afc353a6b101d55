"""What a set's other columns say of its rows: that some are not analogies, or that none is known to be."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from analogon.data.columns import NUMBERING, Columns
from analogon.data.not_pairs import NUMBER, refuse_choices, truth
from analogon.data.questions import refuse_questions
from analogon.data.records import UNNAMED, Table
from analogon.errors import AnalogonError

# Columns in which "yes" says that the row is an analogy.
LABEL = re.compile(
    r"(gold|true|human)?[ _]?labels?|y|target|answer|gold|(ground[ _]?)?truth|validity|correctness|judge?ment|verdict"
    r"|(is[ _-]?)?(an?[ _]|valid[ _]|true[ _])?(analog(y|ous)|valid|correct|true|positive|related|match|good|ok"
    r"|pair|holds|keep|include|accept(ed|able)?)\??"
)
# Beside a pair, which claims nothing, these say something of its texts.
_OF_TEXTS = ("answer", "positive", "negative")
# Columns that may sort analogies from the rest, but do not say which value is which.
_UNCLEAR = re.compile(
    r".*(label|analog|valid|correct|negative|wrong|distract|foil|fake|random|exclu).*|class|flag"
)
SCORE = re.compile(r"(.*[ _.])?(score|rating|sim|similarity|relatedness)([ _.].*)?|simlex.*|human \(mean\)")
_ANALOGIES = re.compile(r"((true|valid|real)[ _-]?)?analog(y|ies|ous)", re.IGNORECASE)
_NON_ANALOGIES = re.compile(
    r"(non|not|no|not an|negative|bad|pseudo)[ _-]?analog\w*|(distractor|foil|filler)s?"
    r"|(false|invalid|incorrect|wrong|fake)([ _-]?(analog\w*|(pair|item|example|answer)s?))?",
    re.IGNORECASE,
)
_CONTROLS = re.compile(
    r"random([ _-]\w+)?|unrelated|none|no([ _-]relation)?|negatives|neg|controls?", re.IGNORECASE
)
_GROUPINGS = ("relation", "category")
_FEW = 20  # values of a column that sorts rows into kinds
_NAME_THEM = "To read every row as it is, name the columns: --columns a=NAME,b=NAME."


def only_analogies(table: Table, wanted: Columns) -> Table:
    """The rows that no label calls a non-analogy. A table of something else is refused."""
    others = {name: list(map(_spelled, cells)) for name, cells in table.others.items()}
    if not wanted.vouched:
        refuse_choices(table.file, others, beside_d="d" in table.columns)
        refuse_questions(table, others)
    labels = {}
    for name, cells in others.items():
        says = {cell: truth(cell) for cell in set(cells)} if len(set(cells)) <= _FEW else {"": None}
        is_chosen = name == "label" and "label" in wanted.chosen
        is_binary = all(said is not None for cell, said in says.items() if cell) and any(says)
        is_label = bool(LABEL.fullmatch(name)) and not _is_of_texts(name, table)
        if is_chosen or (is_binary and is_label and "label" not in wanted.chosen):
            labels[name] = _read_label(table, name, cells)
        elif "label" in name or not NUMBERING.fullmatch(name):
            _check_other(table, name, cells, is_binary, wanted.vouched)
    if unread := [name for name in others if name not in labels]:
        table.remarks["columns"] = f"not reading the column(s) {', '.join(unread)[:200]}."
    if labels:
        rows = [row for row, said in enumerate(zip(*labels.values(), strict=True)) if all(said)]
        names = " and ".join(f"'{name}'" for name in labels)
        if not rows:
            raise AnalogonError(f"{table.file}: {names} marks every row as a non-analogy. Give analogies.")
        if dropped := len(table) - len(rows):
            count = f"{dropped:,} of {len(table):,} rows"
            table.remarks["labels"] = f"not reading {count}, which {names} marks as non-analogies."
            table = table.only(rows)
    return table


def check_names(names: Mapping[str, Table], kind: str, wanted: Columns, is_file: bool = False) -> None:
    """Of a set's relations or categories, each with a table that has it, whatever gave it its name.

    `is_file` is for a whole set that just has its file's name, which sorts no rows from others.
    """
    is_yes_or_no = len(names) == 2 and set(map(truth, names)) == {True, False}
    is_named = wanted.vouched or bool(wanted.chosen.keys() & {*_GROUPINGS, "base"})
    for name, table in names.items():
        denies, is_no = bool(_NON_ANALOGIES.fullmatch(name)), is_yes_or_no and not truth(name)
        if (denies and not is_file) or (is_no and not is_named and not name.isdecimal()):
            column = next((each for each in _GROUPINGS if name in table.columns.get(each, ())), "")
            fix = f" To leave them out, say --columns label={column}." if column and is_yes_or_no else ""
            raise AnalogonError(
                f"{table.file}: the rows of the {kind} '{name}' seem to be non-analogies. Remove them, or rename "
                f"it.{fix}{'' if denies else f' {_NAME_THEM}'}"
            )
        if denies or is_no or _CONTROLS.fullmatch(name):
            table.remarks["controls"] = f"the {kind} '{name}' is scored, though it may be a control."


def _is_of_texts(name: str, table: Table) -> bool:
    return name in _OF_TEXTS and "d" not in table.columns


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


def _check_other(table: Table, name: str, cells: Sequence[str], is_binary: bool, vouched: bool) -> None:
    """A column that is left unread, which is safe only if it does not tell analogies from the rest."""
    values = set(cells)
    filled = values - {""}
    are_numbers = len(filled) > 1 and all(map(NUMBER.fullmatch, filled))
    if are_numbers and SCORE.fullmatch(name) and not vouched:
        raise AnalogonError(
            f"{table.file} seems to hold word-similarity scores or other ratings ('{name}'), so its rows may "
            f"not be analogies. Keep those that are, and remove that column. {_NAME_THEM}"
        )
    kinds = filled if len(filled) <= max(_FEW, len(cells) // 2) else set()
    is_mixed = len(values) > 1
    denies = any(truth(kind) is False for kind in kinds)
    sorts = _sorts_by_values(kinds) or (
        not _is_of_texts(name, table) and is_mixed and _sorts_by_name(table, name, cells, is_binary, kinds)
    )
    if sorts and not vouched:
        raise AnalogonError(
            f"{table.file}: the column '{name}' ({', '.join(sorted(filled)[:4])[:80]}) seems to mark rows that are "
            "not analogies. If 1, true or yes marks the analogies, say so with --columns "
            f"'label={name}'; if it names relations, with 'relation={name}'. {_NAME_THEM}"
        )
    if sorts or (is_binary and denies) or kinds & {"random", "unrelated"}:
        table.remarks["flags"] = (
            f"every row is read as an analogy, whatever its '{name}'. If that marks the analogies, say so with "
            f"--columns 'label={name}'."
        )


def _sorts_by_values(kinds: set[str]) -> bool:
    """Whether some rows are called analogies or non-analogies. A bare "false" may deny anything."""
    if any(_NON_ANALOGIES.fullmatch(kind) and kind.lower() != "false" for kind in kinds):
        return True
    return 0 < sum(bool(_ANALOGIES.fullmatch(kind)) for kind in kinds) < len(kinds)


def _sorts_by_name(table: Table, name: str, cells: Sequence[str], is_binary: bool, kinds: set[str]) -> bool:
    """Whether a column of several values is a label of analogies, and not a property such as `irregular`."""
    has_quadruples = "d" in table.columns
    if LABEL.fullmatch(name):
        are_grades = len(kinds) <= _FEW and any(truth(k) is False or NUMBER.fullmatch(k) for k in kinds)
        return is_binary or are_grades or (has_quadruples and name == "label")
    if _UNCLEAR.fullmatch(name):
        return is_binary or any(truth(kind) is False and len(kind) > 2 for kind in kinds)
    is_no_property = name.startswith(UNNAMED) or truth(name) is not None
    return is_binary and has_quadruples and (is_no_property or _has_rivals(table, cells))


def _has_rivals(table: Table, cells: Sequence[str]) -> bool:
    """Whether a question has one d under one of these values, and another under another."""
    first: dict[tuple[str, ...], tuple[str, str]] = {}
    terms = [table.columns.get(term, table.columns["a"]) for term in "abcd"]
    for *question, d, cell in zip(*terms, cells, strict=True):
        rival, its_cell = first.setdefault(tuple(question), (d, cell))
        if rival != d and its_cell != cell:
            return True
    return False
