"""A server that lives as long as the job that starts it.

A guard stands between the two. It stops the server, and all that the server started, when the job's end of a
pipe closes: that also happens when the job is killed.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Thread

from analogon.errors import AnalogonError

HOST = "127.0.0.1"
_GRACE = 15  # seconds between asking the server to stop and killing it


@contextmanager
def serving(command: Callable[[int], list[str]], log: Path, seconds: float) -> Iterator[str]:
    """Its URL, once it answers. `command` is given a free port."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    words, deadline = command(port), time.monotonic() + seconds
    # A job that no one activated the environment for still finds the programs that are installed in it.
    environment = os.environ | {
        "PATH": f"{os.environ.get('PATH', '')}{os.pathsep}{Path(sys.executable).parent}"
    }
    guarded = [sys.executable, "-P", "-m", __name__, *words]
    with (
        log.open("wb") as file,
        subprocess.Popen(
            guarded, stdin=subprocess.PIPE, stdout=file, stderr=file, env=environment, start_new_session=True
        ) as guard,
    ):
        while not _is_ready(port) or guard.poll() is not None:
            if guard.poll() is not None or time.monotonic() > deadline:
                what = (
                    f"did not answer within {seconds:g} s ('start_timeout')"
                    if guard.poll() is None
                    else "stopped"
                )
                said = "\n".join(log.read_text("utf-8", "replace").splitlines()[-12:])
                raise AnalogonError(f"The server '{words[0]}' {what}. Check 'serve'. Its last words:\n{said}")
            time.sleep(0.2)
        yield f"http://{HOST}:{port}/v1"


def _is_ready(port: int) -> bool:
    """Some listen while they load, and then answer 503. One without this page is ready once it listens."""
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=10)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status != 503
    return False


def _stop_with_the_job() -> None:
    os.read(0, 1)  # which returns when the job's end of the pipe closes
    os.kill(os.getpid(), signal.SIGTERM)


def _guard(words: list[str]) -> None:
    try:
        server = subprocess.Popen(words, stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(f"Cannot run it: {error.strerror}.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Thread(target=_stop_with_the_job, daemon=True).start()
    try:
        server.wait()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _guard(sys.argv[1:])
