"""One run's events, as the workers of one process read and write them. Each read fetches only the latest."""

import bisect
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any

from weaver.basics.states import EventKind, Result, Task
from weaver.catalogue.definitions import about
from weaver.catalogue.workflows import Event, Workflows, bookmark_row
from weaver.program.variables import COUNTS, column_name
from weaver.run.attempts import Outcome
from weaver.run.frontier import Frontier
from weaver.run.log import log
from weaver.run.plan import Node
from weaver.run.runs import Run
from weaver.run.state import State
from weaver.sql.types import START_OF_TIME, TICK

_OVERLAP = 8  # events that are read again, since those written side by side commit in any order


class Journal:
    def __init__(self, workflows: Workflows, run: Run, state: State) -> None:
        """`state` is what has been read so far."""
        self.run, self._workflows, self._nodes = run, workflows, run.plan.nodes
        self._frontier, self._lock = Frontier(state, run.options), threading.Lock()
        self._rows: list[tuple[datetime, str]] = []  # the time and ID of each event, the oldest first
        self._note(state.every_event())

    # Reading

    @contextmanager
    def look(self) -> Iterator[Frontier]:
        """The run, with every event that has committed. Other threads wait meanwhile, so only decide."""
        now = self._catch_up()
        with self._lock:
            self._frontier.state.now = now
            yield self._frontier

    def _catch_up(self) -> datetime:
        """An event can commit long after its stamp. The count of the earlier ones shows when one has."""
        overlap = _OVERLAP
        while True:
            with self._lock:
                since = self._rows[-overlap][0] - TICK if overlap <= len(self._rows) else START_OF_TIME
                known = bisect.bisect(self._rows, since, key=itemgetter(0))
            recent = self._workflows.events_since(self.run.workflow, since)
            with self._lock:
                self._note(recent.events)
                self._frontier.add(recent.events)
            if recent.earlier == known or since == START_OF_TIME:
                return recent.now
            overlap *= 8

    def _note(self, events: Iterable[Event]) -> None:
        for row in sorted((event.at, event.id) for event in events):
            at = bisect.bisect_left(self._rows, row)
            if self._rows[at : at + 1] != [row]:
                self._rows.insert(at, row)

    def release(self, node: Node) -> None:
        """End its reservation. From now on only a claim keeps its slot."""
        with self._lock:
            self._frontier.reserved.discard(node.id)

    # Writing

    def claim(self, node: Node, lease: timedelta, kind: EventKind = EventKind.CLAIMED) -> str:
        """Gives the event's ID."""
        self._workflows.record(event := self._event(kind, node.id, lasting=lease))
        return str(event["Event ID"])

    def pause(self, node: Node, kind: EventKind, seconds: float, why: Outcome, attempt: int) -> None:
        """Record a retry delay, during which no worker takes the node."""
        lasting = timedelta(seconds=seconds)
        event = self._event(kind, node.id, lasting=lasting, result=why.result, message=why.message)
        self._workflows.record(event)
        self._log("node_retry", logging.WARNING, node, reason=why.message, attempt=attempt)

    def settle(self, node: Node, outcome: Outcome, kind: EventKind = EventKind.SETTLED) -> None:
        """One transaction: the outcome, the bookmark, and the stop that a failure may bring."""
        receipt, failed = outcome.receipt, outcome.is_failure
        events = [self._outcome(node, outcome, kind)]
        goes_on = self.run.options.fault_tolerant or self.run.options.keep_going
        if failed and node.is_load and not goes_on:
            message = f"The run stopped when {node.object} failed."
            events.append(self._event(EventKind.STOPPED, message=message))
        bookmarks = [bookmark_row(self.run.workflow, node.object, receipt)] if receipt else []
        self._workflows.record(*events, bookmarks=bookmarks)
        level = logging.ERROR if failed else logging.INFO
        counts = {name: outcome.details.get(name) for name in COUNTS}
        self._log("node_settled", level, node, result=outcome.result, reason=outcome.message, **counts)

    def block(self, causes: Mapping[str, Event]) -> None:
        """If the cause is in doubt, so is the blocked load: a worker may have run it after all."""
        rows = []
        for id, cause in causes.items():
            relation = "depends on" if self._nodes[id].task == Task.LOAD else "runs after"
            message = f"It {relation} {self._nodes[cause.node or ''].object}, which did not load."
            rows.append(self._outcome(self._nodes[id], Outcome(Result.BLOCKED, message), cause.kind))
        self._workflows.record(*rows)

    def _outcome(self, node: Node, outcome: Outcome, kind: EventKind) -> dict[str, object]:
        result, message, started, details = outcome[:4]
        return {
            **self._event(kind, node.id, result=result, message=message, details=details or None),
            **about(node.object),
            **{column_name(name): details.get(name) for name in COUNTS},
            "Task type": node.task,
            "Target name": node.target,
            "Started datetime": started,
            "Is reload": int(self.run.options.reload),
            "Failure count": sum(details.values()) if details and not node.is_load else None,
        }

    def _event(self, kind: EventKind, node: str | None = None, **more: Any) -> dict[str, object]:
        return self._workflows.event(self.run.workflow, kind, node, **more)

    def _log(self, event: str, level: int, node: Node, **fields: object) -> None:
        log(event, level, workflow=self.run.workflow.id, node=node.id, **fields)
