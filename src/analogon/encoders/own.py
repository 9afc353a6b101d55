"""A user's encoder."""

import sys

from pydantic import PositiveInt

from analogon.encoders.protocol import Encoder, EncoderKind, keep_modes
from analogon.encoders.transformer import BATCH_TOKENS
from analogon.errors import AnalogonError
from analogon.kinds import Own, Place
from analogon.settings import about
lazy from analogon.encoders.equal_length import adapt


class OwnEncoder(Own, EncoderKind):
    batch_tokens: PositiveInt | None = about(None, BATCH_TOKENS)

    def load(self, place: Place) -> Encoder:
        made, library = self.make(), sys.modules.get("sentence_transformers")
        if isinstance(made, str) or not isinstance(made, Encoder):
            raise AnalogonError(f"An encoder needs encode(list[str]), and {type(made).__name__} has none.")
        keep_modes(made, place.after)
        if library and type(made) is library.SentenceTransformer:
            return adapt(made, batch_tokens=self.batch_tokens)
        if self.batch_tokens:
            raise AnalogonError(f"'batch_tokens' has no effect on '{self.model}', which batches for itself.")
        return made

    def signature(self, place: Place) -> dict[str, str]:
        return {"encoder": self.identity}
