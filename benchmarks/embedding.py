"""Embedding SATS with BERT, against sentence-transformers in float32."""

from analogon.data.named import read_named
from analogon.encoders.transformer import load
from analogon.models import hub
from analogon.solvers.protocol import unit
from benchmarks.measure import Result, timed


def run() -> list[Result]:
    from sentence_transformers import SentenceTransformer

    texts, folder = list(read_named("sats").texts), hub.download("google-bert/bert-base-uncased")
    ours, peer = load(folder, "cpu"), SentenceTransformer(str(folder), device="cpu")
    for encoder in (ours, peer):
        encoder.encode(texts[:8])
    seconds, found = timed(lambda: ours.encode(texts))
    peer_seconds, expected = timed(lambda: peer.encode(texts))
    cosine = (unit(found) * unit(expected)).sum(axis=1).min()
    assert cosine >= 0.99999, f"the vectors differ: cosine {cosine}"
    work, note = "Embed SATS's 3,024 sentences with BERT", f"least cosine {cosine:.7f}"
    return [Result(work, seconds, "SentenceTransformer.encode", peer_seconds, 1.5, note)]
