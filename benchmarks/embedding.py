"""Embedding SATS with BERT, against sentence-transformers in float32."""

from functools import partial

from analogon.data.named import read_named
from analogon.encoders.transformer import load
from analogon.models import hub
from analogon.solvers.protocol import unit
from benchmarks.measure import Result, timed


def run() -> list[Result]:
    from sentence_transformers import SentenceTransformer

    texts, folder = list(read_named("sats").texts), hub.download("google-bert/bert-base-uncased")
    peer = SentenceTransformer(str(folder), device="cpu")
    peer.encode(texts[:8])
    peer_seconds, expected = timed(lambda: peer.encode(texts))
    results = []
    for precision, least, target in (("float32", 0.99999, 1.5), ("int8", 0.995, 2.5)):
        ours = load(folder, "cpu", precision=precision)
        ours.encode(texts[:8])
        seconds, found = timed(partial(ours.encode, texts))
        cosine = (unit(found) * unit(expected)).sum(axis=1).min()
        assert cosine >= least, f"the vectors differ: cosine {cosine}"
        work, note = f"Embed SATS's 3,024 sentences with BERT in `{precision}`", f"least cosine {cosine:.7f}"
        results.append(Result(work, seconds, "SentenceTransformer.encode", peer_seconds, target, note))
    return results
