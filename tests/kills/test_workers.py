"""The Function App as several real processes, on Azurite and PostgreSQL.

WEAVER_TEST_KILLS is the number of workers to kill. Add -s to see the figures.
"""

import itertools
import json
import os
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from tests.kills import processes
from tests.kills.mill import Mill
from tests.support.app import APP
from tests.support.estate import on
from tests.support.host import Host
from weaver.errors import DatabaseError

KILLS = int(os.environ.get("WEAVER_TEST_KILLS", "4"))
KILLS_PER_RESTART = 20

pytestmark = on("postgres")


class Fleet:
    """Four workers. The first `kills` to be started die in a load, and each is replaced."""

    def __init__(self, storage, kills):
        self._storage, self._dooms = storage, itertools.chain(range(kills), itertools.repeat(None))
        self.workers, self.killed = [self._hire() for _ in range(4)], 0

    def _hire(self):
        return processes.fork(processes.worker, self._storage, next(self._dooms))

    def replace_the_dead(self):
        for place, worker in enumerate(self.workers):
            if not worker.is_alive():
                assert worker.exitcode == -signal.SIGKILL
                self.killed += 1
                self.workers[place] = self._hire()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.join()


@pytest.fixture
def storage(azurite, estate, monkeypatch):
    monkeypatch.setenv("WEAVER_CONFIG", str(estate.folder / "workspace-config.yml"))
    return azurite.new_account()


def run_to_the_end(host, meanwhile):
    accepted = host.http("POST", "runs", {"fault_tolerant": True})
    assert accepted.status_code == 202, accepted.get_body()
    address, deadline = f"runs/{json.loads(accepted.get_body())['workflow_id']}", time.monotonic() + 600
    while (reply := host.http("GET", address)).status_code in (202, 503):
        assert time.monotonic() < deadline, reply.get_body()
        meanwhile()
        time.sleep(0.25)
    return json.loads(reply.get_body())


def test_four_workers_apply_each_of_a_hundred_nodes_once(estate, storage):
    estate.configure(execution={"run": {"warehouse_concurrency": 8}})
    for layer, place in itertools.product(range(5), range(20)):
        above = f"Layer{layer - 1}.T{place} as a cross join Layer{layer - 1}.T{(place + 1) % 20} as b"
        body = f"select a.N + b.N as N from {above}" if layer else "select 1 as N"
        estate.table(f"Layer{layer}.T{place}", "Incremental: true\nSchema: {N: int}", body)
    estate.build()

    with Host(APP, storage) as host, Fleet(storage, kills=0) as fleet:
        report = run_to_the_end(host, fleet.replace_the_dead)

    assert Counter(node["status"] for node in report["nodes"]) == {"succeeded": 100}
    # A second append would double a row, and a node that started early would have none.
    tables = [node["logical_id"].rpartition("/")[2] for node in report["nodes"]]
    rows = estate.query(" union all ".join(f"select '{table}', N from {table}" for table in tables))
    assert sorted(rows) == sorted((table, 2 ** int(table[5])) for table in tables)


def test_killed_workers_and_a_crashed_database_lose_and_double_no_row(estate, storage, postgres, monkeypatch):
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "2")
    mill, statuses, restarts = Mill(estate, monkeypatch), Counter(), 0

    def meanwhile():
        nonlocal restarts
        mill.race()
        with suppress(DatabaseError):  # the database may have just crashed
            mill.check_companions()
        fleet.replace_the_dead()
        if fleet.killed > restarts * KILLS_PER_RESTART:
            restarts += 1
            postgres.restart()
            estate.server.close_idle()

    with Host(APP, storage) as host, Fleet(storage, KILLS) as fleet:
        while fleet.killed < KILLS:
            mill.change()
            report = run_to_the_end(host, meanwhile)
            statuses[report["status"]] += 1
            for node in (each for each in report["nodes"] if each["status"] == "failed"):
                statuses[node["messages"][0]["message"][:60]] += 1
        assert run_to_the_end(host, fleet.replace_the_dead)["status"] == "succeeded"

    mill.check()
    assert restarts
    claims, settled = (mill.count("WorkflowEvent", f"[Event] = '{kind}'") for kind in ("claimed", "settled"))
    print(
        f"\n{fleet.killed} kills, {restarts} restarts, {dict(statuses)}, {claims} claims, {settled} settled"
    )
