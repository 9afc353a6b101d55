"""Training the T5 models, and gathering the sentences for their warm-up."""

from math import inf
from pathlib import Path
from typing import Any

from analogon.digests import Local
from analogon.kinds import Source
from analogon.models.recipes import EndToEndTraining, Seq2SeqTraining, Training, Warmup
from analogon.models.trained import read_card
from analogon.stages.data import Data
from analogon.stages.models import weights_of
from analogon.stages.score import WordNet
from analogon.stages.train import Train
from analogon.store.stage import Cost, Facts, Job, Sizes, Stage, Weights
lazy from analogon.models.trained_solver import new_solver
lazy from analogon.models.trained_t5 import load_t5, load_tokenizer
lazy from analogon.training import sentences
lazy from analogon.training.text import AutoencoderTask, EndToEndTask, Seq2SeqTask, Task

_BASE_WIDTH = 768  # of Flan-T5 Base, the smallest model that the paper trains
_WARMUP_TOKENS = 60  # of a sentence, once in the encoder and once in the decoder


class TrainT5[T: Training](Train[T]):
    model: Local | Weights  # what it starts from

    @property
    def slug(self) -> str:
        return self.model.slug

    def shortfalls(self, job: Job, task: Task, seen: int) -> set[str]:
        start = (read_card(self.model.locate(job)[0]) or {}).get("signature", {})
        short = {*start.get("reduced", "").split("+"), "model" * (task.width < _BASE_WIDTH)}
        if isinstance(self.training, Warmup):
            return (short | {"warmup" * (seen < Warmup().steps * Warmup().batch_size)}) - {""}
        is_cold = isinstance(self.training, EndToEndTraining) and not start
        return (short | super().shortfalls(job, task, seen) | {"warmup" * is_cold}) - {""}

    def cost(self, sizes: Sizes) -> Cost:
        training, examples = self.training, self.examples(sizes)
        validations = 1 + examples / training.batch_size / training.validate_every
        validated = validations * min(training.validation_sample or inf, sizes.analogies / 4)
        return self.costing(sizes.parameters * sizes.tokens_an_analogy * (6 * examples + validated))


class TrainSeq2Seq(TrainT5[Seq2SeqTraining]):
    folder = "train_seq2seq"
    data: Data

    def task(self, job: Job) -> Task:
        t5 = load_t5(self.model.locate(job)[0])
        return Seq2SeqTask(*t5, self.data.load(job), self.training.validation_sample)


class TrainEndToEnd(TrainT5[EndToEndTraining]):
    folder = "train_end_to_end"
    data: Data
    wordnet: WordNet

    @property
    def slug(self) -> str:
        return f"{self.training.solver}-{self.model.slug}"

    def task(self, job: Job) -> Task:
        training, (t5, tokenizer) = self.training, load_t5(self.model.locate(job)[0])
        solver = new_solver(training.solver, t5.config.d_model, training.blocks)
        validation = training.max_new_tokens, training.validation_sample
        return EndToEndTask(t5, tokenizer, solver, self.data.load(job), *validation)


class Sentences(Stage):
    folder, version = "fetch", "1"
    model: Local | Weights  # for its tokenizer
    warmup: Warmup

    @property
    def slug(self) -> str:
        return f"sentences-{self.model.slug}"

    @property
    def count(self) -> int:
        return self.warmup.steps * self.warmup.batch_size + self.warmup.validation_sample

    def keyed(self) -> dict[str, Any]:
        """A corpus on this machine goes by its content."""
        keyed: dict[str, Any] = {"model": self.model, "corpora": [], "count": self.count}
        for number, corpus in enumerate(self.warmup.corpora):
            name, described = (corpus, None) if isinstance(corpus, str) else (corpus.dataset, dict(corpus))
            if described is None or Path(name).expanduser().exists():
                keyed[f"corpus-{number}"] = Local.of(name)
                described = described and described | {"dataset": None}
            keyed["corpora"].append(described)
        return keyed | self.warmup.values("language", "max_tokens")

    def build(self, job: Job) -> Facts:
        corpora = [
            sentences.paragraphs(Path(each).expanduser())
            if isinstance(each, str)
            else sentences.documents(**dict(each, dataset=str(Path(each.dataset).expanduser())))
            for each in self.warmup.corpora
        ]
        drawn, folder = sentences.interleave(corpora, self.warmup.language), self.model.locate(job)[0]
        return sentences.store(drawn, load_tokenizer(folder), self.count, self.warmup.max_tokens, job.out)


class WarmUp(TrainT5[Warmup]):
    folder = "train_autoencoder"
    sentences: Sentences

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"task": "autoencoder"}

    def cost(self, sizes: Sizes) -> Cost:
        examples = self.training.steps * self.training.batch_size
        return self.costing(6 * sizes.parameters * _WARMUP_TOKENS * examples)

    def task(self, job: Job) -> Task:
        stored = sentences.Sentences(job[self.sentences].path)
        return AutoencoderTask(*load_t5(self.model.locate(job)[0]), stored, self.training.validation_sample)


def trained_t5(training: Seq2SeqTraining | EndToEndTraining, data: Data, seed: int, device: str) -> Weights:
    start: Local | Weights = weights_of(Source(training.model, training.revision))
    if isinstance(training, Seq2SeqTraining):
        return TrainSeq2Seq(training, seed, device, start, data)
    if warmup := training.warmup:
        start = WarmUp(warmup, warmup.seed, device, start, Sentences(start, warmup))
    return TrainEndToEnd(training, seed, device, start, data, WordNet())
