import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from set_files import FAULTS, read, saved

from analogon.data.read import read_lines, read_set
from analogon.data.tables import read_columns
from analogon.errors import AnalogonError

PAIRS = [["cat", "cats"], ["dog", "dogs"]]
OBJECTS = [{"a": a, "b": b} for a, b in PAIRS]


@pytest.mark.parametrize(
    ("name", "relation", "rows"),
    [
        ("colon.txt", "colon", ["cat:cats:dog:dogs", "dog:dogs:hen:hens"]),
        ("io.json", "io", ["cat:cats", "dog:dogs"]),
        ("lep2.txt", "lep2", ["I sing .:I sang .:I run .:I ran .", "We eat .:We ate .:We sit .:We sat ."]),
        ("rel.json", "plural", ["cat:cats", "dog:dogs"]),
        ("se.txt", "se", ["cat:kitten", "dog:puppy"]),
    ],
)
def test_other_projects_formats_are_read(name, relation, rows):
    assert read(FAULTS / "other-formats" / name) == (rows, "")
    assert read_set(FAULTS / "other-formats" / name).relations[0].name == relation


WORDS = st.from_regex(r"[g-wé]{3,6}q( [g-wé]{3,6}){0,2}", fullmatch=True)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(WORDS, WORDS, WORDS, WORDS), min_size=2, max_size=4),
    st.sampled_from(
        [
            *("{}:{}", '"{}:{}"', "{} : {}", "{}: {}", "{}：{}", "{} -> {}", "{}→{}", "{} => {}", "{} | {}"),
            *(
                "{}:{}::{}:{}",
                "{} : {} :: {} : {}",
                "{}\t:\t{}\t::\t{}\t:\t{}",
                "{} : {} = {} : {}",
                "{}|{}|{}|{}",
            ),
            *("{} : {} :: {} : x => x = {}", "{} : {} :: {} : ? => {}", "{} is to {} as {} is to {}."),
        ]
    ),
)
def test_what_is_written_in_a_notation_comes_back(tmp_path_factory, rows, form):
    rows = [row[: form.count("{}")] for row in [("cat", "cats", "dog", "dogs"), *rows]]
    path = saved(tmp_path_factory.getbasetemp(), "notation.txt", "\n".join(form.format(*row) for row in rows))
    assert read(path)[0] == [":".join(row) for row in rows]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (
            "It is 10:30, he said. : It was 10:30. :: Go. : Went.\n",
            ("It is 10:30, he said.", "It was 10:30."),
        ),
        ("Well, yes. : No. :: Well, go. : Stay.\n", ("Well, yes.", "No.")),
        ("Note: go\tNote -> went\nNote: see\tNote -> saw\n", ("Note: go", "Note -> went")),
        ("Note: go,went\nNote: see,saw\n", ("Note: go", "went")),
        (":smile: happy\n:cry: sad\n", (":smile:", "happy")),
        ("std::map map\nstd::set set\n", ("std::map", "map")),
        ("a : b\tc :: d : e\nf : g\th :: i : j\n", ("a : b", "c :: d : e")),
        ("| a | b |\n|---|---|\n| hot dog | hot dogs |\n| ox | oxen |\n", ("hot dog", "hot dogs")),
        ('{"x": 1}\tx is one\n{"y": 2}\ty is two\n', ('{"x": 1}', "x is one")),
    ],
)
def test_a_mark_within_a_text_does_not_cut_it(tmp_path, content, first):
    assert read_set(saved(tmp_path, "x.txt", content)).texts[:2] == first


