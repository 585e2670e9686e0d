"""The run protocol. One worker serves the Function App's queue and the command line's.

A message names a node. The worker claims it, loads it, settles it in the catalogue, and advances the run.
Any of those may be done twice or cut short: the fence in the target makes the load itself happen once.
"""

import logging
import random
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import lru_cache

from weaver.catalogue.database import back_off
from weaver.catalogue.definitions import about, read_programs
from weaver.catalogue.workflows import Workflow, copy_bookmark
from weaver.connections.programs import Call, Program
from weaver.connections.secrets import redact
from weaver.errors import CommandError, DatabaseError, WeaverError
from weaver.program.receipts import VOID
from weaver.program.signature import COUNTS
from weaver.project.identity import ObjectId
from weaver.run.attempts import Outcome, call_for, outcome_of, seal
from weaver.run.keeper import keeping
from weaver.run.log import log
from weaver.run.notify import announce
from weaver.run.plan import Node
from weaver.run.queues import Message, Queue
from weaver.run.reporting import report_of
from weaver.run.runs import RUNS, Run, Runs
from weaver.run.state import GOOD, State

DEFAULT_TIMEOUT_SECONDS = 2 * 3600
UNKNOWN = "Its target could not be reached, so the outcome is unknown. The next run will find it out first."

# Told when a node starts (with no outcome) and when it is settled.
Listener = Callable[[Node, Outcome | None], None]


