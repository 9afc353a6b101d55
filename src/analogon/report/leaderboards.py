"""Leaderboards: who is ahead, and which of the gaps are more than the luck of the pairs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from math import nan

from analogon.evaluation.comparisons import LEVEL, Design, Difference, compare, holm
from analogon.report.answers import record_of
from analogon.report.axis_plots import best_layer
from analogon.report.boards import Board, Entry, notes_on
from analogon.report.tables import AXES, Row, Table, joined_notes

_PICKED = (*AXES, "prompt")


@dataclass(frozen=True)
class Gap:
    """An entry's score less another's."""

    other: Entry | None  # None is the same system under the wrong pair
    difference: Difference
    p_holm: float  # corrected over the leaderboard's gaps of this kind

    @property
    def real(self) -> bool:
        return self.p_holm < LEVEL

    @property
    def is_lead(self) -> bool:
        return self.real and self.difference.value > 0


@dataclass(frozen=True, eq=False)
class Line:
    entry: Entry
    rank: int | None  # None where it saw the answer, or did not finish
    to_next: Gap | None
    to_baseline: Gap | None  # to nearest-c on the same encoder, or to copy-c
    to_no_model: Gap | None
    to_wrong_pair: Gap | None
    landings: Mapping[str, float]


@dataclass(frozen=True)
class Leaderboard:
    board: Board
    candidates: str  # empty for generation
    lines: tuple[Line, ...]

    @property
    def best(self) -> Line | None:
        return self._best[0] if self._best else None

    @property
    def how_chosen(self) -> str:
        """What was picked to name the best system, if it is one of a model's layers, prompts and so on."""
        return self._best[1] if self._best else ""

    @cached_property
    def _best(self) -> tuple[Line, str] | None:
        families: dict[str, dict[Entry, Line]] = {}
        for line in self.lines:
            if line.rank and not line.entry.is_reference:
                families.setdefault(line.entry.name_without(*_PICKED), {})[line.entry] = line
        chosen = []
        for own in families.values():
            earliest = sorted(own, key=lambda entry: entry.cell.labels.get("layer") or 0)
            best = best_layer(earliest, self.board.split, self.board.score)
            picked = " and ".join(
                axis for axis in _PICKED if len({entry.names.get(axis) for entry in own}) > 1
            )
            chosen.append((own[best.entry], picked and f"{picked} {best.told}"))
        return min(chosen, key=lambda each: each[0].rank or 0, default=None)

    @property
    def no_model(self) -> Line | None:
        return next((line for line in self.lines if line.rank and line.entry.has_no_model), None)

    @property
    def reference(self) -> Line | None:
        """The better of the two baselines."""
        return next((line for line in self.lines if line.rank and line.entry.is_reference), None)

    @property
    def baseline(self) -> Line | None:
        return next((line for line in self.lines if line.rank and line.entry.is_baseline), None)

    @property
    def not_run(self) -> list[Entry]:
        """An entry of each system that the board has only on other candidate sets."""
        here = {line.entry.bare_name for line in self.lines}
        return list({e.bare_name: e for e in self.board.entries if e.bare_name not in here}.values())

    @property
    def lowest_ceiling(self) -> float | None:
        return min(filter(None, (line.entry.mean("ceiling") for line in self.lines)), default=None)

    @property
    def notes(self) -> tuple[str, ...]:
        return notes_on([line.entry for line in self.lines])


def leaderboards(board: Board) -> list[Leaderboard]:
    if not board.task.baseline:
        return []
    design = Design.of(board.analogies) if board.finished else None
    return [Leaderboard(board, name, _lines(board, own, design)) for name, own in board.by_candidates.items()]


