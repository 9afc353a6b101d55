"""The source files that a module needs, found by reading its imports and without running any of them."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parent
_PYTHON = Path(ast.__file__).parent

type FindTop = Callable[[str], ModuleSpec | None]


def finder(find_top: FindTop) -> FindTop:
    """It finds a module at any depth, and looks for each once."""

    @cache
    def find(module: str) -> ModuleSpec | None:
        parent, _, name = module.rpartition(".")
        within = spec.submodule_search_locations if parent and (spec := find(parent)) else None
        return PathFinder.find_spec(name, list(within)) if within else None if parent else find_top(name)

    return find


def needed(module: str, find: FindTop, apart: str = "") -> dict[str, Path]:
    """The module and all that it imports, at any depth, within the packages that `find` finds."""
    files: dict[str, Path] = {}
    waiting, seen = [module], {"", apart}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if (spec := find(name)) and spec.has_location and spec.origin:
            files[name] = Path(spec.origin)
            waiting += imported_by(name, files[name])
    return dict(sorted(files.items()))


def imported_by(module: str, file: Path) -> tuple[str, ...]:
    """The dotted names in a file's imports, wherever they stand. Some name no module, but a member of one."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    return _imports(file.read_bytes(), package) if file.suffix == ".py" else ()


@lru_cache(1024)
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError):  # importing it will say so
        for node in _statements(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [each.name for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{base}.{each.name}" for each in node.names]
    return tuple(names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` visits expressions too, which takes longer than parsing them."""
    yield node
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield from _statements(child)


def is_installed(file: Path) -> bool:
    """Whether a file is part of Python, of an installed library or of Analogon, and so no user's own."""
    is_library = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return is_library or any(map(file.is_relative_to, (_PYTHON, PACKAGE)))
