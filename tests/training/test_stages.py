import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from loaded import load_encoder
from planted import sentence_rows, sentence_set, write_sentence_set
from safetensors.torch import load_file

from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.generators.protocol import Premises
from analogon.generators.trained import TrainedT5
from analogon.kinds import Place
from analogon.models.bottleneck import Bottleneck
from analogon.models.recipes import EndToEndTraining, Seq2SeqTraining, Warmup
from analogon.models.trained import read_card
from analogon.models.trained_solver import load_solver
from analogon.models.trained_t5 import load_t5, tokenize
from analogon.solvers import learned, protocol
from analogon.stages.data import Data
from analogon.stages.train_t5 import trained_t5
from analogon.store.store import Store
from analogon.sweep.plan import plan
from analogon.training.task import split_analogies

QUICK = {"epochs": 50, "batch_size": 16, "learning_rate": 5e-3, "validate_every": 50}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, nltk_path):
    nltk_path("corpora/wordnet")
    folder = tmp_path_factory.mktemp("training")
    write_sentence_set(folder / "set.tsv")
    (folder / "corpus.txt").write_text("\n\n".join(text for row in sentence_rows() for text in row[2:]))
    return folder


def recipe(kind, folder, model, **changes):
    shared = QUICK | {"model": str(model), "steps": 150}
    if kind == "seq2seq":
        return Seq2SeqTraining(**shared | {"steps": 300, "batch_size": 32} | changes)
    warmup = Warmup(**QUICK, corpora=[str(folder / "corpus.txt")], steps=150, validation_sample=16)
    return EndToEndTraining(**shared | {"warmup": warmup} | changes, solver=kind, blocks=1, max_new_tokens=6)


def planned(settings, folder, seed=0):
    return trained_t5(settings, Data.of(str(folder / "set.tsv")), seed, "cpu")


def build(settings, folder):
    return Store(folder / "results").get(planned(settings, folder))


def generator_in(folder, **settings):
    return TrainedT5(model=str(folder), greedy=True, max_new_tokens=6, **settings).load(Place(folder))


def curve(stored, metric="validation_loss"):
    return [
        row["value"]
        for row in pq.read_table(stored.path / "curves.parquet").to_pylist()
        if row["metric"] == metric
    ]


@pytest.mark.parametrize("kind", ["seq2seq", "3cosadd", "feedforward", "abelian"])
def test_a_copied_model_writes_the_planted_tasks_unseen_answers(kind, folder, tiny_t5, tmp_path):
    copy = shutil.copytree(build(recipe(kind, folder, tiny_t5), folder).path / "model", tmp_path / "copy")
    analogies = sentence_set()
    texts = np.array(analogies.texts)[split_analogies(analogies, "test")].tolist()
    generator = generator_in(copy)
    outputs = generator.generate([Premises(*terms[:3]) for terms in texts], seed=0)
    assert np.mean([output.text == terms[3] for output, terms in zip(outputs, texts, strict=True)]) > 0.8
    assert "model" in generator.kind.signature(Place(copy))["reduced"]


def test_float16_keeps_the_layers_that_overflow_in_float32(folder, tiny_t5):
    model = build(recipe("seq2seq", folder, tiny_t5), folder).path / "model"
    t5 = generator_in(model, precision="float16").decoder._model
    dense = t5.encoder.block[0].layer[-1].DenseReluDense
    assert (t5.lm_head.weight.dtype, dense.wo.weight.dtype) == (torch.float16, torch.float32)


def test_seq2seq_encodes_each_pair_once(folder, tiny_t5, monkeypatch):
    model = build(recipe("seq2seq", folder, tiny_t5), folder).path / "model"
    generator, read = generator_in(model), []
    encode = generator.decoder.encode
    monkeypatch.setattr(generator.decoder, "encode", lambda inputs: read.extend(inputs) or encode(inputs))
    asked = [Premises("cats eat", "cats eat today", c) for c in ("owls", "dogs run", "bees hum again again")]
    together = generator.generate(asked, seed=0)
    assert len(read) == 1
    assert together == [generator.generate([one], seed=0)[0] for one in asked]


