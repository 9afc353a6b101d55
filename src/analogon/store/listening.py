"""How a job hears of the paths that the code within it touches."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import cache
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

from analogon.errors import AnalogonError
from analogon.imports import is_installed


class Touch(Enum):
    READ = auto()
    WRITE = auto()
    LIST = auto()
    NAME = auto()  # handed to a call, or opened for update: it may be read or written


type Listener = Callable[[Path, Touch], None]

_TOOL = 4  # one of the two numbers that sys.monitoring gives to no debugger or profiler
_ASKING = ("exists", "isfile")

_listeners: list[Listener] = []
_within = threading.local()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _hook()
    _listeners.append(listener)
    sys.monitoring.restart_events()
    sys.monitoring.set_events(_TOOL, sys.monitoring.events.CALL)
    try:
        yield
    finally:
        _listeners.remove(listener)
        sys.monitoring.set_events(_TOOL, sys.monitoring.events.CALL if _listeners else 0)


@cache
def _hook() -> None:
    """Python cannot remove an audit hook, so there is one for all jobs."""
    sys.addaudithook(_audited)
    sys.monitoring.use_tool_id(_TOOL, "analogon")
    sys.monitoring.register_callback(_TOOL, sys.monitoring.events.CALL, _called)


def _audited(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        flags = arguments[2]
        writes = flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND)
        _tell(arguments[0], Touch.WRITE if writes else Touch.NAME if flags & os.O_RDWR else Touch.READ)
    elif event in ("os.listdir", "os.scandir") and "importlib" not in sys._getframe(1).f_code.co_filename:
        _tell(arguments[0], Touch.LIST)


def _called(code: CodeType, _: int, function: Any, first: Any) -> Any:
    """Compiled code opens files unheard, but the user's code hands it their paths.

    A call is heard only for as long as it is given files, so that a loop over texts keeps its speed.
    """
    if isinstance(first, str | PurePath) and _is_users(code.co_filename):
        is_file = os.path.isfile(first)  # noqa: PTH113 (any text may come here)
        if is_file or isinstance(first, PurePath) or getattr(function, "__name__", "") in _ASKING:
            _tell(first, Touch.NAME)
        if is_file:
            return None
    return sys.monitoring.DISABLE


@cache
def _is_users(source: str) -> bool:
    return not source.startswith("<") and not is_installed(Path(source))  # as in <frozen os>


def _tell(path: Any, touch: Touch) -> None:
    if not _listeners or not isinstance(path, str | bytes | PurePath) or vars(_within):
        return
    _within.listening = True  # a listener opens files too
    try:
        with suppress(OSError, ValueError, AnalogonError):  # the program's own call will fail, and say why
            _listeners[-1](Path(os.fsdecode(path)).absolute(), touch)
    finally:
        del _within.listening
