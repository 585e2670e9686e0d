"""The app's triggers and settings."""

import json
import os
import socket
import subprocess
import sys
import threading
import time

import pytest
from azure.core.credentials import AccessToken
from azure.core.pipeline.transport import RequestsTransport

from tests.support.app import APP, App, body, logged
from tests.support.servers import REPOSITORY
from weaver.engines.tsql import sign_in
from weaver.errors import ConfigError
from weaver.functions.storage import CONNECTION, queue_client
from weaver.run.notify import announce_unstarted

SETTINGS = """
workspace: Test
catalogue: Warehouse/Catalogue
schedules:
  every-hour: {cron: "0 0 * * * *"}
  every_hour: {cron: "0 5 * * * *", test: true}
"""


@pytest.fixture
def configuration(tmp_path, monkeypatch):
    path = tmp_path / "settings.yml"
    path.write_text(SETTINGS)
    monkeypatch.setenv("WEAVER_CONFIG", str(path))
    return path


def test_each_schedule_is_a_timer_and_only_the_status_route_is_open(configuration):
    with App(APP, "unused") as app:
        triggers = app.triggers
    assert {name: each["schedule"] for name, each in triggers.items() if "schedule" in each} == {
        "sweep": "0 0 */6 * * *",
        "schedule_every-hour": "0 0 * * * *",
        "schedule_every_hour": "0 5 * * * *",
    }
    levels = {name: each["authLevel"] for name, each in triggers.items() if "authLevel" in each}
    assert {name: level for name, level in levels.items() if level != "FUNCTION"} == {
        "run_status": "ANONYMOUS"
    }
    assert [each["queueName"] for each in triggers.values() if "queueName" in each] == [
        "weaver-nodes",
        "weaver-nodes-poison",
    ]


@pytest.mark.parametrize(
    ("setting", "crons"), [('"0 0 3 * * *"', ["0 0 3 * * *"]), ("off", []), ('"Off"', [])]
)
def test_the_safety_sweep_is_the_only_timer_of_an_app_with_no_schedule(configuration, setting, crons):
    configuration.write_text(f"{SETTINGS.partition('schedules')[0]}safety_sweep: {setting}")
    with App(APP, "unused") as app:
        assert [each["schedule"] for each in app.triggers.values() if "schedule" in each] == crons


def test_importing_the_app_touches_no_network_and_no_slow_library(configuration):
    script = """if True:
        import json, sys
        def refuse(event, _):
            assert event not in ("socket.connect", "socket.getaddrinfo"), event
        sys.addaudithook(refuse)
        import function_app
        print(json.dumps(list(sys.modules)))"""
    settings = os.environ | {"WEAVER_CONNECTION": "postgresql://127.0.0.1:1"}
    imported = json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY, env=settings)
    )
    assert not {"sqlglot", "duckdb", "psycopg", "pyodbc", "azure.identity", "rich"}.intersection(imported)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "Set WEAVER_CONNECTION"),
        ({"WEAVER_CONNECTION": "duckdb:{folder}"}, "weaver build"),
        ({"WEAVER_CONNECTION": "duckdb:{folder}", "WEAVER_CONFIG": "absent.yml"}, "has no absent.yml"),
        (
            {"WEAVER_CONNECTION": "duckdb:{folder}", "WEAVER_PEPPER": "@Microsoft.KeyVault(SecretName=p)"},
            "WEAVER_PEPPER is a Key Vault reference",
        ),
    ],
)
def test_an_app_that_is_not_set_up_refuses_a_run_with_the_remedy(configuration, monkeypatch, settings, said):
    for name, value in settings.items():
        monkeypatch.setenv(name, value.format(folder=configuration.parent))
    with App(APP, "unused") as app:
        reply = app.http("POST", "runs")
    assert reply.status_code == 500
    assert said in body(reply)["error"]["message"]
    assert not list(configuration.parent.rglob("*.duckdb"))


