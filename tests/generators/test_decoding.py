import numpy as np
import pytest
import torch
from language_models import ARCHITECTURES, END, OTHERS, tiny
from transformers import EtaLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper

from analogon.errors import AnalogonError
from analogon.generators import causal
from analogon.generators.decoding import Decoder, Request, Sampling
from analogon.generators.forward import ForwardStepper
from analogon.generators.t5 import T5Stepper

GREEDY = Sampling(greedy=True)


def inputs(count, opening=(), longest=14):
    random = np.random.default_rng(0)
    return [[*opening, *random.integers(3, 16, random.integers(1, longest)).tolist()] for _ in range(count)]


def alone(model, tokens, limit, prefix=()):
    """transformers' greedy tokens for one request."""
    given, options = tokens, {}
    if model.config.is_encoder_decoder:
        given = [model.generation_config.decoder_start_token_id, *prefix]
        options = {"decoder_input_ids": torch.tensor([given])}
    ids = torch.tensor([tokens])
    out = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, **options)
    return [token for token in out[0, len(given) :].tolist() if token != END]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_outputs_equal_transformers_one_at_a_time(architecture):
    model, prompts = tiny(architecture), inputs(21, opening=[5, 9, 4])
    batch_size = 16 if "T5" in type(model).__name__ else 8
    written = Decoder(model, batch_size).decode([Request(tokens) for tokens in prompts], GREEDY, 36)
    expected = [alone(model, tokens, 36) for tokens in prompts]
    assert [each.tokens for each in written] == expected
    assert [each.truncated for each in written] == [len(tokens) == 36 for tokens in expected]
    assert len(set(map(tuple, expected))) > 2


@pytest.mark.parametrize("architecture", OTHERS)
def test_hybrid_windowed_and_sparse_models_equal_transformers(architecture):
    model, prompts = tiny(architecture), inputs(7, opening=[5, 9, 4])
    model.generation_config.eos_token_id = [END, 7]
    written = Decoder(model, 4).decode([Request(tokens) for tokens in prompts], GREEDY, 10)
    expected = [alone(model, tokens, 10) for tokens in prompts]
    assert [each.tokens for each in written] == [[t for t in tokens if t != 7] for tokens in expected]
    assert len(set(map(tuple, expected))) > 2


def test_every_architecture_of_the_causal_stepper_is_compared_above_and_no_windowed_one_is_taken():
    assert all(causal.suits(tiny(architecture)) for architecture in causal.SUITED)
    assert not causal.suits(tiny("sliding"))


def test_causal_prompts_that_are_long_equal_or_only_the_opening_equal_transformers(three_threads):
    model, opening = tiny("qwen2"), [5, 9, 4]
    for prompts in ([*inputs(9, opening, longest=300), opening, [*opening, 6]], [opening] * 3, [[5], [6]]):
        written = Decoder(model).decode([Request(tokens) for tokens in prompts], GREEDY, 6)
        assert [each.tokens for each in written] == [alone(model, tokens, 6) for tokens in prompts]


def test_chunks_that_are_decoded_together_keep_their_samples():
    model, requests = tiny("llama"), [Request(tokens) for tokens in inputs(30)]
    apart = [Decoder(model).decode(requests[at : at + 15], Sampling(), 20, at) for at in (0, 15)]
    streams = [(at, place) for at in (0, 15) for place in range(15)]
    assert Decoder(model).decode(requests, Sampling(), 20, streams) == apart[0] + apart[1]
    assert Decoder(model, 7, ForwardStepper(model)).decode(requests[:15], Sampling(), 20) == apart[0]


