"""A source needs only columns, a key and a read."""

from datetime import datetime

from tests.support.datasets import WINDOWED, dataset, source
from tests.support.estate import on
from weaver.engines.batches import line_of, spool
from weaver.sources.base import SourceReader
from weaver.sources.registry import READERS
from weaver.sql.types import DATETIME, INT, Column, Relation, TableName

ORDERS = Relation(TableName("Till", "Feed", "Orders"), (Column("OrderNo", INT), Column("Changed", DATETIME)))


class Till(SourceReader):
    kind = place = "till"

    def __init__(self, rows):
        self.rows = rows

    def columns(self, table=()):
        return [ORDERS]

    def key(self, table):
        return ["OrderNo"]

    def read(self, extraction, window, folder):
        [cutoff] = window.values()
        yield from spool((line_of(row) for row in self.rows if row[1] >= cutoff), folder)


@on("duckdb", "postgres")
def test_a_reader_that_is_no_database_feeds_a_dataset_window_by_window(estate, monkeypatch):
    rows = [(1, datetime(2020, 1, 1)), (2, datetime(2020, 1, 2))]
    monkeypatch.setitem(READERS, "till:", lambda *_: Till(rows))
    monkeypatch.setenv("WEAVER_SOURCE_SHOP", "till:front")
    source(estate, "Shop.Orders", "Feed.Orders", WINDOWED, "Connection: SHOP")
    dataset(estate, "Core.Orders", "Shop.Orders")
    estate.build()
    assert estate.loaded("Core.Orders") == (2, 2, 0, 0, 0)

    rows.append((3, datetime(2999, 1, 1)))
    assert estate.loaded("Core.Orders") == (1, 1, 0, 0, 0)
