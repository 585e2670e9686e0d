"""What the HTTP routes answer."""

import json

from tests.support.app import body, statuses
from tests.support.estate import on
from weaver.catalogue.database import Database
from weaver.errors import DatabaseError

pytestmark = on("duckdb")

BAD_BODIES = [
    ("{", "body"),
    ("[]", "body"),
    ("null", "body"),
    ("[" * 10_000, "body"),
    (" " * 300_000 + "{}", "body"),
    ('{"names": "Caf\xe9"}'.encode("cp1252"), "body"),
    ({"name": "Flour.Fine"}, "name"),
    ({"names": "Flour.Fien"}, "names"),
    ({"names": ["*"]}, "names"),
    ({"names": [""]}, "names"),
    ({"names": [1]}, "names"),
    ({"items": "Warehouse/Mil"}, "items"),
    ({"items": "Lakehouse/a/b"}, "items"),
    ({"reload": "perhaps"}, "reload"),
    ({"reload": True, "stale": True}, "reload"),
    ({"reload": True, "names": "Grain.Sack"}, "reload"),
    ({"reload": True, "names": []}, "names"),
    ({"reload": True, "items": [], "names": None}, "items"),
    ({"as_of": "2030-01-01T00:00:00Z"}, "as_of"),
    ({"as_of": "2030-01-01T00:00:00", "stale": True}, "as_of"),
    ({"as_of": "0001-01-01T00:00:00+14:00", "stale": True}, "as_of"),
    ({"concurrency": 0}, "concurrency"),
    ({"idempotency_key": ""}, "idempotency_key"),
]


def test_a_bad_request_gets_400_with_its_field_and_starts_nothing(app):
    for sent, field in BAD_BODIES:
        reply = app.http("POST", "runs", sent)
        assert (reply.status_code, body(reply)["error"]["field"]) == (400, field), str(sent)[:80]
    assert 'Did you mean "names"?' in body(app.http("POST", "runs", {"name": "x"}))["error"]["message"]
    for limit in ("0", "501", "ten"):
        assert body(app.http("GET", f"runs?limit={limit}"))["error"]["field"] == "limit"
    for method, path in [("GET", "0" * 32), ("GET", "it's"), ("POST", "x/resume"), ("POST", "x/cancel")]:
        assert app.http(method, f"runs/{path}").status_code == 404
    assert (app.runs(), app.errors) == ([], [])
    assert body(app.http("POST", f"runs/{app.post()}/resume", {"reload": True}))["error"]["field"] == "reload"


def test_a_dry_run_gives_the_plan_and_starts_nothing(app):
    with_mark = b'\xef\xbb\xbf{"dry_run": true, "names": "flour.fine", "descendants": true}\r\n'
    reply = app.http("POST", "runs", with_mark)

    assert (reply.status_code, body(reply)["workflow_id"]) == (200, None)
    assert statuses(body(reply)) == {"Flour.Fine": "validated", "Bread.Loaf": "validated"}
    assert app.runs() == []


def test_a_repeated_key_gives_the_same_run_whatever_its_result(app, mill):
    mill.query("update Feed.Sack set N = 'chaff'")
    first = app.http("POST", "runs", {"idempotency_key": "Tuesday"})
    id = body(first)["workflow_id"]
    assert app.post({"idempotency_key": "Tuesday"}) == id
    assert app.finish(id)[0] == 500

    again = app.http("POST", "runs", {"idempotency_key": "Tuesday", "reload": True})
    assert (again.status_code, again.headers["Location"]) == (202, first.headers["Location"])
    assert app.post({"idempotency_key": "tuesday"}) != id
    assert len(app.runs()) == 2
    assert len(body(app.http("GET", "runs?limit=1"))["runs"]) == 1


def test_the_location_needs_no_key_and_gives_only_status_and_counts(app, monkeypatch):
    accepted = app.http("POST", "runs")
    id, address = body(accepted)["workflow_id"], accepted.headers["Location"]
    assert address == body(accepted)["status_url"]
    assert address.startswith(f"http://127.0.0.1/api/status/{id}?token=")
    going = app.http("GET", address, key=False)
    assert (going.status_code, going.headers["Location"], going.headers["Retry-After"]) == (
        202,
        address,
        "10",
    )

    app.finish(id)
    done = app.http("GET", address, key=False)
    rows = {"rows_read": 4, "rows_inserted": 4, "rows_updated": 0, "rows_deleted": 0, "rows_rejected": 0}
    assert done.status_code == 200
    assert body(done) == {"workflow_id": id, "status": "succeeded", "counts": {"succeeded": 4}, "rows": rows}

    wrong = [address.replace(id, "0" * 32), f"{address}0", f"status/{id}", f"status/{id}?token=%C3%A9"]
    replies = [app.http("GET", each, key=False) for each in wrong]
    assert len({(reply.status_code, reply.get_body(), *reply.headers.items()) for reply in replies}) == 1
    assert replies[0].status_code == 404

    app.stop()
    for transient, codes in [(True, (202, 503)), (False, (500, 500))]:

        def fails(*_, transient=transient):
            raise DatabaseError("The server mill-7 is away.", transient=transient)

        with monkeypatch.context() as patch:
            patch.setattr(Database, "attempt", fails)
            polled = app.http("GET", address, key=False)
            assert (polled.status_code, app.http("GET", f"runs/{id}").status_code) == codes
            assert b"mill-7" not in polled.get_body()


def test_health_is_the_commands_report(app, mill):
    app.finish(app.post({"test": True}))
    served, printed = body(app.http("GET", "health")), json.loads(mill.cli("health", "--json").stdout)
    assert served.keys() == printed.keys()
    assert served["status"] == printed["status"] == "green"
