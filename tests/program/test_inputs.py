"""A reader finds out when it loads that an input was filled again, and never takes a row twice."""

import re
import shlex
from datetime import timedelta

import pytest

import weaver
from tests.support.backups import Backup
from tests.support.building import add_bakery, feed_sacks, load_all, work
from tests.support.estate import node_of, on
from tests.support.following import SACK, findings, follower, ids, messages, sacks, start
from tests.support.workers import intercepted
from weaver.catalogue import retention
from weaver.errors import DatabaseError


def assert_refused(estate, name="Grain.Log", warehouse=None, why="emptied and filled again"):
    before, report = ids(estate, name, warehouse), estate.load()
    assert node_of(report, name).status == "failed"
    assert f"Grain.Sack was {why}" in messages(report, name)
    assert ids(estate, name, warehouse) == before
    assert findings()[name, "load_out_of_step"] == messages(report, name)
    return re.search(r"run: weaver (.*?)\. To keep", messages(report, name))[1]


def test_a_reader_whose_reload_failed_is_refused_until_it_is_reloaded(estate):
    start(estate)

    def fail(database, sql):
        if (
            "Load Grain.Log]" in sql
            or sql.startswith('delete from "Mill"."Grain"."Log"')
            or sql == 'delete from "Grain"."Log"'
        ):
            raise DatabaseError("The disk is full.")

    with intercepted(estate, fail):
        assert estate.load(names="Grain.Sack", reload=True, descendants=True).status == "partially_succeeded"
    remedy = assert_refused(estate)
    assert estate.cli(*shlex.split(remedy)).exit_code == 0
    load_all(estate)
    assert (ids(estate, "Grain.Log"), findings()) == ([1, 2], {})


@on("duckdb")
def test_a_reader_in_another_item_is_refused_once_its_input_is_recreated(estate):
    feed_sacks(estate)
    sacks(estate)
    bakery = add_bakery(estate, {"Mill.Sack": "Grain.Sack"})
    follower(estate, "Dough.Log", parent="Mill.Sack", item="Bakery")
    estate.build()
    load_all(estate)
    sacks(estate, "select Id, Crop from Feed.Sack", "Identity: Number")
    assert work(estate.build(items="Warehouse/Mill")) == {"Grain.Sack": ["recreate"]}
    assert ("Mill.Sack", "upstream_changed") in findings()
    assert estate.loaded("Dough.Log", items="Warehouse/Bakery") == (0, 0, 0, 0, 0)  # while it is still empty
    assert_refused(estate, "Dough.Log", bakery)


@on("duckdb", "sqlserver")
@pytest.mark.parametrize(
    "accident", ["drop table Grain.Sack", "delete from Grain.Sack", "delete from Grain.Sack where Id = 1"]
)
def test_an_input_that_lost_rows_by_hand_is_filled_again_and_its_reader_can_keep_its_own(estate, accident):
    start(estate)
    estate.query(accident)
    estate.build()
    assert_refused(estate)
    now = estate.query("select cast(sysutcdatetime() as datetime2(6))")[0][0]
    assert estate.cli("bookmark", "set", "Grain.Log", "--to", now.isoformat()).exit_code == 0
    estate.query("insert into Feed.Sack values (3, 'Teff', 5)")
    load_all(estate)
    assert (ids(estate, "Grain.Log"), findings()) == ([1, 2, 3], {})


@on("duckdb")
def test_a_build_killed_after_recreating_the_input_and_then_reverted_doubles_nothing(estate):
    start(estate)
    sacks(estate, "select Id, Crop from Feed.Sack", "Identity: Number")

    def die(database, sql):
        if sql.startswith("drop table") and "Log" in sql:
            raise KeyboardInterrupt

    with intercepted(estate, die), pytest.raises(KeyboardInterrupt):
        weaver.build(allow_drop="Grain.Log")
    sacks(estate)
    assert "--allow-drop Grain.Log" in weaver.build().errors[0]["message"]
    estate.build(allow_drop="Grain.Log")
    load_all(estate)
    assert ids(estate, "Grain.Log") == [1, 2]


