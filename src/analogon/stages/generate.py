"""Writing a generator's answers. It works in fixed chunks, each seeded by its index and kept as soon as it is
done, so that neither the number of shards nor an interruption changes an answer."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from itertools import batched, islice, takewhile
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.data.posing import Posing
from analogon.data.sample import Analogy, sample
from analogon.data.words import nfc
from analogon.errors import AnalogonError
from analogon.generators.plain import outputs_of
from analogon.generators.protocol import (
    Generator,
    GeneratorKind,
    Output,
    Premises,
    Shown,
    Streaming,
    streams_of,
)
from analogon.notes import note
from analogon.progress import notice, progress
from analogon.stages.data import OfSplit
from analogon.store.stage import Cost, Facts, Job, Model, Sizes, Stage
lazy from analogon.training.processes import run_in_processes

OUTPUTS = "outputs.parquet"
CHUNK = 256
SCHEMA = {"analogy": "int64", "output": "string", "truncated": "bool", "ceiling": "bool", "refused": "bool"}
SCHEMA |= {"prompt_tokens": "int32", "completion_tokens": "int32"}
_PROMPT_TOKENS = 500
_POSING = "1"  # raise it when other examples or other wrong pairs would be drawn


class Generating(Stage):
    folder, version = "generate", "1"  # raise it when the same settings would give other outputs
    model: Model[GeneratorKind]
    seed: int

    @property
    def gpus(self) -> int:
        return self.model.kind.processors

    def build(self, job: Job) -> Facts:
        """In this process, or in one for each rank."""
        work, ranks = partial(self._explained, job), self.model.kind.ranks
        return run_in_processes(work, ranks) if ranks else work()

    def write(self, job: Job) -> Facts:
        raise NotImplementedError

    def _explained(self, job: Job) -> Facts:
        """The decoder answers for its batches. What is left is a model too large for its GPU."""
        try:
            return self.write(job)
        except RuntimeError as error:
            if "torch" not in sys.modules or not isinstance(error, sys.modules["torch"].OutOfMemoryError):
                raise
            raise AnalogonError(
                "The model does not fit in GPU memory. Set 'placement' to device_map or deepspeed with more "
                "'gpus', or 'precision' to bfloat16 or 4bit."
            ) from error


class GenerateOne(Generating):
    slug = "one"
    premises: Premises

    def write(self, job: Job) -> Facts:
        (output,) = outputs_of(self.model.kind.load(self.model.place(job)), [self.premises], self.seed)
        if output.truncated:
            note("The reply was cut off at the length limit.")
        return {"output": output.text}


class Generate(Generating, OfSplit):
    sample: int | None
    shard: int = 0
    is_wrong: bool = False  # whether each (a, b) is another relation's, as the control

    @property
    def slug(self) -> str:
        shards = self.model.kind.shards
        return self.model.kind.tag + self.model.slug + f"-{self.shard + 1}-of-{shards}" * (shards > 1)

    def keyed(self) -> dict[str, Any]:
        keyed = super().keyed() | {"shards": self.model.kind.shards}
        if keyed.pop("is_wrong") or self.model.kind.examples:
            keyed["posing"] = {"is_wrong": self.is_wrong, "version": _POSING}
        return keyed

    def cost(self, sizes: Sizes) -> Cost:
        kind = self.model.kind
        asked = min(self.sample or inf, sizes.analogies) / kind.shards
        tokens = sizes.tokens_an_analogy + _PROMPT_TOKENS * hasattr(kind, "template") + kind.limit
        precision, operations = getattr(kind, "precision", None), 2 * sizes.parameters * asked * tokens
        is_spread = getattr(kind, "placement", "single") != "single"
        return Cost(operations, kind.seconds * asked, precision, processes=kind.ranks or 1, on_host=is_spread)

    def write(self, job: Job) -> Facts:
        kind, analogies = self.model.kind, self.data.load(job).select(self.split)
        posing = Posing(analogies, self.seed, kind.examples, self.is_wrong)
        numbers = posing.askable(sample(analogies, self.sample, self.seed))
        indices = range(self.shard, -(-len(numbers) // CHUNK), kind.shards)
        chunks = {index: numbers[index * CHUNK : (index + 1) * CHUNK] for index in indices}
        if not chunks:
            _keep(pa.schema(SCHEMA).empty_table(), job, job.out / OUTPUTS)
            return {"analogies": 0}
        # Looked up before the model loads, so that every rank finds the same.
        tables = {index: _kept(job.work / f"chunk-{index}.parquet") for index in chunks}
        generator: Any = kind.load(place := self.model.place(job))
        if not kind.is_pinned and not generator.may_resume():
            for kept in job.work.glob("chunk-*"):
                kept.unlink()
            tables = dict.fromkeys(chunks)
        total, done = sum(map(len, chunks.values())), sum(len(table or ()) for table in tables.values())
        with progress("Generating", total, "analogy", done) as bar:
            # Rounding may follow an answer's neighbours, so chunks that are made together are made again together.
            at_once = generator.chunks_at_once if isinstance(generator, Streaming) else 1
            for window in batched(chunks, at_once, strict=False):
                if all(tables[index] is not None for index in window):
                    continue
                asked = {self._seed(index): posing(chunks[index]) for index in window}
                if any(len(each.examples) < kind.examples for chunk in asked.values() for each in chunk):
                    note(
                        f"Some relations have too few other pairs for {kind.examples} shots, and show those they have."
                    )
                for index, columns in zip(window, _answer(generator, asked), strict=True):
                    tables[index] = pa.table({"analogy": chunks[index], **columns}, pa.schema(SCHEMA))
                    _keep(tables[index], job, job.work / f"chunk-{index}.parquet")
                    bar.update(len(chunks[index]))
        _keep(pa.concat_tables(tables.values()), job, job.out / OUTPUTS)
        if not kind.is_pinned:
            notice(f"{kind.name} is asked again on each run. To keep its answers, give it a 'revision'.")
        own = kind.signature(place)
        first = (*takewhile("model".__ne__, own), "model", "revision", "precision", "max_new_tokens")
        signature = dict.fromkeys(first) | (drawn := {"sample": self.sample, "seed": self.seed}) | own | drawn
        facts = {"analogies": total, "resumed": done, "provisional": not kind.is_pinned}
        return facts | {"signature": signature | getattr(generator, "signature", {})}

    def _seed(self, chunk: int) -> int:
        return int(np.random.SeedSequence([self.seed, chunk]).generate_state(1)[0])


def _answer(generator: Generator, chunks: dict[int, list[Analogy]]) -> list[dict[str, list]]:
    """The columns of each chunk, which stands under its seed."""
    premises = [_premises(each) for chunk in chunks.values() for each in chunk]
    if isinstance(generator, Streaming):
        streams = [stream for seed, chunk in chunks.items() for stream in streams_of(seed, len(chunk))]
        outputs = iter(generator.draw(premises, streams))
    else:
        outputs = iter(outputs_of(generator, premises, *chunks))
    return [_columns(generator, chunk, list(islice(outputs, len(chunk)))) for chunk in chunks.values()]


def _premises(asked: Analogy) -> Premises:
    terms = asked.a, asked.b, asked.c
    return Shown.of(terms, asked.examples) if asked.examples else Premises(*terms)


def _columns(generator: Generator, analogies: Sequence[Analogy], outputs: list[Output]) -> dict[str, list]:
    ceiling: list[bool | None] = [None] * len(analogies)
    if round_trip := getattr(generator, "round_trip", None):
        texts = list({text: None for each in analogies for text in each.accepted})
        trips = zip(texts, round_trip(texts), strict=True)
        survives = {text for text, after in trips if nfc(after.strip()) == nfc(text)}
        ceiling = [not survives.isdisjoint(each.accepted) for each in analogies]
    told = {name: [getattr(each, name) for each in outputs] for name in SCHEMA if hasattr(Output, name)}
    return {"output": [each.text for each in outputs], "ceiling": ceiling, **told}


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
