"""The files of the public sets, which are downloaded once."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path
lazy import pooch
lazy import requests

from analogon.data import public
from analogon.data.folders import DataFile
from analogon.data.text import read_bytes
from analogon.errors import AnalogonError
from analogon.progress import notice


def data_folder() -> Path:
    return Path(os.environ.get("ANALOGON_DATA") or user_cache_path("analogon") / "data").expanduser()


def fetched(name: str) -> list[DataFile]:
    """A set's files. Those that are present are used as they are, and missing ones are downloaded."""
    files = _files(name)
    if missing := {path: file for path, file in files.items() if not path.exists()}:
        notice(f"Downloading {name} into {data_folder() / name}.")
        for path, file in missing.items():
            _download(file, path)
    return [
        DataFile(p, f.relation, f.category or Path(f.file).parent.name, f.split) for p, f in files.items()
    ]


def is_unedited(name: str) -> bool:
    return all(_sha256(path) == file.sha256 for path, file in _files(name).items())


def public_digest(name: str) -> str:
    """Of a set's files, whether or not they have been downloaded yet."""
    now = [replace(f, sha256=_sha256(path)) if path.exists() else f for path, f in _files(name).items()]
    return _digest(map(repr, now))


def folder_digest(folder: Path) -> str:
    """Of a set that is inside the package."""
    return _digest(path.name + _sha256(path) for path in sorted(folder.glob("*.tsv")))


def _digest(sums: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sums).encode()).hexdigest()[:32]


def _files(name: str) -> dict[Path, public.PublicFile]:
    return {data_folder() / name / file.file: file for file in public.public_files(name)}


def _sha256(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()


def _download(file: public.PublicFile, path: Path) -> None:
    pooch.get_logger().setLevel("WARNING")
    url = f"{public.HOST}/{public.ADDRESSES[file.set]}/{quote(file.file)}"
    by_hand = f"or fetch it on another machine and save it as {path}"
    try:
        pooch.retrieve(url, f"sha256:{file.sha256}", path.name, path.parent)
    except requests.exceptions.ChunkedEncodingError as error:
        raise AnalogonError(f"The download of {url} was cut short. Run the command again.") from error
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "with an error")
        raise AnalogonError(f"The server answered {status} for {url}. Try again later, {by_hand}.") from error
    except requests.RequestException as error:
        raise AnalogonError(f"Cannot reach {url}. Connect to the network, {by_hand}.") from error
    except ValueError as error:
        raise AnalogonError(f"The download of {url} has the wrong checksum. Try again, {by_hand}.") from error
    except OSError as error:
        raise AnalogonError(f"{path} cannot be written. Set ANALOGON_DATA to a writable folder.") from error
