"""A cell's twin on the validation split, by which the best of a model's layers is chosen.

Their notes count other questions than the cell's, and so are not passed on to it.
"""

from dataclasses import fields, replace

from analogon.notes import taking_notes
from analogon.stages.cell import Accuracy
from analogon.stages.rank import Rank
from analogon.store.stage import Facts, Job, Stage


class ValidationRank(Rank):
    def build(self, job: Job) -> Facts:
        with taking_notes():
            return super().build(job)


class ValidationAccuracy(Accuracy):
    def build(self, job: Job) -> Facts:
        with taking_notes():
            return super().build(job)


def validated(cell: Accuracy) -> Accuracy:
    def twin[S: Stage](kind: type[S], stage: Stage, **changed: object) -> S:
        own = {each.name: getattr(stage, each.name) for each in fields(stage)}
        return kind(**own | changed | {"split": "validation"})

    ranks = {
        role: twin(ValidationRank, rank, control=None)
        for role, rank in cell.inputs.items()
        if isinstance(rank, Rank)
    }
    return replace(cell, validation=twin(ValidationAccuracy, cell, **ranks, wrong_pair=False))
