"""A set of multiple-choice questions: each text once, and questions that point at texts by index."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from analogon.data.analogies import AnalogySet, Relation


@dataclass(frozen=True)
class Question:
    """Which choice (c, d) is related as (a, b) is? Where only d is chosen, every choice has the same c."""

    stem: tuple[int, int]  # the texts a and b
    choices: tuple[tuple[int, int], ...]  # two or more, in the file's order
    answer: int  # the number of the right one, from 0
    relation: str  # or another kind of group, such as a school grade
    category: str  # lower case; empty where the set has none
    split: str  # one of SPLITS; empty where the set has none
    line: int  # in its file


@dataclass(frozen=True, eq=False)
class ChoiceSet:
    """Texts and questions. A relation's questions stand together, in their file's order."""

    texts: tuple[str, ...]
    questions: tuple[Question, ...]

    def __len__(self) -> int:
        return len(self.questions)

    @cached_property
    def analogies(self) -> AnalogySet:
        """Each question with its right choice. Texts keep their indices, and analogy i is question i."""
        relations = []
        for labels, questions in groupby(self.questions, lambda q: (q.relation, q.category, q.split)):
            rows: dict[tuple[int, int], int] = {}
            listed = [
                [rows.setdefault(p, len(rows)) for p in (q.stem, q.choices[q.answer])] for q in questions
            ]
            pairs, accepted = np.array(list(rows), np.int32), tuple(pair[1:] for pair in rows)
            relations.append(Relation(*labels, pairs, accepted, np.array(listed, np.int32)))
        return AnalogySet(self.texts, tuple(relations))

    def resolve_split(self, split: str | None) -> str:
        """The split that `split` means here: by default `test`, or `all` where there are no splits."""
        return self.analogies.resolve_split(split)

    def select(self, split: str | None) -> ChoiceSet:
        """The questions of one split. Texts keep their indices."""
        split = self.resolve_split(split)
        return ChoiceSet(self.texts, tuple(q for q in self.questions if split in ("all", q.split)))

    def save(self, folder: Path) -> None:
        stored = {"texts": self.texts, "questions": list(map(vars, self.questions))}
        (folder / "choices.json").write_text(json.dumps(stored))

    @classmethod
    def load(cls, folder: Path) -> ChoiceSet:
        stored = json.loads((folder / "choices.json").read_text())
        for q in stored["questions"]:
            q |= {"stem": tuple(q["stem"]), "choices": tuple(map(tuple, q["choices"]))}
        return cls(tuple(stored["texts"]), tuple(Question(**q) for q in stored["questions"]))