def leaderboard_tables(every: Sequence[Leaderboard]) -> list[Table]:
    tables = []
    for task in dict.fromkeys(each.board.task for each in every):
        score, own = task.ranked_by[0], [each for each in every if each.board.task is task]
        wanted = (score, f"{score}_low", f"{score}_high", "wrong_pair", "blind_ceiling", "ceiling")
        scores = tuple(name for name in wanted if any(name == metric.name for metric in task.metrics))
        lines = [(_place(each) | line.entry.names, line) for each in own for line in each.lines]
        rows = [labels | _scores(line, scores, score) for labels, line in lines]
        widest = sorted((named for named, _ in lines), key=len, reverse=True)
        labels = tuple({name: None for each in widest for name in each if any(row.get(name) for row in rows)})
        rows = [dict.fromkeys(labels, "") | row for row in rows]
        test = "beats_next: a paired test at 95%, with Holm's correction over a leaderboard's neighbours."
        notes = (*notes_on([line.entry for _, line in lines]), test)
        title = f"{task.scores()[score]} with 95% intervals"
        tables.append(Table(f"leaderboard-{task.name}", title, labels, (*scores, "beats_next"), rows, notes))
    return tables


def comparison_rows(every: Sequence[Leaderboard]) -> list[Row]:
    return [
        {"kind": each.board.task.name, **_place(each), "system": line.entry.name, "against": against}
        | {
            "other": (gap.other or line.entry).name,
            **asdict(gap.difference),
            "p_holm": gap.p_holm,
            "real": gap.real,
        }
        for each in every
        for line in each.lines
        for against, gap in (
            ("next", line.to_next),
            ("baseline", line.to_baseline),
            ("no model", line.to_no_model),
            ("wrong pair", line.to_wrong_pair),
        )
        if gap
    ]


def _lines(board: Board, entries: Sequence[Entry], design: Design | None) -> tuple[Line, ...]:
    records = {entry: record_of(entry) for entry in entries if entry.finished}

    def gaps(couples: Iterable[tuple[Entry, Entry | None]]) -> dict[Entry, Gap]:
        found = []
        for entry, other in couples:
            theirs = records[other].hits if other else records[entry].control
            if design and (difference := compare(design, records[entry].hits, theirs, board.task.is_sampled)):
                found.append((entry, other, difference))
        corrected = holm([difference.p for _, _, difference in found])
        return {entry: Gap(other, gap, p) for (entry, other, gap), p in zip(found, corrected, strict=True)}

    ranked = [entry for entry in records if not entry.saw_answer]
    ranks: dict[Entry, int] = {}
    first_with: dict[float | None, int] = {}
    for place, entry in enumerate(ranked, 1):
        ranks[entry] = first_with.setdefault(entry.mean(board.score), place)
    baselines = {_vectors(entry): entry for entry in ranked if entry.is_baseline}
    no_model = [entry for entry in ranked if entry.has_no_model][:1]
    to_next = gaps(pairwise(ranked))
    to_baseline = gaps(
        (e, baselines[_vectors(e)]) for e in records if not e.is_baseline and _vectors(e) in baselines
    )
    to_no_model = gaps((entry, other) for other in no_model for entry in records if not entry.has_no_model)
    to_wrong = gaps((entry, None) for entry in records if not entry.is_baseline)
    landings = {entry: record.landings for entry, record in records.items()}
    return tuple(
        Line(
            e,
            ranks.get(e),
            to_next.get(e),
            to_baseline.get(e),
            to_no_model.get(e),
            to_wrong.get(e),
            landings.get(e, {}),
        )
        for e in entries
    )


def _vectors(entry: Entry) -> str | None:
    return entry.model if "encoder" in entry.names else None


def _place(leaderboard: Leaderboard) -> Row:
    board = leaderboard.board
    place = {"dataset": board.dataset, "split": board.split, "options": board.options}
    return place | {"candidates": leaderboard.candidates}


def _scores(line: Line, scores: Sequence[str], main: str) -> Row:
    if not line.entry.finished:
        return {main: nan}
    row: Row = {name: line.entry.mean(name) for name in scores}
    if (spread := line.entry.spread(main)) is not None:
        row[f"{main}_sd"] = spread
    row["notes"], gap = joined_notes(line.entry.rows["overall", "all"]), line.to_next
    return row | {"beats_next": gap and ("yes" if gap.is_lead else "no")}
