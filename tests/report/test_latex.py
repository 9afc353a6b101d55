"""Every table fits a plain article, and loses nothing by it."""

import random
import re
import subprocess
from collections import Counter
from itertools import product

import numpy as np
import pytest
import yaml
from relabelling import relabelled
from workflows import ROOT

from analogon.config.schema import parse_config
from analogon.data.named import read_named
from analogon.report.contents import report_of
from analogon.report.formats import cell_text, latex
from analogon.report.tables import Table, paper_tables
from analogon.sweep.plan import plan
from analogon.sweep.runs import collect
from analogon.tasks.consistency import Consistency
from analogon.tasks.generation import Generation
from analogon.tasks.retrieval import Retrieval


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    """One cell of each task. Digits have one width, so other scores would take the same room."""
    folder, rng = tmp_path_factory.mktemp("starter"), np.random.default_rng(0)
    words = {word for text in read_named("starter").texts for word in text.split()}
    (folder / "v.txt").write_text(
        "".join(f"{w} {' '.join(map(str, rng.normal(size=4)))}\n" for w in sorted(words))
    )
    sweep = {"datasets": ["starter"], "encoders": [str(folder / "v.txt")], "candidates": ["neither"]}
    sweep |= {"generators": ["copy-c"], "sample": 60}
    planned = plan(parse_config({"results": str(folder), "sweeps": [sweep]}))
    for cell in planned.cells:
        planned.store.get(cell.stage)
    return collect(planned)


@pytest.fixture
def fits(tmp_path, program):
    def check(tables, size="10pt"):
        (tmp_path / "tables.tex").write_text("\n\\clearpage\n".join(map(latex, tables)))
        preamble = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs,longtable}}"
        (tmp_path / "main.tex").write_text(preamble + r"\begin{document}\input{tables}\end{document}")
        for _ in range(2):  # a longtable has its final widths the second time
            log = subprocess.check_output(
                [program("pdflatex"), "-halt-on-error", "main"], cwd=tmp_path, input=b""
            )
            assert re.findall(rb"Overfull.*|Float too large.*", log) == []
        text = subprocess.check_output(
            [program("pdftotext"), "-raw", "main.pdf", "-"], cwd=tmp_path, text=True
        )
        scores = " ".join(cell_text(row, name) for t in tables for row in t.rows for name in t.scores)
        assert Counter(re.findall(r"\d\.\d{4}", text)) == Counter(re.findall(r"\d\.\d{4}", scores))

    return check


def tables_of(results):
    return [*paper_tables(results), *report_of(results).tables]


def test_the_default_runs_tables_fit(starter, fits):
    default = plan(parse_config(yaml.safe_load((ROOT / "config/config.yaml").read_text())))
    tables = tables_of(relabelled(starter, [(cell.task, cell.labels) for cell in default.cells]))
    assert len(tables) == 12
    fits(tables)


def test_a_wide_sweeps_tables_fit(starter, fits):
    sets = ["starter", ".../a_folder/MY_OWN_ANALOGIES_WITH_A_LONG_NAME.final.tsv"]
    models = ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "W" * 40]
    wanted = []
    for dataset, model, seed in product(sets, models, (0, 1)):
        labels = {
            "dataset": dataset,
            "options": "case=fold, max_vocab=3000000, oov=miss" * (dataset in sets[1:]),
        }
        labels["seed"] = seed
        wanted += [(Generation, labels | {"generator": model}), (Consistency, labels | {"encoder": model})]
        wanted += [
            (Retrieval, labels | {"encoder": model, "solver": "adaptive-heldout", "candidates": name})
            for name in ("neither", "distractors", "premises", "both")
        ]
    fits(tables_of(relabelled(starter, wanted)))


@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_tables_of_any_shape_fit(fits, size):
    rng = random.Random(size)

    def name(longest):
        letters = rng.choice(["abcdefghijklmnopqrstuvwxyz_-/ ", "MW@%m", "0123456789.", "Aw†&#é=+(~<"])
        return "".join(rng.choices(letters, k=rng.randint(1, longest))).replace(".", ".x")

    tables = []
    for _ in range(20):
        labels = rng.sample(["dataset", "options", "encoder", "solver", "group"], rng.randint(1, 5))
        scores = list({name(24): None for _ in range(rng.randint(1, 12))})
        longest, spread = rng.choice([6, 20, 70]), rng.choice([None, 0.1])
        rows = [
            {label: name(longest) for label in labels}
            | {key: value for s in scores for key, value in ((s, rng.random()), (f"{s}_sd", spread))}
            for _ in range(rng.choice([1, 3, 12, 38]))
        ]
        notes = tuple(name(300) for _ in range(rng.choice([0, 2, 9])))
        tables.append(Table("t", "Title", tuple(labels), tuple(scores), rows, notes))
    fits(tables, size)
