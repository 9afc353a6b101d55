import json
import sys
from pathlib import Path

from analogon.pipeline.config import parse_config
from analogon.pipeline.plan import plan
from analogon.pipeline.rules import Rules
from analogon.pipeline.worker import exit_status
from analogon.runs import write_run


def write() -> None:
    write_run(Rules(plan(parse_config(json.loads(config))), Path(__file__).parent))


config, log = sys.argv[1:]
sys.exit(exit_status(write, Path(log)))
