"""From a config to the artefacts that it needs. Planning uses no network, and loads no model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, Literal

from analogon.errors import AnalogonError, unknown
from analogon.evaluation.retrieval.outcomes import COMMON_POOL
from analogon.extension import is_factory
from analogon.models.trained import read_card
from analogon.store.stage import Artefact, with_upstream
from analogon.config.schema import Config, Sweep
from analogon.pipeline.embedding import (
    EncoderSettings,
    PlannedEncoder,
    plan_distractors,
    plan_embedding,
    plan_encoder,
)
from analogon.pipeline.generation import GeneratorSettings, plan_generation
from analogon.pipeline.retrieval import (
    SEES_THE_ANSWER,
    SOLVER_OPTIONS,
    PlannedSolver,
    Pools,
    SolverSettings,
    plan_cells,
    plan_pcs,
    plan_solver,
)
from analogon.stages.models import ModelSource, plan_data, plan_model
from analogon.models.recipes import (
    LEARNED_SOLVERS,
    EndToEndTraining,
    plan_solver_training,
    plan_trained_model,
)

type Kind = Literal["retrieval", "pcs", "generation"]


@dataclass(frozen=True)
class Cell:
    """A scored artefact, and what the tables call it."""

    kind: Kind
    labels: Mapping[str, Any]
    artefact: Artefact


@dataclass(frozen=True)
class Plan:
    config: Config
    cells: tuple[Cell, ...]

    @cached_property
    def artefacts(self) -> dict[str, Artefact]:
        """All that the cells need, by name, inputs first."""
        return {artefact.name: artefact for artefact in with_upstream(cell.artefact for cell in self.cells)}


def plan(config: Config, live: Mapping[str, Any] | None = None) -> Plan:
    """`live` maps names in the sweeps to objects in memory."""
    planner = _Planner(config, live or {})
    cells = {
        (cell.kind, *cell.labels.values(), cell.artefact.key): cell
        for sweep in config.sweeps
        for dataset in sweep.datasets
        for cell in (*planner.retrieval(sweep, dataset), *planner.generation(sweep, dataset))
    }
    return Plan(config, tuple(cells.values()))


class _Planner:
    def __init__(self, config: Config, live: Mapping[str, Any]) -> None:
        self.config, self.live = config, live
        # Each of these may read files for their digests, and is asked for once a cell.
        self.data, self.encoder, self.solver = cache(self._data), cache(self._encoder), cache(self._solver)
        self.distractors, self.trained = cache(self._distractors), cache(self._trained)

    def retrieval(self, sweep: Sweep, dataset: str) -> Iterator[Cell]:
        tables = [
            name not in self.config.trained and bool(self.encoder(name, None).vectors)
            for name in sweep.encoders
        ]
        if not any(tables) and (sweep.max_vocab or sweep.vocabulary == "own"):
            option = "--max-vocab ('max_vocab')" if sweep.max_vocab else "--vocabulary own"
            raise AnalogonError(
                f"{option} is for word vectors, and none of these encoders is one. Remove it."
            )
        # Word vectors that compete among their whole vocabulary cannot be compared with other encoders.
        vocabulary = sweep.vocabulary or ("own" if all(tables) else "set")
        lookup = {"case": sweep.case, "max_vocab": sweep.max_vocab}
        chosen = _options(**lookup, oov=None if sweep.oov == "skip" else "miss")
        for name, seed in product(sweep.encoders, sweep.seeds):
            trained = self.trained(name, dataset, seed) if name in self.config.trained else None
            encoder, data = self.encoder(name, trained), self.data(dataset)
            items = plan_embedding(encoder, data, None, lookup | {"vocabulary": vocabulary})
            pools = Pools(
                data, items, plan_embedding(encoder, data, self.distractors(dataset), lookup), sweep.case
            )
            options = ", ".join(
                filter(None, [chosen, COMMON_POOL * bool(encoder.vectors and vocabulary == "set")])
            )
            labels = {"dataset": dataset, "encoder": name}
            if sweep.pcs:
                more = {"options": options, "seed": seed if trained else None}
                yield Cell("pcs", labels | more, plan_pcs(pools, sweep.split))
            for label, solver, seeded in self._solvers(sweep, name, trained, pools, seed):
                cells = plan_cells(pools, solver, sweep.split, sweep.candidates, sweep.oov)
                for candidates, cell in zip(sweep.candidates, cells, strict=True):
                    more = {"solver": label, "candidates": candidates, "options": options}
                    more |= {
                        "seed": seed if seeded else None,
                        "saw_answer": solver.settings.get("method") in SEES_THE_ANSWER,
                    }
                    yield Cell("retrieval", labels | more, cell)

    def generation(self, sweep: Sweep, dataset: str) -> Iterator[Cell]:
        # Copying c beats many models on most scores, so no table of a run goes without it.
        names = dict.fromkeys([*sweep.generators, *(["copy-c"] if sweep.generators else [])])
        for name, seed in product(names, sweep.seeds):
            settings = self.config.generators.get(name) or GeneratorSettings(model=name)
            source = None
            if name in self.config.trained:
                trained = self.trained(name, dataset, seed)
                source = ModelSource(trained.slug, {"model": trained})
            data, device = self.data(dataset), self.config.device
            scored = plan_generation(
                data, settings, sweep.split, sweep.sample, seed, device, source, self.live.get(name)
            )
            labels = {
                "dataset": dataset,
                "generator": name,
                "options": _options(sample=sweep.sample),
                "seed": seed,
            }
            yield Cell("generation", labels, scored)

    def _solvers(
        self, sweep: Sweep, encoder: str, trained: Artefact | None, pools: Pools, seed: int
    ) -> Iterator[tuple[str, PlannedSolver, bool]]:
        """Each solver's label, its plan, and whether the result depends on the seed."""
        if own := self._own_solver(encoder, trained):
            if stray := [name for name in sweep.solvers or [] if name != own[0]]:
                raise AnalogonError(
                    f"'{encoder}' was trained with its own solver, '{own[0]}', and cannot take '{stray[0]}'. "
                    "List it in a sweep with no 'solvers'."
                )
            if sweep.solvers != []:
                yield own[0], PlannedSolver(own[1], {}), trained is not None
            return
        for name in ["3cosadd"] if sweep.solvers is None else sweep.solvers:
            settings, solver = self.solver(name)
            if solver is None:
                method, device = settings.method, self.config.device
                model = plan_solver_training(
                    method, settings.training, pools.data, pools.items, pools.distractors, seed, device
                )
                yield name, PlannedSolver(ModelSource(method, {"solver": model}), {}), True
            else:
                yield name, solver, trained is not None

    def _own_solver(self, name: str, trained: Artefact | None) -> tuple[str, ModelSource] | None:
        if isinstance(recipe := self.config.trained.get(name), EndToEndTraining) and trained:
            return recipe.solver, ModelSource(recipe.solver, {"solver": trained})
        folder = self.encoder(name, trained).source.files.get("model")
        card = read_card(folder.path) if folder and folder.path.is_dir() else None
        if folder and card and card["task"] == "end-to-end":
            return card["solver"], plan_model(str(folder.path), role="solver")
        return None

    def _data(self, name: str) -> Artefact:
        given = self.config.datasets.get(name, name)
        return plan_data(given) if isinstance(given, str) else plan_data(given.path, given.columns)

    def _trained(self, name: str, dataset: str, seed: int) -> Artefact:
        return plan_trained_model(self.config.trained[name], self.data(dataset), seed, self.config.device)

    def _encoder(self, name: str, trained: Artefact | None) -> PlannedEncoder:
        settings = self.config.encoders.get(name) or EncoderSettings(model=name)
        source = ModelSource(trained.slug, {"model": trained}) if trained else None
        return plan_encoder(settings, self.config.device, source, self.live.get(name))

    def _solver(self, name: str) -> tuple[SolverSettings, PlannedSolver | None]:
        """A solver's settings, and its plan unless it must be trained for each encoder."""
        if name in self.live:
            return (settings := SolverSettings(method="3cosadd")), plan_solver(
                settings, self.config.device, self.live[name]
            )
        known = {**SOLVER_OPTIONS, **self.config.solvers}
        if name not in known and not is_factory(name) and not Path(name).is_dir():
            raise unknown("solver", name, known)
        settings = self.config.solvers.get(name) or SolverSettings(method=name)
        return settings, None if settings.method in LEARNED_SOLVERS else plan_solver(
            settings, self.config.device
        )

    def _distractors(self, dataset: str) -> Artefact:
        settings = self.config.distractors
        by_spelling = settings.file or settings.neighbours == "spelling"
        return plan_distractors(
            self.data(dataset), settings, None if by_spelling else self.encoder(settings.neighbours, None)
        )


def _options(**chosen: Any) -> str:
    """What sets a cell apart from one with the same models."""
    return ", ".join(f"{name}={value}" for name, value in chosen.items() if value is not None)
