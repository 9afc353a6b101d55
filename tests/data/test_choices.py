import csv
import io
import json
from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from set_files import FAULTS, saved

from analogon.data.choices import ChoiceSet
from analogon.data.named_choices import NAMES, content_digest, read_named_choices
from analogon.data.read import read_set
from analogon.data.read_choices import read_choices
from analogon.errors import AnalogonError
from analogon.notes import taking_notes
from analogon.stages.data import Data

SINGLE = [("foot:shoe", ["hand:ring", "hand:glove"], 1)]
PAIRED = [("foot:shoe", ["arm:leg", "hand:glove"], 1)]
RELBERT = {"stem": ["foot", "shoe"], "answer": 1, "choice": [["arm", "leg"], ["hand", "glove"]]}


def spelled(choices):
    def pair(texts):
        return ":".join(choices.texts[i] for i in texts)

    return [(pair(q.stem), list(map(pair, q.choices)), q.answer) for q in choices.questions]


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(("name", "size"), [("u2", 228), ("u4", 432), ("google-mc", 500), ("bats-mc", 1799)])
def test_a_named_set_is_its_test_file_by_default(public_data, name, size):
    with taking_notes() as notes:
        whole = read_named_choices(name)
    test = whole.select(None)
    rows = map(json.loads, (public_data / name / "test.jsonl").read_text().splitlines())
    expected = [(":".join(r["stem"]), list(map(":".join, r["choice"])), r["answer"]) for r in rows]
    assert spelled(test) == [expected[q.line - 1] for q in test.questions]
    assert sorted(q.line for q in test.questions) == list(range(1, size + 1))
    assert (notes, len(whole) - len(whole.select("validation"))) == ([], size)
    assert Counter(map(str, spelled(read_choices(public_data / name).select(None)))) == Counter(
        map(str, expected)
    )


def test_named_sets_have_the_categories_of_their_sources(public_data):
    assert {q.category for q in read_named_choices("google-mc").questions} == {"semantic", "syntactic"}
    relations = read_named_choices("bats-mc").select("test").analogies.relations
    assert list(Counter(r.category for r in relations).values()) == [10] * 4


def test_the_digest_needs_no_download_and_follows_an_edit(tmp_path, monkeypatch):
    monkeypatch.setenv("ANALOGON_DATA", str(tmp_path))
    before = list(map(content_digest, NAMES))
    saved(tmp_path, "u2/test.jsonl", lines(RELBERT))
    assert len({*before, content_digest("u2")}) == 5


def test_each_kind_of_set_points_to_its_own_command():
    with pytest.raises(AnalogonError, match="analogon choose u2"):
        Data.of("u2")
    with pytest.raises(AnalogonError, match="analogon choose"):
        read_set(FAULTS / "not-pairs/mcq.csv")
    with pytest.raises(AnalogonError, match="analogon retrieve"):
        read_named_choices("sats")
    with pytest.raises(AnalogonError, match="Did you mean 'bats-mc'"):
        content_digest("bats_mc")


