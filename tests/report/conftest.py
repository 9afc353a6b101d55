import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from conftest import missing

from analogon.config.schema import parse_config
from analogon.report.results import Results
from analogon.sweep.plan import plan
from analogon.sweep.runs import write_run

MARKUP = "</script><img src=x onerror=alert(1)>"
RELATIONS = {"past": "ed", MARKUP: "s", "=1+1 & 50% _x_ \x1b[2J 日本": "ing", "__proto__": "er"}
ENCODER = "{{7*7}} <b>$\\é</b> '\")"

GENERATOR = """
import random

class Sometimes:
    def generate(self, premises, seed):
        chance = random.Random(seed)
        return [c + " " + b.split()[-1] if chance.random() < 0.7 else MARKUP for _, b, c in premises]
"""


@dataclass
class Run:
    folder: Path
    results: Results
    markup: str = MARKUP
    encoder: str = ENCODER


@pytest.fixture(scope="session")
def finish():
    """Builds a config's cells in this process, less those that `fails` picks, and writes the run's folder."""

    def run(folder, config, fails=lambda labels: False):
        planned = plan(parse_config({"results": str(folder / "results"), **config}))
        for cell in planned.cells:
            if not fails(cell.labels):
                planned.store.get(cell.stage)
        return Run(planned.folder, write_run(planned, allow_holes=True))

    return run


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, finish):
    """A run with every kind of cell, seeds and a hole, whose names and texts are markup of many kinds."""
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    pairs = [
        {
            "relation": name,
            "category": "<i>" * (r % 2) + "x",
            "a": (a := f"<!--{r} w{r}.{i}"),
            "b": f"{a} {ending}",
        }
        for r, (name, ending) in enumerate(RELATIONS.items())
        for i in range(8)
    ]
    (folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    words = sorted({word for pair in pairs for word in pair["b"].split()})
    for name, width in (("wide", 48), ("narrow", 3)):
        lines = [f"{word} {' '.join(map(str, rng.normal(size=width)))}\n" for word in words]
        (folder / f"{name}.txt").write_text("".join(lines))
    (folder / "sometimes.py").write_text(f"MARKUP = {MARKUP!r}\n{GENERATOR}")
    config = {
        "datasets": {"my <set>": str(folder / "pairs.jsonl")},
        "encoders": {
            ENCODER: {"model": str(folder / "wide.txt")},
            "narrow": {"model": str(folder / "narrow.txt")},
        },
        "generators": {"[sometimes]": {"model": "sometimes:Sometimes"}},
        "sweeps": [
            {
                "datasets": ["my <set>"],
                "encoders": [ENCODER, "narrow"],
                "solvers": ["3cosadd", "nearest-c", "adaptive", "3cosmul"],
                "candidates": ["neither", "both"],
            },
            {"datasets": ["my <set>"], "generators": ["[sometimes]"], "seeds": [0, 1], "sample": 100},
        ],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return finish(folder, config, lambda labels: labels.get("solver") == "3cosmul")


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or missing(f"the program {name}")
