"""Ways in which loaders have failed their users, with the faults injected into real engines' sessions."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyodbc
import pytest

from tests.support.app import Loads, until
from tests.support.estate import counts, node_of, on
from tests.support.workers import BRISK, Workers, intercepted, is_load_of
from weaver.engines.tsql.session import translated
from weaver.errors import DatabaseError
from weaver.operations.runs import left_to_do
from weaver.run import recovery
from weaver.run.queues import Message
from weaver.run.runs import Timing

APPENDING = "Incremental: true\nSchema:\n  Ticket: int\n"
SHORT_LEASE = BRISK._replace(lease=timedelta(seconds=0.3))
NEW_ROWS = "select Ticket from Grain.{} where [Row update datetime] > {{{{DELTA_CUTOFF}}}}"


def source(estate, name, header=""):
    """An append-only table, in which a load that applied twice would show."""
    estate.feed(name, "Ticket int, Changed datetime2(6)", "(1, sysutcdatetime()), (2, sysutcdatetime())")
    body = f"select Ticket from Feed.{name} where Changed > {{{{DELTA_CUTOFF}}}}"
    estate.table(f"Grain.{name}", f"{APPENDING}Dependencies: []\n{header}", body)


def consumer(estate, name, *parents):
    estate.table(f"Grain.{name}", APPENDING, " union all ".join(map(NEW_ROWS.format, parents)))


def tickets(estate, name):
    return [ticket for (ticket,) in estate.query(f"select Ticket from Grain.{name} order by Ticket")]


def statuses(report):
    return {node.logical_id.rpartition(".")[2]: node.status for node in report.nodes}


def decision(workers, workflow):
    run, state = workers.runs.read(workflow)
    [node] = run.plan.nodes.values()
    return state.decide(node)


def driver_error(state, number, text):
    return translated(
        pyodbc.Error(state, f"[{state}] [Microsoft][SQL Server]{text} ({number}) (SQLExecDirectW)")
    )


def lost_connection():
    return driver_error("08S01", 10054, "Communication link failure")


def is_renewal(sql):
    return sql.startswith("insert") and "'renewed'" in sql


class Stall:
    """Holds up the first statement that matches, until the test lets it go."""

    def __init__(self, matches):
        self._matches, self.reached, self.release = matches, threading.Event(), threading.Event()

    def __call__(self, database, sql):
        if self._matches(sql) and not self.reached.is_set():
            self.reached.set()
            assert self.release.wait(60)


@pytest.fixture(autouse=True)
def _held(estate):
    """Keeps DuckDB's files open between statements, as the app does."""
    with estate.server.held():
        yield


def test_concurrent_runs_of_one_table_take_turns(estate):
    source(estate, "Rye")
    source(estate, "Oats")
    estate.build()
    workers = Workers(estate)

    scheduled, manual, other = (workers.start(name) for name in ("Grain.Rye", "Grain.Rye", "Grain.Oats"))
    assert [workers.report(each).status for each in (scheduled, manual, other)] == [
        "running",
        "waiting",
        "running",
    ]
    workers.drain()
    first, second = (node_of(workers.report(each), "Grain.Rye") for each in (scheduled, manual))

    assert (counts(first), counts(second)) == ((2, 2, 0, 0, 0), (0, 0, 0, 0, 0))
    assert first.finished_at < second.started_at
    assert first.rows.bookmark_datetime < second.rows.bookmark_datetime
    assert tickets(estate, "Rye") == [1, 2]


def test_snapshot_conflicts_in_metadata_and_in_a_shared_table_are_retried_without_redoing_loads(estate):
    names = [f"Bin{n}" for n in range(10)]
    for name in names:
        source(estate, name, "Retries: 0")
    estate.build()
    workers, sent, lock = Workers(estate), Counter(), threading.Lock()
    changed = driver_error("42000", 3961, "The object was modified by a DDL statement")
    conflict = driver_error("42000", 24556, "Snapshot isolation transaction aborted due to update conflict")
    faults = {"Program": [changed], "BookmarkHistory": [conflict] * 10}

    def inject(database, sql):
        sent.update(name for name in names if is_load_of(name, sql))
        for word, left in faults.items():
            with lock:
                if word in sql and database == estate.catalogue and left:
                    raise left.pop()

    workflow = workers.start(warehouse_concurrency=10)
    with intercepted(estate, inject):
        workers.at_once([workers.take(f"Grain.{name}") for name in names])
        workers.drain()
    report = workers.report(workflow)
    recorded = estate.query(
        "select count(*) from [_].[Bookmark] where [Bookmark datetime] > '2000-01-01'", estate.catalogue
    )

    assert not any(faults.values())
    assert (report.status, recorded) == ("succeeded", [(10,)])
    assert sent == dict.fromkeys(names, 1)


