"""A position that is a value in the data."""

from datetime import datetime

import pytest

import weaver
from tests.support.building import assert_settled, load_all, rows, work
from tests.support.datasets import ago, dataset, reading, source
from tests.support.estate import node_of, on
from weaver.catalogue import retention
from weaver.catalogue.database import Database
from weaver.catalogue.workflows import Workflows
from weaver.operations.bookmark import list_bookmarks, set_bookmark
from weaver.operations.scope import find_scope

WINDOW = """select Id, Crop from Feed.Sack
    where (Id > {{CURSOR_FROM}} or {{CURSOR_FROM}} is null) and Id <= {{CURSOR_TO}}"""
CURSOR = "Dependencies: []\nIncremental: true\nCursor: select max(Id) from Feed.Sack\n"


def feed(server):
    server.feed(
        "Sack",
        "Id int, Crop varchar(10), Changed datetime2(6)",
        f"(1, 'Rye', {ago(3)}), (2, 'Oats', {ago(2)})",
    )


def add(server, id, changed="null"):
    server.query(f"insert into Feed.Sack values ({id}, 'Spelt', {changed})")


def declare(estate, *keys, strategy=""):
    source(estate, "Farm.Sack", "Feed.Sack", *keys)
    dataset(estate, "Core.Sack", "Farm.Sack", strategy)
    estate.build()


def position(name="Core.Sack"):
    [found] = [each for each in list_bookmarks(find_scope()) if each.object_id.endswith(name)]
    return list(found.cursors.values())


def move(to, name="Core.Sack", **options):
    return set_bookmark(find_scope(), name, to, **options)


def message(estate, name, **options):
    return str(node_of(estate.load(**options), name).messages)


@pytest.mark.parametrize("raw", ["true", "false"])
def test_a_growing_number_is_read_from_where_the_last_load_stopped(estate, raw):
    feed(estate)
    declare(estate, "Natural key: Id", "Cursor: id", f"Raw table: {raw}")
    assert position() == [None]
    assert estate.loaded("Core.Sack") == (2, 2, 0, 0, 0)
    assert position() == ["2"]

    add(estate, 5)
    add(estate, "null")
    assert "is blank" in message(estate, "Core.Sack")
    assert position() == ["2"]
    estate.query("delete from Feed.Sack where Id is null")
    assert estate.loaded("Core.Sack") == (1, 1, 0, 0, 0)
    assert estate.loaded("Core.Sack") == (0, 0, 0, 0, 0)
    assert estate.loaded("Core.Sack", reload=True) == (3, 3, 0, 0, 0)
    assert position() == ["5"]
    assert_settled(estate)


@pytest.mark.parametrize(
    ("estate", "other"),
    [("duckdb", "postgres"), ("postgres", "duckdb"), ("sqlserver", "sqlserver")],
    indirect=True,
)
def test_a_stamp_on_another_server_is_followed_whatever_its_clock_says(estate, other):
    feed(other)
    add(other, 3, "'2999-01-01'")
    declare(estate, "Natural key: Id", "Cursor: Changed", "Connection: SHOP", strategy="Handle deletes: true")
    assert estate.loaded("Core.Sack") == (3, 3, 0, 0, 0)
    [(latest,)] = other.query("select Changed from Feed.Sack where Id = 2")
    assert position() == [latest.isoformat()]

    add(other, 4, f"'{latest}'")  # it shares the stamp of a row that has been read
    add(other, 5, ago(1))
    other.query("delete from Feed.Sack where Id = 1")
    assert estate.loaded("Core.Sack") == (4, 2, 0, 1, 0)


def test_a_row_that_commits_after_the_bound_was_taken_is_appended_once(estate):
    feed(estate)
    estate.table("Core.Sack", CURSOR.replace("Feed.Sack", "Feed.Sack where Crop <> 'Spelt'"), WINDOW)
    estate.build()
    add(estate, 3)
    assert estate.loaded("Core.Sack") == (2, 2, 0, 0, 0)
    estate.query("update Feed.Sack set Crop = 'Rye'")
    assert estate.loaded("Core.Sack") == (1, 1, 0, 0, 0)
    assert (rows(estate, "Core.Sack"), position()) == (3, ["3"])
    assert_settled(estate)


