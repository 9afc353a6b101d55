"""The pieces that may come next in an answer, and the evidence for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from rapidfuzz.distance import Prefix
from rapidfuzz.process import cdist
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from analogon.errors import AnalogonError
from analogon.generators.guided.pieces import Floats, Lexicon, pieces, word
from analogon.generators.guided.script import ADAPTED, ENDED, INSERTED, KEPT, KINDS, describe, draft
from analogon.generators.protocol import Premises

PROPOSALS = 32  # the model's likeliest tokens, which are offered beside the pieces of b and c
SHORT = 3  # words
DOUBT = -3.5  # a sentence with a lower log-probability is given up
# Two options that are not pieces. The second, any piece that is not offered, is never written: it holds the
# chance that the answer is out of reach.
END, OTHER = "", " "
OPENING = -2  # the number of what precedes a text's first word


@dataclass(frozen=True)
class Reading:
    """What the model expects next."""

    scores: dict[int, float]  # log-probabilities
    likeliest: list[int]


@dataclass(frozen=True)
class Trail:
    """How far an answer has got through one premise."""

    unused: NDArray[np.bool_]  # for each of its words
    next: int = 0  # the place after the word that was used last
    since: int = 0  # how many other words have been written since then
    jumps: int = 0  # how often a word that was used was not the next

    def after(self, matches: NDArray[np.bool_]) -> Trail:
        places = np.flatnonzero(matches & self.unused)
        if not len(places):
            return replace(self, since=self.since + 1)
        place = int(places[np.searchsorted(places, self.next) % len(places)])
        unused = self.unused & (np.arange(len(matches)) != place)
        return Trail(unused, place + 1, 0, self.jumps + (place != self.next))


@dataclass(frozen=True)
class Answer:
    """An answer so far."""

    written: tuple[str, ...]
    places: NDArray[np.float64]  # where it stands in the drafts
    in_b: Trail
    in_c: Trail
    strayed: int = 0  # how many of its words come from neither
    is_astray: bool = False  # whether the last one does


def fetched(scores: Tensor) -> Tensor:
    if (scores := scores.cpu()).isnan().any():
        raise AnalogonError("The model's scores are not numbers. Set 'precision' to bfloat16 or float32.")
    return scores


def read(questions: Sequence[Question], logits: Tensor) -> list[Reading]:
    """For each row of the logits. All that is needed of them leaves the GPU in one piece."""
    if not questions:
        return []
    scores = logits.float().log_softmax(-1)
    asked = pad_sequence([torch.tensor(each.asked) for each in questions], batch_first=True)
    likeliest = scores.topk(min(PROPOSALS, scores.shape[1])).indices
    tokens = torch.cat([likeliest, asked.to(scores.device)], dim=1)
    values, numbers = fetched(torch.stack([scores.gather(1, tokens), tokens.float()]))
    first, rows = likeliest.shape[1], zip(questions, numbers.long().tolist(), values.tolist(), strict=True)
    return [
        Reading(dict(zip(own[: first + len(q.asked)], logs, strict=False)), own[:first])
        for q, own, logs in rows
    ]


class Question:
    """All that is worked out once for an analogy. Its words are numbered, and `end` is the next number."""

    def __init__(self, premises: Premises, lexicon: Lexicon) -> None:
        self.premises, self._lexicon = premises, lexicon
        texts = [pieces(text) for text in premises]
        self._texts = [set(text) for text in texts]
        forms = {word(piece): piece for text in texts for piece in text}
        self._numbers, self._end = {each: n for n, each in enumerate(forms)}, len(forms)
        self._vectors = np.stack([lexicon.vector(piece) for piece in forms.values()])
        a, b, c = ([self._numbers[word(piece)] for piece in text] for text in texts)
        self._b, self._c = (np.array([*text, self._end]) for text in (b, c))
        self._alike = np.pad(self._vectors @ self._vectors.T, (0, 1))
        script = describe(a, b)
        self._drafts = draft(a, b, c, script, self._alike[:-1, :-1])
        self._keeps = np.append(self._drafts.keeps, 1)
        self._inserted = np.isin(np.arange(len(self._b)), script.inserted)
        self._dropped = [each for s in script.spans if s.target is None for each in a[s.start : s.end]]
        self._capital = texts[1][0][1].isupper()
        targets = [span.target for span in script.spans if span.target is not None]
        self._jumps, self._growth = script.jumps, len(b) - len(a)
        self._neighbours = [set(pairwise([OPENING, *text, self._end])) for text in (a, b, c)]
        inserted, kept = self._b[self._inserted], list((Counter(a) - Counter(self._dropped)).keys())
        self._to_inserted, self._to_dropped, self._to_kept = (
            self._alike[:, some].max(1, initial=0) for some in (inserted, self._dropped, kept)
        )
        self._about = {
            "progress.jumps": min(script.jumps, 4),
            "progress.insertions": np.log1p(len(inserted)),
            "progress.drops": np.log1p(len(self._dropped)),
            "likeness.replaces": self._to_dropped[inserted].max(initial=0),
            "premises.drops": len(self._dropped) / len(a),
            "premises.drops_none": not self._dropped,
            "premises.moves": targets != sorted(targets),
            "premises.shared": 2 * script.kept / (len(a) + len(b)),
            "premises.inserted": len(script.inserted) / len(b),
            "premises.length": np.log(len(c)),
            "premises.c_longer": np.log(len(c) / len(a)),
            "drafts.sure": self._drafts.chances[0],
        }
        given = [*texts[2], *texts[1]]
        self._opening = list(dict.fromkeys(map(self.opened, given)))
        self._later = list(dict.fromkeys([*given, *(" " + t[0][1].lower() + t[0][2:] for t in texts[1:])]))
        self._starts = {t[0] for t in map(lexicon.tokens, self._opening + self._later) if len(t) > 1}
        self.asked = [*{lexicon.tokens(piece)[0] for piece in self._opening + self._later}, *lexicon.ends]
        self._known: dict[str, Floats] = {}
        self.longest = len(b) + 2 * len(c)
        # A long c earns partial credit for the words that it shares with d, so a wild guess does worse.
        self.doubt = DOUBT if len(c) > SHORT else -np.inf

    def opened(self, piece: str) -> str:
        """`piece` at the start of an answer, which takes a capital if b does."""
        text = piece.strip()
        return " " + (text[0].upper() if self._capital else text[0]) + text[1:]

    def given(self, answer: Answer) -> list[str]:
        """The pieces of c and b, as they may be written next."""
        return self._later if answer.written else self._opening

    def start(self) -> Answer:
        in_b, in_c = (Trail(text != self._end) for text in (self._b, self._c))
        return Answer((), self._drafts.start(), in_b, in_c)

    def extend(self, answer: Answer, piece: str) -> Answer:
        number, (alike, stem) = self._number(piece), self._likeness(piece)
        of_b, of_c = (self._b == number) & self._inserted, self._c == number
        strays = not (of_c & answer.in_c.unused).any() and not (of_b & answer.in_b.unused).any()
        if strays:  # it may be another form of a word of c
            near = np.maximum(alike, stem)[self._c] * answer.in_c.unused
            of_c = (near == near.max()) & (near > 0.4)
        places = self._drafts.advance(answer.places, number)
        in_b, in_c = answer.in_b.after(self._b == number), answer.in_c.after(of_c)
        return Answer((*answer.written, piece), places, in_b, in_c, answer.strayed + strays, strays)

    def options(self, answer: Answer, reading: Reading) -> tuple[list[str], dict[str, Any]]:
        """What may come next. Each piece of evidence has a value for each option, or one for all."""
        proposed = [piece for piece in map(self._lexicon.piece, reading.likeliest) if piece]
        if not answer.written:
            proposed = [piece for piece in proposed if piece == self.opened(piece)]
        firsts = {piece: self._lexicon.tokens(piece)[0] for piece in [*self.given(answer), *proposed]}
        firsts = {piece: token for piece, token in firsts.items() if token in reading.scores}
        options = [*firsts, END, OTHER]
        numbers = np.array([*map(self._number, firsts), self._end, -1])
        alike, stem = np.stack([self._likeness(option) for option in options], axis=1)
        same = numbers[:, None] == np.arange(self._end + 1)  # like the two above, (options, words + 1)
        return options, {
            **self._about,
            **self._from_model(answer, options, firsts, reading, same),
            **self._from_progress(answer, numbers.tolist(), same),
            **self._from_drafts(answer, same, alike, stem),
            **self._from_premises(answer, options, same),
            **self._from_likeness(answer, same, alike * ~same, stem * ~same),
        }

    def _number(self, piece: str) -> int:
        return self._numbers.get(word(piece), -1)

    def _likeness(self, piece: str) -> Floats:
        """(2, words + 1): how like each word it is in the model's embeddings, and in its first letters."""
        if piece not in self._known:
            self._known[piece] = rows = np.zeros((2, self._end + 1), np.float32)
            if word(piece):
                rows[0, :-1] = self._vectors @ self._lexicon.vector(piece)
                rows[1, :-1] = cdist([word(piece)], list(self._numbers), scorer=Prefix.normalized_similarity)
        return self._known[piece]

    def _from_model(
        self, answer: Answer, options: list[str], firsts: dict[str, int], reading: Reading, same: NDArray
    ) -> dict[str, Any]:
        scores, ends = reading.scores, self._lexicon.ends
        rest = 1 - np.exp([scores[token] for token in {*firsts.values(), *ends}]).sum()
        ending = np.exp([scores[token] for token in ends]).sum()
        chances = np.array([*np.exp([scores[token] for token in firsts.values()]), ending, rest])
        logs = np.log(chances.clip(1e-7))
        best_form = np.where(same, logs[:, None], -99).max(0)
        return {
            "model.log": logs,
            "model.chance": chances,
            "model.rank": np.log1p((logs > logs[:, None]).sum(1)),
            "model.behind": logs - logs.max(),
            "model.c_next": max(best_form[self._c[answer.in_c.next]], np.log(1e-7)),
            "model.sure": chances.max(),
            "model.unsure": chances[-1],
            "model.other_form": np.where(same.any(1), logs - same @ best_form, 0),
            "form.long": [*(len(self._lexicon.tokens(piece)) > 1 for piece in firsts), 0, 0],
            "form.begins_long": [*(token in self._starts for token in firsts.values()), 0, 0],
            "form.glued": [option[:1].strip() != "" for option in options],
            "form.mark": [not option[-1:].isalnum() for option in options],
            "form.capital": [option.strip()[:1].isupper() for option in options],
            "form.end": [option == END for option in options],
            "form.other": [option == OTHER for option in options],
        }

    def _from_drafts(self, answer: Answer, same: NDArray, alike: Floats, stem: Floats) -> dict[str, Any]:
        drafts, size = self._drafts, self._end + 1

        def spread(words: NDArray[np.int64]) -> NDArray[np.number]:
            """(kinds, words + 1): the chance of each at the next place."""
            cells = (drafts.kinds * size + words).ravel()
            return np.bincount(cells, answer.places.ravel(), len(KINDS) * size).reshape(len(KINDS), size)

        expected = spread(drafts.words)
        origin, replaced = (spread(words)[ADAPTED, :-1] for words in (drafts.origins, drafts.replaced))
        chance = same @ expected.sum(0)
        return {
            "drafts.log": np.log(chance + 1e-4),
            "drafts.chance": chance,
            "drafts.best": expected.sum(0).max(),
            "drafts.inserted": same @ expected[INSERTED],
            "drafts.adapted": same @ expected[ADAPTED],
            **{f"drafts.next_{kind}": expected[kind].sum() for kind in (INSERTED, ADAPTED, ENDED)},
            "drafts.like_kept": alike * ~same @ expected[KEPT],
            "drafts.like_inserted": alike * ~same @ (expected[INSERTED] + expected[ADAPTED]),
            "drafts.origin": same[:, :-1] @ origin,
            "drafts.like_origin": (alike * ~same)[:, :-1] @ origin,
            "drafts.stem_origin": (stem * ~same)[:, :-1] @ origin,
            "drafts.like_replaced": alike[:, :-1] @ replaced,
            "drafts.keeps": (same[:, self._c] * self._keeps * answer.in_c.unused).max(1),
            "drafts.keeps_next": self._keeps[answer.in_c.next],
            "drafts.left": np.log1p(self._keeps @ answer.in_c.unused),
        }

    def _from_premises(self, answer: Answer, options: list[str], same: NDArray[np.bool_]) -> dict[str, Any]:
        in_b, in_c, written = answer.in_b, answer.in_c, [self._number(piece) for piece in answer.written]
        of_b, of_c, to_insert = same[:, self._b], same[:, self._c], in_b.unused & self._inserted
        words = list(map(word, answer.written))
        return {
            "premises.c_next": of_c[:, in_c.next],
            "premises.c_after_next": of_c[:, in_c.next + 1 : in_c.next + 2].any(1),
            "premises.c_ahead": (of_c * in_c.unused)[:, in_c.next :].any(1),
            "premises.c_unused": (of_c * in_c.unused).any(1),
            "premises.c_first_unused": of_c[:, in_c.unused.argmax()] * in_c.unused.any(),
            "premises.c_first": of_c[:, 0],
            "premises.c_last": of_c[:, -2],
            "premises.c_next_unused": in_c.unused[in_c.next],
            "premises.c_next_dropped": self._c[in_c.next] in self._dropped,
            "premises.c_since": min(in_c.since, 3),
            "premises.c_left": in_c.unused.sum() / (len(self._c) - 1),
            "premises.c_owed": np.clip(in_c.unused.sum() - len(self._dropped), -3, 3),
            "premises.c_passed": np.log1p(in_c.unused[: in_c.next].sum()),
            "premises.c_copied": written == self._c[: len(written)].tolist(),
            "premises.b_next": of_b[:, in_b.next],
            "premises.b_next_inserted": self._inserted[in_b.next],
            "premises.b_since": min(in_b.since, 3),
            "premises.b_last": of_b[:, -2],
            "premises.b_ended": written[-1:] == [self._b[-2]],
            "premises.inserted_unused": (of_b * to_insert).any(1),
            "premises.inserted_first": of_b[:, to_insert.argmax()] * to_insert.any(),
            "premises.inserted_left": np.log1p(to_insert.sum()),
            "premises.dropped": same[:, self._dropped].any(1),
            "premises.repeats": [word(option) in words for option in options],
            "premises.opens": not written,
            "premises.strayed": min(answer.strayed, 3),
            **{
                f"premises.in_{n}": [o in text for o in options]
                for n, text in zip("abc", self._texts, strict=True)
            },
        }

    def _from_progress(self, answer: Answer, numbers: list[int], same: NDArray) -> dict[str, Any]:
        """How much of the edit has been made, and which premises have an option after the last word too."""
        in_c, size = answer.in_c, len(self._c) - 1
        last = self._number(answer.written[-1]) if answer.written else OPENING
        added = len(answer.written) - size + in_c.unused.sum()
        free = same[:, self._c] * (in_c.unused | (self._c == self._end))
        place = (np.roll(free, -in_c.next, axis=1).argmax(1) + in_c.next) % len(self._c)
        skipped = (place - in_c.next) * free.any(1)
        in_a, in_b = ((last, self._c[in_c.next]) in pairs for pairs in self._neighbours[:2])
        return {
            "progress.jumps_owed": np.clip(self._jumps - in_c.jumps, -2, 3),
            "progress.insertions_owed": np.clip(self._inserted.sum() - added, -3, 3),
            "progress.too_long": np.clip(len(answer.written) - size - self._growth, -4, 4),
            "progress.is_astray": answer.is_astray,
            "progress.skips": np.sign(skipped) * np.log1p(abs(skipped)),
            "progress.opens_run": free.any(1) * ~np.append(False, in_c.unused)[place],
            "progress.parted": in_a and not in_b,
            **{
                f"progress.follows_in_{name}": [(last, number) in pairs for number in numbers]
                for name, pairs in zip("abc", self._neighbours, strict=True)
            },
        }

    def _from_likeness(self, answer: Answer, same: NDArray, alike: Floats, stem: Floats) -> dict[str, Any]:
        """`alike` and `stem` leave out the word itself."""
        following, unused = self._c[answer.in_c.next], self._c[answer.in_c.unused]
        inserted = self._b[self._inserted]
        # How much more like a word that b inserts, than like one that it drops, each word is.
        lean = self._to_inserted - self._to_dropped
        to_inserted, to_dropped = (alike[:, words].max(1, initial=0) for words in (inserted, self._dropped))
        return {
            "likeness.c_next": alike[:, following],
            "likeness.c_next_stem": stem[:, following],
            "likeness.c_unused": alike[:, unused].max(1, initial=0),
            "likeness.c_unused_stem": stem[:, unused].max(1, initial=0),
            "likeness.inserted": to_inserted,
            "likeness.dropped": to_dropped,
            "likeness.word_dropped": same @ self._to_dropped,
            "likeness.word_kept": same @ self._to_kept,
            "likeness.next_dropped": self._to_dropped[following],
            "likeness.next_kept": self._to_kept[following],
            "likeness.later_dropped": self._to_dropped[self._c[answer.in_c.next + 1 :]].max(initial=0),
            "likeness.next_lean": lean[following],
            "likeness.offset": (to_inserted - to_dropped - lean[following])
            * np.maximum(alike, stem)[:, following],
        }


def table(options: list[str], evidence: dict[str, Any], names: list[str]) -> Floats:
    """(options, names)."""
    columns = np.empty((len(names), len(options)), np.float32)
    for column, name in zip(columns, names, strict=True):
        column[:] = evidence[name]
    return columns.T
