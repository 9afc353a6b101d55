import numpy as np
import pytest
import torch
from language_models import SMOL, tiny, tokenizer_of

import analogon
from analogon.encoders import likelihood
from analogon.evaluation.retrieval.outcomes import Outcomes
from analogon.evaluation.retrieval.reranking import Reading, rerank
from analogon.solvers.reranked import WORST_DEFICIT, Reranked, Shortlists, features

# a, b and c; then d, a swap of d, and an unrelated text that is far likelier than either.
TEXTS = ["he sings", "he never sings", "she runs home", "she never runs home", "never she runs home", "oh"]
LIKELIHOOD = np.array([[-10, 3], [-14, 4], [-14, 4], [-18, 5], [-24, 5], [-1, 2]], float)


def rescore(lists, **settings):
    return Reranked(method="reranked", **settings).rescore(lists)


def shortlist(order=(2, 3, 4, 5)):
    scores = np.array([0.1, 0.5, 0.7, 0.6, 0.62, 0.1])[list(order)]
    return Shortlists(TEXTS, LIKELIHOOD, np.array([[0, 1, 2]]), np.array([order]), scores[None])


def test_each_feature_has_its_meaning():
    found = {name: values[0].tolist() for name, values in features(shortlist()).items()}
    assert found["is_premise"] == [1, 0, 0, 0]
    assert found["added"] == [0, 1, 1, 0]
    assert found["deficit"] == pytest.approx([0, 0, 6 / WORST_DEFICIT, 0])


def test_the_fluent_edit_beats_a_premise_and_a_swap_in_any_order():
    scores = rescore(shortlist(), offset=True, fluency=True)[0]
    assert scores.argmax() == 1
    _, answer, swap, _ = rescore(shortlist(), offset=True, fluency=False)[0]
    assert swap > answer
    assert rescore(shortlist((5, 4, 3, 2)), offset=True, fluency=True)[0, ::-1] == pytest.approx(scores)


def test_the_control_does_not_use_the_edit_from_a_to_b():
    lists = shortlist()
    turned = Shortlists(TEXTS, LIKELIHOOD, np.array([[1, 0, 2]]), lists.candidates, lists.scores)
    assert (rescore(lists, offset=False, fluency=True) == rescore(turned, offset=False, fluency=True)).all()
    assert (rescore(lists, offset=True, fluency=True) != rescore(turned, offset=True, fluency=True)).any()


def test_a_tie_is_a_miss_and_an_answer_off_the_shortlist_keeps_its_rank():
    top = np.array([[0, 1, 2, 3, 4], [0, 1, 2, 3, 5], [0, 1, 2, 3, 5], [0, 1, 3, -1, -1]])
    premises, blank = np.tile([0, 1, 2], (4, 1)), np.zeros(top.shape)
    before = Outcomes(
        np.ones(4, bool), np.array([4, 4, 40, 3]), top, blank, blank > 0, premises, np.zeros(4, bool)
    )

    def likes_the_answer_and_its_swap(lists):
        return (
            lists.scores
            + np.array(["never" in text and "she" in text for text in lists.texts])[lists.candidates]
        )

    after = rerank(before, Reading(TEXTS, LIKELIHOOD, premises, top), likes_the_answer_and_its_swap)
    assert after.rank.tolist() == [2, 1, 40, 1]
    assert after.top[0, :2].tolist() == [4, 3]
    assert after.top[3].tolist() == [3, 0, 1, -1, -1]


@pytest.mark.parametrize(("kind", "passes"), [("llama", 1), ("gpt2", 1), ("sliding", 5), ("mamba", 6)])
def test_a_likelihood_is_the_models_own_loss_over_a_line(kind, passes, three_threads):
    tokenizer, trees = tokenizer_of(SMOL), []
    reader = likelihood.Likelihood(tiny(kind, len(tokenizer)), tokenizer)
    reader.on_progress = trees.append
    for text, (found, count) in zip(TEXTS, reader.encode(TEXTS), strict=True):
        line = torch.tensor([[*reader.newline, *reader.tokenizer(text).input_ids, *reader.newline]])
        assert count == line.shape[1] - 1
        assert found == pytest.approx(-reader.model(line, labels=line).loss.item() * count, rel=1e-5)
    assert len(trees) == passes


def test_reading_tells_apart_what_summed_word_vectors_cannot(tmp_path):
    nouns = {"cat": "a mouse", "dog": "a bone", "child": "an apple", "farmer": "his lunch"}
    pairs = [(f"The {who} eats {what} .", f"The {who} ate {what} .") for who, what in nouns.items()]
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    words, rng = sorted({word for pair in pairs for word in " ".join(pair).split()}), np.random.default_rng(0)
    (tmp_path / "vectors.txt").write_text(
        "".join(f"{w} {' '.join(map(str, rng.normal(size=50)))}\n" for w in words)
    )
    solvers = ["calibrated", {"method": "reranked", "fluency": False}, "reranked"]
    rows = analogon.retrieve(tmp_path / "pairs.tsv", tmp_path / "vectors.txt", solvers, "both").to_pylist()
    assert [row["top1"] for row in rows[:2]] == [0, 0]
    assert rows[2]["top1"] >= 0.75
    assert "reader:HuggingFaceTB/SmolLM2-135M@" in rows[2]["signature"]
    assert "solver:reranked," in rows[2]["signature"]
