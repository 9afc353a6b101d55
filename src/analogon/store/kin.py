"""Costly stages follow the content that they are given.

An artefact's name holds the code of every cheap stage before it, so a mended reader renames all that follows.
Its identity holds only what its inputs contain. Where that is as before, the stored result serves again.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from analogon.digests import digest, fingerprint
from analogon.errors import AnalogonError
from analogon.store.migrations import reopen, still_holds
from analogon.store.stored import Stored


def identity(recipe: Mapping[str, Any], inputs: Mapping[str, Stored]) -> str:
    """`recipe` is a stage's, or a manifest."""
    contents = {role: content(stored) for role, stored in inputs.items()}
    if recipe["name"].startswith("train_solver/") and "distractors" in inputs:
        # They only pick the checkpoint, so which were asked for is enough.
        contents["distractors"] = inputs["distractors"].manifest["signature"]["distractors"]
    return fingerprint([_making(recipe), recipe["version"], contents])


def content(stored: Stored) -> str:
    files = ["vectors.npy"] if stored.path.parent.name == "embed" else stored.manifest["sizes"]
    return fingerprint([stored.facts.get("commit"), {name: digest(stored.path / name) for name in files}])


def kin_of(recipe: Mapping[str, Any], store: Path) -> Iterator[Stored]:
    """The stored artefacts that were made in the same way, from whatever inputs."""
    making, slug = _making(recipe), recipe["name"].rpartition("-")[0]
    for path in sorted(store.glob(f"{slug}-{'?' * 16}")):
        if (other := Stored(path)).is_whole():
            reopen(other, recipe)
            if _making(other.manifest) == making and other.is_final():
                yield other


def twin_of(wanted: str, kin: Iterable[Stored]) -> Stored | None:
    """The one whose identity is the `wanted` one."""
    for other in kin:
        with suppress(OSError, ValueError, AnalogonError):  # its inputs are gone
            own = other.manifest.get("identity") or identity(other.manifest, other.inputs)
            if own == wanted and still_holds(other):
                return other
    return None


def adopt(twin: Stored, inputs: Mapping[str, Stored], out: Path) -> dict[str, Any]:
    """Put the twin's files into `out`, and return its facts. Where files can be linked, it takes no space."""
    for name in twin.manifest["sizes"]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(twin.path / name, out / name)
        except OSError:
            shutil.copyfile(twin.path / name, out / name)
    # Other files may have given the same texts.
    given = {name: value for each in inputs.values() for name, value in each.manifest["signature"].items()}
    signature = twin.manifest["signature"] | {n: given[n] for n in ("data", "distractors") if n in given}
    return twin.facts | {"signature": signature, "origin": twin.origin}


def _making(recipe: Mapping[str, Any]) -> str:
    """A version's first number is raised when the values change, and its second when a file is added."""
    files = {role: planned for role, (_, planned) in recipe["files"].items()}
    folder, version = recipe["name"].partition("/")[0], recipe["version"].partition(".")[0]
    return fingerprint([folder, version, recipe["settings"], files])
