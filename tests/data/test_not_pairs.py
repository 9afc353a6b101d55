import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from set_files import FAULTS, read, saved

from analogon.data.read import read_set
from analogon.data.tables import read_columns
from analogon.errors import AnalogonError

RIGHT = ["cat:cats:dog:dogs", "dog:dogs:hen:hens"]
PLURALS = ["cat:cats", "dog:dogs", "hen:hens"]


def labelled(name, yes, no):
    return f"a,b,c,d,{name}\ncat,cats,dog,dogs,{yes}\ncat,cats,dog,rock,{no}\ndog,dogs,hen,hens,{yes}\n"


def test_only_the_analogies_of_a_labelled_file_are_scored(command):
    folder = FAULTS / "not-pairs"
    row = command("retrieve", folder / "label.csv", "--encoder", folder / "v.txt", "--json")[0]
    assert (row["n"], row["top1"]) == (2, 1.0)
    assert "label.csv: not reading 2 of 4 rows" in row["notes"]


@pytest.mark.parametrize(
    "name", ["Label", "is_analogy", "isAnalogy", "valid", "correct", "gold", "y", "answer"]
)
@pytest.mark.parametrize(
    "values",
    ["1 0", "1.0 -1", "TRUE False", "yes no", "Y N", "pos neg", "analogy non-analogy", "valid invalid"],
)
def test_rows_labelled_as_non_analogies_are_left_out(tmp_path, name, values):
    rows, notes = read(saved(tmp_path, "x.csv", labelled(name, *values.split())))
    assert rows == RIGHT
    assert "1 of 3 rows" in notes


def test_labels_may_be_truth_values(tmp_path):
    rows = [
        {"a": "x", "b": ["y"], "valid": False},
        *({"a": a, "b": [a + "s", a + "z"], "valid": True} for a in "pq"),
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "x.parquet")
    for path in (tmp_path / "x.parquet", saved(tmp_path, "x.json", json.dumps(rows))):
        analogies = read_set(path)
        assert [[analogies.texts[i] for i in each] for each in analogies.relations[0].accepted] == [
            ["ps", "pz"],
            ["qs", "qz"],
        ]


