"""The run protocol. One worker serves the Function App's queue and the command line's.

A message names a node. The worker

1. asks `State.decide` what the events so far call for;
2. claims the node with a lease, if the run's caps leave room. That only saves duplicate work;
3. loads it, or gives it up: either way one receipt is committed in the target;
4. settles it, by copying that receipt to the catalogue;
5. advances: queues the ready dependents that have room, blocks those that cannot run, or ends the run;
6. gives its slot to a node that was waiting for one. Until then, that node has no message, and no cost.

Any step may be done twice, or cut short. Each commit moves the table's fence, a counter, so only one
attempt can commit. A repeated message continues from the last step, and `recovery` replaces a lost one.
"""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from weakref import WeakValueDictionary

from weaver.basics.retries import back_off
from weaver.basics.states import EventKind, Result, RunStatus
from weaver.catalogue.workflows import Workflow
from weaver.errors import CommandError, DatabaseError, WeaverError
from weaver.run.attempts import Attempts, Outcome, failure, inputs_of, is_conflict, seal
from weaver.run.in_doubt import InDoubtLoads, in_doubt
from weaver.run.journal import Journal
from weaver.run.notify import announce
from weaver.run.plan import Node
from weaver.run.queues import Message, Queue
from weaver.run.runs import Runs
from weaver.run.state import State
from weaver.run.summary import report_of
from weaver.run.targets import Targets

# Told when a node starts (with no outcome) and when it is settled.
Listener = Callable[[Node, Outcome | None], None]


class NeverBegan(CommandError):
    """The catalogue has no such workflow, or it is still waiting for its turn."""