def test_a_keyed_reader_reads_all_history_again_when_its_input_is_renumbered(estate):
    feed_sacks(estate)
    sacks(estate, "select Id, Crop from Feed.Sack", "Identity: Number")
    estate.feed("Sale", "Id int, Changed datetime2(6)", "(2, '2020-01-01')")
    estate.table(
        "Grain.Sale",
        "Primary key: Id\nIncremental: true\nDependencies: [Grain.Sack]",
        "select f.Id, s.Number from Feed.Sale as f join Grain.Sack as s on s.Id = f.Id "
        " where f.Changed > {{DELTA_CUTOFF}}",
    )
    estate.build()
    load_all(estate)
    estate.query("delete from Grain.Sack")
    load_all(estate, names="Grain.Sack")
    assert ("Grain.Sale", "load_input_changed") in findings()
    assert "so this load read all history" in messages(load_all(estate), "Grain.Sale")
    assert estate.query("select Number from Grain.Sale") == estate.query(
        "select Number from Grain.Sack where Id = 2"
    )
    assert estate.loaded("Grain.Sale") == (0, 0, 0, 0, 0)


@on("duckdb")
def test_a_table_that_appends_whole_snapshots_does_not_mind_a_refill(estate):
    start(estate)
    estate.table("Grain.Log", "Incremental: true", "select Id from Grain.Sack")
    estate.build(allow_drop="Grain.Log")
    load_all(estate)
    estate.query("delete from Grain.Sack")
    load_all(estate)
    assert ids(estate, "Grain.Log") == [1, 1, 2, 2]


def test_a_new_append_only_table_waits_until_its_input_has_its_new_definitions_rows(estate):
    start(estate)
    sacks(estate, "select Id, Crop from Feed.Sack where Id > 1")
    estate.build(allow_drop="Grain.Log")
    assert "Grain.Sack has not been loaded since it was built" in messages(
        estate.load(names="Grain.Log"), "Grain.Log"
    )
    load_all(estate)
    assert ids(estate, "Grain.Log") == [2]


@on("duckdb")
@pytest.mark.copies_files
def test_a_reader_finds_that_another_target_was_restored_only_if_that_lost_rows(estate, monkeypatch):
    feed_sacks(estate)
    sacks(estate)
    bakery = add_bakery(estate, {"Mill.Sack": "Grain.Sack"})
    follower(estate, "Dough.Log", parent="Mill.Sack", item="Bakery")
    estate.build()
    load_all(estate)
    backup = Backup(estate, estate.target)
    load_all(estate)
    backup.restore(estate.target)
    estate.query("insert into Feed.Sack values (3, 'Teff', 5)")
    load_all(estate)

    backup.restore(estate.target)
    estate.query("insert into Feed.Sack values (3, 'Teff', 5)")
    monkeypatch.setattr(retention, "EVERY", timedelta(0))
    monkeypatch.setattr(retention, "RECEIPTS_KEPT", timedelta(0))
    for _ in range(3):  # however far the fence moves on, and though old receipts are due to go
        load_all(estate, items="Warehouse/Mill")
    assert_refused(estate, "Dough.Log", bakery, "restored to an earlier state")


@on("duckdb")
def test_a_load_that_reads_all_history_again_by_itself_keeps_its_thresholds(estate):
    start(estate)
    follower(
        estate, "Grain.Copy", "Primary key: Id", "Handle deletes: Grain.Sack", "Stability row threshold: 0"
    )
    estate.build()
    load_all(estate)
    estate.query("delete from Feed.Sack where Id = 1; delete from Grain.Sack")
    for _ in range(2):
        assert "the limit is 5%" in messages(estate.load(fault_tolerant=True), "Grain.Copy")


@on("sqlserver")
def test_a_procedure_reads_the_receipts_of_another_database(estate):
    """By a three-part name, since Babelfish does not let a view read across databases."""
    feed_sacks(estate)
    sacks(estate)
    bakery = add_bakery(estate, {"Mill.Sack": "Grain.Sack"})
    follower(
        estate, "Dough.Log", "Dependencies: [Mill.Sack]", parent=f"{estate.target}.Grain.Sack", item="Bakery"
    )
    estate.build()
    load_all(estate)
    estate.query("delete from Grain.Sack")
    assert_refused(estate, "Dough.Log", bakery)


