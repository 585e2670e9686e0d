"""Dependencies, derived columns and translation read T-SQL alike, so what one accepts the others do."""

from datetime import date

from tests.support.datasets import dataset, source
from tests.support.estate import on


def test_a_table_listed_after_a_column_named_limit_is_loaded_first(estate):
    estate.table("Stock.A", "", "select 1 as Id, 5 as Amount")
    estate.table("Stock.Cap", "", "select 9 as [Limit]")
    estate.table("Stock.Z", "", "select 3 as Rate")
    body = "select a.Id, z.Rate from Stock.A a join Stock.Cap c on a.Amount < Limit, Stock.Z z"
    estate.table("Stock.Both", "", body)
    estate.build()

    estate.load(names="Stock.Both", ancestors=True)

    assert estate.query("select Id, Rate from Stock.[Both]") == [(1, 3)]


def test_a_body_with_nested_comments_whose_marks_touch_is_built_and_loaded(estate):
    estate.table("Stock.One", "", "select 1 /* a /* b */*/ as x")
    estate.build()
    estate.load()

    assert estate.query("select x from Stock.One") == [(1,)]


@on("duckdb", "postgres")  # Babelfish has no TRY_PARSE
def test_a_derived_column_can_parse_a_date_in_a_culture(estate):
    estate.feed("Sale", "Id int, Sold varchar(10)", "(1, '03/02/2026')")
    source(estate, "Till.Sale", "Feed.Sale", "Natural key: Id")
    dataset(estate, "Core.Sale", "Till.Sale", "Derive:\n  Due: try_parse(Sold as date using 'en-GB')")
    estate.build()
    estate.load()

    assert estate.query("select Due from Core.Sale") == [(date(2026, 2, 3),)]
