"""Workflows that a command drives: the same worker, fed by an in-process queue and threads."""

import bisect
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from weaver.catalogue.database import back_off
from weaver.catalogue.definitions import read_programs
from weaver.catalogue.workflows import Workflow
from weaver.connections.base import Rows
from weaver.errors import CatalogueStateError, DatabaseError, WeaverError
from weaver.run.attempts import Outcome
from weaver.run.keeper import keeping
from weaver.run.observer import Observer
from weaver.run.plan import Node, Options
from weaver.run.queues import Message, NoQueue
from weaver.run.recovery import cancel, end_if_lapsed
from weaver.run.reporting import report_of
from weaver.run.reports import LoadRunReport
from weaver.run.runs import PROCESS, Run, Runs
from weaver.run.worker import Worker

MOST_DELIVERIES = 5
Say = Callable[[str], None]


class LocalQueue:
    """Hands out the most urgent message that the caps allow, each node's once at a time."""

    is_shared = False

    def __init__(self, run: Run) -> None:
        self._run = run
        self._waiting: list[tuple[tuple[int, int], float, Message]] = []
        self._queued: set[Message] = set()
        self._busy: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._deliveries: Counter[Message] = Counter()
        self.fault: BaseException | None = None

    def send(self, message: Message, delay: float = 0) -> None:
        with self._changed:
            if message not in self._queued:
                self._queued.add(message)
                bisect.insort(
                    self._waiting, (self._run.plan.priority[message.node], time.monotonic() + delay, message)
                )
                self._changed.notify()

    def _take(self) -> Message | None:
        with self._changed:
            while not self.fault and (self._waiting or self._busy.total()):
                now = time.monotonic()
                for place, (_, due, message) in enumerate(self._waiting):
                    target = self._run.plan.nodes[message.node].target
                    if due <= now and self._busy[target] < self._run.options.warehouse_concurrency:
                        del self._waiting[place]
                        self._queued.remove(message)
                        self._busy[target] += 1
                        return message
                self._changed.wait(0.1)
            self._changed.notify_all()
            return None

    def serve(self, worker: Worker, done: threading.Semaphore) -> None:
        while message := self._take():
            try:
                worker.handle(message)
            except BaseException as error:
                self._deliveries[message] += 1
                if (
                    isinstance(error, DatabaseError)
                    and error.passing
                    and self._deliveries[message] < MOST_DELIVERIES
                ):
                    self.send(message, back_off(self._deliveries[message], first=1, longest=15))
                else:
                    self.fault = error
            with self._changed:
                self._busy[self._run.plan.nodes[message.node].target] -= 1
        done.release()


@contextmanager
def turn(runs: Runs, kind: str, options: Options, say: Say) -> Iterator[Workflow]:
    """Enter the gate, wait for conflicting workflows to end, and keep a heartbeat while the caller works."""
    worker, workflows, lease = Worker(runs, NoQueue()), runs.workflows, runs.timing.lease
    workflow, _ = runs.start(kind, options, owner=PROCESS)
    with keeping(lambda: workflows.record(workflows.event(workflow, "heartbeat", lasting=lease)), lease):
        try:
            _wait(worker, workflow, say)
            yield workflow
        except BaseException as error:
            with suppress(WeaverError):  # otherwise the next command finds it lapsed
                reason = str(error) if isinstance(error, WeaverError) else "The command was interrupted."
                cancel(worker, workflow, reason, "abandoned")
            raise


def _wait(worker: Worker, workflow: Workflow, say: Say) -> None:
    runs, pause, told = worker.runs, 0.05, None
    while not any(event.kind in ("started", "ended") for event in runs.workflows.events_of(workflow, [])[0]):
        blockers = runs.blockers(workflow, runs.workflows.live())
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
def alone(runs: Runs, kind: str, say: Say) -> Iterator[tuple[Workflow, Callable[[], None]]]:
    """Have the estate to oneself. The function yielded raises if that may no longer be so."""
    with turn(runs, kind, Options(), say) as workflow:
        checked = float("-inf")

        def check() -> None:
            nonlocal checked
            if time.time() - checked > 1:  # the wall clock, which goes on while a laptop sleeps
                if any(event.kind == "ended" for event in runs.workflows.events_of(workflow, [])[0]):
                    raise CatalogueStateError(
                        f"This {kind} was cancelled, or lost its heartbeat. Run it again."
                    )
                checked = time.time()

        check()
        with suppress(DatabaseError):  # a target that is gone for good must not stop every Build
            Worker(runs, NoQueue()).settle_owed(runs.read(workflow)[0])
        yield workflow, check
        runs.end(workflow, "succeeded")


def drive(runs: Runs, options: Options, observer: Observer) -> LoadRunReport:
    """Do a whole run in this process."""
    diagnostics: dict[str, Rows] = {}

    def listen(node: Node, outcome: Outcome | None) -> None:
        if outcome and outcome.diagnostics:
            diagnostics[node.id] = outcome.diagnostics
        observer.node(node, outcome)

    with ExitStack() as stack:
        with observer.step("Build run graph"):
            workflow = stack.enter_context(
                turn(runs, "load" if options.load else "test", options, observer.say)
            )
            run, state = runs.read(workflow)
            observer.planned(runs.catalogue.name, options, run.plan)
        queue = LocalQueue(run)
        worker = Worker(runs, queue, listen)
        worker.programs = read_programs(runs.catalogue, [node.object for node in run.plan.nodes.values()])
        with observer.step("Execute"):
            while not state.run("ended"):  # more than once only if a node failed to settle
                worker.advance(workflow)
                _serve(run, queue, worker, observer.say)
                run, state = runs.read(workflow)
                time.sleep(0 if state.run("ended") else 0.2)
        return report_of(run, state, diagnostics=diagnostics)


def _serve(run: Run, queue: LocalQueue, worker: Worker, say: Say) -> None:
    targets = Counter(node.target for node in run.plan.nodes.values())
    slots = sum(min(nodes, run.options.warehouse_concurrency) for nodes in targets.values())
    threads, done = min(slots, run.options.concurrency or slots), threading.Semaphore(0)
    for _ in range(threads):
        threading.Thread(target=queue.serve, args=(worker, done), daemon=True).start()
    interrupted = False
    while threads:
        try:
            threads -= done.acquire(timeout=0.5)
        except KeyboardInterrupt:
            if interrupted:
                queue.fault = KeyboardInterrupt()
                worker.stop_attempts()
                continue
            interrupted = True
            say("Cancelling: running loads will finish. Press Ctrl-C again to stop them too")
            workflows = worker.runs.workflows
            workflows.record(
                workflows.event(run.workflow, "cancelled", message="It was cancelled with Ctrl-C.")
            )
    if queue.fault:
        raise queue.fault
