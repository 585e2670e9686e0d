"""A fact over three tables, and a daily aggregate over that, follow a change as `auto` tables."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import WEAVER, Contender, agree, call, race, show, weaver_project
from benchmarks.merge import NOW

ROWS, CHANGED_LINES, CHANGED_CUSTOMERS = 20_000_000, 20_000, 100
AUTO, FULL = "Weaver Functions, auto", "Weaver Functions, full"
_INPUTS = {
    "line": "id, sale, product, quantity, amount",
    "sale": "id, customer, day",
    "customer": "id, name, segment",
}
_SUMMARY = """
    select count(*), sum(amount), sum(id * quantity), sum(length(name) * length(segment)) from core.{0}fact
    union all
    select count(*), sum(amount), sum(lines * month(day)), sum(length(segment)) from core.{0}daily"""


def _source(rows: int) -> str:
    """Three years of sales of four lines each, by day. A customer's 25 sales fall within about a month."""
    sales, customers, month = rows // 4, rows // 100, rows // 160
    return f"""
        create schema feed;
        create table feed.line as
        select id, id // 4 as sale, cast(id * 7919 % 5003 as int) as product,
            cast(1 + id % 9 as int) as quantity, cast(id % 9973 / 100 as decimal(12, 2)) as amount,
            {NOW} as changed
        from range({rows}) as numbers(id);
        create table feed.sale as
        select id, id // {month} * {month // 25} + id % {month // 25} as customer,
            date '2021-01-01' + cast(id * 1095 // {sales} as int) as day, {NOW} as changed
        from range({sales}) as numbers(id);
        create table feed.customer as
        select id, 'customer ' || id as name, 'segment ' || id % 7 as segment, {NOW} as changed
        from range({customers}) as numbers(id)"""


def _change(lines: str, customers: str, round: int) -> str:
    return f"""
        update feed.line set quantity = quantity + 1, amount = amount + 1, changed = {NOW} where {lines};
        update feed.customer
        set name = name || '+', segment = 'segment ' || (id + {round}) % 7, changed = {NOW}
        where {customers}"""


def _models(input: Callable[[str], str], fact: str) -> dict[str, str]:
    return {
        "fact": f"""
            select l.id, l.sale, s.day, s.customer, c.name, c.segment, l.product, l.quantity, l.amount
            from {input("line")} as l
            join {input("sale")} as s on s.id = l.sale
            join {input("customer")} as c on c.id = s.customer""",
        "daily": f"""
            select day, segment, count(*) as lines, sum(amount) as amount
            from {fact}
            group by day, segment""",
    }


def _weaver(folder: Path, rows: int, sides: Mapping[str, str]) -> list[Contender]:
    """One estate holds the inputs and each side's two tables. `sides` gives each one's prefix."""
    since = "where changed > {{DELTA_CUTOFF}}"
    tables = {
        f"core.{name}": (
            "Primary key: id\nIncremental: true",
            f"select {columns} from Source.feed.{name} {since}",
        )
        for name, columns in _INPUTS.items()
    }
    for side, prefix in sides.items():
        kind = "Incremental: false" if side == FULL else "Incremental: auto"
        queries = _models("core.{}".format, f"core.{prefix}fact")
        tables[f"core.{prefix}fact"] = f"Primary key: id\n{kind}", queries["fact"]
        tables[f"core.{prefix}daily"] = f"Primary key: day, segment\n{kind}", queries["daily"]
    weaver_project(folder, tables)
    files = folder / ".weaver/Source.duckdb", folder / ".weaver/Bench.duckdb"
    contenders = [
        Contender(side, folder, _loading(f"{prefix}(fact|daily)"), *files) for side, prefix in sides.items()
    ]
    contenders[0].sql(files[0], _source(rows))
    for command in ("build", "load"):
        call([*WEAVER, command], folder)
    return contenders


def _loading(names: str) -> Callable[[int], list[str]]:
    return lambda round: [*WEAVER, "load", "--name", f"core.{names}", "--ignore-stability-threshold"]


def _race(
    contenders: list[Contender], rounds: int, change: Callable[[int], str], first: int = 1
) -> dict[str, float]:
    """Bringing the three inputs up to date is not timed, for anyone."""

    def before(each: Contender, round: int) -> None:
        if each.name != FULL:  # it shares the inputs of the `auto` tables
            each.sql(each.source, change(round))
        if each.name == AUTO:
            call(_loading(f"({'|'.join(_INPUTS)})")(round), each.folder)

    medians = race(contenders, rounds, before, first)
    agree({c.name: c.sql(c.target, _SUMMARY.format("full_" if c.name == FULL else "")) for c in contenders})
    return medians


def _newest(rows: int) -> Callable[[int], str]:
    return partial(_change, f"id >= {rows - CHANGED_LINES}", f"id >= {rows // 100 - CHANGED_CUSTOMERS}")


def _scattered(rows: int) -> Callable[[int], str]:
    lines, customers = rows // CHANGED_LINES, rows // 100 // CHANGED_CUSTOMERS
    return lambda round: _change(f"id % {lines} = {round}", f"id % {customers} = {round}", round)


_PLACES = {"the newest": _newest, "spread evenly over all three years": _scattered}


def against_peers(folder: Path, rounds: int) -> None:
    others = [
        peers.sqlmesh(folder / "sqlmesh", _models("feed.{}".format, "core.fact"), kind="full"),
        peers.dbt(folder / "dbt", _models("feed.{}".format, "{{ ref('fact') }}"), rebuilds=True),
    ]
    for each in others:
        each.sql(each.source, _source(ROWS))
        call(each.command(0), each.folder)
    contenders = [*_weaver(folder / "weaver", ROWS, {AUTO: "", FULL: "full_"}), *others]
    for number, (place, change) in enumerate(_PLACES.items()):
        medians = _race(contenders, rounds, change(ROWS), first=1 + number * (rounds + 1))
        show(f"Of 20 million lines 20,000 change, and so do 100 customers: {place}", medians, AUTO)


def growth(folder: Path, rounds: int) -> None:
    estates = {rows: _weaver(folder / str(rows), rows, {AUTO: ""}) for rows in (ROWS // 10, ROWS)}
    for place, change in _PLACES.items():
        medians = {
            f"{rows:,} lines": _race(each, rounds, change(rows))[AUTO] for rows, each in estates.items()
        }
        show(f"100 customers change, and 20,000 lines: {place}", medians, next(iter(medians)))
    for [each] in estates.values():
        loaded = each.sql(each.target, _SUMMARY.format(""))
        call([*each.command(0), "--whole"], each.folder)
        agree({"changes": loaded, "whole": each.sql(each.target, _SUMMARY.format(""))})


def large_change(folder: Path, rounds: int) -> None:
    rows = ROWS // 10
    contenders = _weaver(folder, rows, {AUTO: "", FULL: "full_"})
    medians = _race(contenders, rounds, lambda round: _change(f"id % 2 = {round % 2}", "false", round))
    show("Half of 2 million lines change", medians, FULL)
