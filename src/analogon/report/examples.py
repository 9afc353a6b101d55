"""The example browser's data: a sample of each board's analogies, and what each system answered."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from analogon.data.sample import sample, spell_out
from analogon.report.answers import read_answers
from analogon.report.boards import SHOWN, Board, Entry, shown

ANALOGIES = 400  # of a board, at most
ANSWERS = 60_000  # over the whole page
BYTES = 4_000_000

_LONGEST = 600  # characters of a text


def has_examples(board: Board) -> bool:
    return bool(board.task.answer_columns and board.finished)


def examples_json(boards: Sequence[Board]) -> str:
    """Texts are listed once, and named by their place. An analogy is [relation, a, b, c, *accepted], and an answer
    [landed, rank, *texts] or null. A board's first `sampled` analogies are its sample."""
    chosen = {board: _entries(board) for board in boards if has_examples(board)}
    size = min(ANALOGIES, max(1, ANSWERS // max(1, sum(map(len, chosen.values())))))
    while True:
        texts: dict[str, int] = defaultdict(count().__next__)
        found = [_board(board, entries, size, texts) for board, entries in chosen.items()]
        clipped = [text if len(text) <= _LONGEST else f"{text[:_LONGEST]} […]" for text in texts]
        data = json.dumps({"boards": found, "texts": clipped}, ensure_ascii=False, separators=(",", ":"))
        data = data.replace("<", r"\u003c")  # it stands inside a script element
        if (excess := len(data.encode()) / BYTES) <= 1 or size == 1:
            return data
        size = max(1, int(0.8 * size / excess))


def _entries(board: Board) -> list[Entry]:
    """All that a heat map shows, and the systems of the first one on all their candidate sets."""
    each = [shown(entries) for entries in board.by_candidates.values()]
    names = {entry.name for entry in each[0]}
    others = [
        e for entries in board.by_candidates.values() for e in entries if e.finished and e.name in names
    ]
    return list(dict.fromkeys([*chain(*each), *others]))


def _board(board: Board, entries: Sequence[Entry], size: int, texts: dict[str, int]) -> dict[str, Any]:
    # A sample holds any smaller one of the same seed, so the generators were asked all of these.
    first, generated = entries[0], board.task.is_sampled
    asked = int(first.by_seed("n")[0]) if generated else len(board.analogies)
    drawn = sample(board.analogies, min(size, asked), first.cell.labels["seed"] if generated else 0)
    added = _failures(board, entries, drawn)[:size] if len(drawn) < asked else drawn[:0]
    spelled = [*spell_out(board.analogies, drawn), *spell_out(board.analogies, added)]
    answers = {entry: _answers(entry, np.concatenate([drawn, added]), texts) for entry in entries}
    landed, known = {each[0] for own in answers.values() for each in own if each}, [*texts]
    every = [entry for own in board.by_candidates.values() for entry in own]
    names = {entry.name for entry in entries} | {e.name for e in [e for e in every if not e.finished][:SHOWN]}
    return {
        "slug": board.slug,
        "name": f"{board.task.heading}: {board.place}",
        "ranks": bool(first.candidates),
        "asked": asked,
        "sampled": len(drawn),
        "seeds": any(len(entry.cells) > 1 for entry in entries),
        "systems": len({entry.name for entry in every}),
        "candidates": [*board.by_candidates],
        "relations": [relation.name for relation in board.analogies.relations],
        "places": sorted({known[place] for place in landed} - {"d"}),
        "analogies": [[texts[text] for text in (e.relation, e.a, e.b, e.c, *e.accepted)] for e in spelled],
        "entries": [
            {"system": entry.name, "label": entry.label, "candidates": entry.candidates}
            | {"file": entry.cell.file if entry.finished else None, "answers": answers.get(entry)}
            for entry in every
            if entry.name in names
        ],
    }


def _failures(board: Board, entries: Sequence[Entry], drawn: NDArray[np.int64]) -> NDArray[np.int64]:
    """A few more analogies, so that a system that fails in a relation has a failure there to show."""
    added, starts = drawn[:0], board.analogies.starts
    for entry in entries:
        answers = read_answers(entry.cell, ())
        wrong = answers["analogy"].filter(pc.not_equal(answers["landed"], "d")).to_numpy()
        relations = np.searchsorted(starts, wrong, "right")
        unseen = ~np.isin(relations, relations[np.isin(wrong, np.concatenate([drawn, added]))])
        added = np.union1d(added, wrong[unseen][np.unique(relations[unseen], return_index=True)[1]])
    return added


def _answers(entry: Entry, numbers: NDArray[np.int64], texts: dict[str, int]) -> list[list[int] | None]:
    columns = entry.cell.task.answer_columns
    table = read_answers(entry.cell, columns)
    table = table.take(pc.index_in(pa.array(numbers), table["analogy"].cast(pa.int64())))
    spelled = {name: table[name].cast(pa.string()).to_pylist() for name in ("landed", *columns)}
    ranks = table["rank"].to_pylist() if "rank" in table.column_names else [0] * len(table)
    return [
        landed and [texts[landed], rank or 0, *(texts[text] for text in own if text is not None)]
        for rank, landed, *own in zip(ranks, *spelled.values(), strict=True)
    ]
