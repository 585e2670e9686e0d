"""What a load says of itself: its report, and its rows in the catalogue."""

import json
import re

import pytest

import weaver
from tests.support.estate import node_of, on

NUMBER = "Schema: {N: int}"
RUN_KEYS = """requested status dry_run fault_tolerant reload ignore_stability_threshold workspace workflow_id
    started_at finished_at order edges nodes messages"""
NODE_KEYS = """node_id logical_id physical_target primitive_kind dispatch_location status executed started_at
    finished_at rows messages"""
ROW_KEYS = """succeeded rows_read rows_inserted rows_updated rows_deleted rows_rejected error_message
    bookmark_datetime is_static_skip is_refusal"""


def begins_with(mapping, keys):
    return list(mapping)[: len(keys.split())] == keys.split()


def outcomes(report):
    return {n.logical_id.rpartition(".")[2]: (n.status, *(m.code for m in n.messages)) for n in report.nodes}


def test_each_status_is_reported_and_recorded(estate):
    estate.feed("Sack", "N varchar(10)", "('chaff')")
    estate.table("Grain.Bad", f"{NUMBER}\nDependencies: []", "select cast(N as int) as N from Feed.Sack")
    estate.table("Grain.Below", NUMBER, "select N from Grain.Bad")
    estate.table("Grain.Fixed", f"{NUMBER}\nStatic: true", "select 1 as N")
    estate.table("Grain.Twice", f"{NUMBER}\nPrimary key: N", "select 1 as N union all select 1")
    estate.table("Grain.Under", NUMBER, "select N from Grain.Twice")
    estate.build()

    def recorded(table, columns, report):
        where = f"[Workflow ID] = '{report.workflow_id}' order by [Object name]"
        return estate.query(f"select {columns} from [_].[{table}] where {where}", estate.catalogue)

    with pytest.raises(weaver.LoadError, match=r"Grain\.Bad") as stopped:
        weaver.load(concurrency=1)
    report = stopped.value.report
    assert (report.status, stopped.value.workflow_id) == ("failed", report.workflow_id)
    assert stopped.value.result == node_of(report, "Grain.Bad").rows
    assert stopped.value.result.error_message in str(stopped.value)
    assert outcomes(report) == {
        "Bad": ("failed", "primitive_failure"),
        "Below": ("blocked", "dependency_blocked"),
        "Fixed": ("pending", "run_stopped"),
        "Twice": ("pending", "run_stopped"),
        "Under": ("blocked", "dependency_blocked"),
    }
    for node in report.nodes[1:]:
        assert (node.executed, node.rows, node.started_at, node.dispatch_location) == (
            False,
            None,
            None,
            None,
        )
    results = [("Failed",), ("Blocked",), ("Pending",), ("Pending",), ("Blocked",)]
    assert recorded("Log", "[Result]", report) == recorded("LoadStatus", "[Result]", report) == results
    assert recorded("LoadStatistic", "[Object name], [Rows read]", report) == [("Bad", 0)]

    first, report = report, weaver.load(fault_tolerant=True)
    assert report.status == "partially_succeeded"
    assert outcomes(report) == outcomes(first) | {
        "Fixed": ("succeeded",),
        "Twice": ("succeeded_with_rejects", "primitive_rejects"),
        "Under": ("succeeded",),
    }
    assert (len(recorded("Log", "[Result]", first)), recorded("LoadStatus", "[Result]", first)) == (5, [])

    report = weaver.load(names="Grain.(Fixed|Twice)", fault_tolerant=True)
    assert report.status == "succeeded_with_rejects"
    assert node_of(report, "Grain.Fixed").rows.is_static_skip
    assert recorded("Log", "[Result], [Task type], [Target name]", report) == [
        ("Skipped", "load", estate.target),
        ("Rejected", "load", estate.target),
    ]
    statistics = "[Rows read], [Rows rejected], [Is static skip], [Is reload]"
    assert recorded("LoadStatistic", statistics, report) == [(0, 0, True, False), (2, 1, False, False)]

    report = estate.load(names="Grain.(Fixed|Twice)", reload=True, concurrency=1)
    assert report.status == "partially_succeeded"
    assert node_of(report, "Grain.Twice").rows.is_refusal
    assert recorded("LoadStatistic", "[Is reload]", report) == [(True,), (True,)]


