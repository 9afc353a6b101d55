"""Running the checks, here or as a job of a cluster."""

import json
import os
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from analogon.cluster.launch import WORKFLOW, snakemake
from analogon.errors import AnalogonError, unknown
from analogon.progress import progress
from analogon.settings import Device
lazy from analogon.doctor import checks

PASSED, FAILED, SKIPPED = "ok", "FAILED", "skipped"


def doctor(
    *,
    device: Device = "auto",
    results: str | os.PathLike[str] = "results",
    only: Sequence[str] = (),
    profile: str | None = None,
    gpus: int | None = None,
) -> pa.Table:
    """A row for each check: its `status`, what was `found`, and for a failure some `advice`.

    With a `profile` of Snakemake they run on the cluster, in a job with so many `gpus`.
    """
    if device not in (known := Device.__value__.__args__):
        raise unknown("device", device, known)
    if gpus is not None and (not profile or gpus < 1):
        raise AnalogonError("--gpus is how many a job asks for: 1 or more, with --profile.")
    folder = Path(results).expanduser().absolute()
    if not profile:
        return pa.Table.from_pylist(_examine(device, folder, only))
    answer = Path(".snakemake", "analogon", f"doctor-{uuid.uuid4().hex}.json").absolute()
    answer.parent.mkdir(parents=True, exist_ok=True)
    # In a file, since Snakemake would read a path's commas or braces as its own.
    answer.with_suffix(".yaml").write_text(
        json.dumps({"answer": answer.name, "gpus": gpus or 1, "given": [device, str(folder), *only]})
    )
    options = ["--snakefile", str(WORKFLOW / "workflow/doctor.smk"), "--profile", profile, "--retries", "0"]
    if snakemake([*options, "--nolock", "--configfile", str(answer.with_suffix(".yaml"))]):
        raise AnalogonError("The doctor's job did not run to its end; the cause is above. Check the profile.")
    return pa.Table.from_pylist(json.loads(answer.read_text()))


def _examine(device: str, results: Path, only: Sequence[str]) -> list[dict[str, str]]:
    for name in set(only) - checks.CHECKS.keys():
        raise unknown("check", name, checks.CHECKS)
    rows: list[dict[str, str]] = []
    with (
        TemporaryDirectory(prefix="analogon-") as scratch,
        progress("Checking", len(only or checks.CHECKS)) as bar,
    ):
        node = checks.Node(device, results, Path(scratch))
        for name, (check, advice) in checks.CHECKS.items():
            if only and name not in only:
                continue
            try:
                if name != "locks" and any(
                    row["check"] == "driver" and row["status"] == FAILED for row in rows
                ):
                    raise checks.NotHere("the device cannot be used")
                status, found, advice = PASSED, check(node), ""
            except checks.NotHere as reason:
                status, found, advice = SKIPPED, str(reason), ""
            except Exception as error:
                kind = "" if isinstance(error, AnalogonError) else f"{type(error).__name__}: "
                status, found = FAILED, kind + str(error).strip().partition("\n")[0]
            rows.append({"check": name, "status": status, "found": found, "advice": advice})
            bar.update()
    return rows


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(_examine(sys.argv[2], Path(sys.argv[3]), sys.argv[4:])))