def test_the_warm_up_learns_to_write_a_sentence_from_its_vector(folder, tiny_t5):
    warmed = Store(folder / "results").get(
        planned(recipe("abelian", folder, tiny_t5), folder).inputs["model"]
    )
    assert curve(warmed)[0] > 2
    assert curve(warmed)[-1] < 0.1
    with pytest.raises(AnalogonError, match="task 'autoencoder', so it cannot be a generator"):
        generator_in(warmed.path / "model")


def test_retrieval_gets_the_vector_that_the_decoder_was_trained_on(folder, tiny_t5):
    model = build(recipe("feedforward", folder, tiny_t5), folder).path / "model"
    texts = ["cats eat", "cats eat today", "owls nap"]
    t5, tokenizer = load_t5(model)
    whole = Bottleneck(t5, load_solver(model, read_card(model)))
    with torch.no_grad():
        expected = whole.solve(whole.pool(tokenize(tokenizer, texts)), torch.tensor([[0, 1, 2]]))
    solver, vectors = (
        learned.TrainedSolver(method=str(model)).load(Place(model)),
        load_encoder(model).encode(texts),
    )
    probes = solver.probe(protocol.Premises(vectors, *np.arange(3)[:, None], np.empty((0, 2, 32))))
    assert solver.raw
    np.testing.assert_allclose(probes.vectors, protocol.unit(expected.numpy()), atol=1e-5)
    with pytest.raises(AnalogonError, match="width 32, not 8"):
        solver.probe(protocol.Premises(vectors[:, :8], *np.arange(3)[:, None], np.empty((0, 2, 8))))


def test_trained_models_reach_both_tables_marked_as_reduced(folder, tiny_t5):
    config = {
        "device": "cpu",
        "trained": {"whole": recipe("abelian", folder, tiny_t5)},
        "solvers": {"short": {"method": "feedforward", "training": {"steps": 3, "validation_sample": 9}}},
        "sweeps": [
            {"encoders": ["whole"], "generators": ["whole"]},
            {"encoders": [str(tiny_t5)], "solvers": ["short"], "seeds": [0, 1]},
        ],
    }
    for sweep in config["sweeps"]:
        sweep |= {"datasets": [str(folder / "set.tsv")], "candidates": ["neither"], "pcs": False}
        sweep["no_model"] = False
    cells = [cell for cell in plan(parse_config(config)).cells if cell.labels.get("generator") != "copy-c"]
    stored = [Store(folder / "results").get(cell.stage) for cell in cells]
    assert [each.manifest["signature"]["reduced"] for each in stored] == ["model+warmup"] * 2 + ["steps"] * 2
    assert len({each.signature for each in stored}) == 4
    assert pq.read_table(stored[1].path / "rows.parquet")["exact_match"][0].as_py() > 0.8


def test_two_processes_train_as_one_does(folder, tiny_t5, tmp_path):
    # Three examples a batch are shared unevenly, and the one validation example leaves a process idle.
    changes = {"steps": 4, "batch_size": 3, "validate_every": 2, "validation_sample": 1}
    one, two = (
        Store(tmp_path / str(gpus)).get(
            planned(recipe("seq2seq", folder, tiny_t5, gpus=gpus, **changes), folder)
        )
        for gpus in (1, 2)
    )
    for metric in ("train_loss", "validation_loss"):
        assert curve(two, metric) == pytest.approx(curve(one, metric), rel=1e-4)
    weights = [load_file(stored.path / "model" / "model.safetensors") for stored in (one, two)]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_variants_sets_and_seeds_share_one_warm_up_and_machines_change_no_name(folder, tiny_t5):
    first = planned(recipe("abelian", folder, tiny_t5), folder)
    other = trained_t5(recipe("3cosadd", folder, tiny_t5), Data.of("starter"), 7, "cuda")
    assert first.inputs["model"].name == other.inputs["model"].name
    elsewhere = recipe("abelian", folder, tiny_t5, gpus=4, batch_tokens=99, checkpoint_minutes=1)
    assert planned(elsewhere, folder).name == first.name
    assert planned(elsewhere, folder, seed=1).name != first.name


def test_the_defaults_are_the_papers():
    def main(settings):
        return settings.learning_rate, settings.batch_size, settings.epochs, settings.steps

    assert main(Seq2SeqTraining()) == (3e-5, 64, 3, None)
    assert main(EndToEndTraining()) == (1e-4, 64, 1, None)
    assert main(Warmup()) == (3e-5, 72, 1, 281_600)
