"""What the tasks that score an encoder's vectors share."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from analogon.encoders.axes import LAYER, ONE_OR_MORE, Checkpoint, Layers, View, needs_depth
from analogon.encoders.ngrams import NGRAMS, Ngrams
from analogon.encoders.transformer import Transformer
from analogon.encoders.word_vectors import WordTable
from analogon.errors import AnalogonError, listed
from analogon.evaluation.retrieval.outcomes import COMMON_POOL
from analogon.settings import about
from analogon.stages.data import Data
from analogon.stages.distractors import Distractors
from analogon.stages.embed import Embed, Embedding
from analogon.stages.layers import Layer
from analogon.stages.look_up import LookUp
from analogon.store.stage import Model
from analogon.tasks.planner import Planner
from analogon.tasks.task import Task, options_label

_PATH = BeforeValidator(lambda given: os.fspath(given) if isinstance(given, os.PathLike) else given)


@dataclass(frozen=True)
class Encoded:
    """One encoder at one checkpoint, layer and pooling."""

    name: str
    seed: int
    items: Embedding  # of the set's texts
    embed: Callable[[Data | Distractors], Embedding]  # any others, in the same way
    labels: dict[str, Any]  # what sets it apart, beside its name
    is_among_layers: bool
    has_own_pool: bool = False  # whether it may have its vocabulary as candidates

    @property
    def data(self) -> Data:
        assert isinstance(self.items.texts, Data)
        return self.items.texts


class OfEncoders(Task):
    encoders: list[str] = about([], "By name, or as on the command line")
    layer: Layers = about([], f"{LAYER}. By default a model's output")
    pooling: Annotated[
        list[Literal["auto", "mean", "cls", "last", "max", "sum", "fasttext"]], ONE_OR_MORE
    ] = about([], "auto is a model's own pooling, or else the mean. sum and fasttext are for word vectors")
    case: Literal["exact", "fold"] | None = about(
        None, "How texts are compared. By default fold among a vocabulary, unless that merges two words"
    )
    vocabulary: Annotated[str | None, _PATH] = about(
        None,
        "A file of words that all encoders get as candidates; or for word vectors, `own` or `set`. "
        "By default own, or set beside other encoders",
    )
    max_vocab: PositiveInt | None = about(None, "Use so many first word vectors. For words, 300,000")
    oov: Literal["skip", "miss"] = about("skip", "What becomes of an analogy that has an unknown word")

    def embedding(self, model: Model, texts: Data | Distractors, vocabulary: str | None = None) -> Embedding:
        if isinstance(model.kind, WordTable):
            return LookUp(
                model, texts, self.case, self.max_vocab, vocabulary if isinstance(texts, Data) else None
            )
        return Embed(model, texts)

    def embedded(self, planner: Planner, dataset: str) -> Iterator[Encoded]:
        models = [
            (name, seed, *each)
            for name, seed in product(self.encoders, self.seeds)
            for each in planner.encoders(name, planner.trained(name, dataset, seed))
        ]
        self._refuse_idle([model for *_, model in models])
        # Word vectors that compete among their whole vocabulary cannot be compared with other encoders.
        has_others = not all(isinstance(model.kind, WordTable) for *_, model in models)
        vocabulary = self.vocabulary or ("set" if has_others else "own")
        file, data, shared = self._file, planner.data(dataset, self._file), self._shared
        for name, seed, checkpoint, model in models:
            if name in planner.config.trained and needs_depth(self.layer):
                raise AnalogonError(
                    f"'{name}' is yet to be trained, so list its layers by their numbers from 0."
                )
            poolings = [each for each in self.pooling if each in model.kind.poolings]
            views = tuple(model.kind.views(self.layer, poolings))
            layers, is_table = {view.layer for view in views}, isinstance(model.kind, WordTable)
            for view in views:
                # An encoder's one layer or pooling is told by its name, unless the sweep gave it.
                apart = {"checkpoint": checkpoint and checkpoint.name}
                apart |= {"layer": view.layer} if self.layer or len(layers) > 1 else {}
                apart |= {"pooling": view.pooling} if poolings or len(views) > len(layers) else {}
                options = [options_label(**shared, **apart), COMMON_POOL * (is_table and vocabulary == "set")]
                labels = _labels(checkpoint, view) | {"options": ", ".join(filter(None, options))}
                embed = partial(self._viewing, model, view, views, "file" if file else vocabulary)
                yield Encoded(name, seed, embed(data), embed, labels, len(layers) > 1, vocabulary == "own")

    def without_model(self, planner: Planner, dataset: str) -> Encoded:
        """The baseline's encoder, with the options that the sweep's others share."""
        embed = partial(Embed, planner.model_of(Ngrams(model=NGRAMS)))
        labels = _labels(None, View(None, "")) | {"options": options_label(**self._shared)}
        return Encoded(NGRAMS, 0, embed(planner.data(dataset, self._file)), embed, labels, False)

    @property
    def _file(self) -> str | None:
        return None if self.vocabulary in ("own", "set") else self.vocabulary

    @property
    def _shared(self) -> dict[str, Any]:
        file = self._file and PurePath(self._file).name
        return self.values("case", "max_vocab", *self.changed("oov")) | {"vocabulary": file}

    def _viewing(
        self, model: Model, view: View, among: tuple[View, ...], vocabulary: str, texts: Data | Distractors
    ) -> Embedding:
        if isinstance(model.kind, Transformer) and among not in [
            (View(None, "auto"),),
            (View(None, "mean"),),
        ]:
            return Layer(replace(model, kind=model.kind.pooled("auto")), texts, view, among)
        return self.embedding(replace(model, kind=model.kind.pooled(view.pooling)), texts, vocabulary)

    def _refuse_idle(self, models: list[Model]) -> None:
        kinds, names = [model.kind for model in models], listed(self.encoders)
        if not any(isinstance(kind, WordTable) for kind in kinds) and (
            self.max_vocab or self.vocabulary == "own"
        ):
            option = "--max-vocab ('max_vocab')" if self.max_vocab else "--vocabulary own"
            raise AnalogonError(f"{option} is for word vectors, and none of these encoders is one.")
        if self.layer and not any(isinstance(kind, Transformer) for kind in kinds):
            raise AnalogonError(f"--layer has no effect on {names}: it is for Hugging Face models.")
        for pooling in self.pooling:
            if pooling != "auto" and not any(pooling in kind.poolings for kind in kinds):
                raise AnalogonError(f"--pooling {pooling} has no effect on {names}.")


def _labels(checkpoint: Checkpoint | None, view: View) -> dict[str, Any]:
    name, step = checkpoint[:2] if checkpoint else (None, None)
    return {"layer": view.layer, "pooling": view.pooling or None, "checkpoint": name, "step": step}
