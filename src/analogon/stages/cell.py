"""Scoring one encoder and solver on one candidate set, from stored ranks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.data.wrong_pairs import wrong_pairs
from analogon.evaluation.metrics import CONTROLS, Measured
from analogon.evaluation.retrieval.accuracy import accuracy_rows
from analogon.evaluation.retrieval.outcomes import CANDIDATE_SETS, TOP, Outcomes, Ranks, combine, standing
from analogon.notes import note
from analogon.solvers.protocol import Reranker
from analogon.stages.data import OfSplit
from analogon.stages.distractors import Distractors
from analogon.stages.embed import Embed
from analogon.stages.fitted import fitted_notes
from analogon.stages.pool import likeness, nothing_known
from analogon.stages.rank import RANKS, WRONG, Rank
from analogon.store.stage import Facts, Job, Model
lazy from analogon.evaluation.retrieval.reranking import Reading, rerank

_NEAR = [f"distractor of {term}" for term in "dabc"]
LANDINGS = ("d", *"abc", *_NEAR, "other distractor", "other", "unknown word")
_EACH = {"analogy": "int32", **dict.fromkeys(("relation", *"abcd"), "string"), "rank": "int32"}
_EACH |= dict.fromkeys(["landed", *(f"top{k + 1}" for k in range(TOP))], "string") | {"wrong_pair": "bool"}
_SPELLED_AT_ONCE = 65_536  # analogies: their texts take many times the memory of their numbers


class Accuracy(OfSplit):
    folder, is_short = "cell", True
    task: type[Measured]
    candidates: str
    oov: str
    reranker: Model[Reranker] | None
    items: Rank
    distractors: Rank | None = None  # None, like the others of theirs, in a candidate set without them
    texts: Distractors | None = None
    likelihood: Embed | None = None  # of the set's texts, for the reranker
    distractor_likelihood: Embed | None = None
    validation: Accuracy | None = None  # the same on that split, to choose the best of many layers by
    wrong_pair: bool = False

    def keyed(self) -> dict[str, Any]:
        """Of the inputs' signatures the last prevails, and that must not be the validation split's."""
        return {"validation": self.validation} | super().keyed()

    @property
    def slug(self) -> str:
        return f"{self.candidates}-{self.items.slug}"

    def build(self, job: Job) -> Facts:
        items, (analogies, outcomes) = job[self.items], self.outcomes(job)
        signature = {"candidates": self.candidates, "oov": None if outcomes.known.all() else self.oov}
        rescore = None
        if self.reranker:
            kind = self.reranker.kind
            # A vocabulary's words are not read: likelihoods compare only texts that have words in common.
            if items.facts["vocabulary"]:
                kind, signature["reader"] = kind.unread(), None
            elif self.likelihood:
                self.likelihood.note_cut(job, "texts for the reader")
            signature["solver"], rescore = kind.described, kind.rescore
            outcomes = rerank(outcomes, self.reading(job, outcomes), rescore)
        controls = self._controls(job, analogies, outcomes, rescore)

        partly = np.load(items.path / "partly_known.npy")
        partly = np.concatenate([partly[r.pairs].any(1)[r.questions].any(1) for r in analogies.relations])
        _note_coverage(outcomes.known, partly, self.oov)
        pools = [job[pool].facts for pool in (self.items, self.distractors) if pool]
        last = {"truncated": sum(p["truncated"] for p in pools), "pool_size": sum(p["size"] for p in pools)}
        if self.validation:
            held_out = pq.ParquetFile(job[self.validation].path / "rows.parquet").read(["top1"])
            last["validation_top1"] = held_out["top1"][0].as_py()
        own = fitted_notes(analogies) if self.reranker else {}
        rows = [
            {"split": items.facts["split"], **row, **last, "notes": own.get((row["level"], row["group"]), "")}
            for row in accuracy_rows(
                analogies, outcomes, self.task.metrics, self.oov == "skip", partly, controls
            )
        ]
        table = pa.Table.from_pylist(rows)
        types = {field.name: pa.float64() if field.name in CONTROLS else field.type for field in table.schema}
        pq.write_table(table.cast(pa.schema(types)), job.out / "rows.parquet")
        with pq.ParquetWriter(job.out / "analogies.parquet", pa.schema(_EACH), compression="zstd") as file:
            for part in self._each_analogy(job, analogies, outcomes, controls):
                file.write_table(part)
        counted, case = outcomes.known | (self.oov == "miss"), items.manifest["signature"]["case"]
        like = likeness(counted, items.facts["pool"], items.facts["size"], case)
        return {"signature": signature, "like": like, "labels": {"saw_answer": items.facts["saw_answer"]}}

    def outcomes(self, job: Job) -> tuple[AnalogySet, Outcomes]:
        outcomes = combine(*self._ranks(job, RANKS))
        if not outcomes.known.any():
            raise nothing_known("analogy", job[self.items].facts["lacking"])
        return self.data.load(job).select(self.split), outcomes

    def _ranks(self, job: Job, file: str) -> tuple[Ranks, Ranks | None, bool]:
        added = Ranks.load(job[self.distractors].path / file) if self.distractors else None
        return Ranks.load(job[self.items].path / file), added, CANDIDATE_SETS[self.candidates][0]

    def _controls(self, job: Job, analogies: AnalogySet, real: Outcomes, rescore: Any) -> np.ndarray:
        """Each analogy's hit under its wrong pair, or NaN. What the encoder cannot read stays skipped, or a miss."""
        if not self.wrong_pair:
            return np.full(len(analogies), np.nan)
        has = np.repeat([each is not None for each in wrong_pairs(analogies)], np.diff(analogies.starts))
        known, rank = real.known, real.rank  # as they stay for a solver that reads c alone
        if self.items.control:
            ranks = self._ranks(job, WRONG)
            known, rank = ranks[0].known, standing(*ranks)[0]
            if rescore and known.any():
                rank = rerank(wrong := combine(*ranks), self.reading(job, wrong), rescore).rank
        return np.where(has & np.where(real.known, known, self.oov == "miss"), rank == 1, np.nan)

    def reading(self, job: Job, outcomes: Outcomes) -> Reading:
        texts, rows, places = self._name(job, outcomes)
        likelihood = np.zeros((len(texts), 2))
        if self.likelihood and not job[self.items].facts["vocabulary"]:
            likelihood[: len(rows)] = self.likelihood.load(job)[rows]
            if self.distractor_likelihood and len(texts) > len(rows):
                likelihood[len(rows) :] = self.distractor_likelihood.load(job)
        return Reading(texts.to_pylist(), likelihood, np.searchsorted(rows, outcomes.premises), places)

    def _name(self, job: Job, outcomes: Outcomes) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """The texts of the real candidates that the ranks name, then of the distractors; the former's rows in
        their pool; and where each of the outcomes' top candidates stands among the texts."""
        named = pq.ParquetFile(job[self.items].path / "candidates.parquet").read()
        texts, rows, top = named["text"].combine_chunks(), named["row"].to_numpy(), outcomes.top
        if self.texts and outcomes.top_is_distractor.any():
            texts = pa.concat_arrays([texts, self.texts.column(job, "text")])
        return texts, rows, np.where(outcomes.top_is_distractor, len(rows) + top, np.searchsorted(rows, top))

    def _each_analogy(
        self, job: Job, analogies: AnalogySet, outcomes: Outcomes, controls: np.ndarray
    ) -> Iterator[pa.Table]:
        quadruples = np.concatenate([relation.quadruples for relation in analogies.relations])
        texts, _, places = self._name(job, outcomes)
        source = np.full(len(quadruples), -1)
        if (first := outcomes.top_is_distractor[:, 0]).any() and self.texts:
            source[first] = self.texts.column(job, "source").to_numpy()[outcomes.top[first, 0]]
        sources = (source == quadruples[:, term] for term in (3, 0, 1, 2))
        conditions = [outcomes.rank == 1, *outcomes.is_premise.T, *sources, first, outcomes.known]
        landed = np.select(conditions, range(len(conditions)), default=len(conditions))
        names, terms = pa.array([each.name for each in analogies.relations]), pa.array(analogies.texts)
        for start in range(0, len(analogies), _SPELLED_AT_ONCE):
            part = np.arange(start, min(start + _SPELLED_AT_ONCE, len(analogies)))
            rank, absent = outcomes.rank[part], outcomes.top[part] < 0
            columns = [
                part,
                names.take(np.searchsorted(analogies.starts, part, "right") - 1),
                *map(terms.take, quadruples[part].T),
                pa.array(rank, mask=rank == 0),
                pa.array(LANDINGS).take(landed[part]),
                *(texts.take(pa.array(places[part, k], mask=absent[:, k])) for k in range(TOP)),
                pa.array(controls[part] == 1, mask=np.isnan(controls[part])),
            ]
            yield pa.table(columns, schema=pa.schema(_EACH))


def _note_coverage(known: np.ndarray, partly: np.ndarray, oov: str) -> None:
    if count := int((~known).sum()):
        fate = "are skipped" if oov == "skip" else "count as wrong"
        note(f"{count:,} of {len(known):,} analogies have a term that the encoder cannot read, and {fate}.")
    if count := int((known & partly).sum()):
        note(f"{count:,} of {len(known):,} analogies are scored though the encoder reads part of a term.")
