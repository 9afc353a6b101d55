"""A table of word vectors. It is not run, but converted once, and texts are then looked up in it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from analogon.encoders.protocol import EncoderKind
from analogon.kinds import Place, Source
from analogon.models.hub import REVISION, is_path
from analogon.settings import about
lazy from analogon.encoders.conversion import convert, convert_keyed_vectors


class WordTable(EncoderKind):
    names = ("a word-vector file",)
    patience = 2
    gpus_needed = 0
    poolings = ("auto", "sum", "fasttext")
    revision: str | None = about(None, REVISION)
    file: str | None = about(None, "The word-vector file, where the encoder is a repository of the hub")
    pooling: Literal["auto", "sum", "fasttext"] = about("auto", "For word vectors, auto is the sum")
    subwords: bool = about(
        False, "In a set of words, a fastText .bin gives unknown words their subword vectors"
    )

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        sums = settings.get("pooling") in ("sum", "fasttext") and is_path(name) and not Path(name).is_dir()
        return sums or bool(settings.get("file")) or Path(name).expanduser().is_file()

    @classmethod
    def adopts(cls, thing: object) -> bool:
        return hasattr(thing, "index_to_key")  # gensim's KeyedVectors

    @property
    def source(self) -> Source | None:
        return None if self.object_key else Source(self.model, self.revision, file=self.file)

    def keyed(self) -> dict[str, Any]:
        return self.object_key

    def convert(self, place: Place, out: Path) -> dict[str, Any]:
        if self.object_key:
            identity = f"object({type(self._object).__name__})"
            return convert_keyed_vectors(self._object, out) | {"identity": identity}
        return convert(place.weights, out) | {"identity": place.identity}