class Worker:
    def __init__(self, runs: Runs, queue: Queue, listener: Listener = lambda node, outcome: None) -> None:
        self.runs, self.queue, self._listener = runs, queue, listener
        self.attempts = Attempts(runs.catalogue, runs.timing.lease)
        self.journal = lru_cache(maxsize=16)(self._open)  # a plan never changes once its run has started
        self._opened, self._opening = WeakValueDictionary[str, Journal](), threading.Lock()
        self._in_doubt = lru_cache(maxsize=16)(lambda journal: InDoubtLoads(runs, journal.run))
        self._targets = lru_cache(maxsize=16)(lambda journal: Targets(runs.catalogue, journal.run))

    def handle(self, message: Message, poison: str | None = None) -> None:
        """`poison` is why the queue has given up on it. Its node then fails, unless another worker has it."""
        journal = self.journal(message.workflow)
        nodes, until = journal.run.plan.nodes, time.monotonic() + self.runs.timing.stint
        if message.node not in nodes:
            raise CommandError(f"A queue message names a node that the workflow {message.workflow} lacks.")
        waiting = self._serve(journal, nodes[message.node], poison)
        # After a short load, the way round through the queue would leave its slot idle for as long again.
        while waiting and time.monotonic() < until:
            waiting = self._serve(journal, nodes[waiting])
        self._send(journal, [waiting] if waiting else [])

    # Decide

    def _open(self, id: str) -> Journal:
        workflow = self.runs.workflows.find(id)
        run, state = self.runs.read(workflow) if workflow else (None, None)
        if not run or not state or not state.run(EventKind.STARTED):
            raise NeverBegan(f"A queue message names the workflow {id}, which this catalogue never began.")
        journal = Journal(self.runs.workflows, run, state)
        with self._opening:  # threads that open it at once have to share one, which counts their slots
            return self._opened.setdefault(id, journal)

    def _serve(self, journal: Journal, node: Node, poison: str | None = None) -> str | None:
        """Do what a node calls for. Gives another that was waiting for room, if there is room for it now."""
        with journal.look() as frontier:
            decision, state = frontier.state.decide(node), frontier.state.of(node.id)
            if decision.do == "nothing":
                return None
            if is_work := decision.do in ("attempt", "give up"):
                is_capped = decision.do == "attempt" and self.queue.is_shared and not poison
                if node.id in frontier.reserved or (is_capped and not frontier.has_room(node)):
                    # Whoever frees a slot will find it. This message may stand for a slot in another target.
                    return frontier.next_waiting() if self.queue.is_shared else None
                frontier.reserved.add(node.id)
        try:
            match decision.do:
                case "attempt" if poison:
                    self._give_up(journal, node, state, Outcome(Result.ERROR, poison, state.now))
                case "attempt":
                    self._attempt(journal, node, state)
                case "give up":
                    self._give_up(journal, node, state, Outcome(decision.result, decision.message))
                case "wait":
                    self.queue.send(Message(journal.run.workflow.id, node.id), decision.seconds)
        finally:
            if is_work:
                journal.release(node)
        # Settle before reading the siblings: two parents that read first can each miss the other.
        return self._advance(journal, node)

    # Claim, load and settle

    def _attempt(self, journal: Journal, node: Node, state: State) -> None:
        lease, targets = self.runs.timing.lease, self._targets(journal)
        if unchanged := self._without_work(targets, node, state):
            self._listener(node, None)
            self._settle(journal, node, unchanged)
            return
        if not self._claim(journal, node, state):
            # The last lease may be this one, which no one else would come back for.
            self.queue.send(Message(journal.run.workflow.id, node.id), lease.total_seconds())
            return
        self._listener(node, None)
        try:
            self._in_doubt(journal).resolve_before(node)
            renew = partial(journal.claim, node, lease, EventKind.RENEWED)
            targets.verify(node)
            inputs = inputs_of(
                journal.run, targets.not_before(node), state.now, self.runs.catalogue.server.pepper
            )
            outcome = self.attempts.run(node, targets.program(node), inputs, renew, state.now)
            targets.unchanged.note(node, outcome)
        except DatabaseError as error:
            conflict = is_conflict(error)
            if (conflict or error.transient) and state.retries_left(node, conflict=conflict) > 0:
                kind = EventKind.CONFLICT if conflict else EventKind.RETRY
                self._retry(journal, node, state, kind, Outcome(Result.ERROR, str(error)))
            else:
                self._give_up(journal, node, state, failure(node, error, state.now))
        except Exception as error:
            self._give_up(journal, node, state, failure(node, error, state.now))
        else:
            self._settle(journal, node, outcome)

    def _claim(self, journal: Journal, node: Node, before: State) -> bool:
        """Of workers that claim a node at the same moment, the first has it."""
        own = journal.claim(node, self.runs.timing.lease)
        earlier = before.all(node.id, EventKind.CLAIMED)
        with journal.look() as frontier:
            frontier.reserved.discard(node.id)
            claims = frontier.state.all(node.id, EventKind.CLAIMED)
        return next((each.id for each in claims if each not in earlier), own) == own

    def _without_work(self, targets: Targets, node: Node, state: State) -> Outcome | None:
        """An `auto` table that is plainly unchanged needs no lease. After any error, the attempt decides."""
        if not node.following or state.last_claimed(node.id):
            return None
        with suppress(WeaverError):
            targets.verify(node)
            return targets.unchanged.outcome(node, state.now)
        return None

    def _retry(self, journal: Journal, node: Node, state: State, kind: EventKind, why: Outcome) -> None:
        tries = len(state.all(node.id, kind)) + 1
        first = self.runs.timing.first_retry / (4 if kind == EventKind.CONFLICT else 1)
        delay = back_off(tries, first=first, longest=60)
        journal.pause(node, kind, delay, why, tries)
        self.queue.send(Message(journal.run.workflow.id, node.id), delay)

    def _give_up(self, journal: Journal, node: Node, state: State, outcome: Outcome) -> None:
        """Write a receipt for the failure, so that an attempt that is still running cannot commit."""
        if outcome.result != Result.PENDING and not outcome.started:
            outcome = outcome._replace(started=state.last_claimed(node.id))
        try:
            if node.is_load and not node.fault:
                outcome = seal(self.runs.catalogue, journal.run.workflow, node, outcome)
        except DatabaseError as error:
            may_succeed_later = error.transient or is_conflict(error)
            if may_succeed_later and state.failing_for(node) < self.runs.timing.patience:
                self._retry(journal, node, state, EventKind.FAILING, outcome)
            else:
                doubt = in_doubt(outcome.message or str(error), outcome.started or state.now)
                self._settle(journal, node, doubt, EventKind.IN_DOUBT)
        else:
            self._settle(journal, node, outcome)

    def _settle(
        self, journal: Journal, node: Node, outcome: Outcome, kind: EventKind = EventKind.SETTLED
    ) -> None:
        journal.settle(node, outcome, kind)
        self._listener(node, outcome)

    # Advance

    def _advance(self, journal: Journal, node: Node) -> str | None:
        """Queue or block a node's dependents. Gives a node for the slot that is left, if one is."""
        with journal.look() as frontier:
            blocked, due = frontier.blocked_below(node.id), frontier.due_below(node.id)
            is_last = frontier.has_settled_all(loads=node.is_load)
            if due and self.queue.is_shared:
                due = [id for id in frontier.with_room() if id in due]
            waiting = frontier.next_waiting(due) if self.queue.is_shared else None
        if blocked:
            journal.block(blocked)
            return self._advance(journal, node)
        if is_last:
            self.advance(journal.run.workflow)  # to the validations, or to the end
            return None
        self._send(journal, due)
        return waiting

    def advance(self, workflow: Workflow) -> None:
        """Look at a whole run: block what cannot run, queue what is ready and has room, or end it."""
        try:
            journal = self.journal(workflow.id)
        except NeverBegan:
            return
        with journal.look() as frontier:
            if frontier.state.run(EventKind.ENDED):
                return
            blocked, is_finished = frontier.state.blocked(), frontier.state.is_finished()
            due = frontier.with_room() if self.queue.is_shared else frontier.due()
        if blocked:
            journal.block(blocked)
            return self.advance(workflow)
        self._send(journal, due)
        if is_finished:
            self.end(workflow, RunStatus(report_of(*self.runs.read(workflow), ending=True).status))

    def _send(self, journal: Journal, nodes: Iterable[str]) -> None:
        for id in nodes:
            self.queue.send(Message(journal.run.workflow.id, id))

    def end(self, workflow: Workflow, status: RunStatus, *, unless_started: bool = False) -> None:
        is_announced = workflow.kind.is_run and not self.runs.catalogue.server.is_scratch
        if self.runs.end(workflow, status, unless_started=unless_started) and is_announced:
            announce(report_of(*self.runs.read(workflow)))
        if self.queue.is_shared:
            self.wake_waiting()

    def wake_waiting(self) -> None:
        """Start each of the Function App's runs whose turn has come."""
        for workflow in self.runs.next_in_turn():
            self.runs.begin(workflow)
            self.advance(workflow)
