"""Pruning: what goes, what has to stay, and that loads go on afterwards."""

from datetime import timedelta

import pytest

from tests.support.estate import counts, node_of, on
from tests.support.workers import Workers, intercepted
from weaver.catalogue import retention
from weaver.catalogue.database import Database
from weaver.engines import server
from weaver.errors import DatabaseError
from weaver.run import recovery

HEADER = "Incremental: true\nDependencies: []\nSchema:\n  Ticket: int"


@pytest.fixture
def workers(estate, monkeypatch):
    monkeypatch.setattr(server, "MOST_FAULTS", 0)  # its pauses would slow a target that is cut off
    with estate.server.held():
        estate.feed("Ticket", "Ticket int, Changed datetime2(6)", "(1, sysutcdatetime())")
        for name in ("Rye", "Oats", "Spelt"):
            estate.table(
                f"Grain.{name}", HEADER, "select Ticket from Feed.Ticket where Changed > {{DELTA_CUTOFF}}"
            )
        estate.build()
        yield Workers(estate)


def ids_in(estate, table, warehouse=None):
    rows = Database(estate.server, warehouse or estate.catalogue).read(f"select [Workflow ID] from _.{table}")
    return {id for (id,) in rows}


def current(estate):
    views = [(estate.catalogue, "LoadStatus"), (estate.catalogue, "Bookmark"), (estate.target, "Bookmark")]
    return [
        list(map(tuple, Database(estate.server, name).read(f"select * from _.{view} order by [Object name]")))
        for name, view in views
    ]


def test_old_history_goes_but_latest_live_and_unknown_runs_stay(estate, workers, monkeypatch):
    def cut_off(database, sql):
        if database == estate.target:
            raise DatabaseError("The network is down.", transient=True)

    workflows = workers.runs.workflows
    old, only_of_oats = workers.run().workflow_id, workers.run("Grain.Oats").workflow_id
    with intercepted(estate, cut_off):
        unknown = workers.run("Grain.Spelt").workflow_id
    superseded, latest = (workers.run("Grain.Rye").workflow_id for _ in range(2))
    live = workers.start("Grain.Oats")
    before = current(estate)

    retention.prune(workflows, timedelta(days=1))
    assert {old, superseded} <= ids_in(estate, "Workflow") & ids_in(estate, "Receipt", estate.target)

    monkeypatch.setattr(retention, "RECEIPTS_KEPT", timedelta(0))
    retention.prune(workflows, timedelta(0))
    assert (
        ids_in(estate, "Workflow")
        == ids_in(estate, "WorkflowEvent")
        == {only_of_oats, unknown, latest, live.id}
    )
    # The first run gave Spelt the bookmark that is still in force.
    assert (
        ids_in(estate, "BookmarkHistory")
        == ids_in(estate, "Receipt", estate.target)
        == {old, only_of_oats, latest}
    )
    assert current(estate) == before

    estate.query("insert into Feed.Ticket values (2, sysutcdatetime())")
    workers.drain()
    assert counts(node_of(workers.report(live), "Grain.Oats")) == (1, 1, 0, 0, 0)
    assert [counts(node)[1] for node in workers.run().nodes] == [0, 1, 1]
    assert workflows.in_doubt() == []


@on("duckdb")
def test_a_run_goes_on_when_what_it_was_owed_has_been_settled_and_pruned(estate, workers):
    def cut_off(database, sql):
        if database == estate.target:
            raise DatabaseError("The network is down.", transient=True)

    with intercepted(estate, cut_off):
        unknown = workers.run("Grain.Spelt").workflow_id
    slow = workers.start("Grain.Rye")
    rye = workers.take("Grain.Rye")
    workers.run("Grain.Spelt")
    retention.prune(workers.runs.workflows, timedelta(0))
    assert unknown not in ids_in(estate, "Workflow")

    workers.worker.handle(rye)
    assert workers.report(slow).status == "succeeded"


@on("duckdb")
def test_pruning_waits_until_it_is_due(estate, workers, monkeypatch):
    workflows = workers.runs.workflows
    cancelled = workers.start("Grain.Rye")
    recovery.cancel(workers.worker, cancelled, "It was cancelled on request.")
    workers.run("Grain.Rye")

    retention.prune_if_due(workflows, timedelta(0))
    assert workflows.find(cancelled.id)
    monkeypatch.setattr(retention, "EVERY", timedelta(0))
    retention.prune_if_due(workflows, timedelta(0))
    assert not workflows.find(cancelled.id)