def test_the_faulty_files_are_read_as_questions():
    assert spelled(read_choices(FAULTS / "not-pairs/mcq.csv")) == [
        ("cat:cats", ["dog:rock", "dog:dogs", "dog:mud", "dog:hen"], 1),
        ("dog:dogs", ["hen:hens", "hen:mud", "hen:rock", "hen:cat"], 0),
    ]
    assert spelled(read_choices(FAULTS / "not-pairs/foil.csv"))[0] == (
        "cat:cats",
        ["dog:dogs", "dog:rock"],
        0,
    )


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("x.jsonl", lines(RELBERT), PAIRED),
        ("x.json", json.dumps({"version": 2, "questions": [RELBERT]}), PAIRED),
        (
            "x.json",
            lines({"question": "foot:shoe", "options": {"B": "hand:glove", "A": "arm:leg"}, "key": "b"}),
            PAIRED,
        ),
        (
            "x.jsonl",
            lines({"a": "foot", "b": "shoe", "choices": RELBERT["choice"], "answer": ["hand", "glove"]}),
            PAIRED,
        ),
        ("x.tsv", "stem\tchoice\tanswer\n['foot', 'shoe']\t[['arm', 'leg'], ['hand', 'glove']]\t1\n", PAIRED),
        ("x.csv", "Index,Sentence,Options,Label\n0,foot : shoe,A. arm : leg B. hand : glove,B\n", PAIRED),
        (
            "x.csv",
            "q,A,B,C,answer\nfoot is to shoe as ___,arm is to leg,hand is to glove,,hand : glove\n",
            PAIRED,
        ),
        ("x.csv", "question,B,A,answer\nfoot:shoe::?,B) hand:glove,A) arm:leg,(B)\n", PAIRED),
        (
            "x.csv",
            "Quiz 1\n\nquestion;A;B;Correct answer\nfoot : shoe :: hand : ?;ring;glove;glove\n",
            SINGLE,
        ),
        ("x.csv", "a,b,c,option1,option2,answer\nfoot,shoe,hand,ring,glove,2\n", SINGLE),
        ("x.csv", "a,b,c,ending0,ending1,label\nfoot,shoe,hand,ring,glove,1\n", SINGLE),
        (
            "x.csv",
            "question,options,answer\nfoot is to shoe as hand is to what?,(1) ring; (2) glove,2\n",
            SINGLE,
        ),
        ("x.csv", "question,A,B,answer_text\np is to q as r is to,B,A,A\n", [("p:q", ["r:B", "r:A"], 1)]),
        (
            "x.csv",
            "q,A,B,answer\nI like it. is to I did. as Go. is to,No.,Went.,B\n",
            [("I like it.:I did.", ["Go.:No.", "Go.:Went."], 1)],
        ),
        (
            "x.jsonl",
            lines({"q": "p:q::r:", "answer": "s", "distractors": ["t", "u"]}),
            [("p:q", ["r:s", "r:t", "r:u"], 0)],
        ),
    ],
)
def test_questions_are_read_however_they_are_laid_out(tmp_path, name, content, expected):
    assert spelled(read_choices(saved(tmp_path, name, content))) == expected


def test_parquet_keeps_its_lists(tmp_path):
    pq.write_table(pa.Table.from_pylist([RELBERT]), tmp_path / "x.parquet")
    assert spelled(read_choices(tmp_path / "x.parquet")) == PAIRED


