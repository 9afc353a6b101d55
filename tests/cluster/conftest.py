"""A real SLURM on loopback, with two nodes and emulated GPUs, and a model hub for its submit host."""

import getpass
import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from planted import save_tiny_t5

SLURM_CONF = """\
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=5
JobAcctGatherParams=OverMemoryKill
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
MinJobAge=7200
GresTypes=gpu
NodeName=DEFAULT CPUs=12 RealMemory=32000
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} Gres=gpu:a100:2 Features=large
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} Gres=gpu:a100-80gb:2
PartitionName=unused Nodes=n1 Default=YES State=INACTIVE
PartitionName=all Nodes=n2
PartitionName=accelerated Nodes=n1,n2
"""

# A compute node's Python can resolve no name and connect to nothing but its own node, and each try is recorded.
OFFLINE = """\
import os, socket, sys

def refuse(event, arguments):
    is_remote = event == "socket.connect" and arguments[0].family != socket.AF_UNIX
    host, port = arguments[1][:2] if is_remote else arguments[:2] if event == "socket.getaddrinfo" else (0, 0)
    if host and (host != "127.0.0.1" or os.environ.get("HF_ENDPOINT", "").endswith(f":{{port}}")):
        with open({record!r}, "a") as record:
            print(sys.argv[0], event, arguments, file=record)
        raise OSError("This node has no network")

sys.addaudithook(refuse)
"""


@dataclass(frozen=True)
class Slurm:
    folder: Path
    env: dict

    def call(self, *command):
        done = subprocess.run(command, env=self.env, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs(self):
        """Every job so far, oldest first, as scontrol describes it."""
        lines = self.call("scontrol", "--oneliner", "show", "job").splitlines()
        jobs = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]
        return sorted(filter(None, jobs), key=lambda job: int(job["JobId"]))

    def network_calls(self):
        return (self.folder / "network-calls").read_text()

    def wait_until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            logs = "\n".join(log.read_text()[-2000:] for log in self.folder.glob("*.out"))
            assert time.monotonic() < deadline, logs
            time.sleep(0.2)

    @contextmanager
    def daemon(self, name, *command):
        with (self.folder / f"{name}.out").open("w") as log:
            process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        try:
            yield
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def drain(self):
        if running := self.call("squeue", "--noheader", "--format=%i").split():
            self.call("scancel", *running)
            self.wait_until(lambda: not self.call("squeue", "--noheader"))


@pytest.fixture(scope="session")
def slurm():
    programs = ("munged", "slurmctld", "slurmd", "sbatch")
    if os.geteuid() or not all(map(shutil.which, programs)):
        pytest.fail("This needs root, and Debian's munge, slurmctld, slurmd and slurm-client.")
    with ExitStack() as stack:
        # Not pytest's folder: a socket's path must be short, and munge wants it open to all.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        cluster = Slurm(folder, _configure(folder))
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        munge = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        stack.enter_context(cluster.daemon("munged", "munged", "--foreground", *munge))
        cluster.wait_until((folder / "munge.sock").exists)
        stack.enter_context(cluster.daemon("slurmctld", "slurmctld", "-D", "-c"))
        for node in ("n1", "n2"):
            stack.enter_context(cluster.daemon(node, "slurmd", "-D", "-N", node))
        cluster.wait_until(
            lambda: cluster.call("sinfo", "-hN", "-paccelerated", "-o%t").split() == ["idle"] * 2
        )
        stack.callback(cluster.drain)
        yield cluster


def _configure(folder):
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [each.getsockname()[1] for each in free]
    conf = folder / "slurm.conf"
    conf.write_text(SLURM_CONF.format(folder=folder, ports=ports, user=getpass.getuser()))
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "n1", "n2", "bin", "offline"):
        (folder / name).mkdir()
    for number in range(2):
        (folder / f"gpu{number}").symlink_to(os.devnull)
    models = {"n1": "a100", "n2": "a100-80gb"}
    lines = [f"NodeName={node} Name=gpu Type={models[node]} File={folder}/gpu[0-1]\n" for node in models]
    (folder / "gres.conf").write_text("".join(lines))

    (folder / "network-calls").touch()
    (folder / "offline/sitecustomize.py").write_text(OFFLINE.format(record=str(folder / "network-calls")))
    wrappers = {
        "sbatch": f"PYTHONPATH={folder}/offline${{PYTHONPATH:+:$PYTHONPATH}}",
        "srun": f"SLURM_CONF={conf}",  # which Snakemake's job step drops
    }
    for name, setting in wrappers.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\n{setting} exec {shutil.which(name)} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    outside = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH"))}
    return outside | {"SLURM_CONF": str(conf), "PATH": f"{folder}/bin:{os.environ['PATH']}"}


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """The environment in which a tiny T5 is on the hub as lab/tiny-t5, and in no cache."""
    folder, commit = save_tiny_t5(tmp_path_factory.mktemp("tiny-t5")), "1" * 40
    files = {file.name: file.read_bytes() for file in folder.iterdir()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            if "/tree/" in path:
                listed = [{"type": "file", "path": n, "size": len(files[n]), "oid": commit} for n in files]
                body = json.dumps(listed).encode()
            elif path.startswith("/api/models/lab/tiny-t5"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "lab/tiny-t5", "sha": commit, "siblings": siblings}).encode()
            elif (body := files.get(path.rpartition("/")[2])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            return self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cache = tmp_path_factory.mktemp("hub-cache")
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(cache)}
        server.shutdown()
