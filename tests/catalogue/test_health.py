"""`weaver health`: each finding, and the report that holds them."""

import json
from datetime import UTC, datetime

import weaver
from tests.support.building import SACKS, add_bakery, feed_sacks, header, load_all
from tests.support.estate import on


def codes(report):
    return [(each.code, each.object_id.rpartition(".")[2]) for each in report.findings]


def test_findings_follow_loads_and_tests_and_stale_selects_what_is_not_green(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Sack")
    estate.table("Grain.Ledger", "", "select Id from Grain.Stock")
    estate.table("Grain.Fixed", "Static: true", "select Id from Grain.Sack")
    estate.document("Assumption", "Grain.Few", "", "select Id from Grain.Ledger where Id > 2")
    estate.build()

    def findings(**options):
        report = weaver.health(**options)
        stale = estate.load(stale=True, dry_run=True, **options).nodes
        assert {node.logical_id for node in stale} == {each.object_id for each in report.load.findings}
        return codes(report)

    pending = [("load_pending", name) for name in ("Fixed", "Ledger", "Sack")]
    assert findings() == [*pending, ("test_pending", "Few")]
    load_all(estate)
    weaver.test()
    assert findings() == []
    assert findings(as_of=datetime(2999, 1, 1, tzinfo=UTC)) == [
        ("load_stale_time", "Ledger"),
        ("load_stale_time", "Sack"),
    ]

    estate.query("insert into Feed.Sack values (3, 'Teff', 1), (null, 'Lost', 1)")
    estate.load(names="Grain.Sack")
    assert findings() == [("load_failed", "Sack"), ("load_ancestor_unestablished", "Ledger")]

    estate.load(names="Grain.Sack", fault_tolerant=True)
    behind = [("load_rejected", "Sack"), ("load_stale_ancestor", "Ledger")]
    assert findings() == [*behind, ("test_stale_dependency", "Few")]

    estate.load(names="Grain.Ledger")
    weaver.test()
    report = weaver.health()
    assert (report.status, report.load.status, report.is_healthy) == ("red", "amber", False)
    assert [(each.code, each.failure_count) for each in report.tests.findings] == [("test_failed", 1)]
    assert [each.object_id[21:] for each in report.moved(1)] == ["Ledger"]


@on("duckdb")
def test_the_report_has_weavers_keys_and_exits_0_only_when_green(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    estate.build()
    amber = estate.cli("health", "--json")
    report = json.loads(amber.stdout)
    keys = "format_version generated_at as_of status targets sections current_load load_activity"
    assert (amber.exit_code, list(report), report["current_load"]) == (1, keys.split(), None)
    assert list(report["sections"]) == ["load", "tests", "build"]
    keys = "area code severity status message object_id target workflow_id started_at completed_at"
    assert list(report["sections"]["load"]["findings"][0]) == [*keys.split(), "failure_count"]

    workflow = load_all(estate).workflow_id
    green = estate.cli("health", "--json")
    report = json.loads(green.stdout)
    assert (green.exit_code, report["format_version"], report["targets"]) == (0, 3, ["Warehouse/Mill"])
    load = {"status": "green", "subjects": 1, "counts": {"succeeded": 1}, "findings": []}
    assert (report["sections"]["load"], report["current_load"]["workflow_ids"]) == (load, [workflow])
    assert [(each["rows_inserted"], each["is_reload"]) for each in report["load_activity"]] == [(1, False)]


@on("duckdb")
def test_a_damaged_installation_is_red_until_it_is_built_again(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    estate.view("Grain.Two", "select 2 as Id")
    estate.document("Assumption", "Grain.None", "", "select Id from Grain.One where Id = 0")
    add_bakery(estate, {"Grain.Two": "Grain.Two"})
    estate.build()

    def faults(**options):
        return [(each.code, each.object_id[10:]) for each in weaver.health(**options).build.findings]

    estate.query("drop table Grain.One")
    unregister = "delete from _.Registry where [Object name] in ('One', 'Assumption Grain.None')"
    estate.query(unregister, estate.catalogue)
    unregistered = [("missing_validation_artefact", "Mill/Grain.None"), ("not_installed", "Mill/Grain.One")]
    assert faults(inventories=False) == unregistered
    assert faults() == [("certified_missing", "Mill/Grain.One"), *unregistered]
    estate.build()
    assert faults() == []

    rebind = "update _.Installation set [Target name] = '{}' where [Item name] = 'Bakery'"
    estate.query(rebind.format("Mill"), estate.catalogue)
    assert faults(items="Warehouse/Mill") == [("ambiguous_installation", "Mill/Grain.Two")]
    estate.query(rebind.format("Gone"), estate.catalogue)
    weaver.wipe("Warehouse/Mill")
    assert [code for code, _ in faults()] == [
        "certified_missing",
        "dependency_unresolved",
        "installation_inconsistent",
        "target_mismatch",
    ]
