import errno
import gc
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from weakref import WeakSet

import pytest

from analogon.digests import Local
from analogon.errors import AnalogonError
from analogon.store.stage import Stage
from analogon.store.store import MARKER, Store, locked


def artefact(build, file=None):
    class Test(Stage):
        folder, version, slug = "test", "1", "x"
        set: Local | None

        def build(self, job):
            return build(job)

    return Test(file)


def counting(calls, **facts):
    def build(job):
        calls.append(1)
        (job.out / "result").write_text("whole")
        return dict(facts)

    return artefact(build)


def test_two_writers_build_once(tmp_path):
    calls = []
    with ThreadPoolExecutor(4) as threads:
        stored = list(threads.map(lambda _: Store(tmp_path).get(counting(calls)), range(4)))
    assert len(calls) == 1
    assert {(each.path / "result").read_text() for each in stored} == {"whole"}


@pytest.mark.parametrize("victim", ["result", "manifest.json"])
def test_a_truncated_artefact_is_built_again(tmp_path, victim):
    calls, store = [], Store(tmp_path)
    (store.get(counting(calls)).path / victim).write_text("w")
    assert (store.get(counting(calls)).path / "result").read_text() == "whole"
    assert len(calls) == 2


def test_a_deleted_marker_costs_no_work(tmp_path):
    calls, store = [], Store(tmp_path)
    marker = store.get(counting(calls)).path / MARKER
    marker.unlink()
    store.build(counting(calls))
    assert marker.exists()
    assert len(calls) == 1


def test_a_provisional_artefact_is_found_but_tried_again(tmp_path):
    calls, store = [], Store(tmp_path)
    store.get(counting(calls, provisional=True))
    assert store.find(counting(calls))
    store.get(counting(calls))
    store.get(counting(calls))
    assert len(calls) == 2


def test_a_full_disk_publishes_nothing_and_keeps_the_checkpoint(tmp_path):
    def fill(job):
        (job.work / "checkpoint").write_text("half")
        (job.out / "result").write_text("par")
        raise OSError(errno.ENOSPC, "No space left on device")

    store = Store(tmp_path)
    with pytest.raises(AnalogonError, match="No space left"):
        store.get(artefact(fill))
    assert not store[artefact(fill)].path.exists()
    assert store.get(artefact(lambda job: {"found": (job.work / "checkpoint").read_text()})).facts == {
        "found": "half"
    }


def test_a_file_that_changed_after_planning_is_not_stored_under_the_old_key(tmp_path):
    (tmp_path / "data").write_text("old")
    planned = artefact(lambda job: {}, Local.of(tmp_path / "data"))
    (tmp_path / "data").write_text("new")
    with pytest.raises(AnalogonError, match="has changed since"):
        Store(tmp_path).get(planned)


@pytest.mark.parametrize("left_by", ["another host", "flock"])
def test_a_dead_jobs_lock_does_not_hold_a_retry_where_there_is_no_flock(tmp_path, monkeypatch, left_by):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "No flock")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr("analogon.store.store.LEASE", 0.3)
    work, lock = tmp_path / "stage", tmp_path / "stage.lock"
    with locked(work, "it"):
        held = lock.read_text()
    assert socket.gethostname() in held
    lock.write_text(held.replace(socket.gethostname(), "node-17") if left_by == "another host" else "")
    os.utime(lock, (0, 0))
    with locked(work, "it"):
        assert "node-17" not in lock.read_text()


@pytest.mark.parametrize("refers_to_itself", [True, False])
def test_a_stage_leaves_no_model_on_the_gpu(tmp_path, monkeypatch, request, refers_to_itself):
    class Model:
        pass

    def build(job):
        on_gpu.add(model := Model())
        model.whole = model if refers_to_itself else None
        return {}

    on_gpu, before = WeakSet(), gc.get_stats()[-1]["collections"]
    cuda = SimpleNamespace(is_initialized=lambda: True, device_count=lambda: 2)
    cuda.memory_allocated = lambda gpu: gpu * len(on_gpu)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    request.addfinalizer(gc.enable)
    gc.disable()
    Store(tmp_path).get(artefact(build))
    assert not on_gpu
    assert gc.get_stats()[-1]["collections"] - before == refers_to_itself
