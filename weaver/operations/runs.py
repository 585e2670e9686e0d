"""`weaver runs`: list, show, resume and cancel runs. The Function App's routes call these too."""

from dataclasses import dataclass

from weaver.basics.graphs import reach
from weaver.basics.report import Report
from weaver.basics.states import EventKind, RunStatus
from weaver.basics.text import iso
from weaver.catalogue.definitions import Estate
from weaver.catalogue.workflows import Workflow
from weaver.errors import CommandError
from weaver.operations.load import run_here
from weaver.operations.scope import Scope
from weaver.run import recovery
from weaver.run.plan import Options
from weaver.run.queues import WORKFLOW_ID, NoQueue
from weaver.run.rejected import Rejects, rejected_rows
from weaver.run.reports import LoadRunReport
from weaver.run.runs import Runs
from weaver.run.summary import report_of
from weaver.run.worker import Worker

MOST_LISTED = 500


class UnknownRun(CommandError):
    """No run has this ID."""


class RunIsLive(CommandError):
    """The run has not ended."""


@dataclass(frozen=True)
class RunSummary(Report):
    workflow_id: str
    kind: str
    status: str
    schedule: str | None
    started_by: str
    started_at: str | None
    finished_at: str | None


def recent(runs: Runs, most: int = 20) -> list[RunSummary]:
    """The newest first."""
    summaries = []
    for workflow, events in runs.workflows.recent_runs(most):
        ended = next((event for event in events if event.kind == EventKind.ENDED), None)
        live = RunStatus.RUNNING if events else RunStatus.WAITING
        status = (ended.result or "") if ended else live
        driver = "command" if workflow.owner else "app"
        times = iso(workflow.created), iso(ended and ended.at)
        summaries.append(RunSummary(workflow.id, workflow.kind, status, workflow.schedule, driver, *times))
    return summaries


def find(runs: Runs, id: str | None) -> Workflow:
    """With no ID, the latest run."""
    id = id or next((each.workflow_id for each in recent(runs, 1)), "")
    workflow = runs.workflows.find(id) if WORKFLOW_ID.fullmatch(id) else None
    if not workflow or not workflow.kind.is_run:
        raise UnknownRun("There is no such run. weaver runs list shows their IDs.")
    return workflow


def show(runs: Runs, workflow: Workflow) -> LoadRunReport:
    return report_of(*runs.read(workflow))


def cancel(worker: Worker, workflow: Workflow) -> LoadRunReport:
    if not recovery.end_if_lapsed(worker, workflow):
        recovery.cancel(worker, workflow, "It was cancelled on request.")
    return show(worker.runs, workflow)


def left_to_do(worker: Worker, workflow: Workflow) -> Options:
    """The options for a new run of what did not succeed."""
    recovery.end_if_lapsed(worker, workflow)
    run, state = worker.runs.read(workflow)
    if not state.run(EventKind.ENDED):
        raise RunIsLive(f"The run {workflow.id} is still going. Wait for it, or cancel it first.")
    if not run.plan.nodes:  # it ended before it was planned
        return run.options
    # Rows that were refused are corrected at their source, so they have to come through each table above.
    plan = run.plan
    refused = [id for id in plan.nodes if (outcome := state.outcome(id)) and outcome.details.get("refusal")]
    above = reach(refused, lambda id: plan.nodes[id].parents)
    again = set(reach(above, lambda id: plan.dependents[id]))
    if again and not run.options.reload:  # an append-only table with no window would take its rows twice
        installed = Estate(worker.runs.catalogue).objects
        appends = {id for id, facts in installed.items() if facts.load and not facts.strategy.can_reread}
        again = {id for id in again if plan.nodes[id].object not in appends}
    left = [str(node.object) for node in plan.order if node.id in again or not state.succeeded(node.id)]
    return run.options.model_copy(update={"only": left, "stale": False, "as_of": None})


class LocalRuns:
    """`weaver runs` over this machine's own connection. With no ID, a call is about the latest run."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def recent(self, most: int) -> list[RunSummary]:
        with self._scope.installed() as catalogue:
            return recent(Runs(catalogue), most)

    def show(self, id: str | None) -> tuple[LoadRunReport, list[Rejects]]:
        with self._scope.installed() as catalogue:
            runs = Runs(catalogue)
            report = show(runs, find(runs, id))
            return report, rejected_rows(catalogue, report)

    def resume(self, id: str | None) -> LoadRunReport:
        with self._scope.installed() as catalogue:
            worker = Worker(Runs(catalogue), NoQueue())
            return run_here(self._scope, catalogue, left_to_do(worker, find(worker.runs, id)))

    def cancel(self, id: str) -> LoadRunReport:
        with self._scope.installed() as catalogue:
            worker = Worker(Runs(catalogue), NoQueue())
            return cancel(worker, find(worker.runs, id))
