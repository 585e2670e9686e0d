"""Changes of status and bookmark that no run makes: those of Build, wipe and `bookmark set`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from weaver.catalogue.database import Database
from weaver.catalogue.definitions import about
from weaver.catalogue.workflows import Workflow, Workflows, copy_bookmark
from weaver.connections.base import Session
from weaver.connections.executor import Executor
from weaver.program.receipts import Ledger, Receipt
from weaver.program.steps import Run
from weaver.project.identity import ObjectId


def status_event(
    workflows: Workflows, workflow: Workflow, id: ObjectId, task: str, result: str | None
) -> dict[str, object]:
    """With no result, the object drops out of the status views."""
    return {**workflows.event(workflow, "built", result=result), **about(id), "Task type": task}


def reset(
    catalogue: Database,
    workflow: Workflow,
    id: ObjectId,
    target: str,
    in_force: Mapping[str, datetime | None],
    statements: Sequence[str] = (),
) -> list[str]:
    """Commit a receipt in the target together with `statements`. Gives what copies it to the catalogue."""
    ledger = Ledger(catalogue.dialect, id, target)
    steps = [Run(ledger.open_fence()), *ledger.seal("Reset", writes=[*map(Run, statements)], **in_force)]

    def commit(session: Session) -> Receipt:
        executor = Executor(session, {"workflow": workflow.id})
        executor.run(steps)
        return Receipt.of(executor.variables)

    receipt = Database(catalogue.server, target).attempt(commit)
    # A fence starts again at 0 in a new target, and its old numbers must not outrank the new.
    outranking = catalogue.sql(
        """delete from _.BookmarkHistory
        where [Item name] = {item} and [Schema name] = {schema} and [Object name] = {name} and [Fence number] >= {fence}""",
        fence=receipt.fence,
        **id._asdict(),
    )
    return [outranking, *copy_bookmark(catalogue, workflow, id, receipt)]
