"""Checks that need the data or the network, made before any costly job starts."""

from collections.abc import Sequence
from functools import cache

from analogon.data.analogies import AnalogySet
from analogon.models import hub
from analogon.store.stage import Artefact, with_upstream
from analogon.store.store import Store


def preflight(wanted: Sequence[Artefact], store: Store) -> None:
    """Refuse a set that cannot be read, a split that it lacks, and a model that does not exist."""
    store.retire_outdated(with_upstream(wanted))
    needed = with_upstream(artefact for artefact in wanted if not store.find(artefact))
    missing = [artefact for artefact in needed if not store.find(artefact)]
    sets = {artefact.name: artefact for each in missing for artefact in (each, *each.inputs.values())}

    @cache
    def read(name: str) -> AnalogySet:
        return AnalogySet.load(store.get(sets[name]).path)

    for artefact in missing:
        if data := artefact.inputs.get("data"):
            analogies = read(data.name)
            asked = [artefact.settings["split"]] if "split" in artefact.settings else []
            for split in ("train", "validation") if artefact.stage.startswith("train") else asked:
                analogies.resolve_split(split)
    for artefact in missing:
        if artefact.build.endswith(":fetch_model"):
            hub.list_files(
                artefact.settings["model"], artefact.settings["revision"], artefact.settings.get("file")
            )
