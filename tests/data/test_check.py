import pytest
from set_files import FAULTS

import analogon
from analogon.data.analogies import SetBuilder
from analogon.data.check import oddities


def said(**splits):
    builder = SetBuilder()
    for split, pairs in splits.items():
        builder.add_pairs(split, [(pair[0], list(pair[1:])) for pair in pairs.split()], split=split)
    return oddities(builder.build())


def test_a_clean_set_has_no_oddities():
    assert said(train="ab cd", test="ef gh") == []


@pytest.mark.parametrize(
    ("pairs", "line"),
    [
        ("aa bc de", "offset is zero: 1, such as 'a' : 'a' in test"),
        ("ab cd ab ef", "repeat an earlier one: 1, such as 'a' : 'b' in test"),
        ("ab bc de", "premises are removed: 1, such as 'b' : 'c' : 'a' : 'b' in test"),
        ("ab ac de", "two answers: 1, such as 'a' : 'c' in test"),
        ("ab cb de", "no PCS: 1, such as 'b' in test"),
        ("abc de", "several accepted answers: 1, such as 'b / c' in test"),
        ("ab cw", "more than one split: 1, such as 'w' in test and train"),
        ("ab cA", "may tie with it: 2, such as 'a' and 'A'"),
        ("ab c\ufffd", "earlier conversion: 1, such as '\ufffd'"),
    ],
)
def test_each_oddity_has_its_count_and_an_example(pairs, line):
    assert any(found.endswith(line) for found in said(train="wx yz", test=pairs))


@pytest.mark.parametrize(
    ("name", "line"), [("label.csv", "not reading 2 of 4 rows"), ("hash.txt", "1 comment(s)")]
)
def test_check_lists_what_reading_left_out(command, name, line):
    shown = command("check", FAULTS / "not-pairs" / name)
    assert line in shown
    assert "Nothing odd" not in shown


def test_check_gives_the_blind_ceiling_of_each_group(tmp_path):
    grid = tmp_path / "grid.csv"
    grid.write_text("base,past,gerund\ngo,went,going\nsee,saw,seeing\nrun,ran,running\n")
    assert analogon.check(grid)["blind_ceiling"].to_pylist() == [0.5, 1, 1]
