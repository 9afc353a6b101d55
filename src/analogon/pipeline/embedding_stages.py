"""The stages that turn a set into vectors."""

import json
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.data.distractors import Distractor, make_distractors, spelling_neighbours, words_of
from analogon.encoders.protocol import Encoder, checked
from analogon.errors import AnalogonError
from analogon.extension import call_factory
from analogon.models.trained import read_card
from analogon.pipeline.sources import factory_identity, model_folder, model_identity
from analogon.pipeline.store import Job, Stored
from analogon.progress import notice, progress
lazy from analogon.data.read import read_lines
lazy from analogon.encoders import likelihood, transformer
lazy from analogon.encoders.conversion import convert, convert_keyed_vectors
lazy from analogon.encoders.static import WordVectors

_CHUNK = 4096  # texts between checkpoints
_DISTRACTORS = pa.schema({"text": pa.string(), "source": pa.int32(), "kind": pa.string()})


def build_vectors(job: Job) -> dict[str, Any]:
    if "object" in job.hints:
        return convert_keyed_vectors(job.hints["object"], job.out) | {"identity": factory_identity(job)}
    return convert(model_folder(job), job.out) | {"identity": model_identity(job)}


def build_distractors(job: Job) -> dict[str, Any]:
    analogies = AnalogySet.load(job.inputs["data"].path)
    if "own" in job.files:
        lines, real = dict.fromkeys(read_lines(job.files["own"])), set(analogies.texts)
        made = [Distractor(line, -1, "own") for line in lines if line not in real]
        if len(made) < len(lines):
            notice(
                f"{len(lines) - len(made)} of the distractors are texts of the set, and stay real candidates."
            )
        source = f"file@{job.digests['own'][:8]}"
    elif analogies.is_words:
        notice("A set of words gets no made distractors. To add your own, use --distractors FILE.")
        made, source = [], "none"
    else:
        words = words_of(analogies.texts)
        if vectors := job.inputs.get("vectors"):
            neighbours = WordVectors.load(vectors.path).neighbours(words, model_folder(job))
            source = vectors.facts["identity"]
        else:
            neighbours, source = spelling_neighbours(words), "spelling"
        made = make_distractors(analogies.texts, neighbours, **job.settings)
        source += f",seed={job.settings['seed']},per_kind={job.settings['per_kind']}"
    pq.write_table(
        pa.Table.from_pylist([vars(each) for each in made], _DISTRACTORS), job.out / "texts.parquet"
    )
    return {
        "texts": len(made),
        "words": sum(len(each.text.split()) for each in made),
        "signature": {"distractors": source},
    }


def distractor_table(distractors: Stored) -> pa.Table:
    return pq.ParquetFile(distractors.path / "texts.parquet").read()


def build_embed(job: Job) -> dict[str, Any]:
    analogies = AnalogySet.load(job.inputs["data"].path) if "data" in job.inputs else None
    texts = (
        list(analogies.texts)
        if analogies
        else distractor_table(job.inputs["distractors"])["text"].to_pylist()
    )
    if not texts:
        np.save(job.out / "vectors.npy", np.empty((0, 1), np.float32))
        return {"texts": 0}
    if "vectors" in job.inputs:
        return _look_up(job, texts, vocabulary=bool(analogies and analogies.is_words))
    with _encoder(job) as (encoder, signature):
        width, truncated = _encode(job, encoder, texts)
    if truncated:
        notice(
            f"{job.hints['label']}: {truncated} of {len(texts)} texts were cut at the model's length limit."
        )
    return {"texts": len(texts), "width": width, "truncated": truncated, "signature": signature}


def _look_up(job: Job, texts: list[str], vocabulary: bool) -> dict[str, Any]:
    stored, settings = job.inputs["vectors"], job.settings
    table, fold = WordVectors.load(stored.path), settings["case"] == "fold"
    signature = {"encoder": stored.facts["identity"], "case": settings["case"]}
    facts: dict[str, Any] = {"texts": len(texts), "width": table.matrix.shape[1], "signature": signature}
    if vocabulary:
        variants = table.variants(texts, fold, settings["max_vocab"])
        (job.out / "variants.json").write_text(json.dumps(variants))
        first = np.array([rows[0] if rows else -1 for rows in variants])
        vectors = table.matrix[first] * (first >= 0)[:, None]
        facts["vocabulary"] = min(len(table.matrix), settings["max_vocab"])
        signature["vocabulary"] = facts["vocabulary"]
    else:
        source = model_folder(job) if job.files or "model" in job.inputs else stored.path
        # A model with subwords has a vector for every spelling, and needs no stand-in of another case.
        vectors = table.encode(texts, fold and not table.has_subwords, settings["pooling"], source)
        if (
            unknown := table.unknown_share(texts, fold)
            if "data" in job.inputs and not table.has_subwords
            else 0
        ):
            notice(f"{job.hints['label']} has no vector for {unknown:.1%} of the set's words.")
        if "data" in job.inputs:
            signature["pooling"] = settings["pooling"]
    np.save(job.out / "vectors.npy", vectors)
    return facts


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
    try:
        yield made, {"encoder": factory_identity(job)}
    finally:
        for part, training in modes:
            part.training = training


def _encode(job: Job, encoder: Encoder, texts: list[str]) -> tuple[int, int]:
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
            vectors, cut = _checkpointed(
                job.work / f"chunk-{start}.npz", encoder, [texts[row] for row in rows]
            )
            if not width:
                width = vectors.shape[1]
                layout = {"descr": "<f4", "fortran_order": False, "shape": (len(texts), width)}
                np.lib.format.write_array_header_1_0(file, layout)
                header = file.tell()
            if vectors.shape[1] != width:
                raise AnalogonError(
                    f"The encoder gave vectors of width {width} and of width {vectors.shape[1]}."
                )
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
