import csv
import re
import subprocess
from math import nan

import pyarrow as pa
import pytest
from markdown_it import MarkdownIt

from analogon.report.formats import latex, markdown, terminal, write_csv
from analogon.report.tables import Table

NAMES = ["a|b", "*x* _y_ `z`", "<b>&amp;</b>", "[a](b)", "50% #1 $x^2$ {~}", r"\input{x}", 'a--b "c"', "é†"]


def table(names, notes=()):
    rows = [{"dataset": "mine", "model": name, "top1": 0.5} for name in names]
    return Table("t", "Title", ("dataset", "model"), ("top1",), rows, notes)


def test_markdown_renders_back_to_the_users_text():
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(table(NAMES, tuple(NAMES))))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[5 : -len(NAMES) : 3] == texts[-len(NAMES) :] == NAMES


def test_the_terminal_gets_aligned_text_and_no_control_characters():
    rows = [{"model": "日本\x1b[2J", "top1": nan}, {"model": "[red]x\n", "top1": 0.25, "top1_sd": 0.125}]
    assert terminal(Table("t", "Title", ("model",), ("top1",), rows, ("\x07note",))).splitlines() == [
        "Title",
        "",
        "model                top1",
        "--------  ---------------",
        "日本 [2J           failed",
        "[red]x    0.2500 ± 0.1250",
        " note",
    ]


def test_a_spreadsheet_finds_no_formula(tmp_path):
    texts = ["=1+1", "+x", "-x", "@x", "\tx", 'a,"b"\nc', "x=1"]
    write_csv(pa.table({"=name": texts, "gap": [-0.5] * len(texts)}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        names, gaps = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "'+x", "'-x", "'@x", "'\tx", 'a,"b"\nc', "x=1")
    assert set(gaps[1:]) == {"-0.5"}


@pytest.mark.parametrize("copies", [1, 12])
def test_latex_typesets_the_users_text(tmp_path, program, copies):
    names = [name.replace("_", "").replace("é", "") for name in NAMES] * copies  # OT1 draws these two
    (tmp_path / "t.tex").write_text(latex(table([*names, "x_y é"], ("± & more",))))
    (tmp_path / "main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}\input{t}\end{document}"
    )
    subprocess.run([program("pdflatex"), "-halt-on-error", "main"], cwd=tmp_path, check=True, input=b"")
    text = subprocess.check_output(
        [program("pdftotext"), "-layout", "main.pdf", "-"], cwd=tmp_path, text=True
    )
    text = text.translate(str.maketrans("˜ˆ", "~^"))
    assert re.findall(r"^\s*(\S.*?)\s+0\.5000", text, re.MULTILINE)[:-1] == names
    assert "Title (dataset mine). ± & more" in text
