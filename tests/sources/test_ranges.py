"""Loading one range of a table again, and changing a table's logic from now on."""

from datetime import date

import pytest

import weaver
from tests.support.building import assert_settled, is_reset, load_all, refusals, work
from tests.support.datasets import ago, dataset, source
from tests.support.estate import node_of, on
from weaver.sources.values import typed_rows

MARCH = {"range_from": "2024-03-01", "range_to": date(2024, 4, 1)}
EVERY = "select Id, Day, Kilos from Feed.Sack"
NEW = f"{EVERY} where Changed > {{{{DELTA_CUTOFF}}}}"
BY_ID = f"{EVERY} where Id > isnull({{{{CURSOR_FROM}}}}, 0) and Id <= {{{{CURSOR_TO}}}}"
KINDS = {
    "replace": ("", EVERY),
    "keyed full": ("Primary key: Id", EVERY),
    "keyed incremental": ("Primary key: Id\nIncremental: true", NEW),
    "append": ("Incremental: true", NEW),
    "append by cursor": ("Incremental: true\nCursor: select max(Id) from Feed.Sack", BY_ID),
}


def feed(server):
    days = ["2024-02-29", "2024-03-01", "2024-03-31", "2024-03-15", "2024-04-01"]
    values = ", ".join(f"({id}, '{day}', 10, {ago(5)})" for id, day in enumerate(days, 1))
    server.feed("Sack", "Id int, Day date, Kilos int, Changed datetime2(6)", values)


def declare(estate, kind="keyed incremental", more="", kilos="Kilos"):
    header, body = KINDS[kind]
    estate.table(
        "Core.Sack", f"Dependencies: []\nRange by: Day\n{header}\n{more}", body.replace("Kilos", kilos)
    )


def start(estate, kind="keyed incremental", more=""):
    feed(estate)
    declare(estate, kind, more)
    estate.build()
    load_all(estate)


def correct_silently(server):
    server.query("update Feed.Sack set Kilos = 11; delete from Feed.Sack where Id in (1, 4)")


def kilos(estate, name="Core.Sack"):
    return estate.query(f"select Id, Kilos from {name} order by Id")


