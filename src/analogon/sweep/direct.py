"""Building cells in this process, for the commands and the Python API."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from analogon.store.stage import Artefact, with_upstream
from analogon.sweep.plan import Cell
from analogon.sweep.preflight import preflight
from analogon.store.store import Store
from analogon.store.stored import Stored


def default_store() -> Store:
    return Store(
        Path(os.environ.get("ANALOGON_RESULTS") or user_cache_path("analogon") / "results").expanduser()
    )


@contextmanager
def finished(cells: Sequence[Cell], keep_data: bool = True) -> Iterator[list[tuple[Cell, Stored]]]:
    """The cells, built if need be.

    Nothing can tell whether an object, or what a factory loads, has changed since the last call. So what
    depends on one is built in a scratch store, which links to the rest.
    """
    store, wanted = default_store(), [cell.artefact for cell in cells]
    passing: set[str] = set()
    for artefact in with_upstream(wanted):
        if _is_unnamed(artefact, keep_data) or any(each.name in passing for each in artefact.inputs.values()):
            passing.add(artefact.name)
    preflight([each for each in wanted if each.name not in passing], store)
    with TemporaryDirectory(prefix="analogon-") as folder:
        scratch, own = Store(Path(folder), scratch=True), [each for each in wanted if each.name in passing]
        for artefact in with_upstream(own):
            if artefact.name not in passing:
                scratch.path(artefact).parent.mkdir(parents=True, exist_ok=True)
                scratch.path(artefact).symlink_to(store.get(artefact).path.absolute())
        preflight(own, scratch)
        yield [(cell, (scratch if cell.artefact in own else store).get(cell.artefact)) for cell in cells]


def _is_unnamed(artefact: Artefact, keep_data: bool) -> bool:
    return (
        "object" in artefact.hints
        or "factory" in artefact.files
        or (artefact.stage == "data" and not keep_data)
    )
