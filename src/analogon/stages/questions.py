"""Reading a set of multiple-choice questions."""

from analogon.data import named_choices
from analogon.data.analogies import AnalogySet
from analogon.data.choices import ChoiceSet
from analogon.stages.data import Data, OfSplit
from analogon.store.stage import Facts, Job
lazy from analogon.data.read_choices import read_choices


class Questions(Data):
    """It is also the set of each question with its right choice, which is all that most stages read."""

    @classmethod
    def named_digest(cls, name: str) -> str:
        return named_choices.content_digest(name)

    def read(self) -> AnalogySet:
        return self._choices().analogies

    def build(self, job: Job) -> Facts:
        (chosen := self._choices()).save(job.out)
        return self.save(chosen.analogies, job) | {"choices": sum(len(q.choices) for q in chosen.questions)}

    def _choices(self) -> ChoiceSet:
        return (
            read_choices(self.file.path, self.columns)
            if self.file
            else named_choices.read_named_choices(self.title)
        )


class OfQuestions(OfSplit):
    def questions(self, job: Job) -> ChoiceSet:
        return ChoiceSet.load(job[self.data].path).select(self.split)
