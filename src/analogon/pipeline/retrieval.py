"""Plans for the retrieval stages: `rank` for each pool, `cell` for each candidate set, and `pcs`."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, PositiveFloat, model_validator

from analogon.errors import unknown
from analogon.extension import is_factory
from analogon.pipeline.artefact import Artefact, code_version
from analogon.pipeline.schema import Settings
from analogon.pipeline.sources import ModelSource, plan_factory, plan_model
from analogon.pipeline.training import SolverTraining

_ADAPTIVE = ("m1", "m2", "scale")
SOLVER_OPTIONS = {
    "3cosadd": (),
    "3cosmul": ("epsilon",),
    "pairdistance": (),
    "nearest-c": (),
    "3cosavg": (),
    "adaptive": _ADAPTIVE,
    "adaptive-heldout": _ADAPTIVE,
    "feedforward": ("training",),
    "abelian": ("training",),
}
SEES_THE_ANSWER = ("adaptive",)

_STAGES = "analogon.pipeline.retrieval_stages"
_RANKING = (
    "data/analogies.py",
    "solvers/*.py",
    "models/feedforward.py",
    "models/abelian.py",
    "models/trained_solver.py",
    *(f"evaluation/{name}.py" for name in ("space", "queries", "counting", "ranks", "outcomes")),
    "pipeline/retrieval_stages.py",
)


class SolverSettings(Settings):
    method: str  # a solver's name, a trained solver's folder, or module:factory
    epsilon: float = Field(0.001, ge=1e-9)
    m1: Literal["weights", "identity"] = "weights"
    m2: Literal["weights", "identity"] = "weights"
    scale: PositiveFloat = 1.0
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
        return self


@dataclass(frozen=True)
class PlannedSolver:
    source: ModelSource
    settings: dict[str, Any]
    hints: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Pools:
    """One encoder's vectors for one set."""

    data: Artefact
    items: Artefact
    distractors: Artefact
    case: str


def plan_solver(settings: SolverSettings, live: Any = None) -> PlannedSolver:
    """A solver that this run does not train."""
    method = settings.method
    if live is not None:
        return PlannedSolver(ModelSource("object"), {"object": uuid.uuid4().hex}, {"object": live})
    if is_factory(method):
        return PlannedSolver(*plan_factory(method, settings.options))
    if method not in SOLVER_OPTIONS:
        return PlannedSolver(plan_model(method, role="solver"), {})
    options = settings.model_dump(include=set(SOLVER_OPTIONS[method]))
    return PlannedSolver(ModelSource(method), {"method": method, "options": options})


def plan_rank(pools: Pools, solver: PlannedSolver, split: str | None, against_distractors: bool) -> Artefact:
    inputs = _space_inputs(pools) | solver.source.inputs
    if against_distractors:
        inputs |= {"pool": pools.distractors}
    slug = f"{solver.source.slug}-{(pools.distractors if against_distractors else pools.items).slug}"
    settings = solver.settings | {"split": split, "case": pools.case}
    version = code_version(*_RANKING)
    return Artefact(
        "rank", slug, f"{_STAGES}:build_rank", version, settings, inputs, solver.source.files, solver.hints
    )


def plan_cell(items: Artefact, distractors: Artefact | None, candidates: str, oov: str) -> Artefact:
    """`items` and `distractors` are the ranks against the two pools."""
    inputs = {"data": items.inputs["data"], "items": items}
    if distractors:
        inputs |= {"distractors": distractors, "texts": distractors.inputs["pool"].inputs["distractors"]}
    version = code_version("evaluation/accuracy.py", "evaluation/intervals.py", "pipeline/cell_stage.py")
    settings = {"candidates": candidates, "oov": oov}
    build = "analogon.pipeline.cell_stage:build_cell"
    return Artefact("cell", f"{candidates}-{items.slug}", build, version, settings, inputs)


def plan_pcs(pools: Pools, split: str | None) -> Artefact:
    version = code_version(*_RANKING, "evaluation/consistency.py")
    settings = {"split": split, "case": pools.case}
    return Artefact("pcs", pools.items.slug, f"{_STAGES}:build_pcs", version, settings, _space_inputs(pools))


def _space_inputs(pools: Pools) -> dict[str, Artefact]:
    table = pools.items.inputs.get("vectors")
    return {"data": pools.data, "items": pools.items} | ({"vectors": table} if table else {})
