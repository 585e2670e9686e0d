"""What a load writes to its table's history."""

import hashlib
from datetime import datetime

import pytest

import weaver
from tests.history.growers import BODY, HISTORY, OUTSIDE, change, declare, move, start, versions
from tests.support.estate import node_of, on

FIRST, OPEN = datetime(1900, 1, 1), datetime(9999, 12, 31)
TIMED = (
    "Schema: {No: int, Town: varchar(20), Changed: datetime2(6)}",
    "select No, Town, Changed from Feed.Grower",
)
TIMES = "Town, [Valid from], [Valid to]"


def findings():
    return {each.code: each.message for each in weaver.health().findings}


def test_a_change_a_delete_and_a_return_each_leave_their_version(estate):
    start(estate)
    move(estate, "Wick")
    change(estate, "delete from Feed.Grower where No = 1")
    estate.load()  # a delete is not recorded again
    change(estate, "insert into Feed.Grower (No, Name, Town) values (1, 'Ash', 'Wick')")
    move(estate, "Ely")

    assert versions(estate, "Version, Town, [Is current], [Ended by]") == [
        (1, "Ely", 0, "changed"),
        (2, "Wick", 0, "deleted"),
        (3, "Wick", 0, "changed"),
        (4, "Ely", 1, None),
    ]
    first, second, third, fourth = versions(estate, "[Valid from], [Valid to]")
    assert (
        FIRST
        == first[0]
        < first[1]
        == second[0]
        < second[1]
        < third[0]
        < third[1]
        == fourth[0]
        < fourth[1]
        == OPEN
    )
    assert versions(estate, "Version, [Valid from], [Valid to]", 2) == [(1, FIRST, OPEN)]
    assert weaver.health().is_healthy


def test_case_trailing_spaces_and_null_are_changes(estate):
    start(estate)
    for town in ("'ELY'", "'ELY '", "null", "null", "''"):
        change(estate, f"update Feed.Grower set Town = {town} where No = 1")

    assert versions(estate, "Town") == [("Ely",), ("ELY",), ("ELY ",), (None,), ("",)]


def test_a_change_outside_the_history_columns_updates_the_open_version(estate):
    start(estate, "History columns: Town")
    move(estate, "Wick")
    change(estate, "update Feed.Grower set Name = 'Ashe' where No = 1")

    assert versions(estate, "Name, Town") == [("Ash", "Ely"), ("Ashe", "Wick")]


def test_history_time_starts_a_version_and_an_earlier_one_corrects_it(estate):
    start(estate, "History time: Changed", *TIMED)
    change(estate, "update Feed.Grower set Town = 'Wick', Changed = '2021-05-01' where No = 1")
    change(estate, "update Feed.Grower set Town = 'Wyke', Changed = '2021-05-01' where No = 1")
    change(estate, "update Feed.Grower set Town = 'Wike', Changed = '2021-04-01' where No = 1")

    may = datetime(2021, 5, 1)
    assert versions(estate, TIMES) == [("Ely", FIRST, may), ("Wike", may, OPEN)]


def test_versions_never_overlap_whatever_the_history_time_says(estate):
    start(estate, "History time: Changed", *TIMED)
    change(estate, "update Feed.Grower set Town = 'Wick', Changed = '2999-01-01' where No = 1")
    change(estate, "delete from Feed.Grower where No = 1")
    change(estate, "insert into Feed.Grower (No, Town, Changed) values (1, 'Ely', '2020-01-01')")
    change(estate, "update Feed.Grower set Town = 'Rye', Changed = '9999-12-31' where No = 1")

    ends = [moment for _, *span in versions(estate, TIMES) for moment in span]
    assert ends == sorted(ends)
    assert len(set(ends)) == 6


@on("duckdb")
def test_a_row_with_no_history_time_is_rejected(estate):
    start(estate, "History time: Changed", *TIMED)
    estate.query("update Feed.Grower set Changed = null where No = 1")

    assert "null_column: Changed" in node_of(estate.load(), "Core.Grower").rows.error_message


def test_a_history_time_with_an_offset_is_taken_in_utc(estate):
    moment = "cast(concat('2021-05-01 12:00:00 +0', Acres / 10, ':00') as datetimeoffset(6))"
    schema = "Schema: {No: int, Town: varchar(20), Changed: datetimeoffset(6)}"
    start(estate, "History time: Changed", schema, f"select No, Town, {moment} as Changed from Feed.Grower")
    move(estate, "Wick", 2)

    assert versions(estate, "[Valid from]", 2)[1] == (datetime(2021, 5, 1, 10),)


def test_a_reload_makes_no_version_and_every_version_follows_its_new_identity(estate):
    start(estate, "Identity: Id")
    move(estate, "Wick")
    keys = versions(estate, "[Version key]")
    change(estate, "delete from Feed.Grower where No = 2", reload=True)

    [(identity,)] = estate.query("select Id from Core.Grower")
    assert identity > 2
    assert versions(estate, "Id, Town") == [(identity, "Ely"), (identity, "Wick")]
    assert versions(estate, "[Version key]") == keys == [(1,), (3,)]
    assert versions(estate, number=2) == [("Rye", "deleted")]


