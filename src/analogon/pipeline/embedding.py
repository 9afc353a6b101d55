"""Plans for the stages that turn a set into vectors: `vectors`, `distractors` and `embed`."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue, NonNegativeInt, PositiveInt

from analogon.errors import AnalogonError
from analogon.extension import is_factory
from analogon.pipeline.artefact import Artefact
from analogon.pipeline.digests import Local
from analogon.pipeline.schema import Settings
from analogon.pipeline.sources import ModelSource, plan_factory, plan_model

# Raise one when a change moves the values that tests/pipeline/test_embedding_golden.py pins.
VERSIONS = frozendict(vectors="1", distractors="1", embed="1")
MAX_VOCAB = 300_000

_STAGES = "analogon.pipeline.embedding_stages"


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

    def case(self, asked: str | None) -> str:
        return asked or ("fold" if self.vectors else "exact")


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
        vectors = _artefact("vectors", ModelSource("object"), own, {"object": live})
        return PlannedEncoder(ModelSource("object"), {"pooling": "sum"}, hints, vectors)
    is_table = bool(settings.file) or Path(settings.model).expanduser().is_file()
    for_transformers = settings.model_dump(include={"prompt", "precision"}, exclude_defaults=True)
    if for_transformers and (is_table or is_factory(settings.model)):
        raise AnalogonError(f"'{min(for_transformers)}' is for transformers, and '{settings.model}' is none.")
    if is_factory(settings.model):
        return PlannedEncoder(*plan_factory(settings.model, settings.options), hints | {"gpu": True})
    if settings.options:
        raise AnalogonError(f"'options' are for a module:factory, and '{settings.model}' is none.")

    source = source or plan_model(settings.model, settings.revision, settings.trusted, file=settings.file)
    allowed = ("auto", "sum", "fasttext") if is_table else ("auto", "mean")
    if settings.pooling not in allowed:
        raise AnalogonError(
            f"'{settings.model}' is {'a word-vector file' if is_table else 'a transformer'}"
            f"; its 'pooling' is one of: {', '.join(allowed)}."
        )
    if is_table:
        pooling = "sum" if settings.pooling == "auto" else settings.pooling
        return PlannedEncoder(source, {"pooling": pooling}, hints, _artefact("vectors", source))
    keyed = settings.model_dump(include={"pooling", "prompt"}) | for_transformers
    return PlannedEncoder(source, keyed, hints | {"gpu": True, "trusted": settings.trusted})


def plan_likelihood(model: str, device: str) -> PlannedEncoder:
    """A language model, as the encoder that gives each text its log-probability and its length."""
    hints = {"device": device, "label": model, "gpu": True}
    return PlannedEncoder(plan_model(model), {"likelihood": True}, hints)


def plan_distractors(
    data: Artefact, settings: DistractorSettings, neighbours: PlannedEncoder | None
) -> Artefact:
    if settings.file:
        return _artefact(
            "distractors", ModelSource(data.slug, {"data": data}, {"own": Local.of(settings.file)})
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
    return _artefact("distractors", source, settings.model_dump(include={"seed", "per_kind"}))


def plan_embedding(
    encoder: PlannedEncoder,
    data: Artefact,
    distractors: Artefact | None,
    case: str | None,
    max_vocab: int | None,
) -> Artefact:
    """Vectors for the set's own texts or, if they are given, for its distractors."""
    inputs = encoder.source.inputs | ({"distractors": distractors} if distractors else {"data": data})
    settings = encoder.settings
    if encoder.vectors:
        inputs |= {"vectors": encoder.vectors}
        settings = settings | {"case": encoder.case(case), "max_vocab": max_vocab or MAX_VOCAB}
    slug = f"{encoder.source.slug}-{data.slug}{'-distractors' if distractors else ''}"
    return _artefact("embed", ModelSource(slug, inputs, encoder.source.files), settings, encoder.hints)


def _artefact(
    stage: str,
    source: ModelSource,
    settings: dict[str, Any] | None = None,
    hints: dict[str, Any] | None = None,
) -> Artefact:
    build = f"{_STAGES}:build_{stage}"
    return Artefact(
        stage, source.slug, build, VERSIONS[stage], settings or {}, source.inputs, source.files, hints or {}
    )
