"""Rows from elsewhere enter a T-SQL server: as JSON, which is how loads send them, and as INSERTs."""

import os
import statistics
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from benchmarks.harness import agree, show
from weaver.engines.batches import line_of, spool
from weaver.engines.registry import open_server
from weaver.program.target import REASON
from weaver.sources.values import typed_rows
from weaver.sql.types import Column, parse_type

TYPES = {"id": "bigint", "customer": "varchar(50)", "amount": "decimal(12,2)", "changed": "datetime2(6)"}
COLUMNS = [Column(name, parse_type(type)) for name, type in TYPES.items()]
ROWS = [
    (id, f"customer {id:032}", Decimal(id % 9973).scaleb(-2), datetime(2024, 1, 1) + timedelta(seconds=id))
    for id in range(20_000)
]


def run(folder: Path, rounds: int) -> None:
    if not (url := os.environ.get("WEAVER_TEST_SQLSERVER")):
        print("\nThe benchmark tsql needs a server in WEAVER_TEST_SQLSERVER.")
        return
    with open_server(url, folder).session("master", scratch=True) as session:
        table, staged = session.dialect.work("rows"), [*COLUMNS, REASON]
        session.run(session.dialect.create_work("rows", staged))

        def as_json() -> None:
            for file in spool(map(line_of, ROWS), folder):
                session.take(table, staged, typed_rows(file, COLUMNS, (), session.dialect))

        def timed(send: Callable[[], None]) -> float:
            session.run(f"delete from {table}")
            started = time.perf_counter()
            send()
            seconds = time.perf_counter() - started
            arrived = session.rows(f"select {', '.join(TYPES)} from {table} order by id")
            agree({"sent": repr(ROWS), "arrived": repr(list(map(tuple, arrived)))})
            return seconds

        ways = {"JSON": as_json, "INSERTs of 1,000 rows": lambda: session.fill(table, COLUMNS, ROWS)}
        times = [{name: timed(send) for name, send in ways.items()} for _ in range(rounds + 1)][1:]
    medians = {name: statistics.median(each[name] for each in times) for name in ways}
    show("20,000 rows of four columns enter a temporary table", medians, "JSON")
