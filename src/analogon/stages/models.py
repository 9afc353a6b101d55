"""Finding a kind's weights: in a folder, or on the hub."""

from pathlib import Path
from typing import Any

from analogon.digests import Local
from analogon.errors import AnalogonError
from analogon.kinds import Kind, Source
from analogon.models import hub
from analogon.store.stage import Facts, Job, Model, Read, Weights


class Fetch(Weights):
    """A model of the hub, pinned to the commit that is first fetched."""

    folder, version = "fetch", "1"
    source: Source

    @property
    def slug(self) -> str:
        return self.source.model.rpartition("/")[2]

    def keyed(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.source).items() if value or name != "file"}

    def check(self, read: Read) -> None:
        hub.list_files(**vars(self.source))

    def build(self, job: Job) -> Facts:
        folder = hub.download(**vars(self.source))
        return {
            "commit": folder.name,
            "bytes": weight_bytes(folder),
            "parameters": hub.count_parameters(folder),
        }

    def locate(self, job: Job) -> tuple[Path, str]:
        commit = job[self].facts["commit"]
        return hub.pinned(**vars(self.source) | {"revision": commit}), f"{self.source.model}@{commit[:8]}"


def weights_of(source: Source) -> Local | Fetch:
    if (path := Path(source.model).expanduser()).exists():
        if source.revision:
            raise AnalogonError(f"'revision' has no effect on '{source.model}', which is no hub model.")
        return Local.of(path / (source.file or ""))
    if hub.is_path(source.model):
        raise AnalogonError(f"Cannot find the model {path.absolute()}. Check the path.")
    return Fetch(source)


def model_of[K: Kind](kind: K, device: str, trained: Local | Weights | None = None) -> Model[K]:
    kind, device = kind.planned(device)
    return Model(kind, trained or (weights_of(kind.source) if kind.source else None), device)


def weight_bytes(path: Path) -> int:
    sizes = [sum(file.stat().st_size for file in path.rglob(kind)) for kind in ("*.safetensors", "*.bin")]
    return (sizes[0] or sizes[1]) if path.is_dir() else path.stat().st_size
