"""The `generate` stage. It works in fixed chunks, each seeded by its index and kept as soon as it is done,
so that neither the number of shards nor an interruption changes an answer."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.data.sample import Analogy, sample, spell_out
from analogon.data.words import nfc
from analogon.errors import AnalogonError
from analogon.generators.plain import outputs_of
from analogon.generators.protocol import OUTPUTS, Generator, Premises
from analogon.pipeline.generation_loading import load_generator, signature
from analogon.store.stored import Job, Stored
from analogon.progress import notice, progress
lazy from analogon.training.processes import run_in_processes

CHUNK = 256
SCHEMA = pa.schema(
    {"analogy": pa.int64(), "output": pa.string(), "truncated": pa.bool_(), "ceiling": pa.bool_()}
)


def generate(job: Job) -> dict[str, Any]:
    return _placed(_generate, job)


def generate_one(job: Job) -> dict[str, Any]:
    return _placed(_generate_one, job)


def _generate(job: Job) -> dict[str, Any]:
    settings = job.settings
    analogies = AnalogySet.load(job.inputs["data"].path).select(settings["split"])
    numbers = sample(analogies, settings["sample"], settings["seed"])
    indices = range(settings["shard"], -(-len(numbers) // CHUNK), settings["shards"])
    chunks = {index: numbers[index * CHUNK : (index + 1) * CHUNK] for index in indices}
    if not chunks:
        pq.write_table(SCHEMA.empty_table(), job.out / OUTPUTS)
        return {"analogies": 0}
    # Looked up before the model loads, so that every rank finds the same.
    tables = {index: _kept(job.work / f"chunk-{index}.parquet") for index in chunks}
    generator = load_generator(job)
    # Nothing tells which weights a server has behind a name, unless the user has said so.
    unpinned = settings.get("revision", "") is None
    if unpinned and not generator.may_resume():  # type: ignore[attr-defined]
        for kept in job.work.glob("chunk-*"):
            kept.unlink()
        tables = dict.fromkeys(chunks)
    total, done = sum(map(len, chunks.values())), sum(len(table or ()) for table in tables.values())
    with progress("Generating", total, "analogy", done) as bar:
        for index in [index for index, table in tables.items() if table is None]:
            seed = int(np.random.SeedSequence([settings["seed"], index]).generate_state(1)[0])
            columns = _answer(generator, spell_out(analogies, chunks[index]), seed)
            tables[index] = pa.table({"analogy": chunks[index], **columns}, SCHEMA)
            _keep(tables[index], job, job.work / f"chunk-{index}.parquet")
            bar.update(len(chunks[index]))
    _keep(pa.concat_tables(tables.values()), job, job.out / OUTPUTS)
    facts = {"analogies": total, "resumed": done, "signature": signature(job, generator)}
    if unpinned:
        notice(
            f"{settings['model']} is asked again on each run. To keep its answers, give it a 'revision' in a config."
        )
    return facts | ({"provisional": True} if unpinned else {})


def _generate_one(job: Job) -> dict[str, Any]:
    (output,) = outputs_of(load_generator(job), [Premises(*job.settings["premises"])], job.settings["seed"])
    return {"output": output.text, "truncated": output.truncated}


def _answer(generator: Generator, analogies: Sequence[Analogy], seed: int) -> dict[str, list]:
    outputs = outputs_of(generator, [Premises(each.a, each.b, each.c) for each in analogies], seed)
    ceiling: list[bool | None] = [None] * len(analogies)
    if round_trip := getattr(generator, "round_trip", None):
        texts = list({text: None for each in analogies for text in each.accepted})
        survives = {
            text
            for text, after in zip(texts, round_trip(texts), strict=True)
            if nfc(after.strip()) == nfc(text)
        }
        ceiling = [not survives.isdisjoint(each.accepted) for each in analogies]
    return {
        "output": [o.text for o in outputs],
        "truncated": [o.truncated for o in outputs],
        "ceiling": ceiling,
    }


def _kept(path: Path) -> pa.Table | None:
    try:
        return pq.read_table(path)
    except FileNotFoundError, pa.ArrowInvalid:
        return None


def _keep(table: pa.Table, job: Job, path: Path) -> None:
    """By a rename from a name of this process's own, since ranks and duplicate jobs write the same chunks."""
    draft = job.work / f"{job.out.name}-{os.getpid()}.draft"
    pq.write_table(table, draft)
    draft.replace(path)


def _placed(work: Callable[[Job], dict[str, Any]], job: Job) -> dict[str, Any]:
    """Do the work in this process, or in one for each DeepSpeed rank."""
    if job.hints.get("placement") != "deepspeed":
        with _memory_explained():
            return work(job)
    if find_spec("deepspeed") is None:
        raise AnalogonError(
            "'placement: deepspeed' needs DeepSpeed. Run `pip install 'analogon[deepspeed]'`."
        )
    return run_in_processes(f"{__name__}:as_rank", [work.__name__, asdict(job)], job.hints["gpus"])


def as_rank(call: list[Any]) -> dict[str, Any] | None:
    name, job = call
    job["inputs"] = {role: Stored(Path(stored["path"])) for role, stored in job["inputs"].items()}
    job["files"] = {role: Path(path) for role, path in job["files"].items()}
    with _memory_explained():
        facts = globals()[name](Job(**job | {"out": Path(job["out"]), "work": Path(job["work"])}))
    return facts if os.environ["RANK"] == "0" else None


@contextmanager
def _memory_explained() -> Iterator[None]:
    """The decoder answers for its batches. What is left is a model too large for its GPU."""
    try:
        yield
    except RuntimeError as error:
        if "torch" not in sys.modules or not isinstance(error, sys.modules["torch"].OutOfMemoryError):
            raise
        raise AnalogonError(
            "The model does not fit in GPU memory. Set 'placement' to device_map or deepspeed with more "
            "'gpus', or 'precision' to bfloat16 or 4bit."
        ) from error
