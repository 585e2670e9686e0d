"""One run's events, as a worker reads and writes them. Nothing here reads the whole run."""

import logging
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

from weaver.basics.states import EventKind, Result
from weaver.catalogue.definitions import about
from weaver.catalogue.workflows import Event, Workflows, bookmark_row
from weaver.program.variables import COUNTS, column_name
from weaver.run.attempts import Outcome
from weaver.run.log import log
from weaver.run.plan import Node
from weaver.run.runs import Run
from weaver.run.state import State


class Journal:
    def __init__(self, workflows: Workflows, run: Run) -> None:
        self.run, self._workflows, self._nodes = run, workflows, run.plan.nodes

    # Reading

    def read(self, ids: Sequence[str], *, parents: bool = False, claims: bool = False) -> State:
        """The run's own events and some nodes'; if asked, their parents' and those of running nodes too."""
        above = {p for id in ids if parents and self._nodes[id].is_load for p in self._nodes[id].parents}
        events = self._workflows.events_of(self.run.workflow, [*ids, *sorted(above)], claims=claims)
        return State(self.run.plan, *events)

    def loads_below(self, id: str) -> list[str]:
        """The loads that depend on a node. Validations are left out, since they wait for every load."""
        return [each for each in self.run.plan.dependents[id] if self._nodes[each].is_load]

    def has_settled_all(self, *, loads: bool) -> bool:
        """Whether every load has an outcome. With `loads` false, whether every validation has."""
        ids = self._by_priority[loads]
        return self._workflows.count_settled(self.run.workflow, loads=loads, last=ids[-1]) == len(ids)

    @cached_property
    def _by_priority(self) -> dict[bool, list[str]]:
        ids = sorted(self._nodes, key=self.run.plan.priority.__getitem__)
        return {loads: [id for id in ids if self._nodes[id].is_load == loads] for loads in (True, False)}

    # Writing

    def claim(self, node: Node, lease: timedelta, kind: EventKind = EventKind.CLAIMED) -> None:
        self._workflows.record(self._event(kind, node.id, lasting=lease))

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
        if failed and node.is_load and not self.run.options.fault_tolerant:
            message = f"The run stopped when {node.object} failed."
            events.append(self._event(EventKind.STOPPED, message=message))
        bookmarks = [bookmark_row(self.run.workflow, node.object, receipt)] if receipt else []
        self._workflows.record(*events, bookmarks=bookmarks)
        level = logging.ERROR if failed else logging.INFO
        counts = {name: outcome.details.get(name) for name in COUNTS}
        self._log("node_settled", level, node, result=outcome.result, reason=outcome.message, **counts)

    def block_below(self, node: Node) -> None:
        """Block every load below a failed node. The walk stops at loads that have an outcome already."""
        causes: dict[str, Event] = {}
        level = self.loads_below(node.id)
        while level:
            state = self.read([node.id, *level])
            cause = state.outcome(node.id)
            if not cause or state.succeeded(node.id):
                return  # it was in doubt, and has turned out to have committed
            fresh = [id for id in level if not state.outcome(id)]
            causes |= dict.fromkeys(fresh, cause)
            level = sorted({each for id in fresh for each in self.loads_below(id) if each not in causes})
        self.block(causes)

    def block(self, causes: Mapping[str, Event]) -> None:
        """If the cause is in doubt, so is the blocked load: a worker may have run it after all."""
        rows = []
        for id, cause in causes.items():
            message = f"It depends on {self._nodes[cause.node or ''].object}, which did not load."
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
