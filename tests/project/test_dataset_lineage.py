"""A change in a source's shape reaches Raw, Stage and the Dataset with no mapping to keep."""

import pytest

import weaver
from tests.support.datasets import ORDERS, WINDOWED, ago, dataset, source
from tests.support.estate import on

MERGE = "Incremental strategy: merge\nHandle deletes: true"


def test_new_renamed_and_widened_columns_carry_through_and_no_row_is_lost(estate):
    estate.feed("Orders", ORDERS, f"(1, 'Ann', 'AU', {ago(50)}), (2, 'Bo', 'AU', {ago(50)})")
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED)
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    estate.table("Report.Tally", "", "select count(*) as Orders from Core.Orders")
    estate.build()
    estate.load()
    assert estate.build().actions["total"] == 0

    # The source loses its history, and gains a column.
    estate.query("delete from Feed.Orders where OrderNo = 1")
    estate.query("alter table Feed.Orders add Loaves int")
    estate.query("update Feed.Orders set Loaves = 3")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE, "Derive:\n  Slices: Loaves * 20")
    estate.build()
    assert estate.loaded("Core.Orders") == (1, 0, 1, 0, 0)
    assert estate.query("select OrderNo, Loaves, Slices from Core.Orders order by 1") == [
        (1, None, None),
        (2, 3, 60),
    ]

    # Its key and its stamp are renamed, and two types grow.
    estate.query("drop table Feed.Orders")
    columns = "Ticket bigint, Baker varchar(40), Tenant varchar(2), Touched datetime2(6), Loaves int"
    estate.feed(
        "Orders", columns, f"(2, 'Bo', 'AU', {ago(50)}, 3), (9000000000, '{'x' * 40}', 'AU', {ago(0)}, 1)"
    )
    keys = "Natural key: Ticket\nIncrement filter: Touched >= {{DELTA_CUTOFF}}"
    source(estate, "Till.Orders", "Feed.Orders", keys, "Former names: {Ticket: OrderNo, Touched: Changed}")
    estate.build()
    assert estate.loaded("Core.Orders") == (2, 1, 1, 0, 0)
    assert estate.query("select Ticket from Core.Orders order by 1") == [(1,), (2,), (9000000000,)]
    assert estate.query("select Orders from Report.Tally") == [(3,)]


@on("duckdb")
def test_sources_whose_keys_disagree_are_refused_at_build(estate):
    estate.feed("North", "Id int, Baker varchar(9)")
    estate.feed("South", "Id date, Baker varchar(9)")
    for name in ("North", "South"):
        source(estate, f"Till.{name}", f"Feed.{name}", "Natural key: Id")
    dataset(estate, "Core.Both", "Till.North, Till.South", "Combine: union")
    weaver.check()
    with pytest.raises(weaver.MetadataError, match=r"datasets/Core\.Both\.yml:\d+: .*Id"):
        weaver.build()


@on("duckdb", "postgres")
def test_sources_and_datasets_work_in_the_engines_own_dialect(estate):
    estate.feed("Orders", ORDERS, f"(1, 'Ann', 'AU', {ago(1)}), (2, 'Bo', 'AU', {ago(1)})")
    estate.configure(dialect=estate.engine)
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, "Lookback: 1 day")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE, "Derive:\n  Loud: Baker || '!'")
    estate.build()
    estate.load()
    estate.query("delete from Feed.Orders where OrderNo = 1")
    assert estate.loaded("Core.Orders") == (1, 0, 0, 1, 0)
    assert estate.query("select Loud from Core.Orders") == [("Bo!",)]


@on("duckdb")
def test_declared_types_stand_whether_or_not_there_is_a_raw_table(estate):
    estate.feed("Orders", ORDERS, f"(1, 'Ann', 'AU', {ago(1)})")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE, "Derive:\n  Twice: OrderNo * 2")
    for raw in ("true", "false"):
        columns = "Columns: {OrderNo: int, Baker: varchar(60), Changed: datetime2(6)}"
        source(estate, "Till.Orders", "Feed.Orders", WINDOWED, columns, f"Raw table: {raw}")
        estate.build()
        estate.load()
    assert estate.query("select Baker, Twice from Core.Orders") == [("Ann", 2)]
