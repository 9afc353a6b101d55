"""The stages that bring things in: analogy sets and models. They alone use the network."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analogon.data import named
from analogon.errors import AnalogonError, unknown
from analogon.extension import source_file
from analogon.models import hub
from analogon.pipeline.artefact import Artefact, fingerprint
from analogon.pipeline.digests import Local
from analogon.pipeline.store import Job
lazy from analogon.data.read import read_set


@dataclass(frozen=True)
class ModelSource:
    """What an artefact adds to its `inputs` and `files` to depend on a model."""

    slug: str
    inputs: dict[str, Artefact] = field(default_factory=dict)
    files: dict[str, Local] = field(default_factory=dict)


def plan_data(dataset: str) -> Artefact:
    """A named set, or a file or folder. Either is keyed by its content."""
    build, version = f"{__name__}:read_data", "1"
    if dataset in named.NAMES:
        settings = {"name": dataset, "digest": named.content_digest(dataset)}
        return Artefact("data", dataset, build, version, settings)
    path = Path(dataset).expanduser()
    if not path.exists():
        raise AnalogonError(
            f"{unknown('dataset', dataset, named.NAMES)} Or give the path of a file or folder."
        )
    # A file's name gives its format, and names its relation if no column does.
    settings = {} if path.is_dir() else {"file": path.name}
    return Artefact("data", "local", build, version, settings, files={"set": Local.of(path)})


def read_data(job: Job) -> dict[str, Any]:
    if name := job.settings.get("name"):
        analogies, digest = named.read_named(name), job.settings["digest"]
        if named.content_digest(name) != digest:
            raise AnalogonError(f"The files of '{name}' have changed since this run was planned. Run again.")
    else:
        analogies, digest = read_set(job.files["set"]), job.digests["set"]
    analogies.save(job.out)
    return {
        "texts": len(analogies.texts),
        "words": sum(len(text.split()) for text in analogies.texts),
        "analogies": len(analogies),
        "signature": {"data": f"{name or 'local'}@{digest[:8]}"},
    }


def plan_model(
    model: str,
    revision: str | None = None,
    trusted: bool = False,
    role: str = "model",
    file: str | None = None,
) -> ModelSource:
    """A local model is keyed by its content. A hub model is pinned to the commit that is first fetched."""
    path = Path(model).expanduser()
    if path.exists():
        return ModelSource("local", files={role: Local.of(path / (file or ""))})
    if model.startswith((".", "/", "~")) or path.suffix in (".bin", ".vec", ".txt", ".gz"):
        raise AnalogonError(f"Cannot find the model {path.absolute()}. Check the path.")
    slug = model.rpartition("/")[2]
    settings = {"model": model, "revision": revision, "trusted": trusted} | ({"file": file} if file else {})
    return ModelSource(slug, {role: Artefact("fetch", slug, f"{__name__}:fetch_model", "1", settings)})


def fetch_model(job: Job) -> dict[str, Any]:
    folder = hub.download(**job.settings)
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
    return hub.pinned(**stored.settings | {"revision": stored.facts["commit"]})


def model_identity(job: Job, role: str = "model") -> str:
    """The job's model, as a signature names it."""
    if role in job.files:
        return f"local@{job.digests[role][:8]}"
    stored = job.inputs[role]
    if "commit" not in stored.facts:
        return f"trained@{stored.path.name[-16:-8]}"
    return f"{stored.settings['model']}@{stored.facts['commit'][:8]}"


def plan_factory(name: str, options: Mapping[str, Any]) -> tuple[ModelSource, dict[str, Any]]:
    """A `module:factory` is keyed by its module's source, its options, and any file that an option names."""
    paths = {key: value for key, value in options.items() if isinstance(value, str) and os.path.exists(value)}  # noqa: PTH110
    files = {"factory": Local.of(source_file(name))} | {f"option-{k}": Local.of(v) for k, v in paths.items()}
    return ModelSource(name, files=files), {"factory": name, "options": dict(options)}


def factory_identity(job: Job) -> str:
    """The job's factory or in-memory object, as a signature names it."""
    if "object" in job.hints:
        return f"object({type(job.hints['object']).__name__})"
    return f"{job.settings['factory']}@{fingerprint([job.settings['options'], dict(job.digests)])[:8]}"
