"""A run's cells, gathered into boards: systems that were asked the same thing, and so can be compared."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from statistics import stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.encoders.ngrams import NGRAMS
from analogon.evaluation.retrieval.outcomes import AMONG, CANDIDATE_SETS, COMMON_POOL
from analogon.report.formats import plain
from analogon.report.results import CellFiles, Like, Reported, Results
from analogon.report.tables import AXES, MARKS, SEEDS_NOTE, Row, marked, notes_for
lazy from analogon.report.no_model import narrowed

SHOWN = 40  # systems in a plot, or in the example browser

_BOARD = ("dataset", "split", "options")
_NAMES = ("scorer", "encoder", *AXES, "solver", "generator", "prompt")
_ENTRY = (*_NAMES, "candidates")
_WITHOUT_DISTRACTORS = {"distractors": "neither", "both": "premises"}


@dataclass(frozen=True, eq=False)
class Entry:
    """One system on one candidate set, over its seeds."""

    cells: tuple[CellFiles, ...]  # one a seed
    rows: Mapping[tuple[str, str], Sequence[Row]]  # by level and group, one a seed
    counted: NDArray[np.bool_] | None = None  # the analogies that its rows are of, if its files have more

    @property
    def cell(self) -> CellFiles:
        return self.cells[0]

    @property
    def candidates(self) -> str:
        return self.cell.labels.get("candidates", "")

    @cached_property
    def names(self) -> dict[str, str]:
        """The encoder, where it is read and the solver, or the language model, with their marks."""
        row = marked(self.rows["overall", "all"][0] if self.rows else dict(self.cell.labels))
        row |= dict.fromkeys(AXES) | self.axes
        return {name: row[name] for name in _NAMES if row.get(name)}

    @cached_property
    def axes(self) -> dict[str, str]:
        """Its checkpoint, layer and pooling, where they set it apart from others of its encoder."""
        labels = self.cell.labels
        given = [axis for axis in AXES if f", {axis}={labels.get(axis)}, " in f", {labels['options']}, "]
        return {axis: f"layer {labels[axis]}" if axis == "layer" else labels[axis] for axis in given}

    def name_without(self, *parts: str) -> str:
        return " · ".join(name for part, name in self.names.items() if part not in parts)

    @property
    def name(self) -> str:
        return " · ".join(self.names.values())

    @property
    def bare_name(self) -> tuple[str, ...]:
        """Its parts without their marks, which a cell that did not finish may lack."""
        return tuple(name.rstrip("".join(MARKS)) for name in self.names.values())

    @property
    def label(self) -> str:
        """The name, where there is little room."""
        return " · ".join(map(short, self.names.values()))

    @property
    def model(self) -> str:
        labels = self.cell.labels
        return " · ".join(
            [labels.get("encoder") or labels.get("scorer") or labels["generator"], *self.axes.values()]
        )

    @property
    def method(self) -> str:
        """The solver, whatever the config calls it."""
        return self.cell.signature.get("solver", "").partition(",")[0]

    @property
    def finished(self) -> bool:
        return all(cell.folder for cell in self.cells)

    @property
    def saw_answer(self) -> bool:
        return bool(self.cell.labels.get("saw_answer"))

    @property
    def is_baseline(self) -> bool:
        return (self.method or self.cell.signature.get("model")) == self.cell.task.baseline

    @property
    def has_no_model(self) -> bool:
        return self.cell.signature.get("encoder", "").startswith(f"{NGRAMS},")

    @property
    def is_reference(self) -> bool:
        """Whether it is there for others to be measured against."""
        return self.is_baseline or self.has_no_model

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(sorted(cell.labels["seed"] for cell in self.cells))

    def of_seeds(self, seeds: Sequence[int]) -> Entry:
        rows = {group: [row for row in own if row["seed"] in seeds] for group, own in self.rows.items()}
        cells = tuple(cell for cell in self.cells if cell.labels["seed"] in seeds)
        return replace(self, cells=cells, rows={group: own for group, own in rows.items() if own})

    def by_seed(self, score: str, level: str = "overall", group: str = "all") -> list[float]:
        return [row[score] for row in self.rows.get((level, group), ()) if row.get(score) is not None]

    def mean(self, score: str, level: str = "overall", group: str = "all") -> float | None:
        values = self.by_seed(score, level, group)
        return sum(values) / len(values) if values else None

    def spread(self, score: str) -> float | None:
        return stdev(values) if len(values := self.by_seed(score)) > 1 else None


@dataclass(frozen=True, eq=False)
class Board:
    task: type[Reported]
    dataset: str
    split: str
    options: str
    slug: str  # for file names and links; no other board of the run has it
    entries: tuple[Entry, ...]  # the best first, then those that saw the answer, then the holes

    @property
    def score(self) -> str:
        return self.task.ranked_by[0]

    @property
    def place(self) -> str:
        split = "" if self.split in ("", "all") else f"{self.split} split"
        if self.split == "all" and self.finished and self.analogies.relations[0].split:
            split = "all splits"
        return ", ".join(filter(None, (short(self.dataset), split, self.options)))

    @cached_property
    def finished(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.finished]

    @property
    def analogies(self) -> AnalogySet:
        """Only a board with a finished entry is sure to have them."""
        analogies = self.finished[0].cell.analogies
        assert analogies is not None
        return analogies

    @cached_property
    def by_candidates(self) -> dict[str, list[Entry]]:
        """Each leaderboard's entries. Without distractors, two candidate sets would repeat the others."""
        found = {name: [e for e in self.entries if e.candidates == name] for name in (*CANDIDATE_SETS, "")}
        if self.lacks_distractors:
            for name, twin in _WITHOUT_DISTRACTORS.items():
                if {entry.name for entry in found[name]} <= {entry.name for entry in found[twin]}:
                    found[name] = []
        return {name: entries for name, entries in found.items() if entries}

    @property
    def notes(self) -> tuple[str, ...]:
        return notes_on(self.entries)

    @property
    def lacks_distractors(self) -> bool:
        return any(entry.cell.signature.get("distractors") == "none" for entry in self.entries)


