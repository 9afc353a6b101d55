"""Embedding SATS, against sentence-transformers, ONNX Runtime and OpenVINO, each in float32."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
lazy import torch
lazy import transformers
lazy from sentence_transformers import SentenceTransformer

from analogon.data.named import read_named
from analogon.encoders.transformer import Transformer
from analogon.kinds import Place
from analogon.models import hub
from analogon.solvers.protocol import unit
from benchmarks.measure import Result, timed

# By model, every how manieth text is embedded. Nothing was tuned on the last.
MODELS = {"sentence-transformers/all-MiniLM-L6-v2": 1, "google-bert/bert-base-uncased": 4}
MODELS |= {"distilbert/distilbert-base-uncased": 4}
ENGINES = [
    str(Path(__file__).parents[1] / ".engines/bin/python"),
    str(Path(__file__).with_name("engines.py")),
]


def run() -> Iterator[Result]:
    for name, every in MODELS.items():
        yield from compare(name, list(read_named("sats").texts)[::every], name.startswith("google"))


def compare(name: str, texts: list[str], with_slow: bool = False) -> Iterator[Result]:
    folder, work = hub.download(name), f"Embed {len(texts):,} sentences with {name.partition('/')[2]}"

    def ours(precision: Any) -> tuple[float, np.ndarray, Any]:
        encoder = Transformer(model=str(folder), precision=precision).load(Place(folder))
        encoder.encode(texts[:8])
        return *timed(partial(encoder.encode, texts)), encoder

    def agree(found: np.ndarray, expected: np.ndarray, least: float = 0.99999) -> str:
        cosines = (unit(found) * unit(expected)).sum(axis=1)
        assert cosines.min() >= least and cosines.mean() >= 0.999, cosines.min()
        return f"least cosine {cosines.min():.5f}"

    seconds, found, encoder = ours("float32")
    with TemporaryDirectory() as scratch:
        _export(folder, Path(scratch, "model.onnx"))
        Path(scratch, "tokens.json").write_text(json.dumps(encoder.tokenizer(texts).input_ids))
        for engine in ("ONNX Runtime", "OpenVINO"):
            peer_seconds, setting = json.loads(subprocess.check_output([*ENGINES, engine, scratch]))
            note = f"{setting}; {agree(found, np.load(Path(scratch, 'vectors.npy')))}"
            yield Result(work, seconds, engine, peer_seconds, 1, note)
    if with_slow:
        peer = SentenceTransformer(str(folder), device="cpu")
        peer_seconds, expected = timed(lambda: peer.encode(texts))
        yield Result(work, seconds, "SentenceTransformer.encode", peer_seconds, 1.5, agree(found, expected))
        seconds, found, _ = ours("int8")
        note = agree(found, expected, 0.98)
        yield Result(f"{work}, in `int8`", seconds, "SentenceTransformer.encode", peer_seconds, 2.5, note)


def _export(folder: Path, to: Path) -> None:
    model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager").eval()

    class Mean(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: Any) -> Any:
            return self.model(input_ids=ids)[0].mean(dim=1)

    axes = {"ids": {0: "rows", 1: "tokens"}}
    torch.onnx.export(
        Mean().eval(),
        (torch.ones(3, 7, dtype=torch.long),),
        to,
        input_names=["ids"],
        dynamic_axes=axes,
        dynamo=False,
    )
