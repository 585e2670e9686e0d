"""Workflows that a command drives: waiting their turn, and a whole run in this process."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy

from weaver.basics.states import EventKind, RunStatus, WorkflowKind
from weaver.catalogue.batches import BatchedWorkflows
from weaver.catalogue.workflows import Workflow
from weaver.engines.session import Rows
from weaver.errors import CatalogueStateError, WeaverError
from weaver.run.attempts import Outcome
from weaver.run.in_doubt import InDoubtLoads
from weaver.run.keeper import keeping
from weaver.run.local_queue import LocalQueue
from weaver.run.observer import Observer
from weaver.run.plan import Node, Options
from weaver.run.queues import NoQueue
from weaver.run.recovery import cancel, end_if_lapsed
from weaver.run.reports import LoadRunReport
from weaver.run.runs import PROCESS, Run, Runs
from weaver.run.summary import report_of
from weaver.run.worker import Worker

Say = Callable[[str], None]


@contextmanager
def turn(runs: Runs, kind: WorkflowKind, options: Options, say: Say) -> Iterator[Workflow]:
    """Record a workflow, wait for conflicting ones to end, and send heartbeats while the caller works."""
    worker, lease = Worker(runs, NoQueue()), runs.timing.lease
    for earlier in runs.workflows.live():  # first, so that this plan sees all that dead commands committed
        end_if_lapsed(worker, earlier)
    workflow, _ = runs.start(kind, options, owner=PROCESS)
    with keeping(lambda: runs.record(workflow, EventKind.HEARTBEAT, lasting=lease), lease):
        try:
            _wait(worker, workflow, say)
            yield workflow
        except BaseException as error:
            with suppress(WeaverError):  # if this fails, the next command ends the workflow
                reason = str(error) if isinstance(error, WeaverError) else "The command was interrupted."
                cancel(worker, workflow, reason, EventKind.ABANDONED)
            raise


def _wait(worker: Worker, workflow: Workflow, say: Say) -> None:
    runs, pause, told = worker.runs, 0.05, None
    while not runs.run_events(workflow).run(EventKind.STARTED, EventKind.ENDED):
        blockers = list(runs.blockers(workflow, runs.workflows.live()))
        if not blockers:
            runs.begin(workflow)
            continue
        waiting_for = [each for each in blockers if not end_if_lapsed(worker, each)]
        if waiting_for and waiting_for[0].id != told:
            told = waiting_for[0].id
            say(f"Waiting for the {waiting_for[0].kind} {told}, which touches the same tables")
        runs.catalogue.server.rest(pause)
        pause = min(pause * 1.5, 2)


@contextmanager
def exclusive(runs: Runs, kind: WorkflowKind, say: Say) -> Iterator[tuple[Workflow, Callable[[], None]]]:
    """Wait until no other run or Build is active, and block new ones.

    The function that it yields raises an error if this workflow has since been ended by another process.
    """
    with turn(runs, kind, Options(), say) as workflow:
        checked = float("-inf")

        def check() -> None:
            nonlocal checked
            if time.time() - checked <= 1:  # the wall clock, which goes on while a laptop sleeps
                return
            if runs.run_events(workflow).run(EventKind.ENDED):
                raise CatalogueStateError(f"This {kind} was cancelled, or lost its heartbeat. Run it again.")
            checked = time.time()

        check()
        InDoubtLoads(runs, runs.read(workflow)[0]).resolve_all()
        yield workflow, check
        runs.end(workflow, RunStatus.SUCCEEDED)


def drive(runs: Runs, options: Options, observer: Observer) -> LoadRunReport:
    """Do a whole run in this process."""
    diagnostics: dict[str, Rows] = {}

    def listen(node: Node, outcome: Outcome | None) -> None:
        if outcome and outcome.diagnostics:
            diagnostics[node.id] = outcome.diagnostics
        observer.node(node, outcome)

    with ExitStack() as stack:
        with observer.step("Build run graph"):
            workflow = stack.enter_context(turn(runs, options.kind, options, observer.say))
            run, state = runs.read(workflow)
            observer.planned(runs.catalogue.name, options, run.plan)
        runs, queue = copy(runs), LocalQueue(run)
        runs.workflows = batches = BatchedWorkflows(runs.catalogue, workflow)
        stack.callback(batches.sync, now=True)
        worker = Worker(runs, queue, listen)
        with observer.step("Execute"):
            while not state.run(EventKind.ENDED):  # more than once only if a node failed to settle
                worker.advance(workflow)
                _serve(run, queue, worker, batches, observer.say)
                run, state = runs.read(workflow)
                time.sleep(0 if state.run(EventKind.ENDED) else 0.2)
        return report_of(run, state, diagnostics=diagnostics)


def _serve(run: Run, queue: LocalQueue, worker: Worker, batches: BatchedWorkflows, say: Say) -> None:
    """One Ctrl-C cancels the run, a second stops its running loads, and a third stops waiting for them."""
    with _interrupts() as presses:
        threads, cancelled = queue.start(worker), False
        while threads := [thread for thread in threads if thread.is_alive()]:
            threads[0].join(0.1)
            batches.sync()
            if presses and not cancelled:
                cancelled = True
                say("Cancelling: running loads will finish. Press Ctrl-C again to stop them too")
                worker.runs.record(run.workflow, EventKind.CANCELLED, message="It was cancelled with Ctrl-C.")
            if len(presses) > 1:
                queue.fault = KeyboardInterrupt()
                worker.attempts.stop()  # repeated, since a cancel between two statements stops nothing
            if len(presses) > 2:
                break
    if queue.fault:
        raise queue.fault


@contextmanager
def _interrupts() -> Iterator[list[int]]:
    """Collect Ctrl-Cs, so that none lands in the middle of a write. A caller's own handler stays."""
    presses: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield presses
        return
    signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
    try:
        yield presses
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
