"""Checks that need the data or the network, made before any costly job starts."""

from collections.abc import Sequence
from functools import cache
from itertools import filterfalse

from analogon.data.analogies import AnalogySet
from analogon.store.stage import Stage, with_upstream
from analogon.store.store import Store


def preflight(wanted: Sequence[Stage], store: Store) -> None:
    """Refuse a set that cannot be read, a split that it lacks, and only then a model that does not exist."""
    store.retire_outdated(with_upstream(wanted))
    needed = with_upstream(stage for stage in wanted if not store.find(stage))
    read = cache(lambda data: AnalogySet.load(store.get(data).path))
    for stage in sorted(filterfalse(store.find, needed), key=lambda each: each.folder == "fetch"):
        stage.check(read)
