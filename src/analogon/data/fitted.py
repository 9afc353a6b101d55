"""The relations that `reranked` and `guided:` were fitted on: the train and validation splits of SATS and of the
starter set. They are told by their pairs, so a copy under any name is found too."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from analogon.data.analogies import AnalogySet, Relation

DIGESTS = Path(__file__).with_name("fitted.txt")
NOTE = "Fitted on analogies that this score includes. Of SATS and the starter set, quote the test split."


def pair_digests(analogies: AnalogySet, relation: Relation) -> Iterator[str]:
    for pair in relation.pairs.tolist():
        texts = sorted(normalize("NFC", analogies.texts[text]) for text in pair)
        yield hashlib.sha256("\t".join(texts).encode()).hexdigest()[:12]


def fitted_relations(analogies: AnalogySet) -> set[int]:
    """The numbers of those with over one such pair in twenty. A test relation of SATS has one in fifty."""
    known = set(DIGESTS.read_text(encoding="ascii").split())
    counts = [sum(each in known for each in pair_digests(analogies, r)) for r in analogies.relations]
    return {n for n, relation in enumerate(analogies.relations) if 20 * counts[n] > len(relation.pairs)}
