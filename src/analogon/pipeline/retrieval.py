"""Plans for the retrieval stages: `rank` for each pool, `cell` for each candidate set, and `pcs`."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, model_validator

from analogon.errors import unknown
from analogon.evaluation.outcomes import CANDIDATE_SETS
from analogon.extension import is_factory
from analogon.pipeline.artefact import CHEAP, Artefact
from analogon.pipeline.embedding import PlannedEncoder, plan_embedding, plan_likelihood
from analogon.pipeline.schema import Settings
from analogon.pipeline.sources import ModelSource, plan_factory, plan_model
from analogon.pipeline.training import SolverTraining

_ADAPTIVE = ("m1", "m2", "scale")
_CALIBRATED = ("closeness", "whitening", "offset")
SOLVER_OPTIONS = frozendict(
    {
        "3cosadd": (),
        "3cosmul": ("epsilon",),
        "pairdistance": (),
        "nearest-c": (),
        "3cosavg": (),
        "adaptive": _ADAPTIVE,
        "adaptive-heldout": _ADAPTIVE,
        "feedforward": ("training",),
        "abelian": ("training",),
        "calibrated": _CALIBRATED,
        "reranked": (*_CALIBRATED, "shortlist", "fluency", "reader"),
    }
)
SEES_THE_ANSWER = ("adaptive",)

_STAGES = "analogon.pipeline.retrieval_stages"
_BUILD_CELL = "analogon.pipeline.cell_stage:build_cell"


class SolverSettings(Settings):
    method: str  # a solver's name, a trained solver's folder, or module:factory
    epsilon: float = Field(0.001, ge=1e-9)
    m1: Literal["weights", "identity"] = "weights"
    m2: Literal["weights", "identity"] = "weights"
    scale: PositiveFloat = 1.0
    closeness: NonNegativeFloat = 0.5
    whitening: float = Field(0.125, ge=0, le=0.5)
    offset: bool = True  # off for the control that ignores a and b
    shortlist: int = Field(64, ge=5, le=512)
    fluency: bool = True
    reader: str = "HuggingFaceTB/SmolLM2-135M"  # a causal language model
    training: SolverTraining = SolverTraining()
    options: dict[str, JsonValue] = {}  # for a factory

    @property
    def own_settings(self) -> tuple[str, ...]:
        return ("options",) if is_factory(self.method) else SOLVER_OPTIONS.get(self.method, ())

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        if (
            self.method not in SOLVER_OPTIONS
            and not is_factory(self.method)
            and not Path(self.method).is_dir()
        ):
            raise ValueError(unknown("solver", self.method, SOLVER_OPTIONS))
        allowed = self.own_settings
        if stray := sorted(self.model_fields_set - {"method", *allowed}):
            raise ValueError(
                f"'{self.method}' has no setting '{stray[0]}' (it has: {', '.join(allowed) or 'none'})"
            )
        changed = self.model_dump(exclude_defaults=True)
        for setting, switch in (("reader", "fluency"), ("closeness", "offset")):
            if setting in changed and switch in changed:
                raise ValueError(f"'{setting}' has no effect with '{switch}: false'. Remove one of them")
        return self


@dataclass(frozen=True)
class PlannedSolver:
    source: ModelSource
    settings: dict[str, Any]
    hints: dict[str, Any] = field(default_factory=dict)
    rerank: dict[str, bool] | None = None
    reader: PlannedEncoder | None = None


@dataclass(frozen=True)
class Pools:
    """One encoder's vectors for one set."""

    data: Artefact
    items: Artefact
    distractors: Artefact
    case: str | None


def plan_solver(settings: SolverSettings, device: str, live: Any = None) -> PlannedSolver:
    """A solver that this run does not train."""
    method = settings.method
    if live is not None:
        return PlannedSolver(ModelSource("object"), {"object": uuid.uuid4().hex}, {"object": live})
    if is_factory(method):
        return PlannedSolver(*plan_factory(method, settings.options))
    if method not in SOLVER_OPTIONS:
        return PlannedSolver(plan_model(method, role="solver"), {})
    if method == "reranked":
        first = {"method": "calibrated", "options": settings.model_dump(include=set(_CALIBRATED))}
        rerank = settings.model_dump(include={"offset", "fluency"})
        reader = plan_likelihood(settings.reader, device) if settings.fluency else None
        return PlannedSolver(
            ModelSource("shortlist"), first | {"kept": settings.shortlist}, {}, rerank, reader
        )
    options = settings.model_dump(include=set(SOLVER_OPTIONS[method]))
    return PlannedSolver(ModelSource(method), {"method": method, "options": options})


def plan_cells(
    pools: Pools, solver: PlannedSolver, split: str | None, candidate_sets: Iterable[str], oov: str
) -> Iterator[Artefact]:
    """A cell for each candidate set, over ranks that they share. They are light, and share a job too."""
    # The calibration is fitted on all candidates, so adding distractors moves the real ones too.
    refits = solver.settings.get("method") == "calibrated"
    rank = cache(partial(_plan_rank, pools, solver, split))
    texts = pools.distractors.inputs["distractors"]
    hints = {"job": f"{rank('items', False).key} {solver.rerank}"}
    for candidates in candidate_sets:
        added = CANDIDATE_SETS[candidates][1]
        inputs = {"data": pools.data, "items": rank("items", added and refits)}
        if added:
            inputs |= {"distractors": rank("distractors", True), "texts": texts}
        if solver.reader:
            inputs["likelihood"] = plan_embedding(solver.reader, pools.data, None)
            if added:
                inputs["distractor_likelihood"] = plan_embedding(solver.reader, pools.data, texts)
        settings = {"candidates": candidates, "oov": oov, "rerank": solver.rerank}
        slug = f"{candidates}-{inputs['items'].slug}"
        yield Artefact("cell", slug, _BUILD_CELL, CHEAP, settings, inputs, hints=hints)


def _plan_rank(
    pools: Pools, solver: PlannedSolver, split: str | None, against: str, sees_both: bool
) -> Artefact:
    inputs = _space_inputs(pools) | solver.source.inputs | ({"pool": pools.distractors} if sees_both else {})
    slug = f"{solver.source.slug}-{(pools.items if against == 'items' else pools.distractors).slug}"
    settings = solver.settings | {"split": split, "case": pools.case, "against": against}
    return Artefact(
        "rank", slug, f"{_STAGES}:build_rank", CHEAP, settings, inputs, solver.source.files, solver.hints
    )


def plan_pcs(pools: Pools, split: str | None) -> Artefact:
    settings = {"split": split, "case": pools.case}
    return Artefact("pcs", pools.items.slug, f"{_STAGES}:build_pcs", CHEAP, settings, _space_inputs(pools))


def _space_inputs(pools: Pools) -> dict[str, Artefact]:
    table = pools.items.inputs.get("vectors")
    return {"data": pools.data, "items": pools.items} | ({"vectors": table} if table else {})
