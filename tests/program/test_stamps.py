"""The cutoff allows for the type of the stamp that it is compared with."""

import pytest

import weaver
from tests.support.datasets import WINDOWED, dataset, source
from tests.support.estate import on
from tests.support.load_steps import NOW, table

TODAY = f"cast({NOW} as date)"


def loaded_numbers(estate, name):
    return [number for (number,) in estate.query(f"select OrderNo from {name} order by 1")]


def test_a_row_dated_today_arrives_after_todays_load(estate):
    estate.feed("Orders", "OrderNo int, Changed date, Seen datetime2(6)", "(1, '2020-01-01', '2020-01-01')")
    filters = {
        "Plain": "Changed >= {{DELTA_CUTOFF}}",
        "Turned": "({{DELTA_CUTOFF}}) < o.[changed]",
        "Cast": "cast(Seen as date) > {{DELTA_CUTOFF}}",
        "Ranged": "Changed between {{DELTA_CUTOFF}} and '9000-01-01'",
    }
    for name, where in filters.items():
        body = f"select OrderNo from Feed.Orders as o where {where}"
        table(estate, f"Grain.{name}", body, Primary_key="OrderNo", Incremental=True)
    for name, raw in (("Raw", "true"), ("Direct", "false")):
        source(estate, f"Till.{name}", "Feed.Orders", WINDOWED, f"Raw table: {raw}")
        dataset(estate, f"Core.{name}", f"Till.{name}", "Handle deletes: true")
    estate.build()
    assert estate.load().succeeded

    estate.query(f"insert into Feed.Orders values (2, {TODAY}, {NOW})")
    assert estate.load().succeeded
    for name in [*(f"Grain.{each}" for each in filters), "Core.Raw", "Core.Direct"]:
        assert loaded_numbers(estate, name) == [1, 2], name


@on("duckdb", "postgres")
def test_so_it_does_in_a_native_body(estate):
    estate.feed("Orders", "OrderNo int, Changed date", "(1, '2020-01-01')")
    estate.configure(dialect=estate.engine)
    body = 'select "OrderNo" from "Feed"."Orders" where "Changed" >= {{DELTA_CUTOFF}}'
    table(estate, "Grain.Orders", body, Primary_key="OrderNo", Incremental=True)
    estate.build()
    estate.load()
    estate.query(f"insert into Feed.Orders values (2, {TODAY})")
    assert estate.loaded("Grain.Orders") == (1, 1, 0, 0, 0)


@on("duckdb")
def test_an_append_only_table_reads_no_overlap_and_build_warns_instead(estate):
    estate.feed("Orders", "OrderNo int, Changed date", f"(1, {TODAY})")
    body = "select OrderNo from Feed.Orders where Changed >= {{DELTA_CUTOFF}}"
    table(estate, "Grain.Orders", body, Incremental=True)
    assert ["too coarse" in each for each in estate.build().warnings] == [True]
    estate.load()
    estate.load()
    assert loaded_numbers(estate, "Grain.Orders") == [1]


@pytest.fixture
def zoned(estate):
    """`Changed` has its own offset, and `Seen` is on a clock ten hours ahead of UTC."""
    moment = "datetimeoffset(6)" if estate.engine == "sqlserver" else "timestamptz"
    estate.feed("Other", "N int")
    sql = estate.server.dialect
    orders = f"{sql.schema(estate.target, 'Feed')}.{sql.quote('Orders')}"
    columns = f"{sql.quote('OrderNo')} int, {sql.quote('Changed')} {moment}, {sql.quote('Seen')} date"
    with estate.server.session(estate.target) as session:
        session.run(f"create table {orders} ({columns})")
    return estate


def test_a_stamp_with_its_own_offset_needs_no_zone(zoned):
    source(zoned, "Till.Orders", "Feed.Orders", WINDOWED, "Time zone: Australia/Brisbane")
    dataset(zoned, "Core.Orders", "Till.Orders")
    zoned.build()
    zoned.load()
    zoned.query(f"insert into Feed.Orders (OrderNo, Changed) values (1, {NOW})")
    assert zoned.loaded("Core.Orders") == (1, 1, 0, 0, 0)


@on("duckdb")
def test_one_zone_cannot_serve_stamps_with_an_offset_and_without(zoned):
    either = "Increment filter: Changed >= {{DELTA_CUTOFF}} or Seen >= {{DELTA_CUTOFF}}"
    source(zoned, "Till.Orders", "Feed.Orders", "Natural key: OrderNo", either, "Time zone: Asia/Tokyo")
    with pytest.raises(weaver.MetadataError, match=r"Till\.Orders\.yml:6: Time zone cannot serve"):
        weaver.build()
