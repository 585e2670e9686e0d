"""The life of a workflow: it is recorded, waits for conflicting workflows, starts and ends."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import EventKind, RunStatus, WorkflowKind
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.health import stale_tables
from weaver.catalogue.mirror import borrowed_statuses, check_pepper
from weaver.catalogue.records import NewerFormat
from weaver.catalogue.workflows import Workflow, Workflows
from weaver.errors import ConfigError, DatabaseError, WeaverError
from weaver.run.log import log
from weaver.run.plan import OPTIONS, PLAN, START, LoadInDoubt, Options, Plan, Start
from weaver.run.reloads import check_consent
from weaver.run.selection import make_plan
from weaver.run.state import State

PROCESS = uuid.uuid4().hex
_NO_PLAN = Plan()
_LEAST_WAIT_SECONDS = 5


class Timing(NamedTuple):
    lease: timedelta = timedelta(seconds=90)
    first_retry: float = 2  # seconds
    patience: timedelta = timedelta(minutes=15)  # how long to retry a receipt, or a tick, during an outage

    @property
    def watch(self) -> float:
        """Seconds between two looks at a live run."""
        return self.lease.total_seconds() * 2 / 3

    @property
    def stint(self) -> float:
        """Seconds for which one message's worker goes on to nodes that wait, before it queues the next."""
        return self.lease.total_seconds() / 9

    @classmethod
    def from_settings(cls) -> "Timing":
        """WEAVER_LEASE_SECONDS scales them all. A short lease notices a death sooner, but writes more."""
        text, usual = os.environ.get("WEAVER_LEASE_SECONDS") or "90", cls()
        if not text.isdecimal() or not 1 <= int(text[:9]) <= 3600:
            raise ConfigError("WEAVER_LEASE_SECONDS must be a whole number from 1 to 3600.")
        scale = int(text) / usual.lease.total_seconds()
        return cls(usual.lease * scale, usual.first_retry * scale, usual.patience * scale)


class Run(NamedTuple):
    workflow: Workflow
    options: Options
    plan: Plan
    in_doubt: Sequence[LoadInDoubt] = ()  # from earlier runs


