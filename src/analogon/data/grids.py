"""Grids, in which each base text stands under every relation, as tables of pairs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from analogon.data.columns import NUMBERING, ROLES, Columns, column_name
from analogon.data.folders import SPLIT_NAMES
from analogon.data.headers import may_be_header
from analogon.data.labels import LABEL, SCORE
from analogon.data.not_pairs import NUMBER, OPTION_LETTER, refuse_choices, sampled, truth
from analogon.data.records import UNNAMED, Table, filled, text_of
from analogon.data.tables import header_of, read_tables
from analogon.data.words import nfc, set_of
from analogon.errors import AnalogonError

_WIDE = Columns(("base",), ("split",), of_set=True, every=True)
# Columns that say something about a row.
_ASIDE = re.compile(
    rf"{NUMBERING.pattern}|__index_level_\d+__|(note|comment|remark)s?|source|author|annotator|date|url|licen[cs]e"
    r"|lang(uage)?[ _]code|lang|category|topic|domain|genre"
)
# Columns of a table that has a pair a row.
_OF_PAIRS = frozenset((*ROLES, "tags")) - {"category"}
_PARTS_OF_SPEECH = set_of("N PROPN ADJ PRO CLF ART DET V ADV AUX ADP COMP CONJ NUM PART INTJ")  # UniMorph's
_FEATURES = re.compile(r"[A-Z][^\s]*")
_INFLECTIONS = (
    {"a": "lemma", "b": "form", "relation": "tags"},
    {"a": "1", "b": "2", "relation": "3"},
    {"a": "1", "b": "3", "relation": "2"},
)


class _Cell(NamedTuple):
    row: int
    base: str
    relation: str
    category: str
    texts: str | list[str]


def set_tables(path: Path, wanted: Columns) -> list[Table]:
    """A file's tables of analogies. Unless `base` is named, only a file that is no other table is a grid."""
    if "base" in wanted.chosen:
        return _wide_tables(path, wanted.chosen)
    try:
        tables = read_tables(path, wanted)
    except AnalogonError:
        if wanted.chosen.keys() - {"split"}:
            raise
        if _heads_a_grid(header_of(path, replace(_WIDE, chosen=wanted.chosen))):
            return _wide_tables(path, wanted.chosen)
        if wanted.chosen or not (tables := _inflection_tables(path, wanted)):
            raise
        return tables
    return _wide_tables(path, wanted.chosen) if any(map(_starts_with_base_header, tables)) else tables


def _starts_with_base_header(table: Table) -> bool:
    """Whether four columns that were read as analogies have a first row that holds "base" and is unlike data."""
    if "header" not in table.remarks or "d" not in table.columns:
        return False
    first, *below = zip(*(table.columns[term][:200] for term in "abcd"), strict=True)
    return "base" in map(column_name, first) and may_be_header(first, below, table.file, is_usual=False)


def _heads_a_grid(names: list[str]) -> bool:
    """Four texts with no label beside them may be an analogy whose first word is "base"."""
    texts = [name for name in names if name != "split" and not _ASIDE.fullmatch(name)]
    return len(texts) > 2 and not len(texts) == len(names) == 4 and not {"a", "b"} <= set(names)


def _wide_tables(path: Path, chosen: Mapping[str, str]) -> list[Table]:
    """One base text a row, and one relation a column."""
    tables = read_tables(path, replace(_WIDE, chosen=chosen))
    return [
        _pairs(table, _wide_cells(table, chosen.get("base", "base"), "base" in chosen)) for table in tables
    ]


def _wide_cells(table: Table, base: str, vouched: bool) -> Iterator[_Cell]:
    refuse_choices(table.file, table.others.keys() - {base})
    others = [name for name in table.others if name != base]
    relations = [name for name in others if not _ASIDE.fullmatch(name)]
    if not relations:
        raise AnalogonError(
            f"{table.file} has no column of texts beside '{base}'. Add one for each relation."
        )
    bases = [text_of(cell, table, base, row) for row, cell in enumerate(table.others[base])]
    if "" in bases:
        raise AnalogonError(f"{table.where(bases.index(''))}: '{base}' is empty. Complete or remove the row.")
    _check_splits(table, bases)
    cells = 0
    for name in relations:
        column = [_texts(table, name, row) for row in range(len(table))]
        firsts = [texts if isinstance(texts, str) else texts[0] for texts in column if texts]
        _check_relation(table, name, firsts, base, vouched)
        cells += len(firsts)
        yield from (_Cell(row, bases[row], name, "", texts) for row, texts in enumerate(column) if texts)
    if not cells:
        raise AnalogonError(f"{table.file} has only base texts. Fill in the columns of its relations.")
    if not vouched:
        table.remarks["grid"] = (
            f"read as a grid of the relations {', '.join(relations)[:200]}. If that is right, settle it with "
            "--columns base=base."
        )
    if unread := [name for name in others if name not in relations]:
        table.remarks["columns"] = f"not reading the column(s) {', '.join(unread)[:200]}."
    if gaps := len(relations) * len(table) - cells:
        table.remarks["gaps"] = f"{gaps:,} cell(s) of the grid are empty, and give no pair."


def _texts(table: Table, name: str, row: int) -> str | list[str]:
    if isinstance(cell := table.others[name][row], list):
        return [text for item in cell if (text := text_of(item, table, name, row))]
    return text_of(cell, table, name, row)


