"""Any two results, side by side: whether they are alike, how far they differ, and on which analogies."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from analogon.data.analogies import AnalogySet
from analogon.data.sample import spell_out
from analogon.digests import fingerprint
from analogon.evaluation.comparisons import LEVEL, Design, Hits, by_relation, compare, holm
from analogon.evaluation.retrieval.outcomes import CANDIDATE_SETS
from analogon.report.answers import read_answers, record_of
from analogon.report.boards import Board, Entry, notes_on
from analogon.report.published import asked_in
from analogon.report.tables import SEEDS_NOTE, Row

_TEXTS = ("kind", "dataset", "split", "options", "candidates", "system", "other")
_CHANGED = (
    dict.fromkeys(_TEXTS, "string") | {"analogy": "int64"} | dict.fromkeys(("relation", *"abcd"), "string")
)
_CHANGED |= {"first": "double", "second": "double", "first_answer": "string", "second_answer": "string"}


@dataclass(frozen=True, eq=False)
class Side:
    board: Board
    entry: Entry

    def __str__(self) -> str:
        return f"{self.entry.name} ({', '.join(filter(None, [self.board.place, self.entry.candidates]))})"

    @property
    def place(self) -> Row:
        board = self.board
        labels = {"kind": board.task.name, "dataset": board.dataset, "split": board.split}
        return labels | {"options": board.options, "candidates": self.entry.candidates}

    @cached_property
    def hits(self) -> Hits:
        return record_of(self.entry).hits

    @property
    def signature(self) -> dict[str, str]:
        """Where its seeds differ in a part, that has all their values."""
        versions = [row["signature"].rpartition("|version:")[2] for row in self.entry.rows["overall", "all"]]
        every = [*(cell.signature for cell in self.entry.cells), *({"version": each} for each in versions)]
        parts = dict.fromkeys(part for each in every for part in each)
        return {part: "+".join(sorted({str(each[part]) for each in every if part in each})) for part in parts}

    def answers(self, numbers: NDArray) -> list[str | None]:
        """Each from the first seed that was asked it."""
        column, found = self.board.task.answer_columns[0], dict[int, str | None]()
        for cell in reversed(self.entry.cells):
            table = read_answers(cell, [column])
            table = table.filter(np.isin(table["analogy"].to_numpy(), numbers))
            found |= dict(zip(table["analogy"].to_pylist(), table[column].to_pylist(), strict=True))
        return [found.get(number) for number in numbers.tolist()]


@dataclass(frozen=True, eq=False)
class Couple:
    first: Side
    second: Side

    def __str__(self) -> str:
        return f"{self.first} with {self.second}"

    @property
    def distance(self) -> tuple[bool, ...]:
        """Which labels of their places differ, the weightiest first."""
        one, other = self.first.place, self.second.place
        differ = {label: one[label] != other[label] for label in one}
        return differ["kind"] or differ["candidates"], differ["dataset"], differ["split"], differ["options"]

    @cached_property
    def unlike(self) -> str:
        """Why no test may set them side by side, if that is so."""
        first, second = sides = self.first.entry, self.second.entry
        if first.cell.task is not second.cell.task:
            return (
                f"one is {first.cell.task.heading.lower()} and the other {second.cell.task.heading.lower()}"
            )
        if first.candidates != second.candidates:
            return "they had other candidate sets"
        if not (first.finished and second.finished):
            return f"the {'second' if first.finished else 'first'} did not finish"
        if _questions(self.first.board.analogies) != _questions(self.second.board.analogies):
            return f"they were asked other analogies ({self._told('data', 'split')})"
        one, other = first.cell.like, second.cell.like
        if one.case != other.case:
            return f"their rules for case differ ({one.case} against {other.case})"
        if not np.array_equal(np.isnan(self.first.hits.share), np.isnan(self.second.hits.share)):
            counts = " against ".join(f"{entry.mean('n'):,.0f}" for entry in sides)
            fix = "the same sample and seeds" if first.cell.task.is_sampled else "oov: miss"
            return f"other analogies count for each ({counts}). Run both with {fix}"
        if one.digest != other.digest:
            pools = f"{one.pool:,} against {other.pool:,}"
            return f"they chose among other candidates ({pools}). Run both with vocabulary: set"
        if first.candidates and CANDIDATE_SETS[first.candidates][1]:
            made = {(entry.cell.signature.get("distractors"), entry.mean("pool_size")) for entry in sides}
            if len(made) > 1:
                return f"they had other distractors ({self._told('distractors', 'version')})"
        return ""

    @property
    def labels(self) -> Row:
        return self.first.place | {"system": self.first.entry.name, "other": self.second.entry.name}

    @cached_property
    def differences(self) -> dict[str, str]:
        """In their signatures, by part."""
        one, other = self.first.signature, self.second.signature
        parts = [part for part in one | other if one.get(part) != other.get(part)]
        return {part: f"{part}: {one.get(part, 'none')} against {other.get(part, 'none')}" for part in parts}

    @cached_property
    def gaps(self) -> NDArray:
        return np.nan_to_num(self.first.hits.share - self.second.hits.share)

    def rows(self) -> Iterator[Row]:
        """The overall row, whose p is not corrected yet, and then the relations', corrected among themselves."""
        board, sides = self.first.board, (self.first, self.second)
        design, starts = Design.of(board.analogies), board.analogies.starts
        names = [[relation.name for relation in side.board.analogies.relations] for side in sides]

        def row(level: str, groups: Sequence[str], gaps: NDArray) -> Row:
            first, second = (s.entry.mean(board.score, level, g) for s, g in zip(sides, groups, strict=True))
            found: Row = {"against": "second", "level": level, "group": groups[0], "score": board.score}
            found |= {
                "first": first,
                "second": second,
                "won": int((gaps > 0).sum()),
                "lost": int((gaps < 0).sum()),
            }
            return self.labels | found

        overall = compare(design, self.first.hits, self.second.hits, board.task.is_sampled)
        assert overall
        yield row("overall", ["all", "all"], self.gaps) | asdict(overall)
        hits = [
            [replace(side.hits, by_seed=side.entry.by_seed(board.score, "relation", name)) for name in own]
            for side, own in zip(sides, names, strict=True)
        ]
        yield from _corrected(
            [
                row("relation", [own[at] for own in names], self.gaps[starts[at] : starts[at + 1]])
                | asdict(gap)
                for at, gap in by_relation(design, *hits).items()
            ]
        )

    def changed(self, numbers: NDArray) -> list[Row]:
        """The analogies with these ascending numbers."""
        sides = {"first": self.first, "second": self.second}
        columns = {name: side.hits.share[numbers].tolist() for name, side in sides.items()}
        columns |= {f"{name}_answer": side.answers(numbers) for name, side in sides.items()}
        return [
            self.labels
            | {"analogy": int(numbers[at]), "relation": each.relation}
            | {"a": each.a, "b": each.b, "c": each.c, "d": each.accepted[0]}
            | {name: column[at] for name, column in columns.items()}
            for at, each in enumerate(spell_out(self.first.board.analogies, numbers))
        ]

    def _told(self, *parts: str) -> str:
        return "; ".join(filter(None, map(self.differences.get, parts))) or "their signatures do not show it"


