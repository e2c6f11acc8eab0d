"""Downloads, from a small stand-in for the hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        path, files = urlparse(self.path).path, self.server.files
        self.server.asked.append(f"{self.command} {path}")
        if "/tree/" in path:
            answer = [
                {"type": "file", "path": name, "size": len(data), "oid": etag(data)} for name, data in files.items()
            ]
        else:
            answer = {"id": "toys/tiny", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        body = files.get(path.rpartition("/")[2], b"") if "/resolve/" in path else json.dumps(answer).encode()
        self.send_response(200 if "toys/tiny" in path and body else 404)
        for header in {"Content-Length": len(body), "ETag": etag(body), "X-Repo-Commit": COMMIT}.items():
            self.send_header(*header)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


def etag(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(tiny_folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {file.name: file.read_bytes() for file in tiny_folder.iterdir()} | {"pytorch_model.bin": b"no"}
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def generate(hub, tmp_path):
    own = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | own
    command = [sys.executable, "-m", "typica", "generate", "a", "--max-new-tokens", "2", "-m"]
    return lambda name: subprocess.run([*command, name], env=environment, capture_output=True, encoding="utf-8")


def test_a_first_download_says_its_size_and_the_next_run_needs_no_network(hub, generate):
    first = generate("toys/tiny")
    assert first.returncode == 0, first.stderr
    assert "Downloading toys/tiny (1 MB)" in first.stderr
    assert not any(".bin" in request for request in hub.asked)
    hub.asked.clear()
    assert generate("toys/tiny").returncode == 0
    assert hub.asked == []


def test_an_unknown_model(generate):
    run = generate("toys/absent")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "no such model" in run.stderr


def test_no_network(hub, generate):
    hub.shutdown()
    hub.server_close()
    run = generate("toys/tiny")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "check the network" in run.stderr
