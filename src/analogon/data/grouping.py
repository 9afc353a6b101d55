"""Which rows of a set's tables make each relation, what it is called, and the notes on the tables."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from analogon.data.analogies import SPLITS
from analogon.data.folders import LISTING, SPLIT_NAMES, DataFile
from analogon.data.records import Table
from analogon.errors import AnalogonError
from analogon.notes import note


@dataclass(frozen=True)
class Group:
    """The rows of one relation."""

    name: str
    category: str
    split: str
    table: Table
    rows: list[int]

    @property
    def where(self) -> str:
        return self.table.where(self.rows[0])

    @property
    def terms(self) -> str:
        columns = self.table.columns
        return "abcd" if any(term in columns and columns[term][self.rows[0]] for term in "cd") else "ab"

    def __len__(self) -> int:
        return len(self.rows) * (len(self.rows) - 1 if self.terms == "ab" else 1)


def groups_of(table: Table, file: DataFile) -> list[Group]:
    def labels(column: str, default: str) -> list[str]:
        # An accent has two spellings in Unicode, which would otherwise cut a relation in two.
        return [normalize("NFC", text or default) for text in table.columns.get(column, [""] * len(table))]

    if ("c" in table.columns) != ("d" in table.columns):
        raise AnalogonError(f"{file.path} has only one of the columns 'c' and 'd'. Give both, or neither.")
    source = next((c for c in ("relation", "section", "category") if any(table.columns.get(c, ()))), "")
    if source == "relation" and "" in table.columns[source]:
        raise AnalogonError(
            f"{table.where(table.columns[source].index(''))}: 'relation' is empty here, but not in other "
            "rows. Fill it in on every row."
        )
    names = labels(source, table.sheet or file.relation or file.path.stem)
    groups: dict[tuple[str, str], Group] = {}
    rows = zip(names, labels("category", file.category), labels("split", file.split), strict=True)
    for row, (name, category, split) in enumerate(rows):
        if split and split.lower() not in SPLIT_NAMES:
            raise AnalogonError(f"{table.where(row)}: unknown split '{split}'. Use {', '.join(SPLITS)}.")
        split, category = SPLIT_NAMES.get(split.lower(), ""), category.lower()
        if (group := groups.get((name, split))) is None:
            group = groups[name, split] = Group(name, category, split, table, [])
        if category != group.category:
            raise AnalogonError(
                f"{table.where(row)}: the relation '{name}' has the category '{category}' here, but "
                f"'{group.category}' above. Give it one category."
            )
        group.rows.append(row)
    return list(groups.values())


def check_splits(groups: list[Group]) -> None:
    if any(group.split for group in groups) and (bare := [group for group in groups if not group.split]):
        raise AnalogonError(
            f"{bare[0].where}: this row has no split, but others do. Give every relation one, in a 'split' "
            f"column or in the folder's {LISTING}."
        )


def distinct_names(groups: list[Group]) -> list[str]:
    """Relations that share a name are told apart by their split, or else their category."""
    names = [group.name for group in groups]
    for labels in ([group.split for group in groups], [group.category for group in groups]):
        kinds = Counter(name for name, _ in set(zip(names, labels, strict=True)))
        pairs = zip(names, labels, strict=True)
        names = [f"{name} ({label})" if kinds[name] > 1 and label else name for name, label in pairs]
    first: dict[str, Group] = {}
    for name, group in zip(names, groups, strict=True):
        if (other := first.setdefault(name, group)) is not group:
            raise AnalogonError(f"{group.where}: the relation '{name}' is also in {other.where}. Rename one.")
    return names


def take_notes(tables: list[tuple[DataFile, Table]]) -> None:
    """One note for each kind of remark, however many files have it."""
    kinds: dict[str, dict[Path, str]] = {}
    for file, table in tables:
        for kind, remark in table.remarks.items():
            kinds.setdefault(kind, {}).setdefault(file.path, remark)
    for remarks in kinds.values():
        first, *others = remarks
        names = ", ".join(path.name for path in others[:3]) + (", …" if others[3:] else "")
        more = f" Likewise in {len(others):,} more file(s): {names}" if others else ""
        note(f"{first.name}: {remarks[first]}{more}")
