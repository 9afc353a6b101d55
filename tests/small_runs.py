"""Runs that are built in this process. Their folders have no report, which takes longer than all the rest."""

import os
from unittest.mock import patch

import numpy as np

from analogon.config.schema import parse_config
from analogon.sweep.plan import plan
from analogon.sweep.runs import write_run


def write_inputs(folder):
    """pairs.tsv has three relations of words. The vectors in good.txt follow them better than those in poor.txt."""
    rng, pairs = np.random.default_rng(0), [(r, f"a{r}x{i}", f"b{r}x{i}") for r in range(3) for i in range(7)]
    (folder / "pairs.tsv").write_text("relation\ta\tb\n" + "".join(f"r{r}\t{a}\t{b}\n" for r, a, b in pairs))
    for name, noise in (("good", 0.4), ("poor", 0.9)):
        offsets, lines = rng.normal(size=(3, 6)), []
        for r, a, b in pairs:
            first = rng.normal(size=6)
            for word, vector in ((a, first), (b, first + offsets[r] + noise * rng.normal(size=6))):
                lines.append(f"{word} {' '.join(map(str, vector))}\n")
        (folder / f"{name}.txt").write_text("".join(lines))


def planned(name, encoder="good.txt", top=frozendict(), **sweep):
    """In the working folder. The encoder is called E."""
    plain = {"datasets": ["pairs.tsv"], "encoders": ["E"], "candidates": ["neither"], "pcs": False}
    sweep = plain | {"no_model": False} | sweep
    encoders = {"E": {"model": str(encoder)}}
    return plan(parse_config({"name": name, "encoders": encoders, "sweeps": [sweep], **top}))


def finished(run):
    for cell in run.cells:
        run.store.get(cell.stage)
    with patch("analogon.sweep.runs.page", return_value=""), patch("analogon.report.drawing.Figure.save"):
        write_run(run)
    for lock in run.store.results.rglob("*.lock"):
        os.utime(lock, (0, 0))
    return run
