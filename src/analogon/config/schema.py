"""The one schema. The config, the commands' options, the API's keywords and the reference follow from it."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import ValidationError, create_model, model_validator
from pydantic.fields import FieldInfo

from analogon.config.definitions import Dataset, Definitions
from analogon.data.public import OF_CHOICES
from analogon.errors import AnalogonError
from analogon.models.server import Remote
from analogon.settings import Settings, about
from analogon.tasks.choice import Choice
from analogon.tasks.registry import TASKS
from analogon.tasks.task import Task


def _key(name: str) -> tuple[Any, FieldInfo]:
    """One that tasks declare each in their own way is null by default, which leaves each its own default."""
    own = {task.command: task.model_fields[name] for task in TASKS if name in task.model_fields}
    first: Any = next(iter(own.values()))
    if all(field.description == first.description for field in own.values()):
        return first.annotation, first
    told = (
        f"To {command}: {field.description}"
        + f" (by default {json.dumps(field.default)})" * (field.default is not None)
        for command, field in own.items()
    )
    return first.annotation | None, about(None, ". ".join(told))


_KEYS: Any = {name: _key(name) for task in TASKS for name in task.model_fields}


class Sweep(create_model("Keys", __base__=Settings, **_KEYS)):  # type: ignore[misc]
    """A cross product, with the keys of every task."""

    @property
    def tasks(self) -> list[Task]:
        """Those whose systems it lists, each with its own keys."""
        listed = [task for task in TASKS if getattr(self, task.systems[0])]
        if self._is_choice:
            listed = [Choice] if self.scorers or self.encoders else []
        keys = [(task, self.values(*task.model_fields).items()) for task in listed]
        return [task.model_construct(**{n: v for n, v in own if v is not None}) for task, own in keys]

    @property
    def _is_choice(self) -> bool:
        return bool(self.choose or self.scorers) or all(name in OF_CHOICES for name in self.datasets)

    @property
    def idle(self) -> set[str]:
        return _KEYS.keys() - {name for task in self.tasks for name in type(task).model_fields}

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self._is_choice and not self.tasks:
            raise ValueError("multiple-choice questions need 'scorers' or 'encoders'")
        if not self.tasks or (
            not self.scorers and not self.generators and self.solvers == [] and not self.pcs
        ):
            raise ValueError("there is nothing to run: list 'encoders' with 'solvers', or 'generators'")
        for key in sorted(self.idle & self.model_fields_set):
            if getattr(self, key) not in (None, []):
                if self._is_choice:
                    raise ValueError(f"'{key}' has no effect on multiple choice. Give it a sweep of its own")
                owner = next(task.systems[0] for task in TASKS if key in task.model_fields)
                raise ValueError(f"'{key}' is for {owner}, and this sweep lists none")
        return self


class Config(Definitions):
    sweeps: list[Sweep] = about(..., "A list of [cross products](#a-sweep)", min_length=1)

    def resolved(self) -> dict[str, Any]:
        """The config with its defaults written out, as a config that gives the same run."""
        idle = dict(enumerate(each.idle for each in self.sweeps))
        return self.model_dump(mode="json", exclude={"sweeps": idle})


def keywords(task: type[Task]) -> dict[str, FieldInfo]:
    """What the task's command and function take, beside a set and the systems."""
    others = ("datasets", *task.systems, *task.sweep_only)
    own = {name: field for name, field in task.model_fields.items() if name not in others}
    own |= {"columns": Dataset.model_fields["columns"], "device": Config.model_fields["device"]}
    if seeds := own.pop("seeds", None):
        own["seed"] = FieldInfo(annotation=int, default=0, description=seeds.description)
    return own


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> Any:
        """PyYAML would keep the last of two equal keys, and drop the first without a word."""
        node = super().compose_mapping_node(anchor)
        seen: dict[str, yaml.Node] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if (first := seen.setdefault(key.value, key)) is not key:
                lines = f"lines {first.start_mark.line + 1} and {key.start_mark.line + 1}"
                raise yaml.YAMLError(f"the key '{key.value}' stands twice, on {lines}. Keep one of them.")
        return node


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise AnalogonError(f"Cannot read the config {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise AnalogonError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise AnalogonError(f"{path} is not a config: it needs keys such as 'name' and 'sweeps'.")
    return content


def parse_config(raw: Mapping[str, Any], what: str = "config") -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        raise bad(what, error) from None


def bad(what: str, error: ValidationError) -> AnalogonError:
    problems = [_explain(problem, located=what == "config") for problem in error.errors()]
    return AnalogonError(f"Bad {what}: {' '.join(problems[:5])}")


def _explain(problem: Any, located: bool) -> str:
    path = problem["loc"]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if not located:
        place = next((part for part in reversed(path) if isinstance(part, str)), "")
    if problem["type"] == "extra_forbidden":
        close = [key for key in get_close_matches(str(path[-1]), _keys(Settings), n=2) if key != path[-1]]
        advice = f"Did you mean '{close[0]}'?" if close else "Remove it, or see config/README.md."
        return f"unknown key '{place}'. {advice}"
    if problem["type"] == "missing":
        return f"'{place}' is required."
    if problem["type"] == "value_error":
        return f"{place}{': ' if place else ''}{str(problem['ctx']['error']).rstrip('.')}."
    if path == ("name",):
        return "'name' may hold only letters, digits, '_', '-' and '.', and at most 100 of them."
    # A server's key that was put in the wrong place must not reach a log.
    may_be_secret = (
        "generators" in path
        or "scorers" in path
        or ("encoders" in path and not Remote.model_fields.keys().isdisjoint(path))
    )
    given = "is not valid" if may_be_secret else f"is {problem['input']!r:.60}"
    return f"{place or 'the top level'} {given}. {problem['msg']}."


def _keys(model: type[Settings]) -> set[str]:
    return set(model.model_fields).union(*map(_keys, model.__subclasses__()))
