"""Stored vectors outlive code changes. If they move, raise the stage's version."""

import numpy as np
import pytest
from loaded import load_encoder

from analogon.data.distractors import make_distractors, spelling_neighbours, words_of
from analogon.digests import fingerprint
from analogon.encoders.registry import ENCODERS
from analogon.imports import PACKAGE
from analogon.models import hub
from analogon.stages import embed
from analogon.stages.data import Data
from analogon.store.stage import Model
from analogon.store.store import Store

VERSION = embed.Embed.version
TEXTS = ["The rain stopped before the train left.", "The trains stop, then they leave."]


def test_the_draw_of_distractors_stays_so_that_their_vectors_serve_again():
    made = make_distractors(TEXTS, spelling_neighbours(words_of(TEXTS)))
    assert fingerprint([each.text for each in made]) == "25d0eebeb1dd10c1"


@pytest.mark.parametrize(
    ("pooling", "expected"), [("auto", [0.00605, 0.02859]), ("mean", [0.03572, 0.17148])]
)
def test_vectors_are_those_of_their_version(pooling, expected):
    vectors = load_encoder(hub.download("sentence-transformers/all-MiniLM-L6-v2"), pooling=pooling).encode(
        TEXTS
    )
    assert VERSION.startswith("1.")
    assert vectors[:, 0] == pytest.approx(expected, abs=1e-4)


def test_int8_is_fitted_on_the_sample_of_its_version():
    assert (VERSION.partition(".")[0], fingerprint((PACKAGE / "encoders/int8.txt").read_text())) == (
        "1",
        "c0a2890c476f1331",
    )


def test_an_interrupted_embedding_resumes_after_its_last_chunk(tmp_path, pair_folder, monkeypatch):
    class Flaky:
        asked = []

        def encode(self, texts):
            self.asked.append(len(texts))
            if len(self.asked) == 3:
                raise KeyboardInterrupt
            return [[len(text), sum(map(ord, text))] for text in texts]

    monkeypatch.setattr(embed, "_CHUNK", 8)
    embedded = embed.Embed(Model(ENCODERS.holding(Flaky(), "flaky")), Data.of(str(pair_folder)))
    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path / "broken").get(embedded)
    resumed = np.load(Store(tmp_path / "broken").get(embedded).path / "vectors.npy")
    assert Flaky.asked == [8, 8, 8, 8, 6]
    assert np.array_equal(resumed, np.load(Store(tmp_path / "clean").get(embedded).path / "vectors.npy"))
