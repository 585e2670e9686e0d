"""Cancelling runs, and reviving or ending those that have stalled."""

import logging
from collections import deque

from weaver.basics.states import EventKind, RunStatus
from weaver.catalogue.workflows import Workflow
from weaver.errors import WeaverError
from weaver.run.log import log
from weaver.run.queues import Message
from weaver.run.state import LEASES, State
from weaver.run.worker import Worker

MOST_REVIVALS = 30
_NO_WORKER = "No worker took its messages. Check that the queue function is enabled: run weaver doctor."


class _DirectQueue:
    """Takes each node's message once, and drops delayed ones, so that draining it always ends."""

    is_shared = False

    def __init__(self) -> None:
        self.waiting: deque[Message] = deque()
        self._taken: set[Message] = set()

    def send(self, message: Message, delay: float = 0) -> None:
        if not delay and message not in self._taken:
            self._taken.add(message)
            self.waiting.append(message)


def cancel(worker: Worker, workflow: Workflow, reason: str, kind: EventKind = EventKind.CANCELLED) -> None:
    """Running loads finish. Nothing else starts."""
    runs = worker.runs
    state = runs.run_events(workflow)
    if state.run(EventKind.ENDED):
        return
    if not state.run(kind):
        runs.record(workflow, kind, message=reason)
    worker.end(workflow, RunStatus.CANCELLED, unless_started=workflow.kind.is_run)
    _settle_remaining(worker, workflow)


def _settle_remaining(worker: Worker, workflow: Workflow) -> None:
    """Settle a stopped run's remaining nodes in this process, since its own queue may be out of reach."""
    queue = _DirectQueue()
    here = Worker(worker.runs, queue)
    here.advance(workflow)
    while queue.waiting:
        here.handle(queue.waiting.popleft())
    if worker.queue.is_shared:
        worker.wake_waiting()


def end_if_lapsed(worker: Worker, workflow: Workflow) -> bool:
    """End a workflow whose command has died, and say whether it has ended. Receipts tell what it loaded."""
    runs = worker.runs
    if not workflow.owner or not runs.has_lapsed(workflow, runs.read(workflow)[1]):
        return False
    cancel(worker, workflow, "The command that ran it stopped before it was done.", EventKind.ABANDONED)
    return bool(runs.run_events(workflow).run(EventKind.ENDED))


def sweep(worker: Worker) -> None:
    """Revive or end each live workflow whose messages were lost, or whose worker or command died."""
    for workflow in worker.runs.workflows.live():
        try:
            if not workflow.owner:
                _revive(worker, workflow)
            elif end_if_lapsed(worker, workflow):
                log("run_abandoned", workflow=workflow.id)
        except WeaverError as error:  # one workflow that fails must not hold up those after it
            log("sweep_failed", logging.ERROR, workflow=workflow.id, reason=str(error))
    worker.wake_waiting()


def _revive(worker: Worker, workflow: Workflow) -> None:
    runs = worker.runs
    _, state = runs.read(workflow)
    if stop := state.run(EventKind.CANCELLED, EventKind.ABANDONED):
        return cancel(worker, workflow, stop.message or "", stop.kind)
    if not state.run(EventKind.STARTED):
        return None
    active = state.last_activity() or workflow.created
    # While the run makes progress, a ready node's message is probably still queued, so none is added.
    stalled = state.now - active > runs.timing.lease
    if stalled:
        if sum(event.at > active for event in state.all(None, EventKind.REVIVED)) >= MOST_REVIVALS:
            return cancel(worker, workflow, _NO_WORKER, EventKind.ABANDONED)
        runs.record(workflow, EventKind.REVIVED)
        log("run_revived", workflow=workflow.id)
    return worker.advance(workflow, send=lambda id: stalled or _lost_its_worker(state, id))


def _lost_its_worker(state: State, node: str) -> bool:
    """For a node that is due: its last hold was a lease, which has therefore expired."""
    hold = state.last_hold(node)
    return hold is not None and hold.kind in LEASES
