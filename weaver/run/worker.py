"""The run protocol. One worker serves the Function App's queue and the command line's.

A message names a node. The worker

1. asks `State.decide` what the events so far call for;
2. claims the node with a lease, which only saves duplicate work;
3. loads it, or gives it up: either way one receipt is committed in the target;
4. settles it, by copying that receipt to the catalogue;
5. advances: queues the dependents that are ready, blocks those that cannot run, or ends the run.

Any step may be done twice, or cut short. Each commit moves the table's fence, a counter, so only one
attempt can commit. A repeated message continues from the last step, and `recovery.sweep` replaces a lost one.
"""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial

from weaver.basics.identity import ObjectId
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
from weaver.run.runs import Run, Runs
from weaver.run.state import State
from weaver.run.summary import report_of
from weaver.run.targets import Targets

# Told when a node starts (with no outcome) and when it is settled.
Listener = Callable[[Node, Outcome | None], None]


class Worker:
    def __init__(self, runs: Runs, queue: Queue, listener: Listener = lambda node, outcome: None) -> None:
        self.runs, self.queue, self._listener = runs, queue, listener
        self.programs: dict[ObjectId, str] = {}  # a command fills this in, to save a read for each node
        self.attempts = Attempts(runs.catalogue, runs.timing.lease)
        self._journal = lru_cache(maxsize=16)(self._open)  # a plan never changes once its run has started
        self._in_doubt = lru_cache(maxsize=16)(lambda journal: InDoubtLoads(runs, journal.run))
        self._targets = lru_cache(maxsize=16)(lambda journal: Targets(runs.catalogue, journal.run))

    def handle(self, message: Message) -> None:
        self._act(*self._look_up(message))

    def poisoned(self, message: Message, reason: str) -> None:
        """The queue has given up on a message. Its node fails, unless another worker has taken it."""
        journal, node, state = self._look_up(message)
        if state.decide(node, journal.run.options, capped=False).do == "attempt":
            self._give_up(journal, node, state, Outcome(Result.ERROR, reason, state.now))
        else:
            self._act(journal, node, state)

    # Decide

    def _open(self, id: str) -> Journal:
        workflow = self.runs.workflows.find(id)
        run, state = self.runs.read(workflow) if workflow else (None, None)
        if not run or not state or not state.run(EventKind.STARTED):
            raise CommandError(f"A queue message names the workflow {id}, which this catalogue never began.")
        return Journal(self.runs.workflows, run)

    def _look_up(self, message: Message) -> tuple[Journal, Node, State]:
        journal = self._journal(message.workflow)
        node = journal.run.plan.nodes.get(message.node)
        if not node:
            raise CommandError(f"A queue message names a node that the workflow {message.workflow} lacks.")
        return journal, node, journal.read([node.id], parents=True, claims=self.queue.is_shared)

    def _act(self, journal: Journal, node: Node, state: State) -> None:
        run = journal.run
        decision = state.decide(node, run.options, capped=self.queue.is_shared)
        match decision.do:
            case "attempt":
                self._attempt(journal, node, state)
            case "give up":
                self._give_up(journal, node, state, Outcome(decision.result, decision.message))
            case "advance":
                self._advance(journal, node, succeeded=state.succeeded(node.id))
            case "wait":
                # Nodes that wait for a free slot come back at random times, further apart in a large run.
                spread = min(2 + len(run.plan.nodes) / run.options.warehouse_concurrency / 20, 30)
                delay = decision.seconds or random.uniform(0.5, spread)
                self.queue.send(Message(run.workflow.id, node.id), delay)

    # Claim, load and settle

    def _attempt(self, journal: Journal, node: Node, state: State) -> None:
        lease, targets = self.runs.timing.lease, self._targets(journal)
        if unchanged := self._without_work(targets, node, state):
            self._listener(node, None)
            self._settle(journal, node, unchanged)
            return
        journal.claim(node, lease)
        self._listener(node, None)
        try:
            self._in_doubt(journal).resolve_before(node)
            renew = partial(journal.claim, node, lease, EventKind.RENEWED)
            targets.verify(node)
            inputs = inputs_of(journal.run, targets.not_before(node), state.now)
            outcome = self.attempts.run(node, self.programs.get(node.object), inputs, renew, state.now)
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
        # Settle before reading the siblings: two parents that read first can each miss the other.
        self._advance(journal, node, succeeded=outcome.result.is_good)

    # Advance

    def _advance(self, journal: Journal, node: Node, *, succeeded: bool) -> None:
        """Queue or block the dependents of a settled node. Only their events and their parents' are read."""
        below = journal.loads_below(node.id)
        if below and succeeded:
            state = journal.read(below, parents=True)
            self._send(journal.run, filter(state.is_due, below))
            if not all(map(state.outcome, below)):
                return  # the run cannot end before those dependents have settled
        elif below:
            journal.block_below(node)
        if journal.has_settled_all(loads=node.is_load):
            self.advance(journal.run.workflow)  # to the validations, or to the end

    def advance(self, workflow: Workflow, send: Callable[[str], bool] = lambda id: True) -> None:
        """Look at a whole run: block what cannot run, queue what is ready, or end it."""
        run, state = self.runs.read(workflow)
        if not state.run(EventKind.STARTED) or state.run(EventKind.ENDED):
            return
        if blocked := state.blocked():
            Journal(self.runs.workflows, run).block(blocked)
            run, state = self.runs.read(workflow)
        self._send(run, (id for id in run.plan.nodes if state.is_due(id) and send(id)))
        if state.is_finished():
            self.end(workflow, RunStatus(report_of(run, state, ending=True).status))

    def _send(self, run: Run, nodes: Iterable[str]) -> None:
        for id in sorted(nodes, key=run.plan.priority.__getitem__):
            self.queue.send(Message(run.workflow.id, id))

    def end(self, workflow: Workflow, status: RunStatus, *, unless_started: bool = False) -> None:
        if self.runs.end(workflow, status, unless_started=unless_started) and workflow.kind.is_run:
            announce(report_of(*self.runs.read(workflow)))
        if self.queue.is_shared:
            self.wake_waiting()

    def wake_waiting(self) -> None:
        """Start each of the Function App's runs whose turn has come."""
        for workflow in self.runs.next_in_turn():
            self.runs.begin(workflow)
            self.advance(workflow)