def test_a_hashed_version_key_is_the_same_on_every_engine(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "salt")
    start(estate, "Surrogate key: Hash")
    move(estate, "Wick")

    assert versions(estate, "Hash, [Version key]") == [
        (hashlib.sha256(b"1:1salt").hexdigest(), hashlib.sha256(b"1:11:%dsalt" % version).hexdigest())
        for version in (1, 2)
    ]


@on("duckdb")
def test_a_column_that_is_not_compared_makes_no_version_even_in_a_reload(estate):
    start(estate, "Comparison columns: Town")
    change(estate, "update Feed.Grower set Name = 'Ashe' where No = 1", reload=True)

    assert versions(estate, "Name") == [("Ashe",)]


@pytest.mark.parametrize("more", ["Incremental: true", "Static: true"])
@on("duckdb")
def test_history_that_is_turned_on_later_starts_with_every_stored_row(estate, more):
    estate.feed("Grower", "No int, Name varchar(9), Town varchar(9)", "(1, 'Ash', 'Ely')")
    estate.table("Core.Grower", f"{OUTSIDE}Primary key: No\n{more}", BODY)
    estate.build()
    estate.load()
    estate.query("delete from Feed.Grower")
    declare(estate, more, "")
    estate.build()
    assert not weaver.health().is_healthy
    estate.load()

    assert versions(estate) == [("Ely", None)]
    assert weaver.health().is_healthy


def test_an_auto_table_keeps_history_and_another_follows_it(estate):
    start(estate)
    auto = "Incremental: auto\nPrimary key: "
    towns = "select Town, count(*) as Growers from Core.Grower group by Town"
    estate.table("Core.Town", f"{auto}Town", towns)
    stays = f"select Town, count(*) as Stays, count([Ended by]) as Ended from {HISTORY} group by Town"
    estate.table("Core.Stay", f"{auto}Town", stays)
    estate.build()
    estate.load()
    estate.table("Core.Town", f"{auto}Town\nHistory: true", towns)
    estate.build()
    assert "its checks, audits or history" in node_of(estate.load(), "Core.Town").refresh_reason

    estate.query("update Feed.Grower set Town = 'Rye' where No = 1")
    report = estate.load()

    assert [node_of(report, name).refresh for name in ("Core.Town", "Core.Stay")] == ["changes", "changes"]
    assert ["load:" in each for each in report.parents()[node_of(report, "Core.Stay").node_id]] == [True]
    assert estate.query("select Town, Stays, Ended from Core.Stay order by Town") == [
        ("Ely", 1, 1),
        ("Rye", 2, 0),
    ]
    assert estate.query("select Town, Growers, [Ended by] from Core.Town_History order by Town, Version") == [
        ("Ely", 1, "deleted"),
        ("Rye", 1, "changed"),
        ("Rye", 2, None),
    ]
    assert node_of(estate.load(), "Core.Stay").refresh == "unchanged"


@on("duckdb")
@pytest.mark.parametrize("has_identity", [False, True])
def test_an_append_only_reader_goes_on_through_a_reload_unless_that_renews_identities(estate, has_identity):
    start(estate, "Identity: Id" if has_identity else "")
    new = f"select No, Version from {HISTORY} where [Row insert datetime] > {{{{DELTA_CUTOFF}}}}"
    estate.table("Log.Version", "Incremental: true", new)
    estate.build()
    move(estate, "Wick")
    move(estate, "Rye", reload=True, names=["Core.Grower"])
    if has_identity:  # the rows that it has would hold the old ones
        assert "was emptied and filled again" in str(node_of(estate.load(), "Log.Version").messages)
    estate.loaded("Log.Version", names=["Log.Version"], reload=has_identity)

    assert sorted(estate.query("select No, Version from Log.Version")) == [(1, 1), (1, 2), (1, 3), (2, 1)]


def test_a_dataset_keeps_history(estate):
    estate.feed("Grower", "No int, Town varchar(9), Changed datetime2(6)", "(1, 'Ely', sysutcdatetime())")
    source = "From: Feed.Grower\nNatural key: No\nIncrement filter: Changed > {{DELTA_CUTOFF}}"
    estate.write("Warehouse/Mill/sources/Farm.Grower.yml", f"Source ID: Farm.Grower\n{source}")
    dataset = "Dataset ID: Core.Grower\nSources: Farm.Grower\nhistorize: true\nHistory columns: Town"
    estate.write("Warehouse/Mill/datasets/Core.Grower.yml", dataset)
    estate.build()
    estate.load()
    change(estate, "update Feed.Grower set Town = 'Wick', Changed = sysutcdatetime()")

    assert versions(estate) == [("Ely", "changed"), ("Wick", None)]


def test_health_names_versions_that_were_removed_by_hand_and_a_whole_load_settles_it(estate):
    start(estate)
    move(estate, "Wick")
    estate.query(f"delete from {HISTORY} where [Is current] = 0")
    assert "has 2 of the 3 versions" in findings()["history_rows_missing"]
    estate.query(f"delete from {HISTORY} where No = 2")
    assert "--whole" in findings()["history_out_of_step"]

    estate.load(whole=True)

    assert versions(estate, number=2) == [("Rye", None)]
    assert findings() == {}


@on("duckdb")
def test_lineage_and_sql_show_the_history(estate):
    start(estate)

    assert "Core.Grower[Town]" in estate.cli("lineage", HISTORY).stdout
    assert '"Valid from" timestamp not null' in estate.cli("sql", HISTORY).stdout
