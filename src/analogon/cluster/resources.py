"""What a job asks for: from the size of its model and of its data, and twice that on each retry.

The rates are cautious guesses and not measurements. A job that outlasts its estimate resumes on the retry.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, PositiveInt, ValidationError

from analogon.errors import AnalogonError
from analogon.store.stage import Artefact
from analogon.stages.models import weight_bytes
from analogon.store.store import Store
from analogon.store.stored import Stored

SHORT_STAGES = ("rank", "pcs")

_GPU_FLOPS, _CPU_FLOPS = 5e12, 1e11
_HALF_PRECISION_GAIN = 4
_BYTES_A_SECOND = 2e7  # read from a shared disk, and parsed
_START_MINUTES = 5
_TORCH_MINUTES = 10  # to import it from a cold shared disk
_TOKENS_A_WORD = 1.5
_PROMPT_TOKENS = 500
_WARMUP_TOKENS = 60  # of a sentence, once in the encoder and once in the decoder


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
        plain = {
            name: value.strip("'\"") if isinstance(value, str) else value for name, value in defaults.items()
        }
        try:
            return cls.model_validate(plain)
        except ValidationError as error:
            problem = error.errors()[0]
            raise AnalogonError(
                f"Bad profile: '{problem['loc'][0]}' is {problem['input']!r}. {problem['msg']}."
            ) from None


@dataclass(frozen=True)
class Sizes:
    """Of a job's inputs."""

    weights: int = 0  # bytes
    stored: int = 0  # bytes of the other inputs
    texts: int = 0
    words: int = 0
    analogies: int = 0  # in the whole set, which bounds those of a split

    @property
    def parameters(self) -> float:
        return self.weights / 4

    @property
    def tokens_an_analogy(self) -> float:
        return 4 * _TOKENS_A_WORD * self.words / max(self.texts, 1)


def sizes_of(artefact: Artefact, store: Store) -> Sizes:
    weights = stored = 0
    facts: Mapping[str, Any] = {}
    for role, upstream in artefact.inputs.items():
        found = Stored(store.path(upstream))
        size = found.facts.get("bytes") or sum(found.manifest["sizes"].values())
        if role == "model":
            weights = size
        else:
            stored += size
        if role == "data" or (role == "distractors" and not facts):
            facts = found.facts
    if local := artefact.files.get("model"):
        weights = weight_bytes(local.path) if local.path.is_dir() else local.path.stat().st_size
    return Sizes(weights, stored, *(facts.get(name, 0) for name in ("texts", "words", "analogies")))


def threads(artefact: Artefact, site: Site | None) -> int:
    """Snakemake lowers this to the cores that there are. `site` is None for a run on one machine."""
    if not artefact.hints.get("gpu"):
        return 4 if site else 1
    if site:
        return 4 * gpus(artefact, site) or 8
    return 4 * artefact.hints.get("gpus", 1) if artefact.hints["device"] == "cuda" else 32


def gpus(artefact: Artefact, site: Site | None) -> int:
    """How many the job is given, and must use."""
    hints = artefact.hints
    if site and hints.get("gpu") and (hints["device"] in ("auto", "cuda") or site.emulated_gpus):
        return hints.get("gpus", 1)
    return 0


def may_use_gpu(artefact: Artefact) -> bool:
    return bool(artefact.hints.get("gpu")) and artefact.hints["device"] != "cpu"


def resources(artefact: Artefact, sizes: Sizes, site: Site | None, attempt: int) -> dict[str, Any]:
    """By Snakemake's names. Jobs that hold `turn` on one machine, or in one allocation, run one by one."""
    count = gpus(artefact, site)
    waits = artefact.stage in SHORT_STAGES if site else may_use_gpu(artefact)
    growth = 2 ** (attempt - 1)
    memory = _at_most(growth * _megabytes(artefact, sizes), site.max_mem_mb if site else None)
    asked: dict[str, Any] = {"gpu": count, "turn": int(waits), "mem_mb": memory}
    if site:
        limit = site.max_runtime and site.max_runtime // (site.group_size if waits else 1)
        runtime = _at_most(growth * _minutes(artefact, sizes), limit)
        asked |= {"runtime": runtime, "slurm_partition": site.slurm_partition}
        if count:
            asked["gpu_model"] = site.gpu_model
            asked["slurm_partition"] = site.gpu_partition or site.slurm_partition
    return asked