@on("duckdb", "postgres")
def test_a_native_body_reads_its_bounds_with_a_lookback(estate):
    estate.configure(dialect=estate.engine)
    estate.query("exec('create schema feed'); create table feed.sack (id int, at datetime2(6))")
    estate.query("insert into feed.sack values (1, '2024-01-01'), (2, '2024-01-03')")
    header = "Dependencies: []\nIncremental: true\nPrimary key: id\nLookback: 1 day"
    header += "\nCursor: select max(s.at) from feed.sack s"
    body = (
        "select id from feed.sack s where s.at > coalesce({{CURSOR_FROM}} - interval '1 hour', '1900-01-01')"
    )
    estate.table("core.sack", header, body)
    estate.build()
    assert estate.loaded("core.sack")[:2] == (2, 2)
    estate.query("insert into feed.sack values (3, '2024-01-02T12:00:00')")
    assert estate.loaded("core.sack")[:2] == (2, 1)


@pytest.mark.parametrize("is_table", [False, True])
def test_a_position_ahead_of_its_source_is_refused_until_it_is_set(estate, is_table):
    feed(estate)
    add(estate, 9)
    if is_table:
        estate.table("Core.Sack", f"{CURSOR}Primary key: Id", WINDOW)
        estate.build()
    else:
        declare(estate, "Natural key: Id", "Cursor: Id")
    load_all(estate)
    estate.query("update Feed.Sack set Id = 3 where Id = 9")

    said = message(estate, "Core.Sack" if is_table else "Raw.Farm_Sack")
    assert "The position of Core.Sack, 9, is ahead of its source, which ends at 3" in said
    assert "weaver bookmark set Warehouse/Mill/Core.Sack" in said
    shown = estate.cli("bookmark", "set", "Core.Sack", "--to", "2").output
    assert shown.split()[-2:] == ["2", "9"]
    assert estate.loaded("Core.Sack") == (1, 1, 0, 0, 0)
    move("1900-01-01")
    assert estate.loaded("Core.Sack") == (3, 0, 0, 0, 0)


def test_two_datasets_of_one_source_each_keep_their_own_position(estate):
    feed(estate)
    source(estate, "Farm.Sack", "Feed.Sack", "Cursor: Id")
    for name in ("Core.Sack", "Core.Late"):
        dataset(estate, name, "Farm.Sack", "Incremental strategy: append")
    estate.build()
    load_all(estate)
    for id in (3, 4):
        add(estate, id)
        assert estate.loaded("Core.Sack", names=["Core.Sack"]) == (1, 1, 0, 0, 0)
    assert estate.loaded("Core.Late") == (2, 2, 0, 0, 0)
    assert [rows(estate, each) for each in ("Core.Sack", "Core.Late")] == [4, 4]

    with pytest.raises(weaver.WeaverError, match="would append its rows again"):
        move("3")
    dataset(estate, "Core.New", "Farm.Sack", "Incremental strategy: append")
    estate.build()
    assert "does not hold the window that Core.New needs" in estate.call("Core.New")
    assert estate.loaded("Core.New") == (4, 4, 0, 0, 0)


@on("duckdb")
def test_a_lookback_reads_again_the_numbers_that_may_have_committed_late(estate):
    feed(estate)
    add(estate, 10)
    declare(estate, "Natural key: Id", "Cursor: Id", "Lookback: 5")
    load_all(estate)
    add(estate, 6)
    assert estate.loaded("Core.Sack") == (2, 1, 0, 0, 0)


@on("duckdb")
def test_a_union_has_a_position_for_each_source(estate):
    feed(estate)
    source(estate, "Farm.Sack", "Feed.Sack", "Natural key: Id", "Cursor: Id")
    source(estate, "Barn.Sack", "Feed.Sack", "Natural key: Id", "Cursor: Changed", "Raw table: false")
    dataset(estate, "Core.Sack", "Farm.Sack, Barn.Sack", "Combine: union")
    estate.build()
    assert estate.loaded("Core.Sack")[0] == 4
    stamp = position()[1]
    with pytest.raises(weaver.WeaverError, match=r"Give --source one of: Farm.Sack, Barn.Sack"):
        move("1")
    with pytest.raises(weaver.WeaverError, match="is not a whole number"):
        move("2024-01-01", source="Farm.Sack")
    move("0", source="farm.sack")
    assert position() == ["0", stamp]
    assert estate.loaded("Core.Sack") == (3, 0, 0, 0, 0)


