"""The T5 tasks and the warm-up's sentences, from a job's inputs."""

from analogon.data.analogies import AnalogySet
from analogon.models.trained_solver import new_solver
from analogon.models.trained_t5 import load_t5, load_tokenizer
from analogon.pipeline.sources import model_folder
from analogon.pipeline.stored import Job
from analogon.training import sentences
from analogon.training.task import Task
from analogon.training.text import AutoencoderTask, EndToEndTask, Seq2SeqTask


def fetch_sentences(job: Job) -> dict[str, int]:
    corpora = []
    for number, corpus in enumerate(job.settings["corpora"]):
        local = job.files.get(f"corpus-{number}")
        if corpus is None:
            corpora.append(sentences.paragraphs(job.files[f"corpus-{number}"]))
        else:
            corpora.append(sentences.documents(**corpus | {"dataset": corpus["dataset"] or str(local)}))
    drawn = sentences.interleave(corpora, job.settings["language"])
    tokenizer = load_tokenizer(model_folder(job))
    return sentences.store(drawn, tokenizer, job.settings["count"], job.settings["max_tokens"], job.out)


def seq2seq_task(job: Job) -> Task:
    analogies = AnalogySet.load(job.inputs["data"].path)
    return Seq2SeqTask(*load_t5(model_folder(job)), analogies, job.settings["validation_sample"])


def autoencoder_task(job: Job) -> Task:
    stored = sentences.Sentences(job.inputs["sentences"].path)
    return AutoencoderTask(*load_t5(model_folder(job)), stored, job.settings["validation_sample"])


def end_to_end_task(job: Job) -> Task:
    analogies, settings = AnalogySet.load(job.inputs["data"].path), job.settings
    t5, tokenizer = load_t5(model_folder(job))
    solver = new_solver(settings["solver"], t5.config.d_model, settings["blocks"])
    return EndToEndTask(
        t5, tokenizer, solver, analogies, settings["max_new_tokens"], settings["validation_sample"]
    )
