"""How long the report of a large sweep takes to open in Chromium."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

from analogon.config.schema import parse_config
from analogon.sweep.plan import plan
from analogon.sweep.runs import write_run
from benchmarks.inputs import made_up_words, write_pairs, write_vectors
from benchmarks.measure import Result, timed

ENCODERS, SOLVERS = 50, ["3cosadd", "3cosmul", "pairdistance", "nearest-c"]
LIMIT = 2  # seconds
_PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_report(folder: Path) -> Path:
    """Each system on all four candidate sets."""
    words = made_up_words(2000)
    encoders = {}
    for number in range(ENCODERS):
        vectors = np.random.default_rng(number).standard_normal((len(words), 16), np.float32)
        encoders[f"encoder-{number}"] = {
            "model": str(write_vectors(folder / f"{number}.bin", words, vectors))
        }
    pairs = write_pairs(folder / "set.tsv", words, relations=32, pairs=5, length=8)
    sweep = {"datasets": [str(pairs)], "encoders": [*encoders], "solvers": SOLVERS}
    planned = plan(parse_config({"results": str(folder), "encoders": encoders, "sweeps": [sweep]}))
    for cell in planned.cells:
        planned.store.get(cell.stage)
    write_run(planned)
    return planned.folder / "report.html"


def opening(report: Path) -> Result:
    """From the address to the painted page, examples included, in a browser that has just started."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        seconds, _ = timed(lambda: (page.goto(report.as_uri()), page.evaluate(_PAINTED)))
        systems = page.locator(".leaderboard:visible tbody tr").count()
        assert systems == ENCODERS * len(SOLVERS)
        assert page.locator("article").count()
    work = f"Open the report of {systems} systems on four candidate sets"
    return Result(work, seconds, "limit", LIMIT, 1, f"{report.stat().st_size / 1e6:.1f} MB")


def run() -> list[Result]:
    with TemporaryDirectory() as folder:
        return [opening(write_report(Path(folder)))]