@dataclass(frozen=True)
class Comparison:
    couples: Sequence[Couple]
    notes: Sequence[str]  # on what was left out

    @cached_property
    def tested(self) -> list[list[Row]]:
        """Each couple's rows. The overall ones are corrected among themselves."""
        found = [list(couple.rows()) for couple in self.couples]
        overall = _corrected([rows[0] for rows in found])
        return [[first, *rows[1:]] for first, rows in zip(overall, found, strict=True)]

    @property
    def rows(self) -> pa.Table:
        rows = []
        for couple, own in zip(self.couples, self.tested, strict=True):
            notes = "\n".join([*notes_of([couple]), *self.notes])
            rows += [row | {"differs": "\n".join(couple.differences.values()), "notes": notes} for row in own]
        return pa.Table.from_pylist(sorted(rows, key=lambda row: row["level"] != "overall"))

    def changed(self) -> pa.Table:
        schema = pa.schema(_CHANGED)
        rows = (couple.changed(np.flatnonzero(couple.gaps)) for couple in self.couples)
        return pa.concat_tables(pa.Table.from_pylist(own, schema) for own in rows)


def notes_of(couples: Sequence[Couple]) -> list[str]:
    entries = [side.entry for couple in couples for side in (couple.first, couple.second)]
    return [note for note in notes_on(entries) if note != SEEDS_NOTE]


def _corrected(rows: list[Row]) -> list[Row]:
    corrected = holm([row["p"] for row in rows])
    return [row | {"p_holm": p, "real": p < LEVEL} for row, p in zip(rows, corrected, strict=True)]


@lru_cache(16)
def _questions(analogies: AnalogySet) -> str:
    """A digest of what is asked, in its order. Names of files and relations are left out."""
    return fingerprint(asked_in(analogies))
