"""The delayed message that looks after a live run."""

import time
from datetime import timedelta

import pytest

from tests.support.estate import on
from tests.support.workers import BRISK, Workers, intercepted
from weaver.errors import DatabaseError
from weaver.functions.app import start
from weaver.run import recovery
from weaver.run.plan import Options
from weaver.run.queues import Message

pytestmark = on("duckdb")
LEASE = 0.005


@pytest.fixture
def workers(estate):
    estate.table("Grain.Bin", "Schema: {N: int}", "select 1 as N")
    estate.build()
    return Workers(estate, BRISK._replace(lease=timedelta(seconds=LEASE)))


def look(workers, times=1):
    for _ in range(times):
        if workers.watches:
            recovery.watch(workers.worker, workers.watches.pop())


def test_a_watch_outlasts_a_long_outage_and_stops_when_its_run_has_ended(estate, workers):
    def outage(database, sql):
        raise DatabaseError("The capacity is paused.")

    workflow = workers.start()
    workers.waiting.clear()
    with intercepted(estate, outage):
        look(workers, 3 * recovery.MOST_MISSES)
    look(workers)
    workers.drain()
    look(workers)
    assert (workers.report(workflow).status, workers.watches) == ("succeeded", [])


def test_a_watch_over_a_run_that_was_never_recorded_gives_up(workers):
    workers.watches.append(Message("0" * 32, "", watch=1))
    look(workers, recovery.MOST_MISSES - 1)
    assert len(workers.watches) == 1
    look(workers)
    assert workers.watches == []


def test_workers_that_return_after_several_sweeps_still_get_to_load(workers):
    workflow = workers.start()
    for _ in range(recovery.SWEEP_REVIVALS):
        time.sleep(recovery.LEASES_REVIVED * LEASE)
        recovery.sweep(workers.worker)
    look(workers)
    workers.drain()
    assert workers.report(workflow).status == "succeeded"


def test_a_watch_ends_a_run_whose_other_messages_never_arrive(workers, monkeypatch):
    monkeypatch.setattr(recovery, "WATCH_REVIVALS", 5)
    workflow = workers.start()
    for _ in range(recovery.WATCH_REVIVALS + 1):
        time.sleep(5 * LEASE)
        look(workers)
    report = workers.report(workflow)
    assert (report.status, "No worker took" in report.messages[0].message) == ("cancelled", True)


def test_a_skipped_tick_revives_the_run_in_its_way(workers):
    first = start(workers.worker, Options(), schedule="hourly")
    workers.waiting.clear()
    workers.watches.clear()
    time.sleep(LEASE)
    second = start(workers.worker, Options(), schedule="hourly")
    workers.drain()
    assert [workers.report(each).status for each in (first, second)] == ["succeeded", "skipped"]
