"""The `data` stage: reading an analogy set."""

from typing import Any

from analogon.data import named
from analogon.data.read import read_set
from analogon.data.words import split_words
from analogon.errors import AnalogonError
from analogon.store.stored import Job


def read_data(job: Job) -> dict[str, Any]:
    columns = job.settings.get("columns")
    if name := job.settings.get("name"):
        analogies, digest = named.read_named(name), job.settings["digest"]
        if named.content_digest(name) != digest:
            raise AnalogonError(f"The files of '{name}' have changed since this run was planned. Run again.")
    else:
        analogies, digest = read_set(job.files["set"], columns), job.digests["set"]
    analogies.save(job.out)
    chosen = "".join(f",{role}={column}" for role, column in sorted((columns or {}).items()))
    return {
        "texts": len(analogies.texts),
        "words": sum(len(split_words(text)) for text in analogies.texts),
        "analogies": len(analogies),
        "signature": {"data": f"{name or 'local'}@{digest[:8]}{chosen}"},
    }
