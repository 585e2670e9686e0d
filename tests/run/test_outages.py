"""A run goes on when its server is crowded, or away for a while."""

import threading

from tests.support.building import load_all
from tests.support.estate import Estate, on
from tests.support.postgres import Postgres
from weaver.engines.registry import open_server
from weaver.run.observer import Observer


@on("postgres")
def test_loads_wait_for_a_free_connection(estate):
    for n in range(8):
        estate.table(f"Grain.T{n}", "", "select 1 as N from pg_sleep(0.2)")
    estate.configure(dialect="postgres", execution={"run": {"warehouse_concurrency": 8}})
    estate.build()
    role = f"few_{estate.target.lower()}"
    with estate.server.session("postgres") as session:
        session.run(f"create role {role} login password 'Few-secret' connection limit 4 in role weaver")
    url = f"postgresql://{role}:Few-secret@{estate.url.rpartition('@')[2]}"
    load_all(estate, connection=url)
    open_server(url, estate.folder).close_idle()


def test_the_default_retries_outlast_a_failover_of_a_minute(tmp_path, monkeypatch):
    """The lease scales every pause, so a minute takes two seconds."""
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "3")
    monkeypatch.chdir(tmp_path)
    with Postgres() as server:
        monkeypatch.setenv("WEAVER_CONNECTION", server.url)
        estate = Estate(tmp_path, "postgres", server.url)
        for n in range(6):
            estate.table(f"Grain.T{n}", "", "select 1 as N")
        estate.build()
        first = threading.Lock()

        class Failover(Observer):
            def node(self, node, outcome):
                if first.acquire(blocking=False):
                    server.pause(seconds=2)

        load_all(estate, session=Failover())