@on("postgres")
def test_sixteen_threads_of_one_process_never_pass_a_cap_of_eight(estate, monkeypatch):
    names = [f"Grain.Bin{n}" for n in range(16)]
    for name in names:
        estate.table(name, "Schema: {N: int}", "select 1 as N")
    estate.build()
    monkeypatch.setattr(Timing, "stint", 600)
    workers, loads = Workers(estate), Loads(monkeypatch)
    workflow = workers.start(warehouse_concurrency=8)
    assert len(workers.waiting) == 8

    messages = [Message(workflow.id, f"load:Warehouse/{estate.target}/{name}") for name in names]
    with ThreadPoolExecutor(16) as threads, loads.holding(*names):
        handled = [threads.submit(workers.worker.handle, each) for each in messages]
        until(lambda: len(loads.started) + sum(each.done() for each in handled) == 16)
        assert (len(loads.started), [each.result() for each in handled if each.done()]) == (8, [None] * 8)
        assert not any(workers.delays)
    assert (workers.report(workflow).status, sorted(loads.started)) == ("succeeded", sorted(names))


@on("duckdb")
def test_a_message_that_finds_its_warehouse_full_is_spent_on_one_that_has_room(estate, monkeypatch):
    estate.configure(targets={"Warehouse/Mill": estate.target, "Warehouse/Shop": estate.warehouse("Shop")})
    for item, name in [("Mill", "Grain.A"), ("Mill", "Grain.B"), ("Shop", "Sales.C")]:
        estate.table(name, "Schema: {N: int}", "select 1 as N", item)
    estate.build()
    workers, loads = Workers(estate), Loads(monkeypatch)
    workflow = workers.start(warehouse_concurrency=1)
    with ThreadPoolExecutor(1) as thread, loads.holding("Grain.A"):
        thread.submit(workers.worker.handle, workers.take("Grain.A"))
        loads.wait_for("Grain.A")
        workers.worker.handle(Message(workflow.id, "load:Warehouse/Mill/Grain.B"))
        assert loads.started == ["Grain.A", "Sales.C"]


def test_duplicate_delivery_applies_changes_once_and_starts_the_child_after_both_parents(estate):
    source(estate, "Rye")
    source(estate, "Oats")
    consumer(estate, "Flour", "Rye", "Oats")
    estate.build()
    workers = Workers(estate, BRISK._replace(lease=timedelta(seconds=3)))

    workflow = workers.start()
    rye, oats = workers.take("Grain.Rye"), workers.take("Grain.Oats")
    workers.at_once([rye, rye])
    workers.drain()
    assert statuses(workers.report(workflow)) == {
        "Rye": "succeeded",
        "Oats": "waiting",
        "Flour": "waiting",
    }
    workers.worker.handle(oats)
    workers.drain()
    report = workers.report(workflow)
    workers.worker.handle(rye)

    assert (workers.queued(), workers.report(workflow)) == ([], report)
    assert counts(node_of(report, "Grain.Rye")) == (2, 2, 0, 0, 0)
    assert node_of(report, "Grain.Flour").attempts == 1
    assert tickets(estate, "Flour") == [1, 1, 2, 2]


