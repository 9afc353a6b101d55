"""What a job asks for: from the size of its model and of its data, and twice that on each retry.

The rates are cautious guesses and not measurements. A job that outlasts its estimate resumes on the retry.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt, ValidationError

from analogon.errors import AnalogonError
from analogon.kinds import Own
from analogon.stages.models import weight_bytes
from analogon.store.stage import Cost, Sizes, Stage
from analogon.store.store import Store

_GPU_FLOPS, _CPU_FLOPS = 5e12, 1e11
_HALF_PRECISION_GAIN = 4
_BYTES_A_SECOND = 2e7  # read from a shared disk, and parsed
_START_MINUTES = 5
_TORCH_MINUTES = 10  # to import it from a cold shared disk


class Site(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """A cluster, as a profile's `default-resources` describe it."""

    slurm_partition: str | None = None
    gpu_partition: str | None = None
    gpu_model: str | None = None
    max_runtime: PositiveInt | None = None  # minutes
    max_mem_mb: PositiveInt | None = None
    emulated_gpus: bool = False  # jobs ask for their GPUs even under 'device: cpu'

    @property
    def group_size(self) -> int:
        """How many short jobs share an allocation. Their times add up, and each may need an hour."""
        return max(1, min(16, self.max_runtime // 60)) if self.max_runtime else 16

    @classmethod
    def of(cls, defaults: Mapping[str, Any]) -> Site:
        # Snakemake's way to write a name that Python would evaluate, such as all, is to quote it twice.
        plain = {name: v.strip("'\"") if isinstance(v, str) else v for name, v in defaults.items()}
        try:
            return cls.model_validate(plain)
        except ValidationError as error:
            problem = error.errors()[0]
            name, value = problem["loc"][0], problem["input"]
            raise AnalogonError(f"Bad profile: '{name}' is {value!r}. {problem['msg']}.") from None


def sizes_of(stage: Stage, store: Store) -> Sizes:
    stored = {role: store[upstream] for role, upstream in stage.inputs.items()}
    sizes = {role: s.facts.get("bytes") or sum(s.manifest["sizes"].values()) for role, s in stored.items()}
    weights, texts = sizes.pop("model", 0), stored.get("data") or stored.get("distractors")
    if local := stage.recipe["files"].get("model"):
        weights = weight_bytes(Path(local[0]))
    counts = (texts.facts.get(name, 0) if texts else 0 for name in ("texts", "words", "analogies"))
    return Sizes(weights, sum(sizes.values()), *counts)


def threads(stage: Stage, site: Site | None) -> int:
    """Snakemake lowers this to the cores that there are. `site` is None for a run on one machine."""
    if not stage.gpus:
        return 4 if site else 1
    if site:
        return 4 * gpus(stage, site) or 8
    return 4 * stage.gpus if stage.device == "cuda" else 32


def gpus(stage: Stage, site: Site | None) -> int:
    """How many the job is given, and must use."""
    return stage.gpus if site and (stage.device in ("auto", "cuda") or site.emulated_gpus) else 0


def may_use_gpu(stage: Stage) -> bool:
    return stage.gpus > 0 and stage.device != "cpu"


def resources(stage: Stage, sizes: Sizes, site: Site | None, attempt: int) -> dict[str, Any]:
    """By Snakemake's names. Jobs that hold `turn` on one machine, or in one allocation, run one by one."""
    count, cost, growth = gpus(stage, site), stage.cost(sizes), 2 ** (attempt - 1)
    waits = stage.is_short if site else may_use_gpu(stage)
    megabytes = 2000 + (2 * sizes.weights + 4 * sizes.stored) / 1e6  # of the host's memory
    if stage.gpus:
        megabytes = cost.processes * (4000 + (cost.copies * sizes.weights + 2 * sizes.stored) / 1e6)
    asked: dict[str, Any] = {"gpu": count, "turn": int(waits)}
    asked["mem_mb"] = _at_most(growth * megabytes, site.max_mem_mb if site else None)
    if site:
        limit = site.max_runtime and site.max_runtime // (site.group_size if waits else 1)
        runtime = _at_most(growth * _minutes(stage, sizes, cost), limit)
        asked |= {"runtime": runtime, "slurm_partition": site.slurm_partition}
        if count:
            asked["gpu_model"] = site.gpu_model
            asked["slurm_partition"] = site.gpu_partition or site.slurm_partition
    return asked


def _at_most(value: float, limit: int | None) -> int:
    return min(math.ceil(value), limit or math.ceil(value))


def _minutes(stage: Stage, sizes: Sizes, cost: Cost) -> float:
    gain = 1 if cost.precision in ("float32", None) else _HALF_PRECISION_GAIN
    seconds = cost.operations / (gain * _GPU_FLOPS if may_use_gpu(stage) else _CPU_FLOPS)
    seconds += cost.seconds + (sizes.weights + sizes.stored) / _BYTES_A_SECOND
    if any(isinstance(model.kind, Own) for model in stage.models):  # nothing tells how large it is
        seconds += 3600
    return _START_MINUTES + (_TORCH_MINUTES if stage.gpus else 0) + seconds / 60
