"""`analogon store`: what takes the space of a results folder, who needs it, and deleting what nobody does."""

import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from analogon.errors import AnalogonError
from analogon.store.store import MARKER, Store
from analogon.store.stored import Stored
from analogon.sweep.direct import default_store
from analogon.sweep.folder import is_run, needs_of
from analogon.sweep.plan import STARTED, name_within

RUN, MODEL, CHECKPOINTS, FEEDS = "a run needs it", "a trained model", "checkpoints", "a trained model's input"

_ARTEFACT = "*/*-" + "[0-9a-f]" * 16
_WORK = "work/"
_ALIVE = 120  # seconds since a job last renewed its lock
_ROWS = {"name": "string", "stage": "string", "bytes": "int64", "runs": "string", "kept": "string"}

type Name = str | os.PathLike[str]


@dataclass(frozen=True)
class Item:
    name: str  # within the store; that of a job's checkpoints begins with work/
    path: Path
    runs: tuple[str, ...]
    kept: str  # why it stays, unless it is named; empty if nothing needs it


def store_list(results: Name | None = None) -> pa.Table:
    """All that is stored, the largest first, with the runs that use it and why `store_clean` would keep it.

    `results` is ./results if that has a store, and else the folder in which the commands keep theirs.
    """
    return _table(_items(chosen_store(results)))


def store_clean(*names: Name, results: Name | None = None, delete: bool = False) -> pa.Table:
    """What nothing needs, or else just what is named. It is deleted only with `delete`.

    A trained model and a job's checkpoints go only by name, and what a run needs never does.
    """
    store = chosen_store(results)
    if running := _running(store):
        raise AnalogonError(
            f"A job is building {running[0]}, and may need anything in the store. Clean once it has ended. "
            f"A job that was killed counts as running for {_ALIVE} seconds."
        )
    items = _items(store)
    doomed = _named(store, items, names) if names else [item for item in items if not item.kept]
    rows = _table(doomed, freed=True)
    for item in doomed if delete else ():
        _delete(item.path)
    return rows


def chosen_store(results: Name | None) -> Store:
    if results is None:
        return here if (here := Store(Path("results"))).folder.is_dir() else default_store()
    if not (store := Store(Path(results).expanduser())).folder.is_dir():
        raise AnalogonError(f"{results} is not a results folder: it has no store/.")
    return store


def _items(store: Store) -> list[Item]:
    paths = {"/".join(path.parts[-2:]): path for path in store.folder.glob(_ARTEFACT) if path.is_dir()}
    work = {_WORK + "/".join(p.parts[-2:]): p for p in (store.results / _WORK).glob(_ARTEFACT) if p.is_dir()}
    inputs = {name: _inputs(store, Stored(path)) for name, path in paths.items()}

    def with_inputs(names: Iterable[str]) -> set[str]:
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += inputs.get(name, ())
        return found

    users = defaultdict(list)
    for run, needs in _needs(store).items():
        # What is yet to be built may start from checkpoints, or from a result of its kin.
        open_slugs = {_slug(name) for name in needs if name not in paths}
        kin = [name for name in (*paths, *work) if _slug(name) in open_slugs]
        for name in with_inputs([*needs, *kin]):
            users[name].append(run)
    models = {name for name in paths if name.startswith("train_")}
    reasons = {RUN: users.keys(), MODEL: models, CHECKPOINTS: work.keys(), FEEDS: with_inputs(models)}
    return [
        Item(
            name, path, tuple(users.get(name, ())), next((why for why in reasons if name in reasons[why]), "")
        )
        for name, path in sorted((paths | work).items())
    ]


def _needs(store: Store) -> dict[str, set[str]]:
    """By run: those that have a folder, and those that have started and not finished."""
    needs = defaultdict(set)
    # A run writes its folder before it withdraws its claim, so in this order it cannot be missed.
    for claim in sorted((store.results / STARTED).glob("*/*.txt")):
        with suppress(FileNotFoundError):
            needs[f"{claim.parent.name} (unfinished)"].update(claim.read_text().splitlines())
    for folder in sorted(filter(is_run, (store.results / "runs").glob("*"))):
        needs[folder.name].update(needs_of(folder))
    return needs


def _inputs(store: Store, stored: Stored) -> list[str]:
    try:
        named = (name_within(store, Path(path)) for path, _ in stored.manifest["files"].values())
        return [*stored.manifest["inputs"].values(), *filter(None, named)]
    except OSError, ValueError, KeyError:  # it is damaged
        return []


def _slug(name: str) -> str:
    return name.removeprefix(_WORK).rpartition("-")[0]


def _running(store: Store) -> list[str]:
    found = []
    for lock in (store.results / _WORK).rglob("*.lock"):
        with suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime < _ALIVE:
                found.append(f"{lock.parent.name}/{lock.stem}")
    return found


def _named(store: Store, items: Sequence[Item], names: Sequence[Name]) -> list[Item]:
    by_name = {item.name: item for item in items} | {str(item.path.resolve()): item for item in items}
    found = {}
    for name in map(str, names):
        if not (item := by_name.get(name.rstrip("/")) or by_name.get(str(Path(name).resolve()))):
            raise AnalogonError(
                f"{store.results} holds no '{name}'. `analogon store list --all` has the names."
            )
        if item.runs:
            run = item.runs[0].removesuffix(" (unfinished)")
            holder = store.results / ("runs" if run == item.runs[0] else STARTED) / run
            raise AnalogonError(f"The run '{run}' needs {item.name}. To give it up, first delete {holder}.")
        found[item.name] = item
    return list(found.values())


def _table(items: Sequence[Item], freed: bool = False) -> pa.Table:
    """A file with several links counts once. With `freed`, it counts only if all its links are among the items."""
    files = {item.name: _files(item.path) for item in items}
    links = Counter((each.st_dev, each.st_ino) for own in files.values() for each in own)
    rows: list[dict] = []
    for item in sorted(items, key=lambda item: not item.kept):
        counted = ((each, links.pop((each.st_dev, each.st_ino), 0)) for each in files[item.name])
        size = sum(each.st_size for each, count in counted if count >= (each.st_nlink if freed else 1))
        row: dict = {"name": item.name, "stage": item.name.partition("/")[0], "bytes": size}
        rows.append(row | {"runs": ", ".join(item.runs), "kept": "" if freed else item.kept})
    return pa.Table.from_pylist(sorted(rows, key=lambda row: -row["bytes"]), pa.schema(_ROWS))


def _files(folder: Path) -> list[os.stat_result]:
    found = []
    for parent, _, names in () if folder.is_symlink() else folder.walk():
        for name in names:
            with suppress(FileNotFoundError):  # a running job's
                found.append((parent / name).lstat())
    return found


def _delete(path: Path) -> None:
    try:
        if path.is_symlink():
            path.unlink()
        else:
            (path / MARKER).unlink(missing_ok=True)
            shutil.rmtree(path)
    except OSError as error:
        raise AnalogonError(f"Cannot delete {path}: {error.strerror}.") from error
