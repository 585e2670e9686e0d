"""No password, token, pepper or webhook address reaches anything that we write."""

import base64
import logging
import time
from urllib.parse import quote, urlsplit

import pytest
from azure.core.credentials import AccessToken

from tests.support.app import Webhook, body, logged, open_app
from tests.support.estate import on
from tests.support.servers import free_port
from weaver.catalogue.database import Database
from weaver.engines.tsql import sign_in
from weaver.errors import WeaverError

PASSWORD = "Quern9;Stone8}Tolls7@Hopper6"
PEPPER, HOOK, TOKEN = "millrace5'sluice4", "Tailrace3", "Gudgeon2"
PARTS = ("Quern9", "Stone8", "Tolls7", "Hopper6", "millrace5", "sluice4", HOOK, TOKEN)


def leaks(*texts, more=()):
    written = "\n".join(map(str, texts))
    return [line for line in written.splitlines() if any(part in line for part in (*PARTS, *more))]


@pytest.fixture(autouse=True)
def _debug_level(caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr("weaver.engines.server.MOST_FAULTS", 0)  # a closed port stays closed


def test_a_run_that_fails_writes_no_secret_anywhere(estate, azurite, monkeypatch, caplog):
    monkeypatch.setenv("WEAVER_PEPPER", PEPPER)
    estate.feed("Sack", "N varchar(40)", "('" + PEPPER.replace("'", "''") + "')")
    header = "Primary key: N\nSurrogate key: Sack key\nSchema: {N: int}\nDependencies: []"
    estate.table("Grain.Good", header, "select 1 as N")
    estate.table("Grain.Quoting", header, "select cast(N as int) as N from Feed.Sack")
    said = [estate.cli("build").output]
    said.append(estate.cli("query", f"Warehouse/{estate.target}", f"select * from Feed.[{PEPPER}]").output)
    assert "***" in said[-1], "a database's message that quotes a secret has it hidden"

    with Webhook(f"/hooks/{HOOK}") as webhook, open_app(estate, azurite) as app:
        monkeypatch.setenv("WEAVER_NOTIFY_URL", webhook.url)
        webhook.codes = [503, 404, 404]
        accepted = body(app.http("POST", "runs", {"fault_tolerant": True}))
        messages = [each.content for each in app.queue().peek_messages(32)]
        messages = [base64.b64decode(each) for each in messages]
        code, report = app.finish(accepted["workflow_id"])
        app.stop()
        for command in ("load --fault-tolerant", "runs show --json", "health", "sql Grain.Good", "doctor"):
            said.append(estate.cli(*command.split()).output)

    catalogue = Database(estate.server, estate.catalogue)
    stored = [
        *(
            catalogue.read(f"select * from _.{table}")
            for table in ("Workflow", "WorkflowEvent", "Definition")
        ),
        estate.query("select * from [_].[Receipt]"),
        estate.query("select * from Grain.Good"),
    ]
    if estate.engine == "sqlserver":
        stored.append(estate.query("select definition from sys.sql_modules"))
    assert (code, len(messages), len(webhook.posts)) == (500, 2, 3)
    assert logged(caplog, "notify_failed")
    assert leaks(*stored, more=[urlsplit(estate.url).password or HOOK]) == []
    status_token = accepted["status_url"].rpartition("=")[2]
    others = [status_token, urlsplit(estate.url).password or HOOK]
    assert leaks(*said, report, webhook.posts, messages, caplog.text, more=others) == []


@pytest.mark.parametrize("password", [PASSWORD, quote(PASSWORD, safe="")], ids=["as typed", "escaped"])
@on("postgres", "sqlserver")
def test_a_refused_sign_in_does_not_repeat_the_password(estate, azurite, monkeypatch, caplog, password):
    right, said = urlsplit(estate.url), []
    wrong = estate.url.replace(f":{right.password}@", f":{password}@")
    closed = wrong.replace(str(right.port), str(free_port()))  # ODBC would wait out its time-out there
    for url in (wrong, wrong.replace("://", ":/"), *[closed] * (estate.engine == "postgres")):
        monkeypatch.setenv("WEAVER_CONNECTION", url)
        for command in ("load --json", "doctor"):
            result = estate.cli(*command.split())
            assert result.exit_code == 1
            said.append(result.output)
        with open_app(estate, azurite) as app:
            reply = app.http("POST", "runs")
            with pytest.raises(WeaverError):
                app.tick("sweep")  # the host logs its traceback
        assert reply.status_code in (500, 503)
        said.append(reply.get_body())
    assert "password" in said[0]
    assert leaks(*said, caplog.text) == []


@on("sqlserver")
def test_a_failed_connection_does_not_repeat_its_token(estate, monkeypatch, caplog):
    asked = []

    class Credential:
        def get_token(self, *scopes, **_):
            asked.append(scopes)
            return AccessToken(TOKEN, int(time.time()) + 3600)

    monkeypatch.setattr(sign_in, "default_credential", lambda *_: Credential())
    monkeypatch.setattr("weaver.engines.tsql.server.LOGIN_SECONDS", 1)
    result = estate.cli("load", "--json", "--connection", f"sqlserver://127.0.0.1:{free_port()}")
    assert (result.exit_code, bool(asked)) == (1, True)
    assert leaks(result.output, caplog.text) == []
