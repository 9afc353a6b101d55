"""Which files of a folder are data, and the relation, category and split that the folder gives each."""

import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from analogon.data.analogies import SPLITS
from analogon.data.public import public_files
from analogon.data.tables import JSON, WORKBOOKS, read_columns
from analogon.data.walk import visible_files
from analogon.errors import AnalogonError
from analogon.notes import note

LISTING = "relations.tsv"
SPLIT_NAMES = {split: split for split in SPLITS} | dict.fromkeys(("dev", "val", "valid"), "validation")

_DATA = ("", ".tsv", ".csv", ".txt", ".questions", ".parquet", *JSON, *WORKBOOKS)
_LOCK = "~$"  # starts the name of the lock file of an open workbook
_NOT_DATA = re.compile(r"(readme|licen[cs]e|copying|metadata)(\.\w+)?|thumbs\.db|desktop\.ini", re.IGNORECASE)


@dataclass(frozen=True)
class DataFile:
    """A file, and the labels of those rows in it that have none of their own."""

    path: Path
    relation: str = ""
    category: str = ""
    split: str = ""


def data_files(folder: Path) -> list[DataFile]:
    names = _data_names(folder)
    if (folder / LISTING).is_file():
        return _listed(folder, names)
    if not names:
        raise AnalogonError(f"{folder} holds no analogy files. Add .tsv, .csv or .txt files, one a relation.")
    sats = {file.file: file for file in public_files("sats")}
    parts = [name.with_suffix("").parts for name in names]
    splits = [next((part for part in path if part.lower() in SPLIT_NAMES), "") for path in parts]
    if not all(splits):
        splits = [""] * len(names)
    files = []
    for name, split in zip(names, splits, strict=True):
        if known := sats.get(name.name):
            files.append(DataFile(folder / name, known.relation, known.category, known.split))
        else:
            categories = [part for part in name.parent.parts if part != split]
            files.append(DataFile(folder / name, "", categories[-1] if categories else "", split))
    return files


def _data_names(folder: Path) -> list[Path]:
    def natural(name: Path) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name.as_posix()))]

    names = [name for name in sorted(visible_files(folder), key=natural) if name != Path(LISTING)]
    names = [name for name in names if not name.name.startswith(_LOCK) and not _NOT_DATA.fullmatch(name.name)]
    if others := [name.name for name in names if name.suffix.lower() not in _DATA]:
        note(f"Not reading {len(others):,} file(s) of other types in the set's folder, such as {others[0]}.")
    return [name for name in names if name.suffix.lower() in _DATA]


def _listed(folder: Path, names: list[Path]) -> list[DataFile]:
    labels = ("relation", "category", "split")
    table = read_columns(folder / LISTING, ["file"], labels)
    left = dict.fromkeys(names)
    files = []
    spellings = {normalize("NFC", name.as_posix()): name for name in names}
    for row, listed in enumerate(map(Path, table.columns["file"])):
        name = listed if listed in left else spellings.get(normalize("NFC", listed.as_posix()), listed)
        if name not in left:
            fault = "is listed twice" if name in names else "is not a data file of this folder"
            raise AnalogonError(f"{table.where(row)}: '{name}' {fault}. Correct or remove the row.")
        del left[name]
        given = {label: table.columns[label][row] for label in labels if label in table.columns}
        files.append(DataFile(folder / name, **given))
    if left:
        raise AnalogonError(f"{folder / LISTING} does not list '{next(iter(left))}'. Add it, or move it out.")
    return files
