import signal
import sys
from pathlib import Path

lazy from analogon.cluster.worker import build

# Ctrl-C ends a job without a word. The store loses nothing by that, and the command says what there is to say.
signal.signal(signal.SIGINT, signal.SIG_DFL)
results, log, gpus = sys.argv[1:]
sys.exit(build(Path(results), sys.stdin.read(), Path(log), int(gpus)))
