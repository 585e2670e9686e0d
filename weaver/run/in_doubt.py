"""Earlier loads whose outcome is unknown. They are resolved before a later workflow uses their tables."""

from datetime import datetime
from itertools import groupby

from weaver.basics.states import EventKind, Result
from weaver.catalogue.workflows import Event
from weaver.errors import DatabaseError
from weaver.run.attempts import Outcome, is_conflict, seal
from weaver.run.journal import Journal
from weaver.run.plan import Node
from weaver.run.runs import Run, Runs

_UNKNOWN = "Its target could not be reached, so the outcome is unknown. The next run will find it out first."


def in_doubt(cause: str, started: datetime) -> Outcome:
    """For a load that was given up, but whose target could not be reached to write the receipt."""
    return Outcome(Result.ERROR, f"{cause} {_UNKNOWN}", started, {"cause": cause})


class InDoubtLoads:
    """The loads that were in doubt when a workflow started. Each might commit until it has a receipt."""

    def __init__(self, runs: Runs, run: Run) -> None:
        self._catalogue = runs.catalogue
        self._loads: list[tuple[Journal, Node, Event]] = []
        self._resolved: set[str] = set()
        for id, entries in groupby(run.in_doubt, key=lambda entry: entry.workflow):
            if workflow := runs.workflows.find(id):  # otherwise it has since been resolved, and pruned
                earlier, state = runs.read(workflow)
                nodes = [earlier.plan.nodes[node] for _, node in entries]
                journal = Journal(runs.workflows, earlier, state)
                events = [(node, state.first(node.id, EventKind.IN_DOUBT)) for node in nodes]
                self._loads += [(journal, node, event) for node, event in events if event]

    def resolve_before(self, node: Node) -> None:
        """Resolve the loads of this node's table, of the tables that it reads, and of those that read it."""
        for journal, load, event in self._loads:
            if load.object == node.object or str(load.object) in node.reads:
                self._resolve(journal, load, event)
            elif str(node.object) in load.reads:
                # That reader might move its bookmark past the rows that this node is about to write.
                try:
                    self._resolve(journal, load, event)
                except DatabaseError as error:
                    if error.transient or is_conflict(error):
                        raise  # any other error means that its target is gone, so it cannot commit

    def resolve_all(self) -> None:
        """Resolve every load whose target can be reached."""
        unreachable = set()
        for journal, load, event in self._loads:
            try:
                if load.target not in unreachable:
                    self._resolve(journal, load, event)
            except DatabaseError:  # a later load that needs it resolved will try again
                unreachable.add(load.target)

    def _resolve(self, journal: Journal, load: Node, event: Event) -> None:
        if event.id in self._resolved:
            return
        with journal.look() as frontier:
            settled = frontier.state.first(load.id, EventKind.SETTLED)
        if not settled:
            cause = event.details.get("cause")
            message = f"{cause} It did not commit." if cause else event.message
            outcome = Outcome(Result(event.result or ""), message, event.started)
            journal.settle(load, seal(self._catalogue, journal.run.workflow, load, outcome))
        self._resolved.add(event.id)
