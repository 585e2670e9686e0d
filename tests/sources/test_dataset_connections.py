"""Sources on another server: rows stream from any engine into any other."""

import socket
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

import weaver
from tests.support.building import assert_settled
from tests.support.datasets import WINDOWED, ago, dataset, reading, source
from tests.support.estate import node_of, on

COLUMNS = """OrderNo int, Note varchar(30), Price decimal(9,2), Weight float, Paid bit, Due date,
    Slot time(6), Tag uniqueidentifier, Photo varbinary(8), Changed datetime2(6)"""
TAG = UUID("0a1b2c3d-0000-4000-8000-00000000000f")
ROW = (
    1,
    'it\'s "é",\\N\t;\\\nnull',
    Decimal("-0.50"),
    0.1,
    True,
    date(2024, 2, 29),
    time(8, 30, 0, 120),
    TAG,
    b"\0\xff",
)


@pytest.fixture
def shop(other):
    other.feed("Orders", COLUMNS)
    return other


def test_rows_of_every_type_arrive_whole_and_only_the_window_travels(estate, shop):
    note = "'it''s \"é\",\\N' + char(9) + ';\\' + char(10) + 'null'"
    values = f"1, {note}, -0.5, 0.1, 1, '2024-02-29', '08:30:00.00012', '{TAG}', 0x00ff"
    shop.query(f"insert into Feed.Orders values ({values}, '2024-03-01T08:30:00.000001')")
    shop.query(
        f"insert into Feed.Orders (OrderNo, Note, Changed) values (2, '', {ago(5)}), (3, null, {ago(5)})"
    )
    source(estate, "Shop.Orders", "Feed.Orders", WINDOWED, "Connection: SHOP\nLookback: 1 hour")
    dataset(estate, "Core.Orders", "Shop.Orders", "Handle deletes: true\nDelete scope: all keys")
    estate.build()

    assert estate.loaded("Core.Orders") == (3, 3, 0, 0, 0)
    columns = "OrderNo, Note, Price, Weight, Paid, Due, Slot, Tag, Photo, Changed"
    rows = estate.query(f"select {columns} from Core.Orders order by 1")
    assert rows[0] == (*ROW, datetime(2024, 3, 1, 8, 30, 0, 1))
    assert [row[:9] for row in rows[1:]] == [(2, "", *[None] * 7), (3, *[None] * 8)]

    shop.query("delete from Feed.Orders where OrderNo = 1")
    shop.query(f"update Feed.Orders set Note = 'late', Changed = {ago(0.5)} where OrderNo = 2")
    assert estate.loaded("Core.Orders") == (1, 0, 1, 1, 0)


@on("duckdb")
@reading("postgres")
def test_a_source_that_is_unset_or_gone_is_an_error_with_its_remedy(estate, shop, monkeypatch):
    source(estate, "Shop.Orders", "Feed.Orders", WINDOWED, "Connection: SHOP")
    dataset(estate, "Core.Orders", "Shop.Orders")
    estate.build()

    shop.query("drop table Feed.Orders")
    assert "does not exist" in node_of(estate.load(), "Raw.Shop_Orders").rows.error_message
    monkeypatch.delenv("WEAVER_SOURCE_SHOP")
    assert "WEAVER_SOURCE_SHOP is not set" in node_of(estate.load(), "Raw.Shop_Orders").rows.error_message
    with pytest.raises(weaver.WeaverError, match="WEAVER_SOURCE_SHOP is not set"):
        weaver.build()
    assert estate.bookmark("Core.Orders") == datetime(1900, 1, 1)


@on("duckdb")
@reading("duckdb")
def test_duckdb_keeps_its_memory_small_while_streamed_rows_load(estate, shop):
    estate.configure(dialect="duckdb")
    shop.query("insert into Feed.Orders (OrderNo) values (1)")
    limit = "current_setting('memory_limit')"
    source(estate, "Shop.Orders", "Feed.Orders", "Connection: SHOP\nNatural key: OrderNo")
    dataset(estate, "Core.Orders", "Shop.Orders", f"Derive:\n  Memory: {limit}")
    estate.table("Core.Later", "", f'select "Memory" as during, {limit} as later from "Core"."Orders"')
    estate.build()
    estate.load()
    [(during, later)] = estate.query("select during, later from Core.Later")
    assert (during.endswith("MiB"), later.endswith("GiB")) == (True, True)


@on("duckdb")
def test_the_memory_limit_is_raised_once_before_it_is_lifted(estate):
    estate.server.create(estate.target)
    assert not estate.server.make_room()
    with estate.server.session(estate.target) as session, session.limit_memory():
        for expected in ("305.1 MiB", "GiB"):
            assert estate.server.make_room()
            assert session.rows("select current_setting('memory_limit')")[0][0].endswith(expected)


@on("duckdb")
@reading("postgres")
def test_a_source_that_lists_its_columns_stays_built_while_its_server_is_down(estate, shop, monkeypatch):
    columns = "Columns: {OrderNo: int, Changed: datetime2(6)}"
    source(estate, "Shop.Orders", "Feed.Orders", WINDOWED, "Connection: SHOP", columns)
    dataset(estate, "Core.Orders", "Shop.Orders")
    estate.build()
    shop.query("drop table Feed.Orders")
    assert_settled(estate)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    monkeypatch.setenv("WEAVER_SOURCE_SHOP", f"postgresql://127.0.0.1:{port}/Shop")
    assert_settled(estate)
