"""The edit script from a to b, and the ways to carry it over to c. Words are numbers here."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analogon.generators.guided.pieces import Floats

DRAFTS = 32
SLIP = 0.03  # the odds of each departure from a draft
RELATED = 0.2  # the likeness above which one word may stand in for another
# A draft's word comes from c, or from b as it is, or from b where c may need another form; or it is the end.
KEPT, INSERTED, ADAPTED, ENDED = KINDS = range(4)
# What speaks for a span of c as the counterpart of a span of a, in the order of `span_evidence`.
# Like the constants above, they were tuned on train and validation relations. No script makes them.
KEPT_WEIGHTS = np.array([3.5, 3.8, -1.2, -0.8, 0.0, -0.8])
DROPPED_WEIGHTS = np.array([6.6, 4.7, 1.6, -1.7, -1.0, -3.5])


class Span(NamedTuple):
    start: int  # in a
    end: int
    target: int | None  # where it starts in b; None if b drops it


@dataclass(frozen=True)
class Script:
    spans: list[Span]  # they cover a, in order
    inserted: list[int]  # the places in b that no span fills

    @property
    def kept(self) -> int:
        return sum(span.end - span.start for span in self.spans if span.target is not None)

    @property
    def jumps(self) -> int:
        """How often b goes on from another place of a than where it left off."""
        kept = sorted((span for span in self.spans if span.target is not None), key=lambda s: s.target or 0)
        return sum(later.start != earlier.end for earlier, later in pairwise([Span(0, 0, 0), *kept]))


def describe(a: Sequence[int], b: Sequence[int]) -> Script:
    """b as spans of a, in any order, and inserted words. The longest common spans are taken first."""
    same = np.equal.outer(a, b)
    apart = np.abs(np.subtract.outer(np.linspace(0, 1, len(a)), np.linspace(0, 1, len(b))))
    found = {}
    while same.any():
        runs = np.zeros((len(a) + 1, len(b) + 1), int)
        for i in reversed(range(len(a))):
            runs[i, :-1] = same[i] * (1 + runs[i + 1, 1:])
        i, j = divmod(int((runs[:-1, :-1] - apart / 2).argmax()), len(b))
        size = int(runs[i, j])
        found[i] = Span(i, i + size, j)
        same[i : i + size], same[:, j : j + size] = False, False
    cuts = sorted({0, len(a), *found, *(span.end for span in found.values())})
    filled = {(span.target or 0) + step for span in found.values() for step in range(span.end - span.start)}
    spans = [found.get(start, Span(start, end, None)) for start, end in pairwise(cuts)]
    return Script(spans, [place for place in range(len(b)) if place not in filled])


def span_evidence(span: Span, alike: Floats) -> NDArray[np.float64]:
    """(6, start in c, end in c), given how alike each word of a is to each word of c."""
    own, places = alike[span.start : span.end], np.arange(alike.shape[1] + 1)
    size = (places - places[:, None]).clip(0)
    inside = (places[:, None] <= places[:-1]) * own[:, None]  # (word of a, start, word of c)
    nearest = np.maximum.accumulate(inside, axis=2).mean(0)
    stretch = np.abs(np.log(size.clip(1) / len(own)))
    some = [
        np.append(own[0], 0)[:, None],  # the first words are alike
        np.append(0, own[-1]),  # so are the last
        np.pad(nearest, ((0, 0), (1, 0))),  # each word of a has its like
        stretch,
        stretch / len(own),  # a short span tends to keep its length
    ]
    return np.stack([*(each * (size > 0) for each in some), size == 0])


def cut(script: Script, alike: Floats) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The best ways to cut c as the script cuts a: (ways, spans + 1) cut points, and the ways' chances."""
    places = np.arange(alike.shape[1] + 1)
    totals = np.where(places == 0, 0.0, -np.inf)[:, None]  # (where the last span ends, way)
    paths = np.zeros((len(places), 1, 1), int)
    for span in script.spans:
        weights = DROPPED_WEIGHTS if span.target is None else KEPT_WEIGHTS
        scores = np.tensordot(weights, span_evidence(span, alike), 1)
        scores = np.where(places >= places[:, None], scores, -np.inf)
        longer = (scores.T[:, :, None] + totals).reshape(len(places), -1)
        best = np.argsort(-longer, axis=1, kind="stable")[:, :DRAFTS]
        totals = np.take_along_axis(longer, best, 1)
        ends = np.broadcast_to(places[:, None, None], (*best.shape, 1))
        paths = np.concatenate([paths.reshape(-1, paths.shape[-1])[best], ends], axis=-1)
    possible = np.isfinite(totals[-1])
    chances = np.exp(totals[-1, possible] - totals[-1, 0])
    return paths[-1, possible], chances / chances.sum()


