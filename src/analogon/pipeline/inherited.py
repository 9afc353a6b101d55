"""The texts that an `embed` job is given, and those of their vectors that are stored already."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.pipeline.kin import content
from analogon.pipeline.stored import Job, Stored


def texts_of(inputs: Mapping[str, Stored]) -> list[str]:
    if "data" in inputs:
        return list(AnalogySet.load(inputs["data"].path).texts)
    return pq.ParquetFile(inputs["distractors"].path / "texts.parquet").read(["text"])["text"].to_pylist()


def inherited(job: Job, texts: list[str], even_if_cut: bool) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """By text, what the same encoder gave for other versions of the set; and the files that it read then."""
    found: dict[str, np.ndarray] = {}
    watched: dict[str, str] = {}
    missing = set(texts)
    # A factory may fit itself to a set's texts, as TF-IDF does. One that serves for distractors cannot.
    may_be_fitted = "factory" in job.settings and "data" in job.inputs
    for other in map(Stored, job.kin):
        if not missing or not other.facts["texts"] or (other.facts["truncated"] and not even_if_cut):
            continue
        with suppress(OSError, ValueError):  # its inputs are gone
            if _model(other.inputs) == _model(job.inputs):
                earlier = texts_of(other.inputs)
                if may_be_fitted and earlier != texts:
                    continue
                vectors = np.asarray(np.load(other.path / "vectors.npy", mmap_mode="r"))
                own = zip(earlier, vectors, strict=True)
                if shared := {text: vector for text, vector in own if text in missing}:
                    found, watched, missing = found | shared, watched | other.watched, missing - shared.keys()
    return found, watched


def _model(inputs: Mapping[str, Stored]) -> str | None:
    return content(inputs["model"]) if "model" in inputs else None