class Worker:
    def __init__(self, runs: Runs, queue: Queue, listener: Listener = lambda node, outcome: None) -> None:
        self.runs, self.queue, self._listener = runs, queue, listener
        self._workflows, self._server, self._timing = runs.workflows, runs.catalogue.server, runs.timing
        self._run = lru_cache(maxsize=16)(self._read_run)  # a plan never changes once its run has started
        self.programs: dict[ObjectId, str] = {}  # a process that does a whole run reads them all at once
        self._calls: set[Call] = set()

    def _read_run(self, id: str) -> Run:
        workflow = self._workflows.find(id)
        run, state = self.runs.read(workflow) if workflow else (None, None)
        if not run or not state or not state.run("started"):
            raise CommandError(
                f"A queue message names the workflow {id}, which this catalogue has not started."
            )
        return run

    def _look_up(self, message: Message) -> tuple[Run, Node, State]:
        run = self._run(message.workflow)
        node = run.plan.nodes.get(message.node)
        if not node:
            raise CommandError(
                f"A queue message names a node that the workflow {message.workflow} does not have."
            )
        events = self._workflows.events_of(
            run.workflow, [node.id, *node.parents], claims=self.queue.is_shared
        )
        return run, node, State(run.plan, *events)

    def handle(self, message: Message) -> None:
        run, node, state = self._look_up(message)
        decision = state.decide(node, run.options, capped=self.queue.is_shared)
        match decision.do:
            case "advance":
                self._advance(run, node, succeeded=state.succeeded(node.id))
            case "wait":
                # At the cap, spread the returns: the more nodes there are, the more may be waiting.
                spread = min(2 + len(run.plan.nodes) / run.options.warehouse_concurrency / 20, 30)
                self.queue.send(message, decision.seconds or random.uniform(0.5, spread))
            case "give up":
                self._give_up(run, node, state, Outcome(decision.result, decision.message))
            case "attempt":
                self._attempt(run, node, state)

    def poisoned(self, message: Message, reason: str) -> None:
        """The queue has given up on a message, so its node fails, unless it turns out to have loaded."""
        run, node, state = self._look_up(message)
        if state.is_ready(node.id) and not state.run("ended"):
            self._give_up(run, node, state, Outcome("Error", reason, state.now))
        else:
            self.handle(message)

    # Claim and load

    def _attempt(self, run: Run, node: Node, state: State) -> None:
        self._hold(run, node, "claimed", self._timing.lease)
        self._listener(node, None)
        try:
            outcome = self._execute(run, node, state)
        except DatabaseError as error:
            conflict = error.conflict or error.number == VOID
            if (conflict or error.passing) and state.retries_left(node, conflict=conflict) > 0:
                return self._retry(run, node, state, "conflict" if conflict else "retry", str(error))
            return self._give_up(
                run, node, state, Outcome("Failed" if node.is_load else "Error", str(error), state.now)
            )
        except Exception as error:
            text = str(error) if isinstance(error, WeaverError) else f"{type(error).__name__}: {error}"
            return self._give_up(run, node, state, Outcome("Error", redact(text), state.now))
        self._settle(run, node, outcome)
        self._advance(run, node, succeeded=outcome.result in GOOD)

    def _execute(self, run: Run, node: Node, state: State) -> Outcome:
        self.settle_owed(run, {str(node.object), *node.reads})
        stored = self.programs or read_programs(self.runs.catalogue, [node.object])
        program, limit = Program.from_json(stored[node.object]), node.timeout or DEFAULT_TIMEOUT_SECONDS
        lease = self._timing.lease
        with self._server.session(node.target, scratch=program.leaves_tables) as session:
            call = call_for(session, run, program)
            with keeping(lambda: self._hold(run, node, "renewed", lease), lease, limit, call.cancel) as late:
                try:
                    self._calls.add(call)
                    call.run()
                except DatabaseError:
                    if late.is_set():
                        took = f"It was stopped at its Timeout, {timedelta(seconds=round(limit))}."
                        raise DatabaseError(f"{took} Make the query quicker, or raise Timeout.") from None
                    raise
                finally:
                    self._calls.discard(call)
            return outcome_of(call, session, node, state.now)

    def stop_attempts(self) -> None:
        for call in list(self._calls):
            call.cancel()

    def _hold(self, run: Run, node: Node, kind: str, lasting: timedelta, why: Outcome | None = None) -> None:
        result, message = (why.result, why.message) if why else (None, None)
        event = self._workflows.event(
            run.workflow, kind, node.id, lasting=lasting, result=result, message=message
        )
        self._workflows.record(event)

    def _retry(self, run: Run, node: Node, state: State, kind: str, reason: str, result: str = "") -> None:
        tries = len(state.all(node.id, kind)) + 1
        first = self._timing.first_retry / (4 if kind == "conflict" else 1)
        delay = back_off(tries, first=first, longest=60)
        self._hold(run, node, kind, timedelta(seconds=delay), Outcome(result, reason))
        log(
            "node_retry",
            logging.WARNING,
            workflow=run.workflow.id,
            node=node.id,
            reason=reason,
            attempt=tries,
        )
        self.queue.send(Message(run.workflow.id, node.id), delay)

    def _give_up(self, run: Run, node: Node, state: State, outcome: Outcome) -> None:
        """A load that does not succeed gets its receipt too, so that it cannot commit after all."""
        kind, claim = "settled", state.all(node.id, "claimed")[-1:]
        if outcome.result != "Pending" and claim and not outcome.started:
            outcome = outcome._replace(started=claim[0].at)
        if node.is_load and not node.fault:
            try:
                outcome = self._seal(run.workflow, node, outcome)
            except DatabaseError as error:
                failing = state.first(node.id, "failing")
                waited = state.now - failing.at if failing else timedelta(0)
                if (error.passing or error.number == VOID) and waited < self._timing.patience:
                    return self._retry(run, node, state, "failing", outcome.message or "", outcome.result)
                message = f"{outcome.message or error} {UNKNOWN}"
                kind, outcome = "unknown", Outcome("Error", message, outcome.started or state.now)
        self._settle(run, node, outcome, kind)
        self._advance(run, node, succeeded=outcome.result in GOOD)

    def _seal(self, workflow: Workflow, node: Node, outcome: Outcome) -> Outcome:
        given = outcome.result, outcome.message, outcome.started
        return Outcome.of(seal(self._server, workflow.id, node.object, node.target, *given))

    def settle_owed(self, run: Run, tables: set[str] | None = None) -> None:
        """Before a table is read or written, close any earlier load of it that might still commit."""
        for workflow, id in run.owed:
            earlier = self._run(workflow)
            node = earlier.plan.nodes[id]
            if tables is None or str(node.object) in tables:
                known = self.runs.read(earlier.workflow)[1].outcome(id)
                if known and known.kind == "unknown":
                    message = (known.message or "").replace(UNKNOWN, "It did not commit.")
                    outcome = self._seal(
                        earlier.workflow, node, Outcome(known.result or "", message, known.started)
                    )
                    self._workflows.write(*self._copy(earlier, node, outcome, "settled"))

    # Settle

    def _settle(self, run: Run, node: Node, outcome: Outcome, kind: str = "settled") -> None:
        stops = node.is_load and outcome.result in ("Failed", "Error") and not run.options.fault_tolerant
        reason = f"The run stopped when {node.object} failed."
        stop = [self._workflows.event(run.workflow, "stopped", message=reason)] if stops else []
        self._workflows.write(*self._copy(run, node, outcome, kind, stop))
        level = logging.ERROR if outcome.result in ("Failed", "Error") else logging.INFO
        counts = {name: outcome.details.get(name) for name in COUNTS}
        log(
            "node_settled",
            level,
            workflow=run.workflow.id,
            node=node.id,
            result=outcome.result,
            reason=outcome.message,
            **counts,
        )
        self._listener(node, outcome)

    def _copy(
        self, run: Run, node: Node, outcome: Outcome, kind: str, more: Iterable[dict[str, object]] = ()
    ) -> list[str]:
        catalogue, receipt = self.runs.catalogue, outcome.receipt
        statements = catalogue.inserts("WorkflowEvent", [self._row(run, node, outcome, kind), *more])
        return [
            *statements,
            *(copy_bookmark(catalogue, run.workflow, node.object, receipt) if receipt else ()),
        ]

    def _row(self, run: Run, node: Node, outcome: Outcome, kind: str) -> dict[str, object]:
        result, message, started, details = outcome[:4]
        return {
            **self._workflows.event(
                run.workflow, kind, node.id, result=result, message=message, details=details or None
            ),
            **about(node.object),
            **{name.replace("_", " ").capitalize(): details.get(name) for name in COUNTS},
            "Task type": node.task,
            "Target name": node.target,
            "Started datetime": started,
            "Is reload": int(run.options.reload),
            "Failure count": sum(details.values()) if details and not node.is_load else None,
        }

    # Advance

    def _advance(self, run: Run, node: Node, *, succeeded: bool) -> None:
        dependents = run.plan.dependents[node.id]
        if not succeeded and dependents:
            return self.advance(run.workflow, send=lambda id: False)
        if dependents:
            # Settle before reading the siblings: two parents that read first can each miss the other.
            parents = {parent for each in dependents for parent in run.plan.nodes[each].parents}
            state = State(run.plan, *self._workflows.events_of(run.workflow, [*dependents, *sorted(parents)]))
            self._send(run, filter(state.is_ready, dependents))
            if not all(map(state.outcome, dependents)):
                return None
        if self._workflows.count_settled(run.workflow) == len(run.plan.nodes):
            self.advance(run.workflow)

    def advance(self, workflow: Workflow, send: Callable[[str], bool] = lambda id: True) -> None:
        """Look at a whole run: block what cannot run, queue what is ready, or end it."""
        run, state = self.runs.read(workflow)
        if not state.run("started") or state.run("ended"):
            return
        if blocked := state.blocked():
            rows = []
            for id, cause in blocked.items():
                upstream = run.plan.nodes[cause.node or ""].object
                outcome = Outcome("Blocked", f"It depends on {upstream}, which did not load.")
                rows.append(self._row(run, run.plan.nodes[id], outcome, cause.kind))
            self._workflows.record(*rows)
            run, state = self.runs.read(workflow)
        self._send(
            run, [id for id in run.plan.nodes if state.is_ready(id) and not state.held_until(id) and send(id)]
        )
        if state.is_finished():
            self.end(workflow, report_of(run, state, ending=True).status)

    def _send(self, run: Run, nodes: Iterable[str]) -> None:
        for id in sorted(nodes, key=run.plan.priority.__getitem__):
            self.queue.send(Message(run.workflow.id, id))

    def end(self, workflow: Workflow, status: str, *, unless_started: bool = False) -> None:
        if self.runs.end(workflow, status, unless_started=unless_started) and workflow.kind in RUNS:
            announce(report_of(*self.runs.read(workflow)))
        if self.queue.is_shared:
            self.wake_waiting()

    def wake_waiting(self) -> None:
        """Start each of the Function App's runs whose turn has come."""
        live = self._workflows.live()
        for workflow in live:
            if workflow.owner or self.runs.blockers(workflow, live):
                continue
            if not any(event.kind == "started" for event in self._workflows.events_of(workflow, [])[0]):
                self.runs.begin(workflow)
                self.advance(workflow)
