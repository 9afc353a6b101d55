"""Scoring one system on multiple-choice questions: a scorer's stored results, or an encoder's vectors."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.choices import ChoiceSet
from analogon.data.wrong_stems import own_stems, wrong_stems
from analogon.digests import fingerprint
from analogon.encoders.protocol import Known
from analogon.evaluation.choices import Scores, choice_rows, places
from analogon.evaluation.retrieval.space import Space
from analogon.notes import note, taking_notes
from analogon.solvers.protocol import SolverKind
from analogon.stages.choose import Choose
from analogon.stages.embed import Embedding
from analogon.stages.pool import likeness, nothing_known
from analogon.stages.questions import OfQuestions
from analogon.store.stage import Facts, Job, Model
lazy from analogon.evaluation.retrieval.among_choices import solver_scores


class Chosen(OfQuestions):
    folder, is_short = "cell", True

    def write(
        self, job: Job, scores: Scores, controls: Scores | None, sign: int = 1, oov: str = "miss"
    ) -> Facts:
        """`sign` is -1 where the scores are the negatives of those to show."""
        chosen, whole = self.questions(job), self.data.load(job)
        rank, tied = places(chosen, scores)
        counted, wrong = (rank > 0) | (oov == "miss"), np.full(len(chosen), np.nan)
        if controls is not None:
            has, (wrong_rank, _) = list(wrong_stems(chosen)), places(chosen, controls)
            wrong[has] = np.where(counted & ((wrong_rank > 0) | (oov == "miss")), wrong_rank == 1, np.nan)[
                has
            ]
            if len(has) < len(chosen):
                note(
                    f"{len(chosen) - len(has):,} of {len(chosen):,} questions have no wrong_pair control, since their "
                    "split has no other relation. A 'relation' column tells relations apart."
                )
        split = whole.resolve_split(self.split)
        rows = [{"split": split} | row for row in choice_rows(chosen, rank, tied, counted, wrong)]
        types = {name: pa.float64() for name in rows[0]} | dict.fromkeys(
            ("split", "level", "group"), pa.string()
        )
        schema = pa.schema(types | dict.fromkeys(("n", "correct", "skipped"), pa.int64()))
        pq.write_table(pa.Table.from_pylist(rows, schema), job.out / "rows.parquet")
        shown = [None if own is None else sign * own for own in scores]
        each = _each_question(chosen, scores, rank) | {"scores": pa.array(shown, pa.list_(pa.float64()))}
        each["wrong_pair"] = pa.array(wrong == 1, mask=np.isnan(wrong))
        pq.write_table(pa.table(each), job.out / "analogies.parquet", compression="zstd")
        asked = [sorted((chosen.texts[c], chosen.texts[d]) for c, d in q.choices) for q in chosen.questions]
        signature = {"split": split, "oov": None if rank.all() else oov}
        return {"signature": signature, "like": likeness(counted, fingerprint(asked), 0, "exact")}


class ChosenByScorer(Chosen):
    real: Choose
    control: Choose | None

    @property
    def slug(self) -> str:
        return self.real.slug

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"reading": type(self.real.model.kind)}

    def build(self, job: Job) -> Facts:
        chosen, controls = self.questions(job), None
        sign, scores = -1 if self.real.model.kind.lowest_wins else 1, self._scores(job, self.real, chosen)
        if self.control:
            with taking_notes() as notes:
                controls = [
                    own if own is None else sign * own for own in self._scores(job, self.control, chosen)
                ]
            for line in notes:
                note(f"With wrong pairs, {line}")
        return self.write(job, [own if own is None else sign * own for own in scores], controls, sign)

    def _scores(self, job: Job, stage: Choose, chosen: ChoiceSet) -> Scores:
        (asked, raws), texts = stage.load(job), chosen.texts
        found: list[Any] = [None] * len(chosen)
        for question, raw, scores in zip(asked, raws, stage.model.kind.scores(asked, raws), strict=True):
            by_pair = dict(zip(question.choices, scores, strict=True))
            choices = chosen.questions[raw["analogy"]].choices
            found[raw["analogy"]] = np.array([by_pair[texts[c], texts[d]] for c, d in choices])
        return found


class ChosenBySolver(Chosen):
    items: Embedding
    solver: Model[SolverKind]
    oov: str
    wrong_pair: bool

    @property
    def slug(self) -> str:
        return f"choices-{self.solver.slug}-{self.items.slug}"

    def build(self, job: Job) -> Facts:
        chosen, items, vectors = self.questions(job), job[self.items], np.asarray(self.items.load(job))
        kind, place, file = self.solver.kind, self.solver.place(job), items.path / "unknown.npy"
        known = np.load(file) if file.exists() else np.full(len(vectors), Known.WHOLLY)
        space, solver = Space.of_texts(vectors, chosen.texts), kind.load(place)
        space = replace(space, variants=space.variants.without(known == Known.NOT))
        if kind.maps_vectors:
            space = replace(space, vectors=kind.mapping([vectors]).apply(vectors))
        scores = solver_scores(chosen, own_stems(chosen), space, vectors, solver)
        if (unread := sum(own is None for own in scores)) == len(chosen):
            raise nothing_known("question", items.facts.get("lacking", ""))
        if unread:
            fate = "are skipped" if self.oov == "skip" else "count as wrong"
            note(
                f"{unread:,} of {len(chosen):,} questions have a text that the encoder cannot read, and {fate}."
            )
            note(items.facts.get("lacking", ""))
        read = [q for q, own in zip(chosen.questions, scores, strict=True) if own is not None]
        if partly := sum((known[[q.stem, *q.choices]] == Known.PARTLY).any() for q in read):
            note(
                f"{partly:,} of {len(chosen):,} questions are scored though the encoder reads part of a text."
            )
        self.items.note_cut(job, "texts")
        controls = (
            solver_scores(chosen, wrong_stems(chosen), space, vectors, solver) if self.wrong_pair else None
        )
        facts = self.write(job, scores, controls, oov=self.oov)
        facts["signature"] |= kind.signature(place)
        return facts | {"labels": {"saw_answer": solver.examples == "all"}}


def _each_question(chosen: ChoiceSet, scores: Scores, rank: np.ndarray) -> dict[str, Any]:
    """`top1` is the choice that won. Among choices that tie, it is a wrong one."""
    texts, questions = chosen.texts, chosen.questions
    choices = [[[texts[c], texts[d]] for c, d in question.choices] for question in questions]
    columns: dict[str, Any] = {"analogy": pa.array(range(len(chosen)), pa.int32())}
    columns["relation"] = [question.relation for question in questions]
    terms = ([texts[text] for text in (*q.stem, *q.choices[q.answer])] for q in questions)
    columns |= dict(zip("abcd", map(list, zip(*terms, strict=True)), strict=True))
    top: list[str | None] = []
    for question, own, place, pairs in zip(questions, scores, rank, choices, strict=True):
        could = [n for n in range(len(pairs)) if (n == question.answer) == (place == 1)]
        top.append(None if own is None else " : ".join(max((own[n], pairs[n]) for n in could)[1]))
    landed = np.select([rank == 1, rank > 1], ["d", "other"], "unknown word").tolist()
    columns |= {"rank": pa.array(rank, mask=rank == 0), "correct": rank == 1}
    columns |= {"landed": pa.array(landed).dictionary_encode(), "top1": pa.array(top, pa.string())}
    return columns | {"choices": choices, "answer": [question.answer for question in questions]}
