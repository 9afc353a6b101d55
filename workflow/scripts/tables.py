import json
import signal
import sys
from pathlib import Path

lazy from analogon.cluster.worker import exit_status
lazy from analogon.config.schema import parse_config
lazy from analogon.sweep.plan import plan
lazy from analogon.sweep.runs import write_run


def write() -> None:
    write_run(plan(parse_config(json.loads(config))))


# Ctrl-C ends a job without a word. The store loses nothing by that, and the command says what there is to say.
signal.signal(signal.SIGINT, signal.SIG_DFL)
config, log = sys.argv[1:]
sys.exit(exit_status(write, Path(log)))
