"""A stand-in for Fabric's REST API, on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest


class Fabric(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, and then the last one for ever."""

    def do_GET(self):
        replies = self.server.replies
        self.server.asked.append((self.path, self.headers["Authorization"]))
        status, body, *retry_after = replies.pop(0) if len(replies) > 1 else replies[0]
        self.send_response(status)
        for seconds in retry_after:
            self.send_header("Retry-After", seconds)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=seconds.append, time=time.time))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return seconds


@pytest.fixture
def fabric_api(waits):
    with HTTPServer(("127.0.0.1", 0), Fabric) as server:
        server.asked = []
        server.api = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
