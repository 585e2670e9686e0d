"""The estates that each format stored. A fixture is never made again.

`version-N.zip` holds a project, its DuckDB Warehouses and one queue message. A first run loaded three sacks.
Then the source changed, the Function App began a second run, and its worker died after `Grain.Sack`
committed but before the catalogue heard of it. Later formats add a remote Source, a loop and a Test.
"""

import zipfile
from pathlib import Path

from weaver.engines.scripts import run_script
from weaver.operations import runs
from weaver.operations.scope import find_scope
from weaver.run.queues import Message
from weaver.run.runs import Runs
from weaver.run.worker import Worker

BOOKMARKS = "select [Object name], [Bookmark datetime] from [_].[Bookmark] order by [Schema name], 1"


class ListQueue(list):
    is_shared = True

    def send(self, message, delay=0):
        self.append(message)


def open_stored(format, folder, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name(f"version-{format}.zip")) as stored:
        stored.extractall(folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("WEAVER_PEPPER", "version one")
    monkeypatch.setenv("WEAVER_SOURCE_FARM", "duckdb:.farm/Farm.duckdb")
    monkeypatch.setenv("WEAVER_SOURCE_DROP", "_ignore")
    return find_scope()


def rows(scope, sql, warehouse="Mill"):
    return run_script(scope.server, warehouse, sql).rows


def finish_the_stored_run(scope):
    queue = ListQueue([Message.from_json(Path("message.json").read_text())])
    id = queue[0].workflow
    with scope.installed() as catalogue:
        worker = Worker(Runs(catalogue), queue)
        while queue:
            worker.handle(queue.pop(0))
        return runs.show(worker.runs, runs.find(worker.runs, id))