def _check_splits(table: Table, bases: list[str]) -> None:
    first: dict[str, str] = {}
    for row, name in enumerate(map(str.lower, table.columns.get("split", ()))):
        if first.setdefault(nfc(bases[row]), split := SPLIT_NAMES.get(name, name)) != split:
            raise AnalogonError(f"{table.where(row)}: {bases[row][:60]!r} is in two splits. Keep it in one.")


def _check_relation(table: Table, name: str, texts: list[str], base: str, vouched: bool) -> None:
    """Refuses a column that does not hold what the base texts become."""
    kinds = set(texts)
    are_numbers = bool(kinds) and all(map(NUMBER.fullmatch, kinds))
    are_labels = bool(kinds) and all(
        truth(kind) is not None or OPTION_LETTER.fullmatch(kind) for kind in kinds
    )
    if name.startswith(UNNAMED):
        raise AnalogonError(f"{table.file}: {name} has no name. Head it with its relation, or remove it.")
    if name in _OF_PAIRS or are_labels or (are_numbers and (SCORE.fullmatch(name) or LABEL.fullmatch(name))):
        raise AnalogonError(
            f"{table.file} is not a grid: its column '{name}' is no relation. Remove or rename it. If each row is "
            f"one pair, say --columns a={base},b=NAME."
        )
    if not vouched and truth(name) is False:
        raise AnalogonError(
            f"{table.file} may be a grid, but its column '{name}' seems to hold non-analogies. Remove it. If it is a "
            "relation, say --columns base=base."
        )
    are_blanks = any(not kind.strip("-–—?") for kind in kinds)
    if not vouched and (are_numbers or are_blanks or (len(texts) > 1 and 2 * len(kinds) <= len(texts))):
        holds = (
            "numbers" if are_numbers else "dashes or question marks" if are_blanks else "few different values"
        )
        raise AnalogonError(
            f"{table.file} may be a grid, but its column '{name}' has {holds}. Remove what is not a text of a "
            "relation. To read it all, say --columns base=base."
        )


def _inflection_tables(path: Path, wanted: Columns) -> list[Table]:
    """SIGMORPHON's and UniMorph's rows of a lemma, a form and its tags. None, if the file is something else."""
    for chosen in _INFLECTIONS:
        try:
            tables = read_tables(path, columns := replace(wanted, chosen=chosen))
        except AnalogonError:
            continue
        has_more = any(filled(cells) for table in tables for cells in table.others.values())
        if not has_more and (not columns.by_position or all(map(_are_tags, tables))):
            return list(map(_inflections, tables))
    return []


def _are_tags(table: Table) -> bool:
    tags = [table.columns["relation"][row] for row in sampled(len(table))]
    known = [each for each in tags if _FEATURES.fullmatch(each) and _part_of_speech(each)]
    return len(known) >= 0.9 * len(tags) and any(";" in each for each in known)


def _part_of_speech(tags: str) -> str:
    return next(
        (kind for each in tags.split(";") if (kind := each.partition(".")[0]) in _PARTS_OF_SPEECH), ""
    )


def _inflections(table: Table) -> Table:
    rows = list(zip(*(table.columns[role] for role in ("a", "b", "relation")), strict=True))
    lemmas: dict[str, set[str]] = {}
    for row, (lemma, form, tags) in enumerate(rows):
        if not (lemma and form and tags):
            raise AnalogonError(
                f"{table.where(row)}: expected a lemma, a form and tags. Complete or remove the row."
            )
        lemmas.setdefault(tags, set()).add(nfc(lemma))
    kept = [(row, lemma, form, tags) for row, (lemma, form, tags) in enumerate(rows) if len(lemmas[tags]) > 1]
    if not kept:
        raise AnalogonError(
            f"{table.file}: no two lemmas have the same tags, and an analogy takes two. Add more."
        )
    if lone := len(rows) - len(kept):
        table.remarks["lone"] = f"not reading {lone:,} row(s) whose tags no other lemma has."
    if same := sum(lemma == form for _, lemma, form, _ in kept):
        table.remarks["unchanged"] = (
            f"{same:,} of {len(kept):,} forms are the same as their lemma, so they are misses where premises are "
            "removed."
        )
    categories = {tags: _part_of_speech(tags) for tags in lemmas}
    return _pairs(table, (_Cell(row, lemma, tags, categories[tags], form) for row, lemma, form, tags in kept))


def _pairs(table: Table, cells: Iterable[_Cell]) -> Table:
    """A row for each base text and relation. Where several cells have the same two, all their texts are accepted."""
    merged: dict[tuple[str, str], list[_Cell]] = {}
    for cell in cells:
        merged.setdefault((nfc(cell.base), cell.relation), []).append(cell)
    rows, bases, relations, categories, _ = zip(*(same[0] for same in merged.values()), strict=True)
    columns = {"a": list(bases), "b": [], "relation": list(relations), "category": list(categories)}
    if "split" in table.columns:
        columns["split"] = [table.columns["split"][row] for row in rows]
    lists = {}
    for number, same in enumerate(merged.values()):
        texts = [
            text for cell in same for text in ([cell.texts] if isinstance(cell.texts, str) else cell.texts)
        ]
        columns["b"].append(texts[0])
        if len(same) > 1 or isinstance(same[0].texts, list):
            lists["b", number] = texts
    return replace(table, lines=[table.lines[row] for row in rows], columns=columns, lists=lists, others={})
