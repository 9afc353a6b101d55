"""Which results of earlier formats may serve again."""

from pathlib import Path

from analogon.models import hub
from analogon.pipeline.stored import Stored

# Format 1 gave these models no positions, and they wrote other tokens than they should.
_MISDECODED = ("bamba",)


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
    return not (folder and folder.is_dir()) or hub.read_config(folder).get("model_type") not in _MISDECODED