def test_a_broken_configuration_leaves_the_routes_to_say_so(configuration, caplog):
    configuration.write_text(SETTINGS.replace("0 5 *", "0 75 *"))
    with App(APP, "unused") as app:
        assert "settings.yml:6" in body(app.http("POST", "runs"))["error"]["message"]
    assert logged(caplog, "configuration_refused")


@pytest.mark.parametrize(
    ("setting", "value", "address"),
    [
        ("queueServiceUri", "https://127.0.0.1:1/mill/", "https://127.0.0.1:1/mill/weaver-nodes"),
        ("accountName", "mill", "https://mill.queue.core.windows.net/weaver-nodes"),
    ],
)
def test_a_managed_identity_signs_for_the_queue(monkeypatch, setting, value, address):
    class Credential:
        def __init__(self, client_id):
            self._client_id = client_id

        def get_token(self, *scopes, **_):
            return AccessToken(f"{self._client_id} {scopes[0]}", int(time.time()) + 3600)

    def intercept(transport, request, **_):
        raise LookupError(request)

    monkeypatch.delenv(CONNECTION, raising=False)
    monkeypatch.setenv(f"{CONNECTION}__{setting}", value)
    monkeypatch.setenv(f"{CONNECTION}__clientId", "miller")
    monkeypatch.setattr(sign_in, "default_credential", Credential)
    monkeypatch.setattr(RequestsTransport, "send", intercept)
    with pytest.raises(LookupError) as unsent:
        queue_client().send_message("hello")

    [request] = unsent.value.args
    assert request.url.startswith(f"{address}/messages")
    assert request.headers["Authorization"] == "Bearer miller https://storage.azure.com/.default"


def test_storage_settings_are_read_as_the_host_reads_them(monkeypatch):
    example = json.loads((REPOSITORY / "local.settings.example.json").read_text())["Values"]
    monkeypatch.setenv(CONNECTION, example[CONNECTION])
    assert queue_client().url == "http://127.0.0.1:10001/devstoreaccount1/weaver-nodes"
    monkeypatch.setenv(CONNECTION, "half a string")
    with pytest.raises(ConfigError, match="not a storage connection string"):
        queue_client()
    monkeypatch.delenv(CONNECTION)
    with pytest.raises(ConfigError, match="queueServiceUri"):
        queue_client()


def test_the_webhook_is_tried_again_and_its_text_is_no_markup(webhook, caplog):
    webhook.codes = [503]
    announce_unstarted("nightly", "Test", "<!channel> " + "x" * 5000)
    assert len(webhook.posts) == 2
    assert webhook.posts[1]["text"].startswith("Weaver run nightly: failed\nrun: &lt;!channel&gt;")
    assert len(webhook.posts[1]["problems"][0]["message"]) == 1000
    assert not logged(caplog, "notify_failed")


def test_a_webhook_that_fails_is_only_logged(webhook, monkeypatch, caplog):
    webhook.codes = [404, 302]
    for url in (webhook.url, webhook.url, "hooks/weaver"):
        monkeypatch.setenv("WEAVER_NOTIFY_URL", url)
        announce_unstarted("nightly", "Test", "Why.")
    reasons = [entry["reason"].partition(".")[0] for entry in logged(caplog, "notify_failed")]
    assert reasons == ["HTTP 404", "HTTP 302", "MissingSchema"]


def test_a_webhook_that_answers_a_byte_at_a_time_is_given_up(monkeypatch, caplog):
    monkeypatch.setattr("weaver.run.webhook.DEADLINE_SECONDS", 0.3)
    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:

        def drip():
            with server.accept()[0] as connection:
                while not done.wait(0.05):
                    connection.send(b"H")

        threading.Thread(target=drip, daemon=True).start()
        monkeypatch.setenv("WEAVER_NOTIFY_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        announce_unstarted("nightly", "Test", "Why.")
        done.set()
    assert "No answer" in logged(caplog, "notify_failed")[0]["reason"]
