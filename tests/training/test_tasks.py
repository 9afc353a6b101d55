import signal

import pytest
import torch
from planted import sentence_rows, sentence_set, vector_set

from analogon.evaluation.retrieval.space import Space
from analogon.models.trained_solver import new_solver
from analogon.models.trained_t5 import load_t5
from analogon.stages.train import Train
from analogon.training import sentences
from analogon.training.loop import train
from analogon.training.solver import SolverTask
from analogon.training.task import Schedule
from analogon.training.text import AutoencoderTask, EndToEndTask, Seq2SeqTask

# Validation losses. A change that moves them changes what a stored model means: raise the version.
PINNED = {
    "1": {
        "feedforward": -0.23507,
        "abelian": -0.81908,
        "seq2seq": 1.79083,
        "autoencoder": 1.51168,
        "end-to-end": 1.76543,
    }
}


def make(kind, model, folder):
    if kind in ("feedforward", "abelian"):
        analogies, vectors = vector_set(relations=(4, 1, 1), warp=2)
        return SolverTask(
            new_solver(kind, 12, 2), analogies, Space.of_texts(vectors, analogies.texts), None, 0.01
        )
    t5, tokenizer = load_t5(model)
    if kind == "seq2seq":
        return Seq2SeqTask(t5, tokenizer, sentence_set(), 8)
    if kind == "end-to-end":
        return EndToEndTask(t5, tokenizer, new_solver("3cosadd", 32, 0), sentence_set(), 4, 8)
    sentences.store((row[3] for row in sentence_rows()), tokenizer, 40, 9, folder)
    return AutoencoderTask(t5, tokenizer, sentences.Sentences(folder), 8)


@pytest.fixture(params=PINNED[Train.version])
def kind(request, nltk_path):
    if request.param == "end-to-end":
        nltk_path("corpora/wordnet")
    return request.param


def run(make_task, work):
    schedule = Schedule(5e-3, batch_size=8, epochs=2, steps=6, validate_every=6, seed=0)
    return train(make_task, schedule, work, torch.device("cpu"))


def test_six_steps_give_the_pinned_loss(kind, tiny_t5, tmp_path):
    _, history = run(lambda: make(kind, tiny_t5, tmp_path), tmp_path)
    losses = [value for _, metric, value in history.curves if metric == "validation_loss"]
    assert losses[-1] == pytest.approx(PINNED[Train.version][kind], rel=1e-3)


def test_every_task_resumes_to_the_same_weights(kind, tiny_t5, tmp_path):
    def with_dropout(interrupt_at=None):
        task, calls = make(kind, tiny_t5, tmp_path), []
        for module in task.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.1

        def loss(examples, original=task.loss):
            calls.append(task.model.training)
            if sum(calls) == interrupt_at:
                signal.raise_signal(signal.SIGINT)
            return original(examples)

        task.loss = loss
        return task

    unbroken, _ = run(with_dropout, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run(lambda: with_dropout(interrupt_at=3), tmp_path)
    # A run that began again would be interrupted at its fourth step.
    resumed, _ = run(lambda: with_dropout(interrupt_at=4), tmp_path)
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)
