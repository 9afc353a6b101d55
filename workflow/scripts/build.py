import json
import sys
from pathlib import Path

from analogon.pipeline.worker import build, exit_status

results, recipes, log, gpus = sys.argv[1:]
sys.exit(exit_status(lambda: build(Path(results), json.loads(recipes), int(gpus)), Path(log)))
