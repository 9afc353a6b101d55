import pytest
from set_files import FAULTS, read, saved

from analogon.data.check import oddities
from analogon.data.read import read_set
from analogon.errors import AnalogonError

DOUBT = "may be a header"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("not-pairs/hdr.tsv", None),
        ("not-pairs/h4.csv", None),
        ("x.txt", "country capital\nfrance paris\nitaly rome\n"),
        ("x.txt", "Maker Ware\nbaker bread\npotter vase\n"),
        ("x.tsv", "inventor\tinvention\nEdison\tbulb\nBell\ttelephone\n"),
        ("x.tsv", "plain\tpolite\nShut it.\tPlease shut it.\nSit.\tPlease sit.\n"),
        ("x.tsv", "plain\tpolite\n行く\t行きます\n見る\t見ます\n"),
        ("x.tsv", "one\tmany\ncat\tcats\ndog\tdogs\nhen\thens\n"),
        ("x.tsv", "w1\tw2\ncat\tcats\ndog\tdogs\n"),
        ("x.tsv", "verb\tverb_past\nwalk\twalked\njump\tjumped\n"),
        ("maker-ware.txt", "maker ware\nbaker bread\npotter vase\n"),
        ("x.csv", "maker,ware\nbaker,bread\npotter,vase\n"),
        ("x.txt", "A1 A2 B1 B2\ncat cats dog dogs\ndog dogs hen hens\n"),
    ],
)
def test_a_first_row_that_may_be_a_header_is_doubted(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    _, notes = read(path)
    assert notes.startswith(f"{path.name}: its first row")
    assert DOUBT in notes
    assert oddities(read_set(path), [notes, "Another note."])[:2] == [notes, "Another note."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, None) for name in ("tiny-interval/two.tsv", "vector-files/p.tsv", "other-formats/se.txt")),
        *((f"other-scripts/{name}.tsv", None) for name in ("zh", "th", "tr3")),
        ("x.txt", "king queen\nman woman\nboy girl\n"),
        ("x.txt", "France Paris\nItaly Rome\nSpain Madrid\n"),
        ("x.txt", "word words\ncat cats\ndog dogs\n"),
        ("x.csv", "cat,cats\ndog,dogs\n"),
        ("x.txt", "w0 w1\nw2 w3\nw4 w5\n"),
        ("x.csv", "w8,w9\nw10,w11\n"),
        ("x.csv", "It rains.,It rained.\nIt snows.,It snowed.\n"),
    ],
)
def test_a_first_row_like_the_rest_is_not(tmp_path, name, content):
    assert read(saved(tmp_path, name, content))[1] == ""


@pytest.mark.parametrize(("name", "gap"), [("x.txt", " "), ("x.tsv", "\t"), ("x.csv", ",")])
@pytest.mark.parametrize("first", ["head:tail", "input:output", "subject:object"])
def test_customary_names_that_are_opposites_are_a_header_only_where_unlike_the_rest(
    tmp_path, name, gap, first
):
    def read_under_it(*rows):
        return read(saved(tmp_path, name, "\n".join([first, *rows]).replace(":", gap)))

    rows, notes = read_under_it("top:bottom", "front:back")
    assert rows == [first, "top:bottom", "front:back"]
    assert DOUBT in notes
    for rest in (["cat:cats", "dog:dogs"], ["France:Paris", "Italy:Rome"]):
        assert read_under_it(*rest)[0] == rest


def test_naming_the_columns_settles_the_doubt():
    path = FAULTS / "not-pairs/hdr.tsv"
    assert read(path, a="Singular", b="plural") == (["cat:cats", "dog:dogs", "hen:hens"], "")
    assert read(path, a="2", b="singular")[0][0] == "cats:cat"
    assert read(path, a="1", b="2") == (["singular:plural", "cat:cats", "dog:dogs", "hen:hens"], "")


@pytest.mark.parametrize(
    ("name", "content", "columns", "rows"),
    [
        ("x.txt", "1 one\n2 two\n", {"a": 1, "b": 2}, "1:one 2:two"),
        ("x.tsv", "7\t\tp\tq\n8\tx\tr\ts\n", {"a": "4", "b": "3"}, "q:p s:r"),
        (
            "x.txt",
            "p q r s 1\np q r t 0\n",
            {"a": "1", "b": "2", "c": "3", "d": "4", "label": "5"},
            "p:q:r:s",
        ),
        ("x.csv", "a,b,stimmt\np,q,ja\nr,s,ja\nt,u,nein\n", {"label": "stimmt"}, "p:q r:s"),
        ("x.csv", "x,y,label\np,q,1\nr,s,1\nt,u,0\n", {"a": "x", "b": "y"}, "p:q r:s"),
        ("x.csv", "a,b,label\np,q,0\nr,s,0\n", {"relation": "label"}, "p:q r:s"),
        ("x.csv", "a,b,c,answer\np,q,r,s\n", {"d": "answer"}, "p:q:r:s"),
        ("x.csv", "Title\n\nb;a\np;q\nr;s\n", {"a": "b", "b": "a"}, "p:q r:s"),
        ("x.csv", "a,b,c,d,D'\np,q,r,s,t\n", {"a": "a", "b": "b"}, "p:q:r:s"),
        ("x.jsonl", '{"x": "p", "y": "q"}\n{"y": "s", "x": "r"}', {"a": "y", "b": "x"}, "q:p s:r"),
        ("x.json", '{"data": [{"x": "p", "y": "q"}, {"x": "r", "y": "s"}]}', {"a": "x", "b": "y"}, "p:q r:s"),
    ],
)
def test_columns_are_chosen_by_name_or_position(tmp_path, name, content, columns, rows):
    assert read(saved(tmp_path, name, content), **columns)[0] == rows.split()


def test_a_position_gives_relations_and_sections_still_do(tmp_path):
    path = saved(tmp_path, "x.tsv", "go\twent\tV;PST\nsee\tsaw\tV;PST\nox\toxen\tN;PL\ncat\tcats\tN;PL\n")
    assert [r.name for r in read_set(path, {"a": "1", "b": "2", "relation": "3"}).relations] == [
        "V;PST",
        "N;PL",
    ]
    path = saved(tmp_path, "x.txt", ": one\np q\nr s\n: two\nt u\nv w\n")
    assert [r.name for r in read_set(path, {"a": "1", "b": "2"}).relations] == ["one", "two"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": "singular", "b": "plurals"}, "names the columns 'singular' and 'plurals', but found"),
        ({"a": "1", "b": "3"}, "has 2 columns"),
        ({"a": "0", "b": "1"}, "a position from 1"),
        ({"a": "1", "b": "1"}, "has two roles"),
        ({"relation": "2"}, "those of 'a' and 'b' too"),
        ({"relaton": "x"}, "Did you mean 'relation'"),
    ],
)
def test_columns_that_cannot_be_are_refused(columns, message):
    with pytest.raises(AnalogonError, match=message):
        read_set(FAULTS / "not-pairs/hdr.tsv", columns)


def test_many_files_share_one_note(tmp_path):
    for i in range(50):
        saved(tmp_path, f"r{i}.tsv", "singular\tplural\ncat\tcats\ndog\tdogs\n")
    notes = read(tmp_path)[1].splitlines()
    assert len(notes) == 1
    assert "49 more file(s): r1.tsv" in notes[0]
    assert len(read_set(tmp_path, {"a": "singular", "b": "plural"})) == 100
