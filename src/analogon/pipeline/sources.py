"""The stages that bring things in: analogy sets and models. They alone use the network."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analogon.models import hub
from analogon.pipeline.artefact import Artefact
from analogon.pipeline.digests import Local
from analogon.pipeline.store import Job


@dataclass(frozen=True)
class ModelSource:
    """What an artefact adds to its `inputs` and `files` to depend on a model."""

    slug: str
    inputs: dict[str, Artefact] = field(default_factory=dict)
    files: dict[str, Local] = field(default_factory=dict)


def plan_model(
    model: str, revision: str | None = None, trusted: bool = False, role: str = "model"
) -> ModelSource:
    """A local folder is keyed by its content. A hub model is pinned to the commit that is first fetched."""
    if Path(model).expanduser().exists():
        return ModelSource("local", files={role: Local.of(model)})
    slug = model.rpartition("/")[2]
    settings = {"model": model, "revision": revision, "trusted": trusted}
    return ModelSource(slug, {role: Artefact("fetch", slug, f"{__name__}:fetch_model", "1", settings)})


def fetch_model(job: Job) -> dict[str, Any]:
    folder = hub.download(job.settings["model"], job.settings["revision"], job.settings["trusted"])
    return {"commit": folder.name, "bytes": weight_bytes(folder)}


def weight_bytes(folder: Path) -> int:
    sizes = [sum(file.stat().st_size for file in folder.rglob(kind)) for kind in ("*.safetensors", "*.bin")]
    return sizes[0] or sizes[1]


def model_folder(job: Job, role: str = "model") -> Path:
    """The folder of the job's model: a local one, a fetched one, or one that an earlier stage trained."""
    if role in job.files:
        return job.files[role]
    stored = job.inputs[role]
    if "commit" not in stored.facts:
        return stored.path / "model"
    return hub.pinned(stored.settings["model"], stored.facts["commit"], stored.settings["trusted"])


def model_identity(job: Job, role: str = "model") -> str:
    """The job's model, as a signature names it."""
    if role in job.files:
        return f"local@{job.digests[role][:8]}"
    stored = job.inputs[role]
    if "commit" not in stored.facts:
        return f"trained@{stored.path.name[-16:-8]}"
    return f"{stored.settings['model']}@{stored.facts['commit'][:8]}"
