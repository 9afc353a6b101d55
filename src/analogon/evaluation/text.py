"""Scores of generated answers, analogy by analogy. Each distinct answer and reference is worked on once."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import jiwer
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU

from analogon.data.sample import Analogy
from analogon.evaluation import wordnet
from analogon.evaluation.text_meteor import Meteor
from analogon.evaluation.text_words import Words, bleu_words, nltk_words

ORDERS = range(1, 5)  # of BLEU's n-grams

type Case = tuple[str, tuple[str, ...]]  # an answer, and the references that it may match


def mean_meteor(answers: Sequence[str], references: Sequence[str]) -> float:
    """Without WordNet this is an error, since the number would be another."""
    cases = [(answer, (reference,)) for answer, reference in zip(answers, references, strict=True)]
    return float(np.mean(_meteor(cases, nltk_words(), wordnet.load())))


def statistics(
    analogies: Sequence[Analogy], answers: Sequence[str], synonyms: Any | None
) -> dict[str, NDArray]:
    """For each analogy, the numbers whose sums give every score. METEOR is NaN without `synonyms`."""
    both = list(zip(analogies, answers, strict=True))
    distinct: dict[Case, int] = {}
    places = [distinct.setdefault((answer, analogy.accepted), len(distinct)) for analogy, answer in both]
    cases, words = list(distinct), nltk_words()
    errors, lengths = _word_errors(cases)[places].T
    made, needed, shared = _edits(both, words).T
    meteor = np.full(len(cases), np.nan) if synonyms is None else _meteor(cases, words, synonyms)
    return {
        "exact_match": np.array([answer in analogy.accepted for analogy, answer in both]),
        "meteor": meteor[places],
        **{f"copy_{p}": np.array([answer == getattr(analogy, p) for analogy, answer in both]) for p in "abc"},
        "word_errors": errors,
        "reference_words": lengths,
        "ngrams": _ngram_counts(cases)[places],
        "edits_made": made,
        "edits_needed": needed,
        "edits_right": shared,
    }


def corpus_scores(counts: dict[str, NDArray]) -> dict[str, float]:
    """The scores that are ratios of sums, from the `statistics` of one relation."""
    length, reference, *correct = counts["ngrams"][:, : 2 + len(ORDERS)].sum(axis=0).tolist()
    total = counts["ngrams"][:, 2 + len(ORDERS) :].sum(axis=0).tolist()
    edits = counts["edits_made"].sum() + counts["edits_needed"].sum()
    return {
        "wer": counts["word_errors"].sum() / counts["reference_words"].sum(),
        "bleu": BLEU.compute_bleu(correct, total, length, reference, smooth_method="none").score / 100,
        "edit_f1": 2 * counts["edits_right"].sum() / edits if edits else np.nan,
    }


def _meteor(cases: Sequence[Case], words: Words, synonyms: Any) -> NDArray[np.float64]:
    meteor = Meteor(synonyms)
    return np.array([max(meteor(words(answer), words(text)) for text in texts) for answer, texts in cases])


def _word_errors(cases: Sequence[Case]) -> NDArray[np.int64]:
    """(cases, 2): the errors against the nearest reference, and its length, in jiwer's words."""
    words = cache(lambda text: jiwer.wer_default(text)[0])
    return np.array(
        [
            min((Levenshtein.distance(words(text), words(answer)), len(words(text))) for text in texts)
            for answer, texts in cases
        ]
    )


def _ngram_counts(cases: Sequence[Case]) -> NDArray[np.int64]:
    """(cases, 10): BLEU's two lengths, then the matched and the written n-grams of each order."""
    words = bleu_words()

    def ngrams(text: str, order: int) -> Any:
        each = words(text)
        return each if order == 1 else zip(*[each[skip:] for skip in range(order)], strict=False)

    @cache
    def allowed(texts: tuple[str, ...], order: int) -> Counter:
        most: Counter = Counter()
        for text in texts:
            most |= Counter(ngrams(text, order))
        return most

    rows = []
    for answer, texts in cases:
        length, matched = len(words(answer)), [0] * len(ORDERS)
        for order in ORDERS:
            most = allowed(texts, order)
            found = list(filter(most.__contains__, ngrams(answer, order)))
            if not found:  # and so no longer n-gram matches
                break
            matched[order - 1] = len(found)
            if len(distinct := set(found)) < len(found):
                matched[order - 1] = sum([min(found.count(ngram), most[ngram]) for ngram in distinct])
        nearest = min((abs(len(words(text)) - length), len(words(text))) for text in texts)[1]
        rows.append([length, nearest, *matched, *(max(0, length - order + 1) for order in ORDERS)])
    return np.array(rows)


def _edits(both: Sequence[tuple[Analogy, str]], words: Words) -> NDArray[np.int64]:
    """(analogies, 3): how many word edits turn c into the answer, how many into d, and how many do both."""

    needs = cache(lambda c, d: word_edits(words(c), words(d)))

    @cache
    def compare(c: str, answer: str, accepted: tuple[str, ...]) -> tuple[int, int, int]:
        made = word_edits(words(c), words(answer))
        counts = [
            (made.total(), needed.total(), sum(min(made[e], needed[e]) for e in made.keys() & needed.keys()))
            for needed in (needs(c, d) for d in accepted)
        ]
        return max(counts, key=lambda n: n[2] / (n[0] + n[1]) if n[0] + n[1] else 1)

    return np.array([compare(analogy.c, answer, analogy.accepted) for analogy, answer in both])


def word_edits(source: tuple[str, ...], target: tuple[str, ...]) -> Counter:
    """The fewest edits from one to the other, each named by its kind, its place and what it writes.

    A deletion writes nothing, so any short answer would share many. It is named by the whole stretch that it
    lies in, and what that stretch becomes.
    """
    steps = Levenshtein.editops(source, target)
    # rapidfuzz's stubs say that this list holds Editop objects; it holds tuples, which are faster.
    listed = cast(list[tuple[str, int, int]], steps.as_list())
    edits: Counter = Counter([(kind, i, target[j]) for kind, i, j in listed if kind != "delete"])
    start = written = 0
    for block in steps.as_matching_blocks():
        end, resumed, kept = block.a, block.b, block.size
        if (deleted := (end - start) - (resumed - written)) > 0:
            edits["delete", (start, end), target[written:resumed]] = deleted
        start, written = end + kept, resumed + kept
    return edits
