import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoConfig

from analogon.errors import AnalogonError
from analogon.models import hub
from analogon.models.placement import loading

COMMIT = "0" * 40


def test_a_download_that_was_cut_short_is_fetched_again(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "download", lambda *arguments: tmp_path / "fetched")
    folder = tmp_path / "models--org--model/snapshots" / COMMIT
    folder.mkdir(parents=True)
    index = json.dumps({"weight_map": {"x": "model-1.safetensors", "y": "model-2.safetensors"}})
    for name in ("config.json", "model.safetensors.index.json", "model-1.safetensors", "model-2.safetensors"):
        assert hub.pinned("org/model", COMMIT) == tmp_path / "fetched"
        (folder / name).write_text(index)
    assert hub.pinned("org/model", COMMIT) == folder


@pytest.fixture
def repositories(tmp_path, monkeypatch):
    """The hub's files by repository, and the repositories that have been downloaded."""
    files, fetched = {}, []

    def snapshot(name, **options):
        fetched.append(name)
        cached = tmp_path / f"models--{name.replace('/', '--')}"
        for file, text in {
            "refs/main": COMMIT,
            **{f"snapshots/{COMMIT}/{n}": t for n, t in files[name].items()},
        }.items():
            (cached / file).parent.mkdir(parents=True, exist_ok=True)
            (cached / file).write_text(text)
        return cached / "snapshots" / COMMIT

    def info(name, **options):
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in files[name]])

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "snapshot_download", snapshot)
    monkeypatch.setattr(hub, "model_info", info)
    return files, fetched


def test_pickles_are_refused_before_they_are_downloaded(repositories):
    files, fetched = repositories
    files["lab/old"] = {"config.json": "{}", "pytorch_model.bin": ""}
    with pytest.raises(AnalogonError, match="--trusted"):
        hub.download("lab/old")
    assert not fetched
    assert hub.download("lab/old", trusted=True).name == COMMIT


def test_code_from_a_second_repository_is_fetched_with_the_model_and_loaded_offline(repositories):
    files, fetched = repositories
    config = json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "lab/code--own_config.Own"}})
    files["lab/model"] = {"config.json": config, "model.safetensors": ""}
    code = "import transformers\nclass Own(transformers.PreTrainedConfig):\n    model_type = 'own'\n"
    files["lab/code"] = {"own_config.py": code}
    folder = hub.download("lab/model", trusted=True)
    assert fetched == ["lab/model", "lab/code"]
    with pytest.MonkeyPatch.context() as patch, loading(folder, trusted=True):
        patch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("It used the network."))
        patch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(folder / "modules"))
        patch.setattr("sys.path", [*sys.path])
        config = AutoConfig.from_pretrained(folder, trust_remote_code=True, cache_dir=folder.parents[2])
    assert type(config).__name__ == "Own"


def test_a_model_too_large_for_its_gpu_is_one_message(tmp_path):
    with pytest.raises(AnalogonError, match="does not fit in GPU memory"), loading(tmp_path):
        raise torch.OutOfMemoryError


def test_a_timeout_of_years_does_not_stop_a_download(tmp_path):
    years = dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "1500000000")
    fetch = (
        "from analogon.models import hub; print(hub.download('openai-community/gpt2', file='config.json'))"
    )
    environment = os.environ | years | {"HF_HUB_CACHE": str(tmp_path)}
    folder = subprocess.check_output([sys.executable, "-c", fetch], env=environment, text=True).strip()
    assert hub.read_config(tmp_path / folder)["n_layer"] == 12
