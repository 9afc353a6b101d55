"""Running one job of the workflow as a process."""

import traceback
from collections.abc import Callable
from pathlib import Path

from analogon.errors import AnalogonError
from analogon.progress import notice


def exit_status(work: Callable[[], object], log: str) -> int:
    """Do the work. A failure is told in the log, and on standard error where the user is watching."""
    Path(log).write_text("")
    try:
        work()
    except Exception as error:
        notice(f"Error: {error}" if isinstance(error, AnalogonError) else traceback.format_exc())
        Path(log).write_text(traceback.format_exc(), encoding="utf-8")
        return 1
    return 0
