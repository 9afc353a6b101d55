"""Only like is ranked with like, and what must be known stays with the score."""

import csv
import html

import numpy as np
import pytest
from workflows import ROOT

import analogon
from analogon.config.schema import parse_config
from analogon.data import fitted
from analogon.data.named import STARTER, read_named
from analogon.errors import AnalogonError
from analogon.sweep.plan import plan
from analogon.sweep.runs import write_run

FAULTS = ROOT / "tests/faults"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def overall(table):
    return [row for row in table.to_pylist() if row["level"] == "overall"]


def run(folder, *sweeps):
    """The run's folder, and a reader of its CSV files."""
    sweeps = [
        {name: [*map(str, v)] if name in ("datasets", "encoders") else v for name, v in each.items()}
        for each in sweeps
    ]
    planned = plan(parse_config({"results": str(folder / "results"), "sweeps": sweeps}))
    for cell in planned.cells:
        planned.store.get(cell.stage)
    write_run(planned)
    return planned.folder, lambda name: list(
        csv.DictReader((planned.folder / f"{name}.csv").read_text().splitlines(True))
    )


class Hashed:
    def encode(self, texts):
        return [np.random.default_rng(list(text.encode())).normal(size=8) for text in texts]


def test_word_vectors_beside_a_transformer_get_the_same_candidates(tmp_path, nltk_path, command):
    word2vec, pairs = nltk_path("models/word2vec_sample/pruned.word2vec.txt"), FAULTS / "mixed-pools/adv.csv"
    found = [
        *overall(analogon.retrieve(pairs, [word2vec, MINILM])),
        *overall(analogon.retrieve(pairs, word2vec)),
    ]
    found.append(command("retrieve", pairs, "--encoder", word2vec, "--vocabulary", "set", "--json")[0])
    expected = [(0.708, 32), (0.675, 32), (0.229, 43_981), (0.708, 32)]
    assert [(round(row["top1"], 3), row["pool_size"]) for row in found] == expected

    sweep = {"datasets": [pairs], "candidates": ["neither"], "no_model": False}
    _, read = run(tmp_path, sweep | {"encoders": [word2vec, MINILM]})
    assert [(round(float(gap["value"]), 3), gap["real"]) for gap in read("comparisons")] == [(0.033, "false")]
    folder, read = run(tmp_path, sweep | {"encoders": [word2vec]}, sweep | {"encoders": [MINILM]})
    assert not (folder / "comparisons.csv").exists()
    boards = [row["options"] for row in read("leaderboard-retrieval")]
    assert boards == ["32 candidates, case=exact", "43,981 candidates, case=fold"]
    assert "compare only within one pool" in (folder / "summary.txt").read_text()


def test_a_system_that_skipped_questions_leads_no_leaderboard_of_those_that_did_not(tmp_path):
    (tmp_path / "pairs.tsv").write_text("".join(f"a{i}\tb{i}\n" for i in range(40)))
    rng = np.random.default_rng(0)
    for name, pairs, noise in (("few.txt", 4, 0), ("all.txt", 40, 0.6)):
        first = rng.normal(size=(pairs, 9))
        vectors = {"a": first, "b": first + 1 + noise * rng.normal(size=first.shape)}
        lines = [
            f"{side}{i} {' '.join(map(str, row))}\n" for side in "ab" for i, row in enumerate(vectors[side])
        ]
        (tmp_path / name).write_text("".join(lines))
    sweep = {"datasets": [tmp_path / "pairs.tsv"], "encoders": [tmp_path / "few.txt", tmp_path / "all.txt"]}
    sweep |= {"candidates": ["neither"], "vocabulary": "set", "no_model": False}
    folder, read = run(tmp_path, sweep)
    whole, few = read("leaderboard-retrieval")
    assert float(few["top1"]) > float(whole["top1"])
    assert (whole["options"], few["options"]) == ("1,560 of 1,560 analogies", "12 of 1,560 analogies")
    assert "1,548 of 1,560 analogies have a term that the encoder cannot read" in few["notes"]
    assert not (folder / "comparisons.csv").exists()
    _, read = run(tmp_path, sweep | {"oov": "miss"})
    assert [("all.txt" in gap["system"], gap["n"]) for gap in read("comparisons")] == [(True, "1560")]


