"""Settings and plans for the trained models. The defaults are the SATS paper's."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from analogon.pipeline.artefact import Artefact
from analogon.pipeline.digests import Local
from analogon.pipeline.generation import plan_wordnet
from analogon.pipeline.schema import Settings
from analogon.pipeline.sources import ModelSource, plan_model

VERSION = "1"  # raise it when a change moves the losses that tests/training/test_tasks.py pins
LEARNED_SOLVERS = ("feedforward", "abelian")

_BUILD = "analogon.pipeline.training_stages:train_model"
# These change how a run uses its machine. They stay out of its name, so changing one keeps its checkpoint.
_UNKEYED = {"gpus", "batch_tokens", "checkpoint_minutes"}


class Training(Settings):
    """What every task sets."""

    learning_rate: PositiveFloat = 3e-5
    batch_size: PositiveInt = 64  # examples an update, over all processes
    epochs: PositiveInt = 1
    steps: PositiveInt | None = None  # stop here, if the epochs have not ended first
    validate_every: PositiveInt = 100
    validation_sample: PositiveInt | None = None
    precision: Literal["float32", "bfloat16"] = "float32"
    gpus: PositiveInt = 1  # processes, with one GPU each where the device is a GPU
    batch_tokens: PositiveInt = 16_384  # a larger batch is accumulated in parts
    checkpoint_minutes: NonNegativeFloat = 10


class SolverTraining(Training):
    batch_size: PositiveInt = 8
    epochs: PositiveInt = 2
    blocks: PositiveInt = 5
    noise: NonNegativeFloat = 0.01


class HubCorpus(Settings):
    """A data set that `datasets` can stream."""

    dataset: str
    column: str = "text"
    subset: str | None = None
    split: str = "train"
    revision: str | None = None


class Warmup(Training):
    corpora: tuple[str | HubCorpus, ...] = Field(  # a string is a text file, or a folder of them
        default=(
            HubCorpus(dataset="sentence-transformers/reddit-title-body", column="body"),
            HubCorpus(dataset="olm/olm-wikipedia-20221220"),
        ),
        min_length=1,
    )
    language: str = "en"
    max_tokens: PositiveInt = 499
    batch_size: PositiveInt = 72
    steps: PositiveInt = 281_600
    validate_every: PositiveInt = 1000
    validation_sample: PositiveInt = 1024
    seed: NonNegativeInt = 0  # its own, so that a sweep over seeds shares one warm-up


class Seq2SeqTraining(Training):
    task: Literal["seq2seq"] = "seq2seq"
    model: str = "google/flan-t5-base"
    revision: str | None = None
    epochs: PositiveInt = 3
    validate_every: PositiveInt = 50
    batch_tokens: PositiveInt = 4096


class EndToEndTraining(Training):
    task: Literal["end-to-end"] = "end-to-end"
    model: str = "google/flan-t5-base"
    revision: str | None = None
    solver: Literal["3cosadd", "feedforward", "abelian"] = "3cosadd"
    blocks: PositiveInt = 5
    warmup: Warmup | None = Warmup()  # None where `model` is warmed up already
    learning_rate: PositiveFloat = 1e-4
    validate_every: PositiveInt = 25
    max_new_tokens: PositiveInt = 300  # in validation


TrainedModelSettings = Annotated[Seq2SeqTraining | EndToEndTraining, Field(discriminator="task")]


def plan_solver_training(
    method: str,
    settings: SolverTraining,
    data: Artefact,
    items: Artefact,
    distractors: Artefact | None,
    seed: int,
    device: str,
) -> Artefact:
    """`items` and `distractors` are the encoder's vectors for the set's texts and for its distractors."""
    inputs = {"data": data, "items": items} | ({"distractors": distractors} if distractors else {})
    source = ModelSource(f"{method}-{items.slug}", inputs)
    return _plan("train_solver", source, settings, device, task="solver", solver=method, seed=seed)


def plan_trained_model(
    settings: Seq2SeqTraining | EndToEndTraining, data: Artefact, seed: int, device: str
) -> Artefact:
    start = plan_model(settings.model, settings.revision)
    stage, slug, inputs = "train_seq2seq", start.slug, {"data": data}
    if isinstance(settings, EndToEndTraining):
        stage, slug = "train_end_to_end", f"{settings.solver}-{start.slug}"
        inputs["wordnet"] = plan_wordnet()
        if settings.warmup:
            start = ModelSource(slug, {"model": _plan_warmup(settings.warmup, start, device)})
    source = ModelSource(slug, inputs | start.inputs, start.files)
    return _plan(stage, source, settings, device, seed=seed)


def _plan_warmup(warmup: Warmup, model: ModelSource, device: str) -> Artefact:
    corpora: list[dict[str, Any] | None] = []
    files = dict(model.files)
    for number, corpus in enumerate(warmup.corpora):
        name = corpus if isinstance(corpus, str) else corpus.dataset
        described = None if isinstance(corpus, str) else corpus.model_dump()
        if described is None or Path(name).expanduser().exists():
            files[f"corpus-{number}"] = Local.of(name)
            described = described and described | {"dataset": None}
        corpora.append(described)
    wanted = {
        "corpora": corpora,
        "language": warmup.language,
        "max_tokens": warmup.max_tokens,
        "count": warmup.steps * warmup.batch_size + warmup.validation_sample,
    }
    build = "analogon.pipeline.training_text:fetch_sentences"
    sentences = Artefact("fetch", f"sentences-{model.slug}", build, VERSION, wanted, model.inputs, files)
    source = ModelSource(model.slug, {"sentences": sentences, **model.inputs}, model.files)
    return _plan("train_autoencoder", source, warmup, device, task="autoencoder")


def _plan(stage: str, source: ModelSource, settings: Training, device: str, **more: Any) -> Artefact:
    # The model, the warm-up and the corpora are keyed as inputs, by content and not by path.
    keyed = settings.model_dump(exclude=_UNKEYED | {"model", "revision", "warmup", "corpora"}) | more
    hints = settings.model_dump(include=_UNKEYED) | {"gpu": True, "device": device}
    return Artefact(stage, source.slug, _BUILD, VERSION, keyed, source.inputs, source.files, hints)
