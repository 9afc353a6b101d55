"""An analogy set: each text once, and relations that point at texts by index."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from analogon.data.words import is_word
from analogon.errors import AnalogonError, unknown

SPLITS = ("train", "validation", "test")

type Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Relation:
    """Pairs that share one relation, and the analogies between them."""

    name: str
    category: str  # lower case; empty where the set has none
    split: str  # one of SPLITS; empty where the set has none
    pairs: Indices  # (pairs, 2) texts
    accepted: tuple[tuple[int, ...], ...]  # for each pair, every right answer, its own second text first
    listed: Indices | None = None  # (analogies, 2) pairs; None asks every ordered choice of two pairs

    def __len__(self) -> int:
        return len(self.pairs) * (len(self.pairs) - 1) if self.listed is None else len(self.listed)

    @cached_property
    def questions(self) -> Indices:
        """(analogies, 2): the rows of `pairs` that are (a, b) and (c, d)."""
        if self.listed is not None:
            return self.listed
        return np.argwhere(~np.eye(len(self.pairs), dtype=bool)).astype(np.int32)

    def questions_at(self, numbers: NDArray[np.integer]) -> Indices:
        """`questions[numbers]`, without listing the others."""
        if self.listed is not None:
            return self.listed[numbers]
        example, place = np.divmod(numbers, len(self.pairs) - 1)
        return np.stack([example, place + (place >= example)], axis=1).astype(np.int32)

    def numbers_of(self, example: int, question: int) -> Sequence[int]:
        """The places in `questions` of these two rows of `pairs`."""
        if self.listed is not None:
            return self._listed_numbers.get((example, question), ())
        if example == question:
            return ()
        return (example * (len(self.pairs) - 1) + question - (question > example),)

    @cached_property
    def _listed_numbers(self) -> dict[tuple[int, int], list[int]]:
        numbers: dict[tuple[int, int], list[int]] = {}
        for number, (example, question) in enumerate(self.questions.tolist()):
            numbers.setdefault((example, question), []).append(number)
        return numbers

    @cached_property
    def quadruples(self) -> Indices:
        """(analogies, 4): the texts a, b, c and d."""
        return self.pairs[self.questions].reshape(-1, 4)


@dataclass(frozen=True, eq=False)
class AnalogySet:
    """Texts and relations. Analogies are numbered relation by relation, in the order of `questions`."""

    texts: tuple[str, ...]
    relations: tuple[Relation, ...]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """(relations + 1,): the number of each relation's first analogy, and then the count of all."""
        return np.cumsum([0, *map(len, self.relations)])

    @cached_property
    def is_words(self) -> bool:
        """Whether most texts are single words."""
        return 2 * sum(map(is_word, self.texts)) > len(self.texts)

    def resolve_split(self, split: str | None) -> str:
        """The split that `split` means here: by default `test`, or `all` where there are no splits."""
        present = [name for name in SPLITS if any(relation.split == name for relation in self.relations)]
        if split is None:
            split = "test" if present else "all"
        if split not in (*SPLITS, "all"):
            raise unknown("split", split, (*SPLITS, "all"))
        if split != "all" and split not in present:
            raise AnalogonError(
                f"The set has no {split} split (it has: {', '.join([*present, 'all'])}). To give one, add a "
                "'split' column to the file, or a relations.tsv with 'file' and 'split' columns to the folder."
            )
        return split

    def select(self, split: str | None) -> AnalogySet:
        """The relations of one split. Texts keep their indices."""
        split = self.resolve_split(split)
        return AnalogySet(self.texts, tuple(r for r in self.relations if split in ("all", r.split)))

    def only(self, numbers: NDArray[np.integer]) -> AnalogySet:
        """The same texts and relations, asking just the analogies with these ascending numbers."""
        parts = np.split(numbers, np.searchsorted(numbers, self.starts[1:-1]))
        each = zip(self.relations, parts, self.starts[:-1], strict=True)
        return AnalogySet(self.texts, tuple(replace(r, listed=r.questions_at(n - at)) for r, n, at in each))

    def save(self, folder: Path) -> None:
        relations = [{each.name: getattr(r, each.name) for each in fields(r)} for r in self.relations]
        stored = {"texts": self.texts, "relations": relations}
        (folder / "set.json").write_text(json.dumps(stored, default=np.ndarray.tolist))

    @classmethod
    def load(cls, folder: Path) -> AnalogySet:
        stored = json.loads((folder / "set.json").read_text())
        indices = partial(np.array, dtype=np.int32)
        for r in stored["relations"]:
            r |= {"pairs": indices(r["pairs"]), "accepted": tuple(map(tuple, r["accepted"]))}
            r["listed"] = None if r["listed"] is None else indices(r["listed"])
        relations = (Relation(**r) for r in stored["relations"])
        return cls(tuple(stored["texts"]), tuple(relations))


type Pair = tuple[str, Sequence[str]]  # a first text, and every accepted second text


class SetBuilder:
    """Collects relations given as texts, and numbers each text once."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._relations: list[Relation] = []

    def add_pairs(self, name: str, pairs: Iterable[Pair], category: str = "", split: str = "") -> None:
        """A relation that asks every ordered choice of two of `pairs`. Repeated pairs are kept."""
        self._add(name, category, split, [self._number(pair) for pair in pairs], None)

    def add_questions(
        self, name: str, questions: Iterable[tuple[Pair, Pair]], category: str = "", split: str = ""
    ) -> None:
        """A relation that asks just the listed analogies, each given as (a, b) and (c, d)."""
        rows: dict[tuple[int, ...], int] = {}
        listed = [[rows.setdefault(self._number(pair), len(rows)) for pair in both] for both in questions]
        self._add(name, category, split, list(rows), np.array(listed, dtype=np.int32))

    def build(self) -> AnalogySet:
        return AnalogySet(tuple(self._numbers), tuple(self._relations))

    def _number(self, pair: Pair) -> tuple[int, ...]:
        return tuple(self._numbers.setdefault(text, len(self._numbers)) for text in (pair[0], *pair[1]))

    def _add(self, name: str, category: str, split: str, rows: list[tuple], listed: Indices | None) -> None:
        pairs = np.array([row[:2] for row in rows], dtype=np.int32)
        accepted = tuple(tuple(dict.fromkeys(row[1:])) for row in rows)
        self._relations.append(Relation(name, category.lower(), split, pairs, accepted, listed))
