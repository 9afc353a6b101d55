"""Reading an analogy set."""

from collections.abc import Mapping
from pathlib import Path

from analogon.data import named
from analogon.data.analogies import AnalogySet
from analogon.data.words import split_words
from analogon.digests import Local
from analogon.errors import AnalogonError, unknown
from analogon.store.stage import Facts, Job, Read, Stage
lazy from analogon.data.read import read_set


class Data(Stage):
    """A named set, or a file or folder. Either is keyed by its content."""

    folder, is_quick = "data", True
    title: str  # the set's name, or the file's: it gives the format, and the relation if no column does
    digest: str
    file: Local | None
    columns: dict[str, str]

    @classmethod
    def of(cls, dataset: str, columns: Mapping[str, str] = frozendict()) -> Data:
        if dataset in named.NAMES:
            if columns:
                raise AnalogonError(f"'columns' are for a file of your own, and '{dataset}' is a named set.")
            return cls(dataset, cls.named_digest(dataset), None, {})
        if not (path := Path(dataset).expanduser()).exists():
            raise AnalogonError(f"{unknown('dataset', dataset, named.NAMES)} Or give a file or a folder.")
        file = Local.of(path)
        return cls("" if path.is_dir() else path.name, file.digest, file, dict(columns))

    @classmethod
    def named_digest(cls, name: str) -> str:
        return named.content_digest(name)

    @property
    def slug(self) -> str:
        return "local" if self.file else self.title

    def check(self, read: Read) -> None:
        read(self)

    def read(self) -> AnalogySet:
        return read_set(self.file.path, self.columns) if self.file else named.read_named(self.title)

    def build(self, job: Job) -> Facts:
        return self.save(self.read(), job)

    def save(self, analogies: AnalogySet, job: Job) -> Facts:
        if not self.file and self.named_digest(self.title) != self.digest:
            raise AnalogonError(f"'{self.title}' has changed since this run was planned. Run again.")
        analogies.save(job.out)
        chosen = "".join(f",{role}={column}" for role, column in sorted(self.columns.items()))
        words = sum(len(split_words(text)) for text in analogies.texts)
        counts = {"texts": len(analogies.texts), "words": words, "analogies": len(analogies)}
        return counts | {"signature": {"data": f"{self.slug}@{self.digest[:8]}{chosen}"}}

    def load(self, job: Job) -> AnalogySet:
        return AnalogySet.load(job[self].path)


class OfSplit(Stage):
    data: Data
    split: str | None

    def check(self, read: Read) -> None:
        read(self.data).resolve_split(self.split)
