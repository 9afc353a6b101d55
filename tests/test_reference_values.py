"""Scores on public data, against an independent float64 implementation and against gensim."""

from types import SimpleNamespace

import numpy as np
import pytest
from workflows import snakemake

import analogon

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def shared_results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(autouse=True)
def own_results(shared_results, monkeypatch):
    monkeypatch.setenv("ANALOGON_RESULTS", str(shared_results))


@pytest.fixture(scope="module")
def word2vec(nltk_path):
    return nltk_path("models/word2vec_sample/pruned.word2vec.txt")


@pytest.fixture(scope="module")
def keyed_vectors(word2vec, gensim, tmp_path_factory):
    """The words and the matrix of gensim's KeyedVectors, and the file in which it keeps them."""
    file = tmp_path_factory.mktemp("gensim") / "keyed"
    program = """
        vectors = KeyedVectors.load_word2vec_format(given["source"])
        vectors.save(given["file"], separately=["vectors"])
        found = vectors.index_to_key
    """
    words = gensim(program, source=word2vec, file=file)
    return SimpleNamespace(index_to_key=words, vectors=np.load(f"{file}.vectors.npy"), file=file)


def overall(rows):
    return [row for row in rows if row["level"] == "overall"]


def test_minilm_on_sats(public_data, command):
    options = ["--solver=3cosadd", "--solver=3cosmul", "--candidates=neither", "--candidates=premises"]
    rows = overall(command("retrieve", "sats", "--encoder", MINILM, *options, "--json"))
    assert [row["top1"] for row in rows] == pytest.approx([0.7704, 0.0747, 0.7652, 0.1945], abs=0.002)
    assert {row["n"] for row in rows} == {39_200}
    assert [row["wrong_pair"] for row in rows[:2]] == pytest.approx([0.685, 0.007], abs=0.02)
    assert [row["blind_ceiling"] for row in rows] == pytest.approx([1] * 4, abs=0.002)
    calibrated = analogon.retrieve("sats", MINILM, "calibrated", ["neither", "premises"])
    assert calibrated["wrong_pair"].to_pylist()[:2] == pytest.approx([0.605, 0.087], abs=0.02)
    assert [row["ceiling"] for row in rows[:2]] == [(39_200 - 313) / 39_200, 1]

    rows = command("pcs", "sats", "--encoder", MINILM, "--json")
    found = {row["group"]: row["pcs"] for row in rows if row["level"] == "category"}
    expected = {"encyclopedic": 0.763, "lexical": 0.784, "semantic": 0.601, "syntactic": 0.767}
    assert found == pytest.approx(expected, abs=0.01)


def test_copying_c_gives_the_papers_baseline_row(public_data, nltk_path, command):
    nltk_path("corpora/wordnet")
    (row,) = overall(command("generate", "sats", "--generator", "copy-c", "--split", "all", "--json"))
    assert [row["wer"], row["meteor"], row["bleu"]] == pytest.approx([0.8614, 0.5376, 0.2338], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "correct", "n"),
    [
        ("--case exact", 8528, 11_175),
        ("", 7394, 11_312),
        ("--case exact --oov miss", 8528, 19_544),
        ("--case exact --solver 3cosmul", 8739, 11_175),
        ("--case exact --solver adaptive", 8700, 11_175),
        ("--case exact --solver adaptive --scale 3", 8993, 11_175),
        ("--case exact --solver adaptive-heldout", 8613, 11_175),
        ("--case exact --solver adaptive-heldout --scale 3", 8741, 11_175),
    ],
)
def test_google_questions(public_data, word2vec, command, options, correct, n):
    (row,) = overall(command("retrieve", "google", "--encoder", word2vec, *options.split(), "--json"))
    assert row["correct"] == pytest.approx(correct, abs=5)
    assert (row["n"], row["skipped"]) == (n, 19_544 - n)


def test_the_adaptive_preset_gives_the_same_table(public_data, word2vec, shared_results, tmp_path):
    import pyarrow.parquet as pq
    import yaml
    from workflows import ROOT

    config = yaml.safe_load((ROOT / "config/adaptive.yaml").read_text()) | {"results": str(shared_results)}
    config["encoders"]["word2vec"]["model"] = str(word2vec)
    snakemake(tmp_path, config)
    *rows, baseline = overall(pq.read_table(shared_results / "runs/adaptive/retrieval.parquet").to_pylist())
    assert (baseline["encoder"], baseline["n"], baseline["pool_size"]) == ("ngrams", 11_175, 43_981)
    assert [row["correct"] for row in rows] == pytest.approx([8528, 8739, 8700, 8613, 8993, 8741], abs=5)
    assert "| adaptive† |" in (shared_results / "runs/adaptive/table2-category.md").read_text()


@pytest.mark.parametrize("case", ["exact", "fold"])
@pytest.mark.parametrize("cap", [300_000, 25_000])
def test_each_section_equals_gensim(public_data, gensim, keyed_vectors, tmp_path, case, cap):
    # Every twelfth question: gensim takes a minute for all of them.
    lines = (public_data / "google/questions-words.txt").read_text().splitlines()
    questions = tmp_path / "questions.txt"
    questions.write_text("\n".join(line for i, line in enumerate(lines) if line[0] == ":" or i % 12 == 0))
    before = keyed_vectors.vectors.copy()
    rows = analogon.retrieve(questions, keyed_vectors, case=case, max_vocab=cap).to_pylist()
    assert np.array_equal(keyed_vectors.vectors, before)

    sections = gensim(
        'found = KeyedVectors.load(given.pop("file")).evaluate_word_analogies(**given)[1]',
        file=keyed_vectors.file,
        analogies=questions,
        restrict_vocab=cap,
        case_insensitive=case == "fold",
    )
    expected = {
        s["section"]: (len(s["correct"]), len(s["correct"]) + len(s["incorrect"])) for s in sections[:-1]
    }
    assert {
        row["group"]: (row["correct"], row["n"]) for row in rows if row["level"] == "relation"
    } == expected
    assert rows[0]["correct"] > 30


def test_summed_word_vectors_never_beat_a_swap_of_the_answer(public_data, word2vec, shared_results):
    import pyarrow.parquet as pq

    table = analogon.retrieve("sats", word2vec, candidates=["premises", "both"], per_analogy=True)
    (made,) = (
        pq.read_table(path).to_pylist() for path in shared_results.glob("store/distractors/sats*/*.parquet")
    )
    bags = {tuple(sorted(each["text"].split())) for each in made if each["kind"] == "swap"}
    hits = {"premises": 0, "both": 0}
    for row in table.select(["candidates", "d", "rank"]).to_pylist():
        hits[row["candidates"]] += row["rank"] == 1 and tuple(sorted(row["d"].split())) in bags
    assert hits["premises"] > 1000
    assert hits["both"] == 0
