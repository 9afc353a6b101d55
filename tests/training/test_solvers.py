from dataclasses import replace

import numpy as np
import pytest
import torch
from planted import vector_set
from torch.nn.functional import normalize

from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.space import Space
from analogon.models.trained_solver import new_solver
from analogon.notes import taking_notes
from analogon.training.loop import train
from analogon.training.solver import SolverTask
from analogon.training.task import Schedule, split_analogies


def fit(name, analogies, vectors, work, steps, noise=0.01, seed=0):
    def make():
        model = new_solver(name, vectors.shape[1], 2)
        return SolverTask(model, analogies, Space.of_texts(vectors, analogies.texts), None, noise)

    return train(make, Schedule(1e-2, 32, 9, steps, 100, seed), work, torch.device("cpu"))


def naive_ranks(model, analogies, split, vectors, pool):
    """With the premises among the candidates, and a tie as a miss."""
    terms = torch.tensor(split_analogies(analogies, split))
    with torch.no_grad():
        predicted = model(normalize(torch.tensor(vectors)), terms[:, :3])
    scores = normalize(predicted.double()) @ normalize(torch.tensor(pool).double()).T
    return (scores >= scores.gather(1, terms[:, 3:].long()) - 1e-6).sum(1).numpy()


def test_the_abelian_map_is_invertible_and_b_and_c_commute():
    torch.manual_seed(0)
    solver, vectors = new_solver("abelian", 15, 5), 3 * torch.randn(9, 15)
    premises = torch.arange(9).view(3, 3)
    torch.testing.assert_close(solver.phi(solver.phi(vectors), inverse=True), vectors, atol=1e-4, rtol=0)
    predicted = solver(vectors, premises)
    assert torch.equal(predicted, solver(vectors, premises[:, [0, 2, 1]]))
    a, b, c = vectors[premises].unbind(1)
    assert (predicted - (b + c - a)).abs().max() > 0.05


def test_the_feedforward_solver_has_the_papers_shape():
    shapes = [tuple(p.shape) for p in new_solver("feedforward", 4, 5).parameters() if p.ndim == 2]
    assert shapes == [(12, 12), (12, 12), (4, 12), *[(4, 4)] * 8]


def unseen_accuracy(model, analogies, vectors):
    return (naive_ranks(model, analogies, "test", vectors, vectors) == 1).mean()


def test_the_feedforward_solver_learns_to_carry_an_offset(tmp_path):
    analogies, vectors = vector_set()
    task, _ = fit("feedforward", analogies, vectors, tmp_path, steps=300)
    assert unseen_accuracy(new_solver("feedforward", 12, 2), analogies, vectors) < 0.05
    assert unseen_accuracy(task.model, analogies, vectors) > 0.7


def test_the_abelian_solver_learns_a_bent_space_that_defeats_the_offset(tmp_path):
    analogies, vectors = vector_set(warp=2)
    task, _ = fit("abelian", analogies, vectors, tmp_path, steps=500)
    plain = unseen_accuracy(new_solver("3cosadd", 12, 0), analogies, vectors)
    assert unseen_accuracy(task.model, analogies, vectors) > plain + 0.15


def test_validation_ranks_against_premises_and_distractors():
    analogies, vectors = vector_set(relations=(2, 3, 3))
    random = np.random.default_rng(1)
    distractors = (vectors.repeat(40, axis=0) + 0.8 * random.normal(size=(40 * len(vectors), 12))).astype("f")
    model = new_solver("abelian", 12, 1)
    task = SolverTask(model, analogies, Space.of_texts(vectors, analogies.texts), distractors, 0.01)
    with torch.no_grad():
        scores = task.scores(task.tally(task.validation))
    ranks = naive_ranks(model, analogies, "validation", vectors, np.concatenate([vectors, distractors]))
    top1, top5 = (ranks == 1).mean(), (ranks <= 5).mean()
    assert 0 < top1 < top5 < 1
    assert (scores["top1"], scores["top5"]) == pytest.approx((top1, top5))
    assert scores["harmonic_mean"] == pytest.approx(2 / (1 / top1 + 1 / top5))


@pytest.mark.parametrize("name", ["feedforward", "abelian"])
def test_weights_follow_the_seed_and_the_noise_but_not_the_test_relations(name, tmp_path):
    analogies, vectors = vector_set(relations=(3, 1, 2))
    turned = [replace(r, pairs=r.pairs[:, ::-1]) if r.split == "test" else r for r in analogies.relations]

    def weights(analogies, **changes):
        task, _ = fit(name, analogies, vectors, tmp_path, steps=3, **changes)
        return torch.nn.utils.parameters_to_vector(p.contiguous() for p in task.model.parameters())

    first = weights(analogies)
    assert torch.equal(first, weights(replace(analogies, relations=tuple(turned))))
    assert not torch.equal(first, weights(analogies, seed=1))
    assert not torch.equal(first, weights(analogies, noise=0))


def test_analogies_with_unknown_words_are_left_out_aloud(tmp_path):
    analogies, vectors = vector_set(relations=(1, 1, 1))
    vectors[[0, 17]] = 0
    with taking_notes() as notes:
        task, _ = fit("abelian", analogies, vectors, tmp_path, steps=1)
    assert len(task.train) == len(task.validation) == 7 * 6
    assert "14 of 56 train analogies" in notes[0]


@pytest.mark.parametrize(("relations", "split"), [((0, 1, 1), "train"), ((1, 0, 1), "validation")])
def test_a_set_without_a_split_is_told_how_to_give_one(relations, split, tmp_path):
    with pytest.raises(AnalogonError, match=f"no {split} split.*'split' column"):
        fit("abelian", *vector_set(relations=relations), tmp_path, steps=1)
