"""Scoring written answers: a generator's, or those of a file."""

from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.sample import spell_out
from analogon.digests import Local
from analogon.errors import AnalogonError
from analogon.evaluation.metrics import Measured
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.answers import parse_answer
from analogon.evaluation.text.scripts import Splitting
from analogon.notes import note
from analogon.stages.data import OfSplit
from analogon.stages.fitted import fitted_notes
from analogon.stages.generate import OUTPUTS, Generate
from analogon.store.stage import Facts, Job, Stage
lazy from analogon.data.language import other_language
lazy from analogon.data.predictions import read_predictions
lazy from analogon.evaluation.text.measures import statistics
lazy from analogon.evaluation.text.rows import text_rows, too_short_for_bleu


class WordNet(Stage):
    folder, version, slug = "fetch", "1", "wordnet"

    def build(self, job: Job) -> Facts:
        """It never fails, since the other scores do without WordNet."""
        try:
            wordnet.fetch()
        except AnalogonError as error:
            return {"missing": str(error), "provisional": True}
        return {}


class Scoring(OfSplit):
    folder = "score"
    task: type[Measured]
    wordnet: WordNet

    def score(self, job: Job, outputs: dict[str, list], separator: str | None, fitted: bool = False) -> Facts:
        whole, numbers = self.data.load(job), np.array(outputs["analogy"])
        split, analogies = whole.resolve_split(self.split), whole.select(self.split)
        asked, splitting = spell_out(analogies, numbers), Splitting.of_set(analogies)
        pairs = zip(outputs["output"], asked, strict=True)
        answers, missing = zip(*(parse_answer(o, separator, q.a, q.b, q.c) for o, q in pairs), strict=True)
        # None where they do not apply.
        flags = {name: outputs.get(name, [None] * len(asked)) for name in ("truncated", "ceiling")}
        flags = {"no_separator": list(missing), **flags}
        synonyms, no_meteor = self._synonyms(job)
        counts = statistics(asked, answers, synonyms, splitting)
        _note_cut_off(flags["truncated"])
        _note_short(too_short_for_bleu(analogies, numbers, counts))
        if synonyms is not None and other_language(splitting.references):
            note("METEOR's stems and synonyms are English, and this set is not: word forms get no credit.")
        texts = {name: [getattr(analogy, name) for analogy in asked] for name in ("relation", *"abc")}
        texts |= {"d": [q.accepted[0] for q in asked], "output": outputs["output"], "answer": list(answers)}
        columns = texts | counts | {name: np.array(values, float) for name, values in flags.items()}
        own = fitted_notes(analogies) if fitted else {}
        rows = [
            {"split": split, **row, "note": no_meteor, "notes": own.get((row["level"], row["group"]), "")}
            for row in text_rows(analogies, numbers, columns, self.task.metrics)
        ]
        types = dict.fromkeys(("split", "level", "group", "note", "notes"), pa.string()) | {"n": pa.int64()}
        schema = pa.schema({name: types.get(name, pa.float64()) for name in rows[0]})
        pq.write_table(pa.Table.from_pylist(rows, schema), job.out / "rows.parquet")
        each = {name: pa.array(own, from_pandas=True) for name, own in counts.items() if own.ndim == 1}
        each |= {name: pa.array(values, pa.bool_()) for name, values in flags.items()}
        pq.write_table(pa.table({"analogy": numbers} | texts | each), job.out / "analogies.parquet")
        signature = {"separator": separator, "bleu": f"{splitting.signature},smooth=none"}
        signature["wordnet"] = "none" if synonyms is None else synonyms.get_version()
        return {"signature": signature} | ({"provisional": True, "note": no_meteor} if no_meteor else {})

    def _synonyms(self, job: Job) -> tuple[Any | None, str | None]:
        """WordNet, or why METEOR is empty."""
        try:
            return wordnet.load(), None
        except AnalogonError as error:
            # The reason may hold a path, so it stays in the column.
            note("METEOR is empty, since WordNet could not be loaded: `python -m nltk.downloader wordnet`.")
            return None, job[self.wordnet].facts.get("missing", str(error))


class Score(Scoring):
    shards: tuple[Generate, ...]

    @property
    def slug(self) -> str:
        return self.shards[0].slug

    def keyed(self) -> dict[str, Any]:
        shards = {f"shard{each.shard}": each for each in self.shards}
        separator = self.shards[0].model.kind.answer_after
        return super().keyed() | shards | {"shards": None, "separator": separator}

    def build(self, job: Job) -> Facts:
        kind = self.shards[0].model.kind
        tables = [pq.read_table(job[each].path / OUTPUTS) for each in self.shards]
        outputs = pa.concat_tables(tables).sort_by("analogy").to_pydict()
        return self.score(job, outputs, kind.answer_after, kind.is_fitted)


class ScoreFile(Scoring):
    """Answers that were made elsewhere."""

    slug = "file"
    predictions: Local

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"format": self.predictions.path.suffix.lower()}

    def build(self, job: Job) -> Facts:
        answers = read_predictions(self.predictions.path, whole := self.data.load(job), self.split)
        numbers = sorted(answers)
        facts = self.score(job, {"analogy": numbers, "output": [answers[number] for number in numbers]}, None)
        facts["signature"]["model"] = f"file@{self.predictions.digest[:8]}"
        if len(numbers) < (asked := len(whole.select(self.split))):
            note(f"The predictions file answers {len(numbers):,} of {asked:,} analogies. Just those count.")
            facts["signature"]["answered"] = f"{len(numbers)}/{asked}"
        return facts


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
