"""Converting a table of word vectors into a matrix that can be memory-mapped."""

from analogon.encoders.word_vectors import WordTable
from analogon.store.stage import Facts, Job, Model, Stage
lazy from analogon.encoders.static import WordVectors


class Vectors(Stage):
    folder = "vectors"
    model: Model[WordTable]

    @property
    def slug(self) -> str:
        return self.model.slug

    def build(self, job: Job) -> Facts:
        return self.model.kind.convert(self.model.place(job), job.out)

    def load(self, job: Job) -> WordVectors:
        return WordVectors.load(job[self].path)
