"""Scoring an answer to each SATS test analogy, beside a plain loop over NLTK, jiwer and sacrebleu."""

import random

import jiwer
import numpy as np
import sacrebleu
from nltk.tokenize import NLTKWordTokenizer
from nltk.translate.meteor_score import meteor_score

from analogon.data.analogies import AnalogySet
from analogon.data.named import read_named
from analogon.data.sample import Analogy, spell_out
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.measures import statistics
from analogon.evaluation.text.rows import text_rows
from analogon.tasks.generation import Generation
from benchmarks.measure import Result, timed

COMPARED = ("exact_match", "wer", "meteor", "bleu")


def run() -> list[Result]:
    test = read_named("sats").select("test")
    asked = spell_out(test, np.arange(len(test)))
    chance = random.Random(0)
    return [
        _compare("model-like", test, asked, [_blend(analogy, chance) for analogy in asked]),
        _compare("`copy-c`", test, asked, [analogy.c for analogy in asked]),
    ]


def _blend(analogy: Analogy, chance: random.Random) -> str:
    """The start of c, a word of a and the end of b: nearly every answer is new, so few can be reused."""
    a, b, c = analogy.a.split(), analogy.b.split(), analogy.c.split()
    return " ".join([*c[: chance.randint(1, len(c))], chance.choice(a), *b[chance.randrange(len(b)) :]])


def _compare(kind: str, analogies: AnalogySet, asked: list[Analogy], answers: list[str]) -> Result:
    numbers, synonyms = np.arange(len(asked)), wordnet.load()
    # The reader keeps the synsets that it has read, so after the first repeat both sides find them ready.
    seconds, rows = timed(
        lambda: text_rows(analogies, numbers, statistics(asked, answers, synonyms), Generation.metrics),
        repeats=2,
    )
    peer_seconds, plain = timed(lambda: _plain(asked, answers))
    np.testing.assert_allclose([rows[0][name] for name in COMPARED], plain, rtol=1e-12)
    note = f"{len(set(answers)):,} distinct; equal values; ours includes edit F1 and intervals"
    return Result(f"Score {len(asked):,} {kind} answers", seconds, "plain loop", peer_seconds, 3, note)


def _plain(asked: list[Analogy], answers: list[str]) -> np.ndarray:
    relations: dict[str, list[tuple[str, str]]] = {}
    for analogy, answer in zip(asked, answers, strict=True):
        relations.setdefault(analogy.relation, []).append((analogy.accepted[0], answer))
    words, scores = NLTKWordTokenizer().tokenize, []
    for pairs in relations.values():
        wanted, given = map(list, zip(*pairs, strict=True))
        scores.append(
            [
                np.mean([d == answer for d, answer in pairs]),
                jiwer.wer(wanted, given),
                np.mean(
                    [meteor_score([words(d)], words(answer), wordnet=wordnet.load()) for d, answer in pairs]
                ),
                sacrebleu.corpus_bleu(given, [wanted], smooth_method="none", force=True).score / 100,
            ]
        )
    return np.mean(scores, axis=0)
