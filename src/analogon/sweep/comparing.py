"""`analogon compare`: from two names to the couples of results that are tested."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import pyarrow as pa

from analogon.errors import AnalogonError, unknown
from analogon.report.boards import boards_of
from analogon.report.couples import Comparison, Couple, Side
from analogon.report.tables import MARKS
from analogon.sweep.folder import is_run, read_run, reading
from analogon.sweep.paths import CUT

RUNS = Path("results/runs")

type Name = str | os.PathLike[str]


def compare(
    first: Name,
    second: Name,
    *,
    run: Name | None = None,
    dataset: str | None = None,
    candidates: str | None = None,
    per_analogy: bool = False,
) -> pa.Table:
    """First less second, overall and by relation; or with `per_analogy`, the analogies that changed.

    Each is a run's folder, a system of `run` such as "MiniLM-L6 calibrated", or FOLDER:SYSTEM.
    """
    found = comparison(first, second, run, dataset, candidates)
    return found.changed() if per_analogy else found.rows


def comparison(
    first: Name, second: Name, run: Name | None, dataset: str | None, candidates: str | None
) -> Comparison:
    named = [_split(os.fspath(each)) for each in (first, second)]
    if run is not None and all(folder for folder, _ in named):
        raise AnalogonError("--run has no effect, since both sides name a run.")
    folders = [folder or _home(run, system) for folder, system in named]
    if folders[0].samefile(folders[1]):
        folders[1] = folders[0]
    read = cache(_sides)
    ours, theirs = (
        _chosen(read(each), each, system) for each, (_, system) in zip(folders, named, strict=True)
    )
    for label, wanted in (("dataset", dataset), ("candidates", candidates)):
        if wanted is not None:
            ours, theirs = (_narrowed(each, label, wanted) for each in (ours, theirs))
    with reading(*folders):
        return _coupled(ours, theirs)


@dataclass(frozen=True)
class _Pick:
    side: Side
    folder: Path
    rest: tuple[str, ...]  # the parts of its name that the user left open


def _folder(text: str) -> Path | None:
    return next(filter(is_run, (Path(text).expanduser(), RUNS / text)), None) if text else None


def _split(text: str) -> tuple[Path | None, str]:
    """The run and the system that a text names. A path and a system may both hold a colon."""
    for end in (len(text), *(colon.start() for colon in re.finditer(":", text))):
        if folder := _folder(text[:end]):
            return folder, text[end + 1 :]
    if not text.strip():
        raise AnalogonError("Name a run's folder or a system on each side.")
    return None, text


def _home(run: Name | None, system: str) -> Path:
    """The run of a system that was named without one."""
    if run is not None:
        if folder := _folder(os.fspath(run)):
            return folder
        raise AnalogonError(f"{run} is not a run's folder, such as {RUNS / 'starter'}.")
    runs = [Path()] if is_run(Path()) else sorted(filter(is_run, RUNS.glob("*")))
    if len(runs) != 1:
        known = f" ({', '.join(each.name for each in runs)})" * bool(runs)
        raise AnalogonError(
            f"'{system}' is not a run's folder. If it is a system, give its run with --run{known}."
        )
    return runs[0]


def _sides(folder: Path) -> list[Side]:
    boards = [board for board in boards_of(read_run(folder)) if board.task.answer_columns]
    if not boards:
        raise AnalogonError(f"{folder} has no score of single analogies, so there is nothing to test.")
    return [Side(board, entry) for board in boards for own in board.by_candidates.values() for entry in own]


def _chosen(sides: list[Side], folder: Path, system: str) -> list[_Pick]:
    """A system is named by some parts of its name, in any order."""
    picks = []
    for side in sides:
        names = side.entry.bare_name
        parts = "|".join(f"((?:{re.escape(CUT)})?{re.escape(name.removeprefix(CUT))})" for name in names)
        between = rf"[\s·,/:{''.join(MARKS)}]"
        if found := re.fullmatch(rf"(?:(?:{parts})(?:{between}+|$))*", system.strip()):
            picks.append(
                _Pick(
                    side, folder, tuple(n for n, said in zip(names, found.groups(), strict=True) if not said)
                )
            )
    if not picks:
        known = unknown("system", system, dict.fromkeys(side.entry.name for side in sides))
        raise AnalogonError(f"'{system}' is neither a run's folder nor a system of {folder}. {known}")
    return picks


def _narrowed(picks: list[_Pick], label: str, wanted: str) -> list[_Pick]:
    values = [pick.side.place[label] for pick in picks]
    if not any(values):
        raise AnalogonError(f"--{label} has no effect on {picks[0].side.entry.name}.")
    if wanted not in values:
        has = ", ".join(dict.fromkeys(filter(None, values)))
        raise AnalogonError(f"{picks[0].side.entry.name} was not run on '{wanted}'. It has: {has}.")
    return [pick for pick, value in zip(picks, values, strict=True) if value == wanted]


def _coupled(ours: list[_Pick], theirs: list[_Pick]) -> Comparison:
    partners: dict[Side, list[Couple]] = {pick.side: [] for pick in ours}
    for couple in _couples(ours, theirs):
        partners[couple.first].append(couple)
    # Of several partners, one that is alike, and then one whose place has the same labels.
    nearest = [min(own, key=lambda c: (bool(c.unlike), c.distance)) for own in partners.values() if own]
    tested = [couple for couple in nearest if not couple.unlike]
    if not tested:
        closest = min(nearest, key=lambda couple: couple.distance)
        raise AnalogonError(f"Cannot compare {closest}: {closest.unlike}.")
    met = {side for couple in tested for side in (couple.first, couple.second)}
    refused = [c for c in nearest if c.unlike and not c.distance[0] and not {c.first, c.second} & met]
    met |= {side for couple in refused for side in (couple.first, couple.second)}
    notes = [f"Not compared: {couple}, since {couple.unlike}." for couple in refused]
    alone = list(dict.fromkeys(str(pick.side) for pick in (*ours, *theirs) if pick.side not in met))
    if alone:
        more = f" and {len(alone) - 4:,} more" * (len(alone) > 4)
        notes.append(
            f"Not compared, for want of a like result on the other side: {'; '.join(alone[:4])}{more}."
        )
    return Comparison(tested, notes)


def _couples(ours: list[_Pick], theirs: list[_Pick]) -> Iterator[Couple]:
    """Systems that agree in what was left open. Sides that have one system each, beside any baseline, need not
    agree."""
    own = [[p for p in picks if not p.side.entry.is_reference] or picks for picks in (ours, theirs)]
    by_rest: dict[tuple[str, ...], list[_Pick]] = {}
    for pick in theirs:
        by_rest.setdefault(pick.rest, []).append(pick)
    found = [(one, other) for one in ours for other in by_rest.get(one.rest, ())]
    counts = [len({pick.side.entry.name for pick in picks}) for picks in own]
    if counts == [1, 1] and all(one.rest != other.rest for one, other in product(*own)):
        found = [*product(own[0], own[1]), *found]
    if not found:
        example = " ".join(f'"{picks[0].folder}:{picks[0].side.entry.name}"' for picks in own)
        raise AnalogonError(f"The two sides have no system in common. Name one of each, as in {example}.")
    found = [(one, other) for one, other in found if one.side is not other.side]
    if not found or {pick.side for pick in ours} == {pick.side for pick in theirs}:
        raise AnalogonError("Both sides name the same results.")
    return (Couple(one.side, other.side) for one, other in found)
