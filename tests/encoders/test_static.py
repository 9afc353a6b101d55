import gzip
import pickle
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analogon.encoders import nearest, vector_files
from analogon.encoders.conversion import convert, convert_keyed_vectors
from analogon.encoders.static import WordVectors
from analogon.errors import AnalogonError

IN_GENSIM = """
vectors = KeyedVectors(len(given["vectors"][0]))
vectors.add_vectors(given["words"], given["vectors"])
"""


def keyed(words, width=12, seed=0):
    """What Analogon reads of gensim's KeyedVectors."""
    vectors = np.random.default_rng(seed).normal(size=(len(words), width)).astype("f4")
    return SimpleNamespace(index_to_key=list(words), vectors=vectors)


def stored(vectors, folder):
    convert_keyed_vectors(vectors, folder)
    return WordVectors.load(folder)


def converted(folder, data):
    (folder / "file").write_bytes(data)
    return convert(folder / "file", folder / "out"), WordVectors.load(folder / "out")


def binary(words, matrix, end=b""):
    records = (word.encode() + b" " + row.tobytes() + end for word, row in zip(words, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(records)


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("kind", ["word2vec-binary", "word2vec-text", "glove"])
def test_files_that_gensim_writes_are_read_exactly(tmp_path, monkeypatch, gensim, kind, suffix):
    monkeypatch.setattr(vector_files, "_CHUNK", 5000)
    odd = ["new york", "los ang", "a b c", ". . .", "web 2.0", "東京 都", "007", "nan", '"', "a\xa0b", "\x85"]
    original = keyed(odd + [f"w{i}" for i in range(2000)])
    path = tmp_path / f"vectors{suffix}"
    gensim(
        IN_GENSIM + 'vectors.save_word2vec_format(given["path"], **given["options"])',
        words=original.index_to_key,
        vectors=original.vectors.tolist(),
        path=path,
        options={"binary": "binary" in kind, "write_header": kind != "glove"},
    )
    facts = convert(path, tmp_path / "out")
    vectors = WordVectors.load(tmp_path / "out")
    assert facts == {"words": 2011, "width": 12, "repeated": 0, "zero": 0, "format": kind}
    assert vectors.words == original.index_to_key
    assert isinstance(vectors.matrix, np.memmap)
    np.testing.assert_array_equal(vectors.matrix, original.vectors)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.from_regex(r"[a-zé語]{1,6}( [a-zé語]{1,6}){0,2}", fullmatch=True), min_size=1, unique=True),
    st.sampled_from([b"", b"\n"]),
    st.integers(0, 1000),
)
def test_binary_tokens_with_spaces_survive(tmp_path_factory, words, end, seed):
    matrix = keyed(words, 25, seed).vectors
    _, vectors = converted(tmp_path_factory.mktemp("binary"), binary(words, matrix, end))
    assert vectors.words == words
    np.testing.assert_array_equal(vectors.matrix, matrix)


