"""Building the training artefacts: from a job's inputs to a task, and from the trained task to its folder."""

from dataclasses import asdict, fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from analogon.data.analogies import AnalogySet
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.space import Space
from analogon.models.placement import choose_device
from analogon.models.trained import read_card, write_card
from analogon.models.trained_solver import new_solver
from analogon.digests import fingerprint
from analogon.stages.models import model_folder
from analogon.store.stored import Job, Stored
from analogon.models.recipes import EndToEndTraining, Seq2SeqTraining, SolverTraining, Warmup
from analogon.training.loop import train
from analogon.training.processes import run_in_processes
from analogon.training.solver import SolverTask
from analogon.training.task import Schedule, Task

type Facts = dict[str, Any]

# By name, so that a solver's training does not wait for transformers to be imported.
_TASKS = {
    "solver": f"{__name__}:solver_task",
    "seq2seq": "analogon.pipeline.training_text:seq2seq_task",
    "autoencoder": "analogon.pipeline.training_text:autoencoder_task",
    "end-to-end": "analogon.pipeline.training_text:end_to_end_task",
}
_BASE_WIDTH = 768  # of Flan-T5 Base, the smallest model that the paper trains


def train_model(job: Job) -> Facts:
    count, device = job.hints["gpus"], choose_device(job.hints["device"])
    if device.type == "cuda" and torch.cuda.device_count() < count:
        raise AnalogonError(f"'gpus' is {count}, but this job sees {torch.cuda.device_count()}. Lower it.")
    if count == 1:
        return _train(job)
    described = asdict(job) | {"inputs": {name: str(stored.path) for name, stored in job.inputs.items()}}
    return run_in_processes(f"{__name__}:train_as_rank", described, count)


def train_as_rank(job: dict[str, Any]) -> Facts | None:
    inputs = {name: Stored(Path(path)) for name, path in job["inputs"].items()}
    files = {name: Path(path) for name, path in job["files"].items()}
    job |= {"inputs": inputs, "files": files, "out": Path(job["out"]), "work": Path(job["work"])}
    return _train(Job(**job)) or None


def _train(job: Job) -> Facts:
    """Empty in all processes but the first, which alone writes."""
    settings = {**job.settings, **job.hints}
    schedule = Schedule(**{field.name: settings[field.name] for field in fields(Schedule)})
    device = choose_device(settings["device"])
    make_task = resolve_name(_TASKS[settings["task"]])
    task, history = train(lambda: make_task(job), schedule, job.work, device, settings["gpus"])
    if settings["gpus"] > 1 and torch.distributed.get_rank():
        return {}
    signature = _signature(job, task, history.step)
    folder = job.out / "model"
    folder.mkdir()
    task.save(folder)
    write_card(folder, **job.settings, width=task.width, best_step=history.best_step, signature=signature)
    step, metric, value = zip(*history.curves, strict=True)
    pq.write_table(pa.table({"step": step, "metric": metric, "value": value}), job.out / "curves.parquet")
    best = {name: score for at, name, score in history.curves if at == history.best_step}
    facts = {"reduced": "reduced" in signature, "steps": history.step, "best_step": history.best_step}
    return facts | best | {"signature": signature}


def _signature(job: Job, task: Task, steps: int) -> dict[str, str]:
    """The run's settings and seed, and how it falls short of the paper's, or what it started from does."""
    settings, kind = job.settings, job.settings["task"]
    if kind == "autoencoder":
        wanted = Warmup().steps * Warmup().batch_size
    else:
        paper = {"solver": SolverTraining, "seq2seq": Seq2SeqTraining, "end-to-end": EndToEndTraining}[kind]
        wanted = paper().epochs * len(task.train)
    short = set()
    if min(steps * settings["batch_size"], settings["epochs"] * len(task.train)) < wanted:
        short.add("warmup" if kind == "autoencoder" else "steps")
    if settings.get("blocks", SolverTraining().blocks) < SolverTraining().blocks:
        short.add("model")
    if kind != "solver":
        start = (read_card(model_folder(job)) or {}).get("signature", {})
        short.update(start["reduced"].split("+") if "reduced" in start else [])
        short.update(["model"] if task.width < _BASE_WIDTH else [])
        short.update(["warmup"] if kind == "end-to-end" and not start else [])
    unseeded = {name: value for name, value in settings.items() if name != "seed"}
    signature = {"training": f"{kind}@{fingerprint(unseeded)[:8]}", "seed": str(settings["seed"])}
    return signature | ({"reduced": "+".join(sorted(short))} if short else {})


def solver_task(job: Job) -> Task:
    analogies, settings = AnalogySet.load(job.inputs["data"].path), job.settings
    vectors = {
        name: np.load(stored.path / "vectors.npy", mmap_mode="r")
        for name, stored in job.inputs.items()
        if name != "data"
    }
    fold = job.inputs["items"].settings.get("case") == "fold"
    space, distractors = Space.of_texts(vectors["items"], analogies.texts, fold), vectors.get("distractors")
    model = new_solver(settings["solver"], space.vectors.shape[1], settings["blocks"])
    return SolverTask(model, analogies, space, distractors, settings["noise"], settings["validation_sample"])
