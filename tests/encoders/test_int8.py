import numpy as np
import pytest
import torch
from loaded import load_encoder

import analogon
from analogon.encoders import int8
from analogon.errors import AnalogonError
from analogon.models import hub

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="int8 needs oneDNN")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def converted(layer, x):
    int8.convert(layer, torch.inference_mode()(lambda texts: layer(x).numpy()))
    return torch.inference_mode()(layer)


def test_channels_that_dwarf_the_rest_cost_little_and_nothing_saturates():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(200, 256)
    x[:, 0] += 500
    x[:, 1] *= 30
    layer.weight[:8] = torch.eye(256)[:8] + torch.eye(256)[1:9]  # mixed, these give the largest pairs
    expected = layer(x)
    error = converted(layer, x)(x) - expected
    assert 0 < (error.std(0) / expected.std(0)).max() < 0.03


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_a_value_that_is_no_number_is_not_rounded_into_one(value):
    x = torch.randn(50, 32)
    layer = converted(torch.nn.Linear(32, 8), x)
    x[0, 3] = value
    assert layer(x).isfinite().all(dim=1).tolist() == [False] + [True] * 49


def test_vectors_stay_close_to_float32_whatever_their_batch():
    texts = ["The rain stopped before the train left.", "The trains stop, then they leave.", "Owls hunt."]
    exact, rounded = (
        load_encoder(hub.download(MINILM), "cpu", precision=each) for each in ("float32", "int8")
    )
    together = rounded.encode(texts)
    cosines = (together * exact.encode(texts)).sum(axis=1)
    assert 0.999 < cosines.min() <= cosines.max() < 0.999999
    np.testing.assert_allclose(together[:1], rounded.encode(texts[:1]), atol=1e-5)


def test_a_model_that_is_too_inexact_is_refused(monkeypatch):
    monkeypatch.setattr(int8, "_LARGEST_PAIR", 3)
    with pytest.raises(AnalogonError, match="too inexact in int8"):
        load_encoder(hub.download(MINILM), "cpu", precision="int8")


def test_a_model_with_nothing_to_convert_is_refused():
    with pytest.raises(AnalogonError, match=r"no torch\.nn\.Linear"):
        converted(torch.nn.LayerNorm(4), torch.randn(9, 4))


def test_it_is_in_the_signature_and_needs_no_gpu(pair_folder):
    (row, *_) = analogon.pcs(pair_folder, {"model": MINILM, "precision": "int8"}, device="cuda").to_pylist()
    assert "encoder_precision:int8" in row["signature"]
