"""The `cell` stage: one encoder and solver on one candidate set, from stored ranks."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.evaluation.retrieval.accuracy import accuracy_rows
from analogon.evaluation.retrieval.outcomes import CANDIDATE_SETS, TOP, Outcomes, Ranks, combine
from analogon.notes import note
from analogon.pipeline.fitted_notes import fitted_notes
from analogon.stages.pool import likeness, note_cut, nothing_known
from analogon.store.stored import Job, Stored
lazy from analogon.evaluation.retrieval.reranking import Reading, rerank
lazy from analogon.solvers.reranked import rescore

LANDINGS = (
    "d",
    *"abc",
    *(f"distractor of {term}" for term in "dabc"),
    "other distractor",
    "other",
    "unknown word",
)
_EACH = pa.schema(
    {"analogy": pa.int32()}
    | dict.fromkeys(("relation", *"abcd"), pa.string())
    | {"rank": pa.int32(), "landed": pa.string()}
    | {f"top{k + 1}": pa.string() for k in range(TOP)}
)
_SPELLED_AT_ONCE = 65_536  # analogies: their texts take many times the memory of their numbers


def build_cell(job: Job) -> dict[str, Any]:
    items, oov = job.inputs["items"], job.settings["oov"]
    analogies, outcomes = load_outcomes(job.inputs, job.settings["candidates"])
    signature = {"candidates": job.settings["candidates"], "oov": None if outcomes.known.all() else oov}
    if options := job.settings["rerank"]:
        # A vocabulary's words are not read: likelihoods compare only texts that have words in common.
        if items.facts["vocabulary"]:
            options, signature["reader"] = options | {"fluency": False}, None
        elif "likelihood" in job.inputs:
            note_cut(job.inputs["likelihood"], "texts for the reader")
        first = items.manifest["signature"]["solver"].removeprefix("calibrated")
        signature["solver"] = (
            f"reranked{first},shortlist={outcomes.top.shape[1]},fluency={options['fluency']}"
        )
        outcomes = rerank(outcomes, load_reading(job.inputs, outcomes), partial(rescore, **options))

    pools = [job.inputs[pool].facts for pool in ("items", "distractors") if pool in job.inputs]
    sizes = {
        "truncated": sum(pool["truncated"] for pool in pools),
        "pool_size": sum(pool["size"] for pool in pools),
    }
    partly = np.load(items.path / "partly_known.npy")
    partly = np.concatenate(
        [partly[r.pairs].any(axis=1)[r.questions].any(axis=1) for r in analogies.relations]
    )
    rows = accuracy_rows(analogies, outcomes, oov == "skip", partly)
    _note_coverage(outcomes.known, partly, oov)
    own = fitted_notes(analogies) if options else {}
    table = pa.Table.from_pylist(
        [
            {"split": items.facts["split"]}
            | row
            | sizes
            | {"notes": own.get((row["level"], row["group"]), "")}
            for row in rows
        ]
    )
    pq.write_table(table, job.out / "rows.parquet")
    with pq.ParquetWriter(job.out / "analogies.parquet", _EACH, compression="zstd") as file:
        for part in _each_analogy(job.inputs, analogies, outcomes):
            file.write_table(part)
    counted, case = outcomes.known | (oov == "miss"), items.manifest["signature"]["case"]
    return {"signature": signature, "like": likeness(counted, items.facts["pool"], items.facts["size"], case)}


def _note_coverage(known: np.ndarray, partly: np.ndarray, oov: str) -> None:
    if count := int((~known).sum()):
        fate = "are skipped" if oov == "skip" else "count as wrong"
        note(f"{count:,} of {len(known):,} analogies have a term that the encoder cannot read, and {fate}.")
    if count := int((known & partly).sum()):
        note(
            f"{count:,} of {len(known):,} analogies are scored though the encoder reads only part of a term."
        )


def load_outcomes(inputs: Mapping[str, Stored], candidates: str) -> tuple[AnalogySet, Outcomes]:
    items, distractors = inputs["items"], inputs.get("distractors")
    outcomes = combine(
        Ranks.load(items.path / "ranks.parquet"),
        Ranks.load(distractors.path / "ranks.parquet") if distractors else None,
        keep_premises=CANDIDATE_SETS[candidates][0],
    )
    if not outcomes.known.any():
        raise nothing_known("analogy", items.facts["lacking"])
    return AnalogySet.load(inputs["data"].path).select(items.facts["split"]), outcomes


def load_reading(inputs: Mapping[str, Stored], outcomes: Outcomes) -> Reading:
    texts, rows, places = _name(inputs, outcomes)
    likelihood = np.zeros((len(texts), 2))
    if "likelihood" in inputs and not inputs["items"].facts["vocabulary"]:
        likelihood[: len(rows)] = np.load(inputs["likelihood"].path / "vectors.npy")[rows]
        if len(texts) > len(rows):
            likelihood[len(rows) :] = np.load(inputs["distractor_likelihood"].path / "vectors.npy")
    return Reading(texts.to_pylist(), likelihood, np.searchsorted(rows, outcomes.premises), places)


def _name(inputs: Mapping[str, Stored], outcomes: Outcomes) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The texts of the real candidates that the ranks name, then of the distractors; the former's rows in
    their pool; and where each of the outcomes' top candidates stands among the texts."""
    named = pq.ParquetFile(inputs["items"].path / "candidates.parquet").read()
    texts, rows = named["text"].combine_chunks(), named["row"].to_numpy()
    places = np.where(
        outcomes.top_is_distractor, len(rows) + outcomes.top, np.searchsorted(rows, outcomes.top)
    )
    if outcomes.top_is_distractor.any():
        texts = pa.concat_arrays([texts, _distractor_column(inputs, "text")])
    return texts, rows, places


def _distractor_column(inputs: Mapping[str, Stored], name: str) -> pa.Array:
    return pq.ParquetFile(inputs["texts"].path / "texts.parquet").read([name])[name].combine_chunks()


def _each_analogy(
    inputs: Mapping[str, Stored], analogies: AnalogySet, outcomes: Outcomes
) -> Iterator[pa.Table]:
    quadruples = np.concatenate([relation.quadruples for relation in analogies.relations])
    texts, _, places = _name(inputs, outcomes)
    source = np.full(len(quadruples), -1)
    if (first := outcomes.top_is_distractor[:, 0]).any():
        source[first] = _distractor_column(inputs, "source").to_numpy()[outcomes.top[first, 0]]

    conditions = [
        outcomes.rank == 1,
        *outcomes.is_premise.T,
        *(source == quadruples[:, term] for term in (3, 0, 1, 2)),
        outcomes.top_is_distractor[:, 0],
        outcomes.known,
    ]
    landed = np.select(conditions, range(len(conditions)), default=len(conditions))
    names = pa.array([relation.name for relation in analogies.relations])
    terms = pa.array(analogies.texts)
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
        ]
        yield pa.table(columns, schema=_EACH)
