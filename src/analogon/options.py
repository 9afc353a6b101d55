"""The commands' options, which come from the schema, and the API's arguments that they stand for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from inspect import Parameter, signature
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from analogon import api
from analogon.config.definitions import REGISTRIES, DistractorSettings
from analogon.config.schema import keywords
from analogon.errors import AnalogonError, listed
from analogon.tasks.registry import TASKS

COMMANDS = frozendict({task.command: task for task in TASKS})

_DISTRACTORS = {"distractors": "file", "neighbours": "neighbours"}
_SHARED = {name: field for task in TASKS for name, field in keywords(task).items()}
_SHARED |= {option: DistractorSettings.model_fields[name] for option, name in _DISTRACTORS.items()}


def parameters(command: str, names: Sequence[str]) -> Iterator[Parameter]:
    """A task's command has the settings of the task and of its systems. Any command may name some more."""
    takes, task = signature(getattr(api, command)).parameters, COMMANDS.get(command)
    for registry in (each for each in REGISTRIES.values() if each.noun in takes):
        default = takes[registry.noun].default
        about = f"One of: {registry.usage}." + f" By default {default}." * isinstance(default, str)
        kind: Any = list[str] if task else str
        about += " May repeat." * bool(task)
        yield _option(registry.noun, kind, about, None if isinstance(default, str) else default)
    fields = {name: [field] for name, field in (keywords(task) if task else {}).items()}
    fields |= {name: [_SHARED[name]] for name in names} | (_settings(task) if task else {})
    for name, own in fields.items():
        found = list(dict.fromkeys(leaf for field in own for leaf in leaves(field.annotation)))
        choices = ", ".join(leaf for leaf in found if isinstance(leaf, str))
        about = " ".join(dict.fromkeys(f"{field.description}." for field in own if field.description))
        default = takes[name].default if name in takes and takes[name].default else own[0].default
        about += f" One of: {choices}." * bool(
            choices and int not in found
        ) + f" By default {default}." * bool(default)
        takes_null = NoneType in found and default is not None
        kind = next((each for each in (bool, int, float) if each in found and not takes_null), str)
        repeats = any(get_origin(field.annotation) is list for field in own)
        yield _option(name, list[str] if repeats else kind, about + " May repeat." * repeats)


def arguments(command: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """A system's setting goes to those of the chosen systems that have it."""
    given, task = {name: value for name, value in options.items() if value is not None}, COMMANDS.get(command)
    if columns := given.get("columns"):
        named = [[part.strip() for part in each.split("=", 1)] for each in columns.split(",")]
        given["columns"] = {each[0]: each[-1] for each in named if len(each) == 2}
        if len(given["columns"]) < len(named):
            raise AnalogonError("--columns names each role once, with commas between: a=singular,b=plural.")
    if distractors := {name: given.pop(option) for option, name in _DISTRACTORS.items() if option in given}:
        given = ({"candidates": "distractors"} if "file" in distractors else {}) | given
        given["distractors"] = distractors
    return _with_systems(task, given) if task else given


def _with_systems(task: Any, given: dict[str, Any]) -> dict[str, Any]:
    settings, takes = _settings(task), signature(getattr(api, task.command)).parameters
    chosen = {name: given.pop(name) for name in settings if name in given}
    # Some kinds take many values of a setting, and others just one.
    chosen |= {name: each[0] for name, each in chosen.items() if isinstance(each, list) and len(each) == 1}
    chosen |= {name: None for name, value in chosen.items() if value == "null"}
    named, taken = {}, set()
    for key in task.systems:
        registry, offered = (
            REGISTRIES[key],
            {name: chosen[name] for name in _settings(task, key) if name in chosen},
        )
        named[key] = given.get(registry.noun) or list(filter(None, [takes[registry.noun].default]))
        given[registry.noun] = []
        for name in named[key]:
            own = offered.keys() & registry.kind_of(name, offered).model_fields
            given[registry.noun].append(
                {registry.key: name} | {each: offered[each] for each in offered if each in own}
            )
            taken |= own
    for name, value in chosen.items():
        if value != settings[name][0].default and name not in taken:
            names = [each for key in task.systems if name in _settings(task, key) for each in named[key]]
            names = names or [each for own in named.values() for each in own]
            raise AnalogonError(f"--{name.replace('_', '-')} has no effect on {listed(names) or 'its own'}.")
    return given


def leaves(annotation: Any) -> list[Any]:
    """The types and literal values that it allows."""
    annotation = getattr(annotation, "__value__", annotation)
    if get_origin(annotation) in (Union, Literal, list, Annotated):
        return [leaf for each in get_args(annotation) for leaf in leaves(each) if leaf.__hash__]
    return [annotation]


def _settings(task: Any, *keys: str) -> dict[str, list[FieldInfo]]:
    """Those of its systems' kinds that words can give, unless the task has them and hands them on."""
    found = defaultdict(list)
    for kind in (kind for key in keys or task.systems for kind in REGISTRIES[key].kinds):
        for name, field in list(kind.model_fields.items())[1:]:
            if isinstance(field.default, str | int | float | list | None) and name not in task.model_fields:
                found[name].append(field)
    return found


def _option(name: str, kind: Any, about: str, default: Any = None) -> Parameter:
    option = Option(help=about.replace("`", ""), show_default=False, metavar=name.rpartition("_")[2].upper())
    annotation: Any = Annotated[kind, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
