from math import isnan

import pyarrow as pa
import pytest

from analogon.report.formats import markdown
from analogon.report.results import CellFiles, Results
from analogon.report.tables import paper_tables
from analogon.tasks.consistency import Consistency
from analogon.tasks.retrieval import Retrieval

LABELS = {"dataset": "mine", "encoder": "E", "options": "", "seed": None}
OVERALL = {"split": "test", "level": "overall", "group": "all", "signature": "data:x"}


def retrieval(*rows, holes=()):
    labels = LABELS | {"solver": "S", "candidates": "neither", "saw_answer": False}
    cells = tuple(CellFiles(Retrieval, labels | hole, "test", None, None) for hole in holes)
    found = pa.Table.from_pylist([labels | OVERALL | {"coverage": 1.0} | row for row in rows])
    return paper_tables(Results("run", {Retrieval: found}, cells))[0]


def test_seeds_give_a_mean_and_a_spread():
    table = retrieval(*({"seed": seed, "top1": top1} for seed, top1 in enumerate([0.2, 0.4, 0.9])))
    (row,) = table.arrow().to_pylist()
    assert (row["neither"], row["neither_sd"]) == pytest.approx((0.5, 0.13**0.5))
    assert "0.5000 ± 0.3606" in markdown(table)


def test_a_result_that_two_sweeps_ask_for_is_not_two_seeds():
    assert "neither_sd" not in retrieval({"top1": 0.2}, {"top1": 0.2}).rows[0]


def test_a_failed_cell_is_a_hole_and_one_not_asked_for_is_blank():
    table = retrieval({"top1": 0.2}, {"solver": "T", "top1": 0.3}, holes=[{"candidates": "both"}])
    assert markdown(table).splitlines()[-2:] == [
        "| mine | test | E | S | 0.2000 | failed |",
        "| mine | test | E | T | 0.3000 |  |",
    ]


def test_a_failed_seed_is_not_averaged_away():
    assert isnan(retrieval({"seed": 0, "top1": 0.2}, holes=[{"seed": 1}]).rows[0]["neither"])


def test_marks_and_coverage_come_with_their_rows():
    table = retrieval(
        {"saw_answer": True, "top1": 0.9},
        {"solver": "T", "signature": "data:x|reduced:steps", "top1": 0.1, "coverage": 0.5},
    )
    assert [(row["solver"], row["coverage"]) for row in table.rows] == [("S†", 1), ("T‡", 0.5)]
    assert [note[0] for note in table.notes] == ["†", "‡"]


def test_a_category_may_have_the_name_of_a_column():
    groups = [("overall", "all", 0.6), ("category", "all", 0.5), ("category", "split", 0.7)]
    rows = [
        LABELS | OVERALL | {"level": level, "group": group, "pcs": pcs, "ocs": 0.0, "nearest_is_b": 0.0}
        for level, group, pcs in groups
    ]
    (row,) = paper_tables(Results("run", {Consistency: pa.Table.from_pylist(rows)}))[0].rows
    assert (row["split"], row["all"], row["all (category)"], row["split (category)"]) == (
        "test",
        0.6,
        0.5,
        0.7,
    )
