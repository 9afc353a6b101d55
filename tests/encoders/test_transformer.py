import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from loaded import load_encoder
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from analogon.encoders.equal_length import MeanPooledEncoder, adapt
from analogon.errors import AnalogonError

TEXTS = ["the cat", "the dog sees a bone", "a kite", "THE CAT", "the cook found a pan a worm a ball"]
SIZES = {
    "vocab_size": 30,
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
ARCHITECTURES = {
    "bert": SIZES,
    "roberta": SIZES,
    "mpnet": SIZES,
    "deberta": SIZES | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "deberta-v2": SIZES | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_buckets": 8},
    "t5": {"vocab_size": 30, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_vector_is_the_mean_over_that_text_alone(tmp_path, save_bert, architecture):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_bert(tmp_path))
    config = transformers.AutoConfig.for_model(architecture, **ARCHITECTURES[architecture])
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path)
    encoder = model.encoder if architecture == "t5" else model
    with torch.no_grad():
        alone = [encoder(input_ids=torch.tensor([tokenizer(text).input_ids]))[0][0].mean(0) for text in TEXTS]
    np.testing.assert_allclose(load_encoder(tmp_path).encode(TEXTS), np.stack(alone), atol=1e-5)


def test_a_sentence_transformer_keeps_its_pooling_and_default_prompt(tmp_path, save_bert):
    modules = [Transformer(str(save_bert(tmp_path / "bert"))), Pooling(16, pooling_mode="max")]
    peer = SentenceTransformer(modules=modules, prompts={"query": "a bird "}, default_prompt_name="query")
    peer.save(str(tmp_path / "st"), create_model_card=False)
    np.testing.assert_allclose(load_encoder(tmp_path / "st").encode(TEXTS), peer.encode(TEXTS), atol=1e-5)
    mean = load_encoder(tmp_path / "bert").encode(TEXTS)
    np.testing.assert_allclose(load_encoder(tmp_path / "st", pooling="mean").encode(TEXTS), mean, atol=1e-5)
    assert np.abs(mean - peer.encode(TEXTS)).max() > 0.1


def test_texts_that_are_cut_are_counted(tmp_path, save_bert):
    encoder = load_encoder(save_bert(tmp_path, positions=7))
    vectors = encoder.encode([*TEXTS, "the cook found a pan"])
    assert encoder.truncated == 1
    assert (vectors[-1] == vectors[-2]).all()


def test_running_out_of_memory_shrinks_the_batch(tmp_path, save_bert):
    encoder = load_encoder(save_bert(tmp_path))
    encoder.shared = False  # as on a GPU
    expected = encoder.encode(TEXTS)

    def only_one_fits(module, args, kwargs):
        if len(kwargs["input_ids"]) > 1:
            raise torch.OutOfMemoryError

    encoder.model.register_forward_pre_hook(only_one_fits, with_kwargs=True)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["plain", "foreign", "stateful"])
def test_threads_share_only_a_known_model_without_state(tmp_path, save_bert, three_threads, kind):
    class Foreign(torch.nn.Module):
        pass

    loaded, seen = load_encoder(save_bert(tmp_path)), set()
    if kind == "foreign":
        loaded.model.extra = Foreign()
    if kind == "stateful":
        loaded.model.embeddings.register_forward_hook(lambda part, _, output: setattr(part, "last", output))
    encoder = MeanPooledEncoder(loaded.model, loaded.tokenizer)
    alone = np.concatenate([encoder.encode([text]) for text in TEXTS])
    encoder.model.register_forward_pre_hook(lambda *_: seen.add(threading.current_thread()))
    np.testing.assert_allclose(encoder.encode(TEXTS), alone, atol=1e-5)
    assert (seen != {threading.current_thread()}) == (kind == "plain")
    assert ThreadPoolExecutor().submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_a_sentence_transformer_in_memory_keeps_its_width_and_drops_nothing_out(tmp_path, save_bert):
    model = SentenceTransformer(str(save_bert(tmp_path)), truncate_dim=6)
    expected = model.encode(TEXTS)
    np.testing.assert_allclose(adapt(model.train()).encode(TEXTS), expected, atol=1e-5)


def test_missing_weights_are_never_made_up(tmp_path, save_bert):
    config = transformers.AutoConfig.from_pretrained(save_bert(tmp_path), num_hidden_layers=2)
    config.save_pretrained(tmp_path)
    with pytest.raises(AnalogonError, match="would be random"):
        load_encoder(tmp_path)


def test_a_folder_with_no_tokenizer_is_refused(tmp_path, save_bert):
    for file in save_bert(tmp_path).glob("tokenizer*"):
        file.unlink()
    with pytest.raises(AnalogonError, match="tokenizer"):
        load_encoder(tmp_path)


def test_pickled_weights_load_only_when_trusted(tmp_path, save_bert):
    expected = load_encoder(save_bert(tmp_path))
    torch.save(expected.model.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(AnalogonError, match="is a pickle"):
        load_encoder(tmp_path)
    np.testing.assert_allclose(
        load_encoder(tmp_path, trusted=True).encode(TEXTS), expected.encode(TEXTS), atol=1e-6
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_job_that_should_have_a_gpu_does_not_fall_back(tmp_path, save_bert):
    with pytest.raises(AnalogonError, match="meant to use a GPU"):
        load_encoder(save_bert(tmp_path), device="cuda")