def test_a_long_load_past_its_lease_cannot_commit_old_data_and_a_stopped_run_is_revived(estate):
    source(estate, "Rye")
    consumer(estate, "Flour", "Rye")
    estate.build()
    workers = Workers(estate, SHORT_LEASE)
    stall = Stall(lambda sql: is_load_of("Rye", sql))

    def frozen(database, sql):
        if is_renewal(sql):
            raise DatabaseError("This worker is asleep.")
        stall(database, sql)

    with intercepted(estate, frozen), ThreadPoolExecutor() as threads:
        workflow = workers.start()
        rye = workers.take("Grain.Rye")
        first = threads.submit(workers.worker.handle, rye)
        assert stall.reached.wait(60)
        estate.query("insert into Feed.Rye values (3, sysutcdatetime())")
        time.sleep(0.3)
        workers.worker.handle(rye)
        stall.release.set()
        first.result()

        workers.waiting.clear()  # as if both had stopped between their commit and their next send
        while not workers.waiting:
            recovery.watch(workers.worker, workers.watches.pop())
        workers.drain()
        report = workers.report(workflow)

    assert report.status == "succeeded"
    assert counts(node_of(report, "Grain.Rye")) == (3, 3, 0, 0, 0)
    assert tickets(estate, "Rye") == tickets(estate, "Flour") == [1, 2, 3]


def test_a_lost_connection_is_retried_as_often_as_retries_says_and_a_typo_is_not(estate):
    for name, header in {"Rye": "", "Oats": "Retries: 1", "Spelt": "Retries: 0", "Typo": ""}.items():
        source(estate, name, header)
    consumer(estate, "Flour", "Rye", "Typo")
    estate.build()
    estate.query("drop table Feed.Typo")
    workers, losses = Workers(estate), {"Rye": 3, "Oats": 2, "Spelt": 1}

    def lose(database, sql):
        for name, left in losses.items():
            if left and is_load_of(name, sql):
                losses[name] -= 1
                raise lost_connection()

    with intercepted(estate, lose):
        workflow = workers.start(fault_tolerant=True)
        workers.drain()
    report = workers.report(workflow)
    found = {node.logical_id.rpartition(".")[2]: (node.status, node.attempts) for node in report.nodes}
    assert found == {
        "Rye": ("succeeded", 4),
        "Oats": ("failed", 2),
        "Spelt": ("failed", 1),
        "Typo": ("failed", 1),
        "Flour": ("blocked", 0),
    }
    assert sum(delay > 0 for delay in workers.delays) >= 4
    assert "Communication link failure" in node_of(report, "Grain.Oats").messages[0].message

    estate.feed("Typo", "Ticket int, Changed datetime2(6)", "(3, sysutcdatetime())")
    resumed = workers.run(only=left_to_do(workers.worker, workflow).only)
    assert statuses(resumed) == dict.fromkeys(["Oats", "Spelt", "Typo", "Flour"], "succeeded")
    assert tickets(estate, "Flour") == [1, 2, 3]


def test_timeout_cancels_the_running_statement_and_is_not_retried(estate):
    if estate.engine == "sqlserver" and "Babelfish" in estate.query("select @@version")[0][0]:
        pytest.skip("Babelfish lets a cancelled procedure run on.")
    estate.feed("Digit", "N int")
    joined = ", ".join(f"Feed.Digit as d{n}" for n in range(6))
    total = " + ".join(f"d{n}.N" for n in range(6))
    body = f"select max({total}) as Ticket from {joined}"
    estate.table("Grain.Slow", "Dependencies: []\nTimeout: 1 second\nSchema:\n  Ticket: int", body)
    estate.build()
    # A million million rows: only a cancelled statement comes back.
    estate.query(f"insert into Feed.Digit values {', '.join(f'({n})' for n in range(100))}")

    slow = node_of(estate.load(), "Grain.Slow")

    assert (slow.status, slow.attempts) == ("failed", 1)
    assert "stopped at its Timeout, 0:00:01" in slow.messages[0].message
    estate.query("delete from Feed.Digit where N > 1")
    assert estate.loaded("Grain.Slow") == (1, 1, 0, 0, 0)


def test_a_run_ends_even_if_a_load_does_not_hear_its_timeout(estate):
    source(estate, "Rye", "Timeout: 1 second")
    estate.build()
    workers, stall = Workers(estate, SHORT_LEASE), Stall(lambda sql: is_load_of("Rye", sql))
    workflow = workers.start()

    with intercepted(estate, stall), ThreadPoolExecutor() as threads:
        deaf = threads.submit(workers.worker.handle, workers.take("Grain.Rye"))
        assert stall.reached.wait(60)
        while decision(workers, workflow).do != "give up" and not deaf.done():
            time.sleep(0.1)
        recovery.sweep(workers.worker)
        workers.drain()
        report = workers.report(workflow)
        stall.release.set()
        deaf.result()

    assert (report.status, tickets(estate, "Rye")) == ("failed", [])
    assert "stopped at its Timeout" in report.nodes[0].messages[0].message


