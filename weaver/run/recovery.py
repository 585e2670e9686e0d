"""Cancelling runs, and reviving or ending those that have stalled.

Each live run of the Function App has one delayed message that watches over it, and is sent again after each
look. So an app with no run sends the database nothing. A rare sweep finds a run whose watch was lost.
"""

import logging
from collections import deque

from weaver.basics.states import EventKind, RunStatus
from weaver.catalogue.workflows import Workflow
from weaver.errors import CatalogueStateError, WeaverError
from weaver.run.log import log
from weaver.run.queues import Message, Queue
from weaver.run.runs import Timing
from weaver.run.worker import Worker

MOST_MISSES = 6  # looks in a row that find no run. Each waits twice as long as the last
# A run is abandoned when it has been revived this often, over this many leases, and nothing has come of it.
# A watch needs more: it came through the queue, so workers that were away may have only just returned.
SWEEP_REVIVALS, WATCH_REVIVALS, LEASES_REVIVED = 3, 30, 20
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


def begin_watch(worker: Worker, id: str) -> None:
    worker.queue.send(Message(id, "", watch=1), worker.runs.timing.watch)


def watch(worker: Worker, message: Message) -> bool:
    """Look after one run, and arrange the next look. True once the run has ended."""
    runs = worker.runs
    try:
        if workflow := runs.workflows.find(message.workflow):
            if runs.run_events(workflow).run(EventKind.ENDED):
                return True
            _tend(worker, workflow, WATCH_REVIVALS)
    except WeaverError as error:
        watch_later(worker.queue, runs.timing, message, error)
        return False
    if workflow:
        begin_watch(worker, workflow.id)
    else:  # it is still being recorded, or never was
        watch_later(worker.queue, runs.timing, message)
    return False


def watch_later(queue: Queue, timing: Timing, message: Message, error: WeaverError | None = None) -> None:
    """After a look that came to nothing. A watch gives up on a missing run, but outlasts any outage."""
    if error:
        log("sweep_failed", logging.ERROR, workflow=message.workflow, reason=str(error))
    is_missing = not error or isinstance(error, CatalogueStateError)
    if message.watch < MOST_MISSES or not is_missing:
        look = min(message.watch + 1, MOST_MISSES)
        queue.send(message._replace(watch=look), timing.watch * 2 ** (look - 1))


def sweep(worker: Worker) -> None:
    """Look after every live workflow."""
    for workflow in worker.runs.workflows.live():
        try:
            if _tend(worker, workflow, SWEEP_REVIVALS):  # its watch may be among what was lost
                begin_watch(worker, workflow.id)
        except WeaverError as error:  # one workflow that fails must not hold up those after it
            log("sweep_failed", logging.ERROR, workflow=workflow.id, reason=str(error))


def _tend(worker: Worker, workflow: Workflow, most_revivals: int) -> bool:
    """Start, revive or end a workflow. True if it is the app's, and was standing still for no good reason."""
    runs = worker.runs
    if workflow.owner:
        if end_if_lapsed(worker, workflow):
            log("run_abandoned", workflow=workflow.id)
        return False
    own = runs.run_events(workflow)
    if stop := own.run(EventKind.CANCELLED, EventKind.ABANDONED):
        cancel(worker, workflow, stop.message or "", stop.kind)
        return False
    if own.run(EventKind.STARTED):
        return _revive(worker, workflow, most_revivals)
    if blocker := next(runs.blockers(workflow, runs.workflows.live()), None):
        if blocker.owner:  # nothing else watches a command
            _tend(worker, blocker, most_revivals)
        return False
    runs.begin(workflow)
    worker.advance(workflow)
    return True


def _revive(worker: Worker, workflow: Workflow, most_revivals: int) -> bool:
    lease = worker.runs.timing.lease
    with worker.journal(workflow.id).look() as frontier:
        now, active = frontier.state.now, frontier.state.last_activity() or workflow.created
        revivals = [each.at for each in frontier.state.all(None, EventKind.REVIVED) if each.at > active]
    if len(revivals) >= most_revivals and now - revivals[0] > LEASES_REVIVED * lease:
        cancel(worker, workflow, _NO_WORKER, EventKind.ABANDONED)
        return False
    if is_stalled := now - active > lease:
        worker.runs.record(workflow, EventKind.REVIVED)
        log("run_revived", workflow=workflow.id)
    worker.advance(workflow)  # a free slot may have lost its message or its worker
    return is_stalled
