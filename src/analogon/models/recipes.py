"""How models are trained. The defaults are the SATS paper's."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from analogon.settings import Settings, about

_BLOCKS = "The solver's depth"


class Training(Settings):
    """What every task sets. A subclass that changes a default keeps the description."""

    learning_rate: PositiveFloat = about(3e-5, "Constant, with Adafactor. The paper's Seq2Seq Large has 1e-5")
    batch_size: PositiveInt = about(64, "Examples an update, over all GPUs")
    epochs: PositiveInt = about(1, "Passes over the examples")
    steps: PositiveInt | None = about(None, "Stop here, if the epochs have not ended first")
    validate_every: PositiveInt = about(100, "Steps. The last step is validated too")
    validation_sample: PositiveInt | None = about(None, "A fixed random sample. A warm-up holds it out")
    precision: Literal["float32", "bfloat16"] = about("float32", "bfloat16 is mixed: weights stay float32")
    gpus: PositiveInt = about(1, "Processes on one machine, which share each batch")
    batch_tokens: PositiveInt = about(16_384, "A larger batch goes in parts. Halved if memory runs out")
    checkpoint_minutes: NonNegativeFloat = about(10, "How often a checkpoint is saved")

    def keyed(self) -> dict[str, Any]:
        """How a run uses its machine is left out, so a change keeps its checkpoint. Its model and texts are inputs."""
        unkeyed = {"gpus", "batch_tokens", "checkpoint_minutes", "model", "revision", "warmup", "corpora"}
        return self.model_dump(exclude=unkeyed)


class SolverTraining(Training):
    batch_size: PositiveInt = 8
    epochs: PositiveInt = 2
    blocks: PositiveInt = about(5, _BLOCKS)
    noise: NonNegativeFloat = about(0.01, "The standard deviation added to each component of a, b and c")


class HubCorpus(Settings):
    """A data set that `datasets` can stream."""

    dataset: str
    column: str = "text"
    subset: str | None = None
    split: str = "train"
    revision: str | None = None


_REDDIT = HubCorpus.model_construct(dataset="sentence-transformers/reddit-title-body", column="body")
_WIKIPEDIA = HubCorpus.model_construct(dataset="olm/olm-wikipedia-20221220")


class Warmup(Training):
    corpora: tuple[str | HubCorpus, ...] = about((_REDDIT, _WIKIPEDIA), "Else the paper's", min_length=1)
    language: str = about("en", "For splitting sentences")
    max_tokens: PositiveInt = about(499, "Longer sentences are counted and left out")
    batch_size: PositiveInt = 72
    steps: PositiveInt = 281_600
    validate_every: PositiveInt = 1000
    validation_sample: PositiveInt = 1024
    seed: NonNegativeInt = about(0, "Its own, so that a sweep over seeds shares one warm-up")


class T5Training(Training):
    model: str = about("google/flan-t5-base", "A T5, by hub id or folder. Texts may have 512 tokens at most")
    revision: str | None = about(None, "Of that model")


class Seq2SeqTraining(T5Training):
    task: Literal["seq2seq"] = about("seq2seq", "Which model is trained")
    epochs: PositiveInt = 3
    validate_every: PositiveInt = 50
    batch_tokens: PositiveInt = 4096


class EndToEndTraining(T5Training):
    task: Literal["end-to-end"] = "end-to-end"
    solver: Literal["3cosadd", "feedforward", "abelian"] = about("3cosadd", "It takes vectors unscaled")
    blocks: PositiveInt = about(5, _BLOCKS)
    warmup: Warmup | None = about(Warmup.model_construct(), "null if the model is an earlier warm-up")
    learning_rate: PositiveFloat = 1e-4
    validate_every: PositiveInt = 25
    max_new_tokens: PositiveInt = about(300, "In validation")


TrainedModel = Annotated[Seq2SeqTraining | EndToEndTraining, Field(discriminator="task")]
