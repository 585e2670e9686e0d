"""`weaver runs` on the catalogue itself. A Function App answers the same four calls over HTTP."""

from weaver.operations import runs
from weaver.operations.diagnosis import Rejects, rejected_rows
from weaver.operations.load import run_here
from weaver.operations.scope import Scope
from weaver.run.queues import NoQueue
from weaver.run.reports import LoadRunReport
from weaver.run.runs import Runs
from weaver.run.worker import Worker


class Steering:
    """With no ID, a call is about the latest run."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def recent(self, most: int) -> list[runs.RunSummary]:
        with self._scope.installed() as catalogue:
            return runs.recent(Runs(catalogue), most)

    def show(self, id: str | None) -> tuple[LoadRunReport, list[Rejects]]:
        with self._scope.installed() as catalogue:
            known = Runs(catalogue)
            report = runs.show(known, runs.find(known, id))
            return report, rejected_rows(catalogue, report)

    def resume(self, id: str | None) -> LoadRunReport:
        with self._scope.installed() as catalogue:
            worker = Worker(Runs(catalogue), NoQueue())
            return run_here(self._scope, catalogue, runs.left_to_do(worker, runs.find(worker.runs, id)))

    def cancel(self, id: str) -> LoadRunReport:
        with self._scope.installed() as catalogue:
            worker = Worker(Runs(catalogue), NoQueue())
            return runs.cancel(worker, runs.find(worker.runs, id))