CHOICE, RATINGS, IDS, MARKS = (
    "multiple-choice",
    "word-similarity",
    "ids, counts or cluster",
    "seems to mark rows",
)
REFUSALS = [
    ("not-pairs/mcq.csv", None, CHOICE),
    ("not-pairs/foil.csv", None, CHOICE),
    ("not-pairs/quiz4.csv", None, CHOICE),
    ("not-pairs/groups.tsv", None, IDS),
    ("x.jsonl", '{"stem": ["p", "q"], "answer": 1, "choice": [["r", "s"], ["t", "u"]]}\n' * 2, CHOICE),
    ("x.json", '{"stem": ["p", "q"], "answer": 1, "choice": [["r", "s"], ["t", "u"]]}', CHOICE),
    ("x.jsonl", '{"input": "p is to q as", "output": "r", "options": ["r", "s"]}\n' * 2, CHOICE),
    ("x.csv", "a,b,c,option1,option2,answer\np,q,r,s,t,1\n", CHOICE),
    ("x.csv", "a,b,c,d,distractor\np,q,r,s,t\n", CHOICE),
    ("x.csv", "question,a,b,c,d\nfoot is to shoe as hand is to,ring,glove,arm,nail\n", CHOICE),
    ("x.csv", "item,A,B,C,D,key\nfoot shoe hand,ring,glove,arm,nail,glove\n", CHOICE),
    ("x.csv", "prompt,A,B,correct\nfoot shoe hand,ring,glove,1\nup down left,right,in,0\n", CHOICE),
    ("x.tsv", "foot shoe hand\tring\tglove\tB\nup down left\tright\tin\tA\n", CHOICE),
    (
        "x.tsv",
        "Rain falls.\tA. Prices drop. B. Snow is white.\nKeys open.\tA. Clues solve. B. Ice melts.\n",
        CHOICE,
    ),
    ("x.txt", "tiger cat 7.35\nbook paper 7.46\n", RATINGS),
    ("x.csv", "Word 1,Word 2,Human (mean)\ntiger,cat,7.35\nbook,paper,7.46\n", RATINGS),
    ("x.tsv", "tiger\tcat\tN\t7.35\nrun\twalk\tV\t5\n", RATINGS),
    ("x.csv", "a,b,score\ntiger,cat,7.35\nbook,sky,0.5\n", RATINGS),
    ("x.csv", "1,tiger,cat,7.35\n2,book,paper,7.46\n", IDS),
    ("x.txt", "cat 100\ndog 99\n", IDS),
    ("x.txt", '52.0 "cat:kitten"\n-3.5 "dog:puppy"\n', IDS),
    ("x.tsv", "s1\tRain falls.\ns2\tKeys open.\ns3\tIce melts.\n", "has ids"),
    ("x.txt", "p q r s 1\np q r t 0\n", "labelled rows.*label=5"),
    ("x.tsv", "It fits.\ttrue\nIt is off.\tfalse\nIt holds.\ttrue\n", "labelled rows"),
    ("x.tsv", "cat\tcats\tplural\ttrain\ndog\tdogs\tplural\ttest\n", "names of splits"),
    ("x.txt", "cat : cats :: dog : ?\ndog : dogs :: hen : ?\n", "open questions"),
    ("x.csv", "cat:cats,dog:dogs\ndog:dogs,hen:hens\n", "a pair in each cell"),
    ("x.txt", "cat : cats :: dog : dogs 1\ncat : cats :: dog : rock 0\n", "a label or a score after"),
    ("x.txt", "p : q :: r : s\tplural\np : q :: t : u\tplural\n", "whole analogies"),
    ("x.txt", "1. cat : cats\n2. dog : dogs\n", "numbered list"),
    ("x.csv", "sentence,topic\nFine film.,film\nGoal!,sport\n", "expected a header"),
    ("x.csv", "a,b,c,d,,note\np,q,r,s,1,x\np,q,r,t,0,y\n", MARKS),
    ("x.csv", labelled("category", "valid", "invalid"), "seem to be non-analogies.*label=category"),
    ("x.csv", labelled("relation", "yes", "no"), "'no' seem to be non-analogies.*label=relation"),
    ("x.csv", labelled("relation", "plural", "false"), "'false' seem to be non-analogies"),
    ("x.csv", "a,b,c,d,relation,category\np,q,r,s,x,noun\np,q,r,t,y,Invalid\n", "category 'invalid' seem"),
    ("x.txt", ": valid\np q r s\n: invalid\np q r t\n", "'invalid' seem to be non-analogies"),
    ("x.txt", ": plural\np q r s\n: false-analogies\np q r t\n", "seem to be non-analogies"),
    ("x.csv", labelled("kind", "true analogy", "false analogy"), MARKS),
    ("x.csv", labelled("kind", "analogy", "control"), MARKS),
    ("x.csv", labelled("condition", "valid", "invalid") + "p,q,r,s,filler\n", MARKS),
    ("x.csv", "a,b,c,d,richtig\np,q,r,s,ja\nt,u,v,w,nein\n", MARKS),
    ("x.csv", "a,b,class\np,q,1\nr,s,1\nt,u,0\n", MARKS),
    ("x.csv", "a,b,label_id\np,q,1\nr,s,1\nt,u,0\n", MARKS),
    ("x.csv", "q,a,b,c,d,correct_option\nfoot shoe hand,ring,glove,arm,nail,b\n", CHOICE),
    ("x.csv", "q,a,b,c,d\nfoot shoe hand,ring,glove,arm,nail\n", CHOICE),
    ("x.csv", "analogy,A,B,C,D\nfoot:shoe,hand:ring,hand:glove,arm:leg,toe:nail\n", CHOICE),
    ("x.csv", "aufgabe,A,B,C,D\nfoot : shoe :: hand : ?,ring,glove,arm,nail\n", CHOICE),
    ("x.csv", "stem,A,B,C\nfoot shoe hand,ring,glove,arm\n", CHOICE),
    ("x.csv", "foot shoe hand,ring,glove,arm\nup down left,right,in,on\n", CHOICE),
    ("x.tsv", "foot:shoe::hand:?\tring\tglove\tarm\nup:down::left:?\tright\tin\ton\n", CHOICE),
    ("x.csv", "foot is to shoe as hand is to,a ring,a glove,an arm\nup is to down as,p,q,r\n", CHOICE),
    ("x.csv", "foot is to shoe as hand is to,glove\nup is to down as left is to,right\n", "open questions"),
    ("x.tsv", "1\tRain falls.\n2\tKeys open.\n", IDS),
    ("x.txt", "cat 3\ndog 3\ncar 7\nbus 7\n", IDS),
    ("x.txt", "Wort Anzahl\ncat 3\ndog 8\n", IDS),
    ("x.tsv", "I sing.\tI sang. 0.91\nI run.\tI sat. 1.00\n", "a label or a score after"),
    ("x.tsv", "cat\tcats\ndog\tdogs # a pet\n", "line 2: .* may be a word and a comment"),
    ("x.csv", "a,b\ncat,cats\n# ox,oxen\ndog,dogs\n", "line 3: this starts like a comment"),
    ("x.csv", labelled("is_negative", 0, 1), MARKS),
    ("x.csv", labelled("stimmt", 1, 0), MARKS),
    ("x.csv", labelled("label", 2, 1), MARKS),
    ("x.csv", labelled("label", "near", "far"), MARKS),
    ("x.csv", labelled("kind", "plural", "non-analogy"), MARKS),
    ("x.csv", "a,b,label\np,q,plural\nr,s,plural\nt,u,random\n", MARKS),
    ("x.csv", labelled("label", 1, ""), "line 3: 'label' is ''"),
    ("x.csv", labelled("label", 0, 0), "every row as a non-analogy"),
    ("x.csv", labelled("relation", "plural", "not analogy"), "seem to be non-analogies"),
    (
        "x.json",
        '{"positives": [["p", "q"], ["r", "s"]], "negatives": [["p", "s"], ["r", "q"]]}',
        "non-analogies",
    ),
    ("x.tsv", (FAULTS / "vector-files/lfs.bin").read_text(), "Git LFS pointer"),
    ("x.parquet", (FAULTS / "vector-files/lfs.bin").read_text(), "Git LFS pointer"),
    ("x.xlsx", "\n<!DOCTYPE html>\n<html lang=en>\n", "HTML"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_a_file_of_something_else_is_refused_as_what_it_seems(tmp_path, name, content, message):
    with pytest.raises(AnalogonError, match=f"{name}.*{message}"):
        read_set(saved(tmp_path, name, content))


@pytest.mark.parametrize("name", ["u2", "u4", "bats-mc", "google-mc"])
def test_public_multiple_choice_sets_are_named_as_such(public_data, name):
    if not (public_data / name).exists():
        pytest.skip(f"{name} is not among the public data")
    with pytest.raises(AnalogonError, match=CHOICE):
        read_set(public_data / name)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,a,b,frequency\n0,cat,cats,12\n1,dog,dogs,7\n", PLURALS[:2]),
        ("a,b,label\ncat,cats,plural\ndog,dogs,plural\n", PLURALS[:2]),
        ("a,b,irregular\ncat,cats,0\nox,oxen,1\n", ["cat:cats", "ox:oxen"]),
        ("a,b\n1,one\n2,two\n3,three\n", ["1:one", "2:two", "3:three"]),
        ("a,b,c,d,question,answer\ncat,cats,dog,dogs,cat is to cats as dog is to,dogs\n", RIGHT[:1]),
        ("a,b,c,d,id\ncat,cats,dog,dogs,0\ndog,dogs,hen,hens,1\n", RIGHT),
        ("analogy_number,a,b,c,d\n0,cat,cats,dog,dogs\n1,dog,dogs,hen,hens\n", RIGHT),
        ("a,b,c,d,class\ncat,cats,dog,dogs,1\ndog,dogs,hen,hens,2\n", RIGHT),
        ("a,b,class\ncat,cats,N\ngo,goes,V\n", ["cat:cats", "go:goes"]),
        ("a,b,c,d,irregular\ncat,cats,dog,dogs,false\nox,oxen,man,men,true\n", [RIGHT[0], "ox:oxen:man:men"]),
        ("a,b,answer\ncat,cats,yes\ndog,dogs,no\nhen,hens,yes\n", PLURALS),
        ("a,b,positive\ncat,cats,1\ndog,dogs,0\nhen,hens,1\n", PLURALS),
        ("a,b,c,d,analogy\ncat,cats,dog,dogs,cat:cats::dog:?\n", RIGHT[:1]),
        ("a,b,c,d,prompt\ncat,cats,dog,dogs,Complete it\ndog,dogs,hen,hens,Complete it\n", RIGHT),
        (
            "a,b,relation\np,q,false friends\nr,s,false friends\nt,u,negative\nv,w,negative\n",
            ["p:q", "r:s", "t:u", "v:w"],
        ),
        ("good,better\nbad,worse\ngood,best\n", ["good:better", "bad:worse", "good:best"]),
        (
            "good,better,bad,worse\nbad,worse,good,better\n",
            ["good:better:bad:worse", "bad:worse:good:better"],
        ),
        ("Tea?,It costs 2.50\nCake?,It costs 3.75\n", ["Tea?:It costs 2.50", "Cake?:It costs 3.75"]),
        ("Tom: I am,Tom: I was\nAnn: I go,Ann: I went\n", ["Tom: I am:Tom: I was", "Ann: I go:Ann: I went"]),
        ("yes,no\ntrue,false\ngood,bad\n", ["yes:no", "true:false", "good:bad"]),
        ("good,best,old,oldest\ngood,best,new,newest\n", ["good:best:old:oldest", "good:best:new:newest"]),
        ("mp3,audio\nmp4,video\nmp2,sound\n", ["mp3:audio", "mp4:video", "mp2:sound"]),
        ("a,alpha\nb,beta\nd,delta\n", ["a:alpha", "b:beta", "d:delta"]),
        ("en:cat,de:Katze\nen:dog,de:Hund\n", ["en:cat:de:Katze", "en:dog:de:Hund"]),
        ("<html>,</html>\n<p>,</p>\n", ["<html>:</html>", "<p>:</p>"]),
    ],
)
def test_files_that_only_resemble_those_are_read(tmp_path, content, rows):
    assert read(saved(tmp_path, "x.csv", content))[0] == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("not-pairs/hash.txt", None),
        ("x.txt", "// plural\ncat cats\n//regular ones\ndog dogs\n#\n#more\nhen hens\n"),
        ("x.txt", "cat cats # regular\ndog dogs # regular\nhen hens // too\n"),
        ("x.tsv", '# singular\tplural\ncat\tcats\t# a pet\n# a "quote\ndog\tdogs\n# ox\toxen\nhen\thens\n'),
        ("x.csv", '# Plurals, regular\na,b\ncat,cats\n# so,"far\ndog,dogs\n#birds,\nhen,hens\n'),
        ("x.csv", "# a long preamble\n" * 300 + "a;b\ncat;cats\ndog;dogs\nhen;hens\n"),
        ("x.txt", "# one: two\ncat: cats\ndog: dogs\nhen: hens\n"),
    ],
)
def test_comments_are_not_read(tmp_path, name, content):
    rows, notes = read(saved(tmp_path, name, content))
    assert rows == PLURALS
    assert "comment(s)" in notes


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("x.txt", "#cat #cats\n#dog #dogs\n", "#cat:#cats"),
        ("x.txt", "C# Microsoft\nJava Sun\n", "C#:Microsoft"),
        ("x.txt", "##ing ing\n##ed ed\n", "##ing:ing"),
        ("x.txt", "+ plus # hash\n- minus & and\n* star ! bang\n", "+:plus:#:hash"),
        ("x.tsv", "#\thash\n&\tampersand\n", "#:hash"),
        ("x.tsv", "Press the key.\tPress the # key.\nGo on.\tGo // on.\n", "Press the key.:Press the # key."),
        ("x.csv", 'a,b\n"# of cats","One\n# two"\np,q\n', "# of cats:One\n# two"),
        ("x.csv", "a,b\n# of cats,cat count\np,q\n", "# of cats:cat count"),
        ("x.tsv", "p\tq\t# of cats\t# of dogs\n", "p:q:# of cats:# of dogs"),
        ("x.tsv", "room\tRoom # 1\nhall\tHall # 2\n", "room:Room # 1"),
        ("x.csv", "a,b\ndivide,a // b\nadd,plus\n", "divide:a // b"),
        ("x.csv", "#,a,b\n1,p,q\n2,r,s\n", "p:q"),
    ],
)
def test_texts_with_a_hash_are_read(tmp_path, name, content, first):
    rows, notes = read(saved(tmp_path, name, content))
    assert rows[0] == first
    assert "comment(s)" not in notes


