"""What a run's report holds: a section for each board, the training curves, and the tables of its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from analogon.report import plots
from analogon.report.boards import Board, boards_of, notes_on
from analogon.report.drawing import Figure
from analogon.report.leaderboards import Leaderboard, leaderboard_tables, leaderboards
from analogon.report.model_plots import training_curves
from analogon.report.published import published_table
from analogon.report.results import Results
from analogon.report.tables import SEEDS_NOTE, Table


@dataclass(frozen=True)
class Section:
    board: Board
    leaderboards: Sequence[Leaderboard]  # none for PCS
    by_candidates: Mapping[str, Sequence[Figure]]  # each leaderboard's own plots
    figures: Sequence[Figure]
    prompts: Table | None  # where a generator was asked in several ways


@dataclass(frozen=True)
class Report:
    results: Results
    sections: Sequence[Section]
    curves: Sequence[Figure]
    published: Table

    @property
    def leaderboards(self) -> list[Leaderboard]:
        return [each for section in self.sections for each in section.leaderboards]

    @property
    def notes(self) -> list[str]:
        """What must be known about the best systems."""
        best = [line.entry for each in self.leaderboards if (line := each.best or each.reference)]
        return [note for note in notes_on(best) if note != SEEDS_NOTE]

    @property
    def tables(self) -> list[Table]:
        return leaderboard_tables(self.leaderboards) + ([self.published] if self.published.rows else [])

    @property
    def figures(self) -> list[Figure]:
        groups = [own for s in self.sections for own in (*s.by_candidates.values(), s.figures)]
        return [figure for group in (*groups, self.curves) for figure in group]


def report_of(results: Results) -> Report:
    boards = boards_of(results)
    sections = [_section(board, boards) for board in boards]
    return Report(results, sections, list(training_curves(results.cells)), published_table(boards))


def _section(board: Board, boards: Sequence[Board]) -> Section:
    ranked = leaderboards(board)
    own = {name: _drawn([plots.heat_map(board, name, board.score)]) for name in board.by_candidates if name}
    return Section(board, ranked, own, _drawn(board.task.figures(board, ranked, boards)), _prompts(board))


def _prompts(board: Board) -> Table | None:
    rows = [row | e.names for e in board.finished if "prompt" in e.names for row in e.rows["overall", "all"]]
    tables = board.task.tables(sorted(rows, key=lambda row: row["prompt"])) if rows else ()
    return next((table for table in tables if table.name == "prompts-overall" and table.rows), None)


def _drawn(figures: Iterable[Figure | None]) -> list[Figure]:
    return [figure for figure in figures if figure]
