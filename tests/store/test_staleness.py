"""Each thing that can change a result has it made again, and nothing else does."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from workflows import ROOT, snakemake

import analogon
from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.imports import PACKAGE
from analogon.store.migrations import still_holds
from analogon.store.stage import code_version
from analogon.store.store import Store
from analogon.store.stored import Stored
from analogon.sweep.plan import plan

ENCODER = """
class Encoder:
    def __init__(self, **options):
        self.options = options

    def encode(self, texts):
        with open("calls", "a") as calls:
            print(len(texts), file=calls)
        return [[len(text), sum(map(ord, text)) % 7 + 1] + [1] * ({}) for text in texts]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into the working folder. All get one time, which is all that bytecode is checked by."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
            os.utime(name, (1e9, 1e9))

    return write


def vectors(dataset, model="mine:Encoder", **options):
    """Those that a new plan finds or makes in the working folder's store."""
    sweep = {"datasets": [str(dataset)], "encoders": ["e"], "solvers": []}
    (cell,) = plan(
        parse_config({"encoders": {"e": {"model": model, "options": options}}, "sweeps": [sweep]})
    ).cells
    return Store(Path("results")).get(cell.stage.inputs["items"])


def width(*arguments, **options):
    return vectors(*arguments, **options).facts["width"] - 2


def calls():
    return list(map(int, Path("calls").read_text().split()))


@pytest.mark.parametrize(
    ("files", "changed", "options"),
    [
        ({"mine.py": ENCODER.format("1")}, "mine.py", {}),
        ({"mine.py": "import size" + ENCODER.format("size.N"), "size.py": "N = 1"}, "size.py", {}),
        ({"mine.py": "from real import Encoder", "real.py": ENCODER.format("1")}, "real.py", {}),
        (
            {
                "mine/__init__.py": "from .parts.model import *",
                "mine/parts/model.py": "def n():\n from .. import size\n return size.N"
                + ENCODER.format("n()"),
                "mine/size.py": "N = 1",
            },
            "mine/size.py",
            {},
        ),
        (
            {
                "mine.py": "import sys; sys.path.append('lib'); size = __import__('far')"
                + ENCODER.format("size.N"),
                "lib/far.py": "N = 1",
            },
            "lib/far.py",
            {},
        ),
        ({"mine.py": ENCODER.format("eval(open('n.txt').read())"), "n.txt": "(1)"}, "n.txt", {}),
        (
            {
                "mine.py": "import subprocess"
                + ENCODER.format("eval(subprocess.check_output(self.options['x'][0]['y']))"),
                "n.txt": "(1)",
            },
            "n.txt",
            {"x": [{"y": ["cat", "n.txt"]}]},
        ),
        (
            {
                "mine.py": "import pyarrow" + ENCODER.format("eval(pyarrow.OSFile('n' + '.txt').read())"),
                "n.txt": "(1)",
            },
            "n.txt",
            {},
        ),
        ({"mine.py": ENCODER.format("eval(open('n.txt', 'r+').read())"), "n.txt": "(1)"}, "n.txt", {}),
        ({"mine.py": ENCODER.format("eval(open('results/n').read())"), "results/n": "(1)"}, "results/n", {}),
    ],
    ids=[
        *("module", "import", "re-export", "package", "import by path", "file that it opens", "deep option"),
        *("file that compiled code opens", "file opened for update", "file beside the store"),
    ],
)
def test_a_factory_is_run_again_when_what_it_uses_changes(
    project, pair_folder, files, changed, options, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    project(files)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "."], check=True)
    assert [width(pair_folder, **options), width(pair_folder, **options), len(calls())] == [1, 1, 1]
    project({changed: files[changed].replace("(1)", "(2)").replace("N = 1", "N = 2")})
    assert [width(pair_folder, **options), width(pair_folder, **options), len(calls())] == [2, 2, 2]
    project(files)
    assert [width(pair_folder, **options), len(calls())] == [1, 2]


