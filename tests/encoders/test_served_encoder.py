"""Against a server on loopback that answers in another order than it is asked, and has limits of its own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

import analogon
from analogon import AnalogonError
from analogon.encoders import served

KEY = "sk-not-for-any-file"


def hashed(salt):
    return lambda texts: np.array([np.random.default_rng([salt, *t.encode()]).normal(size=8) for t in texts])


@pytest.fixture
def server(monkeypatch):
    state, lock = SimpleNamespace(encode=hashed(0), asked=[], most=2048, left=10**6), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            with lock:
                status, reply = (
                    413 if len(texts) > state.most else 200 if state.left else 500,
                    {"error": {"message": KEY}},
                )
                if status == 200 and self.headers["Authorization"] == f"Bearer {KEY}":
                    state.left -= 1
                    state.asked += [] if texts[0] in served.WITNESSES else [texts]
                    rows = [{"index": i, "embedding": v} for i, v in enumerate(state.encode(texts).tolist())]
                    reply = {"data": rows[::-1]}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{listening.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield state
        listening.shutdown()


def ranks(dataset, encoder, **settings):
    return analogon.retrieve(dataset, encoder, per_analogy=True, **settings).select(["rank", "top2"])


def test_a_served_model_scores_as_it_does_here_within_the_servers_limits(
    server, pair_folder, save_bert, tmp_path
):
    server.encode, server.most = SentenceTransformer(str(save_bert(tmp_path / "bert"))).encode, 7
    assert ranks(pair_folder, "openai:bert") == ranks(pair_folder, tmp_path / "bert")
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_request_holds_no_more_than_the_apis_tokens(server, pair_folder, monkeypatch):
    monkeypatch.setattr(served, "MOST_BYTES", 100)
    ranks(pair_folder, "openai:m")
    assert max(len("".join(texts)) for texts in server.asked) in range(80, 101)


def test_each_run_asks_once_unless_a_revision_names_the_weights(server, pair_folder):
    solvers = {"solver": ["3cosadd", "nearest-c", lambda a, b, c: b]}
    first = ranks(pair_folder, "openai:m", **solvers)
    assert sum(map(len, server.asked)) == 30
    server.encode = hashed(1)
    assert first != ranks(pair_folder, "openai:m", **solvers) == ranks(pair_folder, server, **solvers)
    server.asked.clear()
    for _ in range(2):
        ranks(pair_folder, {"model": "openai:m", "revision": "v1"})
    assert sum(map(len, server.asked)) == 30


@pytest.mark.parametrize(("salt", "asked"), [(0, 30), (1, 42)])
def test_a_job_resumes_only_on_the_same_model(server, pair_folder, salt, asked):
    encoder, server.left = {"model": "openai:m", "batch_size": 4, "concurrency": 1, "retries": 0}, 4
    with pytest.raises(AnalogonError, match=r"gave no answer.*\[key\]"):
        ranks(pair_folder, encoder)
    server.encode, server.left = hashed(salt), 10**6
    assert ranks(pair_folder, encoder) == ranks(pair_folder, server)
    assert sum(map(len, server.asked)) == asked


def test_a_model_that_changes_in_the_middle_gives_no_score(server, pair_folder):
    server.encode = lambda texts: hashed(len(server.asked) > 1)(texts)
    with pytest.raises(AnalogonError, match="changed"):
        ranks(pair_folder, {"model": "openai:m", "batch_size": 8})
