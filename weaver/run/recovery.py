"""Cancelling runs, and reviving or ending those that have stalled."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from weaver.basics.states import EventKind, RunStatus
from weaver.catalogue.workflows import Workflow
from weaver.errors import WeaverError
from weaver.run.log import log
from weaver.run.queues import Message
from weaver.run.state import LEASES, State
from weaver.run.worker import Worker

MOST_REVIVALS = 30


class _DirectQueue:
    """A queue that takes one message for each node, and none that would have to wait."""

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
        runs.workflows.record(runs.workflows.event(workflow, kind, message=reason))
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
    """Move every live workflow on, wherever its messages were lost or its workers died."""
    for workflow in worker.runs.workflows.live():
        with _logging_failure(workflow):
            if not workflow.owner:
                _revive(worker, workflow)
            elif end_if_lapsed(worker, workflow):
                log("run_abandoned", workflow=workflow.id)
    worker.wake_waiting()


@contextmanager
def _logging_failure(workflow: Workflow) -> Iterator[None]:
    """One workflow that cannot be moved on must not hold up those after it."""
    try:
        yield
    except WeaverError as error:
        log("sweep_failed", logging.ERROR, workflow=workflow.id, reason=str(error))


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
            reason = (
                "No worker took its messages. Check that the queue function is enabled: run weaver doctor."
            )
            return cancel(worker, workflow, reason, EventKind.ABANDONED)
        runs.workflows.record(runs.workflows.event(workflow, EventKind.REVIVED))
        log("run_revived", workflow=workflow.id)
    return worker.advance(workflow, send=lambda id: stalled or _has_died(state, id))


def _has_died(state: State, node: str) -> bool:
    return any(event.kind in LEASES for event in state.holds(node)[-1:])
