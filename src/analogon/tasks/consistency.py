"""Measure how parallel each relation's offsets are."""

from collections.abc import Iterator, Sequence

from analogon.evaluation.metrics import Metric
from analogon.settings import about
from analogon.stages.pcs import Pcs
from analogon.tasks.embedded import OfEncoders
from analogon.tasks.planner import Planner
from analogon.tasks.task import Cell
lazy from analogon.report import axis_plots, plots
lazy from analogon.report.boards import Board
lazy from analogon.report.leaderboards import Leaderboard
lazy from analogon.report.tables import LEVELS, Row, Table, pivot


class Consistency(OfEncoders):
    name = "pcs"
    command = "pcs"
    heading = "Consistency of offsets"
    systems = ("encoders",)
    sweep_only = ("pcs", "oov", "seeds")
    alone = {"solvers": []}
    ranked_by = ("pcs", "ocs")
    unit = "pairs"
    metrics = (
        Metric("n"),
        Metric("skipped", usual=0),
        Metric("pcs", "PCS"),
        Metric("ocs", "OCS"),
        Metric("nearest_is_b", "b is nearest to a"),
    )

    pcs: bool = about(True, "Whether to measure PCS, OCS and `nearest_is_b`")

    def cells(self, planner: Planner, dataset: str) -> Iterator[Cell]:
        for each in self.embedded(planner, dataset) if self.pcs else ():
            labels = {"dataset": dataset, "encoder": each.name, **each.labels}
            labels["seed"] = each.seed if each.name in planner.config.trained else None
            yield Cell(Consistency, labels, Pcs(each.data, self.split, each.items, self.case))

    @classmethod
    def tables(cls, rows: Sequence[Row]) -> Iterator[Table]:
        """The SATS paper's Table 4."""
        values = [(row, _column(row), row["pcs"]) for row in rows if row["level"] != "relation"]
        columns = sorted({column for _, column, _ in values}, key=lambda name: (name == "all", name))
        yield pivot("table4", "Pairing consistency (PCS)", "overall", columns, values)
        for level in LEVELS[1:]:
            values = [(row, key, row[key]) for row in rows if row["level"] == level for key in cls.scores()]
            yield pivot("table4", cls.heading, level, cls.scores(), values)

    @classmethod
    def figures(cls, board: Board, ranked: Sequence[Leaderboard], boards: Sequence[Board]) -> list:
        models = {(entry.model, entry.cell.labels["options"]) for entry in board.finished}
        scored = [
            other
            for other in boards
            if (other.dataset, other.split) == (board.dataset, board.split)
            and any(e.candidates and (e.model, e.cell.labels["options"]) in models for e in other.finished)
        ]
        beside = [plots.pcs_against_accuracy(board, other) for other in scored[:1]]
        return [*axis_plots.curves(board), *beside, plots.heat_map(board, "", "pcs")]


def _column(row: Row) -> str:
    return "all (category)" if (row["level"], row["group"]) == ("category", "all") else row["group"]
