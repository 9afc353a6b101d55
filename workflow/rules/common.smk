import atexit
import gc
import sys
import time
from functools import cache
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod, Quietness

from analogon.errors import AnalogonError
from analogon.config.schema import parse_config, read_config_file
from analogon.cluster.failures import Interruption, without_chatter, without_environment, without_recipe
from analogon.sweep.plan import plan
from analogon.sweep.preflight import preflight
from analogon.cluster.resources import Site
from analogon.cluster.rules import LINKS, Rules, conda_python

STARTED = time.time()

# The graph of jobs is millions of objects that all stay, and the collector would walk them again and again.
gc.set_threshold(200_000)
atexit.register(gc.freeze)


def explained(work):
    """A user's mistake is one message, with no traceback."""
    try:
        return work()
    except AnalogonError as error:
        raise WorkflowError(str(error)) from None


@cache
def site():
    """The cluster, or None. Snakemake knows its executor only after it has read the rules."""
    rehearsal = workflow.dryrun and workflow.nodes is not None
    return described_site if workflow.non_local_exec or workflow.remote_exec or rehearsal else None


def inputs(name):
    """An artefact's name holds its inputs' keys, so their times say nothing."""

    def for_job(wildcards):
        return [ancient(marker) for marker in jobs.inputs(name, wildcards)]

    return for_job


def targets(wildcards):
    return jobs.targets


def asked(name):
    return jobs.resources(name, described_site)


defaults = workflow.resource_settings.default_resources or {}
described_site = explained(lambda: Site.of({name: resource.raw for name, resource in defaults.items()}))
in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
python = conda_python(LINKS) if in_conda else (sys.executable,)
scripts = Path(workflow.basedir) / "workflow" / "scripts"
explained(lambda: [read_config_file(Path(file)) for file in workflow.configfiles])
jobs = Rules(explained(lambda: plan(parse_config(config))), scripts, python, site, lambda: workflow.cores)

interruption = Interruption()
logger.addFilter(without_recipe)
logger.addFilter(without_environment)
if Quietness.RULES in (workflow.output_settings.quiet or ()):
    logger.addFilter(without_chatter)
    logger.addFilter(interruption)

workflow.global_resources.setdefault("turn", 1)

if workflow.is_main_process:
    jobs.unmark_unfinished()


resource_scopes:
    turn="local",


wildcard_constraints:
    artefact="[a-z0-9-]+",


onstart:
    explained(jobs.plan.claim)
    explained(lambda: preflight([cell.stage for cell in jobs.plan.cells], jobs.plan.store))
