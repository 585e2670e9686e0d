"""After a load by a clock that was fast, each row still arrives once."""

from tests.support.building import feed_sacks, load_all
from tests.support.datasets import dataset, source
from tests.support.estate import on
from tests.support.following import findings, follower, ids, messages, sacks


def was_ten_minutes_fast(estate, *tables):
    """Leave every time that the last load wrote as a fast clock would have."""

    def move(table, *columns, warehouse=None):
        later = ", ".join(f"[{each}] = dateadd(minute, 10, [{each}])" for each in columns)
        estate.query(f"update {table} set {later} where [{columns[0]}] > '2000-01-01'", warehouse)

    move("[_].[Receipt]", "Bookmark datetime", "Started datetime", "Written datetime", "Filled datetime")
    move("[_].[Input]", "Input written datetime")
    move("[_].[BookmarkHistory]", "Bookmark datetime", warehouse=estate.catalogue)
    for table in tables:
        move(table, "Row insert datetime", "Row update datetime")


def test_stamps_never_go_back(estate):
    feed_sacks(estate)
    sacks(estate)
    follower(estate, "Grain.Log")
    follower(estate, "Grain.Copy", "Primary key: Id", stamp="update")
    estate.build()
    load_all(estate)
    was_ten_minutes_fast(estate, "Grain.Sack", "Grain.Log", "Grain.Copy")
    for id in (3, 4, 5):
        estate.query(f"insert into Feed.Sack values ({id}, 'Teff', 5)")
        load_all(estate)
    load_all(estate)
    assert ids(estate, "Grain.Log") == ids(estate, "Grain.Copy") == [1, 2, 3, 4, 5]
    assert ids(estate, "Grain.Sack") == [
        id for (id,) in estate.query("select Id from Grain.Sack order by [Row insert datetime], Id")
    ]
    assert findings() == {}


def test_a_keyed_table_goes_back_to_a_bookmark_that_is_not_ahead_of_the_clock(estate):
    estate.feed("Sale", "Id int, Changed datetime2(6)", "(1, '2020-01-01')")
    body = "select Id from Feed.Sale where Changed > {{DELTA_CUTOFF}}"
    estate.table("Grain.Sale", "Primary key: Id\nIncremental: true\nDependencies: []", body)
    source(
        estate, "Feed.Sale", "Feed.Sale", "Natural key: Id", "Increment filter: Changed > {{DELTA_CUTOFF}}"
    )
    dataset(estate, "Core.Sale", "Feed.Sale")
    estate.build()
    load_all(estate)
    was_ten_minutes_fast(estate)
    estate.query("insert into Feed.Sale values (2, sysutcdatetime())")
    assert "ahead of the database's clock" in messages(load_all(estate), "Grain.Sale")
    assert ids(estate, "Grain.Sale") == ids(estate, "Core.Sale") == [1, 2]
    assert messages(load_all(estate), "Grain.Sale") == ""


@on("duckdb")
def test_an_append_only_table_of_outside_rows_warns_until_its_bookmark_is_put_right(estate):
    estate.feed("Sale", "Id int, Changed datetime2(6)", "(1, '2020-01-01')")
    estate.table(
        "Grain.Sale",
        "Incremental: true\nDependencies: []",
        "select Id from Feed.Sale where Changed > {{DELTA_CUTOFF}}",
    )
    estate.build()
    load_all(estate)
    right = estate.bookmark("Grain.Sale")
    was_ten_minutes_fast(estate)
    estate.query("insert into Feed.Sale values (2, sysutcdatetime())")
    for _ in range(2):
        assert "weaver bookmark set" in messages(load_all(estate), "Grain.Sale")
    assert estate.cli("bookmark", "set", "Grain.Sale", "--to", right.isoformat()).exit_code == 0
    assert messages(load_all(estate), "Grain.Sale") == ""
    assert ids(estate, "Grain.Sale") == [1, 2]
