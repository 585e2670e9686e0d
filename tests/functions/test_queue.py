"""Runs that go through the real queue, by the shipped host.json."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from azure.core.exceptions import HttpResponseError
from azure.storage.queue import QueueClient

from tests.support.app import body, logged, open_app, statuses, until
from tests.support.estate import on
from weaver.catalogue import tables
from weaver.errors import DatabaseError
from weaver.functions.storage import StorageQueue
from weaver.run.queues import Message
from weaver.run.recovery import MOST_MISSES
from weaver.run.runs import Runs, Timing
from weaver.run.worker import Worker

TABLES = ("Grain.Sack", "Flour.Coarse", "Flour.Fine", "Bread.Loaf")
ONCE = [[(1,)], [(101,)], [(11,)], [(112,)]]
ALL_WELL = dict.fromkeys(TABLES, "succeeded")


def rows(estate):
    return [estate.query(f"select N from {table}") for table in TABLES]


def test_a_post_and_a_tick_each_end_in_a_finished_run(app, mill, loads):
    with loads.holding("Flour.Fine", "Flour.Coarse"):
        id = app.post({"test": True})
        app.start()
        loads.wait_for("Flour.Fine", "Flour.Coarse")
        assert statuses(app.report(id)) == {
            "Grain.Sack": "succeeded",
            "Flour.Coarse": "running",
            "Flour.Fine": "running",
            "Bread.Loaf": "waiting",
        }
    code, report = app.finish(id)
    assert (code, statuses(report), report["test"]["status"]) == (200, ALL_WELL, "passed")
    assert loads.started[-2:] == ["Bread.Loaf", "Bread.Light"]
    assert rows(mill) == ONCE

    app.tick("schedule_flour")
    ticked, posted = app.runs()
    code, report = app.finish(ticked["workflow_id"])
    assert (code, report["schedule"], list(statuses(report))) == (200, "flour", list(TABLES[:3]))
    assert (posted["workflow_id"], posted["status"], posted["started_by"]) == (id, "succeeded", "app")
    assert app.http("GET", "health").status_code == 200
    assert app.errors == []


def test_messages_delivered_twice_and_out_of_order_apply_each_node_once(mill, azurite):
    with open_app(mill, azurite, twice=True, shuffle=7) as app:
        id = app.post()
        nodes = app.report(id)["order"]
        for node in reversed(nodes):  # before their turn, too
            StorageQueue().send(Message(id, node))
        code, report = app.finish(id)
        app.stop()
        app.queue().clear_messages()
        for node in nodes:  # and once more after the end
            StorageQueue().send(Message(id, node))
        app.drain()

        assert (code, statuses(report)) == (200, ALL_WELL)
        assert [node["rows"]["rows_inserted"] for node in report["nodes"]] == [1, 1, 1, 1]
        assert rows(mill) == ONCE
        assert statuses(app.report(id)) == ALL_WELL
        assert app.errors == []


def test_a_failed_run_is_resumed_with_the_definitions_installed_now(app, mill, webhook):
    header = "Incremental: true\nSchema: {N: int}"
    mill.table("Flour.Fine", header, "select 11 / (max(N) - 1) as N from Grain.Sack")
    mill.build()
    failed = app.post({"fault_tolerant": True})
    code, report = app.finish(failed)
    assert (code, report["status"]) == (500, "partially_succeeded")
    assert statuses(report) == ALL_WELL | {"Flour.Fine": "failed", "Bread.Loaf": "blocked"}
    [post] = until(lambda: webhook.posts)
    assert (post["workflow_id"], post["counts"]) == (failed, {"succeeded": 2, "failed": 1, "blocked": 1})
    assert [problem["node"] for problem in post["problems"]] == ["Warehouse/Mill/Flour.Fine"]

    mill.table("Flour.Fine", header, "select 11 / max(N) as N from Grain.Sack")
    mill.build()
    resumed = app.post({"idempotency_key": "again"}, f"runs/{failed}/resume")
    code, report = app.finish(resumed)
    assert (code, list(statuses(report))) == (200, ["Flour.Fine", "Bread.Loaf"])
    assert app.post({"idempotency_key": "again"}, f"runs/{failed}/resume") == resumed
    assert rows(mill) == ONCE
    app.stop()
    assert len(webhook.posts) == 1


def test_a_cancelled_run_finishes_its_running_load_and_lets_the_next_run_go(app, mill, loads):
    with loads.holding("Grain.Sack"):
        first, second, third = app.post(), app.post({"names": "Flour.Fine"}), app.post()
        app.start()
        loads.wait_for("Grain.Sack")
        assert [run["status"] for run in app.runs()] == ["waiting", "waiting", "running"]
        assert app.http("POST", f"runs/{first}/resume").status_code == 409
        assert app.http("POST", f"runs/{third}/cancel").status_code == 200
        assert app.http("POST", f"runs/{first}/cancel").status_code == 202
    code, report = app.finish(first)

    assert (code, report["status"]) == (500, "cancelled")
    assert list(statuses(report).values()) == ["succeeded", "pending", "pending", "blocked"]
    assert app.finish(second)[0] == 200
    assert rows(mill) == [[(1,)], [], [(11,)], []]
    assert body(app.http("POST", f"runs/{second}/cancel"))["status"] == "succeeded"


@on("duckdb")
def test_findings_fail_a_run_that_was_asked_to_test(app, mill):
    mill.query("update Feed.Sack set N = '900'")
    code, report = app.finish(app.post({"test": True}))
    assert (code, report["status"], statuses(report)) == (500, "tests_failed", ALL_WELL)

    mill.query("update Bread.Loaf set N = 1")
    code, report = app.finish(app.post(path=f"runs/{report['workflow_id']}/resume"))
    assert (code, report["nodes"], report["test"]["totals"]["passed"]) == (200, [], 1)


@on("duckdb")
def test_a_tick_that_cannot_run_is_on_record_and_announced(app, webhook, caplog):
    app.tick("schedule_every-hour")
    app.tick("schedule_every-hour")
    skipped, going = app.runs()
    code, report = app.finish(skipped["workflow_id"])
    assert (code, report["status"], going["status"]) == (500, "skipped", "running")
    assert going["workflow_id"] in report["messages"][0]["message"]
    assert [entry["schedule"] for entry in logged(caplog, "tick_skipped")] == ["every-hour"]

    with pytest.raises(Exception, match="Did you mean"):
        app.tick("schedule_misspelt")
    assert [(post["schedule"], post["status"]) for post in webhook.posts] == [
        ("every-hour", "skipped"),
        ("misspelt", "failed"),
    ]
    assert webhook.posts[0].keys() == webhook.posts[1].keys()


@on("duckdb", "postgres")
def test_a_run_behind_a_build_is_planned_when_its_turn_comes(app, mill):
    first = app.post()
    mill.table("Bread.Roll", "Schema: {N: int}", "select N from Bread.Loaf")
    workflows = "select count(*) from [_].[Workflow]"
    with ThreadPoolExecutor(1) as beside:
        build = beside.submit(mill.build)
        until(lambda: mill.query(workflows, mill.catalogue) == [(3,)])
        behind = app.post({"names": "Bread.Roll"})
        assert (app.report(behind)["status"], app.report(behind)["nodes"]) == ("waiting", [])
        assert app.finish(first)[0] == 200
        build.result()
    app.tick("sweep")

    assert statuses(app.finish(behind)[1]) == {"Bread.Roll": "succeeded"}
    assert mill.query("select N from Bread.Roll") == [(112,)]


@on("postgres")
def test_a_node_beyond_the_concurrency_cap_has_no_message_until_a_slot_is_free(app, loads, monkeypatch):
    sent, send = [], StorageQueue.send
    monkeypatch.setattr(Timing, "stint", 0)
    monkeypatch.setattr(StorageQueue, "send", lambda *call: (sent.append(call[1].node), send(*call)))
    with loads.holding("Flour.Coarse"):
        id = app.post({"concurrency": 1})
        app.start()
        loads.wait_for("Flour.Coarse")
        assert [node.rpartition("/")[2] for node in sent if node] == list(TABLES[:2])
    assert statuses(app.finish(id)[1]) == ALL_WELL
    assert [node.rpartition("/")[2] for node in sent if node] == list(TABLES)


@on("duckdb", "postgres")
def test_a_run_whose_message_was_lost_is_revived_by_its_watch_which_then_stops(mill, azurite, monkeypatch):
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "1")
    with open_app(mill, azurite) as app:
        id = app.post()
        app.queue().delete_message(app.queue().receive_message())
        assert app.finish(id)[0] == 200
        app.drain()  # no message is left, and only the safety sweep has a timer of its own
    assert rows(mill) == ONCE


@on("duckdb")
def test_the_sweep_revives_a_run_that_lost_its_watch_too(mill, azurite, monkeypatch, caplog):
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "1")
    with open_app(mill, azurite) as app:
        id = app.post()
        app.queue().clear_messages()
        until(lambda: app.tick("sweep") or logged(caplog, "run_revived"))
        assert app.finish(id)[0] == 200
    assert rows(mill) == ONCE


@on("duckdb")
def test_no_run_is_recorded_without_a_watch_and_one_with_a_watch_is_accepted(
    mill, azurite, monkeypatch, caplog
):
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "1")
    allowed, send = [], QueueClient.send_message

    def refuses(*call, **options):
        if not allowed:
            raise HttpResponseError("This request is not authorized.")
        allowed.pop()
        return send(*call, **options)

    with open_app(mill, azurite) as app:
        app.queue().create_queue()
        with monkeypatch.context() as patch:
            patch.setattr(QueueClient, "send_message", refuses)
            assert (app.http("POST", "runs").status_code, app.runs()) == (503, [])
            allowed.append("the watch")
            id = app.post({"names": "Grain.Sack"})
        assert "Storage Queue Data Contributor" in logged(caplog, "queueing_failed")[0]["reason"]
        assert app.finish(id)[0] == 200


@on("duckdb")
def test_a_tick_waits_out_an_outage_and_makes_one_run(mill, azurite, monkeypatch, webhook, caplog):
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "1")
    faults, start = ["before", "after", "before"], Runs.start

    def fails(*call, **options):
        fault = faults.pop() if faults else None
        started = fault == "before" or start(*call, **options)
        if fault:
            raise DatabaseError("The database is not currently available.", number=40613, transient=True)
        return started

    monkeypatch.setattr(Runs, "start", fails)
    with open_app(mill, azurite) as app:
        app.tick("schedule_every-hour")
        [run] = app.runs()
        assert app.finish(run["workflow_id"])[0] == 200
    assert (len(logged(caplog, "tick_retry")), webhook.posts, rows(mill)) == (3, [], ONCE)


def test_a_message_that_uses_up_its_deliveries_fails_its_node(mill, azurite, monkeypatch):
    handle = Worker.handle

    def breaks(worker, message, poison=None):
        if message.node.endswith("Flour.Fine") and not poison:
            raise DatabaseError("The connection was lost.", transient=True)
        handle(worker, message, poison)

    monkeypatch.setattr(Worker, "handle", breaks)
    with open_app(mill, azurite, queues={"maxDequeueCount": 2, "visibilityTimeout": "00:00:00"}) as app:
        code, report = app.finish(app.post({"fault_tolerant": True}))

    assert (code, len(app.errors)) == (500, 2)
    assert statuses(report) == ALL_WELL | {"Flour.Fine": "failed", "Bread.Loaf": "blocked"}
    assert "delivered as often as host.json allows" in report["nodes"][2]["messages"][0]["message"]


@on("duckdb")
def test_messages_that_make_no_sense_change_nothing_and_say_why(mill, azurite, caplog):
    events = "select count(*) from [_].[WorkflowEvent]"
    with open_app(mill, azurite, queues={"maxDequeueCount": 2, "visibilityTimeout": "00:00:00"}) as app:
        id = app.post()
        app.queue().clear_messages()
        before = mill.query(events, mill.catalogue)
        named = {"format": 1, "workflow": id, "node": "load:Warehouse/Mill/Grain.Sack"}
        nonsense = [
            *("hello", "[]", "[" * 5000),
            *(json.dumps(named | fault) for fault in [{"node": 1}, {"node": "x"}, {"workflow": "0" * 32}]),
        ]
        for text in nonsense:
            app.queue().send_message(text)
        app.drain()
        assert (len(logged(caplog, "message_refused")), app.errors) == (len(nonsense), [])

        app.queue().send_message(json.dumps(named | {"format": 2}))
        app.drain()
        deferred = logged(caplog, "message_deferred")
        assert len(deferred) == 2, "it stays on the queue for newer code, as long as host.json allows"
        assert "Deploy the newer" in deferred[0]["reason"]
        assert logged(caplog, "message_refused")[-1]["reason"] == deferred[0]["reason"]
        assert mill.query(events, mill.catalogue) == before


@on("duckdb")
def test_a_watch_that_reaches_a_new_instance_during_an_outage_is_sent_again(mill, azurite, monkeypatch):
    def outage(catalogue):
        raise DatabaseError("The database is not currently available.", transient=True)

    sent, watch = [], Message("0" * 32, "", watch=MOST_MISSES)
    with open_app(mill, azurite) as app:
        StorageQueue().send(watch)
        monkeypatch.setattr(tables, "require", outage)
        monkeypatch.setattr(StorageQueue, "send", lambda queue, message, delay: sent.append(message))
        app.drain()
    assert (sent, app.errors) == ([watch], [])
