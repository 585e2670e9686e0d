"""The changes to the catalogue that no run makes: those of Build, wipe and `bookmark set`."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input
from weaver.basics.states import EventKind, Result, Task
from weaver.catalogue import dictionaries, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition, Estate, Facts, about, certified_row, for_objects
from weaver.catalogue.workflows import Workflow, Workflows, copy_bookmark
from weaver.engines.executor import Executor
from weaver.engines.session import Session
from weaver.program import variables as v
from weaver.program.cursors import Mark, Positions
from weaver.program.inputs import Inputs
from weaver.program.ledger import Ledger, Receipt
from weaver.program.steps import Assign, Program, Run, Variable


def write_reset(
    target: Database,
    workflow: Workflow,
    id: ObjectId,
    changed: Mapping[Variable, object],
    statements: Sequence[str] = (),
    accepted: Sequence[Input] = (),
    positions: Mapping[Mark, object] = {},
) -> Receipt:
    """Commit a receipt in the target, together with `statements`. The `accepted` inputs count as read.

    `positions` are those of its cursors.
    """

    def commit(session: Session) -> Receipt:
        ledger = Ledger.as_found(target.dialect, id, target.name, session.columns_of)
        inputs = Inputs(target.dialect, ledger, accepted)
        # Its followers are to load whole: once, or each time if it no longer has a load.
        unfed = f"{v.FENCE} + 1" if changed.get(v.BOOKMARK, 0) is None else str(v.FENCE)
        writes = [
            *map(Run, statements),
            *inputs.read(),
            *inputs.record(),
            Assign([v.CHANGED, v.UNFED], [unfed] * 2),
        ]
        if positions:
            bounds = {mark: ("null", target.dialect.literal(at)) for mark, at in positions.items()}
            writes.append(Positions(target.dialect, ledger).append(bounds))
        steps = [Run(ledger.create_fence()), *ledger.seal(Result.RESET, changed, writes)]
        executor = Executor(session, {v.WORKFLOW: workflow.id})
        executor.run(steps)
        return Receipt.of(executor.variables)

    return target.attempt(commit)


def forgetting(catalogue: Database, workflow: Workflow, items: Collection[str]) -> list[str]:
    """The statements that take items out of the catalogue. Their log and their statistics stay."""
    objects = Estate(catalogue).objects if items else {}
    events = [_event(catalogue, workflow, id, objects[id], None) for id in objects if id.item in items]
    current = (*tables.DICTIONARIES, "Definition", "BookmarkHistory", "Receipt")
    deletes = [dictionaries.forget_item(catalogue, table, item) for item in items for table in current]
    return [*deletes, *catalogue.inserts("WorkflowEvent", events)]


def _event(
    catalogue: Database, workflow: Workflow, id: ObjectId, facts: Facts, result: Result | None
) -> dict[str, object]:
    """With no result, the object drops out of the status views."""
    event = Workflows(catalogue).event(workflow, EventKind.BUILT, result=result)
    return {**event, **about(id), "Task type": facts.task or Task.LOAD}


class BuildJournal:
    """Collects what a Build has done in its targets, and writes it to the catalogue in batches."""

    def __init__(self, catalogue: Database, workflow: Workflow) -> None:
        self._catalogue, self._workflow = catalogue, workflow
        self._receipts: dict[ObjectId, Receipt] = {}
        self._events: dict[ObjectId, dict[str, object]] = {}
        self._definitions: dict[ObjectId, dict[str, object] | None] = {}

    def bookmark(self, id: ObjectId, receipt: Receipt) -> None:
        self._receipts[id] = receipt

    def status(self, id: ObjectId, facts: Facts, result: Result | None) -> None:
        self._events[id] = _event(self._catalogue, self._workflow, id, facts, result)

    def certify(self, id: ObjectId, facts: Facts, definition: Definition, program: Program | None) -> None:
        self._definitions[id] = certified_row(id, facts, definition, program)

    def forget(self, id: ObjectId) -> None:
        self._definitions[id] = None

    def flush(self, at_least: int = 1) -> None:
        if len(self._definitions) < at_least:
            return
        catalogue, rows = self._catalogue, {id: row for id, row in self._definitions.items() if row}
        catalogue.write(
            *self._bookmarks(),
            *catalogue.inserts("WorkflowEvent", self._events.values()),
            *for_objects(catalogue, "delete from _.Definition", self._definitions),
            *(statement for row in rows.values() for statement in catalogue.inserts("Definition", [row])),
        )
        for written in (self._receipts, self._events, self._definitions):
            written.clear()

    def _bookmarks(self) -> list[str]:
        """A fence starts again from 0 in a new target, so higher numbers from the old one are deleted."""
        catalogue, statements = self._catalogue, []
        by_fence: dict[int, list[ObjectId]] = defaultdict(list)
        for id, receipt in self._receipts.items():
            by_fence[receipt.fence].append(id)
        for fence, ids in by_fence.items():
            later = catalogue.sql(" and [Fence number] >= {fence}", fence=fence)
            deletes = for_objects(catalogue, "delete from _.BookmarkHistory", ids)
            statements += [delete + later for delete in deletes]
        for id, receipt in self._receipts.items():
            statements += copy_bookmark(catalogue, self._workflow, id, receipt)
        return statements