@pytest.mark.parametrize(
    "data",
    [
        b"4 2\ncat 1 2 \nnil 0 0 \ncat 5 6 \ndog 3 4 \n",
        b"\xef\xbb\xbf4 2\r\ncat 1 2\r\nnil 0 0\r\n\r\ncat 5 6\r\ndog 3 4",
        b"cat\t1\t2\nnil\t0\t0\ncat\t5\t6\ndog\t3\t4\n",
        b"cat   1.0  2e0\nnil -0.0 0\ncat 5 6\ndog +3 4.\n\n",
        binary(["cat", "nil", "cat", "dog"], np.array([[1, 2], [0, 0], [5, 6], [3, 4]], "f4"), b"\n"),
    ],
)
def test_the_first_of_repeated_tokens_wins_and_zero_vectors_are_counted(tmp_path, data):
    facts, vectors = converted(tmp_path, data)
    assert (facts["repeated"], facts["zero"]) == (1, 1)
    assert vectors.words == ["cat", "nil", "dog"]
    assert vectors.matrix.tolist() == [[1, 2], [0, 0], [3, 4]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a word-vector file"),
        (b"a\tb\ncat\tkitten\n", "not a word-vector file"),
        (b"1 999999999\na 1\n", "up to 65,536"),
        (b"a 1 2\nb nan 2\n", "vector 2, for 'b', holds nan"),
        (b"a 1 2\nb 1 -inf\n", "holds inf"),
        (b"a 0 0\n", "other than zeros"),
        (b"3 2\na 1 2\nb 3 4\n", "has 2 vectors, but its first line declares 3"),
        (b"1 2\na 1 2\nb 3 4\n", "has 2 vectors, but its first line declares 1"),
        (b"2 2\na 1 2 3\nb 3 4 5\n", "given as 2, but rows have 3"),
        (b"a 1 2\nb 3 4\nc 5", "line 3: expected a word and 2 numbers, but found 1"),
        (b"a 1 2\nb 0.5 3 4\nc 5 6", "line 2: expected a word and 2 numbers, but found 3"),
        (b"2 2\na 0,1 0,2\nb 0,3 0,4\n", "line 2: expected a number, but found '0,1'"),
        (binary(["a", "b"], np.ones((2, 3), "f4"))[:-2], "cut short"),
        (gzip.compress(b"a 1 2\nb 3 4\n")[:-9], "cut short"),
        (pickle.dumps({"a": [1.0]}), "is a pickle"),
        (gzip.compress(pickle.dumps({"a": [1.0]})), "is a pickle"),
        (b"PK\x03\x04", "Unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_cause(tmp_path, data, message):
    with pytest.raises(AnalogonError, match=message):
        converted(tmp_path, data)


def test_keyed_vectors_are_left_as_they_were(tmp_path):
    original = keyed(["a", "b", 3])
    before = pickle.dumps(original)
    vectors = stored(original, tmp_path)
    assert pickle.dumps(original) == before
    assert vectors.words == ["a", "b", "3"]
    np.testing.assert_array_equal(vectors.matrix, original.vectors)


def test_variants_follow_upper_case_and_the_vocabulary_cap(tmp_path):
    vectors = stored(keyed(["Paris", "straße", "paris", "STRASSE", "PARIS"]), tmp_path)
    texts = ["paris", "Strasse", "rome"]
    assert vectors.first(100).variants(texts, True) == [[0, 2, 4], [1, 3], []]
    assert vectors.first(3).variants(texts, True) == [[0, 2], [1], []]
    assert vectors.first(100).variants(texts, False) == [[2], [], []]
    assert vectors.first(2).variants(texts, False) == [[], [], []]


@pytest.mark.parametrize(
    ("text", "fold", "words", "unknown"),
    [
        ("the dog the", False, ["the", "dog", "the"], []),
        ("“dog”. U.S.", False, ["dog", ".", "U.S."], []),
        ("DOG dog", True, ["Dog", "dog"], []),
        ("The dog", False, ["dog"], ["The"]),
        ("The. u.s.", True, ["the", ".", "U.S."], []),
        ("cat. ...", True, ["."] * 4, ["cat."]),
        ("cat", True, [], ["cat"]),
        ("", True, [], []),
    ],
)
def test_a_text_is_the_sum_of_its_known_words(tmp_path, text, fold, words, unknown):
    original = keyed(["the", "Dog", "dog", ".", "U.S."])
    vectors = stored(original, tmp_path)
    expected = original.vectors[[original.index_to_key.index(word) for word in words]].sum(axis=0)
    np.testing.assert_allclose(vectors.encode([text], fold)[0], expected, atol=1e-6)
    assert vectors.unknown_words([text], fold) == [unknown]


def test_word_order_cannot_change_a_sum(tmp_path):
    original = keyed([f"w{i}" for i in range(40)])
    original.vectors *= np.logspace(-8, 8, 40, dtype="f4")[:, None]
    shuffler = random.Random(0)
    texts = [" ".join(shuffler.sample(original.index_to_key, 40)) for _ in range(20)]
    sums = stored(original, tmp_path).encode(texts, False)
    assert sums.dtype == np.float32
    assert (sums == sums[0]).all()


def test_neighbours_in_a_plain_file_are_gensims(tmp_path, monkeypatch, gensim):
    monkeypatch.setattr(nearest, "_ROWS", 64)
    monkeypatch.setattr(nearest, "_QUERIES", 16)
    original = keyed([f"w{i}" for i in range(1000)])
    words = original.index_to_key[::25]
    expected = gensim(
        IN_GENSIM + 'found = {w: [x for x, _ in vectors.most_similar(w, topn=20)] for w in given["asked"]}',
        words=original.index_to_key,
        vectors=original.vectors.tolist(),
        asked=words,
    )
    assert stored(original, tmp_path).neighbours([*words, "unknown"]) == expected | {"unknown": []}


def test_a_small_vocabulary_gives_every_other_word_with_ties_in_file_order(tmp_path):
    _, vectors = converted(tmp_path, b"a 1 0\nfar -1 0\nnil 0 0\nb 2 0\nc 4 0\n")
    assert vectors.neighbours(["c", "nil"]) == {"c": ["a", "b", "nil", "far"], "nil": []}
    assert vectors.neighbours(["nil"]) == {"nil": []}
    with pytest.raises(AnalogonError, match=r"needs a fastText \.bin"):
        vectors.encode(["a"], False, "fasttext")


def test_static_vectors_load_neither_torch_nor_numba():
    code = (
        "import sys, analogon.encoders.static; sys.exit(bool({'torch', 'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A fastText model with random weights, its file, and its conversion."""
    fasttext = pytest.importorskip("fasttext")
    folder = tmp_path_factory.mktemp("fasttext")
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdé", k=draw.randint(2, 30))) for _ in range(600)]
    (folder / "corpus.txt").write_text(" ".join(words) + "\n", encoding="utf-8")
    # With under ten threads, fastText leaves part of its matrix uninitialised.
    trained = fasttext.train_unsupervised(
        str(folder / "corpus.txt"), dim=20, bucket=500, minCount=1, epoch=1, thread=10, verbose=0
    )
    weights = np.random.default_rng(0).normal(size=trained.get_input_matrix().shape).astype("f4")
    trained.set_matrices(weights, trained.get_output_matrix())
    trained.save_model(str(folder / "model.bin"))
    convert(folder / "model.bin", folder / "out")
    return trained, folder / "model.bin", WordVectors.load(folder / "out")


def test_fasttext_neighbours_are_its_own_under_the_length_limit(model):
    trained, path, vectors = model
    words = [*trained.words[:60], "abcabcd", "dédé."]
    full = {word: [other for _, other in trained.get_nearest_neighbors(word, 20)] for word in words}
    expected = {word: [other for other in others if len(other) < 25] for word, others in full.items()}
    assert expected != full
    assert vectors.neighbours(words, path) == expected


def test_fasttext_gives_unknown_words_their_subword_vectors(model, tmp_path):
    trained, path, vectors = model
    (packed := tmp_path / "model.bin.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert convert(packed, tmp_path)["format"] == "fasttext"
    text = f"{trained.words[3]} {trained.words[4]}.\nunseen"
    expected = sum(trained.get_word_vector(word) for word in text.split())
    np.testing.assert_allclose(vectors.encode([text], False, "sum", packed)[0], expected, atol=1e-6)
    pooled = vectors.encode([text], False, "fasttext", path)[0]
    np.testing.assert_array_equal(pooled, trained.get_sentence_vector(" ".join(text.split())))


@pytest.mark.parametrize("kept", [10, 500, 40_000, -1])
def test_a_cut_fasttext_model_is_refused(model, tmp_path, kept):
    with pytest.raises(AnalogonError, match="cut short"):
        converted(tmp_path, model[1].read_bytes()[:kept])