def test_samples_of_other_seeds_are_ranked_apart_each_beside_its_baseline(tmp_path):
    sweep = {"datasets": ["starter"], "sample": 12}
    _, read = run(
        tmp_path, sweep | {"generators": ["copy-a"]}, sweep | {"generators": ["copy-b"], "seeds": [1]}
    )
    found = sorted((row["options"][-1], row["generator"]) for row in read("leaderboard-generation"))
    assert found == [("0", "copy-a"), ("0", "copy-c"), ("1", "copy-b"), ("1", "copy-c")]


@pytest.mark.parametrize(("layer", "expected"), [(1, 0.797), (2, 0.718), (3, 0.729)])
def test_crowded_vectors_keep_their_differences(layer, expected):
    import torch
    from transformers import AutoModel, AutoTokenizer

    class FirstToken:
        @torch.inference_mode()
        def encode(self, texts):
            tokens = AutoTokenizer.from_pretrained(MINILM)(texts, padding=True, return_tensors="pt")
            return AutoModel.from_pretrained(MINILM)(**tokens, output_hidden_states=True).hidden_states[
                layer
            ][:, 0]

    (row,) = overall(analogon.retrieve(FAULTS / "crowded-vectors/de.csv", FirstToken()))
    assert (row["top1"], row["tied"]) == pytest.approx((expected, 0), abs=0.002)


def test_tied_is_the_share_that_ties_alone_cost(pair_folder, vector_file):
    for solver in ("3cosadd", "calibrated"):
        rows = overall(analogon.retrieve(pair_folder, vector_file, solver, ["neither", "distractors"]))
        assert (rows[0]["top1"], rows[0]["tied"], rows[1]["top1"]) == (1, 0, 0)
        assert rows[1]["tied"] > 0.5


def test_unknown_tokens_are_not_scored_as_known():
    with pytest.raises(AnalogonError, match=r"does not know.*such as 'แมว'"):
        analogon.retrieve(FAULTS / "other-scripts/th.tsv", MINILM)
    plain, added = overall(
        analogon.retrieve(FAULTS / "other-scripts/zh.tsv", MINILM, candidates=["neither", "both"])
    )
    # Apples and grapes are the same row of unknown tokens.
    assert (plain["n"], plain["skipped"], plain["coverage"]) == (2, 10, 0)
    assert "'她想买苹果。'" in plain["notes"]
    assert added["pool_size"] > plain["pool_size"] == 8


def test_case_is_not_folded_where_that_merges_the_sets_words():
    pairs, vectors = FAULTS / "other-scripts/tr3.tsv", FAULTS / "other-scripts/tr3.txt"
    (row,), (folded,) = (overall(analogon.retrieve(pairs, vectors, case=case)) for case in (None, "fold"))
    assert (row["top1"], round(folded["top1"], 3)) == (1, 0.667)
    assert "|case:exact|" in row["signature"]


def test_own_distractors_that_are_real_texts_in_another_case_are_left_out(tmp_path, pair_folder):
    (tmp_path / "own.txt").write_text("THE CAT SAW A BALL\nthe ball saw a cat\n")
    (row,) = overall(
        analogon.retrieve(pair_folder, Hashed(), candidates="both", distractors=tmp_path / "own.txt")
    )
    assert row["pool_size"] == 31
    assert row["notes"].startswith("1 of the distractors")


def test_unknown_words_are_named_beside_a_known_one():
    with pytest.raises(AnalogonError, match=r"such as 'cat', 'cats', 'dog'\. They have, for one, 'cat_NOUN'"):
        analogon.retrieve(FAULTS / "vector-files/p.tsv", FAULTS / "vector-files/pos.txt")
    with pytest.raises(AnalogonError, match=r"lack 'yak'\."):
        analogon.solve("cat", "cats", "yak", encoder=FAULTS / "slashes/v.txt")