def boards_of(results: Results) -> list[Board]:
    boards: list[Board] = []
    for task in results.rows:
        for dataset, split, options, entries in _alike(results, task):
            entries.sort(key=_standing)
            words = "-".join([task.name, PurePath(dataset).stem[:30], split, options])
            slug = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")
            slug += f"--{len(boards)}" if any(board.slug == slug for board in boards) else ""
            boards.append(Board(task, dataset, split, options, slug, tuple(entries)))
    sets = list(dict.fromkeys(cell.labels["dataset"] for cell in results.cells))
    return sorted(boards, key=lambda board: sets.index(board.dataset))


def shown(entries: Iterable[Entry]) -> list[Entry]:
    """The finished entries of a leaderboard or, of very many, the first and the best baselines."""
    finished = [entry for entry in entries if entry.finished]
    baseline = [e for e in finished if e.is_baseline][:1] + [e for e in finished if e.has_no_model][:1]
    return list(dict.fromkeys([*finished[:SHOWN], *baseline]))


def one_a_system(entries: Iterable[Entry]) -> list[Entry]:
    """Each system's first finished entry."""
    first: dict[str, Entry] = {}
    for entry in entries:
        if entry.finished:
            first.setdefault(entry.name, entry)
    return list(first.values())


def notes_on(entries: Sequence[Entry]) -> tuple[str, ...]:
    """What a reader must know about these entries."""
    rows = [row | entry.names for entry in entries for row in entry.rows.get(("overall", "all"), ())]
    return *notes_for(rows), *([SEEDS_NOTE] if any(len(entry.cells) > 1 for entry in entries) else [])


def short(label: str, length: int = 40) -> str:
    """Long labels are mostly paths, which differ at their ends."""
    return plain(label if len(label) <= length else f"…{label[1 - length :]}")


def _standing(entry: Entry) -> tuple:
    return not entry.finished, entry.saw_answer, *(-(entry.mean(s) or 0) for s in entry.cell.task.ranked_by)


def _alike(results: Results, task: type[Reported]) -> Iterator[tuple[str, str, str, list[Entry]]]:
    """Entries that had the same questions, candidates and rule for case, those with the most questions first.
    Where a set has several such groups, their options say what sets each apart."""
    for (dataset, split, options), entries in _entries(results, task).items():
        if task.is_sampled:
            groups = _by_sample(entries) if "sample=" in options else {"": entries}
        else:
            groups = _by_pool(entries, task.unit)
        for apart, own in groups.items():
            yield dataset, split, ", ".join(filter(None, [options, apart])), own


