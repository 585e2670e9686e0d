"""The four kinds of load, what each writes, and what each leaves alone."""

import re
from datetime import datetime

from tests.support.estate import node_of, on
from tests.support.load_steps import NOW, WINDOW, all_counts, failure, refill, table

SCHEMA = ["No: int", "Crop: varchar(20)"]
ALL = "select No, Crop from Feed.Sack"
STAMPS = "[Row insert datetime], [Row update datetime], [Row delete datetime]"
END_OF_TIME = datetime(9999, 12, 31, 23, 59, 59, 999999)


def sacks(estate):
    rows = f"(1, 'Rye', {NOW}), (2, 'Oats', {NOW}), (3, 'Corn', {NOW})"
    estate.feed("Sack", "No int, Crop varchar(20), Changed datetime2(6)", rows)


def change_one_remove_one_add_one(estate):
    estate.query(
        f"""update Feed.Sack set Crop = 'Spelt', Changed = {NOW} where No = 2;
        delete from Feed.Sack where No = 3;
        insert into Feed.Sack values (4, 'Millet', {NOW})"""
    )


def test_each_kind_of_load_has_its_own_counts_and_rows(estate):
    sacks(estate)
    table(estate, "Grain.Replaced", ALL, SCHEMA)
    table(estate, "Grain.Appended", f"{ALL} where {WINDOW}", SCHEMA, Incremental=True)
    table(estate, "Grain.Whole", ALL, SCHEMA, Primary_key="No")
    table(estate, "Grain.Merged", f"{ALL} where {WINDOW}", Primary_key="No", Incremental=True)
    table(estate, "Grain.Once", ALL, SCHEMA, Static=True)
    estate.build()
    assert set(all_counts(estate.load()).values()) == {(3, 3, 0, 0, 0)}
    loaded_once = estate.bookmark("Grain.Once")

    change_one_remove_one_add_one(estate)
    report = estate.load()
    assert all_counts(report) == {
        "Replaced": (3, 3, 0, 3, 0),
        "Appended": (2, 2, 0, 0, 0),
        "Whole": (3, 1, 1, 1, 0),
        "Merged": (2, 1, 1, 0, 0),
        "Once": (0, 0, 0, 0, 0),
    }
    for name, crops in {
        "Replaced": "Millet Rye Spelt",
        "Appended": "Corn Millet Oats Rye Spelt",
        "Whole": "Millet Rye Spelt",
        "Merged": "Corn Millet Rye Spelt",
        "Once": "Corn Oats Rye",
    }.items():
        assert [
            crop for (crop,) in estate.query(f"select Crop from Grain.{name} order by Crop")
        ] == crops.split()
    skipped = node_of(report, "Grain.Once").rows
    assert (skipped.succeeded, skipped.is_static_skip, skipped.bookmark_datetime) == (True, True, None)
    assert estate.bookmark("Grain.Once") == loaded_once

    # The rows that a reload clears are not counted, and a static table loads again.
    assert set(all_counts(estate.load(reload=True)).values()) == {(3, 3, 0, 0, 0)}
    assert estate.bookmark("Grain.Once") > loaded_once


def test_an_update_keeps_identity_and_insert_time_and_unchanged_rows_are_not_rewritten(estate):
    sacks(estate)
    name = f"{estate.target}.Sack"  # a schema named like its Warehouse
    table(estate, name, ALL, SCHEMA, Primary_key="No", Identity="Sack ID")
    table(estate, "Grain.Listed", ALL, SCHEMA, Identity="Line")
    stored = f"select No, [Sack ID], {STAMPS} from {name}"
    estate.build()
    estate.load()
    first, before = estate.bookmark(name), {row[0]: row[1:] for row in estate.query(stored)}
    assert {row[1:] for row in before.values()} == {(first, first, END_OF_TIME)}

    change_one_remove_one_add_one(estate)
    estate.load()
    second, after = estate.bookmark(name), {row[0]: row[1:] for row in estate.query(stored)}
    assert after[1] == before[1]
    assert after[2] == (before[2][0], first, second, END_OF_TIME)
    assert after[4][1:] == (second, second, END_OF_TIME)
    assert len({row[0] for row in [*before.values(), after[4]]}) == 4
    assert estate.query("select count(distinct Line) from Grain.Listed") == [(3,)]


def test_only_comparison_columns_make_a_change_but_an_update_writes_every_column(estate):
    estate.feed("Sack", "No int, Crop varchar(20), Note varchar(20)", "(1, 'Rye', 'a'), (2, null, 'a')")
    table(estate, "Grain.Sack", "select * from Feed.Sack", Primary_key="No", Comparison_columns="Crop")
    table(estate, "Grain.KeyOnly", "select No from Feed.Sack", Primary_key="No")
    estate.build()
    estate.load()

    refill(estate, "Sack", "(1, 'Rye', 'b'), (2, '', 'b')")
    assert all_counts(estate.load()) == {"Sack": (2, 0, 1, 0, 0), "KeyOnly": (2, 0, 0, 0, 0)}
    assert estate.query("select Crop, Note from Grain.Sack order by No") == [("Rye", "a"), ("", "b")]


