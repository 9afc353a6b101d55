"""Finding a model on the Hugging Face hub, without torch."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from math import prod
from pathlib import Path
from typing import Any

lazy from huggingface_hub import constants, errors, model_info, snapshot_download, try_to_load_from_cache
lazy from huggingface_hub.utils.tqdm import tqdm
lazy from safetensors import SafetensorError, safe_open

from analogon.errors import AnalogonError, unknown

REVISION = "A branch, tag or commit of the hub. By default, the commit that was first fetched"
TRUSTED = "Let the model load pickled weights and run its own code"

_DAY = 86_400
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken", "*.codes", "*.spm")
_OTHER_RUNTIMES = ("onnx/*", "openvino/*", "coreml/*", "runs/*", "original/*")
_BORROWED = re.compile(r'"([\w.-]+/[\w.-]+)--(\w+)\.\w+"')  # as in "lab/code--modeling.Class"


def download(model: str, revision: str | None = None, trusted: bool = False, file: str | None = None) -> Path:
    """The folder that holds `model`, named after its commit, with one copy of the weights or just `file`."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options |= {"delay": 2, "leave": False, "disable": not sys.stderr.isatty()}
            super().__init__(*args, **options)

    names = list_files(model, revision, trusted, file)
    if isinstance(names, Path):
        return names
    safe, pickled = _weights(names)
    with _explained(model):
        wanted = file or [*_SMALL_FILES, *safe, *pickled, *(["*.py"] if trusted else [])]
        patterns: dict[str, Any] = {"allow_patterns": wanted, "ignore_patterns": list(_OTHER_RUNTIMES)}
        folder = Path(snapshot_download(model, revision=revision, tqdm_class=Bar, **patterns))
    for other in borrowed_code(folder) if trusted else ():
        with _explained(other):
            snapshot_download(other, allow_patterns=["*.py"], tqdm_class=Bar)
    return folder


def borrowed_code(folder: Path) -> dict[str, str]:
    """The other repositories that a model takes its code from, each with one of its files."""
    texts = [file.read_text("utf-8", "replace") for file in folder.glob("*config.json")]
    named = (found for text in texts if "auto_map" in text for found in _BORROWED.findall(text))
    return {repository: f"{module}.py" for repository, module in named}


@contextmanager
def from_cache(folder: Path) -> Iterator[None]:
    """Around loading a model whose borrowed code has been fetched: transformers would ask the hub for it again."""
    code = borrowed_code(folder)
    is_fetched = code and all(isinstance(try_to_load_from_cache(*each), str) for each in code.items())
    before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, bool(is_fetched or constants.HF_HUB_OFFLINE)
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = before


def count_parameters(folder: Path) -> int:
    """From the headers of its safetensors."""
    count = 0
    for path in folder.glob("*.safetensors"):
        with suppress(SafetensorError), safe_open(path, "numpy") as file:  # loading it will say what is wrong
            count += sum(prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    return count


def list_files(model: str, revision: str | None, trusted: bool, file: str | None) -> list[str] | Path:
    """The model's files on the hub or, when the hub is out of reach, its folder in the cache."""
    try:
        with _explained(model):
            names = [f.rfilename for f in model_info(model, revision=revision, timeout=20).siblings or []]
    except AnalogonError:
        if folder := _snapshot(model, revision, file):
            return folder
        raise
    if file and file not in names:
        raise unknown(f"file of '{model}'", file, names)
    if not (file or trusted) and (pickled := _weights(names)[1]):
        raise pickle_refusal(f"{model}/{pickled[0]}")
    return names


def pickle_refusal(weights: object) -> AnalogonError:
    return AnalogonError(
        f"{weights} is a pickle, and has no safetensors copy. If you trust its source, pass --trusted, "
        "or set 'trusted: true' for the model in the config."
    )


def _weights(names: list[str]) -> tuple[list[str], list[str]]:
    """The safetensors, and the pickles that have none beside them."""
    names = [name for name in names if not any(fnmatch(name, other) for other in _OTHER_RUNTIMES)]
    safe = [name for name in names if fnmatch(Path(name).name, "model*.safetensors")]
    pickled = [name for name in names if fnmatch(Path(name).name, "pytorch_model*.bin")]
    return safe, [name for name in pickled if all(Path(name).parent != Path(s).parent for s in safe)]


def pinned(model: str, revision: str, trusted: bool = False, file: str | None = None) -> Path:
    """A model's folder, or its `file`, fetched before. It needs the network only if the cache was cleared."""
    return (_snapshot(model, revision, file) or download(model, revision, trusted, file)) / (file or "")


def cached_folder(model: str, commit: str) -> Path | None:
    """The folder of a fetched model, if it is still there. It uses no network."""
    config = try_to_load_from_cache(model, "config.json", revision=commit)
    return Path(config).parent if isinstance(config, str) else None


def is_path(name: str) -> bool:
    """Whether it is no id of the hub, even if there is no such file."""
    return name.startswith((".", "/", "~")) or name.endswith((".bin", ".vec", ".txt", ".gz"))


def read_config(folder: Path) -> dict:
    try:
        return json.loads((folder / "config.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise AnalogonError(f"{folder} is not a model folder: it has no readable config.json.") from error


def _snapshot(model: str, revision: str | None, file: str | None) -> Path | None:
    for name in [file] if file else ["config.json", "modules.json"]:
        try:
            found = try_to_load_from_cache(model, name, revision=revision)
        except ValueError:
            return None
        if isinstance(found, str):
            folder = Path(found).parents[name.count("/")]
            return folder if file or _has_weights(folder) else None
    return None


def _has_weights(folder: Path) -> bool:
    """A download that was cut short leaves the small files alone."""
    for whole in ("model.safetensors", "pytorch_model.bin"):
        index = folder / f"{whole}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [whole]
        if all((folder / shard).exists() for shard in shards) or any(folder.rglob(whole)):
            return True
    return False


def cap_timeouts() -> None:
    """A mirror's users may ask for years, meaning no limit. httpcore2 cannot wait for a connection so long."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _DAY)


@contextmanager
def _explained(model: str) -> Iterator[None]:
    cap_timeouts()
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
