"""A comparison as text to read."""

from collections.abc import Iterator

import numpy as np

from analogon.report.couples import Comparison, Couple, notes_of
from analogon.report.formats import plain, terminal
from analogon.report.tables import Row, Table

_IN_DETAIL = 4  # couples
_EXAMPLES = 2  # of a couple, each way
_SCORES = ("first", "second", "value", "low", "high", "p_holm", "real", "won", "lost", "n")
_KEY = (
    "value is first less second, and low to high its 95% interval. It is real where p_holm, the paired test's p\n"
    "after Holm's correction over its table, is below 0.05. The first won and lost so many of the n analogies."
)


def comparison_listing(found: Comparison, every_change: bool) -> str:
    """It ends with the overall table, which a terminal keeps in view."""
    moved = [each for each in zip(found.couples, found.tested, strict=True) if each[0].gaps.any()]
    detailed, parts = moved if every_change else moved[:_IN_DETAIL], []
    for couple, (_, *relations) in detailed:
        title = plain(f"By relation: {couple}")
        parts += [terminal(Table("", title, ("group",), _SCORES, [*map(_shown, relations)]))]
        parts += ["\n".join(_changes(couple, every_change)) + "\n"]

    overall = [_shown(rows[0]) for rows in found.tested]
    place = [n for n in ("score", "dataset", "split", "options", "candidates") if any(r[n] for r in overall)]
    shared = {name: overall[0][name] for name in place if len({row[name] for row in overall}) == 1}
    title = ", ".join(["Overall", *(f"{name} {text}" for name, text in shared.items())])
    labels = (*(name for name in place if name not in shared), "system", "other")
    parts += [terminal(Table("", plain(title), labels, _SCORES, overall), compact=False)]
    differences = dict.fromkeys(line for couple in found.couples for line in couple.differences.values())
    notes = ["The signatures differ in:" if differences else "The signatures are the same."]
    notes += [
        *(f"  {line}" for line in differences),
        *_KEY.splitlines(),
        *notes_of(found.couples),
        *found.notes,
    ]
    if len(detailed) < len(moved):
        notes.append(
            f"Relations are shown for {len(detailed)} of the {len(moved):,} results that changed. "
            "Name a system, or add --candidates, --changed or --json."
        )
    return "\n".join([*parts, *map(plain, notes)]) + "\n"


def _shown(row: Row) -> Row:
    return row | {"p_holm": f"{row['p_holm']:.2g}", "real": "yes" if row["real"] else "no"}


def _changes(couple: Couple, every: bool) -> Iterator[str]:
    for verb, numbers in (
        ("won", np.flatnonzero(couple.gaps > 0)),
        ("lost", np.flatnonzero(couple.gaps < 0)),
    ):
        if not (count := len(numbers)):
            continue
        if is_cut := not every and count > _EXAMPLES:
            numbers = numbers[np.linspace(0, count - 1, _EXAMPLES).astype(int)]
        yield f"The first {verb} {count:,}{', such as (--changed prints all)' * is_cut}:"
        for row in couple.changed(numbers):
            yield plain(f"  [{row['relation']}] {row['a']} : {row['b']} :: {row['c']} : {row['d']}")
            yield from (
                plain(f"    {side + ':':7} {row[f'{side}_answer'] or ''}") for side in ("first", "second")
            )
