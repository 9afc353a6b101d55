"""A cell's stored answers, analogy by analogy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.evaluation.comparisons import Hits
from analogon.report.boards import Entry
from analogon.report.results import CellFiles

_MISSES = {"refused": "refused", "truncated": "cut off", "copy_a": "a", "copy_b": "b", "copy_c": "c"}


class Record(NamedTuple):
    hits: Hits
    landings: dict[str, float]  # the share of the counted answers that landed in each place
    control: Hits  # under the wrong pair


def read_answers(cell: CellFiles, columns: Sequence[str]) -> pa.Table:
    """`analogy`, `landed`, any `rank`, and these columns of text.

    A task that stores no `landed` marks its hits in a column that has the name of its score, or in `correct`.
    """
    assert cell.answers
    # A ranking has few texts, each many times.
    coded = ["landed", *set(columns) - {"wrong_pair"}] if "candidates" in cell.labels else None
    file = pq.ParquetFile(cell.answers, read_dictionary=coded)
    stored, flags = file.schema_arrow.names, {}
    if "landed" not in stored:
        hit = cell.task.ranked_by[0] if cell.task.ranked_by[0] in stored else "correct"
        flags = {hit: "d"} | {name: place for name, place in _MISSES.items() if name in stored}
    wanted = {"analogy", "landed", "rank", *flags, *columns}
    table = file.read([name for name in stored if name in wanted], use_threads=False)
    if not flags:
        return table
    places = np.select([table[name].to_numpy().astype(bool) for name in flags], range(len(flags)), len(flags))
    return table.append_column("landed", pa.DictionaryArray.from_arrays(places, [*flags.values(), "other"]))


def record_of(entry: Entry) -> Record:
    assert entry.cell.analogies
    right, asked = np.zeros(
        (2, 2, len(entry.cell.analogies)), np.float32
    )  # each: real, and under the wrong pair
    landings: Counter[str] = Counter()
    for cell in entry.cells:
        answers = read_answers(cell, ["wrong_pair"])
        landed = answers["landed"].combine_chunks()
        numbers, places = answers["analogy"].to_numpy(), landed.indices.to_numpy()
        names = np.array(landed.dictionary.to_pylist())
        counted = ((names != "unknown word") | (cell.signature.get("oov") != "skip"))[places]
        counted &= True if entry.counted is None else entry.counted[numbers]
        right[0, numbers] += (names == "d")[places]
        asked[0, numbers] += counted
        if "wrong_pair" in answers.column_names:
            right[1, numbers] += answers["wrong_pair"].fill_null(False).to_numpy()
            asked[1, numbers] += answers["wrong_pair"].is_valid().to_numpy() & counted
        totals = np.bincount(places[counted], minlength=len(names))
        landings.update(dict(zip(names.tolist(), totals.tolist(), strict=True)))
    share, control = np.divide(right, asked, out=np.full_like(right, np.nan), where=asked > 0)
    shares = {name: count / landings.total() for name, count in landings.items() if count}
    hits = Hits(share, entry.by_seed(entry.cell.task.ranked_by[0]))
    return Record(hits, shares, Hits(control, entry.by_seed("wrong_pair")))
