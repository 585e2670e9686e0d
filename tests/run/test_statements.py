"""What one node costs in statements. On Fabric each is a round trip, and each write a new file."""

import re
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from itertools import count

import pytest

from tests.support.estate import on
from tests.support.workers import Workers, intercepted
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, LoadKind, Task
from weaver.catalogue import definitions, setup
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition, Rules
from weaver.engines.registry import ENGINES
from weaver.engines.session import Rows
from weaver.program.steps import Program
from weaver.run import recovery, worker
from weaver.run.runs import Timing

BUDGET = {"transactions": 2, "calls": 1, "reads": 3}
# Some messages also do the run's own work: a process's first, the last load's and the last validation's.
OVER_BUDGET = 3
FENCES = count(1)
UNUSED = Definition(Rules(Kind.TABLE), [])  # only a Build reads a definition


class Procedures:
    """Stands in for a T-SQL target. It answers a call with a receipt."""

    dialect, database = ENGINES["fabric"].dialect, "Mill"

    def __init__(self, cost, outcome):
        self._cost, self._outcome = cost, outcome

    def rows(self, sql):
        self._cost["reads"] += 1
        return []

    def results(self, sql, pepper=None):
        self._cost["calls"] += 1
        now = datetime(2020, 1, 1)
        receipt = {"outcome": self._outcome, "fence": next(FENCES), "started": now, "bookmark": now}
        outputs = re.findall(r"@(\w+)", sql.splitlines()[-1])
        return [Rows((), [tuple(receipt.get(name, 0 if "_count" in name else None) for name in outputs)])]


def install(estate, groups):
    """Each group is two tables, a third that reads both, and an Assumption."""
    objects = {}
    for group in range(groups):
        left, right, joined, check = (ObjectId("Mill", "Grain", f"{name}{group:03}") for name in "ABCD")
        objects |= {
            left: definitions.Facts(Kind.TABLE, load=LoadKind.REPLACE),
            right: definitions.Facts(Kind.TABLE, load=LoadKind.REPLACE),
            joined: definitions.Facts(Kind.TABLE, [left, right], LoadKind.REPLACE),
            check: definitions.Facts(Kind.ASSUMPTION, [joined]),
        }
    define(estate, objects)


def define(estate, objects):
    catalogue, rows = Database(estate.server, estate.catalogue), []
    for id, facts in objects.items():
        task = Task.LOAD if facts.load else Task.ASSUMPTION
        rows.append(definitions.certified_row(id, facts, UNUSED, (Program(task, task.procedure(id.local)))))
    catalogue.write(
        catalogue.sql("delete from _.Definition"),
        catalogue.sql("delete from _.Installation"),
        *catalogue.inserts("Definition", rows),
        *catalogue.inserts("Installation", [{"Item name": "Mill", "Target name": "Mill"}]),
    )


class Meter:
    """Counts what the catalogue is sent and gives back, and the calls of procedures."""

    def __init__(self, estate, monkeypatch, outcome):
        self.cost, self._in_transaction, lend = Counter(), False, estate.server.session
        target = Procedures(self.cost, outcome)

        @contextmanager
        def session(database, **options):
            if database == estate.catalogue:
                with lend(database, **options) as real:
                    yield real
            else:
                yield target

        with lend(estate.catalogue) as real:
            results = type(real).results

        def counted(session, sql, pepper=None):
            found = results(session, sql, pepper)
            self.count(sql, sum(len(each.rows) for each in found))
            return found

        monkeypatch.setattr(estate.server, "session", session)
        monkeypatch.setitem(vars(estate.server.engine), "host", ENGINES["fabric"].host)
        monkeypatch.setattr(type(real), "results", counted)

    def count(self, sql, rows):
        verb = sql.split()[0]
        self.cost.update(rows=rows, characters=len(sql))
        if not self._in_transaction and verb != "set":
            self.cost["reads" if verb == "select" else "transactions"] += 1
        self._in_transaction = {"begin": True, "commit": False}.get(verb, self._in_transaction)

    def costs_of_messages(self, workers):
        costs = []
        while workers.waiting:
            before = self.cost.copy()
            workers.worker.handle(workers.waiting.pop(0)[1])
            costs.append(self.cost - before)
        return costs


