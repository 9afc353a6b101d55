"""What Snakemake's main process does about failed jobs, and keeping their messages in sight."""

import logging
import re
from collections import defaultdict
from pathlib import Path

from analogon.cluster.rules import Rules
from analogon.cluster.worker import ERROR
from analogon.progress import notice

_ECHO = re.compile(r"Command '.*' (returned non-zero exit status -?\d+|died with [^\n]*>)\.", re.DOTALL)
_CHATTER = re.compile(
    r"Assuming unrestricted|Building DAG|Using shell|Provided |Rules claiming|Conda environments: ignored"
    r"|Select jobs|Execute \d|Finished jobid|Exiting because|(WorkflowError:\n)?At least one job"
)
_INTERRUPTED = re.compile(r"^(Terminating processes|Cancelling snakemake) on user request")
_STOPPED = "It was stopped: cancelled, or out of time or memory. Run again to resume it."


def without_recipe(record: logging.LogRecord) -> bool:
    """A log filter. A job's command holds its whole recipe, and Snakemake's echo of it buries the message."""
    if record.levelno >= logging.ERROR:
        for fields in (vars(record), *getattr(record, "job_error_info", [])):
            fields["shellcmd"] = None
        if echo := _ECHO.search(str(record.msg)):
            record.msg = f"A job {echo[1]}. Its message follows when the run ends."
    return True


def without_environment(record: logging.LogRecord) -> bool:
    """A log filter. With --verbose, SLURM's job-step executor prints every variable, keys and tokens too."""
    return not str(record.msg).startswith("environment: ")


def without_chatter(record: logging.LogRecord) -> bool:
    """A log filter. Snakemake's own `--quiet` would take the count of finished steps along with these."""
    return not _CHATTER.match(str(record.msg))


class Interruption(logging.Filter):
    """After Ctrl-C, it drops Snakemake's account of the jobs that it stops."""

    happened = False

    def filter(self, record: logging.LogRecord) -> bool:
        self.happened |= bool(_INTERRUPTED.search(str(record.msg)))
        return not self.happened


def tell_failures(rules: Rules, since: float) -> None:
    """The message of each job that has failed since then, from its log. Jobs with one cause share it."""
    failed = [name for name, stage in rules.plan.stages.items() if not rules.plan.store.find(stage)]
    logs: dict[str, list[Path]] = defaultdict(list)
    for name in failed or [f"tables/{rules.plan.config.name}"]:
        log = Path(rules.log(*name.split("/")))
        if log.exists() and log.stat().st_mtime >= since:
            logs[log.read_text(encoding="utf-8").partition(ERROR)[2].strip() or _STOPPED].append(log)
    for message, (log, *others) in logs.items():
        more = f" and {len(others)} more" if others else ""
        notice(f"\nError in {log.parent.name}/{log.stem}{more}: {message}\nLog: {log}\n")