def test_other_columns_can_be_named_and_the_rest_are_noted(tmp_path):
    path = saved(tmp_path, "x.csv", "Frage,A,B,Lösung,Art,Quelle\nfoot:shoe::hand:?,ring,glove,B,Kleid,x\n")
    with taking_notes() as notes:
        read = read_choices(path, {"question": "Frage", "answer": "Lösung", "relation": "Art"})
    assert (spelled(read), read.questions[0].relation) == (SINGLE, "Kleid")
    assert notes == ["x.csv: not reading the column(s) quelle."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("not-pairs/quiz4.csv", None, "line 2: the question 'Rain feeds the river.' has no pair"),
        ("not-pairs/label.csv", None, "no column for the choices.*analogon retrieve"),
        ("not-pairs/hdr.tsv", None, "expected a header"),
        ("x.csv", "q,A,B,C,answer\np:q::r:?,s,t,u,1\n", "numbers from 0 or numbers from 1"),
        ("x.csv", "q,A,B,answer\np:q::r:?,B,A,A\n", "letters or texts"),
        ("x.csv", "q,A,B,answer\np:q::r:?,2,1,2\n", "texts or numbers from 1"),
        ("x.csv", "q,A,B,answer\np:q::r:?,s,t,A\np:q::r:?,s,t,C\n", "line 3: .* none of the 2 choices"),
        (
            "x.csv",
            "q,A,B,answer\np:q::r:?,s,t,0\np:q::r:?,s,t,2\n",
            "line 3: .* Other rows have numbers from 0",
        ),
        ("x.csv", "q,A,B,answer\np:q::r:?,s,t,\n", "none of the 2 choices"),
        ("x.csv", "q,A,B,answer\np:q::r:?,s,s,A\n", "right choice is there twice"),
        ("x.csv", "q,A,B,C,answer\np:q::r:?,s,,t,A\n", "no empty one"),
        ("x.csv", "q,A,B,D,answer\np:q::r:?,s,t,u,A\n", "do not count up"),
        ("x.csv", "q,A,B,answer\np:q,s,t,A\n", "each choice is a pair"),
        ("x.csv", "q,A,B,answer\np : q :: r : s,s,t,A\n", "has no pair"),
        ("x.csv", "q,A,B,answer\np is to as good as gold as r is to,s,t,A\n", "has no pair"),
        ("x.csv", "q,A,B,answer\nComplete: p is to q as r is to,s,t,A\n", "has no pair"),
        ("x.csv", "q,options,answer\np:q::r:?,A. Plan B. s B. t,A\n", "two or more choices"),
        ("x.csv", "q,options,answer\np:q::r:?,['s' 't'],A\n", "two or more choices"),
        ("x.csv", "q,A,B\np:q::r:?,s,t\n", "no column for the right answer"),
        ("x.csv", "q,A,B,answer,key\np:q::r:?,s,t,A,B\n", "both 'answer' and 'key'"),
        ("x.jsonl", lines(RELBERT, RELBERT | {"answer": 2}), "line 2: .* none of the 2 choices"),
        ("x.jsonl", lines(RELBERT | {"stem": ["p", "q", "r"]}), "each choice is one text"),
        ("x.jsonl", lines(RELBERT | {"split": "test"}, RELBERT), "line 2: this row has no split"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, name, content, message):
    with pytest.raises(AnalogonError, match=f"{name}.*{message}"):
        read_choices(saved(tmp_path, name, content))


TEXTS = (
    st.text(st.sampled_from("xyé語 ,;\"'"), min_size=2, max_size=6)
    .map(str.strip)
    .filter(lambda t: len(t) > 1)
)
QUESTIONS = st.tuples(
    st.lists(TEXTS, min_size=5, max_size=7, unique=True), st.integers(0, 1), st.sampled_from(["dev", "test"])
)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(QUESTIONS, min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_questions_survive_a_table_and_the_store(tmp_path_factory, questions, separator, by_letter):
    text, folder = io.StringIO(), tmp_path_factory.getbasetemp()
    table, expected = csv.writer(text, delimiter=separator), {}
    table.writerow(["split", "answer", "question", *"ABCD"])
    for line, ((a, b, c, *options), answer, split) in enumerate(questions, 2):
        table.writerow(
            [split, "AB"[answer] if by_letter else options[answer], f"{a} : {b} :: {c} : ?", *options]
        )
        expected[line] = (f"{a}:{b}", [f"{c}:{d}" for d in options], answer)
    read_choices(saved(folder, "questions.csv", text.getvalue())).save(folder)
    read = ChoiceSet.load(folder)
    assert dict(zip((q.line for q in read.questions), spelled(read), strict=True)) == expected
    assert len(set(read.texts)) == len(read.texts)
    right = [tuple(row) for r in read.analogies.relations for row in r.quadruples.tolist()]
    assert right == [(*q.stem, *q.choices[q.answer]) for q in read.questions]
    if tests := sum(split == "test" for *_, split in questions):
        assert len(read.select(None)) == tests
    else:
        with pytest.raises(AnalogonError, match="no test split"):
            read.select(None)


CELLS = st.sampled_from(
    [
        None,
        "",
        "p",
        "A",
        "1",
        0,
        True,
        "p : q",
        "p:q::r:?",
        "::",
        "p is to q as",
        "A. p B. q",
        "['p', 'q']",
        "['p']*2",
    ]
)
VALUES = st.recursive(
    CELLS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("AB"), inner)
)
HEADERS = [
    "stem choice answer prefix",
    "q A B label split",
    "a b c d foil",
    "a b answer distractors",
    "base x y",
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(HEADERS), st.lists(st.lists(CELLS | VALUES, min_size=5, max_size=5), max_size=2))
def test_any_records_are_read_or_refused(tmp_path_factory, header, rows):
    content = lines(*(dict(zip(header.split(), row, strict=False)) for row in rows))
    path = saved(tmp_path_factory.getbasetemp(), "any.jsonl", content)
    for reader in (read_choices, read_set):
        with suppress(AnalogonError):
            read = reader(path)
            assert len(read)
            assert all(read.texts)
