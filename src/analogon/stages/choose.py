"""Running a scorer on multiple-choice questions. It works in fixed chunks, each kept as soon as it is done."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.choices import ChoiceSet
from analogon.data.wrong_stems import wrong_stems
from analogon.errors import AnalogonError
from analogon.progress import notice, progress
from analogon.scorers.protocol import Asked, Raw, Scorer, ScorerKind
from analogon.stages.questions import OfQuestions
from analogon.store.stage import Cost, Facts, Job, Model, Sizes

SCORES = "scores.parquet"
CHUNK = 256
_CHOICES = 5  # of a question, for a guess at the cost


class Choose(OfQuestions):
    folder, version = (
        "choose",
        "1",
    )  # raise it when the same settings would give other results, or wrong pairs
    model: Model[ScorerKind]
    seed: int = 0
    is_control: bool = False  # it asks with wrong pairs

    @property
    def slug(self) -> str:
        return f"{self.model.slug}-{self.data.slug}" + "-wrong-pair" * self.is_control

    @property
    def gpus(self) -> int:
        return self.model.kind.processors

    def cost(self, sizes: Sizes) -> Cost:
        kind = self.model.kind
        tokens = sizes.analogies * kind.tokens(_CHOICES, sizes.tokens_an_analogy)
        return Cost(
            2 * sizes.parameters * tokens, precision=self.recipe["settings"].get("precision"), copies=2
        )

    def build(self, job: Job) -> Facts:
        kind, asked = self.model.kind, dict(self._asked(self.questions(job)))
        if not asked:
            return {"questions": 0}
        scorer: Any = kind.load(place := self.model.place(job))
        if not kind.is_pinned and not scorer.may_resume():
            for kept in job.work.glob("chunk-*"):
                kept.unlink()
        raws: list[Raw] = []
        with progress(f"Scoring choices with {kind.name}", len(asked), "question") as bar:
            for index, chunk in enumerate(batched(asked.values(), CHUNK, strict=False)):
                raws += self._kept(job, job.work / f"chunk-{index}.json", scorer, chunk)
                bar.update(len(chunk))
        rows = [{"analogy": n, **asked[n]._asdict(), **raw} for n, raw in zip(asked, raws, strict=True)]
        pq.write_table(pa.Table.from_pylist(rows), job.out / SCORES)
        if not (kind.is_pinned or self.is_control):
            notice(f"{kind.name} is asked again on each run. To keep its answers, give it a 'revision'.")
        signature = kind.signature(place) | getattr(scorer, "signature", {})
        signature |= {"seed": self.seed} if kind.is_seeded else {}
        return {"questions": len(asked), "provisional": not kind.is_pinned, "signature": signature}

    def load(self, job: Job) -> tuple[list[Asked], list[Raw]]:
        """What was asked, and what was given for it. `analogy` holds a question's number."""
        rows = pq.read_table(job[self].path / SCORES).to_pylist() if job[self].facts["questions"] else []
        return [Asked(row["a"], row["b"], (*map(tuple, row["choices"]),)) for row in rows], rows

    def _asked(self, chosen: ChoiceSet) -> Iterator[tuple[int, Asked]]:
        texts, stems = chosen.texts, {n: question.stem for n, question in enumerate(chosen.questions)}
        if self.is_control:
            stems = {number: each.pair for number, each in wrong_stems(chosen).items()}
        for number, (a, b) in stems.items():
            choices = {(texts[c], texts[d]) for c, d in chosen.questions[number].choices}
            yield number, Asked(texts[a], texts[b], tuple(sorted(choices)))

    def _kept(self, job: Job, path: Path, scorer: Scorer, chunk: tuple[Asked, ...]) -> list[Raw]:
        with suppress(FileNotFoundError, ValueError):
            return json.loads(path.read_bytes())
        try:
            raws = scorer.score(chunk, self.seed)
        except RuntimeError as error:
            if not isinstance(error, getattr(sys.modules.get("torch"), "OutOfMemoryError", ())):
                raise
            raise AnalogonError(
                "The model does not fit in GPU memory. Set 'precision' to bfloat16."
            ) from error
        (draft := job.work / f"{job.out.name}.draft").write_text(json.dumps(raws))
        draft.replace(path)
        return raws