def test_an_unknown_outcome_is_settled_by_the_next_run(estate):
    source(estate, "Rye")
    consumer(estate, "Flour", "Rye")
    estate.build()
    workers = Workers(estate, SHORT_LEASE)

    def cut_off(database, sql):
        if database == estate.target or ("BookmarkHistory" in sql and sql.startswith("insert")):
            raise lost_connection()

    def die_before_settling(database, sql):
        if "BookmarkHistory" in sql and sql.startswith("insert"):
            raise SystemExit

    workflow = workers.start()
    rye = workers.take("Grain.Rye")
    with intercepted(estate, die_before_settling), pytest.raises(SystemExit):
        workers.worker.handle(rye)
    with intercepted(estate, cut_off):
        workers.send(rye)
        workers.drain()
    unknown = workers.report(workflow)
    assert (unknown.status, statuses(unknown)) == ("failed", {"Rye": "failed", "Flour": "blocked"})
    assert node_of(unknown, "Grain.Rye").messages[0].code == "outcome_unknown"

    assert counts(node_of(workers.run(), "Grain.Rye")) == (0, 0, 0, 0, 0)
    assert counts(node_of(workers.report(workflow), "Grain.Rye")) == (2, 2, 0, 0, 0)
    assert workers.runs.workflows.in_doubt() == []
    assert tickets(estate, "Rye") == tickets(estate, "Flour") == [1, 2]


@on("duckdb", "postgres")  # a procedure is one statement, so a test cannot stall it half-way
def test_a_consumer_whose_outcome_is_unknown_is_closed_before_its_source_is_loaded_again(estate):
    source(estate, "Rye")
    consumer(estate, "Flour", "Rye")
    estate.build()
    workers, stall = Workers(estate, SHORT_LEASE), Stall(lambda sql: "weaver_staging" in sql)

    def cut_off(database, sql):
        if database == estate.target or is_renewal(sql):
            raise lost_connection()

    with ThreadPoolExecutor() as threads:
        workflow = workers.start("Grain.Flour")
        flour = workers.take("Grain.Flour")
        with intercepted(estate, stall):
            stalled = threads.submit(workers.worker.handle, flour)
            assert stall.reached.wait(60)
        with intercepted(estate, cut_off):
            workers.send(flour)
            workers.drain()
        assert workers.report(workflow).status == "failed"

        assert workers.run("Grain.Rye").status == "succeeded"
        stall.release.set()  # it would now read rows that are stamped after its own bookmark
        stalled.result()
        assert workers.run("Grain.Flour").status == "succeeded"
    assert tickets(estate, "Flour") == [1, 2]


@on("duckdb")
def test_keep_going_loads_the_other_branches_and_tolerates_no_reject(estate):
    estate.feed("Sack", "Ticket int", "(1), (null)")
    estate.table("Grain.Bad", "Primary key: Ticket\nDependencies: []", "select Ticket from Feed.Sack")
    source(estate, "Rye")
    consumer(estate, "Flour", "Rye")
    consumer(estate, "Bran", "Bad")
    estate.document("Assumption", "Grain.NoneIsFirst", "", "select Ticket from Grain.Flour where Ticket = 1")
    estate.build()
    assert statuses(estate.load(concurrency=1))["Rye"] == "pending"
    assert estate.cli("load", "--keep-going", "--concurrency", "1").exit_code == 1
    assert (tickets(estate, "Flour"), tickets(estate, "Bad")) == ([1, 2], [])
    queued = Workers(estate).run(keep_going=True, concurrency=1)
    assert statuses(queued) == {"Bad": "failed", "Bran": "blocked", "Rye": "succeeded", "Flour": "succeeded"}

    estate.query("delete from Feed.Sack where Ticket is null")
    assert estate.load(test=True).status == "tests_failed"
    tested = estate.cli("load", "--test")
    assert (tested.exit_code, "✗ failed   Warehouse/Mill/Grain.NoneIsFirst" in tested.stdout) == (1, True)