def test_a_factory_follows_the_installed_library_that_it_imports(project, pair_folder, monkeypatch):
    def install(n):
        info = "site-packages/sized-1.dist-info"
        project({f"{info}/METADATA": "Name: sized\nVersion: 1", f"{info}/RECORD": f"sized.py,sha256={n},5"})
        project({"site-packages/sized.py": f"N = {n}" + "\n" * n})
        for name in ("sized", "mine"):  # as in a new process
            sys.modules.pop(name, None)

    project({"mine.py": "import sized" + ENCODER.format("sized.N")})
    install(1)
    monkeypatch.syspath_prepend("site-packages")
    assert [width(pair_folder), width(pair_folder), len(calls())] == [1, 1, 1]
    install(2)
    assert width(pair_folder) == 2


def test_a_name_that_python_has_taken_is_refused(project, pair_folder):
    project({"json.py": ENCODER.format(1)})
    with pytest.raises(AnalogonError, match="another module called 'json'"):
        width(pair_folder, "json:Encoder")


@pytest.mark.parametrize(
    "count",
    [
        "1 + os.path.exists('extra/b.txt')",
        "1 + pathlib.Path('extra', 'b.txt').is_file()",
        "len(glob.glob('extra/*.txt'))",
    ],
)
def test_a_factory_is_run_again_when_a_file_comes_or_goes(project, pair_folder, count):
    project({"mine.py": "import glob, os, pathlib" + ENCODER.format(count), "extra/a.txt": ""})
    assert [width(pair_folder), width(pair_folder), len(calls())] == [1, 1, 1]
    project({"extra/b.txt": ""})
    assert [width(pair_folder), width(pair_folder), len(calls())] == [2, 2, 2]
    Path("extra/b.txt").unlink()
    assert width(pair_folder) == 1


@pytest.mark.parametrize("writes", ["open('logs/log', 'a').write('.')", "os.system('echo >> logs/log') + 1"])
def test_a_log_that_an_option_names_is_no_input(project, pair_folder, writes):
    project({"mine.py": "import os" + ENCODER.format(f"bool({writes})"), "logs/log": ""})
    assert [width(pair_folder, log={"to": "logs"}) for _ in range(2)] + [len(calls())] == [1, 1, 1]


@pytest.mark.parametrize("options", [{}, {"deep": ["n.txt"]}])
def test_a_signature_follows_the_files_of_a_factory(project, pair_folder, options):
    signatures = []
    for text in ("1", "2", "1"):
        project({"mine.py": ENCODER.format("int(open('n.txt').read())"), "n.txt": text})
        signatures.append(vectors(pair_folder, **options).signature)
    assert signatures[0] == signatures[2] != signatures[1]


def test_a_module_that_was_edited_after_its_import_is_read_again(project, pair_folder, monkeypatch):
    project({"early.py": ENCODER.format(1)})
    monkeypatch.syspath_prepend(".")
    imported = importlib.import_module("early")
    assert (width(pair_folder, "early:Encoder"), sys.modules["early"]) == (1, imported)
    project({"early.py": ENCODER.format(2)})
    assert width(pair_folder, "early:Encoder") == 2


def test_options_that_a_factory_does_not_take_are_named(project, pair_folder):
    project({"mine.py": "def make(size=1): ..."})
    with pytest.raises(AnalogonError, match="unexpected keyword argument 'sise'"):
        width(pair_folder, "mine:make", sise=2)


def test_a_model_encodes_only_new_texts_and_a_factory_all(project, pair_folder):
    project({"mine.py": ENCODER.format(1)})
    bert = str(ROOT / "tests/stores/format-1/bert")
    vectors(pair_folder), vectors(pair_folder, bert)
    with (pair_folder / "sees.tsv").open("a") as file:
        file.write("the cat sees a pan\tthe cat saw a pan\n")
    assert [vectors(pair_folder, model).facts["encoded"] for model in ("mine:Encoder", bert)] == [32, 2]
    mixed = np.load(vectors(pair_folder, bert).path / "vectors.npy")
    shutil.rmtree("results")
    np.testing.assert_allclose(np.load(vectors(pair_folder, bert).path / "vectors.npy"), mixed, atol=1e-6)


