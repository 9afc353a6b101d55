"""The baseline that uses no model, on the questions and the candidates that some word vectors have."""

from dataclasses import field, replace

from analogon.encoders.protocol import EncoderKind
from analogon.stages.pool import Pool
from analogon.stages.rank import Rank, through_file
from analogon.store.stage import Facts, Job, Model


class SpelledRank(Rank):
    """The speller's vectors take the place of those of `items`. They are not kept, as a vocabulary's are large."""

    speller: Model[EncoderKind] = field(kw_only=True)

    @property
    def slug(self) -> str:
        return f"{self.speller.slug}-{super().slug}"

    def pool(self, job: Job) -> Pool:
        pool, encoder = super().pool(job), self.speller.kind.load(self.speller.place(job))
        lent = pool.space.vectors

        def spelled(rows: slice) -> object:
            return encoder.encode(list(pool.names[rows])) * lent[rows].any(axis=1, keepdims=True)

        return replace(pool, space=replace(pool.space, vectors=through_file(spelled, len(lent), job.work)))

    def build(self, job: Job) -> Facts:
        facts, lender = super().build(job), job[self.items].manifest["signature"]["encoder"]
        facts["signature"] |= self.speller.kind.signature(self.speller.place(job))
        facts["signature"] |= {"among": lender, "pooling": None}
        return facts