@pytest.mark.parametrize(
    "content",
    [
        "1,one\n2,two\n3,three",
        "one,1,two,2\ntwo,2,ten,10",
        "Obama,2008\nBush,2000",
        "gold,79\ntin,50\nlead,82",
        "2,4\n3,9",
    ],
)
def test_numbers_that_may_be_terms_are_read_with_a_note_until_the_columns_are_named(tmp_path, content):
    path = saved(tmp_path, "x.csv", content)
    rows, notes = read(path)
    assert rows == content.replace(",", ":").split()
    assert "are read as texts" in notes
    assert "header" not in notes
    assert read(path, **dict(each.split("=") for each in notes.split()[-1].rstrip(".").split(","))) == (
        rows,
        "",
    )


@pytest.mark.parametrize("values", [("true analogy", "false analogy"), ("valid", "filler")])
@pytest.mark.parametrize("name", ["kind", "relation"])
def test_naming_a_doubted_label_leaves_its_non_analogies_out(tmp_path, name, values):
    assert read(saved(tmp_path, "x.csv", labelled(name, *values)), label=name)[0] == RIGHT


def test_a_files_name_marks_non_analogies_only_beside_others(tmp_path):
    assert read(saved(tmp_path, "incorrect.tsv", "teh\tthe\nadn\tand\n"))[0] == ["teh:the", "adn:and"]
    saved(tmp_path, "plural.tsv", "cat\tcats\ndog\tdogs\n")
    with pytest.raises(AnalogonError, match="'incorrect' seem to be non-analogies"):
        read_set(tmp_path)


