"""Scores of generated answers, analogy by analogy. Each distinct answer and reference is worked on once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import batched, islice
from operator import attrgetter, eq
from types import SimpleNamespace
from typing import Any, cast

import jiwer
import numpy as np
from nltk.stem import PorterStemmer
from nltk.translate.meteor_score import meteor_score
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU

from analogon.data.sample import Analogy
from analogon.data.words import is_unspaced, is_word, nfc
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.scripts import Splitting
from analogon.evaluation.text.words import Words, bleu_words, cut_tokens, cut_words, nltk_words

ORDERS = range(1, 5)  # of BLEU's n-grams

type Case = tuple[str, tuple[str, ...]]  # an answer, and the references that it may match
type WordsFor = Callable[[tuple[str, ...]], Words]  # how references, and any answer to them, are split


def mean_meteor(answers: Sequence[str], references: Sequence[str]) -> float:
    """Without WordNet this is an error, since the number would be another."""
    cases = [(nfc(answer), (nfc(reference),)) for answer, reference in zip(answers, references, strict=True)]
    words = _words_for(Splitting.of([references]), nltk_words(), cache(cut_tokens))
    return float(np.mean(_meteor(cases, words, wordnet.load())))


def statistics(
    analogies: Sequence[Analogy],
    answers: Sequence[str],
    synonyms: Any | None,
    splitting: Splitting | None = None,
) -> dict[str, NDArray]:
    """For each analogy, the numbers whose sums give every score. METEOR is NaN without `synonyms`.

    Texts are compared in NFC. `splitting` is that of the whole set, and by default that of these analogies.
    """
    splitting = splitting or _splitting(analogies)
    normal, all_normal = cache(nfc), cache(lambda texts: tuple(map(nfc, texts)))
    each = [(nfc(x), all_normal(q.accepted)) for q, x in zip(analogies, answers, strict=True)]
    premises = {name: list(map(normal, map(attrgetter(name), analogies))) for name in "abc"}
    distinct: dict[Case, int] = {}
    places = [distinct.setdefault(case, len(distinct)) for case in each]
    cases, plain, cut = list(distinct), nltk_words(), cache(cut_tokens)
    words = _words_for(splitting, plain, cut)
    errors, lengths = _word_errors(cases, splitting)[places].T
    # An edit starts from c, which may be in another script than d.
    sentence = cache(lambda c: is_unspaced(c) and not is_word(c))
    edits = _edits(premises["c"], each, lambda c, texts: cut if sentence(c) else words(texts)).T
    meteor = np.full(len(cases), np.nan) if synonyms is None else _meteor(cases, words, synonyms)
    given = [answer for answer, _ in each]
    counts = {"exact_match": np.array([x in accepted for x, accepted in each]), "meteor": meteor[places]}
    counts |= {f"copy_{n}": np.array(list(map(eq, given, own, strict=True))) for n, own in premises.items()}
    counts |= {"word_errors": errors, "reference_words": lengths}
    counts["ngrams"] = _ngram_counts(cases, splitting)[places]
    return counts | dict(zip(("edits_made", "edits_needed", "edits_right"), edits, strict=True))


def bleu(ngrams: NDArray[np.int64]) -> float:
    """Of a corpus, from its rows of `statistics`."""
    length, reference, *counts = ngrams.sum(axis=0).tolist()
    return BLEU.compute_bleu(counts[:4], counts[4:], length, reference, smooth_method="none").score / 100


def edit_f1(counts: dict[str, NDArray]) -> float:
    edits = counts["edits_made"].sum() + counts["edits_needed"].sum()
    return 2 * counts["edits_right"].sum() / edits if edits else np.nan


def lacks_long_ngrams(ngrams: NDArray[np.int64]) -> bool:
    """Whether these rows of `statistics` give BLEU 0 for want of a reference as long as its longest n-gram."""
    return bool(ngrams[:, 1].max() < len(ORDERS) and not ngrams[:, 1 + len(ORDERS)].any())


def _splitting(analogies: Sequence[Analogy]) -> Splitting:
    references: dict[str, list[str]] = defaultdict(list)
    for analogy in analogies:
        references[analogy.relation] += analogy.accepted
    return Splitting.of(references.values())


def _words_for(splitting: Splitting, plain: Words, cut: Words) -> WordsFor:
    return cache(lambda texts: cut if splitting.cuts(texts) else plain)


def _meteor(cases: Sequence[Case], words_for: WordsFor, synonyms: Any) -> NDArray[np.float64]:
    """NLTK's. Each word is stemmed and looked up once, and only synsets that could match are shown to it."""
    stem = cache(PorterStemmer().stem)
    references = {texts: list(map(words_for(texts), texts)) for _, texts in cases}
    stems = {stem(word.lower()) for own in references.values() for words in own for word in words}

    @cache
    def synsets(word: str) -> list[Any]:
        return [each for each in synonyms.synsets(word) if stems.intersection(each.lemma_names()) - {word}]

    tools = {"stemmer": SimpleNamespace(stem=stem), "wordnet": SimpleNamespace(synsets=synsets)}
    return np.array([meteor_score(references[texts], words_for(texts)(x), **tools) for x, texts in cases])


