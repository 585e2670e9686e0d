"""A large keyed table takes a window of updates and inserts."""

import sys
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import WEAVER, Contender, agree, call, race, show, weaver_project, write

ROWS = 5_000_000
COLUMNS = "id, customer, status, amount, changed"
NOW = "make_timestamp(epoch_us(now()))"
_TYPES = "id: bigint, customer: varchar(30), status: varchar(20), amount: 'decimal(12,2)'"
HEADER = f"Primary key: id\nIncremental: true\nSchema: {{{_TYPES}, changed: datetime2(6)}}"
BODY = f"select {COLUMNS} from Source.feed.sale where changed > {{{{DELTA_CUTOFF}}}}"
BY_HAND = f"""
import duckdb
with duckdb.connect("target.duckdb") as database:
    database.execute('''
        attach 'source.duckdb' as source (read_only);
        create schema if not exists core;
        create table if not exists core.sale as select {COLUMNS} from source.feed.sale;
        merge into core.sale as t
        using (select {COLUMNS} from source.feed.sale
            where changed > (select max(changed) from core.sale)) as s
        on s.id = t.id
        when matched then update
            set customer = s.customer, status = s.status, amount = s.amount, changed = s.changed
        when not matched then insert by name''')
"""


def sales(start: int, end: int, round: int) -> str:
    return f"""select id, 'customer ' || id % 100003 as customer, 'state ' || id % 7 as status,
        cast(id % 9973 / 100 as decimal(12, 2)) as amount, {NOW} as changed, date '{peers.day(round)}' as day
        from range({start}, {end}) as numbers(id)"""


def changes(rows: int, round: int, scattered: bool) -> str:
    """One row in 125 is updated, and one in 500 is new. The updates are all over the table, or at its end."""
    new = rows // 500
    chosen = f"id % 125 = {round}" if scattered else f"id >= {rows - rows // 125}"
    return f"""
        update feed.sale
        set amount = amount + 1, status = 'round {round}', changed = {NOW}, day = '{peers.day(round)}'
        where id < {rows} and {chosen};
        insert into feed.sale {sales(rows + (round - 1) * new, rows + round * new, round)}"""


def _weaver(folder: Path, name: str = "Weaver Functions", *, is_followed: bool = False) -> Contender:
    tables = {"core.sale": (HEADER, BODY)}
    if is_followed:
        totals = "select customer, status, sum(amount) as amount from core.sale group by customer, status"
        tables["core.total"] = "Primary key: customer, status\nIncremental: auto", totals
    weaver_project(folder, tables)
    files = folder / ".weaver"
    return Contender(
        name,
        folder,
        lambda round: [*WEAVER, "load", "--name", "core.sale"],
        files / "Source.duckdb",
        files / "Bench.duckdb",
    )


def _by_hand(folder: Path) -> Contender:
    write(folder, {"merge.py": BY_HAND})
    return Contender(
        "hand-written",
        folder,
        lambda round: [sys.executable, "merge.py"],
        folder / "source.duckdb",
        folder / "target.duckdb",
    )


def _race(contenders: list[Contender], rows: int, rounds: int, scattered: bool) -> dict[str, float]:
    for each in contenders:
        each.sql(each.source, f"create schema feed; create table feed.sale as {sales(0, rows, 0)}")
        if (each.folder / "workspace-config.yml").exists():
            call([*WEAVER, "build"], each.folder)
        call(each.command(0), each.folder)
    medians = race(
        contenders, rounds, lambda each, round: each.sql(each.source, changes(rows, round, scattered))
    )
    summary = "select count(*), sum(amount), sum(id * length(status)), count(distinct customer) from {}.sale"
    results = {each.name: each.sql(each.target, summary.format("core")) for each in contenders}
    agree(results | {"the source": contenders[0].sql(contenders[0].source, summary.format("feed"))})
    return medians


def against_peers(folder: Path, rounds: int) -> None:
    select = f"select {COLUMNS} from feed.sale"
    since = "{% if is_incremental() %} where changed > (select max(changed) from {{ this }}) {% endif %}"
    for place, scattered in (("among the newest rows", False), ("all over the table", True)):
        within = folder / place.replace(" ", "-")
        contenders = [
            _by_hand(within / "hand"),
            _weaver(within / "weaver"),
            peers.sqlmesh(
                within / "sqlmesh", {"sale": f"{select} where day between @start_date and @end_date"}
            ),
            peers.dbt(within / "dbt", {"sale": f"{select} {since}"}),
        ]
        title = f"5 million rows take 10,000 inserts and 40,000 updates, {place}"
        show(title, _race(contenders, ROWS, rounds, scattered), "hand-written")


def growth(folder: Path, rounds: int) -> None:
    small, large = (
        _race([_by_hand(folder / f"hand{rows}"), _weaver(folder / f"weaver{rows}")], rows, rounds, True)
        for rows in (ROWS, 10 * ROWS)
    )
    show("50 million rows take 400,000 updates and 100,000 inserts", large, "hand-written")
    show(
        "Its time over that of 5 million",
        {name: large[name] / small[name] for name in large},
        "hand-written",
        "×",
    )


def feed_cost(folder: Path, rounds: int) -> None:
    """The follower is not loaded. Its key is two text columns, so the feed holds their old and new values."""
    contenders = [
        _weaver(folder / "alone", "with no feed"),
        _weaver(folder / "fed", "with a feed", is_followed=True),
    ]
    title = "5 million rows take 10,000 inserts and 40,000 updates, all over the table"
    show(title, _race(contenders, ROWS, rounds, True), "with no feed")
