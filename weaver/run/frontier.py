"""Which of a run's nodes are ready, and which of those its caps leave room for.

It is brought up to date one event at a time, so a node costs no more in a large run than in a small one.
"""

import bisect
import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from weaver.basics.states import EventKind
from weaver.catalogue.workflows import Event
from weaver.run.plan import Node, Options
from weaver.run.state import LEASES, State

# Workers that each take the next node choose among this many, so that they seldom choose the same.
_CHOICES = 16


class Frontier:
    def __init__(self, state: State, options: Options) -> None:
        self.state, self._plan = state, state.plan
        self._in_a_target, self._in_all = options.warehouse_concurrency, options.concurrency or math.inf
        self.reserved: set[str] = set()  # the nodes that this process is about to claim, or to give up
        loads = {node.id for node in self._plan.order if node.is_load}
        self._validations = [id for id in self._plan.nodes if id not in loads]
        # What each node still waits for. Validations wait for every load, so they share one set.
        self._unloaded = set(loads)
        self._awaited = {n.id: set(n.parents) if n.is_load else self._unloaded for n in self._plan.order}
        self._unsettled = {True: loads, False: set(self._validations)}  # by whether they are loads
        self._leased: set[str] = set()
        self._ready: dict[str, list[str]] = {node.target: [] for node in self._plan.order}  # by urgency
        sizes = Counter(node.target for node in self._plan.order)
        self.is_crowded = max(sizes.values(), default=0) > self._in_a_target or sizes.total() > self._in_all
        for id in self._plan.nodes:
            self._update(id)

    def add(self, events: Iterable[Event]) -> None:
        for id in dict.fromkeys(event.node for event in self.state.add(events)):
            if id in self._plan.nodes:
                self._update(id)

    def _update(self, id: str) -> None:
        state, node = self.state, self._plan.nodes[id]
        outcome, hold = state.outcome(id), state.last_hold(id)
        _include(self._leased, id, bool(hold and hold.kind in LEASES and not outcome))
        _include(self._unsettled[node.is_load], id, not outcome)
        self._place(id)
        if outcome and node.is_load:
            below, were_loaded = self._loads_below(id), not self._unloaded
            for awaited in (self._unloaded, *(self._awaited[each] for each in below)):
                _include(awaited, id, not state.succeeded(id))
            for each in below if were_loaded == (not self._unloaded) else below + self._validations:
                self._place(each)

    def _place(self, id: str) -> None:
        ready, priority = self._ready[self._plan.nodes[id].target], self._plan.priority
        at = bisect.bisect_left(ready, priority[id], key=priority.__getitem__)
        is_ready = not self._awaited[id] and not self.state.outcome(id)
        ready[at : at + (ready[at : at + 1] == [id])] = [id] if is_ready else []

    def _loads_below(self, id: str) -> list[str]:
        return [each for each in self._plan.dependents[id] if self._plan.nodes[each].is_load]

    # What is due

    def has_settled_all(self, *, loads: bool) -> bool:
        return not self._unsettled[loads]

    def _is_free(self, id: str) -> bool:
        return id not in self.reserved and not self.state.held_until(id)

    def _due_in(self, target: str) -> Iterator[str]:
        return filter(self._is_free, self._ready[target])

    def _by_urgency(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=self._plan.priority.__getitem__)

    def due(self) -> list[str]:
        """The ready nodes that no worker holds, the most urgent first."""
        return self._by_urgency(id for target in self._ready for id in self._due_in(target))

    def due_below(self, id: str) -> list[str]:
        """Those of them that are loads, and depend on a node."""
        ready = (each for each in self._loads_below(id) if not self._awaited[each])
        return self._by_urgency(
            each for each in ready if self._is_free(each) and not self.state.outcome(each)
        )

    def blocked_below(self, id: str) -> dict[str, Event]:
        """Each load below a failed node, with that failure. The walk stops at loads that have an outcome."""
        cause, causes, level = self.state.outcome(id), dict[str, Event](), [id]
        while level and cause and not self.state.succeeded(id):
            below = dict.fromkeys(each for above in level for each in self._loads_below(above))
            level = [each for each in below if each not in causes and not self.state.outcome(each)]
            causes |= dict.fromkeys(level, cause)
        return causes

    # What there is room for

    def _busy(self) -> Counter[str]:
        running = {id for id in self._leased if self.state.held_until(id)}
        starting = {id for id in self.reserved if not self.state.outcome(id)}
        return Counter(self._plan.nodes[id].target for id in running | starting)

    def has_room(self, node: Node) -> bool:
        busy = self._busy()
        return busy[node.target] < self._in_a_target and busy.total() < self._in_all

    def with_room(self) -> list[str]:
        """The most urgent of the due nodes, as many as could start now."""
        busy = self._busy()
        rooms = ((target, max(self._in_a_target - busy[target], 0)) for target in self._ready)
        fitting = self._by_urgency(id for target, room in rooms for id in islice(self._due_in(target), room))
        return [id for place, id in enumerate(fitting, busy.total()) if place < self._in_all]

    def next_waiting(self, queued: Collection[str] = ()) -> str | None:
        """A node for a slot that has come free, unless those just `queued` will fill every slot."""
        if not self.is_crowded or self.state.run(EventKind.ENDED):
            return None
        if not (first := next((id for id in self.with_room() if id not in queued), None)):
            return None
        others = (id for id in self._due_in(self._plan.nodes[first].target) if id not in queued)
        chain = self._plan.priority[first][0]
        return random.choice([id for id in islice(others, _CHOICES) if self._plan.priority[id][0] == chain])


def _include(ids: set[str], id: str, is_in: bool) -> None:
    (ids.add if is_in else ids.discard)(id)
