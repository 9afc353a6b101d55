import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from language_models import save_tiny_flan
from scipy.stats import binomtest
from small_runs import finished
from workflows import snakemake

import analogon
from analogon.config.schema import parse_config
from analogon.errors import AnalogonError
from analogon.report.boards import boards_of
from analogon.report.leaderboards import leaderboards
from analogon.stages import choose as choosing
from analogon.sweep.plan import plan
from analogon.sweep.runs import collect

RELATIONS, EACH = ("x", "y", "z"), 4
WORDS = [f"{r}{n}{side}" for r in RELATIONS for n in range(2 * EACH) for side in "pq"]


def pair(relation, number):
    return [f"{relation}{number}p", f"{relation}{number}q"]


def write(path, turn=0):
    """A word's first letter is its relation. The right choice stands at `turn`."""
    rows = []
    for relation in RELATIONS:
        for n in range(EACH):
            choices = [pair(each, n + EACH) for each in RELATIONS if each != relation]
            choices.insert(turn, pair(relation, n + EACH))
            rows.append({"stem": pair(relation, n), "choice": choices, "answer": turn, "prefix": relation})
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def same_relation(a, b, choices):
    return [c[0] == a[0] for c, _ in choices]


@pytest.fixture
def questions(tmp_path):
    return write(tmp_path / "questions.jsonl")


@pytest.fixture
def vectors():
    rng = np.random.default_rng(0)
    return {word: rng.normal(size=6).astype(np.float32) for word in WORDS}


def save(path, vectors):
    path.write_text("".join(f"{word} {' '.join(map(str, own))}\n" for word, own in vectors.items()))
    return path


