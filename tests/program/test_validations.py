"""Tests and Assumptions: their counts, their rows, and the ways to run them."""

import json

import pytest

import weaver
from tests.support.estate import on

WEIGHED = "select No, Crop, Kilos from Feed.Weighed"
BILLED = "select Sack, Grain, Weight from Feed.Billed"


def check(estate, kind, name, body, header=""):
    estate.document(kind, f"Check.{name}", f"Dependencies: []\n{header}", body)


def weighed_and_billed(estate):
    weighed = "(1, 'Rye', 10), (1, 'Rye', 10), (2, null, 20), (3, 'Oats', 30), (4, 'Corn', 40)"
    estate.feed("Weighed", "No int, Crop varchar(9), Kilos int", weighed)
    billed = "(1, 'Rye ', 10.0), (2, null, 20.0), (3, 'Oats', 30.5), (5, 'Spelt', 50.0)"
    estate.feed("Billed", "Sack bigint, Grain varchar(20), Weight decimal(5,1)", billed)


def test_a_test_compares_sets_by_position_and_an_assumption_counts_rows(estate):
    weighed_and_billed(estate)
    check(estate, "Test", "Plain", f"{WEIGHED}; {BILLED}")
    check(estate, "Test", "Keyed", f"{WEIGHED} where No > 1; {BILLED} where Sack > 1", "Primary key: No")
    setup = "declare @most int = 2; select * into #few from Feed.Weighed where No <= @most;"
    check(estate, "Test", "Agrees", f"{setup} select count(distinct No) from #few; select @most")
    check(
        estate,
        "Assumption",
        "Heavy",
        "with w as (select * from Feed.Weighed) select No from w where Kilos < 20",
    )
    check(estate, "Assumption", "Holds", f"{WEIGHED} where Kilos < 0 order by No")
    estate.build()
    assert estate.load().nodes == []

    report = weaver.test()
    assert report.status == "failed"
    assert [(node.logical_id.partition(".")[2], node.status) for node in report.nodes] == [
        ("Agrees", "passed"),
        ("Heavy", "failed"),
        ("Holds", "passed"),
        ("Keyed", "failed"),
        ("Plain", "failed"),
    ]
    assert report.totals() == {
        **{"planned": 5, "executed": 5, "passed": 2, "failed": 3, "invalid": 0},
        **{"missing_count": 4, "unexpected_count": 4, "violation_count": 2},
    }
    assert {node.diagnostics for node in report.nodes} == {None}
    recorded = "select [Object name], [Test type], Result, [Failure count] from [_].[TestStatus] order by 1"
    assert estate.query(recorded, estate.catalogue)[:4] == [
        ("Agrees", "Test", "Succeeded", 0),
        ("Heavy", "Assumption", "Failed", 2),
        ("Holds", "Assumption", "Succeeded", 0),
        ("Keyed", "Test", "Failed", 4),
    ]

    named = weaver.test(names=["Check.Keyed", "Check.Plain", "Check.Heavy"])

    def sides(name):
        return [(row["_weaver_side"], row["_weaver_sk"], row["No"]) for row in named.node(name).diagnostics]

    assert sides("Check.Keyed") == [
        ("expected", 1, 3),
        ("actual", 1, 3),
        ("expected", 2, 4),
        ("actual", 3, 5),
    ]
    assert sides("Check.Plain") == [
        ("expected", 1, 3),
        ("expected", 2, 4),
        ("actual", 3, 3),
        ("actual", 4, 5),
    ]
    assert list(named.node("Check.Plain").diagnostics[0]) == [
        "_weaver_side",
        "_weaver_sk",
        "No",
        "Crop",
        "Kilos",
    ]
    assert named.node("Check.Heavy").diagnostics == [{"No": 1}, {"No": 1}]


def test_a_validation_that_cannot_be_evaluated_is_invalid_and_stops_no_other(estate):
    weighed_and_billed(estate)
    estate.feed("Dropped", "No int")
    check(estate, "Test", "Columns", f"{WEIGHED}; select Sack from Feed.Billed")
    check(estate, "Test", "Repeated", f"{WEIGHED}; {BILLED}", "Primary key: No")
    check(estate, "Test", "Blank", "select 'Rye' as Crop; select Grain from Feed.Billed", "Primary key: Crop")
    check(estate, "Assumption", "Gone", "select No from Feed.Dropped")
    check(estate, "Assumption", "Runs", WEIGHED)
    estate.build()
    estate.query("drop table Feed.Dropped")

    report = weaver.test()
    assert (report.status, report.node("Check.Runs").violation_count) == ("invalid", 5)
    for name, words in {
        "Columns": "has 3 columns and the second 1",
        "Repeated": "repeated in some expected rows",
        "Blank": "blank in some actual rows",
        "Gone": "dropped",
    }.items():
        node = report.node(f"Check.{name}")
        assert (node.status, node.failure_count) == ("invalid", None)
        assert words in node.error_message.lower()
    recorded = "select Result, [Failure count] from [_].[TestStatus] where [Object name] = 'Blank'"
    assert estate.query(recorded, estate.catalogue) == [("Error", None)]


