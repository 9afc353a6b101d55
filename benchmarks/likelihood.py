"""The reranker's reading of SATS texts and their distractors, beside the model on padded batches."""

import numpy as np
import torch

from analogon.data.distractors import make_distractors, spelling_neighbours, words_of
from analogon.data.named import read_named
from analogon.encoders.likelihood import Likelihood, Reader
from analogon.kinds import Place
from analogon.models import hub
from benchmarks.measure import Result, timed

MODEL, EVERY, BATCH = "HuggingFaceTB/SmolLM2-135M", 75, 32


@torch.inference_mode()
def plain(reader: Likelihood, texts: list[str]) -> list[float]:
    lines = [
        torch.tensor([*reader.newline, *ids, *reader.newline]) for ids in reader.tokenizer(texts).input_ids
    ]
    found = []
    for start in range(0, len(lines), BATCH):
        ids = torch.nn.utils.rnn.pad_sequence(lines[start : start + BATCH], True, -100)
        logits = reader.model(ids[:, :-1].clamp(min=0), use_cache=False).logits
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none"
        )
        found += losses.view(len(ids), -1).sum(1).neg().tolist()
    return found


def run() -> list[Result]:
    reader, sats = Reader(model=MODEL).load(Place(hub.download(MODEL))), read_named("sats").texts
    made = make_distractors(sats, spelling_neighbours(words_of(sats)))
    texts = sorted(
        (each.text for each in made if each.source % EVERY == 0),
        key=lambda text: len(reader.tokenizer.encode(text)),
    )
    seconds, found = timed(lambda: reader.encode(texts))
    peer_seconds, expected = timed(lambda: plain(reader, texts))
    np.testing.assert_allclose(found[:, 0], expected, atol=0.01)
    work = f"Read {len(texts)} distractors for `reranked`, {MODEL}"
    return [
        Result(work, seconds, f"transformers, sorted batches of {BATCH}", peer_seconds, 2, "equal values")
    ]
