"""Loads that earlier runs left as "outcome unknown". Until one has its receipt, it might still commit."""

from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from weaver.errors import DatabaseError
from weaver.run.attempts import Outcome, is_conflict, seal
from weaver.run.journal import Journal
from weaver.run.plan import Node, Plan
from weaver.run.runs import Run, Runs

UNKNOWN = "Its target could not be reached, so the outcome is unknown. The next run will find it out first."


class Debt(NamedTuple):
    journal: Journal
    node: Node


class InDoubtLoads:
    """What was owed when one workflow's turn came."""

    def __init__(self, runs: Runs, run: Run) -> None:
        self._server = runs.catalogue.server
        self._debts: list[Debt] = []
        self._paid: set[int] = set()
        for id, entries in groupby(run.owed, key=lambda entry: entry[0]):
            if workflow := runs.workflows.find(id):  # otherwise it has since been settled, and pruned
                earlier = runs.read(workflow)[0]
                nodes = [earlier.plan.nodes[node] for _, node in entries]
                journal = Journal(runs.workflows, earlier._replace(plan=Plan(nodes, ()), owed=()))
                self._debts += [Debt(journal, node) for node in nodes]

    def settle_before(self, node: Node) -> None:
        """Close each load that writes what this node reads or writes, or reads what it writes."""
        own = str(node.object)
        for place, (_, owed) in enumerate(self._debts):
            if owed.object == node.object or str(owed.object) in node.reads:
                self._settle(place)
            elif own in owed.reads:
                # Left open, it could move its bookmark past the rows that this node is about to stamp.
                try:
                    self._settle(place)
                except DatabaseError as error:
                    if error.transient or is_conflict(error):
                        raise  # any other says that its target is gone, where nothing can commit

    def settle_all(self) -> None:
        unreached = set()
        for place, (_, node) in enumerate(self._debts):
            if node.target not in unreached:
                unreached.add(node.target)
                with suppress(DatabaseError):  # the first load that needs it closed will insist
                    self._settle(place)
                    unreached.remove(node.target)

    def _settle(self, place: int) -> None:
        if place in self._paid:
            return
        journal, node = self._debts[place]
        known = journal.read([node.id]).outcome(node.id)
        if known and known.kind == "unknown":
            message = (known.message or "").replace(UNKNOWN, "It did not commit.")
            outcome = Outcome(known.result or "", message, known.started)
            journal.settle(node, seal(self._server, journal.run.workflow, node, outcome))
        self._paid.add(place)
