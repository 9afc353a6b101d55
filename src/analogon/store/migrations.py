"""Which results of earlier formats may serve again."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from analogon.models import hub
from analogon.store.stored import MANIFEST, Stored

# Format 1 gave these models no positions or wrong ones, and they wrote other tokens than they should.
_MISDECODED = ["bamba", "moshi", "camembert", "data2vec-text", "xmod", "roberta", "roberta-prelayernorm"]
_MISDECODED += ["xlm-roberta", "xlm-roberta-xl"]
_PHI_3_SWITCHES = 4096  # to other positions, at this many tokens


def is_unwatched(stored: Stored) -> bool:
    """Whether a factory made it with no record of its files. It must be loaded to learn which they are."""
    return "factory" in stored.settings and stored.manifest["format"] == 1


def predates(stored: Stored, paths: Iterable[str]) -> bool:
    """Whether any of these was saved after it. Format 1 kept no digests of what a factory finds by itself."""
    files = (file for path in map(Path, paths) for file in (path, *path.rglob("*")) if file.is_file())
    return any(file.stat().st_mtime > (stored.path / MANIFEST).stat().st_mtime for file in files)


def reopen(stored: Stored, recipe: Mapping[str, Any]) -> None:
    """Format 1 asked every model in the paper's way, which is still the default for an encoder-decoder.

    So the answers of one serve a recipe that leaves the way open.
    """
    left = recipe["settings"].get("left_open")
    if left and stored.settings.get("kind") == "prompted" and "left_open" not in stored.settings:
        folder = _model_folder(stored)
        if hub.read_config(folder).get("is_encoder_decoder") if folder else "t5" in stored.path.name:
            stored.settings["left_open"], stored.manifest["identity"] = left, None


def _model_folder(stored: Stored) -> Path | None:
    with suppress(OSError, KeyError):
        if local := stored.manifest["files"].get("model"):
            return Path(local[0]) if Path(local[0]).is_dir() else None
        source = stored.inputs["model"]
        return hub.cached_folder(source.settings["model"], source.facts["commit"])
    return None


def still_holds(stored: Stored) -> bool:
    if stored.manifest["format"] > 1 or stored.settings.get("kind") not in ("prompted", "guided"):
        return True
    folder = _model_folder(stored)
    # With its weights gone, a model's kind cannot be told, and asking it again would cost most.
    kind = hub.read_config(folder).get("model_type") if folder else None
    longest = len(stored.settings.get("template", "")) + stored.settings.get("max_new_tokens", 0)
    return kind not in _MISDECODED and not (kind == "phi3" and longest > _PHI_3_SWITCHES)
