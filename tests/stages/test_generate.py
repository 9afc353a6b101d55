import signal
import subprocess
import sys
from pathlib import Path

import language_models
import pytest
from language_models import plan, raw_outputs, save_tiny_flan, solve, table

from analogon.errors import AnalogonError
from analogon.evaluation.text import wordnet
from analogon.generators.protocol import Output
from analogon.generators.registry import GENERATORS
from analogon.stages import generate
from analogon.store.stage import code_version
from analogon.store.store import Store

KILLED = """
import os, signal, sys
from pathlib import Path
from language_models import plan, raw_outputs
from analogon.stages import generate as shards

def dying(table, path, write=shards.pq.write_table, calls=[]):
    write(table, path)
    calls.append(path)
    if len(calls) == 3:
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

shards.CHUNK, shards.pq.write_table = 8, dying
raw_outputs(Path(sys.argv[1]), plan(sys.argv[2], sample=37, prompt=sys.argv[3], max_new_tokens=8))
"""


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(wordnet, "fetch", wordnet.load)


def test_copy_c_gives_the_papers_baseline(tmp_path, public_data, nltk_path):
    nltk_path("corpora/wordnet")
    row = table(Store(tmp_path).get(plan("copy-c", "sats")))[0]
    assert (row["group"], row["n"], row["copy_c"], row["edit_f1"]) == ("all", 78_400, 1, 0)
    assert [round(row[name], 4) for name in ("wer", "meteor", "bleu")] == [0.8614, 0.5376, 0.2338]


def test_one_shard_three_shards_and_a_killed_run_give_the_same_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(generate, "CHUNK", 8)
    model, prompt = save_tiny_flan(tmp_path / "t5"), tmp_path / "prompt.txt"
    prompt.write_text("{a} {b} {c}")
    options = {"sample": 37, "prompt": str(prompt), "max_new_tokens": 8}
    whole = raw_outputs(tmp_path / "one", plan(model, **options))
    assert len(set(whole)) > 30
    for shards in (3, 7):
        assert raw_outputs(tmp_path / "many", plan(model, shards=shards, **options)) == whole
    command = [sys.executable, "-c", KILLED, tmp_path / "killed", model, prompt]
    assert subprocess.run(command, cwd=Path(language_models.__file__).parent).returncode == -signal.SIGKILL
    again = plan(model, **options)
    assert raw_outputs(tmp_path / "killed", again) == whole
    assert Store(tmp_path / "killed").get(again.inputs["shard0"]).facts["resumed"] == 16


def test_a_new_metric_parser_or_separator_changes_the_score_and_no_generation(monkeypatch):
    before, parsed_otherwise = plan("some/model"), plan("some/model", separator="=>")
    assert before.key
    read = Path.read_bytes
    for name in ("text/measures.py", "text/answers.py", "tasks/generation.py"):
        code_version.cache_clear()
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda p, n=name: read(p) + b"#" * p.match(n))
            after = plan("some/model")
            assert after.key
        code_version.cache_clear()
        assert len({before.key, after.key, parsed_otherwise.key}) == 3
        assert len({score.inputs["shard0"].key for score in (before, after, parsed_otherwise)}) == 1


def test_the_key_holds_what_changes_answers_and_nothing_else(tmp_path):
    def key(device="cpu", **settings):
        return plan("some/model", device=device, **settings).key

    (tmp_path / "prompt.txt").write_text("{c}")
    assert (
        key() == key("auto") == key("cuda", precision="float32", batch_size=2, placement="deepspeed", gpus=2)
    )
    assert key("cuda") == key(precision="bfloat16") != key("cuda", batch_size=2)
    changes = [{}, {"greedy": True}, {"top_k": 5}, {"eta": None}, {"max_new_tokens": 9}, {"chat": False}]
    changes += [{"precision": "4bit"}, {"prompt": str(tmp_path / "prompt.txt")}]
    assert len({key(**change) for change in changes}) == len(changes)


