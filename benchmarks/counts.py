"""What would hold a GPU up, counted on a CPU: calls, waits, shapes and rows. Each stands beside its limit."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from analogon.cluster.resources import Site, amounts
from analogon.doctor import specimens
from analogon.encoders.transformer import Transformer
from analogon.generators.decoding import Decoder, Request, Sampling
from analogon.generators.guided import GuidedModel
from analogon.generators.protocol import Premises
from analogon.generators.t5 import T5Stepper
from analogon.kinds import Place
from analogon.models import hub
from analogon.stages.data import Data
from analogon.stages.embed import Embed
from analogon.stages.generate import CHUNK
from analogon.stages.models import weight_bytes
from analogon.store.stage import Model, Sizes
from analogon.training.adafactor import Adafactor
from benchmarks.measure import Result, in_own_process


class _Calls(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts, self.shapes, self.planned = Counter[str](), set[tuple](), set[tuple]()

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.counts[func.__name__] += 1
        if func.__name__ == "scaled_dot_product_attention":
            self.shapes.add(shape := (args[0].shape, args[1].shape))
            self.planned |= {shape} if torch.backends.cuda.cudnn_sdp_enabled() else set()
        return func(*args, **kwargs or {})


class _Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not func.is_view
        return func(*args, **kwargs or {})


def _count(work: str, found: float, limit: float, note: str = "") -> Result:
    return Result(work, found, "limit", limit, 1, note, is_time=False)


def run() -> Iterator[Result]:
    yield from _decoding()
    yield _guided()
    yield from _training()
    yield _memory()


def _decoding() -> Iterator[Result]:
    """With a GPU's settings, and answers as long as Flan-T5's are to the built-in prompt."""
    model, rows = specimens.made("t5"), list[int]()
    model.generation_config.eos_token_id = -1
    stepper = T5Stepper(model)
    stepper.cohorts, stepper._encoder_tokens, step = 2, 16384, stepper.step
    stepper.step = lambda cohorts, tokens, wanted: rows.append(len(tokens)) or step(cohorts, tokens, wanted)
    decoder, requests = Decoder(model, stepper=stepper), [Request(p) for p in specimens.prompts(16 * CHUNK)]
    with _Calls() as calls:
        decoder.encode([each.tokens for each in requests[:64]])
    layers = model.config.num_layers
    yield _count(
        "Attention calls a layer, to encode 64 prompts",
        calls.counts["scaled_dot_product_attention"] / layers,
        1,
    )
    random, shares = np.random.default_rng(0), []
    for asked in (requests[:CHUNK], requests):
        rows.clear()
        with _Calls() as calls:
            decoder.decode(
                asked, Sampling(greedy=True), 200, stop=lambda own: random.random() < (len(own) > 20) / 70
            )
        shares.append(round(100 * float(np.mean(np.array(rows) <= 16)), 1))
    yield _count(
        "Percent of steps with 16 rows or fewer",
        shares[1],
        10,
        f"{shares[0]}% a chunk at a time; {np.mean(rows):.0f} rows a step",
    )
    yield _count(
        "Attention shapes that cuDNN would plan", len(calls.planned), 0.5, f"of {len(calls.shapes):,} shapes"
    )


def _guided() -> Result:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    generator = GuidedModel(model=f"guided:{name}").load(Place(hub.download(name)))
    asked = [
        Premises("I walk home.", "I walked home.", f"We {verb} there.") for verb in ("sing", "run", "eat")
    ]
    generator.generate(asked[:1], 0)
    with _Calls() as calls:
        generator.generate(asked, 0)
    # After `cpu`, the two calls of `tolist` and the test for NaN no longer wait.
    steps, counts = calls.counts["log_softmax"], calls.counts
    assert counts["tolist"] <= 2 * steps and counts["isnan"] == steps, counts
    return _count("Waits for the device a step of `guided:`", counts["cpu"] / steps, 1)


def _training() -> Iterator[Result]:
    config = transformers.T5Config(
        d_ff=2048, d_model=768, num_layers=12, num_heads=12, feed_forward_proj="gated-gelu"
    )
    with torch.device("meta"):
        model = transformers.T5ForConditionalGeneration(config)
    optimiser, sums = Adafactor(model, 1e-4), list[torch.Tensor]()
    for weights in model.parameters():
        weights.grad = torch.empty_like(weights)
    with _Operations() as operations:
        optimiser.update(1, sums.append)
    note = f"for {len(optimiser.parameters)} weights"
    yield _count("Operations an update, for a T5 of Base's size", operations.count, 550, note)
    yield _count("All-reduces of gradients an update", len(sums), 16, note)


class _Load:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(self) -> None:
        Transformer(model=str(self.folder)).load(Place(self.folder))


def _memory() -> Result:
    """On a CPU, where the host does hold the weights in float32."""
    with TemporaryDirectory() as name:
        folder = specimens.saved("llama", Path(name))
        sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 8, "vocab_size": 200}
        with torch.device("meta"):
            model = transformers.LlamaModel(transformers.LlamaConfig(**sizes)).bfloat16()
        model.to_empty(device="cpu").requires_grad_(False)
        for weights in model.parameters():
            weights.fill_(0.01)
        model.save_pretrained(folder)
        _, peak = in_own_process(_Load(folder))
        stored = weight_bytes(folder)
        sized = Sizes(stored, bytes_a_parameter=stored / hub.count_parameters(folder))
    stage = Embed(Model(Transformer(model="model")), Data.of("starter"))
    asked = amounts([(stage, sized)], Site(), 1)["mem_mb"]
    return _count(
        f"Peak megabytes to load {stored / 1e6:,.0f} MB of 16-bit weights",
        round(peak / 1e6),
        asked,
        "the limit is what its job asks for",
    )
