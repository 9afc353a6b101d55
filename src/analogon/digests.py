"""Digests of users' files and folders, by content."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash
from platformdirs import user_cache_path

from analogon.data.walk import visible_files
from analogon.errors import AnalogonError

_WORTH_REMEMBERING = 16 << 20  # bytes
_SETTLED = 2  # seconds; a file that changed more lately could change again under the same timestamp


@dataclass(frozen=True)
class Local:
    """A file or folder as it was when a run was planned."""

    path: Path
    digest: str
    slug = "local"

    @classmethod
    def of(cls, path: str | Path) -> Local:
        path = Path(path).expanduser().absolute()
        return cls(path, digest(path))

    def locate(self, _: object = None) -> tuple[Path, str]:
        return self.path, f"local@{self.digest[:8]}"


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest(path: Path) -> str:
    """A digest of a file's bytes, or of the names and bytes of a folder's visible files."""
    try:
        if not path.is_dir():
            return _file_digest(path)
        names = [name for name in visible_files(path) if (path / name).is_file()]
        listing = [(name.as_posix(), _file_digest(path / name)) for name in names]
    except OSError as error:
        raise AnalogonError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return xxhash.xxh3_128_hexdigest(json.dumps(listing).encode())


def _file_digest(path: Path) -> str:
    status = path.stat()
    if status.st_size < _WORTH_REMEMBERING:
        return xxhash.xxh3_128_hexdigest(path.read_bytes())
    # The change time is in the stamp because, unlike the modification time, no copy can set it back.
    stamp = f"{path.resolve()}|{status.st_ino}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}"
    memo = user_cache_path("analogon") / "digests" / xxhash.xxh3_128_hexdigest(ascii(stamp).encode())
    with suppress(OSError):
        if len(known := memo.read_text()) == 32:
            return known
    settled = time.time() - status.st_ctime > _SETTLED
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    if settled:
        with suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(hasher.hexdigest())
    return hasher.hexdigest()
