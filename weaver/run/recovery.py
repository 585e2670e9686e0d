"""Cancelling runs, and reviving or ending those that have stalled."""

from weaver.catalogue.workflows import Workflow
from weaver.run.log import log
from weaver.run.queues import Message, NoQueue
from weaver.run.runs import RUNS
from weaver.run.state import State
from weaver.run.worker import Worker

MOST_REVIVALS = 30


def cancel(worker: Worker, workflow: Workflow, reason: str, kind: str = "cancelled") -> None:
    """Running loads finish. Nothing else starts."""
    runs = worker.runs
    state = runs.read(workflow)[1]
    if state.run("ended"):
        return
    if not state.run(kind):
        runs.workflows.record(runs.workflows.event(workflow, kind, message=reason))
    worker.end(workflow, "cancelled", unless_started=workflow.kind in RUNS)
    _wind_up(worker, workflow)


def _wind_up(worker: Worker, workflow: Workflow) -> None:
    """Settle what a stopped run has left, here and now: its own queue may be out of reach."""
    here, settled = Worker(worker.runs, NoQueue()), -1
    while True:
        here.advance(workflow)
        run, state = worker.runs.read(workflow)
        before, settled = settled, sum(bool(state.outcome(id)) for id in run.plan.nodes)
        if state.run("ended") or settled == before:
            break
        for id in filter(state.is_ready, run.plan.nodes):
            here.handle(Message(workflow.id, id))
    if worker.queue.is_shared:
        worker.wake_waiting()


def end_if_lapsed(worker: Worker, workflow: Workflow) -> bool:
    """End a workflow whose command is gone. Its committed loads are found by their receipts."""
    lapsed = worker.runs.has_lapsed(workflow, worker.runs.read(workflow)[1])
    if lapsed:
        cancel(worker, workflow, "The command that ran it stopped before it was done.", "abandoned")
    return lapsed


def sweep(worker: Worker) -> None:
    """Move every live workflow on, wherever its messages were lost or its workers died."""
    for workflow in worker.runs.workflows.live():
        if not workflow.owner:
            _revive(worker, workflow)
        elif end_if_lapsed(worker, workflow):
            log("run_abandoned", workflow=workflow.id)
    worker.wake_waiting()


def _revive(worker: Worker, workflow: Workflow) -> None:
    runs = worker.runs
    _, state = runs.read(workflow)
    if stop := state.run("cancelled", "abandoned"):
        return cancel(worker, workflow, stop.message or "", stop.kind)
    if not state.run("started"):
        return None
    active = state.last_activity() or workflow.created
    # While anything moves, a ready node's message is probably waiting its turn, and a copy would pile up.
    stalled = state.now - active > runs.timing.lease
    if stalled:
        if sum(event.at > active for event in state.all(None, "revived")) >= MOST_REVIVALS:
            reason = (
                "No worker took its messages. Check that the queue function is enabled: run weaver doctor."
            )
            return cancel(worker, workflow, reason, "abandoned")
        runs.workflows.record(runs.workflows.event(workflow, "revived"))
        log("run_revived", workflow=workflow.id)
    return worker.advance(workflow, send=lambda id: stalled or _has_died(state, id))


def _has_died(state: State, node: str) -> bool:
    return any(event.kind in ("claimed", "renewed") for event in state.holds(node)[-1:])
