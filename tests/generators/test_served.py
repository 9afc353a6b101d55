import json
import re
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from echo_server import is_running
from language_models import SMOL, plan, raw_outputs, solve
from workflows import snakemake

from analogon.errors import AnalogonError
from analogon.generators.protocol import Premises
from analogon.generators.served import SERVERS, SPOT_CHECKS, Server
from analogon.kinds import Place
from analogon.models import hub

KEY = "sk-not-for-any-file"


class Echo(BaseHTTPRequestHandler):
    """Answers with the prompt, or with the status that `server.status(number of the request)` gives."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.seen.append((self.path, self.headers["Authorization"], body))
            self.server.headers = str(self.headers)
            status = self.server.status(len(self.server.seen))
        text = self.server.model(body.get("prompt") or body["messages"][0]["content"])
        choice = {"text": text, "message": {"content": text}, "finish_reason": "stop"}
        reply = {"choices": [choice]} if status == 200 else {"error": self.headers["Authorization"]}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.lock, server.status = [], threading.Lock(), lambda number: 200
        server.model = str
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(tmp_path, server):
    (tmp_path / "prompt.txt").write_text("{c}")
    return lambda **settings: raw_outputs(
        tmp_path, plan("openai:m", sample=12, prompt=str(tmp_path / "prompt.txt"), **settings)
    )


@pytest.mark.parametrize(("chat", "path"), [(None, "/v1/chat/completions"), (False, "/v1/completions")])
def test_concurrent_replies_keep_their_order_through_retries(tmp_path, server, ask, chat, path):
    server.status = lambda number: {2: 429, 5: 503}.get(number, 200)
    assert ask(chat=chat, concurrency=4) == raw_outputs(tmp_path, plan("copy-c", sample=12))
    assert [request[0] for request in server.seen] == [path] * 14


@pytest.mark.parametrize(
    ("chat", "content", "answer"),
    [(True, [{"type": "thinking"}, {"type": "text", "text": "d"}], "d"), (True, None, ""), (False, None, "")],
)
def test_a_reply_may_be_empty_or_come_in_parts(server, ask, chat, content, answer):
    server.model = lambda prompt: content
    assert ask(chat=chat) == [answer] * 12


def test_a_failed_run_resumes_after_a_spot_check_and_leaks_no_key(tmp_path, server, ask):
    server.status = lambda number: 400 if number == 6 else 200
    with pytest.raises(AnalogonError, match="answers so far are kept") as failure:
        ask(concurrency=1)
    assert KEY not in "".join(traceback.format_exception(failure.value))
    assert ask() == raw_outputs(tmp_path, plan("copy-c", sample=12))
    assert [key for _, key, _ in server.seen] == [f"Bearer {KEY}"] * (13 + SPOT_CHECKS)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_another_model_under_the_same_name_is_asked_again_and_the_old_replies_stay(tmp_path, server, ask):
    first = ask()
    server.model = str.upper
    assert ask() == list(map(str.upper, first))
    kept = [pq.read_table(file)["output"].to_pylist() for file in tmp_path.glob("store/generate/*/*.parquet")]
    assert sorted(kept) == sorted([first, list(map(str.upper, first))])


def test_replies_are_kept_for_as_long_as_their_revision(server, ask):
    first = ask(revision="march")
    server.model = str.upper
    assert (ask(revision="march"), len(server.seen)) == (first, 12)
    assert ask(revision="april") == list(map(str.upper, first))


def test_a_stopped_job_mixes_no_two_models(tmp_path, server, ask):
    server.status = lambda number: 400 if number == 6 else 200
    with pytest.raises(AnalogonError):
        ask(concurrency=1)
    server.model = str.upper
    assert ask() == list(map(str.upper, raw_outputs(tmp_path, plan("copy-c", sample=12))))


def test_a_stopped_job_resumes_on_a_server_that_never_repeats_itself(server, ask):
    server.model, server.status = lambda _: str(len(server.seen)), lambda n: 400 if n == 6 else 200
    with pytest.raises(AnalogonError):
        ask(concurrency=1)
    assert ask()[:5] == ["1", "2", "3", "4", "5"]


def test_a_runs_tables_follow_the_served_model(tmp_path, server):
    def copies():
        rows = pq.read_table(tmp_path / "results/runs/default/generation.parquet").to_pylist()
        return [row["copy_c"] for row in rows if (row["generator"], row["level"]) == ("m", "overall")]

    (tmp_path / "prompt.txt").write_text("{c}")
    served = {"m": {"model": "openai:m", "prompt": "prompt.txt", "retries": 0}}
    config = {"generators": served, "sweeps": [{"datasets": ["starter"], "generators": ["m"], "sample": 4}]}
    snakemake(tmp_path, config)
    assert copies() == [1]
    server.model = str.upper
    snakemake(tmp_path, config)
    assert copies() == [0]
    server.status = lambda number: 500
    snakemake(tmp_path, config, succeeds=False)
    assert copies() == []


def test_a_server_that_a_config_names_gets_the_key_only_on_request(server, ask):
    ask(base_url=server.url)
    assert KEY not in str(server.seen)
    ask(base_url=server.url, api_key_env="OPENAI_API_KEY", greedy=True)
    assert server.seen[-1][1] == f"Bearer {KEY}"


def test_only_the_environments_server_gets_the_environments_headers(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "secret-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "api-key: secret-2\nauthorization: secret-3")
    ask()
    assert "secret-1" in server.headers
    assert "secret-2" in server.headers
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    ask(base_url=server.url, greedy=True)
    assert "secret" not in server.headers


def test_a_missing_key_is_named_before_any_request(server, ask):
    with pytest.raises(AnalogonError, match="NO_SUCH_KEY holds no API key"):
        ask(api_key_env="NO_SUCH_KEY")
    assert not server.seen


def test_a_real_server_that_the_job_starts_gives_the_local_models_greedy_answers(tmp_path, monkeypatch):
    pytest.importorskip("uvicorn")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "prompt.txt").write_text("The capital of {a} is {b}. The capital of {c} is")
    folder, options = hub.pinned(SMOL, "main"), {"prompt": str(tmp_path / "prompt.txt"), "max_new_tokens": 8}
    command = SERVERS["transformers"] + " --device cpu --dtype float32"
    with ExitStack() as after:
        server = Server(model=f"openai:{folder}", serve=command, greedy=True, retries=0, **options)
        started = server.planned("cpu")[0].load(Place(folder, work=tmp_path, after=after))
        for chat in (True, False):
            local = solve("Italy", "Rome", "France", model=SMOL, chat=chat, greedy=True, **options)
            served = {
                "model": server.model,
                "base_url": started.server.base_url,
                "chat": chat,
                "greedy": True,
            }
            assert solve("Italy", "Rome", "France", **served, **options) == local
            assert ("Rome" if chat else "Paris") in local
        assert "Rome" in started.generate([Premises("Italy", "Rome", "France")], 0)[0].text


@pytest.fixture
def own_server(tmp_path):
    """The command of a server that has a child, and the processes that it has left."""
    yield f"{sys.executable} {Path(__file__).parents[1] / 'echo_server.py'} {{port}} {tmp_path}/pids"
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_job_starts_its_server_waits_for_it_and_stops_it(own_server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "")
    assert solve("a", "b", "my c", model="openai:any", serve=own_server, separator=None) == "ready"


def test_a_killed_job_leaves_no_server(own_server):
    asking = f"analogon.solve('a', 'b', 'wait', generator={{'model': 'openai:any', 'serve': {own_server!r}}})"
    with subprocess.Popen([sys.executable, "-c", f"import analogon; {asking}"]) as job:
        while not Path(own_server.split()[-1]).exists():
            assert job.poll() is None
            time.sleep(0.05)
        job.kill()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-program {port}", "Cannot run it"),
        ("sh -c 'echo no room; exit 1' {port}", "no room"),
        ("sh -c 'sleep 60' {port}", "start_timeout"),
        ("vllm serve", "{port}"),
    ],
)
def test_a_server_that_does_not_start_is_told_with_its_cause(command, cause):
    with pytest.raises(AnalogonError, match=re.escape(cause)):
        solve("a", "b", "c", model="openai:any", serve=command, start_timeout=1 if "sleep" in command else 60)