def test_a_linked_folder_is_read_and_followed(tmp_path):
    for name in ("set", "far"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.tsv").write_text("cat\tcats\ndog\tdogs\n")
    (tmp_path / "set/more").symlink_to(tmp_path / "far")
    (tmp_path / "far/back").symlink_to(tmp_path / "set")
    assert analogon.check(tmp_path / "set")["n"][0].as_py() == 4
    (tmp_path / "far/far.tsv").write_text("cat\tcats\ndog\tdogs\nhen\thens\n")
    assert analogon.check(tmp_path / "set")["n"][0].as_py() == 8


@pytest.mark.parametrize(
    ("file", "stage"),
    [
        ("data/delimited.py", "data"),
        ("data/public.tsv", "data"),
        ("encoders/vector_files.py", "vectors"),
        ("encoders/static.py", "embed"),
        ("data/distractors.py", "distractors"),
        ("solvers/calibrated.py", "rank"),
        ("models/abelian.py", "rank"),
        ("evaluation/retrieval/consistency.py", "pcs"),
        ("solvers/bags.py", "cell"),
        ("evaluation/text/words.py", "score"),
        ("tasks/generation.py", "score"),
        ("tasks/retrieval.py", "cell"),
    ],
)
def test_a_cheap_stage_follows_all_that_it_imports(pair_folder, vector_file, monkeypatch, file, stage):
    def versions():
        code_version.cache_clear()
        sweep = {"datasets": [str(pair_folder)], "encoders": [str(vector_file)], "generators": ["copy-a"]}
        sweep["solvers"] = ["3cosadd", "reranked", "abelian"]
        stages = plan(parse_config({"sweeps": [sweep]})).stages.values()
        return {
            name: [s.recipe["version"] for s in stages if s.folder == name] for name in (stage, "generate")
        }

    before, read = versions(), Path.read_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path == PACKAGE / file))
        after = versions()
    code_version.cache_clear()
    assert after[stage] != before[stage]
    assert after["generate"] == before["generate"]


def table(file):
    rows = pq.read_table(file).to_pylist()
    return {
        (row.get("encoder") or row["generator"], row.get("solver"), row.get("candidates")): row
        for row in rows
        if row["level"] == "overall"
    }


def test_a_store_of_format_1_keeps_its_work_through_this_release_and_a_mended_reader(tmp_path, monkeypatch):
    folder, old = (
        shutil.copytree(ROOT / "tests/stores/format-1", tmp_path / "old"),
        ROOT / "tests/stores/format-1",
    )
    config, run = yaml.safe_load((old / "run.yaml").read_text()), folder / "results/runs/old"
    snakemake(folder, config)

    manifests = [json.loads(each.read_text()) for each in folder.glob("results/store/*/*/manifest.json")]
    made = [each for each in manifests if each["format"] > 1 and each["identity"] and each["sizes"]]
    made = [each for each in made if not each["name"].startswith("embed/ngrams")]  # the baseline is new
    assert sorted(each["name"].partition("/")[0] for each in made) == ["embed"] * 4 + ["generate"] * 2 + [
        "train_solver"
    ]
    assert all(each["facts"].get("origin") or each["facts"]["encoded"] == 0 for each in made)
    assert (folder / "calls").read_text() == "write\n"  # loaded, to learn which files it reads
    for name, score in (("retrieval", "mrr"), ("generation", "wer")):
        before, after = table(old / f"{name}.parquet"), table(run / f"{name}.parquet")
        same = [key for key in before if key[2] != "both"]
        assert [after[key][score] for key in same] == pytest.approx([before[key][score] for key in same])
        assert [after[key]["signature"] for key in same] == [before[key]["signature"] for key in same]
    # The stored vectors say nothing of unknown tokens, and the stored distractors hold a real text.
    rows = table(run / "retrieval.parquet")
    assert rows["bert", "3cosadd", "neither"]["coverage"] == 0.5
    counts = sorted(each["facts"]["texts"] for each in manifests if each["name"].startswith("distractors"))
    assert counts[0] < counts[1]
    assert rows["bert", "3cosadd", "both"]["pool_size"] == 20 + counts[0]

    edited = shutil.copytree(PACKAGE, tmp_path / "src/analogon")
    (edited / "data/read.py").write_text((edited / "data/read.py").read_text() + "# mended\n")
    monkeypatch.setenv("PYTHONPATH", str(edited.parent))
    jobs, _ = snakemake(folder, config, "--dry-run")
    assert jobs.keys() == {"rank", "score", "tables"}
    before = set(folder.glob("results/store/*/*/manifest.json"))
    snakemake(folder, config)
    assert {each.parts[-3] for each in set(folder.glob("results/store/*/*/manifest.json")) - before} == {
        "rank",
        "cell",
        "pcs",
        "score",
    }