def test_naming_the_columns_makes_a_whole_cell_text(tmp_path):
    path = saved(tmp_path, "x.tsv", "room\tRoom # one\nhall\tHall\n")
    assert read(path, a="1", b="2") == (["room:Room # one", "hall:Hall"], "")


def test_a_lone_hashtag_is_read_with_a_doubt(tmp_path):
    rows, notes = read(saved(tmp_path, "x.txt", "cat cats\n#dog dogs\nhen hens\n"))
    assert rows[1] == "#dog:dogs"
    assert "'#dog' are read as data" in notes


def test_an_answer_is_never_a_comment(tmp_path):
    table = read_columns(saved(tmp_path, "x.csv", "answer\n# Title\nx\n"), ["answer"])
    assert table.columns == {"answer": ["# Title", "x"]}


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from(["", "# note", "// p,q", '# "x;y\tz'])), max_size=8),
    st.sampled_from(",;\t "),
    st.permutations(range(5)),
)
def test_just_the_analogies_are_read_among_comments_and_labels(tmp_path_factory, rows, separator, order):
    rows = [(True, ""), *rows]
    lines = [separator.join(["a", "b", "c", "d", "label"][k] for k in order)]
    for i, (is_analogy, comment) in enumerate(rows):
        lines += [comment, separator.join([f"p{i}", "q", "r", "s", str(is_analogy)][k] for k in order)]
    found, _ = read(saved(tmp_path_factory.getbasetemp(), "labelled.txt", "\n".join(lines)))
    assert found == [f"p{i}:q:r:s" for i, (is_analogy, _) in enumerate(rows) if is_analogy]