def test_notes_reach_a_rerun_and_every_place_of_the_score(tmp_path, command, save_bert):
    pairs, vectors = FAULTS / "not-pairs/hdr.tsv", FAULTS / "not-pairs/v.txt"
    (doubt,) = analogon.check(pairs)["notes"][0].as_py().splitlines()
    for _ in range(2):
        assert doubt in command("retrieve", pairs, "--encoder", vectors)
    (row, *_) = command("retrieve", pairs, "--encoder", vectors, "--columns", "a=singular,b=plural", "--json")
    assert (row["n"], row["top1"], row["notes"]) == (6, 1, "")

    (tmp_path / "long.tsv").write_text("the cat sees a ball\tthe cat saw\nthe dog sees\tthe dog saw\n")
    folder, read = run(
        tmp_path,
        {"datasets": [pairs], "encoders": [vectors], "generators": ["copy-b"], "candidates": ["neither"]},
        {"datasets": [tmp_path / "long.tsv"], "encoders": [save_bert(tmp_path / "bert", positions=5)]},
    )
    cut = "1 of 4 texts were cut at the model's length limit."
    for name in (
        "retrieval",
        "pcs",
        "generation",
        "table2-overall",
        "table4-overall",
        "leaderboard-retrieval",
    ):
        for row in read(name):
            if row["dataset"].endswith("hdr.tsv"):
                assert doubt in row["notes"]
            else:
                assert (cut in row["notes"]) == (row["encoder"] != "ngrams")
    for text in (html.unescape((folder / "report.html").read_text()), (folder / "summary.txt").read_text()):
        assert doubt in text
        assert cut in text
    assert all(cut in (folder / f"table2-overall.{kind}").read_text() for kind in ("md", "tex"))


def test_fitted_pairs_are_those_of_the_train_and_validation_splits(public_data):
    sets = [read_named(name) for name in ("sats", "starter")]
    for each in sets:
        assert fitted.fitted_relations(each) == {n for n, r in enumerate(each.relations) if r.split != "test"}
    pairs = {
        pair
        for each in sets
        for r in each.relations
        if r.split != "test"
        for pair in fitted.pair_digests(each, r)
    }
    assert set(fitted.DIGESTS.read_text().split()) == pairs


def test_a_fitted_method_is_marked_on_its_own_relations_and_on_other_languages(tmp_path, command):
    starter, unread = read_named("starter"), {"method": "reranked", "fluency": False}
    (tmp_path / "copy").mkdir()
    for split in ("train", "test"):
        name = next(r.name for r in starter.relations if r.split == split)
        (tmp_path / f"copy/of {split}.tsv").write_bytes((STARTER / f"{name}.tsv").read_bytes())
    rows = analogon.retrieve(tmp_path / "copy", Hashed(), [unread, "3cosadd"]).to_pylist()
    marked = {(row["solver"], row["group"]) for row in rows if row["notes"] == fitted.NOTE}
    assert marked == {("reranked", "all"), ("reranked", "of train")}
    (row,) = overall(analogon.retrieve(FAULTS / "crowded-vectors/de.csv", Hashed(), unread))
    assert "fitted on English" in row["notes"]


def test_a_candidate_with_no_vector_is_named(tmp_path):
    (tmp_path / "v.txt").write_text("cat 1.5 0.1\ncats 1.5 1.1\ndog 2.5 0.1\ndogs 2.5 1.1\nhen 3.5 0.1\n")
    rows = ["a,b,relation,split", "cat,cats,one,test", "dog,dogs,one,test", "hen,hens,two,train"]
    (tmp_path / "p.csv").write_text("\n".join([*rows, "dog,hen,two,train"]))
    (row,) = overall(analogon.retrieve(tmp_path / "p.csv", tmp_path / "v.txt", vocabulary="set"))
    assert "1 of 6 candidates cannot be retrieved" in row["notes"]
    assert "'hens'" in row["notes"]


def test_long_compounds_are_words_where_the_vectors_have_them(tmp_path):
    pairs = [(f"{land}人民银行", f"{land}人民银行行长") for land in ("中国", "朝鲜", "蒙古")]
    (tmp_path / "p.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    rows = [
        (word, np.eye(4)[n] + m * np.eye(4)[3]) for n, pair in enumerate(pairs) for m, word in enumerate(pair)
    ]
    rows.append(("银行", -np.ones(4)))
    (tmp_path / "v.txt").write_text("".join(f"{word} {' '.join(map(str, v))}\n" for word, v in rows))
    (row,) = overall(analogon.retrieve(tmp_path / "p.tsv", tmp_path / "v.txt"))
    assert (row["top1"], row["coverage"], row["pool_size"]) == (1, 1, 7)
