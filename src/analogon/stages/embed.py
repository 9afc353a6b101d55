"""Running an encoder on a set's texts, or on its distractors."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.digests import fingerprint
from analogon.encoders.protocol import CHECKPOINTS, Encoder, EncoderKind, checked, checkpointed
from analogon.errors import AnalogonError
from analogon.kinds import Own
from analogon.notes import note
from analogon.progress import notice, progress
from analogon.stages.data import Data
from analogon.stages.distractors import Distractors
from analogon.store.kin import content
from analogon.store.stage import Cost, Facts, Job, Model, Sizes, Stage
from analogon.store.stored import Stored

_CHUNK = 4096  # vectors between checkpoints
_FEWEST = 64  # texts, where each gives many vectors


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
        (width,), truncated = encode_into([job.out / "vectors.npy"], job, encoder, kind.name, texts, stored)
        if stored and hasattr(encoder, "count_cut"):
            truncated = encoder.count_cut(texts)
        if isinstance(self.texts, Data) and hasattr(encoder, "knows"):
            np.save(job.out / "unknown.npy", encoder.knows(texts))
        facts = {"texts": len(texts), "encoded": len(texts) - len(stored), "width": width}
        if not kind.is_pinned:
            notice(f"{kind.name} is asked again on each run. To keep its vectors, give it a 'revision'.")
            facts["provisional"] = True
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


def encode_into(
    paths: Sequence[Path], job: Job, encoder: Any, name: str, texts: list[str], stored: dict
) -> tuple[list[int], int]:
    """Write the files a chunk at a time, and return their widths and the number of texts that were cut.

    For several files, the encoder's rows hold their vectors side by side, with its `widths`.
    """
    together = getattr(encoder, "together", len)  # like lengths fill their batches
    order = sorted(range(len(texts)), key=lambda row: together(texts[row]))
    size, truncated = max(_CHUNK // len(paths), min(_FEWEST, _CHUNK)), 0
    widths: list[int] = []
    with progress(f"Embedding with {name}", len(texts), "texts") as bar, ExitStack() as opened:
        # Plain writes, since a full disk kills a process that writes through a memory map.
        files = [opened.enter_context(path.open("wb")) for path in paths]
        if hasattr(encoder, "on_progress"):
            encoder.on_progress = bar.update
        for start in range(0, len(texts), size):
            rows = order[start : start + size]
            chunk, cut = {texts[row]: stored.get(texts[row]) for row in rows}, 0
            if missing := [text for text, vector in chunk.items() if vector is None]:
                saved = job.work / CHECKPOINTS.replace("*", fingerprint([missing, [p.name for p in paths]]))
                made, cut = checkpointed(saved, partial(_encode, encoder, missing))
                chunk.update(zip(missing, made, strict=True))
            vectors: list[Any] = list(chunk.values())
            if not widths:
                widths = encoder.widths if paths[1:] else [len(vectors[0])]
                headers = [_begin(file, len(texts), width) for file, width in zip(files, widths, strict=True)]
            if others := set(map(len, vectors)) - {sum(widths)}:
                raise AnalogonError(
                    f"The encoder gave vectors of width {sum(widths)} and of width {min(others)}."
                )
            for file, header, width, end in zip(files, headers, widths, accumulate(widths), strict=True):
                for row, vector in zip(rows, vectors, strict=True):
                    file.seek(header + 4 * row * width)
                    file.write(vector[end - width : end].tobytes())
            truncated += cut
            bar.update(start + len(rows) - bar.n)
    return widths, truncated


def _begin(file: Any, rows: int, width: int) -> int:
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
    )
    return file.tell()


def _encode(encoder: Encoder, texts: list[str]) -> tuple[np.ndarray, int]:
    before = getattr(encoder, "truncated", 0)
    return checked(encoder.encode(list(texts)), texts), getattr(encoder, "truncated", 0) - before
