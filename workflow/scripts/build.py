import signal
import sys
from pathlib import Path

lazy from analogon.cluster.worker import build, exit_status

# Ctrl-C ends a job without a word. The store loses nothing by that, and the command says what there is to say.
signal.signal(signal.SIGINT, signal.SIG_DFL)
results, stages, log, gpus = sys.argv[1:]
sys.exit(exit_status(lambda: build(Path(results), stages, int(gpus)), Path(log)))
