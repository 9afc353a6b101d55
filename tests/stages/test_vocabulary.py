"""Candidates beyond a set's own texts: those of a file, and words that only subwords give a vector."""

from types import SimpleNamespace

import numpy as np
import pytest

import analogon
from analogon import AnalogonError

PAIRS = [("cat", "ball"), ("dog", "bone"), ("bird", "worm")]


def naive_ranks(vector, words):
    def score(a, b, c, word):
        unit = [vector(each) / np.linalg.norm(vector(each)) for each in (a, b, c, word)]
        return (unit[1] - unit[0] + unit[2]) @ unit[3]

    asked = [(*one, *other) for one in PAIRS for other in PAIRS if one != other]
    return [
        sum(score(a, b, c, w) >= score(a, b, c, d) for w in words if w not in (a, b, c))
        for a, b, c, d in asked
    ]


def test_every_encoder_has_the_sets_texts_and_the_files(tmp_path, vector_file):
    lines = map(str.split, vector_file.read_text().splitlines())
    table = {word: np.array(numbers, float) for word, *numbers in lines}
    uncased = SimpleNamespace(encode=lambda texts: [table[text.lower()] for text in texts])
    (tmp_path / "words.txt").write_text("kite\npan\nBone\ncat\nsaw\nkite\n")
    settings = {"encoder": [vector_file, uncased], "vocabulary": tmp_path / "words.txt"}
    expected = naive_ranks(table.get, ["kite", "pan", "saw", *sum(PAIRS, ())])
    expected[4] += (
        1  # here bone is a rival that beats the answer, and so is Bone. As the answer, it ties with none
    )
    assert analogon.retrieve(PAIRS, **settings, per_analogy=True)["rank"].to_pylist() == 2 * expected
    rows = analogon.retrieve(PAIRS, **settings).to_pylist()[:2]
    assert [(row["pool_size"], "|vocabulary:file@" in row["signature"]) for row in rows] == [(10, True)] * 2

    (tmp_path / "words.txt").write_text("zebra\n")
    row = analogon.retrieve(PAIRS, vector_file, vocabulary=tmp_path / "words.txt").to_pylist()[0]
    assert "1 of 7 candidates cannot be retrieved" in row["notes"]
    for wrong, message in ((vector_file, "one word a line"), ("sett", "Did you mean 'set'")):
        with pytest.raises(AnalogonError, match=message):
            analogon.retrieve(PAIRS, vector_file, vocabulary=wrong)


@pytest.mark.parametrize("vocabulary", ["own", "set"])
def test_subwords_give_unknown_words_their_vectors_only_when_asked(tmp_path, vector_file, vocabulary):
    fasttext = pytest.importorskip("fasttext")
    (tmp_path / "corpus").write_text("cat ball dog bone birds worms kite\n" * 50)
    sizes = {"dim": 8, "bucket": 500, "minCount": 1, "epoch": 1, "thread": 11, "verbose": 0}
    model = fasttext.train_unsupervised(str(tmp_path / "corpus"), **sizes)
    model.save_model(str(path := tmp_path / "model.bin"))
    assert analogon.retrieve(PAIRS, path, vocabulary=vocabulary)["skipped"][0].as_py() == 4
    found = analogon.retrieve(
        PAIRS, {"model": path, "subwords": True}, vocabulary=vocabulary, per_analogy=True
    )
    words = {*sum(PAIRS, ()), *(model.words if vocabulary == "own" else [])}
    assert found["rank"].to_pylist() == naive_ranks(model.get_word_vector, words)
    with pytest.raises(AnalogonError, match=r"needs a fastText \.bin"):
        analogon.retrieve(PAIRS, {"model": vector_file, "subwords": True})