def sales(estate, *more):
    estate.feed("Sale", "Id int, Changed datetime2(6)", "(1, '2020-01-01'), (2, '2020-01-01')")
    body = "select Id, Changed from Feed.Sale where Changed > {{DELTA_CUTOFF}}"
    estate.table("Grain.Sack", "\n".join([SACK, "Incremental: true", *more]), body)


@on("duckdb", "sqlserver")
@pytest.mark.parametrize("key", [SACK, "Dependencies: []"])
def test_a_keyed_reader_gets_the_rows_that_it_missed_while_a_look_up_was_empty(estate, key):
    estate.feed("Sale", "Id int, Changed datetime2(6)", "(1, '2020-01-01')")
    feed_sacks(estate)
    estate.table("Grain.Sack", key, "select Id, Crop from Feed.Sack")
    join = "select s.Id, s.Crop from Feed.Sale as f join Grain.Sack as s on s.Id = f.Id"
    keys = "Primary key: Id\nIncremental: true\nDependencies: [Grain.Sack]"
    estate.table("Grain.Sale", keys, f"{join} where f.Changed > {{{{DELTA_CUTOFF}}}}")
    estate.build()
    load_all(estate)
    load_all(estate, names="Grain.Sack", reload=True)
    assert estate.loaded("Grain.Sale") == (0, 0, 0, 0, 0)  # no reader saw it empty
    estate.query("delete from Grain.Sack; insert into Feed.Sale values (2, sysutcdatetime())")
    load_all(estate, names="Grain.Sale")
    load_all(estate)
    assert ids(estate, "Grain.Sale") == [1, 2]


@on("duckdb")
@pytest.mark.parametrize("how", ["Lookback: 3650 days", "bookmark"])
def test_rows_that_come_back_through_a_window_are_a_refill(estate, how):
    sales(estate, *([how] if how != "bookmark" else []))
    follower(estate, "Grain.Log")
    estate.build()
    load_all(estate)
    estate.query("delete from Grain.Sack")
    if how == "bookmark":
        estate.cli("bookmark", "set", "Grain.Sack", "--to", "2019-01-01")
    assert_refused(estate)
    assert ("Grain.Sack", "load_rows_missing") not in findings()


@on("duckdb")
def test_a_stamp_that_is_passed_on_in_a_column_is_followed_to_its_table(estate):
    feed_sacks(estate)
    sacks(estate)
    estate.table(
        "Grain.Middle", "Primary key: Id", "select Id, [Row insert datetime] as Seen from Grain.Sack"
    )
    estate.table(
        "Grain.Log", "Incremental: true", "select Id from Grain.Middle where Seen > {{DELTA_CUTOFF}}"
    )
    estate.build()
    load_all(estate)
    load_all(estate, names="Grain.Sack", reload=True)
    assert_refused(estate)


@on("duckdb")
def test_protected_history_can_gain_a_new_look_up(estate):
    start(estate)
    estate.table("Grain.Weight", SACK, "select Id, Kilos from Feed.Sack")
    follower(
        estate,
        "Grain.Log",
        "Prohibit rebuild: true",
        columns="Id, (select max(Kilos) from Grain.Weight) as Most",
    )
    estate.build()
    load_all(estate)
    assert ids(estate, "Grain.Log") == [1, 2]


@on("duckdb", "sqlserver")
def test_a_table_that_is_loaded_before_its_redefined_input_stays_reset(estate):
    feed_sacks(estate)
    sacks(estate)
    follower(estate, "Grain.Middle", "Primary key: Id", stamp="update", columns="Id, Crop")
    follower(estate, "Grain.Log", stamp="update", parent="Grain.Middle")
    estate.build()
    load_all(estate)
    sacks(estate, "select Id, Crop, Kilos from Feed.Sack", "Prohibit rebuild: true")
    follower(estate, "Grain.Middle", "Primary key: Id", stamp="update", columns="Id, Crop, Kilos")
    estate.build()
    assert "the bookmark of Grain.Middle stays" in messages(
        load_all(estate, names="Grain.Middle"), "Grain.Middle"
    )
    assert "Grain.Middle had its rows updated after a Build" in messages(estate.load(), "Grain.Log")
    assert ids(estate, "Grain.Log") == [1, 2]