def _by_pool(entries: Sequence[Entry], unit: str) -> dict[str, list[Entry]]:
    done = sorted((e for e in entries if e.finished), key=lambda e: (-e.cell.like.counted, e.cell.like.pool))
    groups: dict[Like, dict[tuple[str, str], Entry]] = defaultdict(dict)
    for entry in done:
        groups[entry.cell.like].setdefault((entry.name, entry.candidates), entry)
    for hole in (entry for entry in entries if not entry.finished):
        like = next((e.cell.like for e in done if e.model == hole.model), next(iter(groups), Like()))
        groups[like].setdefault((hole.name, hole.candidates), hole)

    lent = _lend_baselines(groups)
    named: dict[str, list[Entry]] = {}
    for like, own in groups.items():
        parts = {"counted": f"{like.counted:,} of {like.asked:,} {unit}"}
        parts |= {"pool": f"{like.pool:,} candidates", "case": f"case={like.case}"}
        name = ", ".join(parts[part] for part in parts if len({getattr(each, part) for each in groups}) > 1)
        if len(groups) > 1 and (not name or name in named):
            name = f"{name} as {short(next(iter(own.values())).model)} has them".lstrip()
        kept = set(own.values())
        named[name] = [entry for entry in (*entries, *lent) if entry in kept]
    return named


def _lend_baselines(groups: dict[Like, dict[tuple[str, str], Entry]]) -> list[Entry]:
    """The n-grams read every text, so they can join a group that skipped some. They then leave their own."""
    lent: list[Entry] = []
    for whole in [like for like in groups if like.counted == like.asked]:
        own = {key: entry for key, entry in groups[whole].items() if entry.has_no_model}
        partial = [
            like for like in groups if like.counted < like.asked and like.pool_digest == whole.pool_digest
        ]
        for group in map(groups.__getitem__, partial):
            first, sets = next(iter(group.values())), {entry.candidates for entry in group.values()}
            new = {
                key: narrowed(e, first) for key, e in own.items() if key not in group and e.candidates in sets
            }
            group |= new
            lent += new.values()
        if (
            all(any(key in groups[like] for like in partial) for key in groups[whole])
            and own == groups[whole]
        ):
            del groups[whole]
    return lent


def _by_sample(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """A sample is drawn by the seed. The baseline, which every sweep adds, joins each group with its seeds."""
    groups: dict[tuple[int, ...], list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.is_baseline):
        if entry.is_baseline and (shared := [seeds for seeds in groups if set(seeds) <= set(entry.seeds)]):
            for seeds in shared:
                groups[seeds].append(entry.of_seeds(seeds))
        else:
            groups[entry.seeds].append(entry)
    return {f"seeds={'+'.join(map(str, seeds))}" * (len(groups) > 1): own for seeds, own in groups.items()}


def _entries(results: Results, task: type[Reported]) -> dict[tuple[str, str, str], list[Entry]]:
    def key(row: Mapping[str, Any]) -> tuple:
        return tuple(row.get(name) if row.get(name) is not None else "" for name in (*_BOARD, *_ENTRY))

    # By seed, since a split that one sweep names and another takes by default is one result.
    rows: dict[tuple, dict[tuple[str, str], dict[Any, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in results.rows[task].to_pylist():
        rows[key(row)][row["level"], row["group"]][row["seed"]] = row
    cells: dict[tuple, dict[Any, CellFiles]] = defaultdict(dict)
    for cell in results.cells:
        if cell.task is task:
            cells[key({**cell.labels, "split": cell.split})][cell.labels["seed"]] = cell
    boards = defaultdict(list)
    for labels, by_seed in cells.items():
        own = {group: list(seeds.values()) for group, seeds in rows[labels].items()}
        dataset, split, options = labels[: len(_BOARD)]
        entry, options = Entry(tuple(by_seed.values()), own), f", {options}, ".partition(f" {AMONG}")[0]
        for part in (COMMON_POOL, *(f"{axis}={entry.cell.labels[axis]}" for axis in entry.axes)):
            options = options.replace(f", {part}, ", ", ")
        boards[dataset, split, options.strip(", ")].append(entry)
    return boards
