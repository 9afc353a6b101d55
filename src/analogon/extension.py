"""Users' own encoders, solvers and generators, named as `module:factory`."""

import re
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError

_FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")


def is_factory(name: str) -> bool:
    return _FACTORY.fullmatch(name) is not None


def source_file(name: str) -> Path:
    """The file that defines a factory, found without running it."""
    _search_working_folder()
    module = name.partition(":")[0]
    top, *rest = module.split(".")
    spec = find_spec(top)
    for part in rest:
        within = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(within)) if within else None
    if spec is None or spec.origin is None:
        raise AnalogonError(
            f"Cannot find the module '{module}' of '{name}'. Install it, or run from the folder that holds it."
        )
    return Path(spec.origin)


def call_factory(name: str, options: Mapping[str, Any]) -> Any:
    source_file(name)
    module, _, attribute = name.partition(":")
    factory = getattr(import_module(module), attribute, None)
    if not callable(factory):
        raise AnalogonError(f"The module '{module}' has no function or class '{attribute}'.")
    return factory(**options)


def _search_working_folder() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
