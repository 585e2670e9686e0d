"""A history through the Builds that change its table."""

import pytest

import weaver
from tests.history.growers import BODY, HISTORY, OUTSIDE, SCHEMA, change, declare, move, start, versions
from tests.support.building import refusals, relations, types, work
from tests.support.estate import node_of, on

WITH_ACRES = SCHEMA.replace("}", ", Acres: int}"), BODY.replace(" from", ", Acres from")


@pytest.fixture
def moved(estate):
    start(estate)
    move(estate, "Wick")
    return estate


def test_an_added_column_fills_the_open_versions_and_is_versioned_from_then_on(moved):
    moved.query("update Feed.Grower set Acres = null where No = 2")
    declare(moved, "", *WITH_ACRES)
    moved.build()
    moved.load()
    assert versions(moved, "Town, Acres") == [("Ely", None), ("Wick", 10)]

    change(moved, "update Feed.Grower set Acres = 5 where No = 2")

    assert versions(moved, "Acres", 2) == [(None,), (5,)]
    assert work(moved.build()) == {}


def test_a_renamed_and_widened_column_keeps_its_versions(moved):
    schema = "Schema: {No: bigint, Name: varchar(20), Place: varchar(30)}\nFormer names: {Place: Town}"
    declare(moved, "", schema, "select No, Name, Town as Place from Feed.Grower")
    moved.build()
    moved.load()

    assert versions(moved, "Place") == [("Ely",), ("Wick",)]
    assert types(moved, HISTORY).items() >= {"No": "bigint", "Place": "varchar(30)"}.items()


def test_a_removed_column_stays_and_is_null_in_later_versions(moved):
    declare(moved, "", "Schema: {No: int, Town: varchar(20)}", "select No, Town from Feed.Grower")
    moved.build()
    move(moved, "Rye")

    assert versions(moved, "Name, Town") == [("Ash", "Ely"), ("Ash", "Wick"), (None, "Rye")]


def test_a_narrowed_column_stays_wide_though_its_table_is_made_again(moved):
    declare(moved, "", SCHEMA.replace("Town: varchar(20)", "Town: varchar(4)"))
    assert "recreate" in work(moved.build())["Core.Grower"]
    moved.load()

    assert versions(moved) == [("Ely", "changed"), ("Wick", None)]
    assert types(moved, HISTORY)["Town"] == "varchar(20)"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Primary key: No", "Primary key: Name", "Primary key changed"),
        ("No: int", "No: varchar(9)", '"No" changes'),
    ],
)
@on("duckdb")
def test_a_change_that_it_cannot_hold_needs_the_history_itself_named(moved, old, new, cause):
    file = moved.folder / "Warehouse/Mill/Core.Grower.sql"
    file.write_text(file.read_text().replace(old, new))

    refusal = refusals(allow_drop=["Core.Grower"])[HISTORY]
    assert cause in refusal
    assert f"--allow-drop {HISTORY}" in refusal
    assert len(versions(moved)) == 2

    moved.build(allow_drop=[HISTORY])
    moved.load()
    assert versions(moved) == [("Wick", None)]


def test_history_that_is_turned_off_is_kept_and_catches_up_when_it_is_turned_on(moved):
    moved.table("Core.Grower", f"{OUTSIDE}Primary key: No\n{SCHEMA}", BODY)
    assert work(moved.build())[HISTORY] == ["forget", "keep"]
    move(moved, "Rye")
    declare(moved)
    moved.build()
    moved.load()

    assert versions(moved, "Town") == [("Ely",), ("Wick",), ("Rye",)]


@on("duckdb")
def test_the_history_outlives_its_table(moved):
    (moved.folder / "Warehouse/Mill/Core.Grower.sql").unlink()
    moved.table("Core.Other", "", "select 1 as One")
    moved.build(allow_drop=["Core.Grower"])
    assert sorted(relations(moved)) == ["core.grower_history", "core.other", "feed.grower"]

    moved.build(allow_drop=[HISTORY])
    assert "core.grower_history" not in relations(moved)


@on("duckdb")
def test_someone_elses_table_of_that_name_is_not_taken_over(estate):
    estate.query(
        f"exec('create schema Core'); create table {HISTORY} (No int); insert into {HISTORY} values (7)"
    )
    estate.feed("Grower", "No int, Name varchar(9), Town varchar(9)")
    declare(estate)

    assert "is not a history" in refusals()[HISTORY]


@pytest.mark.parametrize("key", ["Identity: Id", "Surrogate key: Id"])
def test_earlier_versions_get_a_version_key_that_is_added_later(moved, key, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "salt")
    declare(moved, key)
    moved.build()
    move(moved, "Rye")

    counts = f"select count(*), count(distinct [Version key]), count(Id), count(distinct Id) from {HISTORY}"
    assert moved.query(counts) == [(4, 4, 4, 2)]


@on("duckdb")
def test_new_logic_in_the_table_resets_no_reader_of_its_history(moved):
    moved.table("Log.Version", "Incremental: true", f"select No, Version from {HISTORY}")
    moved.build()
    declare(moved, body=f"{BODY} where No > 0")

    assert "Log.Version" not in work(moved.build())


@on("duckdb")
def test_a_table_does_not_load_while_its_history_is_unfinished(moved):
    moved.query(
        "update _.Definition set [Is certified] = 0 where [Object name] = 'Grower_History'", moved.catalogue
    )

    assert (
        f"did not finish Warehouse/Mill/{HISTORY}" in node_of(moved.load(), "Core.Grower").messages[0].message
    )
    moved.build()
    moved.load()
    assert weaver.health().is_healthy


@on("duckdb")
def test_a_history_time_that_is_no_time_is_refused(estate):
    estate.feed("Grower", "No int, Name varchar(9), Town varchar(9)")
    declare(estate, "History time: Town")

    with pytest.raises(
        weaver.WeaverError, match=r'Grower.sql:\d+: History time names "Town", which is varchar'
    ):
        weaver.build()
