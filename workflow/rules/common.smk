from pathlib import Path

from snakemake.exceptions import WorkflowError

from analogon.errors import AnalogonError
from analogon.pipeline.config import parse_config
from analogon.pipeline.plan import plan
from analogon.pipeline.preflight import preflight
from analogon.pipeline.rules import Rules


def explained(work):
    """A user's mistake is one message, with no traceback."""
    try:
        return work()
    except AnalogonError as error:
        raise WorkflowError(str(error)) from None


def inputs(stage):
    """An artefact's name holds its inputs' keys, so their times say nothing."""
    return jobs.inputs(stage, ancient)


jobs = explained(lambda: Rules(plan(parse_config(config)), Path(workflow.basedir) / "workflow" / "scripts"))

if workflow.is_main_process:
    jobs.store.unmark_damaged(jobs.plan.artefacts.values())


wildcard_constraints:
    artefact="[a-z0-9-]+",


onstart:
    explained(lambda: preflight([cell.artefact for cell in jobs.plan.cells], jobs.store))
