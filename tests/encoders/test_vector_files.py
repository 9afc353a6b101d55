import gzip
import io
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from set_files import FAULTS, saved

from analogon.encoders.conversion import convert
from analogon.encoders.static import WordVectors
from analogon.errors import AnalogonError
from analogon.notes import taking_notes

WORDS = ["cat", "cats", "dog", "dogs", "hen", "hens"]
MATRIX = np.random.default_rng(0).normal(size=(6, 5))


def text(form, header=""):
    rows = (" ".join(f"{x:.4f}" for x in row) for row in MATRIX)
    lines = (
        form.format(w=w, v=v, i=i, n=900 // (i + 1)) for i, (w, v) in enumerate(zip(WORDS, rows, strict=True))
    )
    return header + "\n".join(lines)


def binary(matrix, end=b"\n"):
    return b"%d %d\n" % matrix.shape + b"".join(
        b"w%d " % i + row.tobytes() + end for i, row in enumerate(matrix)
    )


def written(save):
    save(file := io.BytesIO(), MATRIX)
    return file.getvalue()


REFUSALS = [
    ("vector-files/vocab.txt", None, "vocabulary with counts"),
    ("vector-files/f64.bin", None, "float64"),
    ("vector-files/sparse.txt", None, "sparse"),
    ("vector-files/lfs.bin", None, "Git LFS pointer"),
    ("x", text("{w} {n}", "6 1\n"), "vocabulary with counts"),
    ("x", text("{w} {i} {n}"), "count or an id"),
    ("x", "cat 37 20\ndog 120 64\nhen 5 5\nox 64 31\n", "seems to be a vocabulary"),
    ("x", "the 900 80\nof 700 75\nand 650 78\n", "seems to be a vocabulary"),
    ("x", "the 900 4500.5\nof 700 3500.5\nand 650 3250.5\nto 90 450.5\n", "seems to be a count"),
    ("x", text("{w} {n} {v}"), "first number of each line seems to be a count"),
    ("x", text("{w} {n} {v}", "6 5\n"), "first number of each line seems to be a count"),
    ("x", text("{w}\t{v}\t{i}"), "last number of each line seems to be a count or an id"),
    ("x", text("{i} {w} {v}", "6 5\n"), "an id or a count before its word"),
    ("x", text("{v}"), "numbers but no words"),
    ("x", text("{w} {v}").replace(" ", ","), "commas"),
    ("x", text("{w} {i}:0.5 9:1"), "sparse"),
    ("x", text("{w} {v}").encode("utf-16"), "UTF-16"),
    ("x", "<!DOCTYPE html>\n<title>Error 404\n", "HTML"),
    ("x", gzip.compress(b"<html>\r\n<head><title>403 Forbidden</title></head>"), "HTML"),
    ("x", '{"cat": [0.1, 0.2]}', "JSON"),
    ("x", written(np.save), r"\.npy array"),
    ("x", written(np.savez), r"\.npz"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_a_file_of_something_else_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(AnalogonError, match=message):
        convert(saved(tmp_path, name, content), tmp_path / "out")


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 30), st.integers(4, 60), st.sampled_from([b"", b"\n"]), st.integers(0, 1000))
def test_the_size_of_binary_numbers_is_told(tmp_path_factory, words, width, end, seed):
    folder, matrix = (
        tmp_path_factory.mktemp("size"),
        np.random.default_rng(seed).normal(size=(words + 2, width)),
    )
    convert(saved(folder, "x", binary(matrix.astype("f4"), end)), folder / "out")
    np.testing.assert_array_equal(WordVectors.load(folder / "out").matrix, matrix.astype("f4"))
    for kind in ("float64", "float16"):
        with pytest.raises(AnalogonError, match=f"holds {kind}"):
            convert(saved(folder, "x", binary(matrix.astype(kind), end)), folder / "out")


@pytest.mark.parametrize(
    ("content", "width"),
    [
        (text("{i} {v}"), 5),
        (text("{w} 1 {v}"), 6),
        ("".join(f"{w} {i} 0.5 -0.25\n" for i, w in enumerate(WORDS)), 3),
        ("".join(f"{w} {i + 1} {i % 2}\n" for i, w in enumerate(WORDS)), 2),
        ("".join(f"{w} {10 * (3 - i // 2)} {i % 2}\n" for i, w in enumerate(WORDS)), 2),
        ("".join(f"{w} {2 + i // 2} 0.{i + 1} 0.5 0.1 0.3\n" for i, w in enumerate(WORDS)), 5),
        (text("{w} {n} {v}", "6 6\n"), 6),
        (
            "".join(
                f"{w} {' '.join(map(str, (50 * v).astype(int)))}\n"
                for w, v in zip(WORDS, MATRIX, strict=True)
            ),
            5,
        ),
        ("".join(f"{w} {i // 2} {i % 2} 1\n" for i, w in enumerate(WORDS)), 3),
    ],
)
def test_numbered_words_and_whole_components_are_vectors(tmp_path, content, width):
    facts = convert(saved(tmp_path, "x", content), tmp_path / "out")
    assert (facts["words"], facts["width"]) == (6, width)


def test_gloves_first_line_need_not_count_its_unk(command, tmp_path):
    folder = FAULTS / "vector-files"
    assert (
        command("retrieve", folder / "p.tsv", "--encoder", folder / "unk_hdr.txt", "--json")[0]["top1"] == 1.0
    )
    assert convert(folder / "unk_hdr.txt", tmp_path)["words"] == len(WordVectors.load(tmp_path).matrix) == 8
    with pytest.raises(AnalogonError, match="has 3 vectors, but its first line declares 1"):
        convert(saved(tmp_path, "x", "1 2\na 1 2\n<unk> 3 4\nb 5 6\n"), tmp_path / "out")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_either_spelling_of_an_accent_finds_its_vector(command, tmp_path, form):
    vectors = saved(tmp_path, "fr.vec", normalize(form, (FAULTS / "nfd/fr.vec").read_text(encoding="utf-8")))
    row = command("retrieve", FAULTS / "nfd/nfd.csv", "--encoder", vectors, "--json")[0]
    assert (row["n"], row["skipped"], row["top1"]) == (20, 0, 1.0)


def test_repeated_and_zero_vectors_are_noted(tmp_path):
    with taking_notes() as notes:
        convert(saved(tmp_path, "x.vec", "\xe9 1 2\nnil 0 0\ne\u0301 3 4\n"), tmp_path / "out")
    assert [line[:22] for line in notes] == ["x.vec: 1 word(s) repea", "x.vec: 1 of 2 words ha"]
    assert WordVectors.load(tmp_path / "out").matrix.tolist() == [[1, 2], [0, 0]]
