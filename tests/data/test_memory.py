import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import NOUNS
from hypothesis import given, settings
from hypothesis import strategies as st

import analogon
from analogon import AnalogonError
from analogon.data import memory
from analogon.stages.data import Data

PAIRS = [(f"the {noun} sees a {thing}", f"the {noun} saw a {thing}") for noun, thing in NOUNS]
COLUMNS = dict(zip("ab", map(list, zip(*PAIRS, strict=True)), strict=True))
FORMS = {
    "pairs": PAIRS,
    "an iterator": zip(*COLUMNS.values(), strict=True),
    "an array": np.array(PAIRS),
    "quadruples": [(*one, *other) for one in PAIRS for other in PAIRS if one != other],
    "records": [{"a": a, "b": b} for a, b in PAIRS],
    "relations": {"tense": PAIRS},
    "columns": COLUMNS,
    "a frame": pd.DataFrame(COLUMNS, index=list("vwxyz")),
    "a frame with no names": pd.DataFrame(PAIRS),
    "arrow": pa.table(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_set_in_memory_scores_as_its_file_does(form, pair_folder, vector_file):
    held, filed = (
        analogon.retrieve(each, vector_file, candidates="premises", per_analogy=True)
        for each in (FORMS[form], pair_folder / "sees.tsv")
    )
    assert held.select([*"abcd", "rank", "top2"]) == filed.select([*"abcd", "rank", "top2"])
    assert held["dataset"][0].as_py() == "memory"


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(*[st.text("ab#\"',;\t é", min_size=1).map("x {} y".format)] * 2), min_size=2, max_size=5
    )
)
def test_pairs_in_memory_are_read_as_they_are(pairs):
    with memory.named([("a", "b"), *pairs]) as (_, path):
        read = Data.of(path).read()
    assert [tuple(read.texts[text] for text in pair) for pair in read.relations[0].pairs] == [
        ("a", "b"),
        *pairs,
    ]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([("x", "y", "z")], "row 1 has 3 term"),
        (["ab", "cd"], "row 1 has 1 term"),
        ([("x", "y"), ("z", None)], "^The set in memory, row 2: 'b' is empty"),
        ([], "^The set in memory is empty"),
        (7, "Cannot read the set in memory"),
    ],
)
def test_a_bad_set_in_memory_is_refused(dataset, message):
    with pytest.raises(AnalogonError, match=message):
        analogon.check(dataset)
