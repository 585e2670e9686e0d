"""Loads that go through Azurite and PostgreSQL, over several processes of the real app."""

import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from json import loads
from pathlib import Path

import psycopg

from benchmarks.harness import ROOT, WEAVER, call, environment, show, weaver_project
from tests.support.azurite import Azurite
from tests.support.host import Host
from tests.support.postgres import Postgres

Cost = Counter[str]


def run(folder: Path, rounds: int) -> None:
    """64 one-second loads, 16 at a time over four processes."""
    with _app(folder, _sleeping(64, 1), cap=16, processes=4, slots=4) as one_run:
        seconds = statistics.median([one_run()["seconds"] for _ in range(rounds + 1)][1:])
    show("64 one-second loads through the queue", {"ideal": 4, "Weaver Functions": seconds}, "ideal")


def crowded(folder: Path, rounds: int) -> None:
    """2,000 ready loads of 0.2 s, of which a cap lets eight run."""
    with _app(folder, _sleeping(2000, 0.2), cap=8, processes=2, slots=8) as one_run:
        costs = [one_run() for _ in range(rounds + 1)][1:]
    seconds = statistics.median(each["seconds"] for each in costs)
    show("2,000 loads of 0.2 s under a cap of 8", {"ideal": 50, "Weaver Functions": seconds}, "ideal")
    _show_cost(costs, 2000)


def fan_in(folder: Path, rounds: int) -> None:
    for width in (50, 500):
        tables = {f"core.t{n}": ("Primary key: id", "select 1 as id") for n in range(width)}
        union = " union ".join(f"select id from {name}" for name in tables)
        tables["core.below"] = ("Primary key: id", union)
        with _app(folder / str(width), tables, cap=8, processes=2, slots=8) as one_run:
            print(f"\nA fan-in of {width}")
            _show_cost([one_run() for _ in range(rounds)], len(tables))


def _sleeping(count: int, seconds: float) -> dict[str, tuple[str, str]]:
    body = f"select 1 as id from pg_sleep({seconds})"
    return {f"core.t{n}": ("Primary key: id", body) for n in range(count)}


def _show_cost(costs: list[Cost], nodes: int) -> None:
    for name in ("messages", "reads", "rows"):
        print(f"  {name} for each node: {statistics.median(each[name] for each in costs) / nodes:.2f}")


@contextmanager
def _app(
    folder: Path, tables: Mapping[str, tuple[str, str]], *, cap: int, processes: int, slots: int
) -> Iterator[Callable[[], Cost]]:
    weaver_project(folder, tables, f"dialect: postgres\nexecution: {{run: {{warehouse_concurrency: {cap}}}}}")
    with ExitStack() as stack:
        postgres = Postgres(fsync=True, settings={"shared_preload_libraries": "pg_stat_statements"})
        stack.callback(postgres.stop)
        azurite = stack.enter_context(Azurite(logs_requests=True))
        for name in ("Catalogue", "Bench"):
            postgres.create_database(name)
        settings = {"WEAVER_CONNECTION": postgres.url, "WEAVER_CONFIG": str(folder / "workspace-config.yml")}
        call([*WEAVER, "build"], folder, **settings)
        os.environ.update(settings)
        host = stack.enter_context(Host(ROOT / "function_app.py", azurite.connection_string))
        command = [sys.executable, "-m", "tests.support.host", "function_app.py", "--slots", str(slots)]
        for _ in range(processes):
            worker = subprocess.Popen(command, cwd=ROOT, env=environment(**settings), stdout=subprocess.PIPE)
            stack.callback(worker.kill)
            assert worker.stdout
            worker.stdout.readline()
        yield lambda: _one_run(host, postgres, azurite, len(tables))


def _one_run(host: Host, postgres: Postgres, azurite: Azurite, nodes: int) -> Cost:
    """From the POST to the end of the run, by the catalogue's clock. The two servers do the counting."""
    with psycopg.connect(postgres.url, dbname="Catalogue", autocommit=True) as catalogue:
        catalogue.execute(
            "create extension if not exists pg_stat_statements; select pg_stat_statements_reset()"
        )
        sent = azurite.messages_sent()
        id = loads(host.http("POST", "runs", {}).get_body())["workflow_id"]
        ended = """select /* waiting */ 1 from "_"."WorkflowEvent"
            where "Event" = 'ended' and "Workflow ID" = %s"""
        deadline = time.monotonic() + 300
        while not catalogue.execute(ended, [id]).fetchall() and time.monotonic() < deadline:
            time.sleep(1)
        [(reads, rows)] = catalogue.execute(
            r"""select sum(calls)::int, sum(rows)::int
            from pg_stat_statements join pg_database as d on d.oid = dbid
            where datname = 'Catalogue' and query ~ '^\s*select' and query !~ 'waiting|pg_stat_statements'"""
        )
    reply = host.http("GET", f"runs/{id}")
    report = loads(reply.get_body())
    if reply.status_code != 200 or [node["rows"]["rows_read"] for node in report["nodes"]] != [1] * nodes:
        raise SystemExit(f"The run did not succeed: {report['status']}")
    started, finished = (datetime.fromisoformat(report[name]) for name in ("started_at", "finished_at"))
    seconds = (finished - started).total_seconds()
    return Counter(seconds=seconds, messages=azurite.messages_sent() - sent, reads=reads, rows=rows)
