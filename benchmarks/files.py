"""A Dataset reads one large file, and one new file among many."""

import sys
from pathlib import Path

from benchmarks.harness import WEAVER, Contender, agree, call, race, show, show_peaks, weaver_project, write

ROWS, WIDE_ROWS, FILES = 5_000_000, 20_000, 10_000
COLUMNS = "{id: bigint, customer: varchar(max), status: varchar(20), "
COLUMNS += "amount: 'decimal(12,2)', changed: datetime2(6)}"
SALES = """select id, 'customer ' || repeat(md5(cast(id % 100003 as text)), {}) as customer,
    'state ' || id % 7 as status, cast(id % 9973 / 100 as decimal(12, 2)) as amount,
    timestamp '2024-01-01' + id * interval '1 second' as changed from range({}) as numbers(id)"""
BY_HAND = """
import duckdb, sys
with duckdb.connect("target.duckdb") as database:
    database.execute(f"create schema core; create table core.sale as from '{sys.argv[1]}'")
"""
SUMMARY = """select count(*), sum(cast(amount as decimal(12, 2))), max(customer), max(status), max(changed)
    from core.sale"""
# Runs the command, and notes each file that Python opens. It reads a header before DuckDB reads the rows.
WATCHED = """
import atexit, pathlib, sys
opened = set()
sys.addaudithook(lambda event, given: event == "open" and opened.add(str(given[0]).rpartition("drop/")[2]))
atexit.register(lambda: pathlib.Path("opened").write_text(" ".join(n for n in opened if n[:5].isdigit())))
from weaver.cli.main import main
main()
"""


def _weaver(folder: Path, drop: Path, pattern: str) -> Contender:
    weaver_project(folder, {})
    source = f"Source ID: Shop.Sale\nConnection: DROP\nFiles: '{pattern}'\nColumns: {COLUMNS}"
    dataset = "Dataset ID: core.sale\nSources: [Shop.Sale]\nIncremental strategy: append"
    write(folder / "Warehouse/Bench", {"sources/Shop.Sale.yml": source, "datasets/core.sale.yml": dataset})
    file, command = folder / ".weaver/Bench.duckdb", [*WEAVER, "load"]
    return Contender(
        "Weaver Functions", folder, lambda _: command, file, file, settings={"WEAVER_SOURCE_DROP": str(drop)}
    )


def _afresh(contender: Contender, round: int) -> None:
    for file in contender.folder.rglob("*.duckdb"):
        file.unlink()
    if contender.settings:
        call([*WEAVER, "build"], contender.folder, **contender.settings)


def large(folder: Path, rounds: int) -> None:
    for rows, repeats, title in ((ROWS, 1, "5 million rows"), (WIDE_ROWS, 640, "20,000 rows of 20 KB")):
        for format in ("csv", "parquet"):
            within = folder / f"{format}{rows}"
            file = within / f"sale.{format}"
            write(within, {"hand/load.py": BY_HAND})
            command = [sys.executable, "load.py", str(file)]
            by_hand = Contender(
                "create table as",
                within / "hand",
                lambda _, c=command: c,
                file,
                within / "hand/target.duckdb",
            )
            by_hand.sql(by_hand.target, f"copy ({SALES.format(repeats, rows)}) to '{file}'")
            contenders = [by_hand, _weaver(within / "weaver", within, file.name)]
            show(f"{title} of {format} go into a new table", race(contenders, rounds, _afresh), by_hand.name)
            show_peaks(contenders)
            agree({each.name: each.sql(each.target, SUMMARY) for each in contenders})


def many(folder: Path, rounds: int) -> None:
    def add(number: int) -> None:
        rows = "".join(f"{number},a,b,1.50,2024-01-01\n" for _ in range(10))
        write(folder, {f"drop/{number:05}.csv": f"id,customer,status,amount,changed\n{rows}"})

    for number in range(FILES):
        add(number)
    weaver = _weaver(folder / "weaver", folder / "drop", "*.csv")
    weaver.command = lambda _: [sys.executable, "-c", WATCHED, "load"]
    _afresh(weaver, 0)
    times = {"The first load of all 10,000": weaver.time(weaver.command(0))}
    times["One new file"] = race([weaver], rounds, lambda _, round: add(FILES + round))[weaver.name]
    show("Files of ten rows are appended", times, "One new file")
    show_peaks([weaver])
    opened = (weaver.folder / "opened").read_text().split()
    agree({"new": [f"{FILES + rounds + 1}.csv"], "opened": opened})
    agree(
        {
            "files": [[10 * (FILES + rounds + 1)]],
            "table": weaver.sql(weaver.target, "select count(*) from core.sale"),
        }
    )
    print("  No old file was opened.")
