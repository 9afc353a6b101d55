import hashlib
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unicodedata import normalize

import pytest

from analogon.data import public
from analogon.data.check import oddities
from analogon.data.named import content_digest, read_named
from analogon.data.read import read_set
from analogon.errors import AnalogonError
from analogon.notes import taking_notes

CONTENT = b"p\tq\nr\ts\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A loopback server in place of GitHub, with a BATS of one small file."""
    state = SimpleNamespace(body=CONTENT, status=200, asked=[], file=tmp_path / "bats/Kind/I01 [x + y].txt")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    listing = public.PublicFile(
        "bats", "Kind/I01 [x + y].txt", "", "", "", hashlib.sha256(CONTENT).hexdigest()
    )
    monkeypatch.setattr(public, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(public, "public_files", lambda name: (listing,))
    monkeypatch.setenv("ANALOGON_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    state.stop = lambda: (server.shutdown(), server.server_close())
    yield state
    state.stop()


def test_a_set_is_downloaded_once_and_then_used_as_it_is(host):
    before = content_digest("bats")
    assert not host.asked
    assert read_named("bats").texts == ("p", "q", "r", "s")
    assert content_digest("bats") == before
    host.file.write_bytes(CONTENT + b"t\tu\n")
    assert len(read_named("bats")) == 6
    assert content_digest("bats") != before
    assert host.asked == [f"/{public.ADDRESSES['bats']}/Kind/I01%20%5Bx%20%2B%20y%5D.txt"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": CONTENT.upper()}, "wrong checksum"),
        ({"body": CONTENT[:4]}, "cut short"),
        ({"status": 503}, "answered 503"),
    ],
)
def test_a_failed_download_leaves_nothing_and_the_next_one_works(host, fault, message):
    vars(host).update(fault)
    with pytest.raises(AnalogonError, match=message):
        read_named("bats")
    assert not list(host.file.parent.iterdir())
    host.body, host.status = CONTENT, 200
    assert len(read_named("bats")) == 2


def test_without_a_network_the_message_says_where_to_put_the_file(host):
    host.stop()
    with pytest.raises(AnalogonError, match="Cannot reach") as refusal:
        read_named("bats")
    assert str(host.file) in str(refusal.value)


def test_a_folder_that_cannot_be_written_is_named(host):
    host.file.parents[1].touch()
    with pytest.raises(AnalogonError, match="Set ANALOGON_DATA to a writable folder"):
        read_named("bats")


def test_the_public_files_have_their_pinned_checksums(public_data):
    for name in public.ADDRESSES:
        for file in public.public_files(name):
            assert hashlib.sha256((public_data / name / file.file).read_bytes()).hexdigest() == file.sha256


def test_sats_has_its_published_counts_by_name_and_by_path(public_data):
    sats, copy = read_named("sats"), read_set(public_data / "sats")
    assert (len(sats.texts), len(sats), len(sats.select("test"))) == (3024, 78_400, 39_200)
    assert Counter(r.split for r in sats.relations) == {"train": 12, "validation": 4, "test": 16}
    assert copy.texts == tuple(normalize("NFC", text) for text in sats.texts) != sats.texts
    labels = [[(r.name, r.category, r.split) for r in each.relations] for each in (sats, copy)]
    assert labels[0] == labels[1]
    said = "\n".join(oddities(sats))
    assert all(part in said for part in ("removed: 908,", "is zero: 1,", "earlier one: 1,"))
    assert "removed: 313," in "\n".join(oddities(sats.select("test")))


@pytest.mark.parametrize("name", ["starter", "grid", "sats", "google", "bats", "msr", "costra"])
def test_a_named_set_has_no_notes(public_data, name):
    with taking_notes() as notes:
        read_named(name)
    assert notes == []


def sizes(analogies):
    return sum((Counter({r.category: len(r)}) for r in analogies.relations), Counter())


def test_google_is_its_listed_questions_in_order(public_data):
    google = read_named("google")
    lines = (public_data / "google/questions-words.txt").read_text().splitlines()
    read = [[google.texts[i] for i in row] for r in google.relations for row in r.quadruples.tolist()]
    assert read == [line.split() for line in lines if not line.startswith(":")]
    assert (len(google), sizes(google)) == (19_544, {"semantic": 8869, "syntactic": 10_675})


def test_bats_has_four_categories_and_several_answers(public_data):
    bats = read_named("bats")
    assert (len(bats), list(sizes(bats).values())) == (98_000, [24_500] * 4)
    assert all(text and "/" not in text for text in bats.texts)
    assert max(len(answers) for r in bats.relations for answers in r.accepted) > 20


def test_each_msr_relation_holds_the_forms_that_it_names(public_data):
    msr = read_named("msr")
    assert (len(msr), [len(r) for r in msr.relations]) == (8000, [500] * 16)
    forms = {}
    for relation in msr.relations:
        for tag, column in zip(relation.name.split("_"), relation.pairs.T, strict=True):
            forms.setdefault(tag, set()).update(msr.texts[i] for i in column)
    endings = {"JJR": ("er", "worse"), "JJS": "st", "NNPOS": "'s", "VBZ": "s"}
    assert all(word.endswith(ending) for tag, ending in endings.items() for word in forms[tag])
    for tags in (("JJ", "JJR", "JJS"), ("NN", "NNS", "NNPOS"), ("VB", "VBZ"), ("VBD", "VBZ")):
        assert len(set().union(*(forms[tag] for tag in tags))) == sum(len(forms[tag]) for tag in tags)


@pytest.mark.parametrize(("name", "counts"), [("semantic_op", (300, 1)), ("syntactic", (10_000, 20))])
def test_the_german_files_are_read_whole(public_data, name, counts):
    german = read_set(public_data / "german" / f"{name}.questions")
    assert (len(german), len(german.relations)) == counts
