"""A user's object with `score`, against the built-in solvers."""

import numpy as np
import pytest

import analogon
from analogon import AnalogonError

SETS = ["neither", "distractors", "premises", "both"]


class CosMul:
    def score(self, a, b, c, candidates, examples):
        to_a, to_b, to_c = ((1 + term @ candidates.T) / 2 for term in (a, b, c))
        return to_b * to_c / (to_a + 0.001)


class CosAvg:
    def __init__(self, examples):
        self.examples = examples

    def score(self, a, b, c, candidates, examples):
        return (c + (examples[:, 1] - examples[:, 0]).mean(axis=0)) @ candidates.T


class Letters:
    def encode(self, texts):
        return [[text.count(letter) + 0.1 for letter in "etaoinshrdlucmfwyp"] for text in texts]


class Gives:
    def __init__(self, scores, examples="none"):
        self.score, self.examples = lambda a, b, c, x, _: scores(c @ x.T), examples


@pytest.mark.parametrize(("own", "built_in"), [(CosMul(), "3cosmul"), (CosAvg("others"), "3cosavg")])
def test_it_ranks_as_the_built_in_solver_does(own, built_in):
    """Counts of letters make many ties, since a swap of two words changes none."""
    options = {"candidates": ["premises", "distractors"], "split": "validation", "per_analogy": True}
    ours, theirs = (analogon.retrieve("starter", Letters(), each, **options) for each in (own, built_in))
    assert len(set(ours["rank"].to_pylist())) > 100
    assert ours["rank"] == theirs["rank"]
    assert ours["landed"].to_pylist().count("d") == theirs["landed"].to_pylist().count("d")


def test_it_skips_words_without_a_vector_as_the_built_in_solver_does(pair_folder, vector_file):
    ours, theirs = (
        analogon.retrieve(pair_folder, vector_file, each, SETS, max_vocab=9, split="all")
        for each in (CosMul(), "3cosmul")
    )
    for name in ("n", "correct", "mrr", "tied", "is_c", "is_distractor"):
        assert ours[name] == theirs[name]


def test_only_the_order_of_its_scores_counts_and_it_may_write_to_its_arguments(pair_folder, vector_file):
    class Tiny:
        def score(self, a, b, c, candidates, examples):
            c += b - a
            return np.exp(40 * (c @ candidates.T - 3))

    ours, theirs = (analogon.retrieve(pair_folder, vector_file, s, SETS) for s in (Tiny(), "3cosadd"))
    assert (ours["mrr"], ours["tied"]) == (theirs["mrr"], theirs["tied"])


def test_a_function_with_a_score_of_another_kind_is_still_a_function(pair_folder, vector_file):
    class Regressor:
        def __call__(self, a, b, c):
            return b - a + c

        def score(self, x, y): ...

    assert analogon.retrieve(pair_folder, vector_file, Regressor())["top1"][0].as_py() == 1


def test_one_that_asks_for_all_examples_has_seen_the_answer(pair_folder, vector_file):
    rows = analogon.retrieve(pair_folder, vector_file, [CosAvg("all"), CosAvg("others"), CosMul()])
    assert rows["saw_answer"].to_pylist()[:3] == [True, False, False]


def test_it_is_given_no_answer_among_the_other_examples(pair_folder):
    class Spy:
        examples = "others"

        def score(self, a, b, c, candidates, examples):
            assert len(examples) == 4
            assert not np.isclose(c @ examples[:, 0].T, 1).any()
            return c @ candidates.T

    assert analogon.retrieve(pair_folder, Letters(), Spy())["n"][0].as_py() == 20


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (Gives(lambda scores: scores.T[:1]), "returned shape"),
        (Gives(lambda scores: scores * np.nan), "NaN"),
        (Gives(lambda scores: scores / scores.sum(axis=1, keepdims=True)), "other candidates"),
        (CosMul, "not a type"),
        (Gives(lambda scores: scores, "some"), "none, others or all"),
    ],
)
def test_scores_that_would_mislead_are_refused(pair_folder, solver, message):
    with pytest.raises(AnalogonError, match=message):
        analogon.retrieve(pair_folder, Letters(), solver)
