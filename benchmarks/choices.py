"""The perplexities of multiple-choice questions, beside lm-evaluation-harness on the same texts."""

import numpy as np
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from analogon.data.named_choices import read_named_choices
from analogon.kinds import Place
from analogon.models import hub
from analogon.scorers.perplexity import Perplexity
from analogon.scorers.protocol import Asked
from benchmarks.measure import Result, timed

MODEL, SET, EVERY, BATCHES = "openai-community/gpt2", "u2", 2, (16, 64)


def harness(peer: HFLM, texts: list[str]) -> np.ndarray:
    """Each text is a continuation of its first token, so that the same tokens count."""
    tokens = [peer.tok_encode(text, add_special_tokens=False) for text in texts]
    firsts = [peer.tok_decode(own[:1]) for own in tokens]
    parts = [(first, text.removeprefix(first)) for first, text in zip(firsts, texts, strict=True)]
    found = peer.loglikelihood([Instance("loglikelihood", {}, each, 0) for each in parts], disable_tqdm=True)
    return np.exp([-value / (len(own) - 1) for (value, _), own in zip(found, tokens, strict=True)])


def run() -> list[Result]:
    folder, chosen = hub.download(MODEL), read_named_choices(SET).select("test")
    spelled = [
        [(chosen.texts[x], chosen.texts[y]) for x, y in (q.stem, *q.choices)] for q in chosen.questions
    ]
    questions = [Asked(*stem, tuple(choices)) for stem, *choices in spelled[::EVERY]]
    texts = [f"{a} is to {b} what {c} is to {d}" for a, b, choices in questions for c, d in choices]
    scorer = Perplexity(model=MODEL).load(Place(folder))
    seconds, raws = timed(lambda: scorer.score(questions, 0))
    times = {}
    for size in BATCHES:
        peer = HFLM(str(folder), device="cpu", dtype="float32", batch_size=size)
        harness(peer, texts[:2])
        times[size], expected = timed(lambda peer=peer: harness(peer, texts))
        np.testing.assert_allclose([score for raw in raws for score in raw["scores"]], expected, rtol=1e-3)
    size = min(times, key=times.__getitem__)
    work = f"Score {len(texts)} choices of `{SET}` by perplexity, {MODEL}"
    return [
        Result(work, seconds, f"lm-evaluation-harness, batches of {size}", times[size], 2, "equal values")
    ]
