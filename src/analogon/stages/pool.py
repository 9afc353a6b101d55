"""A set's real candidates under one encoder, and how much of the set the encoder can read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.digests import fingerprint
from analogon.encoders.protocol import Known
from analogon.errors import AnalogonError, listed
from analogon.evaluation.retrieval.space import Space
from analogon.notes import note
from analogon.stages.data import OfSplit
from analogon.stages.embed import Embedding
from analogon.store.stage import Job
lazy from analogon.encoders.static import WordVectors


@dataclass(frozen=True)
class Pool:
    analogies: AnalogySet  # of the chosen split
    split: str
    space: Space
    names: Sequence[str]  # of the space's rows
    case: str
    digest: str  # of the candidates and the rule for case: scores compare only where it is the same
    partly_known: NDArray[np.bool_]  # (texts,)
    lacking: str  # a sentence that names some of what the encoder does not know, if there is any


class OfPool(OfSplit):
    is_short = True
    items: Embedding
    case: str | None

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"vectors": self.items.inputs.get("vectors")}

    def pool(self, job: Job) -> Pool:
        whole, items = self.data.load(job), job[self.items]
        split, usual = whole.resolve_split(self.split), job[self.data].facts.get("case", "exact")
        case = items.facts.get("case") or self.case or usual
        analogies, file = whole.select(split), items.path / "unknown.npy"
        known = np.load(file) if file.exists() else np.full(len(whole.texts), Known.WHOLLY)
        if size := items.facts.get("vocabulary"):
            # A vocabulary that has gained words is stored with them.
            folder = items.path / "table" if items.facts.get("subwords") else items.inputs["vectors"].path
            table = WordVectors.load(folder).first(size)
            variants = json.loads((items.path / "variants.json").read_text())
            space, names = Space.of_vocabulary(table.matrix, variants), table.words
        else:
            names = list(whole.texts)
            space = Space.of_texts(self.items.load(job), names, case == "fold")
            space = replace(space, variants=space.variants.without(known == Known.NOT))

        asked = np.unique(np.concatenate([relation.pairs for relation in analogies.relations], axis=None))
        lacking = ""
        if len(unread := asked[(known[asked] != Known.WHOLLY) | (space.row[asked] < 0)]):
            texts = [whole.texts[text] for text in unread[np.argsort(-known[unread], kind="stable")][:3]]
            lacking = items.facts.get("lacking") or (
                f"{len(unread):,} of {len(asked):,} texts hold a token that the encoder lacks, such as {listed(texts)}."
            )
            note(lacking)
        has_file = "own" in job[self.data].facts
        if (has_file or not lacking) and not size and (idle := np.flatnonzero(space.row < 0)).size:
            note(
                f"{len(idle):,} of {len(names):,} candidates cannot be retrieved, as the encoder cannot read them, "
                f"such as {listed([names[row] for row in idle[:3]])}."
            )
        self.items.note_cut(job, "texts")
        digest = fingerprint([items.facts.get("pool") or fingerprint(sorted(whole.texts)), case])
        return Pool(analogies, split, space, names, case, digest, known == Known.PARTLY, lacking)


def likeness(counted: NDArray[np.bool_], pool: str, size: int, case: str) -> dict[str, Any]:
    """What two scores must share to be ranked together; see `report.results.Like`."""
    digest = fingerprint([np.packbits(counted).tobytes().hex(), pool])
    found = {"digest": digest, "counted": int(counted.sum()), "asked": len(counted)}
    return found | {"pool": size, "case": case, "pool_digest": pool}


def nothing_known(what: str, lacking: str) -> AnalogonError:
    return AnalogonError(
        f"Every {what} has a term that the encoder does not know. {lacking} Choose an encoder for the set's "
        "language and, with word vectors, check --case and --max-vocab."
    )