@on("duckdb")
def test_the_json_report_has_weavers_keys_in_weavers_order(estate):
    estate.feed("Sack", "N int", "(1)")
    estate.table("Grain.Sack", NUMBER, "select N from Mill.Feed.Sack")
    estate.table("Flour.Fine", NUMBER, "select N from Grain.Sack")
    estate.build()
    planned = json.loads(estate.cli("load", "--json", "--dry-run", "Warehouse/Mill").stdout)
    assert estate.query("select count(*) from [_].[Log]", estate.catalogue) == [(0,)]
    report = json.loads(estate.cli("load", "--json").stdout)
    node, ids = report["nodes"][0], ["load:Warehouse/Mill/Grain.Sack", "load:Warehouse/Mill/Flour.Fine"]

    for each in (planned, report):
        assert begins_with(each, RUN_KEYS)
        assert begins_with(each["nodes"][0], NODE_KEYS)
        assert (each["status"], each["order"], each["edges"]) == ("succeeded", ids, [ids])
        assert each["nodes"][0]["dispatch_location"] == "Warehouse/Mill/[_].[Load Grain.Sack]"
        [message] = each["messages"]
        assert begins_with(message, "severity code message detail source")
        assert (message["severity"], message["code"]) == ("info", "dependency_external")
    assert (planned["requested"], planned["dry_run"], planned["workflow_id"]) == (
        ["Warehouse/Mill"],
        True,
        None,
    )
    assert (planned["nodes"][0]["status"], planned["nodes"][0]["rows"]) == ("validated", None)
    assert report["requested"] == ["Warehouse/Mill", "Warehouse/_weaver"]
    assert re.fullmatch("[0-9a-f]{32}", report["workflow_id"])
    assert begins_with(node["rows"], ROW_KEYS)
    assert (node["executed"], node["rows"]["succeeded"], node["rows"]["is_refusal"]) == (True, True, False)
    times = [report["started_at"], node["started_at"], node["finished_at"], report["finished_at"]]
    assert times == sorted(times)
    assert all(time.endswith("+00:00") for time in [*times, node["rows"]["bookmark_datetime"]])


@on("duckdb")
def test_a_table_that_a_build_left_unfinished_is_invalid(estate):
    estate.table("Grain.Sack", NUMBER, "select 1 as N")
    estate.table("Flour.Fine", NUMBER, "select N from Grain.Sack")
    estate.build()
    estate.query(
        "update [_].[Definition] set [Is certified] = 0 where [Object name] = 'Sack'", estate.catalogue
    )

    for dry_run, status in [(True, "invalid"), (False, "failed")]:
        report = weaver.load(dry_run=dry_run)
        assert (report.status, report.nodes[1].status) == (status, "blocked")
        assert outcomes(report)["Sack"] == ("invalid", "catalogue_binding_invalid")
        assert not report.nodes[0].executed


@on("duckdb")
def test_an_error_with_no_message_still_fails_the_run_and_names_its_table(estate):
    estate.table("Grain.Mute", NUMBER, "if 1 = 1 throw 50001, '', 1; select 1 as N")
    estate.build()
    with pytest.raises(weaver.LoadError, match=r"Grain\.Mute"):
        weaver.load()


@on("duckdb")
def test_statuses_reach_a_callers_program_as_plain_text(estate):
    """`repr`, YAML and pickle would all show an enum."""
    estate.table("Grain.One", NUMBER, "select 1 as N")
    estate.document("Assumption", "Grain.Holds", "", "select N from Grain.One where N = 0")
    results = [weaver.build(), weaver.load(dry_run=True), weaver.load(), weaver.test(), weaver.health()]
    assert re.findall(r"<\w+\.[A-Z_]+: ", repr(results)) == []
