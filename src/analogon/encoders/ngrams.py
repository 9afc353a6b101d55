"""The encoder that uses no model: a text's character n-grams, hashed into a vector (Weinberger et al. 2009)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analogon.encoders.protocol import Encoder, EncoderKind
from analogon.kinds import Place
from analogon.settings import about

NGRAMS = "ngrams"

_LENGTHS = range(2, 5)
_MIX, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class Ngrams(EncoderKind):
    names = (NGRAMS,)
    gpus_needed, is_slight = 0, True
    width: int = about(
        512, "The length of a vector of n-grams. In a longer one, fewer share a place", ge=16, le=16384
    )

    def load(self, place: Place) -> Encoder:
        return Hashed(self.width)

    def signature(self, place: Place) -> dict[str, str]:
        return {"encoder": f"{NGRAMS},width={self.width}"}


@dataclass(frozen=True)
class Hashed:
    """Each n-gram of a text, in lower case and between two spaces, adds 1 or −1 at a place of its own."""

    width: int

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        padded = [f" {text.casefold()} " for text in texts]
        letters = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
        owner = np.repeat(np.arange(len(texts)), list(map(len, padded)))
        vectors, hashes = np.zeros(len(texts) * self.width, np.float32), letters * _MIX
        for n in _LENGTHS:
            hashes = (hashes[:-1] ^ hashes[:-1] >> _HALF ^ letters[n - 1 :]) * _MIX
            is_whole = owner[: len(hashes)] == owner[n - 1 :]
            own = (hashes ^ hashes >> _HALF)[is_whole] * _MIX
            place, sign = np.divmod((own >> _HALF).astype(np.int64) % (2 * self.width), 2)
            np.add.at(
                vectors, owner[n - 1 :][is_whole] * self.width + place, (2 * sign - 1).astype(np.float32)
            )
        return vectors.reshape(len(texts), self.width)
