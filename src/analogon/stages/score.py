"""The `score` stage, and the WordNet that it needs."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.data.language import other_language
from analogon.data.sample import spell_out
from analogon.errors import AnalogonError
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.measures import statistics
from analogon.evaluation.text.answers import parse_answer
from analogon.evaluation.text.rows import SCORES, text_rows, too_short_for_bleu
from analogon.evaluation.text.scripts import Splitting
from analogon.generators.protocol import OUTPUTS
from analogon.notes import note
from analogon.pipeline.fitted_notes import fitted_notes
from analogon.data.predictions import read_predictions
from analogon.store.stored import Job

_FLAGS = ("no_separator", "truncated", "ceiling")  # None where they do not apply
_ROWS = pa.schema(
    dict.fromkeys(("split", "level", "group"), pa.string())
    | {"n": pa.int64()}
    | dict.fromkeys(SCORES, pa.float64())
    | dict.fromkeys(("note", "notes"), pa.string())
)


def fetch_wordnet(job: Job) -> dict[str, Any]:
    """It never fails, since the other scores do without WordNet."""
    try:
        wordnet.fetch()
    except AnalogonError as error:
        return {"missing": str(error), "provisional": True}
    return {}


def score_outputs(job: Job) -> dict[str, Any]:
    shards = [stored.path / OUTPUTS for name, stored in job.inputs.items() if name.startswith("shard")]
    outputs = pa.concat_tables(map(pq.read_table, shards)).sort_by("analogy").to_pydict()
    return _score(job, AnalogySet.load(job.inputs["data"].path), outputs)


def score_file(job: Job) -> dict[str, Any]:
    whole = AnalogySet.load(job.inputs["data"].path)
    answers = read_predictions(job.files["predictions"], whole, job.settings["split"])
    numbers = sorted(answers)
    facts = _score(job, whole, {"analogy": numbers, "output": [answers[number] for number in numbers]})
    facts["signature"]["model"] = f"file@{job.digests['predictions'][:8]}"
    if len(numbers) < (asked := len(whole.select(job.settings["split"]))):
        note(f"The predictions file answers {len(numbers):,} of {asked:,} analogies. Just those count.")
        facts["signature"]["answered"] = f"{len(numbers)}/{asked}"
    return facts


def _score(job: Job, whole: AnalogySet, outputs: dict[str, list]) -> dict[str, Any]:
    split, separator = whole.resolve_split(job.settings["split"]), job.settings.get("separator")
    analogies, numbers = whole.select(split), np.array(outputs["analogy"])
    asked = spell_out(analogies, numbers)
    parsed = [
        parse_answer(o, separator, q.a, q.b, q.c) for o, q in zip(outputs["output"], asked, strict=True)
    ]
    answers = [answer for answer, _ in parsed]
    outputs = outputs | {"no_separator": [missing for _, missing in parsed]}
    flags = {name: outputs.get(name, [None] * len(asked)) for name in _FLAGS}
    synonyms, no_meteor = _wordnet(job)
    splitting = Splitting.of_set(analogies)
    counts = statistics(asked, answers, synonyms, splitting)
    _note_cut_off(flags["truncated"])
    _note_short(too_short_for_bleu(analogies, numbers, counts))
    if synonyms is not None and other_language(splitting.references):
        note(
            "METEOR's stems and synonyms are English, and this set is not: other forms of a word get little credit."
        )
    rows = text_rows(analogies, numbers, counts | {name: np.array(v, float) for name, v in flags.items()})
    own = fitted_notes(analogies) if job.settings.get("fitted") else {}
    rows = [
        row | {"split": split, "note": no_meteor, "notes": own.get((row["level"], row["group"]), "")}
        for row in rows
    ]
    pq.write_table(pa.Table.from_pylist(rows, _ROWS), job.out / "rows.parquet")
    each = {
        "analogy": numbers,
        **{name: [getattr(analogy, name) for analogy in asked] for name in ("relation", "a", "b", "c")},
        "d": [analogy.accepted[0] for analogy in asked],
        "output": outputs["output"],
        "answer": answers,
        **{name: pa.array(values, from_pandas=True) for name, values in counts.items() if values.ndim == 1},
        **{name: pa.array(values, pa.bool_()) for name, values in flags.items()},
    }
    pq.write_table(pa.table(each), job.out / "analogies.parquet")
    version = None if synonyms is None else synonyms.get_version()
    signature = {
        "separator": separator,
        "bleu": f"{splitting.signature},smooth=none",
        "wordnet": version or "none",
    }
    return {"signature": signature} | ({"provisional": True, "note": no_meteor} if no_meteor else {})


def _note_cut_off(truncated: list[bool | None]) -> None:
    if count := truncated.count(True):
        note(
            f"{count:,} of {len(truncated):,} replies ({count / len(truncated):.1%}) were cut off at the length "
            "limit, and are scored as they stand. Raise max_new_tokens."
        )


def _note_short(short: list[bool]) -> None:
    if any(short):
        where = "" if all(short) else f" in {sum(short):,} of {len(short):,} relations"
        note(f"BLEU is 0 even for right answers{where}, since the references are shorter than four words.")


def _wordnet(job: Job) -> tuple[Any | None, str | None]:
    """WordNet, or why METEOR is empty."""
    try:
        return wordnet.load(), None
    except AnalogonError as error:
        # The reason may hold a path, so it stays in the column.
        note("METEOR is empty, since WordNet could not be loaded. Run `python -m nltk.downloader wordnet`.")
        return None, job.inputs["wordnet"].facts.get("missing", str(error))