def test_relations_are_scored_and_then_averaged(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "large.tsv").write_text("a x\tA X\nb x\tB X\nc x\tC X\n")
    (tmp_path / "set" / "small.tsv").write_text("d y\td z\ne y\te z\n")
    shouting = plan("mine", tmp_path / "set", live=lambda a, b, c: Output(c.upper(), truncated="y" in c))
    overall, large, small = table(Store(tmp_path).get(shouting))
    assert [row["exact_match"] for row in (overall, large, small)] == [0.5, 1, 0]
    assert (overall["n"], overall["wer"], overall["truncated"], overall["no_separator"]) == (
        8,
        0.5,
        0.5,
        None,
    )
    assert overall["exact_match_low"] <= 0.5 <= overall["exact_match_high"]


def test_a_prompted_model_shows_its_missing_separators_length_limit_and_ceiling(tmp_path):
    (tmp_path / "pairs.tsv").write_text("to\tthe\nof\t日本\n", encoding="utf-8")
    stored = Store(tmp_path).get(
        plan(save_tiny_flan(tmp_path / "t5"), tmp_path / "pairs.tsv", max_new_tokens=1)
    )
    assert [table(stored)[0][name] for name in ("no_separator", "truncated", "ceiling")] == [1, 1, 0.5]
    assert "sampling:eta=0.0006,top_k=50" in stored.signature


def test_a_copied_sentence_keeps_its_separator_braces_and_quotes(tmp_path):
    odd = 'Say {c} (FINAL ANSWER) "now"'
    (tmp_path / "pairs.tsv").write_text(f"{odd}\tone\ntwo\tthree\n")
    each = table(Store(tmp_path).get(plan("copy-c", tmp_path / "pairs.tsv")), "analogies")
    assert [row["answer"] for row in each] == ["two", odd]
    assert solve("a", odd, "c", model="copy-b") == odd


def test_a_factory_is_called_with_its_options_and_keyed_by_its_source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = tmp_path / "suffixer.py"
    source.write_text(
        "class Adds:\n    def __init__(self, end): self.end = end\n"
        "    def generate(self, premises, seed): return [c + self.end for a, b, c in premises]\n"
    )
    assert solve("a", "b", "c", model="suffixer:Adds", options={"end": "!"}) == "c!"
    (weights := tmp_path / "weights").write_text("old")
    before = plan("suffixer:Adds", options={"end": str(weights)}).key
    weights.write_text("new")
    assert plan("suffixer:Adds", options={"end": str(weights)}).key != before
    before = plan("suffixer:Adds").key
    source.write_text("")
    assert plan("suffixer:Adds").key != before


class Forgetful:
    def generate(self, premises, seed):
        return ["x"] * (len(premises) - 1)


@pytest.mark.parametrize(
    ("live", "message"),
    [(Forgetful(), "2 outputs for 3"), (lambda *_: None, "NoneType"), (3, "no generator")],
)
def test_a_generator_that_does_not_answer_each_analogy_is_refused(tmp_path, live, message):
    with pytest.raises(AnalogonError, match=message):
        raw_outputs(tmp_path, plan("mine", sample=3, live=live))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "openai:m", "top_k": 5}, "'top_k' has no effect"),
        ({"model": "copy-c", "greedy": True}, "'greedy' has no effect"),
        ({"model": "m", "gpus": 2}, "needs 'placement'"),
        ({"model": "openai:m", "base_url": "http://me:sk-secret@127.0.0.1/v1"}, "no password"),
        ({"model": "openai:m", "api_key_env": "sk-secret"}, "api_key_env"),
    ],
)
def test_settings_that_would_mislead_are_refused_without_echoing_a_secret(settings, message):
    with pytest.raises(ValueError, match=message) as refusal:
        GENERATORS.parse(settings)
    assert "sk-secret" not in str(refusal.value)


def test_planning_imports_nothing_heavy():
    heavy = "{'torch', 'transformers', 'nltk', 'scipy', 'openai'}"
    check = f"import sys, analogon.sweep.plan; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"
