"""Which stages share a job. Each job costs a process, and on a cluster a wait in the queue.

The grouping follows from the plan alone, since a cluster job works it out again when it starts. What a job
then builds follows from the store, so that one new cell is still all that runs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import batched
from math import ceil

from analogon.digests import Local, fingerprint
from analogon.kinds import Own
from analogon.stages.models import weight_bytes
from analogon.store.stage import Stage, slugify, with_upstream
from analogon.store.store import Store

CELLS = 64  # of one encoder, in one job
ENCODERS = 16  # in one job of a cluster
SMALL = 250e6  # bytes of weights


@dataclass(frozen=True)
class Bundle:
    """What one job builds: its goals, and all on the way to them from the stages that it waits for."""

    goals: tuple[Stage, ...]
    needs: tuple[Stage, ...]

    @classmethod
    def alone(cls, stage: Stage) -> Bundle:
        return cls((stage,), tuple(stage.inputs.values()))

    @cached_property
    def name(self) -> str:
        return f"{slugify(self.goals[0].slug)}-{fingerprint([goal.key for goal in self.goals])}"

    @cached_property
    def stages(self) -> list[Stage]:
        return list(with_upstream(self.goals, {each.name for each in with_upstream(self.needs)}))

    def unbuilt(self, store: Store) -> list[Stage]:
        """Inputs first."""
        wanted = {goal.name for goal in self.goals}
        left = []
        for stage in reversed(self.stages):
            if stage.name in wanted and not store[stage].is_final():
                wanted |= {each.name for each in stage.inputs.values()}
                left.append(stage)
        return left[::-1]


def bundles(cells: Iterable[Stage], cores: int | None) -> list[Bundle]:
    """For short cells, on so many cores of one machine, or with None on a cluster."""
    lanes = defaultdict(list)
    for cell in {cell.name: cell for cell in cells}.values():
        lanes[_origin(cell).name].append(cell)
    # Only cells that wait for the same jobs share one, so that none waits for another's, or fails with it.
    alike = defaultdict[tuple, list[Bundle]](list)
    for lane in lanes.values():
        joins = cache(partial(_joins, is_here=cores is not None)) if len(lane) <= CELLS else _is_short
        waiting: dict[frozenset[str], tuple[tuple[Stage, ...], list[Stage]]] = {}
        for cell in lane:
            named = {each.name: each for each in _needs(cell, joins)}
            waiting.setdefault(frozenset(named), ((*named.values(),), []))[1].append(cell)
        for names, (needs, own) in waiting.items():
            for part in (Bundle(goals, needs) for goals in batched(own, CELLS, strict=False)):
                alike[names, _sort(part), part.name if len(lane) > CELLS else ""].append(part)
    return [
        Bundle(tuple(goal for part in parts for goal in part.goals), parts[0].needs)
        for (_, (has_model, _), _), group in alike.items()
        for parts in batched(group, _encoders_a_job(len(group), has_model, cores), strict=False)
    ]


def _encoders_a_job(count: int, has_model: bool, cores: int | None) -> int:
    """On one machine, a job with a model takes all cores, so nothing is gained by a second."""
    return ENCODERS if cores is None else count if has_model else ceil(count / cores)


def _origin(stage: Stage) -> Stage:
    return _origin(stage.inputs["items"]) if "items" in stage.inputs else stage


def _needs(stage: Stage, joins: Callable[[Stage], bool]) -> Iterator[Stage]:
    for upstream in stage.inputs.values():
        yield from _needs(upstream, joins) if joins(upstream) else [upstream]


def _sort(part: Bundle) -> tuple[bool, bool]:
    """A factory may change its process for good, so it shares none with a built-in model."""
    loading = [stage for stage in part.stages if stage.gpus]
    return bool(loading), any(isinstance(model.kind, Own) for stage in loading for model in stage.models)


def _is_short(stage: Stage) -> bool:
    return stage.is_short


def _joins(stage: Stage, is_here: bool) -> bool:
    """On a cluster, only what is known to be small, and needs no network."""
    if stage.folder in ("embed", "vectors") and not is_here:
        weights = [model.weights for model in stage.models if not model.kind.is_slight]
        return all(isinstance(each, Local) and weight_bytes(each.path) <= SMALL for each in weights)
    if stage.folder in ("data", "fetch", "embed", "vectors"):
        return is_here
    return stage.is_short or stage.is_quick
