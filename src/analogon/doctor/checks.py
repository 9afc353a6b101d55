"""Each check runs one of Analogon's paths on the device, beside a plain computation on the CPU."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from analogon.data.analogies import SetBuilder
from analogon.doctor import specimens
from analogon.encoders.transformer import Transformer
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.outcomes import combine
from analogon.evaluation.retrieval.ranks import rank
from analogon.evaluation.retrieval.space import Space
from analogon.generators.decoding import Request, Sampling
from analogon.generators.prompted import PromptedModel
from analogon.kinds import Place
from analogon.models.cards import cards, why_unusable
from analogon.models.placement import choose_device
from analogon.models.trained_t5 import answer_loss, encode
from analogon.solvers.arithmetic import CosAdd
from analogon.solvers.protocol import unit
from analogon.store.store import LEASE, locked
from analogon.training.loop import train
from analogon.training.processes import run_in_processes
from analogon.training.task import Examples, Schedule, Task

# The most that a written token may fall short of the likeliest, as a share of what a random one does.
_REGRET = frozendict(float32=0.001, bfloat16=0.05, float16=0.05) | {"4bit": 0.5}
_SLOWEST = frozendict(cuda=1e12, mps=1e11, cpu=5e9)  # operations a second
_TRY_LOCK = """
import sys, filelock
try:
    filelock.SoftFileLease(sys.argv[1], lease_duration=float(sys.argv[2])).acquire(timeout=0)
except filelock.Timeout:
    sys.exit(3)
