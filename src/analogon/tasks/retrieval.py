"""Find each answer among candidates, by an encoder's vectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Literal

from analogon.digests import Local
from analogon.encoders.ngrams import NGRAMS
from analogon.errors import AnalogonError
from analogon.evaluation.metrics import CONTROL_METRICS, Metric
from analogon.evaluation.retrieval.outcomes import AMONG, CANDIDATE_SETS, TOP, Control
from analogon.models.recipes import EndToEndTraining
from analogon.models.trained import read_card
from analogon.settings import about
from analogon.solvers.arithmetic import CosAdd
from analogon.solvers.calibrated import Calibrated
from analogon.solvers.protocol import NearC, Reranker, SolverKind
from analogon.solvers.same_edit import SameEdit
from analogon.stages.cell import Accuracy
from analogon.stages.data import Data
from analogon.stages.embed import Embed, Embedding
from analogon.stages.no_model import SpelledRank
from analogon.stages.rank import Rank
from analogon.stages.train import TrainSolver
from analogon.stages.validation import validated
from analogon.store.stage import Model
from analogon.tasks.embedded import Encoded, OfEncoders
from analogon.tasks.planner import Planner
from analogon.tasks.task import Cell
lazy from analogon.report import axis_plots, plots
lazy from analogon.report.boards import Board
lazy from analogon.report.leaderboards import Leaderboard
lazy from analogon.report.tables import LEVELS, Row, Table, pivot

type Candidates = Literal["neither", "distractors", "premises", "both"]


class Retrieval(OfEncoders):
    name = "retrieval"
    command = "retrieve"
    heading = "Retrieval"
    systems = ("encoders", "solvers")
    sweep_only = ("no_model",)
    alone = {"pcs": False, "no_model": False}
    ranked_by = ("top1", "mrr")
    baseline = "nearest-c"
    answer_columns = ("top1", "top2", "top3")
    # A measure takes the `Outcomes`, and gives a number for each analogy.
    metrics = (
        Metric("n"),
        Metric("correct"),
        Metric("top1", "Top-1 accuracy", lambda of: of.rank == 1),
        Metric("top1_low"),
        Metric("top1_high"),
        *CONTROL_METRICS,
        Metric("top5", "Top-5", lambda of: (of.rank >= 1) & (of.rank <= 5)),
        Metric("mrr", "MRR", lambda of: (of.rank > 0) / of.rank.clip(min=1)),
        Metric("ceiling", "Ceiling", lambda of: of.rank > 0),
        Metric("coverage", "Coverage", usual=1),
        Metric("skipped", usual=0),
        Metric("pool_size"),
        Metric("tied", "Lost to ties", lambda of: of.tied, usual=0),
        Metric("is_a", "", lambda of: of.is_premise[:, 0], usual=0),
        Metric("is_b", "", lambda of: of.is_premise[:, 1], usual=0),
        Metric("is_c", "", lambda of: of.is_premise[:, 2], usual=0),
        Metric("is_distractor", "", lambda of: of.top_is_distractor[:, 0], usual=0),
    )

    solvers: list[str] | None = about(None, "By default 3cosadd, or an end-to-end model's own. May be `[]`")
    candidates: list[Candidates] = about([*CANDIDATE_SETS], "The sets of candidates", min_length=1)
    wrong_pair: bool = about(True, "Also score with the (a, b) of another relation")
    no_model: bool = about(True, f"Whether a run adds `{NGRAMS}`, the baseline that uses no model")

    def cells(self, planner: Planner, dataset: str) -> Iterator[Cell]:
        encoded = list(self.embedded(planner, dataset))
        for each in encoded:
            encoder, seed, items = each.name, each.seed, each.items
            data, distractors = each.data, each.embed(planner.distractors(dataset))
            chooses = (
                each.is_among_layers
                and self.split != "validation"
                and "validation" in planner.splits(dataset)
            )
            for name, solver in self._solvers(planner, encoder, items.model):
                if recipe := solver.kind.recipe:
                    device = planner.config.device
                    weights = TrainSolver(recipe, seed, device, solver.kind.method, data, items, distractors)
                    solver = planner.model("solvers", solver.kind.method, weights)
                labels = {"dataset": dataset, "encoder": encoder, "solver": name}
                seeded = recipe or encoder in planner.config.trained
                more: dict = each.labels | {"seed": seed if seeded else None}
                more["saw_answer"] = solver.kind.examples == "all"
                for stage in self._stages(planner, data, dataset, items, distractors, solver):
                    stage = validated(stage) if chooses else stage
                    yield Cell(Retrieval, labels | {"candidates": stage.candidates} | more, stage)

        if self.no_model and self.solvers != []:
            yield from self._baselines(planner, dataset, encoded)

    def _baselines(self, planner: Planner, dataset: str, encoded: Sequence[Encoded]) -> Iterator[Cell]:
        """One serves all encoders, unless they have vocabularies: then each lends its questions and candidates."""
        own, kinds = self.without_model(planner, dataset), list[SolverKind]([CosAdd(method="3cosadd")])
        # Else a model would get the credit for what these do with any vectors.
        listed = [planner.model("solvers", name).kind for name in self.solvers or ()]
        for plain in (Calibrated(method="calibrated"), SameEdit(method="same-edit")):
            kinds += [plain] * any(isinstance(kind, type(plain)) for kind in listed)
        if NGRAMS in self.encoders:
            kinds = [kind for kind in kinds if kind.method not in (self.solvers or ["3cosadd"])]
        distractors = own.embed(planner.distractors(dataset))
        lenders: dict[str, Encoded | None] = {each.name: each for each in encoded if each.has_own_pool}
        for lender, kind in product([*lenders.values()] or [None], kinds):
            ranking: Callable[..., Rank] = Rank
            items, more = own.items, dict[str, Any](own.labels, seed=None, saw_answer=False)
            if lender:
                items, ranking = lender.items, partial(SpelledRank, speller=own.items.model)
                more["options"] = ", ".join(filter(None, [more["options"], AMONG + lender.name]))
            labels = {"dataset": dataset, "encoder": NGRAMS, "solver": kind.method}
            for stage in self._stages(planner, own.data, dataset, items, distractors, Model(kind), ranking):
                yield Cell(Retrieval, labels | {"candidates": stage.candidates} | more, stage)

    def _solvers(self, planner: Planner, name: str, encoder: Model) -> list[tuple[str, Model[SolverKind]]]:
        recipe, weights, listed = planner.config.trained.get(name), encoder.weights, self.solvers
        card = read_card(weights.path) if isinstance(weights, Local) else None
        if isinstance(recipe, EndToEndTraining):
            own = recipe.solver
        elif card and card["task"] == "end-to-end":
            own = card["solver"]
        else:
            names = ["3cosadd"] if listed is None else listed
            return [(each, planner.model("solvers", each)) for each in names]
        if stray := [each for each in listed or () if each != own]:
            raise AnalogonError(
                f"'{name}' was trained with its own solver, '{own}', and cannot take '{stray[0]}'. "
                "List it in a sweep with no 'solvers'."
            )
        return [] if listed == [] else [(own, planner.model("solvers", own, weights))]

    def _stages(
        self,
        planner: Planner,
        data: Data,
        dataset: str,
        items: Embedding,
        distractors: Embedding,
        solver: Model,
        ranking: Callable[..., Rank] = Rank,
    ) -> Iterator[Accuracy]:
        """One for each candidate set, over ranks that they share."""
        texts = planner.distractors(dataset)
        first, kept, reranker, read = solver, TOP, None, list[Embed]()
        if isinstance(solver.kind, Reranker):
            (kind, kept), reranker = solver.kind.shortlisting(), solver
            first, reader = Model(kind), planner.model_of(each) if (each := solver.kind.reading()) else None
            read = [Embed(reader, data), Embed(reader, texts)] if reader else []
        control: Control | None = "ranks" if reranker else "hits"
        control = control if self.wrong_pair and not solver.kind.is_blind else None
        real = ranking(data, self.split, items, self.case, first, kept, control=control)
        # A mapping is fitted on all candidates, so adding distractors moves the real ones too.
        among = replace(real, distractors=distractors, texts=texts if isinstance(first.kind, NearC) else None)
        beside, against = among if first.kind.maps_vectors else real, replace(among, against_distractors=True)
        for name in self.candidates:
            added: tuple = (beside, against, texts, *read)
            inputs = added if CANDIDATE_SETS[name][1] else (real, None, None, *read[:1])
            cell = Accuracy(data, self.split, Retrieval, name, self.oov, reranker, *inputs)
            yield replace(cell, wrong_pair=self.wrong_pair)

    @classmethod
    def tables(cls, rows: Sequence[Row]) -> Iterator[Table]:
        """The SATS paper's Table 2, and its control."""
        for level in LEVELS:
            chosen = [row for row in rows if row["level"] == level]
            values = [(row, row["candidates"], row["top1"]) for row in chosen]
            if any(row.get("coverage", 1) < 1 for row in chosen):
                values += [(row, "coverage", row["coverage"]) for row in chosen if "coverage" in row]
            title = "Retrieval: top-1 accuracy by candidate set"
            yield pivot("table2", title, level, (*CANDIDATE_SETS, "coverage"), values)
        controlled = [row for row in rows if row["level"] == "overall" and row.get("wrong_pair") is not None]
        values = [(row, row["candidates"], row["wrong_pair"]) for row in controlled]
        yield pivot(
            "controls", "Retrieval: top-1 accuracy with the wrong pair", "overall", CANDIDATE_SETS, values
        )

    @classmethod
    def figures(cls, board: Board, ranked: Sequence[Leaderboard], boards: Sequence[Board]) -> list:
        own = [plots.candidate_drop(board), plots.landings(board, ranked), plots.adaptive_weights(board)]
        return [*axis_plots.curves(board), *own]
