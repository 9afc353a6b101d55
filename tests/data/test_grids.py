import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from set_files import read, saved

from analogon.data.costra import read_costra
from analogon.data.named import read_named
from analogon.data.read import read_set
from analogon.errors import AnalogonError

WIDE = "base,past,gerund\ngo,went,going\nsee,saw,seeing\n"
PAIRS = ["go:went", "see:saw", "go:going", "see:seeing"]
RECORDS = list(csv.DictReader(io.StringIO(WIDE)))
FORMS = "go\twent\tV;PST\ngo\tgoing\tV.PTCP;PRS\n\nsee\tsaw\tV;PST\nsee\tseeing\tV.PTCP;PRS\n"


def cells(analogies):
    texts = analogies.texts
    return {
        (r.name, texts[a]): [texts[i] for i in accepted]
        for r in analogies.relations
        for a, accepted in zip(r.pairs[:, 0], r.accepted, strict=True)
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", WIDE),
        ("x.csv", "Verbs\n\n# irregular\n" + WIDE.replace(",", ";").replace("base", " Base")),
        ("x.tsv", "id\tpast\tbase\tgerund\tnotes\n1\twent\tgo\tgoing\t\n2\tsaw\tsee\tseeing\tcheck\n"),
        (
            "x.csv",
            ",base,past,gerund\n0,go,went,going\n1,see,saw,seeing\n".replace("\n", ",\n").replace(
                "gerund,", "gerund,notes"
            ),
        ),
        ("x.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("x.json", json.dumps({"version": "1", "rows": RECORDS})),
    ],
)
def test_a_column_named_base_makes_a_grid(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    rows, notes = read(path)
    assert rows == PAIRS
    assert "grid of the relations past, gerund" in notes
    assert "grid" not in read(path, base="base")[1]


def test_a_grid_may_be_a_workbook_or_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "x.parquet")
    book = openpyxl.Workbook()
    for line in WIDE.split():
        book.active.append(line.split(","))
    book.save(tmp_path / "x.xlsx")
    assert read(tmp_path / "x.parquet")[0] == read(tmp_path / "x.xlsx")[0] == PAIRS


def test_four_columns_are_a_grid_under_a_header_that_names_the_base(tmp_path):
    path = saved(tmp_path, "x.csv", "Base,past,gerund,third\ngo,went,going,goes\nsee,saw,seeing,sees\n")
    rows, notes = read(path)
    assert rows == [*PAIRS, "go:goes", "see:sees"] and "read as a grid" in notes
    assert read(path, base="base") == (rows, "")


def test_an_analogy_may_start_with_the_word_base(tmp_path):
    rows, notes = read(saved(tmp_path, "x.csv", "base,acid,hot,cold\nup,down,wet,dry\nold,new,big,small\n"))
    assert rows[0] == "base:acid:hot:cold" and "--columns base=NAME" in notes


def test_a_base_column_beside_pairs_changes_nothing(tmp_path):
    assert read(saved(tmp_path, "x.csv", "a,b,base\np,q,x\nr,s,y\n"))[0] == ["p:q", "r:s"]


