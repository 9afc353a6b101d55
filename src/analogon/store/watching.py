"""What a user's factory turns out to use: the files that it reads, and the libraries that it imports.

Planning sees only a factory's source and options. The rest is recorded as its job runs, and the result stands
for as long as none of it changes. What the job itself writes, such as a log or a cache, is no input.
"""

import json
import os
import sys
import tempfile
import zoneinfo
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from analogon.digests import digest, fingerprint
from analogon.errors import AnalogonError
from analogon.extension import paths_in
from analogon.imports import imported_by, is_installed
from analogon.store.listening import Touch, listening

# Built-in models are not run again for a new release of these, and so neither are factories.
PLATFORM = ("numpy", "numba", "scipy", "torch", "transformers", "sentence_transformers", "analogon")

# A name is a path, which stands for its content, or has one of these before it.
_LIBRARY, _LISTING, _ABSENT = "library:", "listing:", "absent:"
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/run", "/usr/lib", "/usr/share")
_OURS = (
    "store",
    "work",
    "runs",
    "logs",
    "benchmarks",
    "jobs",
    "started",
    "configs",
)  # within the results folder
_RECORD = "watched.jsonl"


def is_unchanged(watched: Mapping[str, str]) -> bool:
    """What is gone from outside the project has not changed: it may lie on a compute node."""
    states = ((name, then, _state(name)) for name, then in watched.items())
    return all(now == then or (now is None and not _is_in_project(name)) for name, then, now in states)


def may_resume(work: Path) -> bool:
    return is_unchanged(_recorded(work, sure=True))


def data_of(watched: Mapping[str, str]) -> dict[str, str]:
    """The files and folders that are no code."""
    marks = (_LIBRARY, _LISTING, _ABSENT)
    return {n: state for n, state in watched.items() if not n.startswith(marks) and not n.endswith(".py")}


@contextmanager
def watching(factory: str, options: dict, work: Path, results: Path | None) -> Iterator[dict[str, str]]:
    """At the end, the state of all that a factory used, as it was when first used.

    With no `results`, nothing will be stored, and only what the options name is looked at.
    """
    keyed = list(paths_in([each for each in options.values() if isinstance(each, str)]))
    named = list(paths_in([each for each in options.values() if not isinstance(each, str)]))
    watched: dict[str, str] = {}
    record = _Record(work, [*keyed, *named], results)
    for path in named:
        record.add(_name(path), sure=False)
    if results:
        with listening(record.hear):
            yield watched
    else:
        yield watched
    sure = _recorded(work, sure=True)
    for name, then in _recorded(work, sure=False).items():
        # What only may have been read, and has changed, was written. What was read and is gone was a draft.
        if (now := _state(name)) == then or (now and name in sure):
            watched[name] = then
    if results:
        watched |= _libraries(factory, watched)


class _Record:
    """It is kept in a file, so that a job that resumes knows what its checkpoints were made from."""

    def __init__(self, work: Path, named: list[Path], results: Path | None) -> None:
        self._file, self._named = work / _RECORD, named
        self._seen = {(name, sure) for sure in (True, False) for name in _recorded(work, sure)}
        # What an earlier attempt of this job wrote is no input either.
        self._written = {Path(name).absolute() for name, state in _states(work, True).items() if not state}
        caches = [user_cache_path(), *filter(None, map(os.environ.get, ("HF_HOME", "HF_HUB_CACHE")))]
        passed: list[Any] = [
            *_SYSTEM,
            *zoneinfo.TZPATH,
            *(results / name for name in _OURS if results),
            *caches,
        ]
        self._passed = [Path(folder).absolute() for folder in passed]
        # Files come and go in these, whatever the factory does.
        self._busy = {Path(each).absolute() for each in (*sys.path, tempfile.gettempdir(), results or ".")}

    def add(self, name: str, sure: bool) -> None:
        if (name, sure) not in self._seen:
            self._seen.add((name, sure))
            self._write(name, _state(name), sure)

    def hear(self, path: Path, touch: Touch) -> None:
        if path in self._written or any(map(path.is_relative_to, self._passed)) or is_installed(path):
            return
        if "__pycache__" in path.parts:
            return
        if touch is Touch.WRITE:
            self._written |= {path, *path.parents}
            for name in (_name(path), _ABSENT + _name(path), _LISTING + _name(path.parent)):
                self._write(name, None, True)
            for folder in filter(path.is_relative_to, self._named):
                self._write(_name(folder), None, True)
        elif any(map(path.is_relative_to, self._named)):
            if touch is Touch.READ and path in self._named and (_name(path), False) in self._seen:
                self.add(_name(path), sure=True)
        elif touch is Touch.LIST:
            if path not in self._busy:
                self.add(_LISTING + _name(path), sure=False)
        elif path.is_file():
            # A library opens a model's weights unheard, once Python has read the config beside them.
            for each in (path, *(path.parent.glob("*.safetensors") if path.name == "config.json" else ())):
                self.add(_name(each), sure=touch is Touch.READ)
        elif not path.exists() and _is_in_project(_name(path)):
            self.add(_ABSENT + _name(path), sure=False)

    def _write(self, name: str, state: str | None, sure: bool) -> None:
        with self._file.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([name, state, sure]))


def _recorded(work: Path, sure: bool) -> dict[str, str]:
    """With `sure`, only what is known to have been read."""
    return {name: state for name, state in _states(work, sure).items() if state}


def _states(work: Path, sure: bool) -> dict[str, str | None]:
    states: dict[str, str | None] = {}
    for line in (work / _RECORD).read_bytes().splitlines() if (work / _RECORD).exists() else ():
        with suppress(ValueError):  # a line that a kill cut short
            name, state, known = json.loads(line)
            if known or not sure:
                states[name] = state
    return states


def _libraries(factory: str, watched: Mapping[str, str]) -> dict[str, str]:
    sources = [Path(name) for name in watched if name.endswith(".py") and Path(name).is_file()]
    modules = {factory.partition(":")[0], *(name for file in sources for name in imported_by("", file))}
    tops = {name.partition(".")[0] for name in modules} - {*PLATFORM, *sys.stdlib_module_names}
    tops = {top for top in tops if is_installed(Path(getattr(sys.modules.get(top), "__file__", None) or "/"))}
    owners = packages_distributions() if tops else {}
    names = [_LIBRARY + name for top in tops for name in owners.get(top, ())]
    return {name: state for name in names if (state := _state(name))}


def _name(file: Path) -> str:
    """A project's own files go with it when it is moved."""
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _is_in_project(name: str) -> bool:
    return not name.startswith(_LIBRARY) and not Path(name.removeprefix(_LISTING)).is_absolute()


def _state(name: str) -> str | None:
    with suppress(AnalogonError, PackageNotFoundError, OSError):
        if name.startswith(_ABSENT):
            return "there" if Path(name.removeprefix(_ABSENT)).is_file() else "absent"
        if name.startswith(_LISTING):
            names = (each.name for each in Path(name.removeprefix(_LISTING)).iterdir())
            return fingerprint(sorted(each for each in names if not each.startswith((".", "__pycache__"))))
        if not name.startswith(_LIBRARY):
            return digest(Path(name))
        files = (distribution(name.removeprefix(_LIBRARY)).read_text("RECORD") or "").splitlines()
        # A reinstall writes its scripts, its bytecode and its own records anew.
        anew = ("../", ".pyc", ".dist-info/")
        return fingerprint(sorted(file for file in files if not any(part in file for part in anew)))
    return None
