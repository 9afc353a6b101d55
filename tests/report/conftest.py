import json
import shutil
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from conftest import NOUNS, missing, save_bert

from analogon.config.schema import parse_config
from analogon.report.results import Results
from analogon.sweep.plan import plan
from analogon.sweep.runs import write_run

MARKUP = "</script><img src=x onerror=alert(1)>"
RELATIONS = {"past": "ed", MARKUP: "s", "=1+1 & 50% _x_ \x1b[2J 日本": "ing", "__proto__": "er"}
ENCODER = "{{7*7}} <b>$\\é</b> '\")"

GENERATOR = """
import random

class Sometimes:
    def generate(self, premises, seed):
        chance = random.Random(seed)
        return [c + " " + b.split()[-1] if chance.random() < 0.7 else MARKUP for _, b, c in premises]
"""


@dataclass
class Run:
    folder: Path
    results: Results
    markup: str = MARKUP
    encoder: str = ENCODER


@pytest.fixture(scope="session")
def finish():
    """Builds a config's cells in this process, less those that `fails` picks, and writes the run's folder."""

    def run(folder, config, fails=lambda labels: False):
        planned = plan(parse_config({"results": str(folder / "results"), **config}))
        for cell in planned.cells:
            if not fails(cell.labels):
                planned.store.get(cell.stage)
        return Run(planned.folder, write_run(planned, allow_holes=True))

    return run


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, finish):
    """A run with every kind of cell, seeds and a hole, whose names and texts are markup of many kinds."""
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    pairs = [
        {
            "relation": name,
            "category": "<i>" * (r % 2) + "x",
            "a": (a := f"<!--{r} w{r}.{i}"),
            "b": f"{a} {ending}",
        }
        for r, (name, ending) in enumerate(RELATIONS.items())
        for i in range(8)
    ]
    (folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    words = sorted({word for pair in pairs for word in pair["b"].split()})
    for name, width in (("wide", 48), ("narrow", 3)):
        lines = [f"{word} {' '.join(map(str, rng.normal(size=width)))}\n" for word in words]
        (folder / f"{name}.txt").write_text("".join(lines))
    (folder / "sometimes.py").write_text(f"MARKUP = {MARKUP!r}\n{GENERATOR}")
    config = {
        "datasets": {"my <set>": str(folder / "pairs.jsonl")},
        "encoders": {
            ENCODER: {"model": str(folder / "wide.txt")},
            "narrow": {"model": str(folder / "narrow.txt")},
        },
        "generators": {"[sometimes]": {"model": "sometimes:Sometimes"}},
        "sweeps": [
            {
                "datasets": ["my <set>"],
                "encoders": [ENCODER, "narrow"],
                "solvers": ["3cosadd", "nearest-c", "adaptive", "3cosmul"],
                "candidates": ["neither", "both"],
                "no_model": False,
            },
            {"datasets": ["my <set>"], "generators": ["[sometimes]"], "seeds": [0, 1], "sample": 100},
        ],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return finish(folder, config, lambda labels: labels.get("solver") == "3cosmul")


class Moody(BaseHTTPRequestHandler):
    """A chat server that refuses, runs out of room or answers, as the question's checksum has it."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        choice = [
            {"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"},
            {"message": {"content": "Let me see"}, "finish_reason": "length"},
            {"message": {"content": "the {} saw a {}".format(*NOUNS[0])}, "finish_reason": "stop"},
        ][zlib.crc32(str(body["messages"]).encode()) % 3]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def studied(tmp_path_factory, finish):
    """A run with layers, the baseline that uses no model, two prompts, replies with no answer, and multiple choice."""
    folder = tmp_path_factory.mktemp("studied")
    verbs = {"sees": "saw", "likes": "liked", "finds": "found"}
    pairs = {
        verb: [[f"the {n} {v} a {thing}" for v in (verb, past)] for n, thing in NOUNS]
        for verb, past in verbs.items()
    }
    rows = [{"relation": verb, "a": a, "b": b} for verb, own in pairs.items() for a, b in own]
    (folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    asked = [
        {
            "relation": verb,
            "stem": own[at - 1],
            "choice": [each[at] for each in pairs.values()],
            "answer": answer,
        }
        for answer, (verb, own) in enumerate(pairs.items())
        for at in range(len(own))
    ]
    (folder / "asked.jsonl").write_text("\n".join(map(json.dumps, asked)))
    with ThreadingHTTPServer(("127.0.0.1", 0), Moody) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {
            "datasets": {name: str(folder / f"{name}.jsonl") for name in ("pairs", "asked")},
            "encoders": {"bert": {"model": str(save_bert.__wrapped__()(folder / "bert"))}},
            "generators": {
                "moody": {"model": "openai:m", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
            },
            "sweeps": [
                {
                    "datasets": ["pairs"],
                    "encoders": ["bert"],
                    "layer": "all",
                    "candidates": ["neither"],
                    "pcs": False,
                },
                {
                    "datasets": ["pairs"],
                    "generators": ["moody"],
                    "prompt": ["chat", "paper"],
                    "wrong_pair": True,
                },
                {"datasets": ["asked"], "encoders": ["bert"], "choose": True},
            ],
        }
        run = finish(folder, config)
        server.shutdown()
    return run


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or missing(f"the program {name}")