def is_over_budget(cost):
    return any(cost[name] > most for name, most in BUDGET.items())


@on("postgres")
def test_a_node_costs_two_transactions_one_call_and_three_reads(estate, monkeypatch):
    setup.create_catalogue(Database(estate.server, estate.catalogue))
    install(estate, 10)
    workers = Workers(estate)
    with monkeypatch.context() as patch:
        meter = Meter(estate, patch, "Succeeded")
        workflow = workers.start(test=True, warehouse_concurrency=40)
        costs = meter.costs_of_messages(workers)

    assert workers.report(workflow).status == "succeeded"
    assert [cost["calls"] for cost in costs] == [1] * 40
    assert sum(map(is_over_budget, costs)) <= OVER_BUDGET


@on("postgres")
@pytest.mark.parametrize(
    ("outcome", "status"), [("Succeeded", "succeeded"), ("Failed", "failed"), (None, "cancelled")]
)
def test_a_node_costs_no_more_in_a_large_run_or_after_a_long_history(estate, monkeypatch, outcome, status):
    setup.create_catalogue(Database(estate.server, estate.catalogue))
    monkeypatch.setattr(worker, "seal", lambda server, workflow, node, outcome: outcome)

    def cost_of_a_node(groups):
        install(estate, groups)
        workers = Workers(estate)
        with monkeypatch.context() as patch:
            meter = Meter(estate, patch, outcome)
            workflow = workers.start(test=True, fault_tolerant=True)
            if not outcome:
                recovery.cancel(workers.worker, workflow, "It was cancelled on request.")
            meter.costs_of_messages(workers)
        assert workers.report(workflow).status == status
        return {name: total / groups for name, total in meter.cost.items()}

    small, large, after = cost_of_a_node(3), cost_of_a_node(30), cost_of_a_node(3)
    for name, cost in small.items():
        assert max(large[name], after[name]) <= cost * 1.1, name


@on("postgres")
def test_nodes_that_wait_for_room_cost_nothing_and_a_wide_fan_in_is_read_once(estate, monkeypatch):
    setup.create_catalogue(Database(estate.server, estate.catalogue))

    def cost_of_a_node(width):
        parents = [ObjectId("Mill", "Grain", f"A{n:03}") for n in range(width)]
        below = {ObjectId("Mill", "Grain", "All"): definitions.Facts(Kind.TABLE, parents, LoadKind.REPLACE)}
        define(estate, dict.fromkeys(parents, definitions.Facts(Kind.TABLE, load=LoadKind.REPLACE)) | below)
        workers = Workers(estate)
        with monkeypatch.context() as patch:
            patch.setattr(Timing, "stint", 0)  # as if each load were long, so that the next goes by the queue
            meter = Meter(estate, patch, "Succeeded")
            workflow = workers.start(warehouse_concurrency=4)
            assert len(workers.waiting) == 4
            meter.costs_of_messages(workers)
        assert workers.report(workflow).status == "succeeded"
        assert not any(workers.delays)
        return {
            name: total / width for name, total in (meter.cost + Counter(sent=len(workers.delays))).items()
        }

    narrow, wide = cost_of_a_node(25), cost_of_a_node(200)
    assert wide["sent"] <= 1.3
    assert wide["reads"] <= 4
    assert wide["rows"] <= narrow["rows"] * 1.1


@on("sqlserver")
def test_a_real_procedure_is_one_call(estate):
    for name in ("A", "B", "C"):
        estate.table(f"Grain.{name}", "Schema:\n  N: int", "select 1 as N")
    estate.build()
    workers, sent = Workers(estate), []
    with intercepted(estate, lambda database, sql: sent.append(sql) if database == estate.target else None):
        assert workers.run().status == "succeeded"
    calls = ["exec [_].[Load Grain." in sql for sql in sent if not sql.lower().startswith("set ")]
    assert calls == [False, False, True, True, True]  # first, its definitions and its fences are read once
