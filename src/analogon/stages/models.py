"""The stages that bring things in: analogy sets, models and factories."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analogon.data import named
from analogon.errors import AnalogonError, unknown
from analogon.extension import source_files
from analogon.models import hub
from analogon.store.stage import CHEAP, Artefact
from analogon.digests import Local, digest, fingerprint
from analogon.store.stored import Job
from analogon.store.watching import paths_in


@dataclass(frozen=True)
class ModelSource:
    """What an artefact adds to its `inputs` and `files` to depend on a model."""

    slug: str
    inputs: dict[str, Artefact] = field(default_factory=dict)
    files: dict[str, Local] = field(default_factory=dict)


def plan_data(dataset: str, columns: Mapping[str, str] | None = None) -> Artefact:
    """A named set, or a file or folder. Either is keyed by its content."""
    build = "analogon.stages.data:read_data"
    if dataset in named.NAMES:
        if columns:
            raise AnalogonError(f"'columns' are for a file of your own, and '{dataset}' is a named set.")
        settings = {"name": dataset, "digest": named.content_digest(dataset)}
        return Artefact("data", dataset, build, CHEAP, settings)
    path = Path(dataset).expanduser()
    if not path.exists():
        raise AnalogonError(
            f"{unknown('dataset', dataset, named.NAMES)} Or give the path of a file or folder."
        )
    # A file's name gives its format, and names its relation if no column does.
    settings = {} if path.is_dir() else {"file": path.name}
    named_columns = {"columns": dict(columns)} if columns else {}
    return Artefact("data", "local", build, CHEAP, settings | named_columns, files={"set": Local.of(path)})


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
        if revision:
            raise AnalogonError(f"'revision' has no effect on '{model}', which is no hub model. Remove it.")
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
        return f"trained@{stored.origin[-16:-8]}"
    return f"{stored.settings['model']}@{stored.facts['commit'][:8]}"


def plan_factory(name: str, options: Mapping[str, Any]) -> tuple[ModelSource, dict[str, Any]]:
    """A `module:factory` is keyed by its source and its imports', its options, and any file that is one.

    What lies deeper in an option may be the factory's own log, so it is left to `watching`.
    """
    source, imported = source_files(name)
    texts = {key: value for key, value in options.items() if isinstance(value, str)}
    files = {f"option-{key}": Local.of(path) for key, text in texts.items() for path in paths_in(text)}
    settings = {"factory": name, "options": dict(options)}
    if imported:
        settings["imports"] = fingerprint({module: digest(file) for module, file in imported.items()})
    return ModelSource(name, files={"factory": Local.of(source)} | files), settings


def factory_identity(job: Job) -> str:
    """The job's factory or in-memory object, as a signature names it."""
    if "object" in job.hints:
        return f"object({type(job.hints['object']).__name__})"
    made_from = [job.settings["options"], dict(job.digests), *filter(None, [job.settings.get("imports")])]
    return f"{job.settings['factory']}@{fingerprint(made_from)[:8]}"
