"""Each check passes here, and fails when its path is broken."""

import contextlib
from types import SimpleNamespace

import pytest
import torch

from analogon.doctor import checks
from analogon.doctor.rounds import doctor
from analogon.errors import AnalogonError
from analogon.models import cards, placement

SLOW = ("deepspeed",)  # it starts two processes, and tests/models/test_sharding.py runs that path


def status(tmp_path, *names, **options):
    return doctor(results=tmp_path, only=names, **options).to_pylist()


def test_all_pass_with_no_network_and_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It used the network."))
    rows = status(tmp_path, *checks.CHECKS.keys() - SLOW, device="cpu")
    assert [(row["check"], row["status"]) for row in rows if row["status"] != "ok"] == [
        ("training on several GPUs", "skipped")
    ], rows
    assert not list(tmp_path.iterdir())


def second_likeliest(_, logits, draws):
    return logits.topk(40).indices[:, -1].tolist()


def in_this_process(work, count):
    return [[5] * 8] * 24, 1.0


SAMPLER, ENCODE = (
    "analogon.generators.sampling.Sampling.choose",
    "analogon.encoders.equal_length.linears_on",
)
UPDATE = "analogon.training.adafactor.Adafactor.update"


class Scaled(torch.overrides.TorchFunctionMode):
    """Layer norms are a fifth too large."""

    def __torch_function__(self, function, types, arguments=(), named=None):
        result = function(*arguments, **named or {})
        return result * 1.2 if function is torch.nn.functional.layer_norm else result


BREAKS = {
    "driver": ("analogon.doctor.checks.cards", lambda: [cards.Card("V100", "535.1")]),
    "speed": ("analogon.doctor.checks._timed", lambda work: (work(), 10.0)),
    "embedding": (ENCODE, lambda device: Scaled()),
    "int8": (ENCODE, lambda device: Scaled()),
    "ranking": ("analogon.evaluation.retrieval.ranks.count_premises", lambda *_: None),
    **dict.fromkeys(("decoding, T5", "decoding, causal", "device_map"), (SAMPLER, second_likeliest)),
    **dict.fromkeys(("bfloat16", "float16", "4bit"), (SAMPLER, second_likeliest)),
    **dict.fromkeys(("training", "training in bfloat16"), (UPDATE, lambda *_: None)),
    "training on several GPUs": ("analogon.doctor.checks.run_in_processes", lambda *_: [9.0] * 4),
    "deepspeed": ("analogon.doctor.checks.run_in_processes", in_this_process),
    "locks": ("analogon.doctor.checks.locked", lambda *_: contextlib.nullcontext()),
}


@pytest.mark.parametrize("name", checks.CHECKS)
def test_a_broken_path_fails_its_check(name, tmp_path, monkeypatch):
    monkeypatch.setattr(*BREAKS[name])
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    if name == "training on several GPUs":
        monkeypatch.setattr(checks.Node, "device", torch.device("cuda"))
        monkeypatch.setattr(checks, "_processes", lambda node: 2)
    (row,) = status(tmp_path, name)
    assert row["status"] == "FAILED"
    assert "Error:" not in row["found"]
    assert row["advice"] or name == "driver"


@pytest.fixture
def node(monkeypatch):
    def having(card, driver, capability=None, cuda="13.2"):
        listed = [cards.Card(card, driver)]
        for module in (cards, placement):
            monkeypatch.setattr(module, "cards", lambda: listed)
        seen = SimpleNamespace(
            is_available=lambda: bool(capability),
            get_arch_list=lambda: ["sm_75", "sm_90", "sm_120", "compute_120"],
            get_device_capability=lambda: capability,
            get_device_name=lambda: card,
        )
        fake = SimpleNamespace(cuda=seen, version=SimpleNamespace(cuda=cuda), __version__="2.16")
        monkeypatch.setattr(cards, "torch", fake)

    return having


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (("Tesla V100", "580.1", (7, 0)), "compute capability 7.0, and torch 2.16 needs 7.5"),
        (("A100", "550.54"), "driver 550.54, and torch 2.16 needs 580"),
        (("A100", "580.1", None, None), "built without CUDA"),
    ],
)
def test_a_card_that_torch_cannot_use_is_never_passed_over_in_silence(
    node, given, cause, monkeypatch, capsys
):
    node(*given)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert placement.choose_device().type != "cuda"
    assert cause in capsys.readouterr().err
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(AnalogonError, match=cause):
        placement.choose_device()
    assert placement.choose_device("cpu").type == "cpu"


def test_a_card_that_suits_is_taken(node):
    node("H100", "580.1", (9, 0))
    assert placement.choose_device().type == "cuda"
