"""What the report holds, for runs of many shapes."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from relabelling import relabelled

import analogon
from analogon.report import examples, glossary, plots
from analogon.report.boards import boards_of
from analogon.report.contents import report_of
from analogon.report.drawing import captions
from analogon.report.model_plots import model_size
from analogon.report.page import page
from analogon.solvers.registry import SOLVERS
from analogon.stages.cell import LANDINGS
from analogon.tasks.generation import Generation
from analogon.tasks.registry import TASKS
from analogon.tasks.retrieval import Retrieval


def read(run, name):
    return pq.read_table(run.folder / f"{name}.parquet").to_pylist()


def texts_of(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def figures(run):
    return sorted(path.stem for path in run.folder.glob("figures/*.svg"))


def test_a_leaderboard_ranks_neither_a_hole_nor_a_solver_that_saw_the_answer(awkward):
    neither = report_of(awkward.results).leaderboards[0]
    solvers = [line.entry.names["solver"] for line in neither.lines]
    assert solvers[4:] == ["adaptive†", "adaptive†", "3cosmul", "3cosmul"]
    assert [line.rank is None for line in neither.lines] == [False] * 4 + [True] * 4
    scores = [line.entry.mean("top1") for line in neither.lines[:4]]
    assert scores == sorted(scores, reverse=True)
    assert neither.best.entry.name == f"{awkward.encoder} · 3cosadd"


def test_gaps_are_the_differences_of_the_tables_scores(awkward):
    scores = {("", row["generator"]): row["match"] for row in read(awkward, "table5-overall")}
    for row in read(awkward, "table2-overall"):
        scores |= {(name, f"{row['encoder']} · {row['solver']}"): row[name] for name in ("neither", "both")}
    gaps = read(awkward, "comparisons")
    assert Counter(gap["against"] for gap in gaps) == {
        "next": 3 + 3 + 1,
        "baseline": 4 + 4 + 1,
        "wrong pair": 4 + 4,
    }
    rows = {(r["candidates"], f"{r['encoder']} · {r['solver']}"): r for r in read(awkward, "retrieval")[::-1]}
    for gap in gaps:
        if gap["against"] == "wrong pair":
            own = rows[gap["candidates"], gap["system"].rstrip("†")]
            assert [gap["value"], gap["p"]] == pytest.approx([own["top1"] - own["wrong_pair"], own["gap_p"]])
            continue
        first, second = (scores[gap["candidates"], gap[side]] for side in ("system", "other"))
        assert gap["value"] == pytest.approx(
            first - second, abs=0.02 if gap["kind"] == "generation" else 1e-9
        )
        if gap["against"] == "baseline" and gap["kind"] == "retrieval":
            assert gap["other"] == gap["system"].rpartition(" · ")[0] + " · nearest-c"
    assert {gap["real"] for gap in gaps} == {True, False}


def test_landings_agree_with_the_scored_rows(awkward):
    _, both, _ = report_of(awkward.results).leaderboards
    for line in both.lines[:6]:
        shares = Counter(line.landings)
        made = sum(share for place, share in shares.items() if "distractor" in place)
        wanted = [line.entry.mean(name) for name in ("top1", "is_a", "is_b", "is_c", "is_distractor")]
        assert [*(shares[place] for place in "dabc"), made] == pytest.approx(wanted)


def test_every_landing_has_a_colour():
    assert plots.LANDINGS.keys() == {*LANDINGS, "cut off", "refused"}


def test_plots_are_exported_with_the_users_names_as_text(awkward):
    assert figures(awkward) == [
        *(
            f"generation-my-set-all-sample-100-{name}"
            for name in ("edit-f1-by-relation", "landings", "match-by-relation")
        ),
        *(f"pcs-my-set-all-{name}" for name in ("accuracy", "pcs-by-relation")),
        *(f"retrieval-my-set-all-{name}" for name in ("adaptive", "drop", "landings")),
        "retrieval-my-set-all-top1-by-relation-neither",  # with distractors, sums of word vectors score 0
    ]
    for name in figures(awkward):
        assert (awkward.folder / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    drawn = texts_of(
        (awkward.folder / "figures/retrieval-my-set-all-top1-by-relation-neither.svg").read_text()
    )
    assert {awkward.markup, "__proto__", f"{awkward.encoder} · adaptive†"} <= set(drawn)
    rows = [
        row
        for row in read(awkward, "retrieval")
        if (row["level"], row["candidates"]) == ("relation", "neither")
    ]
    assert sorted(float(text) for text in drawn if re.fullmatch(r"\d\.\d\d", text)) == pytest.approx(
        sorted(row["top1"] for row in rows), abs=0.0051
    )


def test_labels_that_differ_far_from_their_ends_stay_apart():
    assert len(set(captions([f"{i}{'x' * 80}" for i in range(3)]).values())) == 3


def test_the_examples_shrink_to_their_budget(awkward, monkeypatch):
    monkeypatch.setattr(examples, "BYTES", 20_000)
    data = examples.examples_json(boards_of(awkward.results))
    retrieval, generation = json.loads(data)["boards"]
    assert len(data.encode()) <= 20_000
    assert 4 <= retrieval["sampled"] <= len(retrieval["analogies"]) < retrieval["asked"] == 224
    assert all(answer for entry in generation["entries"] for answer in entry["answers"])


def test_a_small_sample_still_has_a_failure_for_each_cell_of_the_heat_map(awkward, monkeypatch):
    monkeypatch.setattr(examples, "ANALOGIES", 4)
    board, *_ = boards = boards_of(awkward.results)
    data = json.loads(examples.examples_json(boards))
    texts, shown = data["texts"], data["boards"][0]
    assert len(shown["analogies"]) > shown["sampled"] == 4
    entries = {(entry.name, entry.candidates): entry for entry in board.finished}
    for own in (each for each in shown["entries"] if each["answers"]):
        pairs = zip(shown["analogies"], own["answers"], strict=True)
        rows = entries[own["system"], own["candidates"]].rows
        assert {texts[analogy[0]] for analogy, answer in pairs if texts[answer[0]] != "d"} == {
            group for (level, group), (row,) in rows.items() if level == "relation" and row["top1"] < 1
        }


def test_what_was_not_run_is_shown_as_such(awkward):
    def stays(labels):
        return (labels.get("encoder"), labels.get("candidates")) != ("narrow", "distractors")

    results = awkward.results
    labels = [
        cell.labels | {"candidates": name}
        for cell in results.cells
        if cell.labels.get("candidates") == "neither" and cell.folder
        for name in ("neither", "distractors", "premises")
    ]
    report = report_of(relabelled(results, [(Retrieval, each) for each in labels if stays(each)]))
    drop = report.sections[0].figures[0]
    assert texts_of(drop.svg).count("not run") == 1
    paths = ElementTree.fromstring(drop.svg).iterfind(".//{*}g[@class]/{*}path/..")
    lines = [path.get("d") for group in paths if "mark-line" in group.get("class") for path in group]
    # Three solvers join three points in one panel, and none in the other.
    assert sorted(line.count("L") for line in lines) == [0] * 6 + [2] * 3
    text = page(report)
    assert text.count("3 of 6 systems not run here") == 1
    assert re.search(r"Not run on this candidate set:</b> narrow · \w+, narrow · .*, narrow · ", text)


def test_no_system_is_best_with_nothing_right_and_wordnets_error_stays_out(
    tmp_path, pair_folder, finish, monkeypatch
):
    def fail(*_, **__):
        raise OSError("<urlopen error [Errno -3]> in /home/maker/nltk_data")

    monkeypatch.setattr("analogon.evaluation.text.wordnet._reader", fail)
    monkeypatch.setattr("nltk.download", fail)
    run = finish(tmp_path, {"sweeps": [{"datasets": [str(pair_folder)], "generators": ["copy-b"]}]})
    text = (run.folder / "report.html").read_text()
    summary = text[text.index('id="summary"') : text.index("<h2>")]
    assert "None: all scored 0" in summary
    assert "copy-b" not in summary
    assert "METEOR is empty, since WordNet could not be loaded" in text
    assert "nltk.downloader" in read(run, "generation")[0]["note"]
    assert not [file for file in run.folder.glob("*.*") if b"Errno" in file.read_bytes()]


def test_every_column_and_solver_is_explained():
    assert all(glossary.meaning(task, name) for task in TASKS for name in task.scores())
    named = {name for kind in SOLVERS.kinds if kind.__module__.startswith("analogon.") for name in kind.names}
    assert all(glossary.method(name) for name in named if re.fullmatch(r"[\w-]+", name))
    assert glossary.method("mine:Solver") == glossary.meaning(Retrieval, "my_metric") == ""


def test_hundreds_of_systems_give_a_page_that_says_what_it_leaves_out(awkward):
    results, rows, cells = awkward.results, [], []
    own = [row for row in results.rows[Retrieval].to_pylist() if row["candidates"] == "both"]
    for copy in range(25):
        rows += [row | {"encoder": f"{row['encoder']}{copy}"} for row in own]
        cells += [
            replace(cell, labels=cell.labels | {"encoder": f"{cell.labels['encoder']}{copy}"})
            for cell in results.cells
            if cell.labels.get("candidates") == "both"
        ]
    many = replace(results, rows={Retrieval: pa.Table.from_pylist(rows)}, cells=tuple(cells))
    report = report_of(many)
    assert len(report.tables[0].rows) == 200
    assert re.search(r"It shows 4[01] of 150 systems", page(report))


def test_a_word_set_with_many_relations_and_unknown_words(tmp_path, finish):
    rng, pairs = (
        np.random.default_rng(0),
        [(f"r{r}", f"a{r}.{i}", f"b{r}.{i}") for r in range(60) for i in range(3)],
    )
    (tmp_path / "words.tsv").write_text("\n".join(map("\t".join, [("relation", "a", "b"), *pairs])))
    words = [word for _, *both in pairs for word in both]
    for name, known in (("all", words), ("most", words[36:])):
        (tmp_path / name).write_text(
            "".join(f"{w} {' '.join(map(str, rng.normal(size=3)))}\n" for w in known)
        )
    sweep = {
        "datasets": [str(tmp_path / "words.tsv")],
        "encoders": [str(tmp_path / n) for n in ("all", "most")],
    }
    run = finish(tmp_path, {"sweeps": [sweep | {"pcs": False}]})
    text = (run.folder / "report.html").read_text()
    assert re.findall(r'<button type="button" data-tab="(\w+)"', text) == ["neither", "premises"] * 2
    assert all(words in text for words in ("40 of 60 relations", "<td>0.900</td>", "For a baseline that"))
    assert [gap["n"] for gap in read(run, "comparisons") if gap["against"] == "no model"] == [
        360,
        360,
        324,
        324,
    ]
    assert [row["options"] for row in read(run, "leaderboard-retrieval")][::4] == [
        "360 of 360 analogies, 360 candidates",
        "324 of 360 analogies, 324 candidates",
    ]


def test_a_rewrite_drops_stale_files_and_keeps_the_users(tmp_path, pair_folder, vector_file, finish):
    sweep = {"datasets": [str(pair_folder)], "encoders": [str(vector_file)], "candidates": ["neither"]}
    run = finish(tmp_path, {"sweeps": [sweep]})
    (run.folder / "figures/mine.svg").write_text("mine")
    finish(tmp_path, {"sweeps": [sweep | {"solvers": []}]})
    assert figures(run) == ["mine", "pcs-my-pairs-test-pcs-by-relation"]
    assert not list(run.folder.glob("table2*"))


def test_a_set_that_could_not_be_read_is_a_hole(tmp_path, pair_folder, finish):
    sweep = {"datasets": [str(pair_folder), "starter"], "generators": ["copy-b"], "sample": 5}
    run = finish(tmp_path, {"sweeps": [sweep]}, lambda labels: labels["dataset"] == "starter")
    text = (run.folder / "report.html").read_text()
    assert "2 of 4 cells did not finish" in text
    assert re.search(r"<code>data/starter-\w+</code>: 2", text)


def test_a_trained_model_has_its_curves_its_mark_and_its_size(tmp_path, finish):
    from planted import save_tiny_t5, write_sentence_set
    from transformers import T5ForConditionalGeneration

    trained = {
        "task": "seq2seq",
        "model": str(save_tiny_t5(tmp_path / "t5")),
        "steps": 2,
        "validate_every": 1,
    }
    sweep = {"datasets": [str(write_sentence_set(tmp_path / "set.tsv"))], "generators": ["tiny"], "sample": 2}
    config = {"device": "cpu", "trained": {"tiny": trained | {"batch_size": 2, "validation_sample": 2}}}
    run = finish(tmp_path, config | {"sweeps": [sweep]})
    drawn = texts_of((run.folder / "figures/train-seq2seq.svg").read_text())
    assert {"tiny‡", "train loss", "validation loss"} <= set(drawn)
    tiny, copy = run.results.cells
    assert tiny.parameters == T5ForConditionalGeneration.from_pretrained(tmp_path / "t5").num_parameters()
    assert copy.parameters is None

    rows = run.results.rows[Generation].to_pylist()
    rows += [row | {"generator": "huge"} for row in rows if row["generator"] == "tiny"]
    huge = replace(tiny, labels=tiny.labels | {"generator": "huge"}, parameters=11_000_000_000)
    (board,) = boards_of(
        replace(run.results, rows={Generation: pa.Table.from_pylist(rows)}, cells=(tiny, copy, huge))
    )
    assert {"tiny‡", "huge‡", "METEOR ↑"} <= set(texts_of(model_size(board).svg))


def test_compare_agrees_with_every_test_of_the_leaderboards(awkward, tmp_path):
    moved = shutil.copytree(awkward.folder, tmp_path / "moved")
    for gap in (gap for gap in read(awkward, "comparisons") if gap["against"] != "wrong pair"):
        found = analogon.compare(gap["system"], gap["other"], run=moved, candidates=gap["candidates"] or None)
        row = found.to_pylist()[0]
        own = ("against", "p_holm", "real")  # a leaderboard corrects over its own tests
        assert {name: row[name] for name in gap if name not in own} == {
            n: gap[n] for n in gap if n not in own
        }
    with pytest.raises(analogon.AnalogonError, match="the second did not finish"):
        analogon.compare("narrow 3cosadd", "narrow 3cosmul", run=moved)


def test_the_printed_tables_hold_each_scores_control(awkward):
    overall = [row for row in read(awkward, "retrieval") if row["level"] == "overall"]
    expected = {(r["encoder"], r["solver"], r["candidates"]): r["wrong_pair"] for r in overall}
    found = {
        (row["encoder"], row["solver"].rstrip("†"), name): row[name]
        for row in read(awkward, "controls-overall")
        for name in ("neither", "both")
    }
    assert {key: value for key, value in found.items() if key[1] != "3cosmul"} == expected  # it failed
    assert "with the wrong pair" in (awkward.folder / "summary.txt").read_text()
