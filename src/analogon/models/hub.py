"""Finding a model on the Hugging Face hub, without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from analogon.errors import AnalogonError

_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken")
_OTHER_RUNTIMES = ("onnx/*", "openvino/*", "coreml/*", "runs/*", "original/*")


def download(model: str, revision: str | None = None, trusted: bool = False) -> Path:
    """The folder that holds `model`, named after its commit. Only one copy of the weights is fetched."""
    from huggingface_hub import snapshot_download

    names = list_files(model, revision)
    if isinstance(names, Path):
        return names
    safe = [name for name in names if fnmatch(Path(name).name, "model*.safetensors")]
    pickled = [name for name in names if fnmatch(Path(name).name, "pytorch_model*.bin")]
    weights = safe + [name for name in pickled if all(Path(name).parent != Path(s).parent for s in safe)]
    with _explained(model):
        return Path(
            snapshot_download(
                model,
                revision=revision,
                allow_patterns=[*_SMALL_FILES, *weights, *(["*.py"] if trusted else [])],
                ignore_patterns=list(_OTHER_RUNTIMES),
            )
        )


def list_files(model: str, revision: str | None = None) -> list[str] | Path:
    """The model's files on the hub or, when the hub is out of reach, its folder in the cache."""
    from huggingface_hub import model_info

    try:
        with _explained(model):
            return [
                file.rfilename for file in model_info(model, revision=revision, timeout=20).siblings or []
            ]
    except AnalogonError:
        if folder := _snapshot(model, revision):
            return folder
        raise


def pinned(model: str, commit: str, trusted: bool = False) -> Path:
    """The folder of a model that was fetched before. It needs the network only if the cache was cleared."""
    return _snapshot(model, commit) or download(model, commit, trusted)


def read_config(folder: Path) -> dict:
    try:
        return json.loads((folder / "config.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise AnalogonError(f"{folder} is not a model folder: it has no readable config.json.") from error


def _snapshot(model: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for name in ("config.json", "modules.json"):
        try:
            found = try_to_load_from_cache(model, name, revision=revision)
        except ValueError:
            return None
        if isinstance(found, str):
            return Path(found).parent
    return None


@contextmanager
def _explained(model: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise AnalogonError(f"'{model}' is gated. Accept its terms on the hub, and set HF_TOKEN.") from error
    except errors.RevisionNotFoundError as error:
        raise AnalogonError(f"'{model}' has no such revision. Check 'revision' in the config.") from error
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise AnalogonError(
                f"Unknown model '{model}': it is no file or folder here, and the Hugging Face hub does not "
                "serve it. Check the spelling; for a private model, set HF_TOKEN."
            ) from error
        raise AnalogonError(
            f"Cannot fetch '{model}' from the Hugging Face hub ({type(error).__name__}: "
            f"{str(error).partition(chr(10))[0]}). Check the network, or give the path of a local copy."
        ) from error