@pytest.mark.parametrize("architecture", ["bamba", "jamba", "lfm2", "qwen3.5"])
@torch.inference_mode()
def test_rows_that_fork_as_in_a_beam_keep_their_own_states(architecture):
    model, texts = tiny(architecture), [[3, 8, 5, 12], [9, 4, 14, 6]]
    stepper = ForwardStepper(model)
    cohort = stepper.start([Request(text) for text in texts], 4)
    for rows, tokens in ([1, 0, 1], [5, 6, 7]), ([2, 2, 1], [8, 9, 10]), ([2, 0], [11, 12]):
        cohort.keep(rows)
        texts = [[*texts[row], token] for row, token in zip(rows, tokens, strict=True)]
        whole = model(torch.tensor(texts), use_cache=False).logits[:, -1]
        stepped = stepper.step([cohort], tokens, list(range(len(rows))))
        torch.testing.assert_close(stepped, whole, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "cause"),
    [
        ("roberta", "differently token by token"),
        ("minimax", "fails when it is decoded in batches"),
        ("rwkv", "keeps no cache"),
        ("longrope", "after 12 tokens"),
    ],
)
def test_a_model_that_cannot_be_stepped_rightly_is_refused(architecture, cause):
    with pytest.raises(AnalogonError, match=cause):
        Decoder(tiny(architecture)).decode([Request(p) for p in inputs(7, opening=[5, 9])], GREEDY, 10)


def test_a_model_that_ignores_its_positions_is_refused():
    model = tiny("bamba")
    model.register_forward_pre_hook(
        lambda _, args, named: (args, named | {"position_ids": None}), with_kwargs=True
    )
    with pytest.raises(AnalogonError, match="differently token by token"):
        Decoder(model).decode([Request([4, 5])], GREEDY, 3)


@pytest.mark.parametrize("stepper", [T5Stepper, ForwardStepper])
def test_shared_states_with_prefixes_of_different_lengths_equal_one_at_a_time(stepper):
    model, sources, prefixes = tiny("flan"), inputs(3), [[], *inputs(6, longest=7)]
    decoder = Decoder(model, 16, stepper(model))
    requests = [Request(states=states, prefix=p) for states in decoder.encode(sources) for p in prefixes]
    expected = [alone(model, source, 10, prefix) for source in sources for prefix in prefixes]
    assert [each.tokens for each in decoder.decode(requests, GREEDY, 10)] == expected


def test_long_inputs_encoded_in_several_threads_equal_transformers(three_threads):
    model, sources = tiny("flan"), inputs(12, longest=300)
    for source, states in zip(sources, Decoder(model).encode(sources), strict=True):
        torch.testing.assert_close(states, model.encoder(torch.tensor([source]))[0][0], atol=1e-4, rtol=1e-4)


def test_samples_follow_the_seed_and_not_the_batch_or_the_stepper():
    model, requests = tiny("flan"), [Request(tokens) for tokens in inputs(50)]
    first = Decoder(model, 32).decode(requests, Sampling(), 40, seed=1)
    assert len({len(each.tokens) for each in first}) > 5
    assert Decoder(model, 3).decode(requests, Sampling(), 40, seed=1) == first
    assert Decoder(model, 7, ForwardStepper(model)).decode(requests, Sampling(), 40, seed=1) == first
    assert Decoder(model, 32).decode(requests, Sampling(), 40, seed=2) != first


@pytest.mark.parametrize(
    "sampling", [Sampling(), Sampling(eta=0.02, top_k=None, temperature=0.7), Sampling(eta=None)]
)
@pytest.mark.parametrize("spread", [1, 4])
def test_tokens_are_drawn_from_the_distribution_of_transformers(sampling, spread):
    torch.manual_seed(0)
    logits = scores = spread * torch.randn(1, 120)
    for warper, setting in (
        (TemperatureLogitsWarper, sampling.temperature),
        (TopKLogitsWarper, sampling.top_k),
        (EtaLogitsWarper, sampling.eta),
    ):
        scores = warper(setting)(None, scores) if setting else scores
    draws = (torch.arange(10_000, dtype=torch.float64) + 0.5) / 10_000
    shares = np.bincount(sampling.choose(logits.expand(len(draws), -1), draws), minlength=120) / len(draws)
    np.testing.assert_allclose(shares, scores.softmax(-1)[0], atol=1.1e-4)