def _at_most(value: float, limit: int | None) -> int:
    return min(math.ceil(value), limit or math.ceil(value))


def _megabytes(artefact: Artefact, sizes: Sizes) -> float:
    """Of the host's memory."""
    if not artefact.hints.get("gpu"):
        return 2000 + (2 * sizes.weights + 4 * sizes.stored) / 1e6
    # Training holds the weights, their gradients, the best weights so far and a checkpoint's draft.
    copies = 5 if artefact.stage.startswith("train") else 1.25
    processes = 1 if artefact.hints.get("placement") == "device_map" else artefact.hints.get("gpus", 1)
    return processes * (4000 + (copies * sizes.weights + 2 * sizes.stored) / 1e6)


def _minutes(artefact: Artefact, sizes: Sizes) -> float:
    speed = _CPU_FLOPS
    if may_use_gpu(artefact):
        full = artefact.settings.get("precision", "float32") == "float32"
        speed = _GPU_FLOPS * (1 if full else _HALF_PRECISION_GAIN)
    if artefact.stage.startswith("train"):
        speed *= artefact.hints["gpus"]
    seconds = (sizes.weights + sizes.stored) / _BYTES_A_SECOND
    if operations := _OPERATIONS.get(artefact.stage):
        seconds += operations(artefact.settings, sizes) / speed
    if artefact.stage == "train_solver":  # its steps are so small that their number is what counts
        seconds += 0.2 * _examples(artefact.settings, sizes) / artefact.settings["batch_size"]
    if artefact.settings.get("kind") == "guided":  # its search runs in Python
        asked = min(artefact.settings["sample"] or math.inf, sizes.analogies)
        seconds += 0.2 * asked / artefact.settings["shards"]
    if "factory" in artefact.files:  # nothing tells how large the model is
        seconds += 3600
    return _START_MINUTES + (_TORCH_MINUTES if artefact.hints.get("gpu") else 0) + seconds / 60


def _examples(settings: Mapping[str, Any], sizes: Sizes) -> float:
    return min(settings["epochs"] * sizes.analogies, (settings["steps"] or math.inf) * settings["batch_size"])


def _embedding(settings: Mapping[str, Any], sizes: Sizes) -> float:
    looked_up = "max_vocab" in settings
    return 0 if looked_up else 2 * sizes.parameters * _TOKENS_A_WORD * sizes.words


def _fine_tuning(settings: Mapping[str, Any], sizes: Sizes) -> float:
    examples = _examples(settings, sizes)
    validations = 1 + examples / settings["batch_size"] / settings["validate_every"]
    validated = min(settings["validation_sample"] or math.inf, sizes.analogies / 4)
    return sizes.parameters * sizes.tokens_an_analogy * (6 * examples + validations * validated)


def _warming_up(settings: Mapping[str, Any], sizes: Sizes) -> float:
    return 6 * sizes.parameters * _WARMUP_TOKENS * settings["steps"] * settings["batch_size"]


def _generating(settings: Mapping[str, Any], sizes: Sizes) -> float:
    analogies = min(settings["sample"] or math.inf, sizes.analogies) / settings["shards"]
    read = sizes.tokens_an_analogy + (_PROMPT_TOKENS if "template" in settings else 0)
    return 2 * sizes.parameters * analogies * (read + settings.get("max_new_tokens", 0))


_OPERATIONS: dict[str, Callable[[Mapping[str, Any], Sizes], float]] = {
    "embed": _embedding,
    "rank": lambda settings, sizes: 2 * sizes.analogies * sizes.stored / 4,
    "train_seq2seq": _fine_tuning,
    "train_end_to_end": _fine_tuning,
    "train_autoencoder": _warming_up,
    "generate": _generating,
}
