"""Leaderboards: who is ahead, and which of the gaps are more than the luck of the pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from math import nan

from analogon.evaluation.comparisons import LEVEL, Design, Difference, Hits, compare, holm
from analogon.report.answers import record_of
from analogon.report.boards import Board, Entry, notes_on
from analogon.report.tables import Row, Table, joined_notes


@dataclass(frozen=True)
class Gap:
    """An entry's score less another's."""

    other: Entry
    difference: Difference
    p_holm: float  # corrected over the leaderboard's gaps of this kind

    @property
    def real(self) -> bool:
        return self.p_holm < LEVEL


@dataclass(frozen=True, eq=False)
class Line:
    entry: Entry
    rank: int | None  # None where it saw the answer, or did not finish
    to_next: Gap | None
    to_baseline: Gap | None  # to nearest-c on the same encoder, or to copy-c
    landings: Mapping[str, float]


@dataclass(frozen=True)
class Leaderboard:
    board: Board
    candidates: str  # empty for generation
    lines: tuple[Line, ...]

    @property
    def best(self) -> Line | None:
        return next((line for line in self.lines if line.rank and not line.entry.is_baseline), None)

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
        scores = (score, f"{score}_low", f"{score}_high", "ceiling")
        lines = [(_place(each) | line.entry.names, line) for each in own for line in each.lines]
        rows = [labels | _scores(line, scores, score) for labels, line in lines]
        labels = tuple({name: None for own, _ in lines for name in own if any(row.get(name) for row in rows)})
        rows = [dict.fromkeys(labels, "") | row for row in rows]
        test = "beats_next: a paired test at 95%, with Holm's correction over a leaderboard's neighbours."
        notes = (*notes_on([line.entry for _, line in lines]), test)
        title = f"{task.scores()[score]} with 95% intervals"
        tables.append(Table(f"leaderboard-{task.name}", title, labels, (*scores, "beats_next"), rows, notes))
    return tables


def comparison_rows(every: Sequence[Leaderboard]) -> list[Row]:
    return [
        {"kind": each.board.task.name, **_place(each), "system": line.entry.name, "against": against}
        | {"other": gap.other.name, **asdict(gap.difference), "p_holm": gap.p_holm, "real": gap.real}
        for each in every
        for line in each.lines
        for against, gap in (("next", line.to_next), ("baseline", line.to_baseline))
        if gap
    ]


def _lines(board: Board, entries: Sequence[Entry], design: Design | None) -> tuple[Line, ...]:
    hits: dict[Entry, Hits] = {}
    landings: dict[Entry, dict[str, float]] = {}
    for entry in entries:
        if entry.finished:
            hits[entry], landings[entry] = record_of(entry)

    def gaps(couples: Sequence[tuple[Entry, Entry]]) -> dict[Entry, Gap]:
        macro = board.task.is_sampled
        paired = ((e, other, compare(design, hits[e], hits[other], macro)) for e, other in couples if design)
        found = [(entry, other, difference) for entry, other, difference in paired if difference]
        corrected = holm([difference.p for _, _, difference in found])
        return {entry: Gap(other, gap, p) for (entry, other, gap), p in zip(found, corrected, strict=True)}

    ranked = [entry for entry in hits if not entry.saw_answer]
    ranks: dict[Entry, int] = {}
    first_with: dict[float | None, int] = {}
    for place, entry in enumerate(ranked, 1):
        ranks[entry] = first_with.setdefault(entry.mean(board.score), place)
    baselines = {entry.names.get("encoder"): entry for entry in ranked if entry.is_baseline}
    matched = [(entry, baselines.get(entry.names.get("encoder"))) for entry in hits if not entry.is_baseline]
    to_next, to_baseline = gaps(list(pairwise(ranked))), gaps([(e, other) for e, other in matched if other])
    lines = (Line(e, ranks.get(e), to_next.get(e), to_baseline.get(e), landings.get(e, {})) for e in entries)
    return tuple(lines)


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
    return row | {"beats_next": gap and ("yes" if gap.real and gap.difference.value > 0 else "no")}
