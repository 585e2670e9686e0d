"""What to do next, as a pure function of the plan and the events."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from weaver.catalogue.workflows import Event
from weaver.run.plan import Node, Options, Plan

GOOD = frozenset({"Succeeded", "Rejected", "Skipped"})  # the results after which dependents run
DEFAULT_RETRIES = 3
MOST_CONFLICTS = 10  # on Fabric even a lone writer meets them, whatever `Retries` says
MOST_DEATHS = 5


class Decision(NamedTuple):
    do: Literal["nothing", "advance", "wait", "attempt", "give up"]
    seconds: float = 0
    result: str = ""
    message: str | None = None


class State:
    """Events arrive in any order, and some arrive twice."""

    def __init__(self, plan: Plan, events: Iterable[Event], now: datetime) -> None:
        self.plan, self.now = plan, now
        self._events: dict[str | None, list[Event]] = defaultdict(list)
        for event in sorted(events, key=lambda event: event.at):
            self._events[event.node].append(event)

    def all(self, node: str | None, *kinds: str) -> list[Event]:
        return [event for event in self._events.get(node, ()) if event.kind in kinds]

    def first(self, node: str | None, *kinds: str) -> Event | None:
        return next(iter(self.all(node, *kinds)), None)

    def run(self, *kinds: str) -> Event | None:
        """The first event of the run itself that is of one of these kinds."""
        return self.first(None, *kinds)

    def outcome(self, node: str) -> Event | None:
        return self.first(node, "settled") or self.first(node, "unknown")

    def succeeded(self, node: str) -> bool:
        outcome = self.outcome(node)
        return outcome is not None and outcome.result in GOOD

    def is_ready(self, node: str) -> bool:
        return not self.outcome(node) and all(map(self.succeeded, self.plan.nodes[node].parents))

    def is_finished(self) -> bool:
        return all(map(self.outcome, self.plan.nodes))

    def last_activity(self) -> datetime | None:
        times = (e.until or e.at for events in self._events.values() for e in events if e.kind != "revived")
        return max(times, default=None)

    def holds(self, node: str) -> list[Event]:
        return self.all(node, "claimed", "renewed", "retry", "conflict", "failing")

    def held_until(self, node: str) -> Event | None:
        """The lease, or the pause before a retry, that keeps others from a node just now."""
        latest = self.holds(node)[-1:]
        holds = latest and latest[0].until and latest[0].until > self.now and not self.outcome(node)
        return latest[0] if holds and not self.run("abandoned") else None

    def running(self) -> list[Node]:
        holds = (self.held_until(node) for node in self._events if node)
        return [self.plan.nodes[h.node] for h in holds if h and h.node and h.kind in ("claimed", "renewed")]

    def decide(self, node: Node, options: Options, *, capped: bool) -> Decision:
        """What a worker does with a message for this node."""
        if self.outcome(node.id):
            return Decision("advance")
        if not self.run("started") or self.run("ended") or not self.is_ready(node.id):
            return Decision("nothing")
        stop, hold = self.run("cancelled", "abandoned", "stopped"), self.held_until(node.id)
        if hold and hold.until and (hold.kind in ("claimed", "renewed", "failing") or not stop):
            return Decision("wait", (hold.until - self.now).total_seconds())
        if failing := self.first(node.id, "failing"):
            return Decision("give up", result=failing.result or "Failed", message=failing.message)
        if stop:
            return Decision("give up", result="Pending", message=stop.message)
        if node.fault:
            return Decision("give up", result="Error", message=node.fault)
        deaths = len(self.all(node.id, "claimed")) - len(self.all(node.id, "retry", "conflict"))
        if deaths >= MOST_DEATHS + (node.retries or 0):
            message = f"Its worker stopped {deaths} times in mid-load. Look for memory or time limits in the app's logs."
            return Decision("give up", result="Error", message=message)
        return Decision("wait") if capped and self._is_at_cap(node, options) else Decision("attempt")

    def _is_at_cap(self, node: Node, options: Options) -> bool:
        running = self.running()
        beside = sum(each.target == node.target for each in running)
        return beside >= options.warehouse_concurrency or len(running) >= (
            options.concurrency or len(running) + 1
        )

    def retries_left(self, node: Node, *, conflict: bool) -> int:
        if conflict:
            return MOST_CONFLICTS - len(self.all(node.id, "conflict"))
        return (DEFAULT_RETRIES if node.retries is None else node.retries) - len(self.all(node.id, "retry"))

    def blocked(self) -> dict[str, Event]:
        """Each unsettled node that can never run, with the outcome upstream that is the cause."""
        causes: dict[str, Event] = {}
        for node in self.plan.nodes.values():
            if self.outcome(node.id):
                continue
            found = [causes.get(p) or self.outcome(p) for p in node.parents if not self.succeeded(p)]
            # A certain cause comes before an unknown one, which may yet turn out to have committed.
            if cause := min(filter(None, found), key=lambda event: event.kind, default=None):
                causes[node.id] = cause
        return causes
