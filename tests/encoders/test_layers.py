from contextlib import ExitStack
from itertools import product

import numpy as np
import pytest
import torch
import transformers
from loaded import load_encoder
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from analogon.encoders.axes import View, depth_in
from analogon.encoders.transformer import Transformer
from analogon.kinds import Place

TEXTS = ["the cat", "the dog sees a bone", "a kite", "the cook found a pan a worm a ball"]
POOLINGS = ("mean", "cls", "last", "max")
SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
ARCHITECTURES = {
    "bert": SIZES,
    "gpt2": {"n_embd": 16, "n_layer": 3, "n_head": 2},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 3, "num_decoder_layers": 1, "num_heads": 2},
    "llama": SIZES,
    "albert": SIZES,  # it has one block, and runs it three times
    "xlnet": {"d_model": 16, "n_layer": 3, "n_head": 2, "d_inner": 32},  # its blocks take tokens first
}


@pytest.fixture
def save(tmp_path, save_bert):
    def model(architecture, side="right"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(save_bert(tmp_path), padding_side=side)
        config = transformers.AutoConfig.for_model(architecture, vocab_size=30, **ARCHITECTURES[architecture])
        made = transformers.AutoModel.from_config(config).eval()
        for part in (made, tokenizer):
            part.save_pretrained(tmp_path)
        return made.encoder if architecture == "t5" else made, tokenizer

    return model


def passes(folder, views):
    return Transformer(model=str(folder)).passes(Place(folder, after=ExitStack()), views, TEXTS)


def by_view(encoders):
    parts = [np.split(each.encode(TEXTS), np.cumsum(each.widths)[:-1], axis=1) for each in encoders]
    return {
        view: part
        for e, own in zip(encoders, parts, strict=True)
        for view, part in zip(e.views, own, strict=True)
    }


@pytest.mark.parametrize(("architecture", "side"), [*product(ARCHITECTURES, ["left"]), ("gpt2", "right")])
def test_each_layer_and_pooling_is_that_of_plain_transformers(tmp_path, save, architecture, side):
    model, tokenizer = save(architecture, side)
    assert depth_in(model.config.to_dict()) == 3
    found = by_view(passes(tmp_path, [View(*each) for each in product((0, 1, 2, 3, None), POOLINGS)]))
    for row, text in enumerate(TEXTS):
        with torch.no_grad():
            output = model(input_ids=torch.tensor([tokenizer(text).input_ids]), output_hidden_states=True)
        for layer, (states,) in [*enumerate(output.hidden_states), (None, output.last_hidden_state)]:
            plain = states.mean(0), states[0], states[-1], states.max(0).values
            for pooling, expected in zip(POOLINGS, plain, strict=True):
                np.testing.assert_allclose(found[layer, pooling][row], expected, atol=2e-5)


@pytest.mark.parametrize(
    ("architecture", "blocks"), [("bert", "encoder.layer"), ("gpt2", "h"), ("t5", "encoder.block")]
)
def test_one_pass_serves_all_and_stops_at_the_deepest(tmp_path, save, architecture, blocks):
    save(architecture)
    (encoder,), ran = passes(tmp_path, [View(*each) for each in product((0, 1, 2), POOLINGS)]), []
    for number, block in enumerate(encoder.model.get_submodule(blocks)):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    encoder.encode(["the cat", "a kite"])
    assert ran == [0, 1]


@pytest.mark.parametrize(("prompt", "count"), [(None, 1), ("query", 2)])
def test_auto_is_a_models_own_pooling_at_any_layer(tmp_path, save, prompt, count):
    save("bert")
    parts = [
        modules.Transformer(str(tmp_path)),
        modules.Pooling(16, pooling_mode="max"),
        modules.Dense(16, 5),
    ]
    peer = SentenceTransformer(modules=parts, prompts={"query": "a bird "}, default_prompt_name=prompt)
    peer.save(str(folder := tmp_path / "own"), create_model_card=False)
    encoders = passes(folder, [View(3, "auto"), View(1, "auto"), View(None, "mean")])
    found = by_view(encoders)
    assert len(encoders) == count
    np.testing.assert_allclose(found[3, "auto"], peer.encode(TEXTS), atol=1e-5)
    np.testing.assert_allclose(
        found[None, "mean"], load_encoder(folder, pooling="mean").encode(TEXTS), atol=1e-5
    )
    del peer[0].auto_model.encoder.layer[1:]
    np.testing.assert_allclose(found[1, "auto"], peer.encode(TEXTS), atol=1e-5)


def test_a_sentence_transformer_with_no_transformer_loads_and_takes_a_prompt(tmp_path, save_bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_bert(tmp_path / "bert"))
    peer = SentenceTransformer(modules=[modules.StaticEmbedding(tokenizer, embedding_dim=8)])
    peer.save(str(tmp_path / "static"), create_model_card=False)
    found = load_encoder(tmp_path / "static", prompt="a bird ").encode(TEXTS)
    np.testing.assert_allclose(found, peer.encode([f"a bird {text}" for text in TEXTS]), atol=1e-6)
