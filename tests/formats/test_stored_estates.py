"""What each format stored must open, whole, in every later release."""

import pytest

import weaver
from tests.formats.stored import BOOKMARKS, finish_the_stored_run, open_stored, rows
from weaver.catalogue.migrations import latest_format
from weaver.operations import runs
from weaver.run.runs import Runs


@pytest.fixture(params=range(1, latest_format() + 1))
def scope(request, tmp_path, monkeypatch):
    return open_stored(request.param, tmp_path, monkeypatch)


def test_the_stored_message_finishes_its_run_with_the_stored_receipt_and_programs(scope):
    report = finish_the_stored_run(scope)
    assert (report.status, report.test.status) == ("succeeded", "passed")
    sack = report.by_node["load:Warehouse/Mill/Grain.Sack"].rows
    assert (sack.rows_read, sack.rows_inserted, sack.rows_updated, sack.rows_deleted) == (2, 1, 1, 1)
    assert rows(scope, "select No, Crop from Grain.Sack order by No") == [
        (1, "Spelt"),
        (3, "Rye"),
        (4, "Oats"),
    ]
    assert rows(scope, "select No from Grain.History order by No") == [(1,), (1,), (2,), (3,), (4,)]
    assert rows(scope, "select count(distinct [Sack key]) from Core.Sack") == [(4,)]
    with scope.installed() as catalogue:
        assert [each.status for each in runs.recent(Runs(catalogue))][:2] == ["succeeded", "succeeded"]


def test_a_build_of_the_same_project_keeps_every_bookmark_and_loads_go_on_from_them(scope):
    finish_the_stored_run(scope)
    bookmarks = rows(scope, BOOKMARKS)
    assert weaver.build().succeeded
    assert rows(scope, BOOKMARKS) == bookmarks
    assert weaver.load().by_node["load:Warehouse/Mill/Grain.Sack"].rows.rows_read == 0
    assert rows(scope, "select count(*) from Grain.History") == [(5,)]


def test_every_stored_program_runs_and_every_stored_run_is_reported_with_no_build(scope):
    finish_the_stored_run(scope)
    assert weaver.load(reload=True).status == "succeeded"
    assert weaver.test().status == "passed"
    assert [each for each in weaver.health().findings if not each.object_id.endswith("Grain.Kept")] == []
    assert rows(scope, "select count(*) from Core.Sack") == [(3,)]
    with scope.installed() as catalogue:
        every = Runs(catalogue)
        shown = [runs.show(every, runs.find(every, each.workflow_id)) for each in runs.recent(every)]
    assert [each.status for each in shown][1:4] == ["succeeded"] * 3


def test_a_stored_auto_table_goes_on_from_its_position_and_feed(tmp_path, monkeypatch):
    scope = open_stored(4, tmp_path, monkeypatch)
    assert finish_the_stored_run(scope).by_node["load:Warehouse/Mill/Grain.Tally"].refresh == "changes"
    assert rows(scope, "select Crop from Grain.Tally order by Crop") == [("Oats",), ("Rye",), ("Spelt",)]


def test_a_stored_history_quarantine_and_audit_go_on(tmp_path, monkeypatch):
    scope = open_stored(5, tmp_path, monkeypatch)
    node = finish_the_stored_run(scope).by_node["load:Warehouse/Mill/Grain.Kept"]
    assert [(each.otherwise, each.failures) for each in node.checks] == [
        ("quarantine", 1),
        ("warn", 1),
        ("audit", 0),
    ]
    assert rows(scope, "select Crop, [Ended by] from Grain.Kept_History order by No, Version") == [
        ("Wheat", "changed"),
        ("Spelt", None),
        ("Barley", "deleted"),
        ("Oats", None),
    ]
    assert rows(scope, "select Crop from Grain.Kept_Quarantine") == [("Rye",)]


def test_a_stored_cursor_ledger_and_seed_go_on(tmp_path, monkeypatch):
    scope = open_stored(6, tmp_path, monkeypatch)
    finish_the_stored_run(scope)
    assert rows(scope, "select No from Grain.Numbered order by No") == [(1,), (2,), (3,), (4,)]
    assert rows(scope, "select Cart, [Load] from Core.Cart order by Cart") == [(1, "later"), (2, "new")]
    assert rows(scope, "select Code from Core.Crop") == [("01",)]
    assert weaver.load(range_from=1, range_to=3).nodes[0].rows.rows_read == 2
