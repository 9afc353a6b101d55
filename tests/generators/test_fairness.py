"""A model is scored on its answer, whatever its manner, and is asked in a way that suits it."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language_models import SMOL, plan, raw_outputs, save_tiny_flan, tiny, tokenizer_of

import analogon
from analogon.data.analogies import SetBuilder
from analogon.data.named import read_named
from analogon.data.posing import Posing
from analogon.errors import AnalogonError
from analogon.evaluation.text.answers import first_line, matches, parse_answer
from analogon.generators.few_shot import FewShotModel
from analogon.generators.prompt import Sort
from analogon.generators.prompted import PromptedModel
from analogon.generators.protocol import Premises
from analogon.kinds import Place
from analogon.models import hub
from analogon.store.store import Store

MANNERS = [
    "{d}",
    "**{d}**",
    "The verb changes. (FINAL ANSWER) {d}",
    '(FINAL ANSWER): "{d}."',
    "**(FINAL ANSWER)** `{d}`\n\nLet me know if you need more.",
    "**(FINAL ANSWER):**\n\n> *{d}*",
    "<think>Is it (FINAL ANSWER) {c}?\nNo.</think>\n\n{d}",
    "It is not {c}.</think>“{upper}”",
    "```text\n{d}\n```",
    "(FINAL ANSWER)  {spaced}!\r\nThat is all.",
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{d}",
]
WRONG = [
    "{c}",
    "**{c}.**",
    "<think>(FINAL ANSWER) {d}</think>{c}",
    "<think>It is\n(FINAL ANSWER) {d}",
    "no\n{d}",
    "",
]
PAST = {"sees": "saw", "likes": "liked", "finds": "found"}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(body)
        b, c = re.findall(
            r'(?:becomes "|-> )(.*?)(?:", what does "|\n)(.+?)(?:" become| ->)',
            body["messages"][0]["content"],
        )[-1]
        words = c.split()
        d = " ".join([*words[:2], b.split()[2], *words[3:]])
        text = self.server.manner.format(c=c, d=d, upper=d.upper(), spaced=d.replace(" ", "  "))
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        reply = {"choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 7}}
        status, reply, headers = self.server.change(body, reply)
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.seen, server.manner, server.change = [], "{d}", lambda body, reply: (200, reply, {})
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def overall(pair_folder):
    def rows(generator="openai:m", **options):
        table = analogon.generate(pair_folder, generator, **{"sample": 3} | options).to_pylist()
        own = [row for row in table if row["level"] == "overall" and row["generator"] != "copy-c"]
        return own[0] if len(own) == 1 else own

    return rows


def test_a_right_answer_matches_in_any_manner_and_a_wrong_one_in_none(server, overall):
    for server.manner in MANNERS + WRONG:
        row = overall()
        assert row["match"] == (server.manner in MANNERS), server.manner
        assert row["match_low"] <= row["match"] <= row["match_high"]
        assert row["exact_match"] == (
            server.manner in (MANNERS[0], MANNERS[2], MANNERS[-1]) or "No.<" in server.manner
        )
    assert (row["prompt_tokens"], row["completion_tokens"]) == (90, 21)


@pytest.mark.parametrize(("c", "d"), [("You sing.", "You sing?"), ("paris", "Paris"), ("!", "?")])
def test_where_d_is_loosely_c_only_d_itself_matches(c, d):
    assert matches(d, c, [d])
    assert not any(matches(answer, c, [d]) for answer in (c, f"**{c}**", ""))


@settings(derandomize=True, max_examples=200)
@given(st.text(max_size=30), st.text(max_size=30))
def test_nothing_in_the_reasoning_reaches_the_answer(thought, reply):
    with_it, without = (
        parse_answer(text, "=>", "a", "b", "c") for text in (f"<think>{thought}=>d</think>{reply}", reply)
    )
    assert with_it == without
    assert len(first_line(with_it[0], True).splitlines()) <= 1


def test_a_model_that_declines_a_temperature_and_max_tokens_is_asked_without(server, overall):
    def strict(body, reply):
        for name in {"temperature", "max_tokens"} & body.keys():
            return 400, {"error": {"message": "Unsupported parameter", "param": name}}, {}
        return 200, reply, {}

    server.change = strict
    row = overall()
    assert (row["match"], server.seen[-1]["max_completion_tokens"]) == (1, 8192)
    assert "temperature=server's" in row["signature"]
    assert "takes no temperature" in row["notes"]


def test_a_limit_beyond_the_context_is_dropped_unless_the_user_set_it(server, overall):
    small = (400, {"error": {"message": "This model's maximum context length is 2048 tokens."}}, {})
    server.change = lambda body, reply: small if "max_" in " ".join(body) else (200, reply, {})
    assert "max_new_tokens:server's" in overall()["signature"]
    with pytest.raises(AnalogonError, match="context length"):
        overall({"model": "openai:m", "max_new_tokens": 4000})


@pytest.mark.parametrize(
    ("message", "ending", "column", "said"),
    [
        ({"content": None, "reasoning_content": "(FINAL ANSWER) d"}, "length", "truncated", "cut off"),
        ({"content": None, "refusal": "I cannot."}, "stop", "refused", "refused 3 of 3"),
        ({"content": ""}, "content_filter", "refused", "refused 3 of 3"),
    ],
)
def test_a_reply_with_no_answer_is_reported_as_what_it_is(server, overall, message, ending, column, said):
    server.change = lambda body, reply: (
        200,
        {"choices": [{"message": message, "finish_reason": ending}]},
        {},
    )
    row = overall()
    assert (row["match"], row[column]) == (0, 1)
    assert said in row["notes"]


def test_the_client_waits_as_long_as_the_server_asks(server, overall):
    times = []

    def busy(body, reply):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": "1"}) if len(times) == 1 else (200, reply, {})

    server.change = busy
    assert overall(sample=1)["match"] == 1
    assert times[1] - times[0] >= 1


def test_each_prompt_and_number_of_shots_is_a_cell_with_its_signature(server, overall):
    arrow, chat = overall(prompt=["arrow", "chat"], shots=2)
    assert (arrow["match"], chat["match"], arrow["no_separator"]) == (1, 1, None)
    assert re.search(r"prompt:arrow@\w+\|.*shots:2", arrow["signature"])
    asked = [body["messages"][0]["content"] for body in server.seen]
    assert [text.count("->") for text in asked[:3]] == [6] * 3
    assert [text.count("(FINAL ANSWER) the") for text in asked[3:]] == [2] * 3
    assert "too few other pairs" in overall(shots=4)["notes"]
    with pytest.raises(AnalogonError, match="--shots has no effect"):
        overall("copy-b", shots=1)


def test_a_relation_that_is_alone_in_its_split_has_no_wrong_pair(server, overall):
    options = {"split": "all", "sample": 30, "wrong_pair": True}
    assert overall(**options)["wrong_pair"] is None


def test_the_gap_is_that_between_the_real_pair_and_the_wrong_one(server, overall, pair_folder):
    (pair_folder / "relations.tsv").unlink()
    reads = overall(sample=30, wrong_pair=True)
    assert (reads["match"], reads["wrong_pair"], reads["gap"], reads["blind_ceiling"]) == (1, 0, 1, 1)
    assert reads["gap_low"] > 0.5 and reads["gap_p"] < 0.01

    def blind(a, b, c):
        return " ".join(PAST.get(word, word) for word in c.split())

    row = overall(blind, sample=30, wrong_pair=True)
    assert (row["match"], row["wrong_pair"], row["gap"], row["gap_p"]) == (1, 1, 0, 1)


@pytest.mark.parametrize("is_wrong", [False, True])
def test_shots_come_from_the_pairs_relation_and_never_hold_c_or_d(is_wrong):
    analogies = read_named("starter").select("test")
    relation_of = {
        (analogies.texts[a], analogies.texts[b]): r.name for r in analogies.relations for a, b in r.pairs
    }
    for asked in Posing(analogies, 0, 5, is_wrong)(np.arange(0, len(analogies), 37)):
        (name,) = {relation_of[pair] for pair in (*asked.examples, (asked.a, asked.b))}
        assert (name != asked.relation, len(set(asked.examples) - {(asked.a, asked.b)})) == (is_wrong, 5)
        assert not {asked.c, *asked.accepted} & {text for pair in asked.examples for text in pair}


def test_a_pair_that_holds_c_or_d_within_a_longer_text_or_in_another_case_is_no_shot():
    builder = SetBuilder()
    pairs = [("x", "y"), ("cat", "cats"), ("big Cat", "z"), ("w", "CATS"), ("catalogue", "catalogues")]
    builder.add_pairs("r", [(a, [b]) for a, b in pairs])
    (asked,) = Posing(builder.build(), 0, 4)(np.array([0]))
    assert (asked.c, asked.examples) == ("cat", (pairs[-1],))


@pytest.mark.parametrize(
    ("template", "sort", "parts"),
    [
        (None, Sort.BASE, ("arrow", "greedy", 200)),
        ("{{ messages[0].content }}", Sort.CHAT, ("arrow", "greedy", 512)),
        ("{{ messages[0].content }}<think>\n", Sort.REASONING, ("chat", "eta=0.0006", 1024)),
    ],
)
def test_defaults_suit_the_sort_of_model(tmp_path, template, sort, parts):
    tokenizer = tokenizer_of(SMOL)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path)
    tiny("llama", len(tokenizer)).save_pretrained(tmp_path)
    assert Sort.of(tmp_path, None) is sort
    said = PromptedModel(model="m").load(Place(tmp_path)).signature
    assert (
        said["prompt"].partition("@")[0],
        said["sampling"].partition(",")[0],
        said["max_new_tokens"],
    ) == parts
    (output,) = (
        PromptedModel(model="m", max_new_tokens=2).load(Place(tmp_path)).generate([Premises(*"abc")], 0)
    )
    assert (parse_answer(output.text, None, *"abc")[0] == "") == (sort is Sort.REASONING)


def test_a_small_chat_model_gives_just_the_answer_by_default():
    asker = PromptedModel(model=SMOL).load(Place(hub.download(SMOL)))
    asked = [Premises("Italy", "Rome", "France"), Premises("walk", "walked", "jump")]
    assert [each.text.strip() for each in asker.generate(asked, 0)] == ["Paris", "jumped"]
    assert asker.tokenizer.decode(asker.prompt(asked[0])).endswith("assistant\nItaly -> Rome\nFrance ->")
    assert asker.signature["reply"] == "begun"


def test_answers_that_were_asked_in_the_papers_way_still_serve_an_encoder_decoder(tmp_path):
    model, store = save_tiny_flan(tmp_path / "t5"), Store(tmp_path)
    options = {"sample": 2, "max_new_tokens": 3}
    before, now = plan(model, prompt="paper", greedy=False, **options), plan(model, **options)
    assert "left_open" not in before.shards[0].recipe["settings"]
    assert raw_outputs(tmp_path, before) == raw_outputs(tmp_path, now)
    assert store[now.shards[0]].origin == before.shards[0].name != now.shards[0].name


def test_few_shot_answers_words_and_sentences_and_repeats_no_premise():
    asked = [Premises("man", "woman", "king"), Premises("He walks.", "He walked.", "She sings.")]
    model = "HuggingFaceTB/SmolLM2-135M"
    generator = FewShotModel(model=f"few-shot:{model}").load(Place(hub.pinned(model, "main")))
    assert [each.text for each in generator.generate(asked, 0)] == ["queen", "She sang."]