def _word_errors(cases: Sequence[Case], splitting: Splitting) -> NDArray[np.int64]:
    """(cases, 2): jiwer's errors against the nearest reference, and its length."""
    words_for = _words_for(splitting, cache(lambda text: jiwer.wer_default(text)[0]), cache(cut_words))
    plain, rows = jiwer.Compose([]), []
    for some in batched(cases, 256, strict=False):  # its alignments are many small objects
        wanted: Any = [list(words_for(texts)(text)) for _, texts in some for text in texts]
        given: Any = [list(words_for(texts)(answer)) for answer, texts in some for _ in texts]
        aligned = jiwer.process_words(wanted, given, plain, plain).alignments
        errors = (sum(_span(chunk) for chunk in chunks if chunk.type != "equal") for chunks in aligned)
        found = zip(errors, map(len, wanted), strict=True)
        rows += [min(islice(found, len(texts))) for _, texts in some]
    return np.array(rows)


def _span(chunk: jiwer.AlignmentChunk) -> int:
    return max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)


def _ngram_counts(cases: Sequence[Case], splitting: Splitting) -> NDArray[np.int64]:
    """(cases, 10): BLEU's two lengths, then the matched and the written n-grams of each order."""
    words_for = _words_for(splitting, bleu_words(), bleu_words(splitting.tokenizer))

    def ngrams(each: tuple[str, ...], order: int) -> Any:
        return each if order == 1 else zip(*[each[skip:] for skip in range(order)], strict=False)

    @cache
    def allowed(texts: tuple[str, ...], order: int) -> Counter:
        most: Counter = Counter()
        for text in texts:
            most |= Counter(ngrams(words_for(texts)(text), order))
        return most

    rows = []
    for answer, texts in cases:
        words = words_for(texts)
        written = words(answer)
        length, matched = len(written), [0] * len(ORDERS)
        for order in ORDERS:
            most = allowed(texts, order)
            found = list(filter(most.__contains__, ngrams(written, order)))
            if not found:  # and so no longer n-gram matches
                break
            matched[order - 1] = len(found)
            if len(distinct := set(found)) < len(found):
                matched[order - 1] = sum([min(found.count(ngram), most[ngram]) for ngram in distinct])
        nearest = min((abs(len(words(text)) - length), len(words(text))) for text in texts)[1]
        rows.append([length, nearest, *matched, *(max(0, length - order + 1) for order in ORDERS)])
    return np.array(rows)


def _edits(cs: Sequence[str], cases: Sequence[Case], words_for: Callable[..., Words]) -> NDArray[np.int64]:
    """(analogies, 3): how many word edits turn c into the answer, how many into d, and how many do both."""

    needs = cache(lambda words, c, d: word_edits(words(c), words(d)))

    @cache
    def compare(c: str, answer: str, accepted: tuple[str, ...]) -> tuple[int, int, int]:
        words = words_for(c, accepted)
        made = word_edits(words(c), words(answer))
        counts = [
            (made.total(), needed.total(), sum(min(made[e], needed[e]) for e in made.keys() & needed.keys()))
            for needed in (needs(words, c, d) for d in accepted)
        ]
        return max(counts, key=lambda n: n[2] / (n[0] + n[1]) if n[0] + n[1] else 1)

    return np.array([compare(c, *case) for c, case in zip(cs, cases, strict=True)])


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
