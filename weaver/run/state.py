"""What to do next, as a pure function of the plan and the events."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain
from typing import Literal, NamedTuple

from weaver.basics.states import EventKind, Result
from weaver.catalogue.workflows import Event
from weaver.run.plan import Node, Plan

LEASES = (EventKind.CLAIMED, EventKind.RENEWED)
DEFAULT_RETRIES = 6  # their pauses add up to over a minute, which is how long a failover may take
DEFAULT_TIMEOUT_SECONDS = 2 * 3600
MOST_CONFLICTS = 10  # on Fabric even a lone writer meets them, whatever `Retries` says
MOST_DEATHS = 10


def time_limit(node: Node) -> float:
    return node.timeout or DEFAULT_TIMEOUT_SECONDS


def timed_out(node: Node) -> str:
    limit = timedelta(seconds=round(time_limit(node)))
    return f"It was stopped at its Timeout, {limit}. Make the query quicker, or raise Timeout."


def _in_order(event: Event) -> tuple[datetime, str]:
    return event.at, event.id


class Decision(NamedTuple):
    do: Literal["nothing", "advance", "wait", "attempt", "give up"]
    seconds: float = 0  # to wait
    result: Result = Result.ERROR  # to give up with
    message: str | None = None


class State:
    """What a run's events say so far. They may arrive in any order, and twice."""

    def __init__(self, plan: Plan, events: Iterable[Event], now: datetime) -> None:
        self.plan, self.now = plan, now
        self._events: dict[str | None, list[Event]] = defaultdict(list)
        self._seen: set[str] = set()  # a write whose reply was lost is made again, with the same ID
        self._loaded: bool | None = None
        self.add(events)

    def add(self, events: Iterable[Event]) -> list[Event]:
        """Gives those that are new."""
        new = []
        for event in sorted(events, key=_in_order):
            if not event.id or event.id not in self._seen:
                self._seen.add(event.id)
                bisect.insort(self._events[event.node], event, key=_in_order)
                new.append(event)
        self._loaded = None
        return new

    def every_event(self) -> Iterable[Event]:
        return chain.from_iterable(self._events.values())

    def of(self, node: str) -> "State":
        """A copy for one node, which later events leave as it is."""
        return State(self.plan, [*self._events[None], *self._events[node]], self.now)

    def all(self, node: str | None, *kinds: EventKind) -> list[Event]:
        return [event for event in self._events.get(node, ()) if event.kind in kinds]

    def first(self, node: str | None, *kinds: EventKind) -> Event | None:
        return next(iter(self.all(node, *kinds)), None)

    def run(self, *kinds: EventKind) -> Event | None:
        """The first event of these kinds that is about the whole run."""
        return self.first(None, *kinds)

    def outcome(self, node: str) -> Event | None:
        return self.first(node, EventKind.SETTLED) or self.first(node, EventKind.IN_DOUBT)

    def succeeded(self, node: str) -> bool:
        outcome = self.outcome(node)
        return outcome is not None and Result(outcome.result or "").is_good

    def is_ready(self, node: str) -> bool:
        """A load waits for its parents, and a validation for every load."""
        if self.outcome(node):
            return False
        if self.plan.nodes[node].is_load:
            return all(map(self.succeeded, self.plan.nodes[node].parents))
        if self._loaded is None:
            self._loaded = all(self.succeeded(each.id) for each in self.plan.order if each.is_load)
        return self._loaded

    def is_finished(self) -> bool:
        return all(map(self.outcome, self.plan.nodes))

    def last_activity(self) -> datetime | None:
        events = self.every_event()
        return max((e.until or e.at for e in events if e.kind != EventKind.REVIVED), default=None)

    def attempts(self, node: str) -> list[Event]:
        """The claim of each. One that was made under a rival's lease lost the race, and led to nothing."""
        claims, lease = [], None
        for hold in self.all(node, EventKind.CLAIMED, EventKind.RETRY, EventKind.CONFLICT):
            if hold.kind != EventKind.CLAIMED:
                lease = None
            elif not lease or lease <= hold.at:
                claims.append(hold)
                lease = hold.until
        return claims

    def last_claimed(self, node: str) -> datetime | None:
        return max((claim.at for claim in self.all(node, EventKind.CLAIMED)), default=None)

    def failing_for(self, node: Node) -> timedelta:
        """How long a failed node has been trying to write its receipt."""
        failing = self.first(node.id, EventKind.FAILING)
        return self.now - failing.at if failing else timedelta(0)

    def last_hold(self, node: str) -> Event | None:
        """The node's latest lease, or pause before a retry, even if it is over."""
        holds = self.all(node, *LEASES, EventKind.RETRY, EventKind.CONFLICT, EventKind.FAILING)
        return holds[-1] if holds else None

    def held_until(self, node: str) -> Event | None:
        """The hold that keeps other workers from a node now."""
        latest = self.last_hold(node)
        if not latest or not latest.until or latest.until <= self.now or self.outcome(node):
            return None
        if latest.kind in LEASES:
            return None if self.run(EventKind.ABANDONED) or self._is_overdue(node) else latest
        # A stopped run does not retry loads, so it ignores their pauses. It does still retry a receipt.
        return None if latest.kind != EventKind.FAILING and self.stop() else latest

    def _is_overdue(self, node: str) -> bool:
        """Whether its worker is still busy one lease after the Timeout: the engine ignored the cancel."""
        claimed, latest = self.last_claimed(node), self.last_hold(node)
        if not claimed or not latest or latest.kind != EventKind.RENEWED or not latest.until:
            return False
        overrun = latest.at - claimed - timedelta(seconds=time_limit(self.plan.nodes[node]))
        return bool(overrun > latest.until - latest.at)

    def stop(self) -> Event | None:
        return self.run(EventKind.CANCELLED, EventKind.ABANDONED, EventKind.STOPPED)

    def decide(self, node: Node) -> Decision:
        """What a worker does with a message for this node."""
        if not self.run(EventKind.STARTED) or self.run(EventKind.ENDED):
            return Decision("nothing")
        if self.outcome(node.id):
            return Decision("advance")
        # A validation is only queued once it is ready, and writes nothing, so the loads are not read for it.
        if node.is_load and not self.is_ready(node.id):
            return Decision("nothing")
        if (hold := self.held_until(node.id)) and hold.until:
            return Decision("wait", (hold.until - self.now).total_seconds())
        if failing := self.first(node.id, EventKind.FAILING):
            result = Result(failing.result or Result.FAILED)
            return Decision("give up", result=result, message=failing.message)
        if self._is_overdue(node.id):
            result = Result.FAILED if node.is_load else Result.ERROR
            return Decision("give up", result=result, message=timed_out(node))
        if stop := self.stop():
            return Decision("give up", result=Result.PENDING, message=stop.message)
        if node.fault:
            return Decision("give up", result=Result.ERROR, message=node.fault)
        # A claim that led to no retry and no outcome means that its worker died.
        retries = self.all(node.id, EventKind.RETRY, EventKind.CONFLICT)
        deaths = len(self.attempts(node.id)) - len(retries)
        if deaths >= MOST_DEATHS + (node.retries or 0):
            remedy = "Look for memory or time limits in the app's logs."
            message = f"Its worker stopped {deaths} times in mid-load. {remedy}"
            return Decision("give up", result=Result.ERROR, message=message)
        return Decision("attempt")

    def retries_left(self, node: Node, *, conflict: bool) -> int:
        if conflict:
            return MOST_CONFLICTS - len(self.all(node.id, EventKind.CONFLICT))
        allowed = DEFAULT_RETRIES if node.retries is None else node.retries
        return allowed - len(self.all(node.id, EventKind.RETRY))

    def blocked(self) -> dict[str, Event]:
        """Each unsettled node that can never run, with the outcome upstream that is the cause."""
        causes: dict[str, Event] = {}

        def cause_among(ids: Iterable[str]) -> Event | None:
            found = (causes.get(id) or self.outcome(id) for id in ids if not self.succeeded(id))
            # A settled cause is preferred, since a load that is in doubt may turn out to have committed.
            return min(filter(None, found), key=lambda event: event.kind == EventKind.IN_DOUBT, default=None)

        of_any_load = cause_among(node.id for node in self.plan.order if node.is_load)
        for node in self.plan.order:
            cause = cause_among(node.parents) if node.is_load else of_any_load
            if cause and not self.outcome(node.id):
                causes[node.id] = cause
        return causes
