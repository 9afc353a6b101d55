"""`python echo_server.py PORT PIDS`: a chat server that is slow to load, and has a child. Both note their ids.

While PIDS.slow exists, the first question is left waiting, as is any about 'wait'.
"""

import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if time.monotonic() > self.server.loaded else 503)
        self.end_headers()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.server.is_slow or "wait" in body:
            Path(f"{sys.argv[2]}.waiting").touch()
            time.sleep(3600)
        text = "ready" if time.monotonic() > self.server.loaded else "loading"
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    server, slow = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler), Path(f"{sys.argv[2]}.slow")
    server.loaded, server.is_slow = time.monotonic() + 0.5, slow.exists()
    slow.unlink(missing_ok=True)
    child = subprocess.Popen(["sleep", "3600"])
    with Path(sys.argv[2]).open("a") as pids:
        print(os.getpid(), child.pid, file=pids)
    server.serve_forever()
