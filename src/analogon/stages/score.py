"""Scoring written answers: a generator's, or those of a file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.posing import Posing
from analogon.data.sample import Analogy, spell_out
from analogon.digests import Local
from analogon.errors import AnalogonError
from analogon.evaluation.metrics import Measured
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.answers import first_line, matches, parse_answer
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

    def score(
        self,
        job: Job,
        outputs: dict[str, list],
        separator: str | None,
        fitted: bool = False,
        controls: Any = None,
    ) -> Facts:
        """`controls` says by an analogy's number whether it was right under the wrong pair."""
        whole, numbers = self.data.load(job), np.array(outputs["analogy"])
        split, analogies = whole.resolve_split(self.split), whole.select(self.split)
        asked, splitting = spell_out(analogies, numbers), Splitting.of_set(analogies)
        answers, missing, right = _parsed(outputs["output"], asked, separator)
        # None where they do not apply.
        flags = {name: outputs.get(name, [None] * len(asked)) for name in ("truncated", "refused", "ceiling")}
        flags = {"no_separator": outputs.get("no_separator", missing), **flags}
        flags["wrong_pair"] = [(controls or {}).get(number) for number in numbers.tolist()]
        used = {
            name: outputs.get(name, [None] * len(asked)) for name in ("prompt_tokens", "completion_tokens")
        }
        synonyms, no_meteor = self._synonyms(job)
        counts = statistics(asked, answers, synonyms, splitting) | {"match": np.array(right)}
        _note_unanswered(right, flags["truncated"], flags["refused"])
        _note_short(too_short_for_bleu(analogies, numbers, counts))
        if synonyms is not None and other_language(splitting.references):
            note("METEOR's stems and synonyms are English, and this set is not: word forms get no credit.")
        texts = {name: [getattr(analogy, name) for analogy in asked] for name in ("relation", *"abc")}
        texts |= {"d": [q.accepted[0] for q in asked], "output": outputs["output"], "answer": list(answers)}
        columns = texts | counts | {name: np.array(values, float) for name, values in (flags | used).items()}
        own = fitted_notes(analogies) if fitted else {}
        rows = [
            {"split": split, **row, "note": no_meteor, "notes": own.get((row["level"], row["group"]), "")}
            for row in text_rows(analogies, numbers, columns, self.task.metrics)
        ]
        types = dict.fromkeys(("split", "level", "group", "note", "notes"), pa.string())
        types |= dict.fromkeys(("n", *used), pa.int64())
        schema = pa.schema({name: types.get(name, pa.float64()) for name in rows[0]})
        pq.write_table(pa.Table.from_pylist(rows, schema), job.out / "rows.parquet")
        each = {name: pa.array(own, from_pandas=True) for name, own in counts.items() if own.ndim == 1}
        each |= {name: pa.array(values, pa.bool_()) for name, values in flags.items()}
        each |= {name: pa.array(values, pa.int32()) for name, values in used.items()}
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
    controls: tuple[Generate, ...] = ()

    @property
    def slug(self) -> str:
        return self.shards[0].slug

    def keyed(self) -> dict[str, Any]:
        shards = {f"shard{each.shard}": each for each in self.shards}
        shards |= {f"control{each.shard}": each for each in self.controls}
        separator = self.shards[0].model.kind.answer_after
        return super().keyed() | shards | {"shards": None, "controls": None, "separator": separator}

    def build(self, job: Job) -> Facts:
        kind = self.shards[0].model.kind
        outputs, controls = _outputs(job, self.shards), None
        if str(job[self.shards[0]].manifest["signature"].get("prompt")).startswith(
            "arrow@"
        ):  # it asks for none
            outputs["no_separator"] = [None] * len(outputs["output"])
        if self.controls:
            wrong, analogies = _outputs(job, self.controls), self.data.load(job).select(self.split)
            asked = Posing(analogies, 0, is_wrong=True)(np.array(wrong["analogy"], np.int64))
            controls = dict(
                zip(wrong["analogy"], _parsed(wrong["output"], asked, kind.answer_after)[2], strict=True)
            )
            if len(controls) < len(outputs["output"]):
                note("A relation that is alone in its split has no wrong pair.")
        return self.score(job, outputs, kind.answer_after, kind.is_fitted, controls)


def _outputs(job: Job, shards: Sequence[Generate]) -> dict[str, list]:
    tables = [pq.read_table(job[each].path / OUTPUTS) for each in shards]
    return pa.concat_tables(tables, promote_options="default").sort_by("analogy").to_pydict()


def _parsed(outputs: list[str], asked: list[Analogy], separator: str | None) -> tuple[list, list, list[bool]]:
    """Each answer, whether its separator was missing, and whether it is a `match`."""
    answers, missing, right = [], [], []
    for output, question in zip(outputs, asked, strict=True):
        answer, lacks = parse_answer(output, separator, question.a, question.b, question.c)
        answers.append(answer)
        missing.append(lacks)
        right.append(
            any(
                matches(x, question.c, question.accepted)
                for x in {answer, first_line(answer, lacks is False)}
            )
        )
    return answers, missing, right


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


def _note_unanswered(right: list[bool], truncated: list[bool | None], refused: list[bool | None]) -> None:
    if count := truncated.count(True):
        open_ = sum(bool(is_cut) and not is_right for is_cut, is_right in zip(truncated, right, strict=True))
        note(
            f"{count:,} of {len(right):,} replies ({count / len(right):.1%}) were cut off at the length limit, and "
            f"{open_:,} of them before any right answer: the score is a lower bound. Raise max_new_tokens, if the "
            "generator has it."
        )
    if count := refused.count(True):
        note(f"The model refused {count:,} of {len(right):,} questions, which earn nothing.")


def _note_short(short: list[bool]) -> None:
    if any(short):
        where = "" if all(short) else f" in {sum(short):,} of {len(short):,} relations"
        note(f"BLEU is 0 even for right answers{where}, since the references are shorter than four words.")
