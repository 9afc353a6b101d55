import json
import sys
from pathlib import Path

from analogon.pipeline.worker import build, exit_status

results, described, log, gpus = sys.argv[1:]
recipe = json.loads(described)
sys.exit(exit_status(lambda: build(Path(results), recipe, int(gpus)), recipe["name"], Path(log)))
