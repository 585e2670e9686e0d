"""What format version 1 stored must open, whole, in every later release.

`version-1.zip` is never made again. It holds a project, its DuckDB Warehouses and one queue message. A first
run loaded three sacks. Then the source changed, the Function App began a second run, and its worker died
after `Grain.Sack` committed but before the catalogue heard of it.
"""

import json
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import weaver
from weaver.engines.scripts import run_script
from weaver.operations import runs
from weaver.operations.scope import find_scope
from weaver.run.queues import Message
from weaver.run.runs import Runs
from weaver.run.worker import Worker


class ListQueue(list):
    is_shared = True

    def send(self, message, delay=0):
        self.append(message)


@pytest.fixture
def scope(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name("version-1.zip")) as stored:
        stored.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WEAVER_PEPPER", "version one")
    return find_scope()


def rows(scope, sql):
    return run_script(scope.server, "Mill", sql).rows


def finish_the_stored_run(scope):
    queue = ListQueue([Message.from_json(Path("message.json").read_text())])
    id = queue[0].workflow
    with scope.installed() as catalogue:
        worker = Worker(Runs(catalogue), queue)
        while queue:
            worker.handle(queue.pop(0))
        return runs.show(worker.runs, runs.find(worker.runs, id))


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
        assert [each.status for each in runs.recent(Runs(catalogue))] == ["succeeded", "succeeded"]


def test_a_build_of_the_same_project_keeps_every_bookmark_and_loads_go_on_from_them(scope):
    finish_the_stored_run(scope)
    bookmarks = "select [Object name], [Bookmark datetime] from [_].[Bookmark] order by [Schema name], 1"
    before = rows(scope, bookmarks)
    assert all(moment > datetime(2026, 1, 1) for _, moment in before)
    assert weaver.build().succeeded
    assert rows(scope, bookmarks) == before

    later = max(moment for _, moment in before) + timedelta(seconds=1)
    run_script(scope.server, "Mill", f"insert into Feed.Sack values (5, 'Rye', '{later.isoformat()}')")
    sack = weaver.load().by_node["load:Warehouse/Mill/Grain.Sack"].rows
    assert (sack.rows_read, sack.rows_inserted) == (1, 1)


def test_a_message_is_still_written_as_it_was_stored(scope):
    stored = Path("message.json").read_text()
    assert json.loads(Message.from_json(stored).to_json()) == json.loads(stored)
