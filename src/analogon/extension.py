"""Users' own encoders, solvers and generators, named as `module:factory`."""

import inspect
import marshal
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType
from typing import Any

from analogon import imports
from analogon.errors import AnalogonError, listed
from analogon.imports import is_installed, needed

_FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")

# The modules that were imported for factories: each one's file, its source then, and the working folder.
_loaded: dict[str, tuple[Path, bytes, Path]] = {}


def is_factory(name: str) -> bool:
    return _FACTORY.fullmatch(name) is not None


def source_files(name: str) -> tuple[Path, dict[str, Path]]:
    """The file of a factory's module, and the user's other modules that it needs. None of them is run."""
    module, own = name.partition(":")[0], _Finder(name)
    spec = imports.finder(own.find_spec)(module)
    if spec is None or spec.origin is None or not spec.has_location:
        raise AnalogonError(f"Cannot find the module '{module}' of '{name}'. Install it, or run beside it.")
    others = needed(module, imports.finder(own.find_own))
    others.pop(module, None)
    return Path(spec.origin), others


def paths_in(option: Any) -> Iterator[Path]:
    """The files and folders that the texts within an option name. A bare "/" or "." is a mark."""
    if isinstance(option, str):
        if any(map(str.isalnum, option)) and os.path.exists(os.path.expanduser(option)):  # noqa: PTH110, PTH111
            yield Path(option).expanduser().absolute()
    elif isinstance(option, Mapping | list | tuple):
        for inner in option.values() if isinstance(option, Mapping) else option:
            yield from paths_in(inner)


def call_factory(name: str, options: Mapping[str, Any]) -> Any:
    """Call it within `own_code`."""
    module, _, attribute = name.partition(":")
    wanted, imported = source_files(name)[0], import_module(module)
    if not wanted.samefile(getattr(imported, "__file__", None) or sys.executable):
        raise AnalogonError(f"Python already has another module called '{module}'. Rename {wanted}.")
    if not callable(factory := getattr(imported, attribute, None)):
        raise AnalogonError(f"The module '{module}' has no function or class '{attribute}'.")
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        raise AnalogonError(
            f"'{name}' cannot be called with its 'options' ({listed(list(options)) or 'none'}): {error}. A factory "
            "takes only those, and returns the encoder, solver or generator."
        ) from None
    except ValueError:
        pass  # compiled code may have no signature
    return factory(**options)


@contextmanager
def own_code(factory: str) -> Iterator[None]:
    """Within this, the user's modules are imported as their files now stand."""
    here = Path.cwd()
    if not all(at == here and f.is_file() and f.read_bytes() == text for f, text, at in _loaded.values()):
        forget_own_modules()
    invalidate_caches()
    source, others = source_files(factory)
    own = {factory.partition(":")[0]: source, **others}
    if any(_is_edited(own[module]) for module in own.keys() & sys.modules.keys() - _loaded.keys()):
        for module in own:
            sys.modules.pop(module, None)
    sys.meta_path.insert(0, finder := _Finder(factory))
    sys.path.append(folder := str(Path.cwd()))  # for the processes that a factory starts
    try:
        yield
    finally:
        del sys.path[~sys.path[::-1].index(folder)]
        sys.meta_path.remove(finder)


def forget_own_modules() -> None:
    """The next factory imports them anew, and so reads again what they read."""
    while _loaded:
        sys.modules.pop(_loaded.popitem()[0], None)


def _is_edited(file: Path) -> bool:
    """Since the user imported it, as in a notebook. Python kept the bytecode of that import."""
    with suppress(OSError, EOFError, ValueError):
        if file.suffix == ".py" and not is_installed(file):
            then = marshal.loads(Path(cache_from_source(file)).read_bytes()[16:])
            return then != compile(file.read_bytes(), file, "exec", dont_inherit=True)
    return False


class _FromSource(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Bytecode is matched to its source by size and by the second, which a quick edit leaves alone."""
        source = self.get_data(self.path)
        _loaded[fullname] = Path(self.path), source, Path.cwd()
        return compile(source, self.path, "exec", dont_inherit=True)


class _Finder(MetaPathFinder):
    """The working folder comes first for the factory's own module, and last for the rest, so that a user's
    datasets.py does not stand in for the library."""

    def __init__(self, factory: str) -> None:
        self._top, self._folder = re.split("[.:]", factory)[0], str(Path.cwd())

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        here = None if path else PathFinder.find_spec(name, [self._folder])
        others = (f.find_spec(name, path, target) for f in sys.meta_path if not isinstance(f, _Finder))
        spec = here if here and here.origin and name == self._top else next(filter(None, others), here)
        is_source = spec and type(spec.loader) is SourceFileLoader
        if is_source and spec and spec.origin and not is_installed(Path(spec.origin)):
            spec.loader = _FromSource(name, spec.origin)
        return spec

    def find_own(self, name: str) -> ModuleSpec | None:
        spec = self.find_spec(name)
        places = [spec.origin] if spec and spec.has_location else spec and spec.submodule_search_locations
        return spec if any(place and not is_installed(Path(place)) for place in places or ()) else None