@on("postgres")
def test_a_position_outlives_pruning_and_goes_with_a_reset(estate, monkeypatch):
    feed(estate)
    declare(estate, "Natural key: Id", "Cursor: Id")
    for id in (3, 4):
        add(estate, id)
        load_all(estate)
    monkeypatch.setattr(retention, "RECEIPTS_KEPT", -retention.EVERY)
    retention.prune(Workflows(Database(estate.server, estate.catalogue)), retention.EVERY)
    assert (rows(estate, "[_].[Cursor]"), position()) == (2, ["4"])

    source(estate, "Farm.Sack", "Feed.Sack", "Natural key: Id", "Cursor: Changed")
    assert "reset" in work(estate.build())["Core.Sack"]
    assert (position(), estate.bookmark("Core.Sack")) == ([None], datetime(1900, 1, 1))
    assert estate.loaded("Core.Sack") == (4, 0, 0, 0, 0)


@on("duckdb")
def test_an_adopted_append_only_table_has_to_be_told_its_position(estate):
    feed(estate)
    estate.table(
        "Core.Sack",
        "Dependencies: []\nIncremental: true\nProhibit rebuild: true",
        "select Id, Crop from Feed.Sack",
    )
    estate.build()
    load_all(estate)
    estate.table("Core.Sack", f"{CURSOR}Prohibit rebuild: true", WINDOW)
    estate.build()
    assert "is append-only and has rows, but no position" in message(estate, "Core.Sack")
    move("2")
    add(estate, 3)
    assert estate.loaded("Core.Sack") == (1, 1, 0, 0, 0)


@on("duckdb")
@pytest.mark.parametrize(
    ("keys", "strategy", "said"),
    [
        ("Natural key: Id\nCursor: Crop", "", r"Cursor is varchar\(10\), but has to be a whole number"),
        ("Natural key: Id\nCursor: Idd", "", 'names "Idd", which is not in Feed.Sack. Did you mean "Id"'),
        ("Natural key: Id\nCursor: Id\nLookback: 1 hour", "", "Lookback must be a whole number with no unit"),
        ("Natural key: Id\nCursor: Changed\nLookback: 5", "", "Lookback must be a number of seconds"),
        ("Natural key: Id\nCursor: Id\nIncrement filter: Id > 0", "", "makes its own filter"),
        ("Natural key: Id\nCursor: Id", "Handle deletes: true\nDelete scope: window", 'Use "all keys"'),
        ("Cursor: Id", "", "merge needs a Natural key"),
        ("Cursor: Changed", "Incremental strategy: append", "Use a growing number, or merge"),
        (
            "Cursor: Id\nLookback: 5",
            "Incremental strategy: append",
            "would take the Lookback of Farm.Sack twice",
        ),
        ("Cursor: Id\nColumns: [Crop]", "Incremental strategy: append", "among the Columns of Farm.Sack"),
        ("", "Incremental strategy: append", "append needs Sources with Files, or one Source with a Cursor"),
    ],
)
def test_a_source_whose_cursor_could_miss_or_double_rows_is_refused(estate, keys, strategy, said):
    feed(estate)
    with pytest.raises(weaver.WeaverError, match=said):
        declare(estate, keys, strategy=strategy)


@on("duckdb")
@pytest.mark.parametrize(
    ("header", "body", "said"),
    [
        ("Dependencies: []\nIncremental: true", WINDOW, "needs a Cursor in the header"),
        (CURSOR.replace("true", "false"), WINDOW, 'needs "Incremental: true"'),
        (CURSOR, "select Id from Feed.Sack", "has no effect"),
        (CURSOR, "select Id from Feed.Sack where Id > {{CURSOR_FROM}}", "would append some rows twice"),
        (CURSOR.replace("select max(Id) from Feed.Sack", "Id"), WINDOW, "Cursor must be one query"),
        (CURSOR.replace("max(Id)", "max(Id), 1"), WINDOW, "gives 2 columns"),
        (
            CURSOR.replace("max(Id)", "max(Weight)"),
            WINDOW,
            r'Core.Sack.sql:7: Cursor: There is no column "Weight"',
        ),
    ],
)
def test_a_table_whose_cursor_could_miss_or_double_rows_is_refused(estate, header, body, said):
    feed(estate)
    estate.table("Core.Sack", header, body)
    with pytest.raises(weaver.WeaverError, match=said):
        weaver.build()


