"""A cell's stored answers, analogy by analogy."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.evaluation.comparisons import Hits
from analogon.report.boards import Entry
from analogon.report.results import CellFiles

_COPIES = {"copy_a": "a", "copy_b": "b", "copy_c": "c"}


def read_answers(cell: CellFiles, columns: Sequence[str]) -> pa.Table:
    """`analogy`, `landed`, any `rank`, and these columns of text.

    A task that stores no `landed` marks its hits in a column that has the name of its score, or in `correct`.
    """
    assert cell.answers
    # A ranking has few texts, each many times.
    coded = ["landed", *columns] if "candidates" in cell.labels else None
    file = pq.ParquetFile(cell.answers, read_dictionary=coded)
    stored, flags = file.schema_arrow.names, {}
    if "landed" not in stored:
        hit = cell.task.ranked_by[0] if cell.task.ranked_by[0] in stored else "correct"
        flags = {hit: "d"} | {name: place for name, place in _COPIES.items() if name in stored}
    wanted = {"analogy", "landed", "rank", *flags, *columns}
    table = file.read([name for name in stored if name in wanted], use_threads=False)
    if not flags:
        return table
    places = np.select([table[name].to_numpy().astype(bool) for name in flags], range(len(flags)), len(flags))
    return table.append_column("landed", pa.DictionaryArray.from_arrays(places, [*flags.values(), "other"]))


def record_of(entry: Entry) -> tuple[Hits, dict[str, float]]:
    """An entry's hits, and the share of its counted answers that landed in each place."""
    assert entry.cell.analogies
    right, asked = np.zeros((2, len(entry.cell.analogies)), np.float32)
    landings: Counter[str] = Counter()
    for cell in entry.cells:
        answers = read_answers(cell, ())
        landed = answers["landed"].combine_chunks()
        numbers, places = answers["analogy"].to_numpy(), landed.indices.to_numpy()
        names = np.array(landed.dictionary.to_pylist())
        counted = (names != "unknown word") | (cell.signature.get("oov") != "skip")
        right[numbers] += (names == "d")[places]
        asked[numbers] += counted[places]
        totals = np.bincount(places, minlength=len(names)) * counted
        landings.update(dict(zip(names.tolist(), totals.tolist(), strict=True)))
    share = np.divide(right, asked, out=np.full_like(right, np.nan), where=asked > 0)
    shares = {name: count / landings.total() for name, count in landings.items() if count}
    return Hits(share, entry.by_seed(entry.cell.task.ranked_by[0])), shares
