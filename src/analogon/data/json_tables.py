"""The tables of a JSON file: objects one a line or in an array, or lists of pairs within an object."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from analogon.data import limits
from analogon.data.analogies import SPLITS
from analogon.data.columns import Columns, column_name
from analogon.data.layout import laid_out
from analogon.data.not_pairs import refuse_choices, truth
from analogon.data.records import Table, empty, records
from analogon.errors import AnalogonError

type Items = list[tuple[int, Any]]  # values, each with its line or its place in an array

_START = re.compile(r"\S")
_DEPTH = 4  # of objects within objects
_PLAIN_KEYS = re.compile(
    r"(sample|pair|example|item|row|record|instance|question|relation|positive)s|data(set)?|analogies"
)
_METADATA = {"name", "title", "version", "description", "license", "author", "language"}


def json_tables(path: Path, text: str, wanted: Columns) -> list[Table]:
    items, word = _values(path, text), "line"
    is_whole = len(items) == 1
    if is_whole and isinstance(items[0][1], list):
        items, word, is_whole = list(enumerate(items[0][1], 1)), "item", False
    place = f"{path}, {word}"
    if is_whole and wanted.of_pairs and path.suffix.lower() == ".json" and _is_mapping(items[0][1], wanted):
        table = _table(f"{path}, item", list(enumerate(map(list, items[0][1].items()), 1)), wanted)
        table.remarks["mapping"] = "each key and its value are read as a pair."
        return [table]
    return list(_tables(path, place, items, wanted, {}, _DEPTH))


def _values(path: Path, text: str) -> Items:
    # Numbers keep their spelling: 1.50 is a text of four characters.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    values: Items = []
    line, start, end = 1, 0, 0
    while found := _START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            # A line that is cut short is noticed only on the next.
            raise AnalogonError(
                f"{path}, line {line if values else getattr(error, 'lineno', line)}: this is not valid JSON "
                f"({getattr(error, 'msg', 'nested too deeply')}). Write one object a line."
            ) from error
        values.append((line, value))
    return values


def _is_record(value: Mapping[str, Any], wanted: Columns) -> bool:
    return wanted.is_header(list(value)) or bool(wanted.other_names(list(value), is_header=True))


def _is_mapping(value: Any, wanted: Columns) -> bool:
    """Whether it is like {"cat": "cats", "dog": "dogs"}."""
    if not isinstance(value, dict) or len(value) < 2 or not all(isinstance(v, str) for v in value.values()):
        return False
    return not _is_record(value, wanted) and len(_METADATA & value.keys()) < 2


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def _members(value: Any, wanted: Columns) -> list[str]:
    """The keys under which an object that is not itself a row holds rows."""
    if not wanted.of_set or not isinstance(value, dict) or _is_record(value, wanted):
        return []
    within = {key: each.values() if isinstance(each, dict) else [each] for key, each in value.items()}
    return [key for key, values in within.items() if any(map(_holds_rows, values))]


def _tables(
    path: Path, place: str, items: Items, wanted: Columns, shared: dict[str, Any], depth: int
) -> Iterator[Table]:
    """`shared` is what the objects around `items` say of all of them."""
    limits.check_rows(path, len(items))
    if not (items and depth and _members(items[0][1], wanted)):
        yield _sharing(_table(place, _by_row(items, wanted), wanted), shared, wanted)
        return
    for number, value in items:
        if not (members := _members(value, wanted)):
            raise AnalogonError(f"{place} {number}: expected an object with a list of pairs, as above it.")
        refuse_choices(str(path), list(map(column_name, value)))
        own = {column_name(key): each for key, each in value.items() if key not in members}
        if "name" in own:
            own.setdefault("relation", own.pop("name"))
        for key in members:
            if truth(column_name(key).removesuffix("s")) is False and not key.isdecimal():
                raise AnalogonError(f"{path}: the rows under '{key}' seem to be non-analogies. Remove them.")
            labels = shared | own
            if key.lower() in (*SPLITS, "dev", "val", "valid"):
                labels["split"] = key
            elif len(members) > 1 or not (_PLAIN_KEYS.fullmatch(key.lower()) or "relation" in own):
                labels |= {"category": labels["relation"]} if "relation" in labels else {}
                labels["relation"] = key
            rows = value[key] if isinstance(value[key], list) else [value[key]]
            if isinstance(header := labels.get("columns"), list):  # pandas' orient="split"
                rows = [header, *rows]
                labels = {name: each for name, each in labels.items() if name not in ("columns", "index")}
            inner = f"{path}, '{key[:40]}', item"
            yield from _tables(path, inner, list(enumerate(rows, 1)), wanted, labels, depth - 1)


def _by_row(items: Items, wanted: Columns) -> Items:
    """The rows of an object of columns, as pandas and `datasets` write one. Other items are rows already."""
    if len(items) != 1 or not isinstance(value := items[0][1], dict) or not _is_record(value, wanted):
        return items
    if all(isinstance(each, dict) for each in value.values()):
        labels = dict.fromkeys(label for each in value.values() for label in each)
        return list(enumerate(({key: each.get(row) for key, each in value.items()} for row in labels), 1))
    if all(isinstance(each, list) for each in value.values()) and len(set(map(len, value.values()))) == 1:
        rows = zip(*value.values(), strict=True)
        return [(n, dict(zip(value, row, strict=True))) for n, row in enumerate(rows, 1)]
    return items


def _table(place: str, items: Items, wanted: Columns) -> Table:
    if not items:
        raise empty(place)
    if wanted.of_set and all(isinstance(item, list) for _, item in items):
        return laid_out(place, "", ((n, _flat(item)) for n, item in items), wanted, False)
    objects = []
    names: dict[str, str] = {}
    for number, item in items:
        if isinstance(item, dict) and not item.keys() <= names.keys():
            names |= {key: column_name(key) for key in item}
        if not isinstance(item, dict) or len(row := {names[key]: item[key] for key in item}) < len(item):
            raise AnalogonError(f"{place} {number}: expected an object with one each of {wanted.listed}.")
        objects.append((number, row))
    header = list(dict.fromkeys(names.values()))
    return records(place, header, ((n, [row.get(key) for key in header]) for n, row in objects), wanted)


def _flat(item: list[Any]) -> list[Any]:
    """[[a, b], [c, d]] is one analogy."""
    is_nested = len(item) == 2 and all(isinstance(each, list) and len(each) == 2 for each in item)
    return [*item[0], *item[1]] if is_nested else item


def _sharing(table: Table, shared: dict[str, Any], wanted: Columns) -> Table:
    columns, others = dict(table.columns), dict(table.others)
    for name, value in shared.items():
        if name not in wanted.optional or not isinstance(value, str):
            if not wanted.every:
                others.setdefault(name, [value if isinstance(value, str | bool) else None] * len(table))
        elif not any(columns.get(name, ())):
            columns[name] = [value.encode(errors="replace").decode().strip()] * len(table)
    return replace(table, columns=columns, others=others)
