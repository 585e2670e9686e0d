"""A Source moves rows from PostgreSQL into a Raw table on DuckDB."""

import shutil
from pathlib import Path

import psycopg

from benchmarks import peers
from benchmarks.harness import WEAVER, Contender, agree, call, race, show, show_peaks, weaver_project, write
from tests.support.postgres import Postgres

ROWS, WIDE_ROWS = 3_000_000, 20_000
SALES = """
    create table public.sale as
    select cast(id as bigint) as id, 'customer ' || repeat(md5(cast(id as text)), {}) as customer,
        cast(id % 9973 / 100.0 as numeric(12, 2)) as amount,
        timestamp '2024-01-01' + id * interval '1 second' as changed
    from generate_series(1, {}) as id"""
SUMMARY = (
    "select count(*), cast(sum(amount) as decimal(18, 2)), max(customer), count(distinct changed) from {}"
)
DLT = """
import sys, dlt
from dlt.sources.sql_database import sql_table
rows = sql_table(sys.argv[1], table="sale", schema="public", backend="connectorx")
target = dlt.destinations.duckdb("warehouse.duckdb")
pipeline = dlt.pipeline("bench", pipelines_dir="state", destination=target, dataset_name="raw")
pipeline.run(rows, table_name="shop_sale", write_disposition="replace", loader_file_format="parquet")
"""


def _weaver(folder: Path, url: str) -> Contender:
    weaver_project(folder, {})
    source = "Source ID: Shop.Sale\nFrom: public.sale\nConnection: SHOP"
    write(folder, {"Warehouse/Bench/sources/Shop.Sale.yml": source})
    call([*WEAVER, "build"], folder, WEAVER_SOURCE_SHOP=url)
    file, command = folder / ".weaver/Bench.duckdb", [*WEAVER, "load"]
    return Contender(
        "Weaver Functions", folder, lambda _: command, file, file, settings={"WEAVER_SOURCE_SHOP": url}
    )


def _dlt(folder: Path, url: str) -> Contender:
    write(folder, {"extract.py": DLT})
    python, file = peers.installed("dlt") / "python", folder / "warehouse.duckdb"
    command = [python, "extract.py", url.replace("postgres://", "postgresql://")]
    return Contender("dlt, with ConnectorX", folder, lambda _: command, file, file, python)


def _race(folder: Path, url: str, rounds: int, title: str) -> None:
    copy = [shutil.which("psql") or "psql", url, "-c", r"\copy public.sale to /dev/null csv"]
    nowhere = Contender(r"\copy to nowhere", folder.parent, lambda _: copy, folder, folder)
    loaders = [_weaver(folder / "weaver", url), _dlt(folder / "dlt", url)]
    show(title, race([nowhere, *loaders], rounds, lambda *_: None), nowhere.name)
    show_peaks(loaders)
    with psycopg.connect(url) as shop:
        [(rows, total, *rest)] = shop.execute(SUMMARY.format("public.sale")).fetchall()
    loaded = {each.name: each.sql(each.target, SUMMARY.format("raw.shop_sale")) for each in loaders}
    agree({"source": [[rows, str(total), *rest]], **loaded})


def run(folder: Path, rounds: int) -> None:
    postgres = Postgres()
    try:
        for name, rows, repeats, title in (
            ("narrow", ROWS, 1, "3 million rows of four columns"),
            ("wide", WIDE_ROWS, 640, "20,000 rows of 20 KB"),
        ):
            url = postgres.create_database(name)
            with psycopg.connect(url, autocommit=True) as shop:
                shop.execute(SALES.format(repeats, rows).encode())
                shop.execute("vacuum")
            _race(folder / name, url, rounds, f"{title} go from PostgreSQL into DuckDB")
    finally:
        postgres.stop()
