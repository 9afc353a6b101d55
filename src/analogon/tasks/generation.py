"""Have a language model write each answer, and score what it wrote."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from pydantic import PositiveInt

from analogon.evaluation.metrics import Metric
from analogon.settings import about
from analogon.stages.generate import Generate
from analogon.stages.score import Score, WordNet
from analogon.tasks.planner import Planner
from analogon.tasks.task import Cell, Task, options_label
lazy from analogon.evaluation.text.measures import bleu, edit_f1
lazy from analogon.report import model_plots, plots
lazy from analogon.report.boards import Board
lazy from analogon.report.leaderboards import Leaderboard
lazy from analogon.report.tables import LEVELS, Row, Table, pivot

_FLAGS = ("n", "no_separator", "truncated", "ceiling")  # they tell how the asking went, and are no scores


class Generation(Task):
    name = "generation"
    command = "generate"
    heading = "Generation"
    systems = ("generators",)
    ranked_by = ("exact_match", "edit_f1")
    baseline = "copy-c"
    answer_columns = ("answer", "output")
    is_sampled = True
    # A measure takes one relation's columns of analogies.parquet. With none, the column of its name is averaged.
    metrics = (
        Metric("n"),
        Metric("exact_match", "Exact match"),
        Metric("edit_f1", "Edit F1", lambda of: edit_f1(of), better=1),
        Metric(
            "wer",
            "WER\N{NO-BREAK SPACE}↓",
            lambda of: of["word_errors"].sum() / of["reference_words"].sum(),
            -1,
        ),
        Metric("meteor", "METEOR", better=1),
        Metric("bleu", "BLEU", lambda of: bleu(of["ngrams"]), better=1),
        Metric("copy_a"),
        Metric("copy_b"),
        Metric("copy_c", "Copies c"),
        Metric("no_separator", "No separator", usual=0),
        Metric("truncated"),
        Metric("ceiling", "Ceiling"),
    )

    generators: list[str] = about([], "By name, or as on the command line. copy-c is always added")
    sample: PositiveInt | None = about(None, "Answer this many analogies, spread evenly over the relations")

    def cells(self, planner: Planner, dataset: str) -> Iterator[Cell]:
        # Copying c beats many models on most scores, so no table of a run goes without it.
        for name, seed in product(dict.fromkeys([*self.generators, self.baseline]), self.seeds):
            data, trained = planner.data(dataset), planner.trained(name, dataset, seed)
            model = planner.model("generators", name, trained)
            shard = partial(Generate, data, self.split, model, seed, self.sample)
            stage = Score(data, self.split, Generation, WordNet(), (*map(shard, range(model.kind.shards)),))
            labels = {"dataset": dataset, "generator": name, "options": options_label(sample=self.sample)}
            yield Cell(Generation, labels | {"seed": seed}, stage)

    @classmethod
    def tables(cls, rows: Sequence[Row]) -> Iterator[Table]:
        """The SATS paper's Table 5."""
        scores = [each.name for each in cls.metrics if each.name not in _FLAGS]
        for level in LEVELS:
            values = [(row, name, row[name]) for row in rows if row["level"] == level for name in scores]
            yield pivot("table5", cls.heading, level, scores, values)

    @classmethod
    def figures(cls, board: Board, ranked: Sequence[Leaderboard], boards: Sequence[Board]) -> list:
        maps = [plots.heat_map(board, "", score) for score in cls.ranked_by]
        return [model_plots.model_size(board), plots.landings(board, ranked), *maps]
