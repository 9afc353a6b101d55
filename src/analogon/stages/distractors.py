"""Near misses of a set's texts, or the user's own."""

from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.words import spelling_key, split_words
from analogon.digests import Local
from analogon.notes import note
from analogon.stages.data import Data
from analogon.stages.vectors import Vectors
from analogon.store.stage import Facts, Job, Stage
lazy from analogon.data.distractors import Distractor, make_distractors, spelling_neighbours, words_of
lazy from analogon.data.text import read_lines

_SCHEMA = {"text": "string", "source": "int32", "kind": "string"}


class Distractors(Stage):
    folder = "distractors"
    data: Data
    own: Local | None = None
    seed: int = 0
    per_kind: int = 5
    vectors: Vectors | None = None  # where replacements come from, if not from spelling

    @property
    def slug(self) -> str:
        return self.data.slug

    @property
    def is_quick(self) -> bool:
        return not self.vectors

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"model": self.vectors and self.vectors.model}

    def build(self, job: Job) -> Facts:
        made, source = self._make(job)
        table = pa.Table.from_pylist([vars(each) for each in made], pa.schema(_SCHEMA))
        pq.write_table(table, job.out / "texts.parquet")
        words = sum(len(split_words(each.text)) for each in made)
        return {"texts": len(made), "words": words, "signature": {"distractors": source}}

    def column(self, job: Job, name: str) -> pa.Array:
        return pq.ParquetFile(job[self].path / "texts.parquet").read([name])[name].combine_chunks()

    def _make(self, job: Job) -> tuple[list[Distractor], str]:
        analogies = self.data.load(job)
        if self.own:
            lines, real = dict.fromkeys(read_lines(self.own.path)), set(map(spelling_key, analogies.texts))
            made = [Distractor(line, -1, "own") for line in lines if spelling_key(line) not in real]
            if count := len(lines) - len(made):
                note(f"{count:,} of the distractors are texts of the set, in some case, and were left out.")
            return made, f"file@{self.own.digest[:8]}"
        if analogies.is_words:
            note("A set of words gets no made distractors. To add your own, use --distractors FILE.")
            return [], "none"
        words = words_of(analogies.texts)
        if self.vectors:
            neighbours = self.vectors.load(job).neighbours(words, self.vectors.model.place(job).weights)
            source = job[self.vectors].facts["identity"]
        else:
            neighbours, source = spelling_neighbours(words), "spelling"
        made = make_distractors(analogies.texts, neighbours, seed=self.seed, per_kind=self.per_kind)
        return made, f"{source},seed={self.seed},per_kind={self.per_kind}"
