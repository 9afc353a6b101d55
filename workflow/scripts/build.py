import json
import sys
from pathlib import Path

from analogon.pipeline.store import Store
from analogon.pipeline.worker import exit_status

results, recipe, log = sys.argv[1:]
sys.exit(exit_status(lambda: Store(Path(results)).build(json.loads(recipe)), log))
