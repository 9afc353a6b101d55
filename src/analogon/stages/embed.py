"""The `embed` stage, for an encoder that is run."""

import json
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from analogon.encoders.protocol import Encoder, checked
from analogon.errors import AnalogonError
from analogon.extension import call_factory
from analogon.models.trained import read_card
from analogon.digests import fingerprint
from analogon.pipeline.inherited import inherited, texts_of
from analogon.stages.models import factory_identity, model_folder, model_identity
from analogon.store.stored import Job
from analogon.progress import progress
lazy from analogon.encoders import likelihood, transformer

_CHUNK = 4096  # texts between checkpoints


def build_embed(job: Job) -> dict[str, Any]:
    if not (texts := texts_of(job.inputs)):
        np.save(job.out / "vectors.npy", np.empty((0, 1), np.float32))
        return {"texts": 0}
    with _encoder(job) as (encoder, signature):
        counts_cuts = hasattr(encoder, "count_cut")
        stored, watched = inherited(job, texts, even_if_cut=counts_cuts)
        width, truncated = _encode(job, encoder, texts, stored)
        if stored and counts_cuts:
            truncated = encoder.count_cut(texts)  # type: ignore[attr-defined]
        if "data" in job.inputs and hasattr(encoder, "knows"):
            np.save(job.out / "unknown.npy", encoder.knows(texts))
    facts = {"texts": len(texts), "encoded": len(texts) - len(stored), "width": width, "truncated": truncated}
    return facts | {"signature": signature, "watched": watched}


@contextmanager
def _encoder(job: Job) -> Iterator[tuple[Encoder, dict[str, str]]]:
    """The job's encoder, and how a signature names it."""
    if "likelihood" in job.settings:
        yield likelihood.load(model_folder(job), job.hints["device"]), {"reader": model_identity(job)}
        return
    if "object" not in job.hints and "factory" not in job.settings:
        folder = model_folder(job)
        own_pooling = job.settings["pooling"] == "auto" and (folder / "modules.json").exists()
        signature = {"encoder": model_identity(job), "pooling": "own" if own_pooling else "mean"}
        if job.settings["prompt"] is not None:
            signature["prompt"] = json.dumps(job.settings["prompt"])
        signature |= (read_card(folder) or {}).get("signature", {})
        if "precision" in job.settings:
            signature["encoder_precision"] = job.settings["precision"]
        options: dict[str, Any] = {name: job.hints[name] for name in ("device", "trusted", "batch_tokens")}
        yield transformer.load(folder, **options, **job.settings), signature
        return

    made = (
        job.hints["object"]
        if "object" in job.hints
        else call_factory(job.settings["factory"], job.settings["options"])
    )
    if isinstance(made, str) or not isinstance(made, Encoder):
        raise AnalogonError(
            f"An encoder needs a method encode(list[str]), and {type(made).__name__} has none."
        )
    # `encode` puts a torch model in evaluation mode, and the user may be in the middle of training it.
    torch, library = sys.modules.get("torch"), sys.modules.get("sentence_transformers")
    modes = (
        [(part, part.training) for part in made.modules()]
        if torch and isinstance(made, torch.nn.Module)
        else []
    )
    if library and type(made) is library.SentenceTransformer:
        made = transformer.adapt(made, batch_tokens=job.hints["batch_tokens"])
    elif job.hints["batch_tokens"]:
        raise AnalogonError(
            f"'batch_tokens' has no effect on '{job.hints['label']}', which makes its own batches. Remove it."
        )
    try:
        yield made, {"encoder": factory_identity(job)}
    finally:
        for part, training in modes:
            part.training = training


def _encode(job: Job, encoder: Encoder, texts: list[str], stored: dict[str, np.ndarray]) -> tuple[int, int]:
    """Write vectors.npy a chunk at a time, and return its width and the number of texts that were cut."""
    together = getattr(encoder, "together", len)  # like lengths fill their batches
    order = sorted(range(len(texts)), key=lambda row: together(texts[row]))
    width = truncated = header = 0
    with (
        progress(f"Embedding with {job.hints['label']}", len(texts), "texts") as bar,
        # Plain writes, since a full disk kills a process that writes through a memory map.
        (job.out / "vectors.npy").open("wb") as file,
    ):
        if hasattr(encoder, "on_progress"):
            encoder.on_progress = bar.update
        for start in range(0, len(texts), _CHUNK):
            rows = order[start : start + _CHUNK]
            chunk, cut = {texts[row]: stored.get(texts[row]) for row in rows}, 0
            if missing := [text for text, vector in chunk.items() if vector is None]:
                made, cut = _checkpointed(job.work / f"chunk-{fingerprint(missing)}.npz", encoder, missing)
                chunk.update(zip(missing, made, strict=True))
            vectors: list[Any] = list(chunk.values())
            if not width:
                width = len(vectors[0])
                layout = {"descr": "<f4", "fortran_order": False, "shape": (len(texts), width)}
                np.lib.format.write_array_header_1_0(file, layout)
                header = file.tell()
            if others := set(map(len, vectors)) - {width}:
                raise AnalogonError(f"The encoder gave vectors of width {width} and of width {min(others)}.")
            for row, vector in zip(rows, vectors, strict=True):
                file.seek(header + row * vector.nbytes)
                file.write(vector.tobytes())
            truncated += cut
            bar.update(start + len(rows) - bar.n)
    return width, truncated


def _checkpointed(saved: Path, encoder: Encoder, chunk: list[str]) -> tuple[np.ndarray, int]:
    with suppress(OSError, EOFError, ValueError, BadZipFile), np.load(saved) as earlier:
        return earlier["vectors"], int(earlier["truncated"])
    before = getattr(encoder, "truncated", 0)
    vectors = checked(encoder.encode(list(chunk)), chunk)
    cut = getattr(encoder, "truncated", 0) - before
    partial = saved.with_stem(uuid.uuid4().hex)
    np.savez(partial, vectors=vectors, truncated=cut)
    partial.replace(saved)
    return vectors, cut