def test_deletes_come_from_delete_keys_or_from_handle_deletes_and_never_from_the_window(estate):
    sacks(estate)
    estate.feed("Gone", "No int")
    merged = {"Primary_key": "No", "Incremental": True}
    table(estate, "Grain.Keeps", f"{ALL} where {WINDOW}", SCHEMA, **merged)
    table(estate, "Grain.Told", f"{ALL} where {WINDOW}; select No from Feed.Gone", SCHEMA, **merged)
    table(estate, "Grain.Follows", f"{ALL} where {WINDOW}", SCHEMA, Handle_deletes="Grain.Now", **merged)
    estate.view("Grain.Now", "select No from Feed.Sack", "Dependencies: []")
    estate.build()
    estate.load()

    change_one_remove_one_add_one(estate)
    # A repeated key counts once. Unknown and blank keys, and one that is also read, delete nothing.
    refill(estate, "Gone", "(3), (3), (99), (null), (2)")
    assert all_counts(estate.load()) == {
        "Keeps": (2, 1, 1, 0, 0),
        "Told": (2, 1, 1, 1, 0),
        "Follows": (2, 1, 1, 1, 0),
    }
    for name in ("Told", "Follows"):
        assert estate.query(f"select No from Grain.{name} order by No") == [(1,), (2,), (4,)]

    refill(estate, "Gone", "(1)")
    assert estate.loaded("Grain.Told") == (0, 0, 0, 1, 0)


def test_lookback_catches_a_late_commit_a_lagging_source_and_a_null_watermark(estate):
    sacks(estate)
    body = f"{ALL} where {WINDOW} or Changed is null"
    table(estate, "Grain.Looks", body, SCHEMA, Primary_key="No", Incremental=True, Lookback="30 minutes")
    table(estate, "Grain.Exact", f"{ALL} where {WINDOW}", SCHEMA, Primary_key="No", Incremental=True)
    estate.build()
    estate.load()
    assert all_counts(estate.load()) == {"Looks": (3, 0, 0, 0, 0), "Exact": (0, 0, 0, 0, 0)}

    estate.query(
        f"""insert into Feed.Sack values (4, 'Late', dateadd(second, -40, {NOW})),
        (5, 'Lagging', dateadd(minute, -20, {NOW})), (6, 'Unstamped', null),
        (7, 'Too old', dateadd(minute, -31, {NOW}))"""
    )
    assert all_counts(estate.load()) == {"Looks": (6, 3, 0, 0, 0), "Exact": (0, 0, 0, 0, 0)}


def test_a_reload_shows_its_body_an_empty_table_and_the_first_bookmark(estate):
    body = """
        select 1 as No, (select count(*) from Grain.Seen) as Stored,
            year({{DELTA_CUTOFF}}) as Cutoff, cast(@reload as int) as Reloading,
            (select year([Bookmark datetime]) from [_].[Bookmark] where [Object name] = 'Seen') as Bookmark"""
    schema = [f"{name}: int" for name in ("No", "Stored", "Cutoff", "Reloading", "Bookmark")]
    table(estate, "Grain.Seen", body, schema, Primary_key="No", Incremental=True)
    seen = "select Stored, Cutoff, Bookmark, Reloading from Grain.Seen"
    estate.build()
    estate.load()
    bookmark = estate.bookmark("Grain.Seen")
    estate.load()
    assert estate.query(seen) == [(1, bookmark.year, bookmark.year, 0)]

    assert estate.loaded("Grain.Seen", reload=True) == (1, 1, 0, 0, 0)
    assert estate.query(seen) == [(0, 1900, 1900, 1)]
    assert estate.bookmark("Grain.Seen") > bookmark


def test_no_false_success_when_a_later_statement_fails_or_a_source_is_missing(estate):
    estate.feed("Sack", "No varchar(9)", "('1')")
    body = """
        select cast(1 as int) as No;
        declare @last int;
        select @last = max(cast(No as int)) from Feed.Sack;"""
    table(estate, "Grain.Sack", body, Primary_key="No", Incremental=True)
    estate.table("Grain.Child", "", "select No from Grain.Sack")
    estate.build()
    estate.load()

    refill(estate, "Sack", "('many')")
    assert re.search("(?i)conversion|invalid input", failure(estate, "Grain.Sack").error_message)
    assert not failure(estate, "Grain.Sack", reload=True).is_refusal
    assert node_of(estate.load(fault_tolerant=True), "Grain.Child").status == "blocked"

    estate.query("drop table Feed.Sack")
    assert "sack" in failure(estate, "Grain.Sack").error_message.lower()


@on("duckdb")
def test_a_table_without_a_load_procedure_is_never_loaded(estate):
    table(estate, "Grain.Manual", "select 1 as No", ["No: int"], Has_load_procedure=False)
    table(estate, "Grain.Loaded", "select 1 as No")
    estate.build()
    assert list(all_counts(estate.load())) == ["Loaded"]
    assert estate.query("select count(*) from Grain.Manual") == [(0,)]