@pytest.mark.parametrize(
    "value",
    [
        PAIRS,
        [["a", "b"], *PAIRS],
        dict(PAIRS),
        {"pairs": PAIRS},
        {"version": 1, "data": OBJECTS},
        {"a": ["cat", "dog"], "b": ["cats", "dogs"]},
        {"a": {"0": "cat", "1": "dog"}, "b": {"0": "cats", "1": "dogs"}},
        {"columns": ["b", "a"], "index": [0, 1], "data": [pair[::-1] for pair in PAIRS]},
        [{"id": 1, "source": a, "target": b} for a, b in PAIRS],
        {
            "prompt_templates": ["{} is"],
            "properties": {"x": 1},
            "samples": [{"head": a, "tail": b} for a, b in PAIRS],
        },
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_pairs_are_found_in_any_shape_of_json(tmp_path, value, indent):
    path = saved(tmp_path, "x.json", json.dumps(value, indent=indent))
    assert read(path)[0] == ["cat:cats", "dog:dogs"]
    assert read_set(path).relations[0].name == "x"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"one": PAIRS, "two": OBJECTS}, [("one", "", 2), ("two", "", 2)]),
        (
            [{"name": "one", "samples": OBJECTS}, {"relation": "two", "pairs": PAIRS}],
            [("one", "", 2), ("two", "", 2)],
        ),
        ({"train": {"one": PAIRS}, "test": {"two": PAIRS}}, [("one", "train", 2), ("two", "test", 2)]),
        ([PAIRS, PAIRS[::-1], PAIRS], [("x", "", 3)]),
    ],
)
def test_json_keys_name_relations_and_splits(tmp_path, value, expected):
    relations = read_set(saved(tmp_path, "x.json", json.dumps(value))).relations
    assert [(r.name, r.split, len(r)) for r in relations] == expected


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("x.csv", "Output,Input\nq,p\ns,r\n", "p:q r:s"),
        ("x.tsv", "word1\tword2\tword3\tword4\np\tq\tr\ts\n", "p:q:r:s"),
        ("x.csv", "Title\n\ninput,output,note\np,q,x\nr,s,y\n", "p:q r:s"),
        ("x.txt", ": opposites\ninput output\nup down\n", "input:output up:down"),
        ("x.csv", "a,a*,b,b*\np,q,r,s\n", "p:q:r:s"),
        ("x.txt", "up down\ninput output\n", "up:down input:output"),
        ("x.txt", "input output head tail\np q r s\n", "input:output:head:tail p:q:r:s"),
        ("x.txt", '{"a": "p", "b": "q"}\n{"a": "r", "b": "s"}\n', "p:q r:s"),
    ],
)
def test_customary_names_are_a_header_only_in_the_first_row(tmp_path, name, content, rows):
    assert read(saved(tmp_path, name, content))[0] == rows.split()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "p", "q", "a", "b", "# x", "test"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["a", "b", "name", "data", "label", "split", "columns", ""]), inner)
    ),
    max_leaves=20,
)
SCRAPS = st.lists(st.sampled_from([*'ab1#:|,;"\t\n\n  ', "//", "::", "->", "label", "cat"]), max_size=30)


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(
    st.tuples(st.just("any.json"), JSON.map(json.dumps)) | st.tuples(st.just("any.txt"), SCRAPS.map("".join)),
    st.sampled_from([None, None, {"a": "1", "b": "2"}, {"a": "cat", "b": "2"}]),
)
def test_any_file_is_read_or_refused(tmp_path_factory, file, columns):
    with suppress(AnalogonError):
        analogies = read_set(saved(tmp_path_factory.getbasetemp(), *file), columns)
        assert len(analogies) > 0
        assert all(text and text == text.strip() for text in analogies.texts)


def test_a_phrase_among_the_answers_does_not_hide_the_word(command):
    folder = FAULTS / "slashes"
    row = command("retrieve", folder / "phrase.tsv", "--encoder", folder / "v.txt", "--json")[0]
    assert (row["n"], row["skipped"], row["top1"]) == (6, 0, 1.0)


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        *(("hot dogs/dogs", 2), ("New York / Big Apple", 2), ("ice cream/gelato/frozen custard", 3)),
        *(("km/h limit", 1), ("black and/or white", 1), ("Ask him/her.", 1), ("会议在周一/周二举行。", 1)),
    ],
)
def test_slashes_beside_phrases(tmp_path, answer, count):
    analogies = read_set(saved(tmp_path, "x.tsv", f"cat\tcats\ndog\t{answer}\n"))
    assert len(analogies.relations[0].accepted[1]) == count


def test_a_sentence_without_spaces_is_not_cut_at_its_slash():
    assert read(FAULTS / "other-scripts/slash.csv")[0][0] == "会议在周一/周二举行。:会议不在周一/周二举行。"


def test_sets_and_lines_are_in_nfc_but_other_tables_are_as_written(tmp_path):
    path = saved(tmp_path, "x.jsonl", '{"a": "e\u0301", "b": ["x", "n\u0303"]}\n{"a": "\xe9", "b": "x"}')
    assert read_set(path).texts == ("\xe9", "x", "\xf1")
    assert read_columns(path, ["a"]).columns["a"] == ["e\u0301", "\xe9"]
    assert read_lines(saved(tmp_path, "x.txt", "e\u0301\n")) == ["\xe9"]


def test_a_linked_folder_is_read(tmp_path):
    saved(tmp_path, "elsewhere/two.txt", "p q\nr s\n")
    saved(tmp_path, "set/one.txt", "p q\nr s\n")
    (tmp_path / "set/nouns").symlink_to(tmp_path / "elsewhere")
    assert [(r.name, r.category) for r in read_set(tmp_path / "set").relations] == [
        ("two", "nouns"),
        ("one", ""),
    ]
