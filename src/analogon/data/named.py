"""The analogy sets that have a name: the starter set, and the public ones that are downloaded once."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path
lazy import pooch
lazy import requests

from analogon.data import public
from analogon.data.analogies import AnalogySet, SetBuilder
from analogon.data.folders import DataFile
from analogon.data.read import read_files, read_set
from analogon.data.text import read_bytes
from analogon.errors import AnalogonError, unknown
from analogon.progress import notice

NAMES = ("starter", *public.ADDRESSES)
STARTER = Path(__file__).with_name("starter")

# The MSR file has no sections, but a fixed order: blocks of rows, each cycling through its relations. They
# are the paper's eight kinds in both directions, kept apart because opposite offsets would cancel.
_MSR_BLOCKS = (
    ("adjectives", 3000, ("JJ_JJR", "JJR_JJ", "JJ_JJS", "JJS_JJ", "JJS_JJR", "JJR_JJS")),
    ("nouns", 1000, ("NN_NNS", "NNS_NN")),
    ("nouns", 1000, ("NN_NNPOS", "NNPOS_NN")),
    ("verbs", 3000, ("VB_VBD", "VBD_VB", "VB_VBZ", "VBZ_VB", "VBZ_VBD", "VBD_VBZ")),
)


def data_folder() -> Path:
    return Path(os.environ.get("ANALOGON_DATA") or user_cache_path("analogon") / "data").expanduser()


def read_named(name: str) -> AnalogySet:
    """A set by its name. Files that are present are used as they are, and missing ones are downloaded."""
    if name == "starter":
        return read_set(STARTER)
    files = _files(name)
    if missing := {path: file for path, file in files.items() if not path.exists()}:
        notice(f"Downloading {name} into {data_folder() / name}.")
        for path, file in missing.items():
            _download(file, path)
    labelled = (replace(f, category=f.category or Path(f.file).parent.name) for f in files.values())
    listed = [DataFile(p, f.relation, f.category, f.split) for p, f in zip(files, labelled, strict=True)]
    analogies = read_files(listed, as_published=True)
    if name == "google":
        categories = {True: "syntactic", False: "semantic"}
        kinds = [replace(r, category=categories[r.name.startswith("gram")]) for r in analogies.relations]
        return AnalogySet(analogies.texts, tuple(kinds))
    if name == "msr" and all(_sha256(path) == file.sha256 for path, file in files.items()):
        return _msr_relations(analogies)
    return analogies


def content_digest(name: str) -> str:
    """A digest of what `read_named` will read, whether or not it has been downloaded yet."""
    if name == "starter":
        sums = [path.name + _sha256(path) for path in sorted(STARTER.glob("*.tsv"))]
    else:
        now = [replace(f, sha256=_sha256(path)) if path.exists() else f for path, f in _files(name).items()]
        sums = list(map(repr, now))
    return hashlib.sha256("\n".join(sums).encode()).hexdigest()[:32]


def _files(name: str) -> dict[Path, public.PublicFile]:
    if name not in NAMES:
        raise unknown("analogy set", name, NAMES)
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


def _msr_relations(analogies: AnalogySet) -> AnalogySet:
    rows = [[analogies.texts[term] for term in row] for row in analogies.relations[0].quadruples.tolist()]
    builder = SetBuilder()
    for category, size, names in _MSR_BLOCKS:
        block, rows = rows[:size], rows[size:]
        for i, name in enumerate(names):
            questions = (((a, [b]), (c, [d])) for a, b, c, d in block[i :: len(names)])
            builder.add_questions(name, questions, category)
    return builder.build()
