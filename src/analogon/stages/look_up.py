"""The stages for a table of word vectors: converting it, and looking a set's texts up in it."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from analogon.data.analogies import AnalogySet
from analogon.encoders.conversion import convert, convert_keyed_vectors
from analogon.encoders.static import WordVectors
from analogon.errors import listed
from analogon.evaluation.retrieval.space import folds_apart
from analogon.digests import fingerprint
from analogon.pipeline.inherited import texts_of
from analogon.stages.models import factory_identity, model_folder, model_identity
from analogon.store.stored import Job

MAX_VOCAB = 300_000


def build_vectors(job: Job) -> dict[str, Any]:
    if "object" in job.hints:
        return convert_keyed_vectors(job.hints["object"], job.out) | {"identity": factory_identity(job)}
    return convert(model_folder(job), job.out) | {"identity": model_identity(job)}


def look_up(job: Job) -> dict[str, Any]:
    texts, stored, of_set = texts_of(job.inputs), job.inputs["vectors"], "data" in job.inputs
    table = WordVectors.load(stored.path)
    facts: dict[str, Any] = {"texts": len(texts), "width": table.matrix.shape[1]}
    facts["signature"] = {"encoder": stored.facts["identity"]}
    if of_set and _is_words(AnalogySet.load(job.inputs["data"].path), table):
        vectors, lacking = _words(job, table, texts, facts)
    else:
        source = model_folder(job) if job.files or "model" in job.inputs else stored.path
        # A model with subwords has a vector for every spelling, and needs no stand-in of another case.
        fold, table = (
            job.settings["case"] != "exact" and not table.has_subwords,
            table.first(job.settings["max_vocab"]),
        )
        vectors, lacking = table.encode(texts, fold, job.settings["pooling"], source), []
        if of_set:
            facts["signature"] |= {"pooling": job.settings["pooling"], "max_vocab": job.settings["max_vocab"]}
            facts["signature"]["lookup"] = "any-case" if fold else None
            if not table.has_subwords:
                unknown = table.unknown_words(texts, fold)
                np.save(job.out / "unknown.npy", np.array([bool(words) for words in unknown], np.int8))
                lacking = list(dict.fromkeys(word for words in unknown for word in words))
    np.save(job.out / "vectors.npy", vectors)
    return facts | ({"lacking": _lacking(table, lacking)} if lacking else {})


def _is_words(analogies: AnalogySet, table: WordVectors) -> bool:
    """A long Chinese compound looks like a sentence, unless the vectors have it as a word."""
    if analogies.is_words:
        return True
    unbroken = [text for text in analogies.texts if len(text.split()) == 1]
    return bool(unbroken) and 2 * sum(map(bool, table.variants(unbroken, False))) > len(analogies.texts)


def _words(
    job: Job, table: WordVectors, texts: list[str], facts: dict[str, Any]
) -> tuple[np.ndarray, list[str]]:
    """A set of words: each one's vector, and those that have none. Its candidates go into `facts`."""
    case, whole = job.settings["case"], len(table.matrix)
    table = table.first(job.settings["max_vocab"] or MAX_VOCAB)
    if job.settings["vocabulary"] == "own":
        facts["case"] = case or ("fold" if folds_apart(texts) else "exact")
        variants = table.variants(texts, facts["case"] == "fold")
        (job.out / "variants.json").write_text(json.dumps(variants))
        facts["vocabulary"] = facts["signature"]["vocabulary"] = len(table.matrix)
        facts["pool"] = fingerprint(sorted(table.words))
    else:
        variants = table.variants(texts, case == "fold")
        if case is None and folds_apart(
            texts
        ):  # as an uncased model would read a word that is not there as typed
            variants = [
                own or other for own, other in zip(variants, table.variants(texts, True), strict=True)
            ]
            facts["signature"]["lookup"] = "any-case"
        facts["signature"] |= {
            "vocabulary": "set",
            "max_vocab": len(table.matrix) if len(table.matrix) < whole else None,
        }
    first = np.array([rows[0] if rows else -1 for rows in variants])
    vectors = table.matrix[first] * (first >= 0)[:, None]
    return vectors, [text for text, known in zip(texts, vectors.any(axis=1), strict=True) if not known]


def _lacking(table: WordVectors, words: Sequence[str]) -> str:
    """A word of the file beside those that it lacks shows tags, prefixes and another language."""
    part, lacking = words[0].casefold(), set(words)
    alike = (word for word in table.words if part in word.casefold() and word not in lacking)
    marked = (word for word in alike if not word.casefold().replace(part, "").isalpha())
    known = next(chain(marked, (word for word in table.words if word not in lacking)), "")
    count = f"{len(words):,} of the set's words, such as " if len(words) > 3 else ""
    return f"The vectors lack {count}{listed(words)}. They have, for one, {listed([known])}."