def overall(*arguments, **settings):
    return analogon.choose(*arguments, **settings).to_pylist()[0]


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        self.server.seen.append(prompt)
        stem, options = (
            re.search(r"^(\w+) : ", prompt, re.M)[1],
            re.findall(r"^([A-Z])\. (\w+)", prompt, re.M),
        )
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        reply = {
            "message": {"content": self.server.model(stem, options)},
            "finish_reason": self.server.ending,
        }
        self.wfile.write(json.dumps({"choices": [reply]}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.seen, server.ending = [], "stop"
        server.model = lambda a, options: next(
            f"<think>A?</think>**{n}**" for n, c in options if c[0] == a[0]
        )
        server.scorer = {"model": "openai:m", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_scorer_that_needs_the_pair_loses_all_with_a_wrong_one(questions):
    row = overall(questions, same_relation)
    assert (row["n"], row["correct"], row["accuracy"], row["wrong_pair"], row["gap"]) == (12, 12, 1, 0, 1)
    assert row["chance"] == pytest.approx(1 / 3)
    assert row["accuracy_low"] == pytest.approx(binomtest(12, 12).proportion_ci().low)
    assert row["gap_low"] > 0.5
    assert row["gap_p"] < 0.001
    assert overall(questions, same_relation, wrong_pair=False)["wrong_pair"] is None


def test_a_scorer_that_ignores_the_pair_has_no_gap_and_cannot_use_the_files_order(questions):
    row = overall(questions, lambda a, b, choices: -np.arange(len(choices)))
    assert (row["correct"], row["gap"], row["gap_p"]) == (4, 0, 1)
    assert row["wrong_pair"] == pytest.approx(1 / 3)


def test_a_tie_is_a_miss(questions):
    row = overall(questions, lambda a, b, choices: [0] * len(choices))
    assert (row["correct"], row["tied"]) == (0, 1)


def test_a_set_of_one_relation_has_no_control():
    row = overall(
        Path(__file__).parent / "faults/not-pairs/mcq.csv", lambda a, b, own: [d == c + "s" for c, d in own]
    )
    assert (row["correct"], row["chance"], row["wrong_pair"]) == (2, 0.25, None)
    assert "no other relation" in row["notes"]


def test_a_killed_job_goes_on_from_its_chunks(questions, tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "CHUNK", 5)
    model, asked = save_tiny_flan(tmp_path / "t5"), []

    def score(self, chunk, seed):
        asked.append(len(chunk))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return [{"scores": [1.0 - (c[0] == a[0]) for c, _ in own], "unknown": False} for a, _, own in chunk]

    monkeypatch.setattr("analogon.scorers.losses.Losses.score", score)
    with pytest.raises(KeyboardInterrupt):
        overall(questions, model, wrong_pair=False)
    assert overall(questions, model, wrong_pair=False)["correct"] == 12
    assert overall(questions, model)["gap"] == 1
    assert asked == [5, 5, 5, 2, 5, 5, 2]


@pytest.mark.parametrize("method", ["perplexity", "options"])
def test_a_local_model_gives_each_choice_its_score_in_any_order(method, tmp_path, command):
    model, found = save_tiny_flan(tmp_path / "t5"), []
    scorer = {"model": model, "method": method} | ({"max_new_tokens": 2} if method == "options" else {})
    for turn in (0, 2):
        rows = analogon.choose(write(tmp_path / "q.jsonl", turn), scorer, per_analogy=True).to_pylist()
        found.append(
            [(sorted(zip(r["choices"], r["scores"], strict=True)), r["top1"], r["wrong_pair"]) for r in rows]
        )
        assert {row["answer"] for row in rows} == {turn}
    assert found[0] == found[1]
    assert ("|sampling:greedy|" in rows[0]["signature"]) == (method == "options")
    if method == "perplexity":
        right = [sum(score <= r["scores"][2] for score in r["scores"]) == 1 for r in rows]
        assert (
            command("choose", tmp_path / "q.jsonl", "--scorer", model, "--json")[0]["correct"]
            == sum(right)
            > 0
        )


def test_a_server_sees_each_choice_under_each_letter(questions, server, capsys):
    row = overall(questions, server.scorer, wrong_pair=False)
    assert "openai:m is asked again" in capsys.readouterr().err
    assert (row["accuracy"], row["notes"]) == (1, "")
    own = [re.findall(r"^([A-Z])\. (\w+)", prompt, re.M) for prompt in server.seen if "x0p : x0q" in prompt]
    assert sorted(each for options in own for each in options) == [
        (n, f"{r}4p") for n in "ABC" for r in RELATIONS
    ]
    assert len(server.seen) == 36
    assert "temperature=0|" in row["signature"]


def test_a_favourite_letter_wins_nothing(questions, server):
    server.model = lambda a, options: "A"
    assert overall(questions, server.scorer, wrong_pair=False)["tied"] == 1
    server.seen.clear()
    # In one order, the three questions with the same choices are shown the same first one.
    assert overall(questions, server.scorer | {"rotate": False}, wrong_pair=False)["correct"] == 4
    assert len(server.seen) == 12


def test_replies_that_were_cut_off_are_reported(questions, server):
    server.model, server.ending = lambda a, options: "<think>The answer is A", "length"
    row = overall(questions, server.scorer | {"rotate": False})
    assert row["correct"] == 0
    assert "12 of 12 replies were cut off" in row["notes"]


def test_an_encoder_scores_by_its_solvers_formula(questions, tmp_path, vectors):
    class Own:
        def score(self, a, b, c, candidates, examples):
            return (b + c) @ candidates.T

    def cos(x, y):
        return x @ y / np.linalg.norm(x) / np.linalg.norm(y)

    file, unit = save(tmp_path / "v.txt", vectors), {w: v / np.linalg.norm(v) for w, v in vectors.items()}
    formulas = {
        None: lambda a, b, c, d: cos(b - a, d - c),
        "3cosadd": lambda a, b, c, d: cos(b - a + c, d),
        "3cosmul": lambda a, b, c, d: (1 + d @ b) * (1 + d @ c) / 4 / ((1 + d @ a) / 2 + 0.001),
        Own(): lambda a, b, c, d: (b + c) @ d,
    }
    for solver, formula in formulas.items():
        for row in analogon.choose(questions, encoder=file, solver=solver, per_analogy=True).to_pylist():
            expected = [formula(*(unit[w] for w in (row["a"], row["b"], *each))) for each in row["choices"]]
            assert row["scores"] == pytest.approx(expected, abs=1e-5)
            assert row["correct"] == (np.argmax(expected) == 0)
            assert row["top1"] == " : ".join(row["choices"][np.argmax(expected)])


def test_a_solver_is_shown_no_choice_and_in_the_control_another_relation(questions, tmp_path):
    seen = []

    class Spy:
        examples = "others"

        def score(self, a, b, c, candidates, examples):
            seen.append(
                [[WORDS[n] for n in each.argmax(axis=-1).ravel()] for each in (a, candidates, examples)]
            )
            return np.zeros((len(a), len(candidates)))

    overall(
        questions,
        encoder=save(tmp_path / "v.txt", dict(zip(WORDS, np.eye(len(WORDS)), strict=True))),
        solver=Spy(),
    )
    for number, (a, candidates, examples) in enumerate(seen):
        assert (a[0][0] == RELATIONS[number % 12 // EACH]) == (number < 12)
        assert {word[0] for word in examples} == {a[0][0]}
        assert not set(candidates) & set(examples)
    assert len(seen) == 24


def test_a_question_with_an_unknown_choice_is_skipped_or_missed(questions, tmp_path, vectors):
    file = save(tmp_path / "v.txt", {word: own for word, own in vectors.items() if word != "x4q"})
    skipping, missing = (overall(questions, encoder=file, oov=each) for each in ("skip", "miss"))
    assert (skipping["n"], skipping["skipped"], skipping["coverage"], missing["n"]) == (9, 3, 0.75, 12)
    assert skipping["correct"] == missing["correct"]
    assert "'x4q'" in skipping["notes"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["u2"], "Name a language model"),
        (["starter", "--scorer", "m"], "has no choices"),
        (["u2", "--scorer", "m", "--method", "perplexiti"], "Did you mean 'perplexity'"),
        (["u2", "--scorer", "openai:m", "--method", "perplexity"], "cannot be scored by perplexity"),
        (["u2", "--scorer", "m", "--no-rotate"], "--rotate has no effect on 'm'"),
        (["u2", "--scorer", "m", "--seed", "1"], "--seed has no effect"),
        (["u2", "--scorer", "m", "--solver", "3cosadd"], "'solvers' has no effect without an encoder"),
        (["u2", "--scorer", "m", "--layer", "1"], "'layer' has no effect without an encoder"),
        (["u2", "--encoder", "m", "--method", "options"], "--method has no effect on 'm'"),
        (["u2", "--encoder", "m", "--solver", "feedforward"], "scores no choices"),
    ],
)
def test_what_cannot_work_is_refused(options, message, command):
    with pytest.raises(SystemExit, match=message):
        command("choose", *options)


def test_a_sweep_is_of_choices_by_its_scorers_or_its_sets():
    def tasks(**sweep):
        return {cell.task.name for cell in plan(parse_config({"sweeps": [sweep]})).cells}

    assert tasks(datasets=["u2"], encoders=["m"]) == tasks(datasets=["u4"], scorers=["m"]) == {"choice"}
    assert tasks(datasets=["starter"], encoders=["m"]) == {"retrieval", "pcs"}
    with pytest.raises(AnalogonError, match="'candidates' has no effect on multiple choice"):
        tasks(datasets=["u2"], encoders=["m"], candidates=["both"])


def test_check_reads_questions(questions, public_data):
    assert analogon.check("u2")["n"][0].as_py() == 252
    row = analogon.check(questions).to_pylist()[0]
    assert (row["n"], row["relations"]) == (12, 3)
    assert "multiple-choice" in row["oddities"]


def test_a_run_ranks_scorers_with_encoders(questions, tmp_path, vectors, server):
    config = {
        "scorers": {"chat": server.scorer | {"revision": "1"}},
        "encoders": {"random": {"model": str(save(tmp_path / "v.txt", vectors))}},
        "sweeps": [{"datasets": [str(questions)], "scorers": ["chat"], "encoders": ["random"]}],
    }
    jobs, _ = snakemake(tmp_path, config)
    assert jobs["choose_here"] == 2
    folder = tmp_path / "results/runs/default"
    first, *others = pq.read_table(folder / "leaderboard-choice.parquet").to_pylist()
    second, spelling = sorted(others, key=lambda row: row["encoder"], reverse=True)
    assert (first["scorer"], first["accuracy"], second["encoder"]) == ("chat", 1, "random")
    assert (spelling["encoder"], spelling["accuracy"]) == (
        "ngrams",
        overall(questions, encoder="ngrams")["accuracy"],
    )
    assert "Multiple choice" in (folder / "report.html").read_text()
    row = analogon.compare("chat", "random", run=folder).to_pylist()[0]
    assert row["value"] == pytest.approx(1 - second["accuracy"])


def test_the_baseline_has_the_questions_of_an_encoder_that_skips_some(questions, tmp_path, vectors):
    del vectors["x0p"]
    sweep = {
        "datasets": [str(questions)],
        "encoders": [str(save(tmp_path / "v.txt", vectors))],
        "choose": True,
    }
    run = finished(plan(parse_config({"results": str(tmp_path / "results"), "sweeps": [sweep]})))
    (board,) = boards_of(collect(run))
    (table,) = leaderboards(board)
    rows = analogon.choose(questions, encoder="ngrams", per_analogy=True).to_pylist()
    hits = [row["correct"] for row in rows if row["a"] != "x0p"]
    baseline = table.no_model.entry
    assert (baseline.mean("n"), baseline.mean("accuracy")) == (11, pytest.approx(np.mean(hits)))