def test_validations_run_from_their_files_without_a_build_or_a_catalogue(estate):
    weighed_and_billed(estate)
    check(estate, "Test", "Plain", f"{WEIGHED}; {BILLED}")
    check(estate, "Test", "Columns", f"{WEIGHED}; select 1")
    check(estate, "Assumption", "Heavy", "select No from Feed.Weighed where Kilos > 30")
    check(estate, "Assumption", "Typo", "select Nr from Feed.Weighed")

    one = weaver.test(files="Warehouse/Mill/assumptions/Check.Heavy.sql")
    assert (one.workflow_id, [node.diagnostics for node in one.nodes]) == (None, [[{"No": 4}]])
    folder = weaver.test(files=estate.folder / "Warehouse/Mill/tests")
    assert [(node.status, node.missing_count) for node in folder.nodes] == [("invalid", None), ("failed", 2)]
    (typo,) = weaver.test(files="Warehouse/**/*Typo.sql").nodes
    assert typo.status == "invalid"
    assert "Check.Typo.sql:" in typo.error_message
    assert "nr" in typo.error_message.lower()

    del estate.settings["catalogue"]
    estate.configure()
    report = weaver.test(names="Check.(Plain|Heavy)")
    assert [(node.status, len(node.diagnostics)) for node in report.nodes] == [("failed", 1), ("failed", 4)]
    assert weaver.test().totals()["invalid"] == 2
    assert weaver.test(dry_run=True).status == "planned"


@on("duckdb")
def test_the_command_gives_weavers_report(estate):
    weighed_and_billed(estate)
    estate.table("Grain.Sack", "", "select 1 as No")
    estate.build()
    assert weaver.test().status == "passed"
    check(estate, "Test", "Plain", f"{WEIGHED}; {BILLED}")
    check(estate, "Assumption", "Heavy", "select Weight from Feed.Billed where Weight > 20")
    estate.build()
    common = "logical_id kind physical_target primitive_kind dispatch_location status executed messages"
    common = [*common.split(), "started_at", "finished_at"]

    dry = estate.cli("test", "--dry-run", "--json")
    planned = json.loads(dry.stdout)
    assert (dry.exit_code, planned["status"], planned["workflow_id"]) == (0, "planned", None)
    assert [list(node) for node in planned["nodes"]] == [common, common]
    assert estate.query("select count(*) from [_].[Log]", estate.catalogue) == [(0,)]

    report = json.loads(estate.cli("test", "--json").stdout)
    assert list(report)[:6] == ["status", "nodes", "totals", "workflow_id", "started_at", "finished_at"]
    assert [list(node)[len(common) :] for node in report["nodes"]] == [
        ["violation_count", "error_message"],
        ["missing_count", "unexpected_count", "failure_count", "error_message"],
    ]
    (named,) = json.loads(estate.cli("test", "--name", "check.heavy", "--json").stdout)["nodes"]
    assert sorted(row["Weight"] for row in named["diagnostics"]) == ["30.5", "50.0"]

    shown = estate.cli("test")
    assert shown.exit_code == 1
    for words in ("test failed", "(2 missing, 2 unexpected)", "(2 violations)", "Test summary"):
        assert words in shown.output


@on("duckdb")
def test_files_that_cannot_be_run_are_refused_by_name(estate):
    with pytest.raises(weaver.ValidationError, match=r"nowhere\.sql names no file"):
        weaver.test(files="nowhere.sql")
    estate.write(
        "scratch/Check.Loose.sql", "/*\nAssumption ID: Check.Loose\nDescription: Loose.\n*/\nselect 1"
    )
    assert "Run weaver build" in weaver.test(files="scratch").nodes[0].error_message

    estate.configure(targets={"Warehouse/Mill": "Mill", "Warehouse/Shop": "Shop"})
    with pytest.raises(weaver.ValidationError, match="Say which item"):
        weaver.test(files="scratch")
    estate.query("select 1", "Shop")
    assert weaver.test("Warehouse/Shop", files="scratch").nodes[0].violation_count == 1
