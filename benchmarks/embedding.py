"""Embedding SATS with BERT, against sentence-transformers in float32."""

from functools import partial

lazy from sentence_transformers import SentenceTransformer

from analogon.data.named import read_named
from analogon.encoders.transformer import Transformer
from analogon.kinds import Place
from analogon.models import hub
from analogon.solvers.protocol import unit
from benchmarks.measure import Result, timed


def run() -> list[Result]:
    texts, folder = list(read_named("sats").texts), hub.download("google-bert/bert-base-uncased")
    peer = SentenceTransformer(str(folder), device="cpu")
    peer.encode(texts[:8])
    peer_seconds, expected = timed(lambda: peer.encode(texts))
    results = []
    for precision, least, target in (("float32", 0.99999, 1.5), ("int8", 0.98, 2.5)):
        ours = Transformer(model=str(folder), precision=precision).load(Place(folder))
        ours.encode(texts[:8])
        seconds, found = timed(partial(ours.encode, texts))
        cosines = (unit(found) * unit(expected)).sum(axis=1)
        note = f"cosines: mean {cosines.mean():.5f}, least {cosines.min():.5f}"
        assert cosines.min() >= least and cosines.mean() >= 0.999, note
        work = f"Embed SATS's 3,024 sentences with BERT in `{precision}`"
        results.append(Result(work, seconds, "SentenceTransformer.encode", peer_seconds, target, note))
    return results
