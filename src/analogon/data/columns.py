"""What a reader wants of a table, and which column holds each part of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any
from unicodedata import normalize

from analogon.errors import AnalogonError, unknown

ROLES = ("a", "b", "c", "d", "relation", "category", "split", "label")
NUMBERING = re.compile(r"|(.*[ _.])?(id|idx|index|no|nr|num|number|row)|unnamed: \d+")

# Mikolov's a : b :: c : d is Levy and Goldberg's a : a* :: b : b*.
_STARRED = [("a", f"a{mark}", "b", f"b{mark}") for mark in ("*", "'", "′", "_star", "_prime")]
_OTHER_NAMES = [
    tuple(f"{stem}{gap}{end}" for end in ends)
    for stem, gap, ends in product(("word", "sentence", "text", "term"), ("", "_", " "), ("1234", "abcd"))
] + [("input", "output"), ("subject", "object"), ("head", "tail"), ("source", "target"), ("src", "tgt")]


@dataclass(frozen=True)
class Columns:
    """What a reader wants of a table. Names are lower case."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    headerless: Mapping[int, Sequence[str]] = field(default_factory=dict)  # the names, by width
    lists: Sequence[str] = ()  # columns in which a cell may be a list of texts
    either: bool = False  # one of the required names is enough
    of_set: bool = False  # the table holds analogies, so it may have comments, notation and other names
    chosen: Mapping[str, str] = field(default_factory=dict)  # the user's name or position for a role
    every: bool = False  # all but the optional columns are wanted as stored, and a table has them as `others`
    described: str = ""  # how a message names the required columns, where they are too many to list
    header_only: bool = False

    @property
    def of_pairs(self) -> bool:
        """Whether the columns are a set's a and b, and not those of a grid or of questions."""
        return self.of_set and not self.every

    @cached_property
    def by_position(self) -> bool:
        return bool(self.chosen) and all(map(str.isdecimal, self.chosen.values()))

    @property
    def vouched(self) -> bool:
        """Whether the user has said which columns hold the analogies."""
        return all(role in self.chosen for role in self.required)

    @property
    def widths(self) -> Sequence[int]:
        """How many cells a row without a header may have."""
        if self.by_position:
            return range(last := max(map(int, self.chosen.values())), last + 100)
        return list(self.headerless)

    @cached_property
    def names(self) -> list[str]:
        """Those that a header needs."""
        roles = dict.fromkeys((*self.required, *self.chosen))
        return [name for role in roles if not (name := self.chosen.get(role, role)).isdecimal()]

    @property
    def listed(self) -> str:
        return self.described or (" or " if self.either else " and ").join(f"'{name}'" for name in self.names)

    def is_header(self, cells: Sequence[Any]) -> bool:
        names = set(map(column_name, cells))
        return not self.by_position and (any if self.either else all)(name in names for name in self.names)

    def other_names(self, cells: Sequence[Any], is_header: bool = False) -> dict[str, str]:
        """The roles of columns that have another customary name, such as `input` and `output`.

        A row that is not known to be a header may be four words, so the rest of those must be known names.
        """
        names = set(map(column_name, cells))
        if not self.of_pairs or self.chosen.keys() & set("abcd"):
            return {}
        for terms in _STARRED if self.is_header(cells) else _OTHER_NAMES:
            if names.issuperset(terms) and not names & {"c", "d"}:
                rest = names - {*terms, *ROLES, *self.chosen.values()}
                # Beside other columns, a source and a target are as often the domains of an analogy.
                is_plain = is_header or len(names - {""}) != 4 or "relation" in names
                is_plain = terms in _STARRED or (is_plain and terms[0] not in ("source", "src"))
                if is_plain or all(map(NUMBERING.fullmatch, rest)):
                    return dict(zip("abcd", terms, strict=False))
        return {}

    def positions(self, names: Sequence[str], file: str) -> dict[str, int]:
        """The column of each role that a table with these names has."""
        given = self.other_names(names, is_header=True) | dict(self.chosen)
        positions: dict[str, int] = {}
        for role in (*given, *(role for role in (*self.required, *self.optional) if role not in given)):
            name = given.get(role, role)
            if names.count(name) > 1 and not name.isdecimal():
                raise AnalogonError(f"{file} has two columns named '{name}'. Keep one.")
            if name.isdecimal() and int(name) > len(names):
                raise AnalogonError(f"{file} has {len(names)} columns, so '{role}' cannot be column {name}.")
            if not name.isdecimal() and name not in names:
                if role in given:
                    raise AnalogonError(f"{file} has no column '{name}'. It has {str(names)[:200]}.")
                continue
            position = int(name) - 1 if name.isdecimal() else names.index(name)
            if position not in positions.values() or (role in given and role not in "abcd"):
                positions[role] = position
            elif role in given or role in self.required:
                raise AnalogonError(f"{file}: the column '{name}' has two roles. Give '{role}' another.")
        return positions


def column_name(cell: Any) -> str:
    return normalize("NFC", str(cell)).strip().lstrip("#").lower()


def checked_choice(columns: Mapping[str, Any], roles: Sequence[str] = (*ROLES, "base")) -> dict[str, str]:
    """A user's `columns`, with names as headers are compared."""
    chosen = {column_name(role): column_name(name) for role, name in columns.items()}
    for role, name in chosen.items():
        if role not in roles:
            raise unknown("column role", role, roles)
        if not name or re.fullmatch(r"0+|-\d+|\d{6,}", name):
            raise AnalogonError(f"The column of '{role}' needs a name or a position from 1, not '{name}'.")
    if ("base" in chosen or "base" not in roles) and any(map(str.isdecimal, chosen.values())):
        raise AnalogonError("Grids and questions need a header, so give columns by name and not by position.")
    if "base" in chosen and (extra := chosen.keys() - {"base", "split"}):
        raise AnalogonError(
            f"'base' makes the table a grid, which has no column '{min(extra)}'. Give only one."
        )
    if chosen and all(map(str.isdecimal, chosen.values())) and not {"a", "b"} <= chosen.keys():
        raise AnalogonError("Positions mean that there is no header, so give those of 'a' and 'b' too.")
    return chosen
