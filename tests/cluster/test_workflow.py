"""What Snakemake does and does not run again."""

import os
import shutil
import sys
from collections import Counter
from copy import deepcopy

import pyarrow.parquet as pq
import pytest
from workflows import ROOT, snakemake

import analogon
from analogon.config.schema import parse_config
from analogon.sweep.plan import plan


def sweep(dataset, encoder, **more):
    block = {"datasets": [str(dataset)], "encoders": [str(encoder)], "candidates": ["neither", "both"]}
    return {"name": "mine", "results": "my results", "sweeps": [block | {"no_model": False} | more]}


def rows(folder):
    return pq.read_table(folder / "my results/runs/mine/retrieval.parquet").to_pylist()


def built(folder):
    manifests = folder.glob("my results/store/*/*/manifest.json")
    return {(*path.parts[-3:-1], path.stat().st_mtime_ns) for path in manifests}


def made(folder, before=frozenset()):
    return Counter(stage for stage, _, _ in built(folder) - before)


def test_a_finished_sweep_reruns_only_what_a_change_reaches(tmp_path, pair_folder, vector_file):
    config = sweep(pair_folder, vector_file)
    assert snakemake(tmp_path, config)[0] == {"rank": 1, "tables": 1}
    assert made(tmp_path) == {
        "data": 1,
        "vectors": 1,
        "distractors": 1,
        "embed": 2,
        "rank": 2,
        "cell": 2,
        "pcs": 1,
    }
    first = rows(tmp_path)
    direct = analogon.retrieve(pair_folder, vector_file, candidates=["neither", "both"]).to_pylist()
    relative = {"dataset": pair_folder.name, "encoder": vector_file.name}  # a run holds no path of its maker
    assert sorted(map(str, first)) == sorted(str(row | relative) for row in direct)

    assert snakemake(tmp_path, config)[0] == {}

    more = deepcopy(config)
    more["sweeps"][0]["solvers"] = ["3cosadd", "3cosmul"]
    before = built(tmp_path)
    assert snakemake(tmp_path, more)[0] == {"rank": 1, "tables": 1}
    assert made(tmp_path, before) == {"rank": 2, "cell": 2}
    assert {row["solver"] for row in rows(tmp_path)} == {"3cosadd", "3cosmul"}

    assert snakemake(tmp_path, config)[0] == {"tables": 1}
    assert rows(tmp_path) == first

    before = built(tmp_path)
    wider = sweep(pair_folder, vector_file, candidates=["neither", "premises", "both"])
    assert snakemake(tmp_path, wider)[0] == {"rank": 1, "tables": 1}
    assert [name.partition("-")[0] for _, name, _ in built(tmp_path) - before] == ["premises"]
    snakemake(tmp_path, config)

    # A reinstall: the workflow and the interpreter are at new paths, with new times.
    moved = tmp_path / "reinstalled"
    for name in ("workflow", "envs"):
        shutil.copytree(ROOT / name, moved / name, copy_function=shutil.copy)
    shutil.copy(ROOT / "Snakefile", moved)
    (tmp_path / "new-venv").symlink_to(sys.prefix)
    assert snakemake(tmp_path, config, root=moved, python=tmp_path / "new-venv/bin/python")[0] == {}

    (matrix,) = (tmp_path / "my results/store/embed").glob("*distractors*/vectors.npy")
    whole = matrix.read_bytes()
    matrix.write_bytes(whole[:200])
    (cut,) = (tmp_path / "my results/store/cell").glob("neither-3cosadd*/rows.parquet")
    cut.write_bytes(b"")
    other = sweep(pair_folder, vector_file, solvers=["3cosadd", "nearest-c"])
    before = built(tmp_path)
    snakemake(tmp_path, other)
    assert made(tmp_path, before) == {"embed": 1, "rank": 2, "cell": 3}
    assert matrix.read_bytes() == whole

    # The edit keeps the file's size and time.
    edited = pair_folder / "sees.tsv"
    before = edited.stat()
    edited.write_text(edited.read_text().replace("the cat saw", "the dog saw"))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    before = built(tmp_path)
    snakemake(tmp_path, config)
    assert made(tmp_path, before) == {"data": 1, "distractors": 1, "embed": 2, "rank": 2, "cell": 2, "pcs": 1}


def test_new_weights_in_a_model_folder_are_embedded_again(tmp_path, pair_folder, save_bert):
    config = sweep(pair_folder, save_bert(tmp_path / "model"), candidates=["neither"], pcs=False)
    snakemake(tmp_path, config)
    save_bert(tmp_path / "model", seed=1)
    planned = plan(parse_config(config | {"results": str(tmp_path / "my results")}))
    left = [stage.folder for stage in planned.stages.values() if not planned.store.find(stage)]
    assert left == ["embed", "rank", "cell"]
    assert snakemake(tmp_path, config, "--dry-run")[0] == {"rank": 1, "tables": 1}


def test_one_failed_cell_leaves_a_marked_hole_and_a_failing_status(tmp_path, pair_folder, vector_file):
    (tmp_path / "mine.py").write_text(
        "import os\ndef broken():\n    return lambda a, b, c: c * float('nan')\n"
        "def killed():\n    os.kill(os.getpid(), 9)\n"
    )
    solvers = ["mine:broken", "mine:killed", "3cosadd"]
    config = sweep(pair_folder, vector_file, solvers=solvers, candidates=["neither"], pcs=False)
    _, printed = snakemake(tmp_path, config, "--keep-going", succeeds=False)
    assert "The solver returned NaN" in printed
    assert "It was stopped" in printed
    assert "2 of 3 cells did not finish" in printed
    table = (tmp_path / "my results/runs/mine/table2-overall.md").read_text()
    assert "| 3cosadd | 1.0000 |" in table
    assert "| mine:broken | failed |" in table


def test_a_cell_outlives_a_failure_that_only_its_neighbour_waits_for(tmp_path, pair_folder, vector_file):
    (tmp_path / "own.txt").write_bytes(b"\n")
    config = sweep(pair_folder, vector_file, pcs=False) | {"distractors": {"file": "own.txt"}}
    _, printed = snakemake(tmp_path, config, "--keep-going", succeeds=False)
    assert "1 of 2 cells did not finish" in printed
    assert {row["candidates"] for row in rows(tmp_path)} == {"neither"}


def test_a_cell_that_crashes_is_told_and_spares_the_next_in_its_job(tmp_path, pair_folder, vector_file):
    config = sweep(pair_folder, vector_file, candidates=["both", "neither"], pcs=False)
    snakemake(tmp_path, config)
    (ranks,) = tmp_path.glob("my results/store/rank/*distractors*/ranks.parquet")
    ranks.write_bytes(bytes(ranks.stat().st_size))
    shutil.rmtree(tmp_path / "my results/store/cell")
    _, printed = snakemake(tmp_path, config, "--keep-going", succeeds=False)
    assert "Error in cell/both-" in printed
    assert {row["candidates"] for row in rows(tmp_path)} == {"neither"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"solvers": ["3cosad"]}, "Did you mean '3cosadd'"),
        ({"encoders": ["nobody/no-such-model"]}, "Unknown model"),
    ],
)
def test_a_bad_config_starts_no_job(tmp_path, pair_folder, vector_file, change, message):
    jobs, printed = snakemake(tmp_path, sweep(pair_folder, vector_file, **change), succeeds=False)
    assert jobs == {}
    assert message in printed
    assert "Traceback" not in printed
