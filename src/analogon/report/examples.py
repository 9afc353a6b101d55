"""The example browser's data: a sample of each board's analogies, and what each system answered."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from analogon.data.sample import sample, spell_out
from analogon.report.answers import read_answers
from analogon.report.boards import Board, Entry, shown

ANALOGIES = 400  # of a board, at most
ANSWERS = 60_000  # over the whole page
BYTES = 4_000_000

_LONGEST = 600  # characters of a text


def examples_json(boards: Sequence[Board]) -> str:
    """Texts are listed once, and named by their place. An answer is [landed, rank, *texts], or null."""
    chosen = {board: _entries(board) for board in boards if board.task.answer_columns and board.finished}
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
    """The systems that the first leaderboard shows, or that lead another, on all their candidate sets."""
    first, *others = [shown(entries) for entries in board.by_candidates.values()]
    names = [entry.name for entry in (*first, *(entry for entries in others for entry in entries[:5]))]
    every = [entry for entries in board.by_candidates.values() for entry in entries if entry.finished]
    return sorted((e for e in every if e.name in names), key=lambda entry: names.index(entry.name))


def _board(board: Board, entries: Sequence[Entry], size: int, texts: dict[str, int]) -> dict[str, Any]:
    # A sample holds any smaller one of the same seed, so the generators were asked all of these.
    first, generated = entries[0], board.task.is_sampled
    asked = int(first.by_seed("n")[0]) if generated else len(board.analogies)
    numbers = sample(board.analogies, min(size, asked), first.cell.labels["seed"] if generated else 0)
    return {
        "name": f"{board.task.heading}: {board.place}",
        "ranks": bool(first.candidates),
        "asked": asked,
        "seeds": any(len(entry.cells) > 1 for entry in entries),
        "systems": len({entry.name for entry in board.finished}),
        "analogies": [
            [texts[text] for text in (each.relation, each.a, each.b, each.c, *each.accepted)]
            for each in spell_out(board.analogies, numbers)
        ],
        "entries": [
            {
                "system": entry.name,
                "label": entry.label,
                "candidates": entry.candidates,
                "answers": _answers(entry, numbers, texts),
            }
            for entry in entries
        ],
    }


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
