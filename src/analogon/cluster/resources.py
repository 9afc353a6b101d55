"""What a job asks for: from the size of its model and of its data, and twice that on each retry.

The rates are cautious guesses and not measurements. A job that outlasts its estimate resumes on the retry.
"""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from analogon.errors import AnalogonError
from analogon.kinds import Own
from analogon.models.hub import count_parameters
from analogon.stages.models import weight_bytes
from analogon.store.stage import Sizes, Stage
from analogon.store.store import Store

_GPU_FLOPS, _CPU_FLOPS = 5e12, 1e11
_HALF_PRECISION_GAIN = 4
_BYTES_A_SECOND = 2e7  # read from a shared disk, and parsed
_START_MINUTES = 5
_TORCH_MINUTES = 10  # to import it from a cold shared disk
_BYTES_A_TEXT, _DISTRACTORS_A_TEXT = 4096, 15  # of what is not made yet
_FOR_GPUS = {"slurm_partition": "gpu_partition", "slurm_account": "gpu_account"}
_FOR_GPUS |= {"qos": "gpu_qos", "constraint": "gpu_constraint"}


class Site(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """A cluster, as a profile's `default-resources` describe it."""

    slurm_partition: str | None = None
    slurm_account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    slurm_extra: str | None = None
    gpu_partition: str | None = None
    gpu_account: str | None = None
    gpu_qos: str | None = None
    gpu_constraint: str | None = None
    gpu_model: str | None = None
    gpu_flag: Literal["gpus", "gres"] = "gpus"
    max_runtime: PositiveInt | None = None  # minutes
    max_mem_mb: PositiveInt | None = None
    emulated_gpus: bool = False  # jobs ask for their GPUs even under 'device: cpu'

    def placing(self, gpus: int) -> dict[str, Any]:
        """Those of Snakemake's resources that may differ between a job with so many GPUs and one with none."""
        asked: dict[str, Any] = {"gpu": 0, "gpu_model": None}
        for name, own in _FOR_GPUS.items():
            if getattr(self, own):
                asked[name] = getattr(self, own if gpus else name)
        which = f"{self.gpu_model}:{gpus}" if self.gpu_model else gpus
        if not re.fullmatch(r"[\w.]*", self.gpu_model or "", re.ASCII):
            # The executor takes no such name as a100-80gb. On one node, this is the same as either flag.
            extra = f"--gpus-per-node={shlex.quote(str(which))} " * bool(gpus) + (self.slurm_extra or "")
            return asked | {"slurm_extra": extra.strip() or None}
        if self.gpu_flag == "gres":
            return asked | {"gres": f"gpu:{which}" if gpus else None}
        return asked | {"gpu": gpus, "gpu_model": self.gpu_model if gpus else None}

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
    """What the job itself has yet to build is guessed from the set's size."""
    stored = {role: found for role, upstream in stage.inputs.items() if (found := store.find(upstream))}
    sizes = {role: s.facts.get("bytes") or sum(s.manifest["sizes"].values()) for role, s in stored.items()}
    weights, count = (
        sizes.pop("model", 0),
        stored["model"].facts.get("parameters") if "model" in stored else 0,
    )
    if local := stage.recipe["files"].get("model"):
        weights, count = weight_bytes(Path(local[0])), count_parameters(Path(local[0]))
    read, times = stage.inputs.get("data") or stage.inputs.get("distractors"), 1
    if read and read.folder == "distractors" and not store.find(read):
        read, times = read.inputs["data"], _DISTRACTORS_A_TEXT
    facts = found.facts if read and (found := store.find(read)) else {}
    texts, words, analogies = (times * facts.get(name, 0) for name in ("texts", "words", "analogies"))
    unmade = (len(stage.inputs) - len(stored)) * _DISTRACTORS_A_TEXT * _BYTES_A_TEXT * texts // times
    return Sizes(
        weights, sum(sizes.values()) + unmade, texts, words, analogies, weights / count if count else 4
    )


def threads(stage: Stage, site: Site | None, share: int = 1) -> int:
    """Snakemake lowers this to the cores that there are. `site` is None for a run on one machine."""
    if not stage.gpus:
        return 4 if site else share
    if site:
        return 4 * gpus(stage, site) or 8
    return 4 * stage.gpus if stage.device == "cuda" else 32


def gpus(stage: Stage, site: Site | None) -> int:
    """How many the job is given, and must use."""
    return stage.gpus if site and (stage.device in ("auto", "cuda") or site.emulated_gpus) else 0


def may_use_gpu(stage: Stage) -> bool:
    return stage.gpus > 0 and stage.device != "cpu"


def placing(stages: Sequence[Stage], site: Site | None) -> dict[str, Any]:
    """By Snakemake's names. On one machine, jobs that hold `turn` run one by one."""
    count = max((gpus(stage, site) for stage in stages), default=0)
    return (site or Site()).placing(count) | {"turn": int(not site and any(map(may_use_gpu, stages)))}


def amounts(sized: Sequence[tuple[Stage, Sizes]], site: Site | None, attempt: int) -> dict[str, Any]:
    """The memory and time for stages that are built one after another."""
    growth, limits = 2 ** (attempt - 1), site or Site()
    megabytes = max((_megabytes(*each) for each in sized), default=2000)
    minutes = _START_MINUTES + sum(_seconds(*each) for each in sized) / 60
    minutes += _TORCH_MINUTES * any(stage.gpus for stage, _ in sized)
    runtime = _at_most(growth * minutes, limits.max_runtime) if site else None
    return {"mem_mb": _at_most(growth * megabytes, limits.max_mem_mb), "runtime": runtime}


def _at_most(value: float, limit: int | None) -> int:
    return min(math.ceil(value), limit or math.ceil(value))


def _megabytes(stage: Stage, sizes: Sizes) -> float:
    """Of the host's memory."""
    if not stage.gpus:
        return 2000 + (2 * sizes.weights + 4 * sizes.stored) / 1e6
    cost, weights = stage.cost(sizes), float(sizes.weights)
    if cost.on_host or not may_use_gpu(stage):
        # Beside the file, which is mapped, lie its weights in the type that they are used in.
        is_halved = cost.precision in ("bfloat16", "float16", "4bit") and cost.copies < 2
        widened = sizes.parameters * (2 if is_halved else 4)
        weights = widened + weights / cost.copies if widened > weights else weights
    return cost.processes * (4000 + (cost.copies * weights + 2 * sizes.stored) / 1e6)


def _seconds(stage: Stage, sizes: Sizes) -> float:
    cost = stage.cost(sizes)
    gain = 1 if cost.precision in ("float32", None) else _HALF_PRECISION_GAIN
    seconds = cost.operations / (gain * _GPU_FLOPS if may_use_gpu(stage) else _CPU_FLOPS)
    seconds += cost.seconds + (sizes.weights + sizes.stored) / _BYTES_A_SECOND
    is_unknown = any(isinstance(model.kind, Own) for model in stage.models)  # nothing tells how large it is
    return seconds + 3600 * is_unknown
