"""A Source moves 5 million rows from PostgreSQL to DuckDB. What counts is the memory."""

import os
import subprocess
import time
from pathlib import Path

import duckdb
import psycopg

from benchmarks.harness import WEAVER, agree, call, environment, weaver_project, write
from tests.support.postgres import Postgres

ROWS = 5_000_000
SALES = f"""
    create table public.sale as
    select cast(id as bigint) as id, 'customer ' || md5(cast(id as text)) as customer,
        cast(id % 9973 / 100.0 as numeric(12, 2)) as amount,
        timestamp '2024-01-01' + id * interval '1 second' as changed
    from generate_series(1, {ROWS}) as id"""
SUMMARY = "select count(*), cast(sum(amount) as text), max(customer), cast(max(changed) as text) from {}"


def run(folder: Path, rounds: int) -> None:
    weaver_project(folder, {})
    source = "Source ID: Shop.Sale\nFrom: public.sale\nConnection: SHOP\nNatural key: id"
    dataset = "Dataset ID: Core.Sale\nSources: [Shop.Sale]\nIncremental strategy: merge"
    write(folder / "Warehouse/Bench", {"sources/Shop.Sale.yml": source, "datasets/Core.Sale.yml": dataset})
    postgres = Postgres()
    try:
        url = postgres.create_database("shop")
        with psycopg.connect(url, autocommit=True) as shop:
            shop.execute(SALES)
            expected = shop.execute(SUMMARY.format("public.sale")).fetchall()
        call([*WEAVER, "build"], folder, WEAVER_SOURCE_SHOP=url)
        started = time.perf_counter()
        load = subprocess.Popen(
            [*WEAVER, "load"], cwd=folder, env=environment(WEAVER_SOURCE_SHOP=url), stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(load.pid, 0)
        seconds = time.perf_counter() - started
    finally:
        postgres.stop()
    if status:
        raise SystemExit("The load failed.")
    with duckdb.connect(folder / ".weaver/Bench.duckdb") as target:
        agree({"source": expected, "target": target.execute(SUMMARY.format("Core.Sale")).fetchall()})
    print("\n5 million rows go from PostgreSQL to Raw and on to a Dataset in DuckDB, once")
    print(f"  {seconds:.1f} s, with a peak of {usage.ru_maxrss / 1024:.0f} MB")
