"""Training a model: from a job's inputs to a task, and from the trained task to its folder."""

from dataclasses import fields
from functools import partial
from math import inf
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy import torch

from analogon.digests import fingerprint
from analogon.evaluation.retrieval.space import Space
from analogon.models.recipes import SolverTraining, Training
from analogon.models.trained import write_card
from analogon.stages.data import Data
from analogon.stages.embed import Embedding
from analogon.store.stage import Cost, Facts, Job, Read, Sizes, Weights
lazy from analogon.models.placement import choose_device, require_gpus
lazy from analogon.models.trained_solver import new_solver
lazy from analogon.training.loop import train
lazy from analogon.training.processes import run_in_processes
lazy from analogon.training.solver import SolverTask
lazy from analogon.training.task import Schedule, Task


class Train[T: Training](Weights):
    version = "1"  # raise it when a change moves the losses that tests/training/test_tasks.py pins
    training: T
    seed: int
    where: str  # the device

    def task(self, job: Job) -> Task:
        raise NotImplementedError

    def shortfalls(self, job: Job, task: Task, seen: int) -> set[str]:
        """How a run that saw so many examples falls short of the paper's."""
        paper = type(self.training)()
        shallow = getattr(self.training, "blocks", 0) < getattr(paper, "blocks", 0)
        return {*["steps"] * (seen < paper.epochs * len(task.train)), *["model"] * shallow}

    def keyed(self) -> dict[str, Any]:
        own = {name: value for name, value in super().keyed().items() if name not in ("training", "where")}
        return self.training.keyed() | own

    @property
    def gpus(self) -> int:
        return self.training.gpus

    @property
    def device(self) -> str:
        return self.where

    def check(self, read: Read) -> None:
        for split in ("train", "validation") if "data" in self.inputs else ():
            read(self.inputs["data"]).resolve_split(split)

    def examples(self, sizes: Sizes) -> float:
        most = (self.training.steps or inf) * self.training.batch_size
        return min(self.training.epochs * sizes.analogies, most)

    def costing(self, operations: float = 0, seconds: float = 0) -> Cost:
        """It holds the weights, their gradients, the best weights so far and a checkpoint's draft."""
        return Cost(operations / self.gpus, seconds, self.training.precision, 5, self.gpus, on_host=True)

    def build(self, job: Job) -> Facts:
        require_gpus(choose_device(job.device), self.gpus)
        return self._train(job) if self.gpus == 1 else run_in_processes(partial(self._train, job), self.gpus)

    def _train(self, job: Job) -> Facts:
        """Empty in all processes but the first, which alone writes."""
        given, keyed = dict[str, Any](self.training, seed=self.seed), self.recipe["settings"]
        schedule = Schedule(**{field.name: given[field.name] for field in fields(Schedule)})
        device = choose_device(job.device)
        task, history = train(partial(self.task, job), schedule, job.work, device, self.gpus)
        if self.gpus > 1 and torch.distributed.get_rank():
            return {}
        seen = min(history.step * schedule.batch_size, schedule.epochs * len(task.train))
        short = self.shortfalls(job, task, seen)
        unseeded = fingerprint({name: value for name, value in keyed.items() if name != "seed"})
        signature = {"training": f"{keyed['task']}@{unseeded[:8]}", "seed": str(self.seed)}
        signature |= {"reduced": "+".join(sorted(short))} if short else {}
        (folder := job.out / "model").mkdir()
        task.save(folder)
        write_card(folder, **keyed, width=task.width, best_step=history.best_step, signature=signature)
        step, metric, value = zip(*history.curves, strict=True)
        pq.write_table(pa.table({"step": step, "metric": metric, "value": value}), job.out / "curves.parquet")
        best = {name: score for at, name, score in history.curves if at == history.best_step}
        facts = {"reduced": bool(short), "steps": history.step, "best_step": history.best_step}
        return facts | best | {"signature": signature}


class TrainSolver(Train[SolverTraining]):
    folder = "train_solver"
    solver: str
    data: Data
    items: Embedding
    distractors: Embedding

    @property
    def slug(self) -> str:
        return f"{self.solver}-{self.items.slug}"

    def keyed(self) -> dict[str, Any]:
        return super().keyed() | {"task": "solver"}

    def cost(self, sizes: Sizes) -> Cost:
        """Its steps are so small that their number is what counts."""
        return self.costing(seconds=0.2 * self.examples(sizes) / self.training.batch_size)

    def task(self, job: Job) -> Task:
        analogies, training, vectors = self.data.load(job), self.training, self.items.load(job)
        space = Space.of_texts(vectors, analogies.texts, getattr(self.items, "case", None) == "fold")
        model = new_solver(self.solver, vectors.shape[1], training.blocks)
        distractors = self.distractors.load(job)
        return SolverTask(model, analogies, space, distractors, training.noise, training.validation_sample)
