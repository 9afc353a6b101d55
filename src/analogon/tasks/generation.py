"""Have a language model write each answer, and score what it wrote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from pydantic import PositiveInt, field_validator

from analogon.errors import AnalogonError, listed
from analogon.evaluation.metrics import CONTROL_METRICS, CONTROLS, Metric
from analogon.generators.prompt import PROMPT, SHOTS, Prompting
from analogon.settings import about
from analogon.stages.generate import Generate
from analogon.stages.score import Score, WordNet
from analogon.store.stage import Model
from analogon.tasks.planner import Planner
from analogon.tasks.task import Cell, Task, options_label
lazy from analogon.evaluation.text.measures import bleu, edit_f1
lazy from analogon.report import model_plots, plots
lazy from analogon.report.boards import Board
lazy from analogon.report.leaderboards import Leaderboard
lazy from analogon.report.tables import LEVELS, Row, Table, pivot

_FLAGS: tuple[str, ...] = (
    "n",
    "no_separator",
    "truncated",
    "refused",
    "ceiling",
)  # they tell how the asking went
_FLAGS += ("prompt_tokens", "completion_tokens", "match_low", "match_high", *CONTROLS, "blind_ceiling")


class Generation(Task):
    name = "generation"
    command = "generate"
    heading = "Generation"
    systems = ("generators",)
    ranked_by = ("match", "edit_f1")
    baseline = "copy-c"
    answer_columns = ("answer", "output")
    is_sampled = True
    # A measure takes one relation's columns of analogies.parquet. With none, the column of its name is averaged.
    metrics = (
        Metric("n"),
        Metric("match", "Match"),
        Metric("match_low"),
        Metric("match_high"),
        *CONTROL_METRICS,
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
        Metric("truncated", "Cut off", usual=0),
        Metric("refused", "Refused", usual=0),
        Metric("prompt_tokens"),
        Metric("completion_tokens"),
        Metric("ceiling", "Ceiling"),
    )

    generators: list[str] = about([], "By name, or as on the command line. copy-c is always added")
    sample: PositiveInt | None = about(None, "Answer this many analogies, spread evenly over the relations")
    prompt: list[str] = about([], f"{PROMPT}. Each is a cell")
    shots: int | None = about(None, SHOTS, ge=0, le=100)
    wrong_pair: bool = about(False, "Ask again with the (a, b) of another relation, at twice the cost")

    _listed = field_validator("prompt", mode="before")(
        lambda given: [
            str(each) for each in (given if isinstance(given, list | tuple) else [given] * bool(given))
        ]
    )

    def cells(self, planner: Planner, dataset: str) -> Iterator[Cell]:
        # Copying c beats many models on most scores, so no table of a run goes without it.
        names, data = dict.fromkeys([*self.generators, self.baseline]), planner.data(dataset)
        models = {
            (n, s): planner.model("generators", n, planner.trained(n, dataset, s))
            for n, s in product(names, self.seeds)
        }
        if (idle := self.changed("prompt", "shots")) and not any(
            isinstance(m.kind, Prompting) for m in models.values()
        ):
            raise AnalogonError(f"--{idle[0]} has no effect on {listed(self.generators)}.")
        for (name, seed), model in models.items():
            for chosen in self._ways(model):
                asked = replace(model, kind=model.kind.asked(**chosen)) if chosen else model
                shards = [
                    Generate(data, self.split, asked, seed, self.sample, n) for n in range(model.kind.shards)
                ]
                controls = [replace(each, is_wrong=True) for each in shards if self.wrong_pair]
                stage = Score(data, self.split, Generation, WordNet(), (*shards,), (*controls,))
                labels = {
                    "dataset": dataset,
                    "generator": name,
                    "options": options_label(sample=self.sample),
                }
                yield Cell(Generation, labels | {"prompt": _label(**chosen), "seed": seed}, stage)

    def _ways(self, model: Model) -> list[dict]:
        if not isinstance(model.kind, Prompting):
            return [{}]
        shots = {} if self.shots is None else {"shots": self.shots}
        return [{"prompt": prompt} | shots for prompt in dict.fromkeys(self.prompt)] or [shots]

    @classmethod
    def tables(cls, rows: Sequence[Row]) -> Iterator[Table]:
        """The SATS paper's Table 5."""
        scores = [each.name for each in cls.metrics if each.name not in _FLAGS]
        if any(row.get("wrong_pair") is not None for row in rows):
            scores.insert(scores.index("match") + 1, "wrong_pair")
        for level in LEVELS:
            values = [(row, name, row[name]) for row in rows if row["level"] == level for name in scores]
            yield pivot("table5", cls.heading, level, scores, values)
        yield _by_prompt([row for row in rows if row["level"] == "overall" and row["prompt"]])

    @classmethod
    def figures(cls, board: Board, ranked: Sequence[Leaderboard], boards: Sequence[Board]) -> list:
        maps = [plots.heat_map(board, "", score) for score in cls.ranked_by]
        return [model_plots.model_size(board), plots.landings(board, ranked), *maps]


def _label(prompt: str = "", shots: int | None = None) -> str:
    return ", ".join(filter(None, [prompt, "" if shots is None else f"{shots}-shot"]))


def _by_prompt(rows: Sequence[Row]) -> Table:
    """How far each model's score moves between its prompts. A model with one prompt has no row."""
    prompts = list(dict.fromkeys(row["prompt"] for row in rows))
    values = [(row | {"prompt": ""}, row["prompt"], row["match"]) for row in rows]
    table = pivot("prompts", "Match by prompt, and its range", "overall", prompts, values)
    scores = [[row[name] for name in table.scores if row.get(name) is not None] for row in table.rows]
    ranges = [
        row | {"range": float(np.ptp(own))}
        for row, own in zip(table.rows, scores, strict=True)
        if len(own) > 1
    ]
    return replace(table, scores=(*table.scores, "range"), rows=ranges)