class Runs:
    def __init__(
        self, catalogue: Database, timing: Timing | None = None, targets: Mapping[str, str] = {}
    ) -> None:
        """`targets` are the configuration's. A run uses the catalogue's, and warns where the two differ."""
        self._targets = targets
        self.timing = timing or Timing.from_settings()
        # A run must end even if a connection goes silent. A database in this process has none.
        limit = (
            None
            if catalogue.server.is_private
            else max(2 * self.timing.lease.total_seconds(), _LEAST_WAIT_SECONDS)
        )
        self.catalogue = Database(catalogue.server, catalogue.name, limit, catalogue.patience)
        self.workflows = Workflows(self.catalogue)

    def start(
        self,
        kind: WorkflowKind,
        options: Options,
        *,
        owner: str | None = None,
        schedule: str | None = None,
        key: str | None = None,
        watch: Callable[[str], None] = lambda id: None,
    ) -> tuple[Workflow, bool]:
        """Record a workflow, and say whether it is new. `owner` is the command that drives it.

        `watch` is given its ID just before, so that no run is on record that nothing will look after.
        """
        options.check()
        id, key_hash = uuid.uuid4().hex, key and hashlib.sha256(key.encode()).hexdigest()
        token = os.urandom(24).hex()
        tried, watch_once = False, cache(watch)

        def enter(gate: Workflows) -> Workflow:
            nonlocal tried
            # A commit whose reply was lost is tried again, and must not make a second workflow.
            if known := (key_hash and gate.with_key(key_hash)) or (tried and gate.find(id)):
                return known
            tried = True
            live = gate.live()
            overlap = next((each for each in live if schedule and each.schedule == schedule), None)
            plannable = kind.is_run and not overlap and all(each.kind.is_run for each in live)
            format = gate.format()
            plan = PLAN.encode(self.plan(options, gate), format) if plannable else None
            encoded = OPTIONS.encode(options, format)
            workflow = Workflow(0, id, kind, schedule, owner, token, datetime.min, encoded, plan)
            if not overlap:
                watch_once(id)
            workflow = gate.insert(workflow, key_hash, live[0].number if live else None)
            events = [gate.event(workflow, EventKind.HEARTBEAT, lasting=self.timing.lease)] if owner else []
            if overlap:
                reason = f"The schedule's last run, {overlap.id}, was still going."
                events.append(gate.event(workflow, EventKind.ENDED, result=RunStatus.SKIPPED, message=reason))
            elif not any(self.blockers(workflow, live)):
                events.append(_started(gate, workflow, format))
            gate.record(*events)
            return workflow

        workflow = self.workflows.in_gate(enter)
        if workflow.id == id and kind.is_run:
            log("run_started", workflow=id, schedule=schedule)
        return workflow, workflow.id == id

    def plan(self, options: Options, gate: Workflows | None = None) -> Plan:
        read = (gate or self.workflows).read
        estate = Estate(self.catalogue, read)

        def find_stale() -> set[ObjectId]:
            return stale_tables(estate, read, options.as_of, borrowed_statuses(self.catalogue, estate, read))

        plan = make_plan(estate, options, find_stale, has_pepper=bool(self.catalogue.server.pepper))
        loaded = [node.object for node in plan.order if node.is_load]
        check_pepper(self.catalogue, estate, loaded)
        if options.reload:
            check_consent(self.catalogue, read, estate, loaded, options.allow_drop)
        misplaced = estate.misplaced(self._targets)
        return replace(plan, misplaced=tuple(misplaced[item] for item in plan.items if item in misplaced))

    def blockers(self, workflow: Workflow, live: Sequence[Workflow]) -> Iterator[Workflow]:
        """The earlier workflows that write what this one reads or writes, or read what it writes."""
        earlier = [each for each in live if each.number < workflow.number]
        if not workflow.plan or not earlier:
            return iter(earlier)
        plan = PLAN.decode(workflow.plan)
        return (each for each in earlier if not each.plan or plan.conflicts_with(PLAN.decode(each.plan)))

    def next_in_turn(self) -> Iterator[Workflow]:
        """The Function App's runs that are waiting, and have nothing left to wait for."""
        live = self.workflows.live()
        for workflow in live:
            is_waiting = not workflow.owner and not self.run_events(workflow).run(EventKind.STARTED)
            if is_waiting and not any(self.blockers(workflow, live)):
                yield workflow

    def begin(self, workflow: Workflow) -> None:
        """Start a workflow whose turn has come. One that waited for a Build is planned now."""

        def enter(gate: Workflows) -> None:
            if self.run_events(workflow, gate).run(EventKind.STARTED, EventKind.ENDED):
                return
            format, plan, fault = gate.format(), None, []
            try:
                if workflow.kind.is_run and not workflow.plan:
                    plan = PLAN.encode(self.plan(OPTIONS.decode(workflow.options), gate), format)
            except (DatabaseError, NewerFormat):
                raise
            except WeaverError as error:
                fault = [gate.event(workflow, EventKind.REFUSED, message=str(error))]
            gate.record(_started(gate, workflow, format, plan), *fault)

        self.workflows.in_gate(enter)

    def record(self, workflow: Workflow, kind: EventKind, **more: Any) -> None:
        self.workflows.record(self.workflows.event(workflow, kind, **more))

    def run_events(self, workflow: Workflow, gate: Workflows | None = None) -> State:
        """A workflow's own events, such as its start and end, and none of its nodes'."""
        return State(_NO_PLAN, *(gate or self.workflows).run_events(workflow))

    def read(self, workflow: Workflow) -> tuple[Run, State]:
        """A workflow with all its events."""
        events, now = self.workflows.events(workflow)
        start = START.load(next((event.details for event in events if event.kind == EventKind.STARTED), {}))
        stored = workflow.plan or start.plan
        plan = PLAN.decode(stored) if stored else _NO_PLAN
        run = Run(workflow, OPTIONS.decode(workflow.options), plan, start.in_doubt)
        return run, State(plan, events, now)

    def end(self, workflow: Workflow, status: RunStatus, *, unless_started: bool = False) -> bool:
        """True for the caller that ended it."""
        ending = self.workflows.event(workflow, EventKind.ENDED, result=status)

        def enter(gate: Workflows) -> bool:
            state = self.run_events(workflow, gate)
            if ended := state.run(EventKind.ENDED):
                return ended.id == ending["Event ID"]  # this call committed, but its reply was lost
            if unless_started and state.run(EventKind.STARTED):
                return False
            gate.record(ending)
            return True

        return self.workflows.in_gate(enter)

    def has_lapsed(self, workflow: Workflow, state: State) -> bool:
        """Whether the command that owns a workflow has died."""
        if self.catalogue.server.is_private and workflow.owner != PROCESS:
            return True
        return all(beat.until and beat.until < state.now for beat in state.all(None, EventKind.HEARTBEAT))


def _started(gate: Workflows, workflow: Workflow, format: int, plan: str | None = None) -> dict[str, object]:
    start = Start([LoadInDoubt(*each) for each in gate.in_doubt()], plan)
    return gate.event(workflow, EventKind.STARTED, details=START.dump(start, format))
