import json
import os
import subprocess
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

from analogon.models.hub import cap_timeouts

cap_timeouts()  # for the tests that fetch a model through its own library

NOUNS = [("cat", "ball"), ("dog", "bone"), ("bird", "worm"), ("child", "kite"), ("cook", "pan")]
WORDS = [
    "the",
    "a",
    "sees",
    "saw",
    "likes",
    "liked",
    "finds",
    "found",
    *(word for pair in NOUNS for word in pair),
]


def missing(what):
    """Outside data is optional for users, and required in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("ANALOGON_DATA")
    if not folder or not (Path(folder) / "sats").is_dir():
        missing("the public analogy sets in ANALOGON_DATA")
    return Path(folder)


@pytest.fixture(scope="session")
def nltk_path():
    import nltk

    def find(resource):
        try:
            return Path(str(nltk.data.find(resource)))
        except LookupError:
            missing(f"NLTK's {resource}")

    return find


@pytest.fixture(scope="session")
def gensim():
    """Runs a program in gensim's own environment. It has `KeyedVectors` and `given`, and sets `found`."""
    python = Path(__file__).parents[1] / ".gensim/bin/python"
    if not python.exists():
        missing("gensim's environment (make .gensim)")

    def run(program, **given):
        start = "import json, sys; from gensim.models import KeyedVectors; given = json.load(sys.stdin)"
        whole = f"{start}\nfound = None\n{dedent(program)}\nprint(json.dumps(found))"
        printed = subprocess.check_output(
            [python, "-I", "-c", whole], input=json.dumps(given, default=str), text=True
        )
        return json.loads(printed)

    return run


@pytest.fixture(autouse=True)
def own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("ANALOGON_RESULTS", str(tmp_path / "results"))


@pytest.fixture
def pair_folder(tmp_path):
    """Three small relations of sentences, one in each split."""
    folder = tmp_path / "my pairs"
    folder.mkdir()
    for verb, other in (("sees", "saw"), ("likes", "liked"), ("finds", "found")):
        lines = [f"the {noun} {verb} a {thing}\tthe {noun} {other} a {thing}\n" for noun, thing in NOUNS]
        (folder / f"{verb}.tsv").write_text("".join(lines))
    (folder / "relations.tsv").write_text(
        "file\tcategory\tsplit\nsees.tsv\tTense\ttest\nlikes.tsv\tTense\ttrain\nfinds.tsv\tTense\tvalidation\n"
    )
    return folder


@pytest.fixture
def vector_file(tmp_path):
    """Random vectors for the words of `pair_folder`."""
    rng = np.random.default_rng(0)
    path = tmp_path / "it's vectors.txt"
    path.write_text("".join(f"{word} {' '.join(map(str, rng.normal(size=24)))}\n" for word in WORDS))
    return path


@pytest.fixture
def save_bert():
    """Saves a tiny random BERT that knows the words of `pair_folder`."""

    def save(folder, seed=0, positions=16):
        import torch
        from transformers import BertConfig, BertModel, BertTokenizer

        vocabulary = {
            word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])
        }
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        torch.manual_seed(seed)
        config = BertConfig(vocab_size=len(vocabulary), max_position_embeddings=positions, **sizes)
        BertModel(config).save_pretrained(folder)
        BertTokenizer(vocab=vocabulary).save_pretrained(folder)
        return folder

    return save


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `analogon ...` in this process. With --json it returns the rows, else what was printed."""

    def run(*arguments):
        from analogon.cli import main

        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["analogon", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        if stop.value.code:
            raise stop.value
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run


@pytest.fixture
def three_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)
