"""Running an encoder on a set's texts, or on its distractors."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
lazy import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.digests import fingerprint
from analogon.encoders.protocol import Encoder, EncoderKind, checked
from analogon.errors import AnalogonError
from analogon.kinds import Own
from analogon.notes import note
from analogon.progress import progress
from analogon.stages.data import Data
from analogon.stages.distractors import Distractors
from analogon.store.kin import content
from analogon.store.stage import Cost, Facts, Job, Model, Sizes, Stage
from analogon.store.stored import Stored

_CHUNK = 4096  # texts between checkpoints


class Embedding(Stage):
    """Its vectors.npy has a row for each text."""

    folder = "embed"
    model: Model[EncoderKind]
    texts: Data | Distractors

    @property
    def slug(self) -> str:
        return f"{self.model.slug}-{self.texts.slug}{'' if isinstance(self.texts, Data) else '-distractors'}"

    def keyed(self) -> dict[str, Any]:
        return {self.texts.folder if key == "texts" else key: part for key, part in super().keyed().items()}

    def load(self, job: Job) -> np.ndarray:
        return np.load(job[self].path / "vectors.npy", mmap_mode="r")

    def note_cut(self, job: Job, what: str) -> None:
        if count := job[self].facts.get("truncated"):
            note(f"{count:,} of {job[self].facts['texts']:,} {what} were cut at the model's length limit.")


class Embed(Embedding):
    # Raise the first number when a change moves the values that tests/stages/test_embed.py pins, and the
    # second when it only adds to what is stored beside them.
    version = "1.1"

    @property
    def gpus(self) -> int:
        return self.model.kind.gpus_needed

    def cost(self, sizes: Sizes) -> Cost:
        return Cost(2 * sizes.parameters * sizes.tokens, precision=self.recipe["settings"].get("precision"))

    def build(self, job: Job) -> Facts:
        if not (texts := texts_of(job[self.texts])):
            np.save(job.out / "vectors.npy", np.empty((0, 1), np.float32))
            return {"texts": 0}
        kind, place = self.model.kind, self.model.place(job)
        encoder: Any = kind.load(place)
        stored, watched = self._inherited(job, texts, even_if_cut=hasattr(encoder, "count_cut"))
        width, truncated = _encode(job, encoder, kind.name, texts, stored)
        if stored and hasattr(encoder, "count_cut"):
            truncated = encoder.count_cut(texts)
        if isinstance(self.texts, Data) and hasattr(encoder, "knows"):
            np.save(job.out / "unknown.npy", encoder.knows(texts))
        facts = {"texts": len(texts), "encoded": len(texts) - len(stored), "width": width}
        return facts | {"truncated": truncated, "signature": kind.signature(place), "watched": watched}

    def _inherited(self, job: Job, texts: list[str], even_if_cut: bool) -> tuple[dict, dict[str, str]]:
        """By text, what the same encoder gave for other versions of the set; and the files that it read then."""
        found: dict[str, np.ndarray] = {}
        watched: dict[str, str] = {}
        missing, weights = set(texts), self.inputs.get("model")
        # A factory may fit itself to a set's texts, as TF-IDF does. One that serves for distractors cannot.
        may_be_fitted = isinstance(self.model.kind, Own) and isinstance(self.texts, Data)
        for other in job.kin:
            if not missing or not other.facts["texts"] or (other.facts["truncated"] and not even_if_cut):
                continue
            with suppress(OSError, ValueError, KeyError):  # its inputs are gone, or of another sort
                if weights and content(other.inputs["model"]) != content(job[weights]):
                    continue
                earlier = texts_of(other.inputs.get("data") or other.inputs["distractors"])
                if may_be_fitted and earlier != texts:
                    continue
                own = zip(earlier, np.asarray(np.load(other.path / "vectors.npy", "r")), strict=True)
                if shared := {text: vector for text, vector in own if text in missing}:
                    found, watched, missing = found | shared, watched | other.watched, missing - shared.keys()
        return found, watched


def texts_of(stored: Stored) -> list[str]:
    if stored.path.parent.name == Data.folder:
        return list(AnalogySet.load(stored.path).texts)
    return pq.ParquetFile(stored.path / "texts.parquet").read(["text"])["text"].to_pylist()


def _encode(job: Job, encoder: Encoder, name: str, texts: list[str], stored: dict) -> tuple[int, int]:
    """Write vectors.npy a chunk at a time, and return its width and the number of texts that were cut."""
    together = getattr(encoder, "together", len)  # like lengths fill their batches
    order = sorted(range(len(texts)), key=lambda row: together(texts[row]))
    width = truncated = header = 0
    with (
        progress(f"Embedding with {name}", len(texts), "texts") as bar,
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
