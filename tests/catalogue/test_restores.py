"""A target and the catalogue are held against each other, whichever of them was restored or edited."""

import re
import shlex

import pytest

import weaver
from tests.support.backups import Backup
from tests.support.building import add_bakery, assert_settled, feed_sacks, load_all, relations, remove, work
from tests.support.estate import on
from tests.support.following import findings, follower, ids, messages, start

WEIGHED = "Primary key: Id\nIncremental: true\nDependencies: []"


def weigh(estate, factor):
    body = f"select Id, Kg * {factor} as Kg from Feed.Sack where Changed > {{{{DELTA_CUTOFF}}}}"
    estate.table("Grain.Sack", WEIGHED, body)
    estate.build()
    load_all(estate)


def feed(estate):
    estate.feed("Sack", "Id int, Kg int, Changed datetime2(6)", "(1, 5, '2020-01-01')")


@on("duckdb", "postgres")
def test_a_target_restored_to_an_earlier_definition_is_refused_until_it_is_built(estate):
    feed(estate)
    weigh(estate, 1)
    backup = Backup(estate, estate.target)
    weigh(estate, 1000)
    backup.restore(estate.target)
    estate.query("insert into Feed.Sack values (2, 5, sysutcdatetime())")

    said = findings()["Grain.Sack", "target_disagrees"]
    assert said.endswith("Run weaver build.")
    assert messages(estate.load(), "Grain.Sack") == said
    doctor = estate.cli("doctor")
    assert (doctor.exit_code, "disagree on how Grain.Sack was built" in doctor.output) == (1, True)
    assert work(estate.build()) == {"Grain.Sack": ["reset"]}
    load_all(estate)
    assert (estate.query("select Kg from Grain.Sack"), findings()) == ([(5000,), (5000,)], {})


def test_a_view_is_held_against_the_catalogue_too(estate):
    estate.view("Grain.Unit", "select 1 as Kg")
    estate.build()
    before = estate.query("select [Signature], [Definition] from [_].[Installed]")[0]
    estate.view("Grain.Unit", "select 1000 as Kg")
    estate.build()
    # As a restore would leave it.
    estate.query("drop view Grain.Unit")
    estate.query("create view Grain.Unit as select 1 as Kg")
    estate.query("update [_].[Installed] set [Signature] = '{}', [Definition] = '{}'".format(*before))
    assert list(findings()) == [("Grain.Unit", "target_disagrees")]
    assert work(estate.build()) == {"Grain.Unit": ["replace"]}
    assert estate.query("select Kg from Grain.Unit") == [(1000,)]


@on("duckdb", "postgres")
def test_a_restored_catalogue_costs_no_rows_and_no_bookmark(estate):
    start(estate)
    backup = Backup(estate, estate.catalogue)
    follower(estate, "Grain.Log", columns="Id, Crop")
    estate.view("Grain.Later", "select 1 as One")
    estate.build(allow_drop="Grain.Log")
    load_all(estate)
    backup.restore(estate.catalogue)
    remove(estate, "Grain.Later")

    assert {name for name, code in findings() if code == "target_disagrees"} == {"Grain.Log", "Grain.Later"}
    assert not estate.load().succeeded
    estate.build()
    assert "grain.later" not in relations(estate)
    assert estate.loaded("Grain.Log") == (0, 0, 0, 0, 0)
    assert (ids(estate, "Grain.Log"), findings()) == ([1, 2], {})
    assert_settled(estate)


@on("duckdb", "postgres")
@pytest.mark.parametrize(
    ("which", "code"), [("target", "load_rolled_back"), ("catalogue", "load_unrecorded")]
)
def test_lost_loads_are_named_until_the_next(estate, which, code):
    start(estate)
    backup = Backup(estate, getattr(estate, which))
    for _ in range(3):
        load_all(estate)
    backup.restore(getattr(estate, which))
    assert {("Grain.Sack", code), ("Grain.Log", code)} <= findings().keys()
    load_all(estate)
    assert (ids(estate, "Grain.Log"), findings()) == ([1, 2], {})
    assert estate.bookmark("Grain.Log") == estate.bookmark("Grain.Log", estate.target)


def truncate(estate):
    """Gives the two commands that health offers."""
    feed(estate)
    follower(estate, "Grain.Copy", "Primary key: Id", "Handle deletes: Grain.Sack", stamp="update")
    weigh(estate, 1)
    estate.query("truncate table Grain.Sack")
    load_all(estate)
    found = findings()
    assert ("Grain.Copy", "load_ancestor_unestablished") in found
    assert found["Grain.Sack", "load_rows_missing"].startswith("It has 0 of the 1 rows")
    return [
        shlex.split(each)
        for each in re.findall(r"run: weaver ([^,]*)", found["Grain.Sack", "load_rows_missing"])
    ]


def test_an_incremental_table_that_was_truncated_is_named_until_it_is_read_again(estate):
    again, _ = truncate(estate)
    assert estate.cli(*again).exit_code == 0
    load_all(estate)
    assert (ids(estate, "Grain.Sack"), ids(estate, "Grain.Copy"), findings()) == ([1], [1], {})


@on("duckdb")
def test_rows_that_were_meant_to_go_can_be_accepted(estate):
    _, accept = truncate(estate)
    assert estate.cli(*accept).exit_code == 0
    assert findings() == {}
    load_all(estate)
    assert (ids(estate, "Grain.Sack"), findings()) == ([], {})


@on("duckdb", "sqlserver")
def test_rows_that_the_body_itself_deletes_are_no_finding(estate):
    feed_sacks(estate)
    body = "delete from Grain.Log where Id = 1;\nselect Id from Feed.Sack"
    estate.table("Grain.Log", "Incremental: true\nDependencies: []\nSchema:\n  Id: int", body)
    estate.build()
    for _ in range(3):
        load_all(estate)
    assert (ids(estate, "Grain.Log"), findings()) == ([1, 2, 2, 2], {})


@on("duckdb")
@pytest.mark.parametrize("how", ["wipe", "another target"])
def test_a_table_that_the_catalogue_has_forgotten_is_held_against_its_targets_record(estate, how):
    feed_sacks(estate)
    estate.table("Grain.Log", "Incremental: true\nDependencies: []", "select Kilos from Feed.Sack")
    estate.build()
    load_all(estate)
    estate.table("Grain.Log", "Incremental: true\nDependencies: []", "select 1000 as Kilos")
    if how == "wipe":
        weaver.wipe("Warehouse/Catalogue")
    else:
        estate.build(items="Warehouse/Mill=Warehouse/Trial")
    assert "--allow-drop Grain.Log" in weaver.build().errors[0]["message"]


@on("duckdb")
def test_the_remedy_for_missing_rows_takes_in_the_readers_in_other_items(estate):
    start(estate)
    add_bakery(estate, {"Mill.Log": "Grain.Log"})
    follower(estate, "Dough.Log", parent="Mill.Log", item="Bakery")
    estate.build()
    load_all(estate)
    estate.query("delete from Grain.Log")
    remedy = re.search(r"run: weaver (.*?)\. If", findings()["Grain.Log", "load_rows_missing"])[1]
    assert estate.cli(*shlex.split(remedy)).exit_code == 0
    assert (ids(estate, "Grain.Log"), findings()) == ([1, 2], {})
