"""What is odd in an analogy set. None of it stops a run, but each can move a score."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from analogon.data.analogies import AnalogySet, Relation

type Finding = tuple[str, int, str]  # what is odd, how many there are, and an example

_SHOWN = 60  # characters of a text


def oddities(analogies: AnalogySet, notes: Iterable[str] = ()) -> list[str]:
    """One line for each kind of oddity that the set has, with its count and an example.

    The `notes` that reading the set gave come first.
    """
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    within = ((r.name, *found) for r in analogies.relations for found in _in_relation(analogies.texts, r))
    findings = [(kind, count, f"{example} in {name}") for name, kind, count, example in within]
    for kind, count, example in (*findings, *_in_texts(analogies)):
        counts[kind] += count
        examples.setdefault(kind, example)
    return [*notes, *(f"{kind}: {count:,}, such as {examples[kind]}" for kind, count in counts.items())]


def _show(*texts: str) -> str:
    return " : ".join(repr(text if len(text) <= _SHOWN else text[:_SHOWN] + "…") for text in texts)


def _in_relation(texts: tuple[str, ...], relation: Relation) -> Iterator[Finding]:
    def found(kind: str, rows: np.ndarray) -> Iterator[Finding]:
        if len(rows):
            yield kind, len(rows), _show(*(texts[text] for text in rows[0]))

    pairs, quadruples = relation.pairs, relation.quadruples
    yield from found("Pairs with a = b, whose offset is zero", pairs[pairs[:, 0] == pairs[:, 1]])
    if relation.listed is None:
        yield from found("Pairs that repeat an earlier one", _repeats(pairs))
    else:
        yield from found("Analogies that repeat an earlier one", _repeats(quadruples))
    yield from found(
        "Analogies whose d is also a premise, and so is no candidate where premises are removed",
        quadruples[(quadruples[:, :3] == quadruples[:, 3:]).any(axis=1)],
    )
    distinct = np.unique(pairs, axis=0)
    yield from found(
        "Pairs that give an earlier pair's a another b, so that the question has two answers",
        distinct[1:][distinct[1:, 0] == distinct[:-1, 0]],
    )
    answers = np.bincount(np.unique(pairs[:, 1], return_inverse=True)[1])
    if 2 * answers.max() > len(pairs) > 1:
        commonest = np.unique(pairs[:, 1])[answers.argmax()]
        yield "Relations where over half the pairs share one b, which have no PCS", 1, _show(texts[commonest])
    if several := [accepted for accepted in relation.accepted if len(accepted) > 1]:
        example = _show(" / ".join(texts[i] for i in several[0]))
        yield "Pairs with several accepted answers", len(several), example


def _repeats(rows: np.ndarray) -> np.ndarray:
    return np.delete(rows, np.unique(rows, axis=0, return_index=True)[1], axis=0)


def _in_texts(analogies: AnalogySet) -> Iterator[Finding]:
    texts = analogies.texts
    splits = defaultdict(set)
    for relation in analogies.relations:
        for text in np.unique(relation.pairs).tolist():
            splits[text].add(relation.split)
    if shared := [text for text, names in splits.items() if len(names) > 1]:
        example = f"{_show(texts[shared[0]])} in {' and '.join(sorted(splits[shared[0]]))}"
        yield "Texts in more than one split", len(shared), example
    spellings = defaultdict(list)
    for spelling in texts:
        spellings[" ".join(unicodedata.normalize("NFKC", spelling).casefold().split())].append(spelling)
    if alike := [group for group in spellings.values() if len(group) > 1]:
        kind = "Texts that differ from another only in case, spacing or Unicode form, and may tie with it"
        yield kind, sum(map(len, alike)), " and ".join(map(_show, alike[0][:2]))
    if garbled := [text for text in texts if "\ufffd" in text]:
        yield "Texts with a character that was lost in an earlier conversion", len(garbled), _show(garbled[0])
