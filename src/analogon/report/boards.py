"""A run's cells, gathered into boards: systems that were asked the same thing, and so can be compared."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from statistics import stdev
from typing import Any

from analogon.data.analogies import AnalogySet
from analogon.evaluation.outcomes import CANDIDATE_SETS
from analogon.report.formats import plain
from analogon.report.results import KINDS, CellFiles, Results
from analogon.report.tables import SEEDS_NOTE, Row, marked, notes_for

SCORE = frozendict(retrieval="top1", pcs="pcs", generation="exact_match")  # what a board is ranked by
SHOWN = 40  # systems in a plot, or in the example browser

_TIE_BREAK = {"retrieval": "mrr", "pcs": "ocs", "generation": "edit_f1"}
_TITLES = {"retrieval": "Retrieval", "pcs": "Consistency of offsets", "generation": "Generation"}
_BOARD, _ENTRY = ("dataset", "split", "options"), ("encoder", "generator", "solver", "candidates")
_WITHOUT_DISTRACTORS = {"distractors": "neither", "both": "premises"}


@dataclass(frozen=True, eq=False)
class Entry:
    """One system on one candidate set, over its seeds."""

    cells: tuple[CellFiles, ...]  # one a seed
    rows: Mapping[tuple[str, str], Sequence[Row]]  # by level and group, one a seed

    @property
    def cell(self) -> CellFiles:
        return self.cells[0]

    @property
    def candidates(self) -> str:
        return self.cell.labels.get("candidates", "")

    @cached_property
    def names(self) -> dict[str, str]:
        """The encoder and the solver, or the generator, with their marks."""
        row = marked(self.rows["overall", "all"][0] if self.rows else dict(self.cell.labels))
        return {name: row[name] for name in ("encoder", "solver", "generator") if name in row}

    @property
    def name(self) -> str:
        return " · ".join(self.names.values())

    @property
    def label(self) -> str:
        """The name, where there is little room."""
        return " · ".join(map(short, self.names.values()))

    @property
    def model(self) -> str:
        return self.cell.labels.get("encoder") or self.cell.labels["generator"]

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
        return self.method == "nearest-c" or self.cell.signature.get("model") == "copy-c"

    def by_seed(self, score: str, level: str = "overall", group: str = "all") -> list[float]:
        return [row[score] for row in self.rows.get((level, group), ()) if row.get(score) is not None]

    def mean(self, score: str, level: str = "overall", group: str = "all") -> float | None:
        values = self.by_seed(score, level, group)
        return sum(values) / len(values) if values else None

    def spread(self, score: str) -> float | None:
        return stdev(values) if len(values := self.by_seed(score)) > 1 else None


@dataclass(frozen=True, eq=False)
class Board:
    kind: str
    dataset: str
    split: str
    options: str
    slug: str  # for file names and links; no other board of the run has it
    entries: tuple[Entry, ...]  # the best first, then those that saw the answer, then the holes

    @property
    def score(self) -> str:
        return SCORE[self.kind]

    @property
    def place(self) -> str:
        split = "" if self.split in ("", "all") else f"{self.split} split"
        if self.split == "all" and self.finished and self.analogies.relations[0].split:
            split = "all splits"
        return ", ".join(filter(None, (short(self.dataset), split, self.options)))

    @property
    def heading(self) -> str:
        return _TITLES[self.kind]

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
        found = {
            name: [entry for entry in self.entries if entry.candidates == name]
            for name in (*CANDIDATE_SETS, "")
        }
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
    for kind in KINDS:
        for (dataset, split, options), entries in _entries(results, kind).items():
            entries.sort(key=lambda e: _standing(e, kind))
            words = "-".join([kind, PurePath(dataset).stem[:30], split, options])
            slug = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")
            slug += f"--{len(boards)}" if any(board.slug == slug for board in boards) else ""
            boards.append(Board(kind, dataset, split, options, slug, tuple(entries)))
    sets = list(dict.fromkeys(cell.labels["dataset"] for cell in results.cells))
    return sorted(boards, key=lambda board: sets.index(board.dataset))


def shown(entries: Iterable[Entry]) -> list[Entry]:
    """The finished entries of a leaderboard or, of very many, the first and the best baseline."""
    finished = [entry for entry in entries if entry.finished]
    baseline = [entry for entry in finished if entry.is_baseline][:1]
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
    own = dict.fromkeys(row["note"] for row in rows if row.get("note"))
    return *notes_for(rows), *own, *([SEEDS_NOTE] if any(len(entry.cells) > 1 for entry in entries) else [])


def short(label: str, length: int = 40) -> str:
    """Long labels are mostly paths, which differ at their ends."""
    return plain(label if len(label) <= length else f"…{label[1 - length :]}")


def _entries(results: Results, kind: str) -> dict[tuple[str, ...], list[Entry]]:
    def key(row: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(row.get(name, "") for name in (*_BOARD, *_ENTRY))

    # By seed, since a split that one sweep names and another takes by default is one result.
    rows: dict[tuple, dict[tuple[str, str], dict[Any, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in getattr(results, kind).to_pylist():
        rows[key(row)][row["level"], row["group"]][row["seed"]] = row
    cells: dict[tuple, dict[Any, CellFiles]] = defaultdict(dict)
    for cell in results.cells:
        if cell.kind == kind:
            cells[key({**cell.labels, "split": cell.split})][cell.labels["seed"]] = cell
    boards = defaultdict(list)
    for labels, by_seed in cells.items():
        own = {group: list(seeds.values()) for group, seeds in rows[labels].items()}
        boards[labels[: len(_BOARD)]].append(Entry(tuple(by_seed.values()), own))
    return boards


def _standing(entry: Entry, kind: str) -> tuple:
    scores = (entry.mean(name) or 0 for name in (SCORE[kind], _TIE_BREAK[kind]))
    return not entry.finished, entry.saw_answer, *(-score for score in scores)
