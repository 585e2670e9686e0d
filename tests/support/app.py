"""The real function_app.py under the host, and what stands around it: a webhook, and a hand on its loads."""

import json
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from azure.functions import QueueMessage

from tests.support.host import Host
from tests.support.servers import REPOSITORY
from weaver.functions.storage import queue_client
from weaver.run.attempts import Attempts

APP = REPOSITORY / "function_app.py"
PATIENCE = 120  # seconds, only so that a broken test ends


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.05)
    return found


def body(reply):
    return json.loads(reply.get_body())


def statuses(report):
    return {node["logical_id"].rpartition("/")[2]: node["status"] for node in report["nodes"]}


def logged(caplog, event):
    entries = (json.loads(record.getMessage()) for record in caplog.records if record.name == "weaver")
    return [entry for entry in entries if entry["event"] == event]


class App(Host):
    def post(self, options=None, path="runs"):
        """Start a run, and give its ID."""
        reply = self.http("POST", path, options)
        assert reply.status_code == 202, reply.get_body()
        return body(reply)["workflow_id"]

    def report(self, id):
        return body(self.http("GET", f"runs/{id}"))

    def runs(self):
        return body(self.http("GET", "runs"))["runs"]

    def finish(self, id):
        """Listen until a run has ended, and give its status code and report."""
        self.start()
        until(lambda: self.http("GET", f"runs/{id}").status_code != 202)
        reply = self.http("GET", f"runs/{id}")
        return reply.status_code, body(reply)

    def deliver(self, message):
        """Hand a message to the queue function at once, in this thread."""
        self._invoke("execute_node", QueueMessage(body=message.to_json()))

    def queue(self):
        return queue_client()


@contextmanager
def open_app(estate, azurite, **faults):
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("WEAVER_CONFIG", str(estate.folder / "workspace-config.yml"))
        if estate.engine == "duckdb":  # or each call would open and close the files
            stack.enter_context(estate.server.held())
        yield stack.enter_context(App(APP, azurite.new_account(), **faults))


class Loads:
    """Holds chosen loads between their claim and their SQL, so that no test need time an overlap."""

    def __init__(self, monkeypatch):
        self.started, self._gates, run = [], defaultdict(threading.Event), Attempts.run

        def gated(attempts, node, *rest):
            self.started.append(node.object.local)
            if gate := self._gates.get(node.object.local):
                assert gate.wait(PATIENCE)
            return run(attempts, node, *rest)

        monkeypatch.setattr(Attempts, "run", gated)

    @contextmanager
    def holding(self, *tables):
        for table in tables:
            self._gates[table].clear()
        try:
            yield
        finally:
            for table in tables:
                self._gates[table].set()

    def wait_for(self, *tables):
        until(lambda: set(tables) <= set(self.started))


class Webhook(HTTPServer):
    """Keeps each body that it is sent. It answers with `codes` in turn, and then with 200."""

    def __init__(self, path="/hooks/weaver"):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url, self.posts, self.codes = f"http://127.0.0.1:{self.server_port}{path}", [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.codes.pop(0) if self.server.codes else 200)
        self.end_headers()

    def log_message(self, *_):
        pass