def test_a_causal_model_reads_the_shared_opening_once_and_no_finished_row():
    model, opening, read = tiny("llama"), [7] * 40, []
    Decoder(model).decode([Request([4])], GREEDY, 1)  # a model's trial is made once, on first use
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
    prompts = inputs(20, opening)
    written = Decoder(model, 4).decode([Request(tokens) for tokens in prompts], Sampling(), 30)
    own = sum(
        len(p) - len(opening) + len(w.tokens) - w.truncated for p, w in zip(prompts, written, strict=True)
    )
    assert sum(read) == len(opening) + own


def test_a_model_in_training_decodes_without_dropout_and_is_left_in_training():
    model, prompts = tiny("bart"), inputs(4)
    expected = [alone(model, tokens, 8) for tokens in prompts]
    written = Decoder(model.train()).decode([Request(tokens) for tokens in prompts], GREEDY, 8)
    assert [each.tokens for each in written] == expected
    assert model.training


def fitting(monkeypatch, rows):
    """Memory for so many rows, which runs out only once some have been written."""
    step = T5Stepper.step

    def limited(self, cohorts, tokens, wanted):
        if len(tokens) > rows and cohorts[0].position > 2:
            raise torch.OutOfMemoryError
        return step(self, cohorts, tokens, wanted)

    monkeypatch.setattr(T5Stepper, "step", limited)


def test_running_out_of_memory_in_float32_shrinks_the_batch_and_changes_nothing(monkeypatch):
    model, requests = tiny("flan"), [Request(tokens) for tokens in inputs(30)]
    expected = Decoder(model).decode(requests, Sampling(), 12)
    fitting(monkeypatch, 5)
    decoder = Decoder(model, 32)
    assert decoder.decode(requests, Sampling(), 12) == expected
    assert decoder.batch_size == 4


@pytest.mark.parametrize(
    ("dtype", "rows", "advice"),
    [(torch.bfloat16, 5, "'batch_size' to 16"), (torch.float32, 0, "'placement'")],
)
def test_running_out_of_memory_otherwise_names_the_setting(monkeypatch, dtype, rows, advice):
    fitting(monkeypatch, rows)
    with pytest.raises(AnalogonError, match=advice):
        Decoder(tiny("flan").to(dtype), 32).decode([Request(tokens) for tokens in inputs(30)], Sampling(), 12)


@pytest.mark.parametrize("name", ["flan", "llama"])
def test_the_default_batch_doubles_while_its_cache_takes_a_third_of_the_gpu(monkeypatch, name):
    model, requests = tiny(name), [Request([3 + n % 7, 3 + n // 7 % 7, 4, 5]) for n in range(300)]
    start = {"decoder_input_ids": torch.tensor([[0]])} if name == "flan" else {}
    cache = model(torch.tensor([[3]]), **start).past_key_values
    layers = getattr(cache, "self_attention_cache", cache).layers
    a_row = (4 + 3) * sum(layer.keys.nbytes + layer.values.nbytes for layer in layers)
    expected = Decoder(model).decode(requests, GREEDY, 3)

    def rows(room, given=None):
        monkeypatch.setattr("analogon.generators.decoding.room_beside", lambda _: room)
        decoder = Decoder(model, given)
        assert decoder.decode(requests, GREEDY, 3) == expected
        return decoder.batch_size

    assert [rows(3 * 512 * a_row - 1), rows(3 * 512 * a_row), rows(10**12)] == [256, 512, 1024]
    assert rows(10**12, 100) == 100


def test_a_default_batch_that_ran_out_of_memory_stays_small(monkeypatch):
    monkeypatch.setattr("analogon.generators.decoding.room_beside", lambda _: 10**12)
    fitting(monkeypatch, 5)
    decoder, requests = Decoder(tiny("flan")), [Request(tokens) for tokens in inputs(30)]
    decoder.decode(requests, Sampling(), 12)
    decoder.decode(requests[:1], Sampling(), 12)
    assert decoder.batch_size == 4


def test_scores_that_are_not_numbers_are_refused():
    model = tiny("flan")
    model.lm_head.weight.data[3, 0] = torch.nan
    with pytest.raises(AnalogonError, match="precision"):
        Decoder(model).decode([Request([4, 5])], Sampling(), 3)
