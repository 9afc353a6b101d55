"""The `cell` stage: one encoder and solver on one candidate set, from stored ranks."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.accuracy import accuracy_rows
from analogon.evaluation.outcomes import CANDIDATE_SETS, Outcomes, Ranks, combine
from analogon.pipeline.store import Job

LANDINGS = (
    "d",
    *"abc",
    *(f"distractor of {term}" for term in "dabc"),
    "other distractor",
    "other",
    "unknown word",
)


def build_cell(job: Job) -> dict[str, Any]:
    items, distractors = job.inputs["items"], job.inputs.get("distractors")
    candidates, oov, split = job.settings["candidates"], job.settings["oov"], items.facts["split"]
    analogies = AnalogySet.load(job.inputs["data"].path).select(split)
    outcomes = combine(
        Ranks.load(items.path / "ranks.parquet"),
        Ranks.load(distractors.path / "ranks.parquet") if distractors else None,
        keep_premises=CANDIDATE_SETS[candidates][0],
    )
    if not outcomes.known.any():
        raise AnalogonError(
            "Every analogy has a term that the encoder does not know. Check its language, --case and --max-vocab."
        )
    truncated = items.facts["truncated"] + (distractors.facts["truncated"] if distractors else 0)
    rows = accuracy_rows(analogies, outcomes, skip_unknown=oov == "skip")
    table = pa.Table.from_pylist([{"split": split} | row | {"truncated": truncated} for row in rows])
    pq.write_table(table, job.out / "rows.parquet")
    pq.write_table(_each_analogy(job, analogies, outcomes), job.out / "analogies.parquet", compression="zstd")
    return {"signature": {"candidates": candidates, "oov": None if outcomes.known.all() else oov}}


def _each_analogy(job: Job, analogies: AnalogySet, outcomes: Outcomes) -> pa.Table:
    quadruples = np.concatenate([relation.quadruples for relation in analogies.relations])
    named = pq.ParquetFile(job.inputs["items"].path / "candidates.parquet").read()
    texts, places = named["text"].combine_chunks(), np.searchsorted(named["row"].to_numpy(), outcomes.top)
    source = np.full(len(quadruples), -1)
    if outcomes.top_is_distractor.any():
        made = pq.ParquetFile(job.inputs["texts"].path / "texts.parquet").read()
        places = np.where(outcomes.top_is_distractor, len(texts) + outcomes.top, places)
        texts = pa.concat_arrays([texts, made["text"].combine_chunks()])
        first = outcomes.top_is_distractor[:, 0]
        source[first] = made["source"].to_numpy()[outcomes.top[first, 0]]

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
    return pa.table(
        {
            "analogy": np.arange(len(quadruples), dtype=np.int32),
            "relation": names.take(np.repeat(np.arange(len(names)), list(map(len, analogies.relations)))),
            **{name: terms.take(column) for name, column in zip("abcd", quadruples.T, strict=True)},
            "rank": pa.array(outcomes.rank, mask=outcomes.rank == 0),
            "landed": pa.array(LANDINGS).take(landed),
            **{
                f"top{k + 1}": pc.take(texts, pa.array(places[:, k], mask=outcomes.top[:, k] < 0))
                for k in range(outcomes.top.shape[1])
            },
        }
    )