@dataclass(frozen=True)
class Drafts:
    """Guesses at d, one for each way to cut c. The arrays are (drafts, longest + 1), padded with the end."""

    words: NDArray[np.int64]
    kinds: NDArray[np.int64]
    origins: NDArray[np.int64]  # for an inserted word that takes a word's place in a, that word's like in c
    replaced: NDArray[np.int64]  # and the word of a itself
    chances: NDArray[np.float64]  # (drafts,)
    keeps: NDArray[np.float64]  # (words of c,): the chance that each is kept

    def start(self) -> NDArray[np.float64]:
        """The chance that the next word is this word of this draft."""
        return self._skip(self.chances[:, None] * (np.arange(self.words.shape[1]) == 0))

    def advance(self, places: NDArray[np.float64], written: int) -> NDArray[np.float64]:
        """An answer may leave a draft by adding, changing or skipping words, and come back to it."""
        fits = np.where(self.words == written, 1, np.where(self.kinds == ADAPTED, 0.3, SLIP))
        moved = places * SLIP
        moved[:, 1:] += (places * fits * (self.kinds != ENDED))[:, :-1]
        return self._skip(moved)

    def _skip(self, places: NDArray[np.float64]) -> NDArray[np.float64]:
        passing = places * (self.kinds != ENDED)
        places[:, 1:] += passing[:, :-1] * SLIP
        return places / places.sum()


def draft(a: Sequence[int], b: Sequence[int], c: Sequence[int], script: Script, alike: Floats) -> Drafts:
    """`alike` compares all words. The number after the last word's stands for the end, and for no word."""
    end, across = len(alike), alike[np.ix_(a, c)]
    cuts, chances = cut(script, across)
    dropped = [(n, i) for n, span in enumerate(script.spans) if span.target is None for i in range(*span[:2])]
    replaces = {}
    for j in script.inserted if dropped else ():
        n, i = max(dropped, key=lambda each: alike[a[each[1]], b[j]])
        if alike[a[i], b[j]] > RELATED:
            replaces[j] = n, i
    rows, keeps = [], np.zeros(len(c))
    for points, chance in zip(cuts.tolist(), chances, strict=True):
        parts = {j: [(b[j], INSERTED, end, end)] for j in script.inserted}
        for j, (n, i) in replaces.items():
            within = range(*points[n : n + 2])
            origin = c[max(within, key=across[i].item)] if within else end
            if origin != a[i]:
                parts[j] = [(b[j], ADAPTED, origin, a[i])]
        for span, (start, stop) in zip(script.spans, pairwise(points), strict=True):
            if span.target is not None:
                parts[span.target] = [(each, KEPT, end, end) for each in c[start:stop]]
                keeps[start:stop] += chance
        rows.append([item for place in sorted(parts) for item in parts[place]])
    width = 1 + max(map(len, rows))
    table = np.array([row + [(end, ENDED, end, end)] * (width - len(row)) for row in rows])
    words, kinds, origins, replaced = table.transpose(2, 0, 1)
    return Drafts(words, kinds, origins, replaced, chances, keeps)
