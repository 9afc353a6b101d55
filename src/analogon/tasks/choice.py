"""Pick the pair that is related as a and b are, among a question's choices."""

from collections.abc import Iterator, Sequence
from itertools import product

from analogon.encoders.ngrams import NGRAMS
from analogon.errors import AnalogonError
from analogon.evaluation.metrics import CONTROL_METRICS, CONTROLS, Metric
from analogon.evaluation.retrieval.outcomes import COMMON_POOL
from analogon.settings import about
from analogon.solvers.protocol import NearC, Reranker
from analogon.stages.choose import Choose
from analogon.stages.chosen import ChosenByScorer, ChosenBySolver
from analogon.tasks.embedded import OfEncoders
from analogon.tasks.planner import Planner
from analogon.tasks.task import Cell, Task
lazy from analogon.report import plots
lazy from analogon.report.boards import Board
lazy from analogon.report.leaderboards import Leaderboard
lazy from analogon.report.tables import LEVELS, Row, Table, pivot

DEFAULT_SOLVER = "pairdistance"


class Choice(OfEncoders):
    name = "choice"
    command = "choose"
    heading = "Multiple choice"
    systems = ("scorers", "encoders", "solvers")
    sweep_only = ("choose", "vocabulary", "no_model")
    alone = {"choose": True, "no_model": False}
    ranked_by = ("accuracy", "mrr")
    unit = "questions"
    baseline = "nearest-c"
    answer_columns = ("top1",)
    metrics = (
        Metric("n"),
        Metric("correct"),
        Metric("accuracy", "Accuracy"),
        Metric("accuracy_low"),
        Metric("accuracy_high"),
        Metric("chance", "Chance"),
        *(each for each in CONTROL_METRICS if each.name in CONTROLS),
        Metric("mrr", "MRR"),
        Metric("tied", "Lost to ties", usual=0),
        Metric("coverage", "Coverage", usual=1),
        Metric("skipped", usual=0),
    )

    scorers: list[str] = about([], "Language models that choose: by name, or as on the command line")
    choose: bool = about(False, "Read the sets as multiple choice, as `scorers` or named sets of it also do")
    solvers: list[str] | None = about(None, f"By default {DEFAULT_SOLVER}")
    wrong_pair: bool = about(True, "Also score with the (a, b) of another relation")
    no_model: bool = about(True, f"Whether a run adds `{NGRAMS}`, the baseline that uses no model")

    def cells(self, planner: Planner, dataset: str) -> Iterator[Cell]:
        self._refuse_idle_keys(planner := planner.of_questions)
        data, controls = planner.data(dataset), self.wrong_pair
        labels: dict = {"dataset": dataset, "scorer": "", "encoder": "", "solver": ""}
        for name, seed in product(self.scorers, self.seeds):
            model = planner.model("scorers", name)
            own = seed if model.kind.is_seeded else None
            real, control = (Choose(data, self.split, model, own or 0, each) for each in (False, True))
            stage = ChosenByScorer(data, self.split, real, control if controls else None)
            yield Cell(
                Choice, labels | {"scorer": name, "options": "", "seed": own, "saw_answer": False}, stage
            )
        among_choices = self.model_copy(update={"vocabulary": "set"})
        encoded = among_choices.embedded(planner, dataset) if self.encoders else ()
        systems = [(each, self.solvers or [DEFAULT_SOLVER]) for each in encoded]
        if self.no_model and NGRAMS not in self.encoders:
            systems.append((among_choices.without_model(planner, dataset), [DEFAULT_SOLVER]))
        for each, solvers in systems:
            for name in solvers:
                solver = planner.model("solvers", name)
                if solver.kind.recipe or isinstance(solver.kind, Reranker):
                    raise AnalogonError(
                        f"The solver '{name}' is fitted for retrieval, and scores no choices. Take {DEFAULT_SOLVER}, "
                        "or the folder of a solver that is trained already."
                    )
                if isinstance(solver.kind, NearC):
                    raise AnalogonError(
                        f"The solver '{name}' compares the candidates near one c, and each choice has a c of its "
                        f"own. Take {DEFAULT_SOLVER}."
                    )
                more: dict = each.labels | {"seed": None, "saw_answer": solver.kind.examples == "all"}
                more["options"] = more["options"].removesuffix(COMMON_POOL).removesuffix(", ")
                solved = ChosenBySolver(data, self.split, each.items, solver, self.oov, controls)
                yield Cell(Choice, labels | {"encoder": each.name, "solver": name} | more, solved)

    def _refuse_idle_keys(self, planner: Planner) -> None:
        if self.vocabulary:
            raise AnalogonError(
                "'vocabulary' has no effect on multiple choice: the choices are the candidates."
            )
        keys = self.changed(*OfEncoders.model_fields.keys() - Task.model_fields.keys()) + ["solvers"] * bool(
            self.solvers
        )
        if self.encoders and self.solvers == []:
            raise AnalogonError("An encoder needs a solver to choose with. Remove 'solvers: []'.")
        if keys and not self.encoders:
            raise AnalogonError(f"'{min(keys)}' has no effect without an encoder. Remove it.")
        if trained := planner.config.trained.keys() & {*self.scorers, *self.encoders}:
            raise AnalogonError(
                f"'{min(trained)}' cannot be trained on multiple-choice questions. Train it in another run, and "
                "name its folder."
            )

    @classmethod
    def tables(cls, rows: Sequence[Row]) -> Iterator[Table]:
        scores = ("accuracy", "chance", "wrong_pair", "gap")
        for level in LEVELS:
            values = [(row, name, row[name]) for row in rows if row["level"] == level for name in scores]
            yield pivot("choices", cls.heading, level, scores, values)

    @classmethod
    def figures(cls, board: Board, ranked: Sequence[Leaderboard], boards: Sequence[Board]) -> list:
        return [plots.heat_map(board, "", "accuracy")]
