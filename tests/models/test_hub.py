import json

from analogon.models import hub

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
