"""From the names in a sweep to stages and models. It loads no model."""

from functools import cache, cached_property
from typing import Any

from analogon.config.definitions import REGISTRIES, Definitions
from analogon.digests import Local
from analogon.encoders.axes import Checkpoint
from analogon.encoders.word_vectors import WordTable
from analogon.errors import AnalogonError
from analogon.stages.data import Data
from analogon.stages.distractors import Distractors
from analogon.stages.models import model_of
from analogon.stages.questions import Questions
from analogon.stages.train_t5 import trained_t5
from analogon.stages.vectors import Vectors
from analogon.stages.vocabulary import WithVocabulary
from analogon.store.stage import Model, Weights


class Planner:
    def __init__(self, config: Definitions, reader: type[Data] = Data) -> None:
        self.config, self._reader = config, reader
        # Each of these may read files for their digests, and is asked for once a cell.
        self.data, self.distractors = cache(self._data), cache(self._distractors)
        self.model, self.trained = cache(self._model), cache(self._trained)
        self.model_of = cache(lambda kind: model_of(kind, config.device))
        self.encoders = cache(self._encoders)
        self.splits = cache(lambda name: {relation.split for relation in self.data(name).read().relations})

    @cached_property
    def of_questions(self) -> Planner:
        """One that reads its sets as multiple-choice questions."""
        return Planner(self.config, Questions)

    def _trained(self, name: str, dataset: str, seed: int) -> Weights | None:
        recipe = self.config.trained.get(name)
        return trained_t5(recipe, self.data(dataset), seed, self.config.device) if recipe else None

    def _data(self, name: str, vocabulary: str | None = None) -> Data:
        if vocabulary:
            return WithVocabulary.around(self.data(name), vocabulary)
        given = self.config.datasets.get(name, name)
        return (
            self._reader.of(given) if isinstance(given, str) else self._reader.of(given.path, given.columns)
        )

    def _model(self, key: str, name: str, trained: Local | Weights | None = None) -> Model[Any]:
        return model_of(self._kind(key, name, bool(trained)), self.config.device, trained)

    def _encoders(self, name: str, trained: Weights | None) -> list[tuple[Checkpoint | None, Model[Any]]]:
        if trained:
            return [(None, self.model("encoders", name, trained))]
        kinds = self._kind("encoders", name).checkpoints()
        return [(checkpoint, model_of(kind, self.config.device)) for checkpoint, kind in kinds]

    def _kind(self, key: str, name: str, trained: bool = False) -> Any:
        """A name is looked up in the config's map, and else read as on the command line."""
        registry, defined = REGISTRIES[key], getattr(self.config, key)
        if name in defined and not trained:
            return defined[name]
        kind = registry.trained if trained else registry.kind_of(name, {}, *defined)
        return kind.model_validate({registry.key: name})

    def _distractors(self, dataset: str) -> Distractors:
        data, given = self.data(dataset), self.config.distractors
        if given.file:
            return Distractors(data, Local.of(given.file))
        model = None if given.neighbours == "spelling" else self.model("encoders", given.neighbours)
        if model and not isinstance(model.kind, WordTable):
            raise AnalogonError(f"'neighbours' is spelling or a word-vector file, not '{given.neighbours}'.")
        return Distractors(data, None, given.seed, given.per_kind, Vectors(model) if model else None)