def test_splits_divide_the_rows_and_keep_every_relation(command, tmp_path):
    rows = [f"w{i},w{i}ed,w{i}ing,{'dev' if i < 2 else 'test'}" for i in range(5)]
    path = saved(tmp_path, "x.csv", "\n".join(["verb,past,gerund,split", *rows]))
    found = command("check", path, "--columns", "base=verb", "--json")
    assert {row["group"]: row["n"] for row in found} == {
        "all": 16,
        "past (validation)": 2,
        "past (test)": 6,
        "gerund (validation)": 2,
        "gerund (test)": 6,
    }


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(st.sampled_from(["", "x", 'y "z", é;', "語\n語"]), min_size=3, max_size=3), max_size=6),
    st.permutations(range(4)),
    st.sampled_from(",;\t"),
)
def test_every_filled_cell_is_an_accepted_answer_of_its_base(tmp_path_factory, rows, order, separator):
    rows = [[f"base {i % 4}", *row] for i, row in enumerate([[*"pqr"], [*"stu"], *rows])]
    header, text, expected = ["base", "one", "two", "three"], io.StringIO(), {}
    csv.writer(text, delimiter=separator).writerows([row[k] for k in order] for row in [header, *rows])
    for base, *row in rows:
        for relation, cell in zip(header[1:], row, strict=True):
            if cell and cell not in expected.setdefault((relation, base), []):
                expected[relation, base].append(cell)
    path = saved(tmp_path_factory.getbasetemp(), "grid.csv", text.getvalue())
    assert cells(read_set(path, {"base": "base"})) == expected


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("base,form,relation\ngo,went,past\nsee,saw,past\n", {}, "'relation' is no relation.*a=base"),
        ("base,form,ok\ngo,went,1\nsee,sat,0\n", {"base": "base"}, "'ok' is no relation"),
        ("base,form,similarity\ngo,went,7.5\nsee,sat,2\n", {"base": "base"}, "'similarity' is no relation"),
        ("base,form,count\ngo,went,75\nsee,saw,20\n", {}, "'count' has numbers"),
        ("base,bases,plural\ncat,cats,plural\ndog,dogs,plural\n", {}, "few different values"),
        ("base,past,plural\ngo,went,-\nsee,saw,sees\n", {}, "dashes"),
        (
            "base,positive,negative\ngo,leave,eat\nsee,view,run\n",
            {},
            "'negative' seems to hold non-analogies",
        ),
        ("base,past,distractor\ngo,went,gone\nsee,saw,seen\n", {}, "multiple-choice"),
        ("base,past,wrong\ngo,went,goed\nsee,saw,seed\n", {"base": "base"}, "seem to be non-analogies"),
        ("base,past,gerund,past,third\ngo,p,q,r,s\n", {"base": "base"}, "two columns named 'past'"),
        ("base,past,,gerund\ngo,p,q,r\nsee,s,t,u\n", {"base": "base"}, "column 3 has no name"),
        (WIDE + ",ran,running\n", {}, "line 4: 'base' is empty"),
        (WIDE + "run,ran,running,runs\n", {}, "line 4: this row has more cells"),
        ("base,past,gerund,split\ngo,p,q,train\ngo,r,s,test\n", {}, "line 3: 'go' is in two splits"),
        ("base,past,gerund\ngo,,\n", {}, "only base texts"),
        ("base,id\ngo,1\n", {"base": "base"}, "no column of texts"),
        (WIDE.replace("base", "verb"), {}, "--columns base=NAME"),
        (WIDE, {"base": "verb"}, "expected a header that names the columns 'verb'"),
        (WIDE, {"base": "1"}, "by name"),
        (WIDE, {"base": "base", "b": "past"}, "has no column 'b'"),
        ("go\twent\tpast;simple\nsee\tsaw\tpast;simple\n", {}, "expected a header"),
        (FORMS + "run\t\tV;PST\n", {}, "line 6: expected a lemma, a form and tags"),
        ("go\twent\tV;PST\ncat\tcats\tN;PL\n", {}, "no two lemmas have the same tags"),
    ],
)
def test_what_is_no_grid_is_refused(tmp_path, content, columns, message):
    with pytest.raises(AnalogonError, match=message):
        read_set(saved(tmp_path, "x.csv", content), columns)


@pytest.mark.parametrize(
    "content",
    [
        FORMS,
        FORMS.replace("\n", "\t\r\n"),
        "Lemma,Form,Tags\n" + FORMS.replace("\t", ","),
        "\n".join("\t".join(line.split("\t")[k] for k in (0, 2, 1)) for line in FORMS.split("\n") if line),
    ],
)
def test_lemmas_forms_and_tags_are_a_grid(tmp_path, content):
    path = saved(tmp_path, "eng", content)
    assert read(path) == (PAIRS, "")
    assert [(r.name, r.category) for r in read_set(path).relations] == [("V;PST", "v"), ("V.PTCP;PRS", "v")]


def test_rival_forms_are_accepted_and_odd_rows_noted(tmp_path):
    more = "burn\tburnt\tV;PST\nburn\tburned\tV;PST\nput\tput\tV;PST\nox\toxen\tN;PL\n"
    path = saved(tmp_path, "eng", FORMS + more)
    assert cells(read_set(path))["V;PST", "burn"] == ["burnt", "burned"]
    assert all(part in read(path)[1] for part in ("not reading 1 row", "1 of 7 forms are the same"))


@pytest.mark.parametrize("language", ["english", "german"])
def test_sigmorphons_files_are_read_whole(public_data, language):
    path = public_data / "sigmorphon" / f"{language}-train-high"
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    assert cells(read_set(path)) == {(tags, lemma): [form] for lemma, form, tags in rows}


def test_costra_is_split_by_seed(public_data):
    costra = read_named("costra")
    assert [len(costra.select(split)) for split in ("validation", "test")] == [47_102, 53_570]
    assert len(costra.select("test").relations) == 13
    rows = [line.split("\t") for line in (public_data / "costra/data.tsv").read_text().splitlines()]
    first = {
        relation: [row[3] for row in rows if row[1:3] == ["1", relation]] for relation in ("seed", "ban")
    }
    assert cells(costra)["ban (test)", first["seed"][0]] == first["ban"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("0\t1\tban\n", "line 1 lacks"), ("0\t1\tban\tNe.\n", "seed 1 has no"), ("", "no analogies")],
)
def test_a_damaged_costra_is_refused(tmp_path, content, message):
    with pytest.raises(AnalogonError, match=message):
        read_costra(saved(tmp_path, "data.tsv", content))