"""


class NotHere(Exception):
    """A check that does not apply."""


@dataclass(frozen=True)
class Node:
    asked: str  # the device
    results: Path
    scratch: Path

    @property
    def device(self) -> torch.device:
        return choose_device(self.asked)

    def place(self, kind: str) -> Place:
        return Place(specimens.saved(kind, self.scratch), device=self.device.type, work=self.scratch)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AnalogonError(otherwise)


def _timed[T](work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def driver(node: Node) -> str:
    if node.asked == "auto" and cards() and (problem := why_unusable()):
        raise AnalogonError(f"There is a GPU, but {problem}")
    _require(torch.ones(8, device=node.device).sum().item() == 8, "The device cannot add.")
    if node.device.type != "cuda":
        return f"torch {torch.__version__} on {node.device.type}, with {torch.get_num_threads()} threads"
    card, count = torch.cuda.get_device_properties(0), torch.cuda.device_count()
    has = f"{count} × {card.name}, {card.total_memory / 1e9:.0f} GB"
    return f"torch {torch.__version__}, CUDA {torch.version.cuda}: {has}"


def products(node: Node) -> str:
    size = 1024 if node.device.type == "cpu" else 4096
    x = torch.ones(size, size, device=node.device)
    rate = 2 * size**3 / min(_timed(lambda: (x @ x)[0, 0].item())[1] for _ in range(5))
    said = f"{rate / 1e9:,.0f} GFLOP/s in float32"
    _require(rate >= _SLOWEST[node.device.type], f"It reaches only {said}.")
    return said


def embedding(node: Node, precision: str = "float32") -> str:
    place, texts = node.place("bert"), specimens.texts(256)
    kind, device = Transformer.model_validate({"model": "bert", "precision": precision}).planned(place.device)
    found, seconds = _timed(partial(kind.load(Place(place.weights, device=device)).encode, texts))
    plain, tokenizer = specimens.made("bert"), transformers.AutoTokenizer.from_pretrained(place.weights)
    with torch.inference_mode():
        expected = np.stack(
            [plain(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in texts[:32]]
        )
    error = np.linalg.norm(found[:32] - expected) / np.linalg.norm(expected - expected.mean(0))
    _require(error < (1e-3 if precision == "float32" else 0.1), f"Its vectors are {error:.2g} off the CPU's.")
    return f"{len(texts) / seconds:,.0f} texts a second, {error:.0e} off the CPU's"


def ranking(node: Node) -> str:
    builder, vectors = SetBuilder(), np.random.default_rng(0).standard_normal((120, 16), np.float32)
    builder.add_pairs("r", [(f"a{n}", [f"b{n}"]) for n in range(60)])
    analogies = builder.build()
    work = partial(
        rank, analogies, Space.of_texts(vectors, analogies.texts), CosAdd(method="3cosadd").load(Place())
    )
    found, seconds = min((_timed(work) for _ in range(2)), key=lambda each: each[1])  # the first may compile
    pool, (a, b, c, d) = unit(vectors), analogies.relations[0].quadruples.T
    scores = (pool[b] - pool[a] + pool[c]) @ pool.T
    expected = (scores >= scores[np.arange(len(d)), d, None]).sum(1)
    wrong = (combine(found, None, True).rank != expected).sum()
    _require(not wrong, f"{wrong:,} of {len(d):,} ranks differ from NumPy's.")
    return f"{len(d) / seconds:,.0f} analogies a second, equal to NumPy's"


def _write(place: Place, settings: dict[str, Any]) -> tuple[list[list[int]], float]:
    decoder = PromptedModel.model_validate({"model": "model", **settings}).load(place).decoder
    requests = [Request(prompt) for prompt in specimens.prompts(24)]
    written, seconds = _timed(lambda: decoder.decode(requests, Sampling(greedy=True), 8))
    return [each.tokens for each in written], seconds


def decoding(node: Node, kind: str, **settings: Any) -> str:
    """Rounding may pick another of two likely tokens, so each is judged by the score that the CPU gives it."""
    work, precision = partial(_write, node.place(kind), settings), settings.get("precision", "float32")
    if precision == "4bit" and not find_spec("bitsandbytes"):
        raise NotHere("bitsandbytes is not installed")
    is_spread = settings.get("placement") == "deepspeed"
    written, seconds = run_in_processes(work, settings["gpus"]) if is_spread else work()
    plain, lost, at_random = specimens.made(kind), 0.0, 0.0
    for prompt, own in zip(specimens.prompts(len(written)), written, strict=True):
        tokens = own if len(own) == 8 else [*own, plain.config.eos_token_id]
        given = (
            {"input_ids": prompt, "labels": tokens} if kind == "t5" else {"input_ids": prompt + tokens[:-1]}
        )
        with torch.inference_mode():
            logits = plain(**{name: torch.tensor([ids]) for name, ids in given.items()}).logits[
                0, -len(tokens) :
            ]
        lost += (logits.amax(1) - logits[range(len(tokens)), tokens]).sum().item()
        at_random += (logits.amax(1) - logits.mean(1)).sum().item()
    _require(lost <= _REGRET[precision] * at_random, "It writes other tokens than the CPU does in float32.")
    return f"{sum(map(len, written)) / seconds:,.0f} tokens a second, as the CPU would write them"


def _processes(node: Node) -> int:
    return torch.cuda.device_count() if node.device.type == "cuda" else 2


def device_map(node: Node) -> str:
    gpus = _processes(node) if node.device.type == "cuda" else 1
    # The limits spread even a tiny model over the GPUs, the host and the disk.
    return decoding(
        node, "llama", placement="device_map", gpus=gpus, max_memory={"gpu": "200KB", "cpu": "200KB"}
    )


def deepspeed(node: Node) -> str:
    if not find_spec("deepspeed") or node.device.type == "mps":
        raise NotHere("DeepSpeed is not installed")
    return f"{_processes(node)} ranks: " + decoding(node, "t5", placement="deepspeed", gpus=_processes(node))


class _Copying(Task):
    """A T5 learns to write what it reads."""

    def __init__(self) -> None:
        self.model: Any = specimens.made("t5")
        self.texts = specimens.prompts(16)
        self.train = self.validation = np.arange(len(self.texts))

    def loss(self, examples: Examples) -> Tensor:
        texts = [self.texts[each] for each in examples]
        return answer_loss(self.model, encode(self.model, texts), [[]] * len(texts), texts)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)


def _losses(device: torch.device, precision: str, processes: int, work: Path) -> list[float]:
    _, history = train(_Copying, Schedule(0.003, 16, 3, None, 1, 0, precision), work, device, processes)
    return [value for _, name, value in history.curves if name == "validation_loss"]


def training(node: Node, precision: str = "float32", spread: bool = False) -> str:
    count = _processes(node) if spread else 1
    if spread and (node.device.type != "cuda" or count < 2):
        raise NotHere("it takes two GPUs")
    work = partial(_losses, node.device, precision, count, node.scratch)
    found, seconds = _timed(partial(run_in_processes, work, count) if spread else work)
    plain, rows, expected = specimens.made("t5"), [torch.tensor([each]) for each in specimens.prompts(16)], []
    optimiser = transformers.Adafactor(plain.parameters(), 0.003, scale_parameter=False, relative_step=False)
    for _ in found:
        loss = torch.stack([plain(row, labels=row).loss * row.numel() for row in rows]).mean()
        loss.backward()
        expected.append(loss.item())
        optimiser.step()
        optimiser.zero_grad()
    error = np.abs(np.subtract(found, expected)).max() / (expected[0] - expected[-1])
    _require(error < 0.1, f"Its losses are {np.round(found, 2)}, and the CPU's {np.round(expected, 2)}.")
    return f"{len(found) - 1} steps in {seconds:.1f} s, with the CPU's losses"


def locks(node: Node) -> str:
    node.results.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="doctor-", dir=node.results) as folder:
        work = Path(folder, "stage")
        other = partial(subprocess.call, [sys.executable, "-P", "-c", _TRY_LOCK, f"{work}.lock", str(LEASE)])
        with locked(work, "a check"):
            _require(other() == 3, "A second process took a lock that was held.")
        _require(other() == 0, "A lock stayed after it was given back.")
        work.mkdir()
        work.rename(work.with_name("published"))
    return f"They hold in {node.results}"


_AVOID = "Reinstall torch. If it fails again, use {}."
_ELSEWHERE = "Try another node, and then a reinstall of torch and transformers."
CHECKS: frozendict[str, tuple[Callable[[Node], str], str]] = frozendict(
    {
        "driver": (driver, ""),
        "speed": (products, "Another job may be on the device or on these cores. Ask for them alone."),
        "embedding": (embedding, _ELSEWHERE),
        "ranking": (ranking, "Reinstall numba and numpy, and delete numba's __pycache__ folders."),
        "decoding, T5": (partial(decoding, kind="t5"), _ELSEWHERE),
        "decoding, causal": (partial(decoding, kind="llama"), _ELSEWHERE),
        "bfloat16": (partial(decoding, kind="t5", precision="bfloat16"), _AVOID.format("float32")),
        "float16": (partial(decoding, kind="llama", precision="float16"), _AVOID.format("bfloat16")),
        "4bit": (
            partial(decoding, kind="llama", precision="4bit"),
            "Reinstall bitsandbytes, or use bfloat16.",
        ),
        "int8": (partial(embedding, precision="int8"), _AVOID.format("float32")),
        "training": (training, _ELSEWHERE),
        "training in bfloat16": (partial(training, precision="bfloat16"), _AVOID.format("float32")),
        "training on several GPUs": (
            partial(training, spread=True),
            "See what NCCL_DEBUG=INFO says, or use 'gpus: 1'.",
        ),
        "device_map": (device_map, "Reinstall accelerate, or use 'placement: deepspeed'."),
        "deepspeed": (deepspeed, "See what NCCL_DEBUG=INFO says, or use 'placement: device_map'."),
        "locks": (locks, "Set 'results' to a folder that you can write to, on another file system."),
    }
)
