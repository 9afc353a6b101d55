"""The kinds of encoder: one import each."""

import analogon.encoders.held
import analogon.encoders.ngrams
import analogon.encoders.own
import analogon.encoders.served
import analogon.encoders.transformer
import analogon.encoders.word_vectors
from analogon.encoders.protocol import EncoderKind
from analogon.kinds import Registry

ENCODERS = Registry("encoder", EncoderKind, analogon.encoders.transformer.Transformer)
