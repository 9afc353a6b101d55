"""Building cells in this process, for the commands and the Python API."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from analogon.kinds import Own
from analogon.store.stage import Stage, with_upstream
from analogon.store.store import Store
from analogon.store.stored import Stored
from analogon.sweep.preflight import preflight
from analogon.tasks.task import Cell


def default_store() -> Store:
    results = os.environ.get("ANALOGON_RESULTS") or user_cache_path("analogon") / "results"
    return Store(Path(results).expanduser())


@contextmanager
def finished(cells: Sequence[Cell], keep_data: bool = True) -> Iterator[list[tuple[Cell, Stored]]]:
    """The cells, built if need be.

    Nothing can tell whether an object, or what a factory loads, has changed since the last call. So what
    depends on one is built in a scratch store, which links to the rest.
    """
    store, wanted = default_store(), [cell.stage for cell in cells]
    passing: set[str] = set()
    for stage in with_upstream(wanted):
        if _is_unnamed(stage, keep_data) or any(each.name in passing for each in stage.inputs.values()):
            passing.add(stage.name)
    preflight([each for each in wanted if each.name not in passing], store)
    with TemporaryDirectory(prefix="analogon-") as folder:
        scratch, own = Store(Path(folder), scratch=True), [each for each in wanted if each.name in passing]
        built: dict[str, Stored] = {}

        def get(stage: Stage) -> Stored:
            """Once, since what a server gave is never final, and `Store.get` would ask for it at every use."""
            if stage.name not in built:
                home = scratch if stage.name in passing else store
                if not home[stage].is_final():
                    for upstream in stage.inputs.values():
                        (link if home is scratch else get)(upstream)
                    home.build(stage)
                built[stage.name] = home[stage]
            return built[stage.name]

        def link(stage: Stage) -> None:
            stored, path = get(stage), scratch[stage].path
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(stored.path.absolute())

        for stage in with_upstream(own):
            if stage.name not in passing:
                link(stage)
        preflight(own, scratch)
        yield [(cell, get(cell.stage)) for cell in cells]


def _is_unnamed(stage: Stage, keep_data: bool) -> bool:
    kinds = [model.kind for model in stage.models]
    own = any(isinstance(k, Own) or k.object_key or not k.__module__.startswith("analogon.") for k in kinds)
    return own or (stage.folder == "data" and not keep_data)
