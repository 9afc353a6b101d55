import json

import numpy as np
import pytest
from transformers import AutoTokenizer

from analogon.errors import AnalogonError
from analogon.models.recipes import EndToEndTraining, Warmup
from analogon.stages.data import Data
from analogon.stages.train_t5 import trained_t5
from analogon.store.store import Store
from analogon.training.sentences import Sentences, documents, interleave, paragraphs


def fetch(tmp_path, model, **warmup):
    settings = EndToEndTraining(model=str(model), warmup=Warmup(batch_size=1, validation_sample=1, **warmup))
    planned = trained_t5(settings, Data.of("starter"), 0, "cpu").inputs["model"].inputs["sentences"]
    stored = Store(tmp_path / "results").get(planned)
    sentences = Sentences(stored.path)
    rows = sentences.take(np.arange(len(sentences.lengths)))
    return AutoTokenizer.from_pretrained(model).batch_decode(rows, skip_special_tokens=True), stored.facts


@pytest.fixture
def corpus(tmp_path):
    """A folder that `datasets` streams as it does a hub repository."""
    (folder := tmp_path / "corpus").mkdir()
    bodies = ["owls nap", None, "owls " * 20, "bees hum", "rats dig"]
    (folder / "train.jsonl").write_text("\n".join(json.dumps({"body": body}) for body in bodies))
    return folder


def test_wrapped_lines_are_joined_and_sentences_are_split(tmp_path):
    (tmp_path / "a.txt").write_text("Dr. Owl came\nhome at 3.5 knots. Was it late?\n\nA heading\n")
    expected = ["Dr. Owl came home at 3.5 knots.", "Was it late?", "A heading"]
    assert list(interleave([paragraphs(tmp_path)], "en")) == expected


def test_corpora_take_turns_and_long_sentences_are_counted_out(tmp_path, tiny_t5, corpus):
    (tmp_path / "own.txt").write_text("cats eat\n\ndogs run\n")
    corpora = [{"dataset": str(corpus), "column": "body"}, str(tmp_path / "own.txt")]
    texts, facts = fetch(tmp_path, tiny_t5, corpora=corpora, max_tokens=10, steps=3)
    assert texts == ["owls nap", "cats eat", "dogs run", "bees hum"]
    assert facts == {"sentences": 4, "too_long": 1}


def test_bad_corpora_are_refused_with_the_fix(tmp_path, corpus):
    with pytest.raises(AnalogonError, match=r"no text column 'text'.*one of: body"):
        next(documents(str(corpus), "text", None, "train", None))
    with pytest.raises(AnalogonError, match="Cannot stream"):
        next(documents(str(corpus), "body", None, "test", None))
    with pytest.raises(AnalogonError, match=r"no \.txt files"):
        next(paragraphs(corpus))
    (tmp_path / "old.txt").write_bytes("café".encode("latin-1"))
    with pytest.raises(AnalogonError, match="not UTF-8"):
        next(paragraphs(tmp_path / "old.txt"))
