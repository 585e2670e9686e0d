"""`--app URL`, against the real app and against servers that misbehave."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.host import KEY, Host
from tests.support.servers import REPOSITORY
from weaver.cli import remote


@pytest.fixture(autouse=True)
def _key_and_no_patience(monkeypatch):
    monkeypatch.setenv("WEAVER_APP_KEY", KEY)
    monkeypatch.setattr(remote, "back_off", lambda *_, **__: 0.05)


@pytest.fixture
def scripted():
    """A server that gives these (status, headers, body) in turn, and then repeats the last."""
    replies, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            requests.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
            status, headers, body = replies[min(len(requests), len(replies)) - 1]
            if not status:
                return  # the connection closes with no reply
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", replies, requests
        server.shutdown()


def test_runs_are_started_seen_and_steered_through_the_app(
    run, run_json, starter, edit, azurite, monkeypatch
):
    edit("Warehouse/Shop/Stock.Plant.sql", "'Thyme'", "'Basil'")
    run("build")
    monkeypatch.setenv("WEAVER_CONNECTION", f"duckdb:{starter / '.weaver'}")
    monkeypatch.setenv("WEAVER_CONFIG", str(starter / "workspace-config.yml"))
    queues = {"maxPollingInterval": "00:00:00.1"}
    with Host(REPOSITORY / "function_app.py", azurite.new_account(), queues=queues) as host:
        app = ("--app", host.serve() + "/api/")
        waiting = json.loads(host.http("POST", "runs", {}).get_body())["workflow_id"]
        assert "is cancelled" in run("runs", "cancel", waiting, *app).stdout
        host.start()

        assert "    1 selected" in run("load", "--dry-run", *app).stdout
        assert 'Did you mean "Shop"?' in run("load", "Warehouse/Shp", *app, code=1).stderr
        failed = run_json("load", *app, code=1)
        assert "1 of 3 rows were rejected" in failed["error"]["message"]
        id = failed["report"]["workflow_id"]
        assert f"weaver runs resume {id} --app http" in run("runs", "show", *app).stdout

        edit("Warehouse/Shop/Stock.Plant.sql", "'Basil', 'Herb', 4", "'Thyme', 'Herb', 4")
        run("build")
        resumed = run("runs", "resume", id, *app)
        assert "load succeeded: Warehouse/Shop" in resumed.stdout
        assert "Using the Function App at http://127.0.0.1" in resumed.stderr
        listed = run_json("runs", "list", *app)["runs"]
        assert [each["status"] for each in listed] == ["succeeded", "failed", "cancelled"]

        monkeypatch.setenv("WEAVER_APP_KEY", "a-wrong-key")
        refused = run("runs", "list", *app, code=1).output
        assert "refused the key" in refused
        assert "a-wrong-key" not in refused


def test_doctor_runs_inside_the_app_and_proves_its_queue(run, run_json, starter, azurite, monkeypatch):
    monkeypatch.setenv("WEAVER_CONNECTION", f"duckdb:{starter / '.weaver'}")
    monkeypatch.setenv("WEAVER_CONFIG", str(starter / "workspace-config.yml"))
    queues = {"maxPollingInterval": "00:00:00.1"}
    with Host(REPOSITORY / "function_app.py", azurite.new_account(), queues=queues) as host:
        app = ("--app", host.serve())
        with monkeypatch.context() as patch:
            patch.setitem(remote._SILENCES, "waiting", (remote._SILENCES["waiting"][0], 0))
            assert "No worker took the app's message" in run("doctor", *app, code=1).stdout
        host.start()
        checks = [each["check"] for each in run_json("doctor", "--rehearse", *app)["checks"]]
    assert (checks[0], len(checks)) == ("Queue function", len(set(checks)))
    assert {"Connection", "Auto", "Cleaning up", "Queue"} <= set(checks)
    assert host.errors == []


def test_a_doctor_whose_worker_dies_half_way_is_a_fault(run, scripted):
    def reply(code, status, *checks):
        lines = [{"check": name, "status": verdict, "message": "…"} for name, verdict in checks]
        return code, {}, json.dumps({"id": "0" * 32, "status": status, "checks": lines})

    app, replies, _ = scripted
    replies += [reply(202, "waiting"), reply(202, "running", ("Settings", "ok"), ("Connection", "ok"))]
    replies += [reply(500, "failed", ("Queue function", "fault"))]
    assert "✗ Queue function" in run("doctor", "--rehearse", "--app", app, code=1).stdout


def test_a_start_is_retried_under_one_idempotency_key(run, scripted):
    app, replies, requests = scripted
    accepted = json.dumps({"workflow_id": "a" * 32, "status_url": "unused"})
    replies += [(0, {}, ""), (503, {}, ""), (202, {}, accepted), (502, {}, "<html>")]
    assert (
        f"The run goes on. See it with: weaver runs show {'a' * 32}"
        in run("load", "--app", app, code=1).stderr
    )
    keys = [json.loads(body)["idempotency_key"] for path, body in requests if path == "/api/runs"]
    assert keys == [keys[0]] * 3
    assert len(requests) == 3 + remote.MOST_TRIES


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((302, {"Location": "/elsewhere"}, ""), "a redirect, which is not followed"),
        ((200, {}, "<html>"), "not as a Weaver app does"),
        ((200, {}, '{"runs": 1}'), "not as a Weaver app does"),
        ((500, {}, json.dumps({"error": {"message": f"No {KEY}\x1b[2J"}})), r"No ***\x1b[2J"),
    ],
)
def test_a_strange_reply_is_explained_and_not_followed(run, scripted, reply, message):
    app, replies, requests = scripted
    replies.append(reply)
    assert message in run("runs", "list", "--app", app, code=1).stderr
    assert len(requests) == 1


@pytest.mark.parametrize(
    "address",
    ["app", "ftp://app.invalid", "http://app.invalid", "https://app.invalid?code=s3cret", "https://["],
)
def test_an_address_that_is_malformed_or_would_expose_the_key_is_refused(address):
    with pytest.raises(remote.CommandError) as refusal:
        remote.RemoteApp(address)
    assert "https://" in str(refusal.value)
    assert "s3cret" not in str(refusal.value)
