"""What the tasks that score an encoder's vectors share."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

from pydantic import PositiveInt

from analogon.encoders.word_vectors import WordTable
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.outcomes import COMMON_POOL
from analogon.settings import about
from analogon.stages.data import Data
from analogon.stages.distractors import Distractors
from analogon.stages.embed import Embed, Embedding
from analogon.stages.look_up import LookUp
from analogon.store.stage import Model
from analogon.tasks.planner import Planner
from analogon.tasks.task import Task, options_label


class OfEncoders(Task):
    encoders: list[str] = about([], "By name, or as on the command line")
    case: Literal["exact", "fold"] | None = about(
        None, "How texts are compared. By default fold among a vocabulary, unless that merges two words"
    )
    vocabulary: Literal["own", "set"] | None = about(
        None, "The words that word vectors compete among. By default own, or set beside other encoders"
    )
    max_vocab: PositiveInt | None = about(None, "Use so many first word vectors. For words, 300,000")
    oov: Literal["skip", "miss"] = about("skip", "What becomes of an analogy that has an unknown word")

    def embedding(self, model: Model, texts: Data | Distractors, vocabulary: str | None = None) -> Embedding:
        if isinstance(model.kind, WordTable):
            return LookUp(model, texts, self.case, self.max_vocab, vocabulary)
        return Embed(model, texts)

    def embedded(self, planner: Planner, dataset: str) -> Iterator[tuple[str, int, Embedding, str]]:
        """For each encoder and seed, the vectors of the set's texts, and the options that set them apart."""
        runs = product(self.encoders, self.seeds)
        models = {(n, s): planner.model("encoders", n, planner.trained(n, dataset, s)) for n, s in runs}
        tables = [isinstance(model.kind, WordTable) for model in models.values()]
        if not any(tables) and (self.max_vocab or self.vocabulary == "own"):
            option = "--max-vocab ('max_vocab')" if self.max_vocab else "--vocabulary own"
            raise AnalogonError(f"{option} is for word vectors, and none of these encoders is one.")
        # Word vectors that compete among their whole vocabulary cannot be compared with other encoders.
        vocabulary = self.vocabulary or ("own" if all(tables) else "set")
        chosen = options_label(**self.values("case", "max_vocab", *self.changed("oov")))
        for ((name, seed), model), is_table in zip(models.items(), tables, strict=True):
            options = ", ".join(filter(None, [chosen, COMMON_POOL * (is_table and vocabulary == "set")]))
            yield name, seed, self.embedding(model, planner.data(dataset), vocabulary), options
