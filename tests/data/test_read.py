import csv
import datetime
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analogon.data import limits
from analogon.data.read import read_lines, read_set
from analogon.data.tables import read_columns
from analogon.errors import AnalogonError
from analogon.notes import taking_notes

PAIRS = [("NA", "null"), ("007", 'He said "no"; twice, too.'), ("東京 は", "a\xa0b/c d")]


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def pairs(analogies, relation=0):
    return [(analogies.texts[a], analogies.texts[b]) for a, b in analogies.relations[relation].pairs]


def labels(analogies):
    return [(r.name, r.category, r.split, len(r)) for r in analogies.relations]


HEADED = [("a", "b"), *PAIRS]
SAVINGS = {
    "plain.tsv": "".join(f"{a}\t{b}\n" for a, b in PAIRS),
    "padded.txt": "\n".join(f" {a} \t {b} \t\n" for a, b in PAIRS),
    "quoted.tsv": delimited(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "headerless.csv": delimited(PAIRS),
    "headerless-semicolons.csv": delimited(PAIRS, delimiter=";"),
    "bom.CSV": delimited(HEADED).encode("utf-8-sig"),
    "unicode.txt": delimited(HEADED, delimiter="\t").encode("utf-16"),
    "mac.csv": delimited(HEADED, lineterminator="\r"),
    "declared.csv": "sep=|\r\n" + delimited(HEADED, delimiter="|"),
    "title.csv": delimited([("Pairs, 2024", ""), ("", ""), *HEADED, ("", "")], delimiter=";"),
    "reordered.csv": delimited([("", " B ", "Note", "A"), *((1, b, "x", a) for a, b in PAIRS)]),
    "joined.csv": delimited([*HEADED[:2], HEADED[0], *HEADED[2:]]),
    "lines.jsonl": "\n\n".join(json.dumps({"B": b, "a": a}) for a, b in PAIRS),
    "array.json": json.dumps([{"a": a, "b": b} for a, b in PAIRS], indent=1),
    "table.parquet": parquet(b=[b for _, b in PAIRS], A=[a for a, _ in PAIRS]),
    "book.xlsx": workbook(notes=[["Read me"]], data=[["Title"], [], *((None, *row) for row in HEADED)]),
    "headerless.xlsx": workbook(data=PAIRS),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, name):
    analogies = read_set(saved(tmp_path, name, SAVINGS[name]))
    assert pairs(analogies) == PAIRS
    assert labels(analogies) == [(name.partition(".")[0], "", "", 6)]


TEXTS = (
    st.text(st.sampled_from("xyé語 ,;\"'\\:#\n\u2028"), min_size=1, max_size=8).map(str.strip).filter(bool)
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(TEXTS, TEXTS), min_size=2, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows, delimiter, quoting):
    content = delimited([("a", "b"), *rows], delimiter=delimiter, quoting=quoting)
    assert pairs(read_set(saved(tmp_path_factory.getbasetemp(), "any.csv", content))) == rows


def test_quotes_are_text_in_a_tsv_that_does_not_quote(tmp_path):
    rows = [('"Go," she said.', "She said to go."), ('"Open', "x y"), ("x y", 'shut"')]
    assert pairs(read_set(saved(tmp_path, "x.tsv", "".join(f"{a}\t{b}\n" for a, b in rows)))) == rows


def test_numbers_keep_their_spelling(tmp_path):
    lines = saved(tmp_path, "x.jsonl", '{"a": 1.50, "b": 1e3}\n{"a": 7, "b": "x"}')
    assert pairs(read_set(lines)) == [("1.50", "1e3"), ("7", "x")]
    book = saved(tmp_path, "x.xlsx", workbook(data=[("a", "b"), (7, "seven"), (0.5, "half")]))
    assert pairs(read_set(book)) == [("7", "seven"), ("0.5", "half")]


def test_sections_ask_only_their_listed_questions(tmp_path):
    content = "p q r s\n: nouns: SI/PL\np q r s\nr\ts  t u\n\n:verbs\n:) :( up down\n"
    analogies = read_set(saved(tmp_path, "x.txt", content))
    assert labels(analogies) == [("x", "", "", 1), ("nouns: SI/PL", "", "", 2), ("verbs", "", "", 1)]
    assert [analogies.texts[i] for i in analogies.relations[1].quadruples.ravel()] == list("pqrsrstu")


def test_columns_label_relations_of_different_sizes(tmp_path):
    rows = (
        [("r", "Lex", "dev", "", "")] * 3 + [("r", "lex", "TEST", "", "")] * 2 + [("q", "", "test", "c", "d")]
    )
    header = ("a", "b", "relation", "category", "split", "c", "d")
    content = delimited([header, *((f"a{i}", f"b{i}", *row) for i, row in enumerate(rows))])
    assert labels(read_set(saved(tmp_path, "x.csv", content))) == [
        ("r (validation)", "lex", "validation", 6),
        ("r (test)", "lex", "test", 2),
        ("q", "", "test", 1),
    ]


@pytest.mark.parametrize(
    ("a", "b", "accepted"),
    [
        ("cat", "feline/pet//animal/", ["feline", "pet", "animal"]),
        ("cat", "猫/ねこ", ["猫", "ねこ"]),
        ("band", ["AC/DC", "Queen"], ["AC/DC", "Queen"]),
        *(("x", whole, [whole]) for whole in ("N/A", "km/h", "24/7", "/", "http://ab.cd/ef", "a cat/dog")),
        ("a whole sentence", "and/or", ["and/or"]),
    ],
)
def test_slashes_separate_answers_only_between_words(tmp_path, a, b, accepted):
    analogies = read_set(saved(tmp_path, "x.json", json.dumps([{"a": a, "b": b}] * 2)))
    assert [analogies.texts[i] for i in analogies.relations[0].accepted[0]] == accepted
    assert pairs(analogies)[0] == (a, accepted[0])


def test_what_is_not_read_is_named(tmp_path):
    saved(tmp_path, "one.csv", "Title\na,b,relaton\np,q,r\ns,t,r\n")
    saved(tmp_path, "two.csv", "p,q\ns,t\n")
    saved(tmp_path, "three.docx", "")
    with taking_notes() as notes:
        read_set(tmp_path)
    said = "\n".join(notes)
    assert str(tmp_path) not in said
    assert all(part in said for part in ("read as a title", "relaton", "read as data", "three.docx"))


def test_a_folder_gives_relations_categories_and_splits(tmp_path):
    for name in ("train/Nouns/r10.txt", "train/Nouns/r2.txt", "test/other.tsv"):
        saved(tmp_path, name, "p\tq\nr\ts\n")
    for name in ("README.txt", "LICENSE", ".DS_Store", "__MACOSX/r2.txt", "~$open.xlsx"):
        saved(tmp_path, name, b"\xff")
    expected = [("other", "", "test", 2), ("r2", "nouns", "train", 2), ("r10", "nouns", "train", 2)]
    assert labels(read_set(tmp_path)) == expected


def test_each_sheet_is_a_relation(tmp_path):
    path = saved(tmp_path, "x.xlsx", workbook(one=HEADED, two=HEADED[:3]))
    assert labels(read_set(path)) == [("one", "", "", 6), ("two", "", "", 2)]


def test_a_merged_cell_labels_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [("a", "b", "relation"), ("p", "q", "one"), ("r", "s"), ("t", "u", "two"), ("v", "w")]:
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.active.merge_cells("C4:C5")
    book.save(tmp_path / "x.xlsx")
    assert labels(read_set(tmp_path / "x.xlsx")) == [("one", "", "", 2), ("two", "", "", 2)]


def test_a_listing_labels_every_file_of_its_folder(tmp_path):
    saved(tmp_path, "x.tsv", "p\tq\nr\ts\n")
    saved(tmp_path, "relations.tsv", "file\trelation\tsplit\nx.tsv\tnamed\ttrain\n")
    assert labels(read_set(tmp_path)) == [("named", "", "train", 2)]
    saved(tmp_path, "y.tsv", "p\tq\nr\ts\n")
    with pytest.raises(AnalogonError, match=r"does not list 'y\.tsv'"):
        read_set(tmp_path)
    saved(tmp_path, "relations.tsv", "file\n../x.tsv\n")
    with pytest.raises(AnalogonError, match=r"line 2: .* is not a data file"):
        read_set(tmp_path)


REFUSALS = [
    ("x.tsv", "\n \n", "is empty"),
    ("x.csv", "a,b\n", "is empty"),
    ("x.tsv", "p\tq\nr\ts\nNew York\n", "line 3: expected 2 cells"),
    ("x.tsv", "p\tq\n\nr\ts\tt\nu\tv\n", "line 3: expected 2 cells"),
    ("x.csv", 'a,b\n"p\nq",r\ns,\n', "line 4: 'b' is empty"),
    ("x.csv", "a,b\np,q\nWell, yes,no\n", "line 3: this row has more cells"),
    ("x.csv", 'a,b\np,q\n"r,s\nt,u\n', "line 3: .* quotes do not pair up"),
    ("x.tsv", '"Go," he said.\tp\n"Stop."\tq\n', "line 1: .* quotes do not pair up"),
    ("x.csv", "p,q;r\ns,t;u\n", "either could be its separator"),
    ("x.csv", "x,y\na,b\np,q\nr,s\n", "line 2: this looks like the header"),
    ("x.tsv", "Word1\tWord2\np\tq\nr\ts\n", "line 1: expected a header"),
    ("x.tsv", "b\trelation\np\tq\nr\ts\n", "line 1: expected a header that names"),
    ("x.csv", "a,b,A\np,q,r\n", "two columns named 'a'"),
    ("x.csv", "a,b,c\np,q,r\n", "only one of the columns 'c' and 'd'"),
    ("x.csv", "a,b,c,d\np,q,,\np,q,r,s\n", "line 3: 'c' is filled"),
    ("x.csv", "a,b,relation\np,q,r\ns,t,\n", "line 3: 'relation' is empty"),
    ("x.csv", "a,b,relation\np,q,r\ns,t,r\nu,v,R\n", "line 4: this is the only pair"),
    ("x.csv", "a,b,relation,category\np,q,r,k\ns,t,r,l\n", "line 3: .* one category"),
    ("x.csv", "a,b,split\np,q,tset\n", "line 2: unknown split"),
    ("x.csv", "a,b,c,d,split\np,q,r,s,test\np,q,r,s,\n", "line 3: this row has no split"),
    ("x.csv", "a,b\ncafé,q\n".encode("cp1252"), "line 2: this is not UTF-8"),
    ("x.jsonl", '{"a": "p", "b": "q"}\n{"a": "p"', "line 2: this is not valid JSON"),
    ("x.jsonl", '{"x": "p", "y": "q"}', "expected the columns 'a' and 'b'"),
    ("x.jsonl", '{"a": "\\ud800", "b": "q"}', "line 1: .* surrogate"),
    ("x.xlsx", workbook(s=[("a", "b"), (datetime.date(2024, 3, 1), "q")]), "row 2: 'a' holds the date"),
    ("x.xlsx", "a,b", "as a workbook"),
    ("x.parquet", parquet(a=["p"], b=["q"])[:-9], "as Parquet"),
    ("x.tsv", "p\tq\nr\t" + "s" * (limits.CHARACTERS + 1), "line 2: a text has 20,001 characters"),
    ("x.tsv", "p\tq\n" * (limits.PAIRS + 1), "has 3,001 pairs"),
    ("x.txt", "".join(f": r{i}\n" + "p q\n" * limits.PAIRS for i in range(3)), "20,000,000 analogies"),
    ("x.tsv", "p\tq\n" * (limits.ROWS + 1), "has 2,000,001 rows"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_bad_files_are_refused_with_their_name_and_line(tmp_path, name, content, message):
    with pytest.raises(AnalogonError, match=f"{name}.*{message}"):
        read_set(saved(tmp_path, name, content))


def test_two_spellings_of_an_accent_name_one_relation(tmp_path):
    text = "a,b,relation\np,q,caf\u00e9\nr,s,caf\u00e9\nt,u,cafe\u0301\nv,w,cafe\u0301\n"
    assert [(r.name, len(r)) for r in read_set(saved(tmp_path, "x.csv", text)).relations] == [("café", 12)]


def test_a_huge_or_missing_file_is_refused_unread(tmp_path):
    with pytest.raises(AnalogonError, match="No such file"):
        read_set(tmp_path / "x.tsv")
    with (tmp_path / "x.tsv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(AnalogonError, match="bytes, and the limit"):
        read_set(tmp_path / "x.tsv")


def test_large_relations_of_paragraphs_are_within_the_limits(tmp_path):
    paragraph = "Some words, and more. " * 200
    content = "".join(f"{i} {paragraph}\t{paragraph} {i}\n" for i in range(1000))
    assert len(read_set(saved(tmp_path, "x.tsv", content))) == 999_000


def test_lines_are_whole_texts(tmp_path):
    path = saved(tmp_path, "x.txt", '\ufeff"One", two\r\n\r\n NA \r\nx\u2028y')
    assert read_lines(path) == ['"One", two', "NA", "x\u2028y"]
    with pytest.raises(AnalogonError, match="is empty"):
        read_lines(saved(tmp_path, "x.txt", "\n"))


def test_any_columns_can_be_read_by_name(tmp_path):
    table = read_columns(saved(tmp_path, "x.csv", "id;Prediction\n1;\n\n2;NA\n"), ["prediction"], ["a"])
    assert table.columns == {"prediction": ["", "NA"]}
    assert table.where(1).endswith("x.csv, line 4")
    alone = read_columns(saved(tmp_path, "x.tsv", "prediction\nYes, it is.\n"), ["prediction"])
    assert alone.columns == {"prediction": ["Yes, it is."]}
