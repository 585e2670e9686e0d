"""What a Dataset reads and deletes, and who owns the progress."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.datasets import ORDERS, WINDOWED, ago, dataset, source
from tests.support.estate import counts, node_of, on
from weaver.program.positions import cutoff
from weaver.project.model import Window

MERGE = "Incremental strategy: merge\nHandle deletes: true"


def orders(estate, table="Core.Orders", column="OrderNo"):
    return [row[0] for row in estate.query(f"select {column} from {table} order by OrderNo")]


def move_bookmark(estate, name, to):
    result = estate.cli("bookmark", "set", name, "--to", to.isoformat())
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("raw", ["true", "false"], ids=["through Raw", "directly"])
def test_a_merge_reads_all_history_then_its_window_and_deletes_only_within_it(estate, raw):
    rows = f"(1, 'Old', 'AU', {ago(9000)}), (2, 'Gone', 'AU', {ago(9000)}), (3, 'Recent', 'AU', {ago(1)})"
    estate.feed("Orders", ORDERS, f"{rows}, (4, 'Moved', 'AU', {ago(1)}), (5, 'Abroad', 'NZ', {ago(1)})")
    columns = (
        "Columns:\n  OrderNo: int\n  Baker: varchar(20)\n  Changed: {Type: datetime2(6), As: Last change}"
    )
    filters = f"Static filter: Tenant = 'AU'\nLookback: 1 day\nRaw table: {raw}"
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, columns, filters)
    dataset(estate, "Core.Orders", "Till.Orders", MERGE, "Derive:\n  Shout: upper(Baker)")
    estate.build()
    assert estate.loaded("Core.Orders", names="Core.Orders") == (4, 4, 0, 0, 0)

    estate.query("delete from Feed.Orders where OrderNo in (2, 3)")
    estate.query("update Feed.Orders set Tenant = 'NZ' where OrderNo = 4")
    estate.query(f"insert into Feed.Orders values (6, 'New', 'AU', {ago(0)}), (7, 'Undated', 'AU', null)")
    assert estate.loaded("Core.Orders") == (2, 2, 0, 2, 0)
    assert orders(estate, column="Shout") == ["OLD", "GONE", "NEW", "UNDATED"]
    assert estate.loaded("Core.Orders") == (2, 0, 0, 0, 0)
    if raw == "true":
        assert orders(estate, "Raw.Till_Orders") == [6, 7]
        assert estate.bookmark("Core.Orders") == estate.bookmark("Raw.Till_Orders")

    assert estate.loaded("Core.Orders", names="Core.Orders", reload=True) == (3, 3, 0, 0, 0)
    assert orders(estate) == [1, 6, 7]


def test_a_dataset_that_fails_loses_nothing_and_its_sibling_goes_on(estate):
    estate.feed("Orders", ORDERS, f"(1, 'Ann', 'AU', {ago(1)})")
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED)
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    dataset(estate, "Core.Strict", "Till.Orders", MERGE, "Not null: [Baker]")
    estate.build()
    estate.load()

    estate.query(f"insert into Feed.Orders values (2, 'Bo', 'AU', {ago(0)}), (3, null, 'AU', {ago(0)})")
    report = estate.load(concurrency=1)
    assert [node_of(report, name).status for name in ("Core.Orders", "Core.Strict")] == [
        "succeeded",
        "failed",
    ]

    # The sibling's own window is empty, but Raw is read from the older bookmark.
    estate.query("update Feed.Orders set Baker = 'Cy' where OrderNo = 3")
    report = estate.load()
    assert counts(node_of(report, "Core.Strict")) == (2, 2, 0, 0, 0)
    assert orders(estate, "Core.Strict") == orders(estate) == [1, 2, 3]


@on("duckdb", "sqlserver")
def test_an_extract_that_starts_after_the_datasets_window_is_refused(estate):
    estate.feed("Orders", ORDERS, f"(1, 'Ann', 'AU', {ago(1)})")
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED)
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    estate.build()
    assert "Load the two together" in estate.call("Core.Orders")
    estate.load()
    estate.load()

    move_bookmark(estate, "Core.Orders", datetime.now(UTC) - timedelta(days=1))
    assert "does not hold the window" in estate.call("Core.Orders")
    assert orders(estate) == [1]
    assert estate.loaded("Core.Orders", names="Core.Orders") == (1, 0, 0, 0, 0)


def test_a_failed_or_empty_extract_never_empties_the_dataset(estate):
    estate.feed("Orders", ORDERS, ", ".join(f"({n}, 'Ann', 'AU', {ago(1)})" for n in range(120)))
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, "Lookback: 1 day")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    dataset(estate, "Core.Every", "Till.Orders", MERGE, "Delete scope: all keys")
    estate.build()
    estate.load()

    estate.query("delete from Feed.Orders")
    report = estate.load(fault_tolerant=True)
    for name in ("Core.Orders", "Core.Every"):
        assert "would delete 120 rows" in node_of(report, name).rows.error_message

    estate.query("drop table Feed.Orders")
    report = estate.load(fault_tolerant=True)
    assert [node.status for node in report.nodes] == ["failed", "blocked", "blocked"]
    assert len(orders(estate)) == len(orders(estate, "Core.Every")) == 120


def test_the_cutoff_is_on_the_sources_clock_even_when_that_goes_back(estate):
    # In Chicago on that night, 01:00 to 02:00 came twice.
    bookmark = datetime(2024, 11, 3, 6, 50, tzinfo=UTC)
    stamps = [bookmark - timedelta(hours=3), bookmark + timedelta(minutes=20)]
    local = [each.astimezone(ZoneInfo("America/Chicago")).strftime("%Y-%m-%dT%H:%M:%S") for each in stamps]
    assert local[1] == "2024-11-03T01:10:00"
    estate.feed("Orders", ORDERS, ", ".join(f"({n}, 'Ann', 'US', '{at}')" for n, at in enumerate(local)))
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, "Time zone: America/Chicago")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    estate.build()
    move_bookmark(estate, "Core.Orders", bookmark)

    estate.load()
    assert orders(estate) == [1]


def test_each_source_of_a_union_scopes_its_own_deletes_and_ranked_falls_back(estate):
    for name, lookback in (("North", "1 hour"), ("South", "2 days")):
        estate.feed(name, ORDERS, f"(1, '{name}', 'AU', {ago(5)}), (2, '{name}', 'AU', {ago(5)})")
        source(estate, f"Till.{name}", f"Feed.{name}", WINDOWED, f"Lookback: {lookback}")
        source(estate, f"Whole.{name}", f"Feed.{name}", "Natural key: OrderNo")
    dataset(estate, "Core.Both", "Till.North, Till.South", MERGE, "Combine: union")
    dataset(estate, "Core.Best", "Whole.North, Whole.South", MERGE, "Combine: ranked")
    dataset(estate, "Core.Shown", "Whole.South", "Incremental strategy: full\nMaterialization: view")
    estate.build()
    estate.load()
    assert orders(estate, "Core.Best", "Baker") == ["North", "North"]

    estate.query("delete from Feed.North where OrderNo = 1")
    estate.query("delete from Feed.South where OrderNo = 2")
    assert estate.load().succeeded
    kept = estate.query("select [Source ID], OrderNo from Core.[Both] order by 1, 2")
    assert kept == [("Till.North", 1), ("Till.North", 2), ("Till.South", 1)]
    assert orders(estate, "Core.Best", "Baker") == ["South", "North"]
    assert orders(estate, "Core.Shown") == [1]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_merge_of_all_keys_equals_a_full_load_after_any_changes_and_failures(estate, seed):
    chance = random.Random(seed)
    estate.feed("Orders", ORDERS)
    for name in ("Till.Changes", "Till.Whole"):
        source(estate, name, "Feed.Orders", WINDOWED, "Static filter: Tenant = 'AU'")
    dataset(estate, "Core.Merged", "Till.Changes", MERGE, "Delete scope: all keys\nNot null: [Baker]")
    dataset(estate, "Core.Whole", "Till.Whole", "Incremental strategy: full")
    estate.build()

    def change(key, baker):
        estate.query(f"delete from Feed.Orders where OrderNo = {key}")
        if baker:
            tenant = chance.choice(["AU", "AU", "AU", "NZ"])
            estate.query(f"insert into Feed.Orders values ({key}, {baker}, '{tenant}', sysutcdatetime())")

    for _ in range(6):
        for _ in range(4):
            change(chance.randrange(8), chance.choice(["'Ann'", "'Bo'", "'Bo '", "'Cy'", None]))
        if mishap := chance.choice([None, "bad row", "only Raw"]):
            estate.query("insert into Feed.Orders values (99, null, 'AU', sysutcdatetime())")
            assert estate.load(names="Raw.*" if mishap == "only Raw" else None).succeeded == (
                mishap == "only Raw"
            )
            change(99, None)
            change(chance.randrange(8), "'Di'")
        assert estate.load().succeeded
        columns = "OrderNo, Baker, Tenant, Changed"
        merged, whole = (
            estate.query(f"select {columns} from Core.{name} order by 1") for name in ("Merged", "Whole")
        )
        assert (
            merged
            == whole
            == estate.query(f"select {columns} from Feed.Orders where Tenant = 'AU' order by 1")
        )


def test_a_stamp_with_an_offset_is_stored_in_utc_so_that_live_rows_are_not_deleted(estate):
    east = (datetime.now(UTC) - timedelta(hours=5)).astimezone(ZoneInfo("Asia/Tokyo")).replace(microsecond=0)
    estate.feed("Orders", "OrderNo int, Changed datetimeoffset(6)", f"(1, '{east.isoformat()}')")
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, "Lookback: 1 hour")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    estate.build()
    estate.load()
    assert estate.loaded("Core.Orders") == (0, 0, 0, 0, 0)
    assert orders(estate, column="Changed") == [east.astimezone(UTC).replace(tzinfo=None)]


def test_a_stamp_that_is_rounded_up_into_the_window_does_not_get_its_row_deleted(estate):
    estate.feed("Orders", "OrderNo int, Changed datetime2(6)", "(1, '2024-01-01T10:00:00.6')")
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, "Columns: {OrderNo: int, Changed: datetime2(0)}")
    dataset(estate, "Core.Orders", "Till.Orders", MERGE)
    estate.build()
    estate.load()
    move_bookmark(estate, "Core.Orders", datetime(2024, 1, 1, 10, 0, 1, 800_000))  # the cutoff is 1 s before
    assert estate.loaded("Core.Orders") == (0, 0, 0, 0, 0)


def test_a_sibling_with_a_later_bookmark_keeps_its_rows_before_the_clocks_go_back(estate):
    rows = "(1, 'Ann', 'PT', '2025-10-25T22:30:00'), (2, 'Bo', 'PT', '2025-10-25T23:30:00')"
    estate.feed("Orders", ORDERS, rows)
    source(estate, "Till.Orders", "Feed.Orders", WINDOWED, "Time zone: Europe/Lisbon")
    bookmarks = {"Core.Early": datetime(2025, 10, 25, 21, 50), "Core.Late": datetime(2025, 10, 25, 22, 10)}
    for name in bookmarks:
        dataset(estate, name, "Till.Orders", MERGE)
    estate.build()
    estate.load()
    for name, moment in bookmarks.items():
        move_bookmark(estate, name, moment)
    assert estate.load().succeeded
    assert orders(estate, "Core.Early") == orders(estate, "Core.Late") == [1, 2]


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Lisbon", "2025-10-26T01"),
        ("Australia/Adelaide", "2025-04-05T16"),
        ("Europe/Oslo", "2025-03-30T01"),
    ],
)
def test_the_cutoff_is_the_earliest_time_that_the_sources_clock_will_still_show(estate, zone, change):
    sql, start = estate.server.dialect, datetime.fromisoformat(change) - timedelta(hours=4)
    minutes = [start + timedelta(minutes=n) for n in range(8 * 60)]
    shown = [each.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None) for each in minutes]
    places = range(0, 6 * 60, 17)
    estate.query("select 1")
    with estate.server.session(estate.target) as session:
        cutoffs = [cutoff(Window("", time_zone=zone), sql.literal(minutes[n]), sql) for n in places]
        assert [session.rows(f"select {each}")[0][0] for each in cutoffs] == [min(shown[n:]) for n in places]
