"""A kind of encoder, solver or generator is one class of settings, which loads itself."""

import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import JsonValue

from analogon.digests import Local, digest, fingerprint
from analogon.errors import unknown
from analogon.extension import call_factory, is_factory, paths_in, source_files
from analogon.settings import Settings, about


@dataclass(frozen=True)
class Source:
    """Where weights are: a path, or a repository of the hub."""

    model: str
    revision: str | None = None
    trusted: bool = False
    file: str | None = None


@dataclass(frozen=True)
class Place:
    """What a job gives a kind to load itself with."""

    weights: Path = Path()  # a folder or file, if it has a `source`
    identity: str = ""  # how a signature names them
    device: str = "cpu"
    work: Path = Path()  # it outlives a killed job
    after: ExitStack = field(default_factory=ExitStack)  # closed when the job ends


class Kind(Settings):
    names: ClassVar[tuple[str, ...]] = ()  # as the help lists them; one with a colon is a prefix
    patience: ClassVar[int] = 0  # of the kinds that claim a name, that with the least gets it
    gpus_needed: ClassVar[int] = 0  # 1 if it loads a model, which a GPU would run faster
    is_slight: ClassVar[bool] = False  # whether it needs no model, no network and little time
    _object: Any = None  # what a user gave the API in place of a name

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return any("".join(name.partition(":")[:2]) == "".join(own.partition(":")[:2]) for own in cls.names)

    @classmethod
    def adopts(cls, thing: object) -> bool:
        return False

    @property
    def name(self) -> str:
        return getattr(self, next(iter(type(self).model_fields)))

    @property
    def source(self) -> Source | None:
        return None

    @property
    def files(self) -> dict[str, Local]:
        """Any others that its results follow."""
        return {}

    def planned(self, device: str) -> tuple[Self, str]:
        """A copy for one plan, which keeps what it reads from disk; and the device that it will run on."""
        return self.model_copy(), device

    def keyed(self) -> dict[str, Any]:
        """All that changes its results, but for its weights and files."""
        return self.model_dump(mode="json")

    @cached_property
    def object_key(self) -> dict[str, str]:
        """Nothing can tell whether an object is as it was, so each gets a key of its own."""
        return {} if self._object is None else {"object": uuid.uuid4().hex}


class Own(Kind):
    """A user's code: an object, or a `module:factory` that makes one."""

    names = ("module:factory",)
    patience = 1
    options: dict[str, JsonValue] = about({}, "A factory's keyword arguments")

    @classmethod
    def claims(cls, name: str, settings: Mapping[str, Any]) -> bool:
        return is_factory(name)

    @classmethod
    def adopts(cls, thing: object) -> bool:
        return True

    @cached_property
    def files(self) -> dict[str, Local]:
        """What lies deeper in an option may be the factory's own log, so it is left to `store.watching`."""
        if self.object_key:
            return {}
        texts = {key: value for key, value in self.options.items() if isinstance(value, str)}
        named = {f"option-{key}": Local.of(path) for key, text in texts.items() for path in paths_in(text)}
        return {"factory": Local.of(source_files(self.name)[0])} | named

    @cached_property
    def imports(self) -> dict[str, str]:
        digests = {module: digest(file) for module, file in source_files(self.name)[1].items()}
        return {"imports": fingerprint(digests)} if digests else {}

    @property
    def identity(self) -> str:
        if self.object_key:
            return f"object({type(self._object).__name__})"
        digests = {role: local.digest for role, local in self.files.items()}
        return f"{self.name}@{fingerprint([self.options, digests, *self.imports.values()])[:8]}"

    def keyed(self) -> dict[str, Any]:
        return self.object_key or {"factory": self.name, "options": self.options} | self.imports

    def make(self) -> Any:
        return self._object if self.object_key else call_factory(self.name, self.options)


@dataclass(frozen=True)
class Registry[K: Kind]:
    """The subclasses of `base` that have names. To import one is to register it."""

    noun: str
    base: type[K]
    trained: type[K]  # it takes the weights that a run trains

    @property
    def key(self) -> str:
        return next(iter(self.base.model_fields))

    @property
    def kinds(self) -> list[type[K]]:
        return [kind for kind in self._subclasses if kind.names]

    @property
    def _subclasses(self) -> list[type[K]]:
        found = [self.base]
        for kind in found:
            below = sorted(
                kind.__subclasses__(), key=lambda each: each.__module__
            )  # however they were imported
            found += [each for each in below if each not in found]
        return sorted(found, key=lambda kind: kind.patience)

    @property
    def usage(self) -> str:
        return ", ".join(name for kind in self.kinds for name in kind.names)

    def kind_of(self, name: str, settings: Mapping[str, Any] = frozendict(), *defined: str) -> type[K]:
        """`defined` are a config's own names, for the message."""
        if name.strip() and (kind := next((k for k in self.kinds if k.claims(name, settings)), None)):
            return kind
        raise unknown(self.noun, name, [*(name for kind in self.kinds for name in kind.names), *defined])

    def parse(self, given: Any) -> K:
        """A setting of another kind may stand only with its default."""
        if not isinstance(given, Mapping):
            return self.base.model_validate(given)
        if not isinstance(name := given.get(self.key), str):
            known = {key for kind in self.kinds for key in kind.model_fields} - {self.key}
            return self.base.model_validate({key: given[key] for key in given.keys() - known})
        kind, own = self.kind_of(name, given), dict(given)
        for key in given.keys() - kind.model_fields.keys():
            defaults = [each.model_fields[key].default for each in self.kinds if key in each.model_fields]
            if defaults and own.pop(key) not in defaults:
                has = ", ".join(each for each in kind.model_fields if each != self.key) or "none"
                raise ValueError(f"'{key}' has no effect on '{name}'. Remove it (its settings: {has})")
        return kind.model_validate(own)

    def holding(self, thing: object, label: str, settings: Mapping[str, Any] = frozendict()) -> K:
        """An object is a user's own code, unless a more patient kind knows better what it is."""
        kind = [kind for kind in self._subclasses if kind.adopts(thing)][-1]
        held = kind.model_validate({**settings, self.key: label})
        held._object = thing
        return held
