"""What a user's factory turns out to use: the files that it reads, and the libraries that it imports.

Planning sees only what a factory's source and options name. The rest is recorded as its job runs, and the
result stands for as long as none of it changes.
"""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from analogon.errors import AnalogonError
from analogon.imports import imported_by, is_installed
from analogon.pipeline.digests import digest, fingerprint

# Built-in models are not run again for a new release of these, and so neither are factories.
PLATFORM = ("numpy", "numba", "scipy", "torch", "transformers", "sentence_transformers", "analogon")

_LIBRARY = "library:"
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/run", "/usr/lib", "/usr/share")
_RECORD = "watched.jsonl"

_listeners: list[Callable[[Path, bool], None]] = []
_within = threading.local()


def is_unchanged(watched: Mapping[str, str]) -> bool:
    """What is gone has not changed: it may lie on a compute node, and no new result could be made from it."""
    return all(_state(name) in (state, None) for name, state in watched.items())


def may_resume(work: Path) -> bool:
    return is_unchanged(_recorded(work))


@contextmanager
def watching(factory: str, work: Path, results: Path) -> Iterator[dict[str, str]]:
    """At the end, the state of each file when it was first read, less those that the job itself wrote."""
    seen, written = _recorded(work), set()
    passed: list[Any] = [
        *_SYSTEM,
        results,
        user_cache_path(),
        *filter(None, map(os.environ.get, ("HF_HOME", "HF_HUB_CACHE"))),
    ]
    folders = [Path(folder).absolute() for folder in passed]

    def record(name: str, state: str | None) -> None:
        with (work / _RECORD).open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([name, state]))

    def opened(file: Path, writing: bool) -> None:
        if file in written or any(map(file.is_relative_to, folders)) or "__pycache__" in file.parts:
            return
        if writing:
            written.add(file)
            record(_name(file), None)
        elif _name(file) not in seen and not is_installed(file) and file.is_file():
            # Compiled code opens a model's weights unseen, once Python has read the config beside them.
            for each in (file, *(file.parent.glob("*.safetensors") if file.name == "config.json" else ())):
                seen[_name(each)] = digest(each)
                record(_name(each), seen[_name(each)])

    _listen()
    _listeners.append(opened)
    watched: dict[str, str] = {}
    try:
        yield watched
    finally:
        _listeners.remove(opened)
    watched |= _recorded(work)
    sources = [Path(name) for name in watched if name.endswith(".py") and Path(name).is_file()]
    modules = {factory.partition(":")[0], *(name for file in sources for name in imported_by("", file))}
    tops = {name.partition(".")[0] for name in modules} - {*PLATFORM, *sys.stdlib_module_names}
    if tops := {
        top for top in tops if is_installed(Path(getattr(sys.modules.get(top), "__file__", None) or "/"))
    }:
        libraries = [
            _LIBRARY + name
            for top, names in packages_distributions().items()
            if top in tops
            for name in names
        ]
        watched |= {name: state for name in libraries if (state := _state(name))}


def _name(file: Path) -> str:
    """A project's own files go with it when it is moved."""
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _state(name: str) -> str | None:
    with suppress(AnalogonError, PackageNotFoundError):
        if not name.startswith(_LIBRARY):
            return digest(Path(name))
        files = (distribution(name.removeprefix(_LIBRARY)).read_text("RECORD") or "").splitlines()
        # A reinstall writes its scripts, its bytecode and its own records anew.
        return fingerprint(
            sorted(x for x in files if not any(part in x for part in ("../", ".pyc", ".dist-info/")))
        )
    return None


def _recorded(work: Path) -> dict[str, str]:
    states: dict[str, str | None] = {}
    for line in (work / _RECORD).read_bytes().splitlines() if (work / _RECORD).exists() else ():
        with suppress(ValueError):  # a line that a kill cut short
            name, state = json.loads(line)
            states[name] = state
    return {name: state for name, state in states.items() if state}


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so there is one for all jobs."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _listeners or isinstance(arguments[0], int) or vars(_within):
            return
        _within.listening = True  # a listener opens files too
        try:
            with suppress(
                OSError, ValueError, AnalogonError
            ):  # the program's own call will fail, and say why
                writing = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
                _listeners[-1](Path(os.fsdecode(arguments[0])).absolute(), writing)
        finally:
            del _within.listening

    sys.addaudithook(hook)
