"""64 independent one-second loads go through Azurite and PostgreSQL, 16 at a time over four processes."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import datetime
from json import loads
from pathlib import Path

from benchmarks.harness import ROOT, WEAVER, call, environment, show, weaver_project
from tests.support.azurite import Azurite
from tests.support.host import Host
from tests.support.postgres import Postgres

NODES, PROCESSES, SLOTS = 64, 4, 4


def run(folder: Path, rounds: int) -> None:
    tables = {f"core.t{n}": ("Primary key: id", "select 1 as id from pg_sleep(1)") for n in range(NODES)}
    weaver_project(
        folder,
        tables,
        f"dialect: postgres\nexecution: {{run: {{warehouse_concurrency: {PROCESSES * SLOTS}}}}}",
    )
    with ExitStack() as stack:
        postgres, azurite = Postgres(fsync=True), Azurite()
        for server in (postgres, azurite):
            stack.callback(server.stop)
        for name in ("Catalogue", "Bench"):
            postgres.create_database(name)
        settings = {"WEAVER_CONNECTION": postgres.url, "WEAVER_CONFIG": str(folder / "workspace-config.yml")}
        call([*WEAVER, "build"], folder, **settings)
        os.environ.update(settings)
        host = stack.enter_context(Host(ROOT / "function_app.py", azurite.connection_string))
        command = [sys.executable, "-m", "tests.support.host", "function_app.py", "--slots", str(SLOTS)]
        for _ in range(PROCESSES):
            worker = subprocess.Popen(command, cwd=ROOT, env=environment(**settings), stdout=subprocess.PIPE)
            stack.callback(worker.kill)
            assert worker.stdout
            worker.stdout.readline()
        times = [_one_run(host) for _ in range(rounds + 1)][1:]
    ideal = NODES / (PROCESSES * SLOTS)
    show(
        "64 one-second loads through the queue",
        {"ideal": ideal, "Weaver Functions": statistics.median(times)},
        "ideal",
    )


def _one_run(host: Host) -> float:
    """From the POST to the end of the run, by the catalogue's clock."""
    id = loads(host.http("POST", "runs", {}).get_body())["workflow_id"]
    deadline = time.monotonic() + 120
    while (reply := host.http("GET", f"runs/{id}")).status_code == 202 and time.monotonic() < deadline:
        time.sleep(1)
    report = loads(reply.get_body())
    if reply.status_code != 200 or [node["rows"]["rows_read"] for node in report["nodes"]] != [1] * NODES:
        raise SystemExit(f"The run did not succeed: {report['status']}")
    started, finished = (datetime.fromisoformat(report[name]) for name in ("started_at", "finished_at"))
    return (finished - started).total_seconds()