@pytest.mark.parametrize("saved", ["before", "after"])
def test_format_1_vectors_serve_only_if_their_factorys_files_are_older(project, pair_folder, saved):
    source = ENCODER.replace("options = options", "n = int(open('n.txt').read())").format("self.n")
    project({"mine.py": source, "n.txt": "1"})
    stored = vectors(pair_folder)
    unwatched = {"format": 1, "version": "1", "identity": None, "watched": {}}
    (stored.path / "manifest.json").write_text(json.dumps(stored.manifest | unwatched))
    stored.path.rename(stored.path.with_name(stored.path.name[:-16] + "0" * 16))
    if saved == "after":
        project({"n.txt": "2"})
        os.utime("n.txt", (4e9, 4e9))
    assert [width(pair_folder), len(calls())] == ([2, 2] if saved == "after" else [1, 1])
    Path("n.txt").write_text("3")
    os.utime("n.txt", (4e9, 4e9))
    assert width(pair_folder) == 3


@pytest.mark.parametrize(("kind", "holds"), [("llama", True), ("bamba", False)])
def test_format_1_answers_of_a_model_that_it_misdecoded_do_not_serve(tmp_path, kind, holds):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    for version, expected in ((1, holds), (2, True)):
        manifest = {
            "format": version,
            "settings": {"kind": "prompted"},
            "files": {"model": [str(tmp_path), ""]},
        }
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        assert still_holds(Stored(tmp_path)) == expected


def test_the_runs_folder_is_that_of_this_config_wherever_it_lies(project, pair_folder, capfd):
    project({"build.py": ENCODER.format(1)})
    sweep = {"datasets": [str(pair_folder)], "encoders": ["build:Encoder"], "solvers": []}
    project({"run.yaml": yaml.safe_dump({"results": "o{x}", "sweeps": [sweep]})})
    assert analogon.run("run.yaml")["pcs"][0].as_py() > 0
    run = Path("o{x}/runs/default")
    report, rows = (run / "report.html").read_text(), (run / "pcs.csv").read_text()
    (run / "report.html").unlink()
    (run / "pcs.csv").write_text(rows.swapcase())
    analogon.run("run.yaml")
    assert ((run / "report.html").read_text(), (run / "pcs.csv").read_text()) == (report, rows)

    project({"build.py": ENCODER.format("1 / 0")})
    with pytest.raises(AnalogonError, match="did not finish"):
        analogon.run("run.yaml")
    assert "ZeroDivisionError" in capfd.readouterr().err
    assert not (run / "pcs.csv").exists()
    assert "1 of 1 cells did not finish" in (run / "report.html").read_text()
