"""The kinds of scorer: one import each."""

import analogon.scorers.own
import analogon.scorers.perplexity
import analogon.scorers.relation
import analogon.scorers.shown
from analogon.kinds import Registry
from analogon.scorers.protocol import ScorerKind

SCORERS = Registry("scorer", ScorerKind, analogon.scorers.perplexity.Perplexity)