CORRECTED = [(1, 10), (2, 11), (3, 11), (5, 10)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_range_becomes_equal_to_the_query_and_nothing_else_moves(estate, kind):
    start(estate, kind)
    estate.table(
        "Mart.Total",
        "Primary key: Kilos\nIncremental: auto",
        "select Kilos, count(*) as n from Core.Sack group by Kilos",
    )
    estate.build()
    load_all(estate)
    bookmark = estate.bookmark("Core.Sack")
    correct_silently(estate)

    node = node_of(load_all(estate, **MARCH, descendants=True), "Core.Sack")
    assert (node.refresh, node.rows.rows_read) == ("range", 2)
    assert kilos(estate) == CORRECTED
    assert estate.query("select Kilos, n from Mart.Total order by 1") == [(10, 2), (11, 2)]
    assert estate.bookmark("Core.Sack") == bookmark
    assert [each.code for each in weaver.health().load.findings] == ["load_range_only"]
    load_all(estate)
    assert weaver.health().load.findings == []


@on("postgres", "sqlserver")
@pytest.mark.parametrize("kind", ["append", "append by cursor"])
def test_an_append_only_table_does_not_take_a_row_that_its_next_load_will(estate, kind):
    start(estate, kind)
    estate.query("insert into Feed.Sack values (6, '2024-03-02', 10, sysutcdatetime())")
    node = node_of(estate.load(**MARCH), "Core.Sack")
    assert ("would take them twice" in str(node.messages)) == (kind == "append")
    load_all(estate)
    load_all(estate, **MARCH)
    assert [id for id, _ in kilos(estate)] == [1, 2, 3, 4, 5, 6]


@on("duckdb")
def test_a_row_that_moves_into_the_range_is_updated_and_its_history_is_kept(estate):
    start(estate, more="History: true")
    estate.query("update Feed.Sack set Day = '2024-03-20' where Id = 5; delete from Feed.Sack where Id = 2")
    assert estate.loaded("Core.Sack", **MARCH) == (3, 0, 1, 1, 0)
    ended = "select Id, [Ended by] from Core.Sack_History where [Is current] = 0 order by Id"
    assert estate.query(ended) == [(2, "deleted"), (5, "changed")]


@on("duckdb", "sqlserver")
def test_only_the_waiting_rows_in_the_range_are_judged_again(estate):
    start(estate, more="Checks: {Light: {Rule: Kilos < 50, Otherwise: quarantine}}")
    estate.query("update Feed.Sack set Kilos = 99, Changed = sysutcdatetime() where Id in (1, 2)")
    load_all(estate)
    estate.query("update Feed.Sack set Kilos = case when Id = 3 then 99 else 12 end")
    load_all(estate, **MARCH)
    assert kilos(estate, "Core.Sack_Quarantine") == [(1, 99), (3, 99)]
    assert kilos(estate) == [(1, 10), (2, 12), (3, 10), (4, 12), (5, 10)]


@on("duckdb")
def test_an_append_only_reader_is_stopped_once_a_range_has_replaced_rows(estate):
    start(estate, "append")
    estate.table(
        "Mart.Log",
        "Incremental: true",
        "select Id from Core.Sack where [Row insert datetime] > {{DELTA_CUTOFF}}",
    )
    estate.build()
    load_all(estate)
    load_all(estate, **MARCH)
    assert "could take the same rows twice" in str(node_of(estate.load(), "Mart.Log").messages)


@pytest.mark.parametrize(
    ("estate", "other"),
    [("duckdb", "postgres"), ("postgres", "duckdb"), ("sqlserver", "sqlserver")],
    indirect=True,
)
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_dataset_extracts_only_its_range_and_leaves_raw_alone(estate, other, is_remote, monkeypatch):
    server = other if is_remote else estate
    feed(server)
    keys = "Natural key: Id\nIncrement filter: Changed > {{DELTA_CUTOFF}}"
    source(estate, "Farm.Sack", "Feed.Sack", keys, "Connection: SHOP" if is_remote else "")
    dataset(estate, "Core.Sack", "Farm.Sack", "Handle deletes: true\nDelete scope: all keys")
    estate.build()
    load_all(estate)
    dataset(estate, "Core.Sack", "Farm.Sack", "Range by: Day\nHandle deletes: true\nDelete scope: all keys")
    assert work(estate.build())["Core.Sack"] == ["install"]
    correct_silently(server)
    server.query("insert into Feed.Sack values (7, '2020-01-01', 1, null)")
    travelled = []
    monkeypatch.setattr(
        "weaver.run.extracts.typed_rows",
        lambda file, *more: travelled.append(file.read_text()) or typed_rows(file, *more),
    )

    report = load_all(estate, **MARCH)
    assert [each.logical_id for each in report.nodes] == ["Warehouse/Mill/Core.Sack"]
    assert kilos(estate) == CORRECTED
    assert (len(travelled), "2020" in "".join(travelled)) == (is_remote, False)
    assert len(kilos(estate, "Raw.Farm_Sack")) == 5
    assert estate.loaded("Core.Sack") == (1, 1, 0, 1, 0)
    assert_settled(estate)


@on("duckdb")
def test_a_range_of_numbers_is_given_on_the_command_line(estate):
    feed(estate)
    estate.table("Core.Sack", "Dependencies: []\nRange by: Id\nPrimary key: Id\nIncremental: true", NEW)
    estate.table("Core.Plain", "Dependencies: []", EVERY)
    estate.build()
    assert "Load it without a range" in estate.cli("load", "--from", "2", "--to", "5").output
    load_all(estate)
    correct_silently(estate)
    shown = estate.cli("load", "--from", "2", "--to", "5").output
    assert kilos(estate) == CORRECTED
    assert ("Id is from 2 up to 5" in shown, "Core.Plain" in shown) == (True, False)
    for arguments, said in {
        "--from 2": "--from and --to go together",
        "--from 5 --to 2": "--to must be after --from",
        "--from 1/2/2024 --to 3": "neither a number nor a time",
        "--from 2024-01-01 --to 2024-02-01": "has to be a whole number",
        "--from 1 --to 2 --reload": "--reload cannot be combined with --from",
        "--from 1 --to 2 --name Core.Plain": 'Core.Plain has no "Range by"',
    }.items():
        assert said in estate.cli("load", *arguments.split()).output


@on("duckdb")
@pytest.mark.parametrize(
    ("header", "body", "said"),
    [
        ("Range by: Day\nIncremental: auto", EVERY, "has no use with auto"),
        ("Range by: Days", EVERY, 'Did you mean "Day"'),
        ("Range by: Crop", "select 'Rye' as Crop", "Name a date, a time or a number"),
        (
            "Range by: Day\nIncremental: true",
            f"{EVERY} where Id > (select max(Id) from Core.Sack)",
            "its own table",
        ),
        (
            "Range by: Day\nIncremental: true",
            f"{EVERY} where exists (select 1 from [_].Bookmark)",
            "reads _.bookmark",
        ),
        ("Range by: Day\nIncremental: true", f"declare @n int; {NEW}", "needs a body of one query"),
    ],
)
def test_a_range_that_could_not_be_right_is_refused(estate, header, body, said):
    feed(estate)
    estate.table("Core.Sack", f"Dependencies: []\n{header}", body)
    with pytest.raises(weaver.WeaverError, match=said):
        weaver.build()


@pytest.mark.parametrize("kind", ["keyed incremental", "append"])
def test_forward_only_keeps_the_old_rows_until_a_range_is_loaded(estate, kind):
    start(estate, kind)
    estate.table(
        "Mart.Log",
        "Incremental: true",
        "select Id from Core.Sack where [Row insert datetime] > {{DELTA_CUTOFF}}",
    )
    estate.build()
    load_all(estate)
    declare(estate, kind, kilos="2 * Kilos as Kilos, 1 as Added")

    done = work(estate.build(forward_only="Core.Sack"))
    assert sorted(done["Core.Sack"]) == ["alter", "install"]
    assert not any(is_reset(estate, each) for each in ("Core.Sack", "Mart.Log"))
    assert_settled(estate)
    estate.query("insert into Feed.Sack values (6, '2024-05-01', 10, sysutcdatetime())")
    assert estate.loaded("Mart.Log") == (1, 1, 0, 0, 0)
    assert [each for _, each in kilos(estate)] == [10, 10, 10, 10, 10, 20]
    load_all(estate, **MARCH)
    assert [each for _, each in kilos(estate)] == [10, 20, 20, 20, 10, 20]


@on("duckdb")
def test_forward_only_takes_in_a_change_upstream(estate):
    feed(estate)
    keys = "Natural key: Id\nIncrement filter: Changed > {{DELTA_CUTOFF}}"
    source(estate, "Farm.Sack", "Feed.Sack", keys)
    dataset(estate, "Core.Sack", "Farm.Sack")
    estate.build()
    load_all(estate)
    source(estate, "Farm.Sack", "Feed.Sack", keys, "Static filter: Kilos > 0")
    assert work(estate.build(forward_only=["Core.Sack"]))["Core.Sack"] == ["install"]
    assert_settled(estate)
    assert estate.loaded("Core.Sack")[0] == 0


@on("duckdb")
def test_forward_only_is_refused_where_the_rows_cannot_stay(estate):
    start(estate)
    estate.table("Mart.Auto", "Incremental: auto", "select Id from Core.Sack")
    estate.view("Mart.Seen", "select Id from Core.Sack")
    estate.build()
    for name, said in {"Mart.Auto": "is auto", "Mart.Seen": "is not one", "Mart.Sen": "Did you mean"}.items():
        with pytest.raises(weaver.WeaverError, match=said):
            weaver.build(forward_only=name)
    declare(estate, kilos="cast(Kilos as varchar(9)) as Kilos")
    assert "cannot be built with --forward-only" in refusals(forward_only="Core.Sack")["Core.Sack"]


@on("duckdb")
def test_forward_only_resets_a_full_table_but_spares_its_readers(estate):
    start(estate, "keyed full", "Comparison columns: Day")
    header, body = "Primary key: Id\nIncremental: true", "select Id from Core.Sack"
    estate.table("Mart.Log", header, f"{body} where [Row update datetime] > {{{{DELTA_CUTOFF}}}}")
    estate.build()
    load_all(estate)
    declare(estate, "keyed full", "Comparison columns: Day", kilos="2 * Kilos as Kilos")
    estate.build(forward_only="Core.Sack")
    assert not is_reset(estate, "Mart.Log")
    load_all(estate)
    assert {each for _, each in kilos(estate)} == {20}


@on("duckdb")
def test_a_table_with_no_key_cannot_range_by_a_column_that_changed_forward_only(estate):
    start(estate, "append")
    header = "Dependencies: []\nIncremental: true\n"
    later = NEW.replace("Id, Day", "Id, dateadd(day, 1, Day) as Day")
    estate.table("Core.Sack", f"{header}Range by: Day", later)
    assert "A range would add them again" in refusals(forward_only="Core.Sack")["Core.Sack"]
    estate.table("Core.Sack", header, later)
    estate.build(forward_only="Core.Sack")
    estate.table("Core.Sack", f"{header}Range by: Day", later)
    assert "A range would add them again" in refusals()["Core.Sack"]


@on("duckdb")
def test_a_range_compares_every_column(estate):
    start(estate, more="Comparison columns: Day")
    correct_silently(estate)
    load_all(estate, **MARCH)
    assert kilos(estate) == CORRECTED


@on("duckdb")
def test_a_range_tolerates_no_reject_and_keeps_those_of_the_last_load(estate):
    start(estate)
    estate.query("insert into Feed.Sack values (null, '2024-05-01', 1, sysutcdatetime())")
    estate.load(fault_tolerant=True)
    load_all(estate, **MARCH)
    assert kilos(estate, "Core.Sack_Reject") == [(None, 1)]

    estate.query("update Feed.Sack set Day = '2024-03-02', Kilos = 11")
    node = node_of(estate.load(**MARCH, fault_tolerant=True), "Core.Sack")
    assert "load the range again" in str(node.messages)
    assert {each for _, each in kilos(estate)} == {10}


@on("duckdb", "sqlserver")
def test_a_range_may_run_from_the_first_day_to_the_last(estate):
    feed(estate)
    source(estate, "Farm.Sack", "Feed.Sack", "Natural key: Id\nCursor: Id")
    dataset(estate, "Core.Sack", "Farm.Sack", "Range by: Day")
    estate.build()
    load_all(estate)
    correct_silently(estate)
    load_all(estate, range_from="0001-01-01", range_to="9999-12-31")
    assert kilos(estate) == [(2, 11), (3, 11), (5, 11)]


@on("duckdb")
def test_a_range_is_refused_over_a_full_table_that_holds_only_a_window(estate):
    feed(estate)
    estate.table("Core.New", "Dependencies: []\nIncremental: false", NEW)
    estate.table("Core.Copy", "", "select Id, Day from Core.New")
    estate.table(
        "Core.Sack", "Primary key: Id\nIncremental: true\nRange by: Day", "select Id, Day from Core.Copy"
    )
    with pytest.raises(weaver.WeaverError, match=r"reads Core\.New"):
        weaver.build()
