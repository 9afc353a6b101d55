"""Plans for the stages that turn a set into vectors: `vectors`, `distractors` and `embed`."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue, NonNegativeInt, PositiveInt

from analogon.errors import AnalogonError
from analogon.extension import is_factory
from analogon.pipeline.artefact import CHEAP, Artefact
from analogon.pipeline.digests import Local
from analogon.pipeline.schema import Settings
from analogon.pipeline.sources import ModelSource, plan_factory, plan_model

# Raise the first number when a change moves the values that tests/pipeline/test_embedding_golden.py pins, and
# the second when it only adds to what is stored beside them.
VERSION = "1.1"

_EMBED = "analogon.pipeline.embedding_stages:build_embed"
_DISTRACTORS = "analogon.pipeline.distractor_stage:build_distractors"
_WORD_VECTORS = "analogon.pipeline.word_vector_stages"
_TAKES = frozendict(
    {
        "a factory": {"options", "batch_tokens"},
        "a word-vector file": {"revision", "file", "pooling"},
        "a transformer": {"revision", "pooling", "prompt", "precision", "trusted", "batch_tokens"},
    }
)


class EncoderSettings(Settings):
    model: str  # a hub id, a folder, a word-vector file, or module:factory
    revision: str | None = None
    file: str | None = None  # a word-vector file within the hub repository
    pooling: Literal["auto", "mean", "sum", "fasttext"] = "auto"
    prompt: str | None = None
    precision: Literal["float32", "int8"] = "float32"
    trusted: bool = False
    options: dict[str, JsonValue] = {}  # for a factory
    batch_tokens: PositiveInt | None = None


class DistractorSettings(Settings):
    neighbours: str = "spelling"  # or word vectors: a file, or the name of such an encoder
    seed: NonNegativeInt = 0
    per_kind: PositiveInt = 5
    file: str | None = None  # the user's own distractors, in place of made ones


@dataclass(frozen=True)
class PlannedEncoder:
    source: ModelSource
    settings: dict[str, Any]
    hints: dict[str, Any] = field(default_factory=dict)
    vectors: Artefact | None = None  # where it is a table of word vectors


def plan_encoder(
    settings: EncoderSettings, device: str, source: ModelSource | None = None, live: Any = None
) -> PlannedEncoder:
    """`source` is a model that a training stage makes, and `live` one that is in memory."""
    device = "cpu" if settings.precision == "int8" else device
    hints = {"device": device, "batch_tokens": settings.batch_tokens, "label": settings.model}
    if live is not None:
        own = {"object": uuid.uuid4().hex}
        if not hasattr(live, "index_to_key"):
            return PlannedEncoder(ModelSource("object"), own, hints | {"object": live})
        vectors = _plan_vectors(ModelSource("object"), own, {"object": live})
        return PlannedEncoder(ModelSource("object"), {"pooling": "sum"}, hints, vectors)
    is_table = bool(settings.file) or Path(settings.model).expanduser().is_file()
    kind = (
        "a factory" if is_factory(settings.model) else "a word-vector file" if is_table else "a transformer"
    )
    if idle := sorted(settings.model_dump(exclude_defaults=True).keys() - _TAKES[kind] - {"model"}):
        raise AnalogonError(f"'{idle[0]}' has no effect on '{settings.model}', which is {kind}. Remove it.")
    if is_factory(settings.model):
        return PlannedEncoder(*plan_factory(settings.model, settings.options), hints | {"gpu": True})

    source = source or plan_model(settings.model, settings.revision, settings.trusted, file=settings.file)
    allowed = ("auto", "sum", "fasttext") if is_table else ("auto", "mean")
    if settings.pooling not in allowed:
        raise AnalogonError(f"'{settings.model}' is {kind}; its 'pooling' is one of: {', '.join(allowed)}.")
    if is_table:
        pooling = "sum" if settings.pooling == "auto" else settings.pooling
        return PlannedEncoder(source, {"pooling": pooling}, hints, _plan_vectors(source, {}, {}))
    keyed = settings.model_dump(include={"pooling", "prompt"}) | settings.model_dump(
        include={"precision"}, exclude_defaults=True
    )
    return PlannedEncoder(source, keyed, hints | {"gpu": True, "trusted": settings.trusted})


def plan_likelihood(model: str, device: str) -> PlannedEncoder:
    """A language model, as the encoder that gives each text its log-probability and its length."""
    hints = {"device": device, "label": model, "gpu": True}
    return PlannedEncoder(plan_model(model), {"likelihood": True}, hints)


def plan_distractors(
    data: Artefact, settings: DistractorSettings, neighbours: PlannedEncoder | None
) -> Artefact:
    if settings.file:
        return Artefact(
            "distractors",
            data.slug,
            _DISTRACTORS,
            CHEAP,
            {},
            {"data": data},
            {"own": Local.of(settings.file)},
        )
    source = ModelSource(data.slug, {"data": data})
    if neighbours:
        if neighbours.vectors is None:
            raise AnalogonError(
                f"Distractors take their neighbours from 'spelling' or from a word-vector file, and "
                f"'{settings.neighbours}' is neither."
            )
        inputs = {"data": data, "vectors": neighbours.vectors, **neighbours.source.inputs}
        source = ModelSource(data.slug, inputs, neighbours.source.files)
    drawn = settings.model_dump(include={"seed", "per_kind"})
    return Artefact("distractors", source.slug, _DISTRACTORS, CHEAP, drawn, source.inputs, source.files)


def plan_embedding(
    encoder: PlannedEncoder,
    data: Artefact,
    distractors: Artefact | None,
    lookup: Mapping[str, Any] = frozendict(),
) -> Artefact:
    """Vectors for the set's own texts or, if they are given, for its distractors. `lookup` is for word vectors."""
    inputs = encoder.source.inputs | ({"distractors": distractors} if distractors else {"data": data})
    slug, files = (
        f"{encoder.source.slug}-{data.slug}{'-distractors' if distractors else ''}",
        encoder.source.files,
    )
    if not encoder.vectors:
        return Artefact("embed", slug, _EMBED, VERSION, encoder.settings, inputs, files, encoder.hints)
    settings, inputs = {**encoder.settings, **lookup}, inputs | {"vectors": encoder.vectors}
    return Artefact("embed", slug, f"{_WORD_VECTORS}:look_up", CHEAP, settings, inputs, files, encoder.hints)


def _plan_vectors(source: ModelSource, settings: dict[str, Any], hints: dict[str, Any]) -> Artefact:
    build = f"{_WORD_VECTORS}:build_vectors"
    return Artefact("vectors", source.slug, build, CHEAP, settings, source.inputs, source.files, hints)
