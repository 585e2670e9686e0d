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


def through_raw(estate, width, growers=0):
    if growers:
        estate.feed("Grower", "No int, Town varchar(9)", ",".join(f"({n}, 'Ely')" for n in range(growers)))
        estate.table("Core.Grower", "Primary key: No\nHistory: true", "select No, Town from Raw.Grower")
    header = f"{OUTSIDE}Primary key: No\nSchema: {{No: int, Town: varchar({width})}}"
    estate.table("Raw.Grower", header, "select No, Town from Feed.Grower")
    estate.build()


def test_a_table_with_history_waits_for_an_input_that_a_build_has_emptied(estate):
    through_raw(estate, 9, growers=2)
    estate.load()
    through_raw(estate, 8)
    early = node_of(estate.load(names=["Core.Grower"]), "Core.Grower")
    assert "Raw.Grower has not been loaded since it was built" in str(early.messages)
    estate.loaded("Core.Grower")
    assert versions(estate) == [("Ely", None)]


@on("postgres", "sqlserver")
def test_an_empty_source_does_not_end_every_version_of_a_table_that_was_created_again(estate):
    through_raw(estate, 9, growers=100)
    estate.load()
    through_raw(estate, 8)
    estate.query("delete from Feed.Grower")
    assert "would end every version" in str(node_of(estate.load(), "Core.Grower").messages)
    assert versions(estate) == [("Ely", None)]
    estate.loaded("Core.Grower", ignore_stability_threshold=True)
    assert versions(estate) == [("Ely", "deleted")]


@on("duckdb")
def test_a_misspelt_column_is_refused_on_a_table_that_is_built_already(estate):
    start(estate, "History columns: Town", "")
    for keys in ("History columns: Town, Nmae", "History columns: Town\nHistory time: name"):
        declare(estate, keys, "")
        assert 'Did you mean "Name"' in estate.cli("build").output


@on("postgres", "sqlserver")
def test_a_renamed_column_keeps_its_versions_though_a_new_one_takes_its_name(estate):
    start(estate, "", "")
    move(estate, "Wick")
    declare(estate, "Former names: {Place: Town}", "", BODY.replace("Town", "Town as Place, 'new' as Town"))
    estate.build()
    estate.loaded("Core.Grower")
    assert versions(estate, "Place, Town") == [("Ely", None), ("Wick", "new")]


@on("postgres")
def test_a_column_cannot_be_renamed_to_one_that_the_history_still_has(estate):
    start(estate)
    declare(estate, "", "Schema: {No: int, Town: varchar(20)}", "select No, Town from Feed.Grower")
    estate.build()
    renamed = "Schema: {No: int, Name: varchar(20)}", "select No, Town as Name from Feed.Grower"
    declare(estate, "Former names: {Name: Town}", *renamed)
    assert "keeps from a removed column" in " ".join(estate.cli("build").output.split())
    assert versions(estate, "Name, Town") == [("Ash", "Ely")]


def test_a_deleted_key_loses_its_identity_when_the_table_counts_from_one_again(estate):
    start(estate, "Identity: Id")
    [(first, second)] = estate.query("select a.No, b.No from Core.Grower a join Core.Grower b on a.Id < b.Id")
    change(estate, f"delete from Feed.Grower where No = {first}")
    estate.loaded("Core.Grower", reload=True)
    assert versions(estate, "Id", first) != [(None,)]
    declare(estate, "Identity: Id", SCHEMA.replace("Town: varchar(20)", "Town: varchar(9)"))
    estate.build()
    estate.loaded("Core.Grower")
    assert versions(estate, "Id", first) == [(None,)]
    assert versions(estate, "Id", second) == estate.query("select Id from Core.Grower")


def test_a_new_pepper_reaches_the_keys_and_references_of_every_version(estate, monkeypatch):
    estate.feed("Town", "Town varchar(9)", "('Ely'), ('Rye')")
    estate.feed("Grower", "No int, Town varchar(9)", "(1, 'Ely'), (2, 'Ely')")
    more = {"Town": "", "Grower": "History: true\nReferences: {Town key: 'Core.Town[Town]'}"}
    for name, key in (("Town", "Town"), ("Grower", "No")):
        source = f"Source ID: Desk.{name}\nFrom: Feed.{name}\nNatural key: {key}"
        dataset = f"Dataset ID: Core.{name}\nSources: Desk.{name}\nSurrogate key: Id\n{more[name]}"
        estate.write(f"Warehouse/Mill/sources/Desk.{name}.yml", source)
        estate.write(f"Warehouse/Mill/datasets/Core.{name}.yml", dataset)
    monkeypatch.setenv("WEAVER_PEPPER", "first")
    estate.build()
    estate.loaded("Core.Grower")
    change(estate, "update Feed.Grower set Town = 'Rye'; delete from Feed.Grower where No = 2")
    monkeypatch.setenv("WEAVER_PEPPER", "second")
    estate.loaded("Core.Grower", reload=True)
    change(estate, "insert into Feed.Grower values (2, 'Rye')")
    joined = f"""
        select h.No, t.Town from {HISTORY} as h
        join Core.Grower as g on g.Id = h.Id join Core.Town as t on t.Id = h.[Town key]
        order by h.No, h.Version"""
    assert estate.query(joined) == [(1, "Ely"), (1, "Rye"), (2, "Ely"), (2, "Rye")]


@on("duckdb")
@pytest.mark.parametrize("name", ["_quarantine_reason", "_weaver_at"])
def test_a_name_that_loads_need_is_refused(estate, name):
    declare(estate, "", "", f"select 1 as No, 'x' as {name}")
    assert f'Loads need the name "{name}"' in estate.cli("build").output
