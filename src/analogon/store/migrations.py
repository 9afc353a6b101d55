"""Which results of earlier formats may serve again."""

from collections.abc import Iterable
from pathlib import Path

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


def still_holds(stored: Stored) -> bool:
    if stored.manifest["format"] > 1 or stored.settings.get("kind") not in ("prompted", "guided"):
        return True
    folder: Path | None
    if local := stored.manifest["files"].get("model"):
        folder = Path(local[0])
    else:
        source = stored.inputs["model"]
        folder = hub.cached_folder(source.settings["model"], source.facts["commit"])
    # With its weights gone, a model's kind cannot be told, and asking it again would cost most.
    kind = hub.read_config(folder).get("model_type") if folder and folder.is_dir() else None
    longest = len(stored.settings.get("template", "")) + stored.settings.get("max_new_tokens", 0)
    return kind not in _MISDECODED and not (kind == "phi3" and longest > _PHI_3_SWITCHES)