@on("duckdb")
@reading("duckdb")
def test_the_sql_of_a_cursor_can_be_read_for_every_engine(estate, other):
    feed(estate)
    feed(other)
    estate.table("Core.Log", CURSOR, WINDOW)
    declare(estate, "Natural key: Id", "Cursor: Changed", "Connection: SHOP")
    for name in ("Core.Log", "Core.Sack"):
        for dialect in ("fabric", "postgres"):
            shown = estate.cli("sql", name, "--dialect", dialect)
            assert "Open each cursor at its position." in shown.output, shown.output


@on("duckdb")
def test_a_position_is_not_carried_over_to_another_cursor(estate):
    feed(estate)
    estate.query("insert into Feed.Sack values (-1, 'Corn', null)")
    estate.table("Core.Sack", f"{CURSOR}Primary key: Id", WINDOW)
    estate.build()
    load_all(estate)
    other = [each.replace("(Id", "(-Id").replace("and Id", "and -Id") for each in (CURSOR, WINDOW)]
    estate.table("Core.Sack", f"{other[0]}Primary key: Id", other[1])
    estate.build(forward_only="Core.Sack")
    assert position() == [None]
    assert estate.loaded("Core.Sack") == (3, 0, 0, 0, 0)


@on("duckdb", "sqlserver")
def test_a_first_load_that_forgets_the_null_bound_skips_nothing(estate):
    feed(estate)
    estate.table("Core.Sack", CURSOR, WINDOW.replace(" or {{CURSOR_FROM}} is null", ""))
    estate.build()
    assert "read nothing, so it stays at the start" in message(estate, "Core.Sack")
    assert position() == [None]


BY_TIME = CURSOR.replace("(Id)", "(Changed)"), WINDOW.replace("(Id", "(Changed").replace("d Id", "d Changed")


@on("duckdb", "sqlserver")
def test_a_time_in_the_future_does_not_become_a_tables_position(estate):
    feed(estate)
    add(estate, 3, "'2999-01-01'")
    estate.table("Core.Sack", *BY_TIME)
    estate.build()
    assert "is in the future and would hide later rows" in message(estate, "Core.Sack")
    assert position() == [None]


@on("duckdb")
def test_an_append_only_table_with_a_cursor_of_days_is_warned(estate):
    feed(estate)
    estate.table("Core.Sack", BY_TIME[0].replace("(Changed)", "(cast(Changed as date))"), BY_TIME[1])
    assert "misses a later row with the same time" in estate.build().warnings[0]


@on("duckdb")
def test_an_append_only_table_can_undo_a_move_forward(estate):
    feed(estate)
    declare(estate, "Cursor: Id", strategy="Incremental strategy: append")
    load_all(estate)
    move("50")
    with pytest.raises(weaver.WeaverError, match="would append its rows again"):
        move("1")
    move("2")
    add(estate, 3)
    assert estate.loaded("Core.Sack") == (1, 1, 0, 0, 0)


@on("duckdb")
def test_a_time_moves_the_bookmark_of_a_union_that_also_has_a_cursor(estate):
    feed(estate)
    source(estate, "Farm.Sack", "Feed.Sack", "Natural key: Id", "Cursor: Id")
    source(
        estate, "Barn.Sack", "Feed.Sack", "Natural key: Id", "Increment filter: Changed > {{DELTA_CUTOFF}}"
    )
    dataset(estate, "Core.Sack", "Farm.Sack, Barn.Sack", "Combine: union")
    estate.build()
    load_all(estate)
    move("2020-01-01")
    assert (estate.bookmark("Core.Sack"), position()) == (datetime(2020, 1, 1), ["2"])
    assert estate.loaded("Core.Sack") == (2, 0, 0, 0, 0)
    move("1900-01-01", source="Farm.Sack")
    assert position() == [None]


@on("duckdb")
def test_a_dataset_that_appends_from_a_table_of_the_project_is_stopped_when_that_starts_again(estate):
    feed(estate)
    estate.table("Core.Copy", "Dependencies: []\nPrimary key: Id", "select Id, Crop from Feed.Sack")
    source(estate, "Farm.Sack", "Core.Copy", "Cursor: Id")
    dataset(estate, "Core.Sack", "Farm.Sack", "Incremental strategy: append")
    estate.build()
    load_all(estate)
    load_all(estate, names=["Core.Copy"], reload=True)
    assert "could take the same rows twice" in message(estate, "Core.Sack")
