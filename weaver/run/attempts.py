"""What a worker does in a target: run a node's program, or close the node with a receipt."""

import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from weaver.catalogue.database import cut
from weaver.connections.base import Rows, Server, Session
from weaver.connections.executor import Executor
from weaver.connections.programs import Call, Program
from weaver.program.receipts import Ledger, Receipt
from weaver.program.signature import COUNTS, FINDINGS
from weaver.project.identity import ObjectId
from weaver.run.plan import Node
from weaver.run.runs import Run
from weaver.tsql.types import Column, TableName


class Outcome(NamedTuple):
    """How a node ended. A load's comes from its receipt."""

    result: str
    message: str | None = None
    started: datetime | None = None  # none if it was not executed
    details: Mapping[str, Any] = {}
    receipt: Receipt | None = None
    diagnostics: Rows | None = None

    @classmethod
    def of(cls, receipt: Receipt) -> "Outcome":
        executed = receipt.outcome not in ("Pending", "Blocked")
        details = {name: getattr(receipt, name) for name in (*COUNTS, "rows_unread", "refusal", "bookmark")}
        return cls(
            receipt.outcome, receipt.error_message, receipt.started if executed else None, details, receipt
        )


def call_for(session: Session, run: Run, program: Program) -> Call:
    options = run.options
    inputs = {
        "workflow": run.workflow.id,
        "reload": int(options.reload),
        "fault_tolerant": int(options.fault_tolerant),
        "ignore_stability_threshold": int(options.ignore_stability_threshold),
        "return_refusal": 1,
        "suppress_result_set": int(not options.diagnose),
        "pepper": os.environ.get("WEAVER_PEPPER") or None,
    }
    return Call(session, program, inputs)


def outcome_of(call: Call, session: Session, node: Node, started: datetime) -> Outcome:
    returned = call.results[-1] if call.results else None
    if not node.is_load:
        found = {name: call.variables[name] for name in FINDINGS[node.task]}
        return Outcome(
            "Failed" if any(found.values()) else "Succeeded", None, started, found, diagnostics=returned
        )
    receipt = Receipt.of(call.variables)
    if returned and receipt.refusal and receipt.rows_rejected and returned.columns[-1] == "_reject_reason":
        _keep_rejects(session, node, returned)
    return Outcome.of(receipt)


def _keep_rejects(session: Session, node: Node, rejects: Rows) -> None:
    """A refused reload was rolled back, rejects and all, so it hands them over."""
    from weaver.connections.inventory import read_relations
    from weaver.program.rejects import reject_table

    name = reject_table(TableName(node.target, node.object.schema, node.object.name))
    for table in read_relations(session, name):
        columns: list[Column] = list(table.columns)
        session.fill(session.dialect.table(name), columns, [rejects.rows])


def seal(
    server: Server,
    workflow: str,
    id: ObjectId,
    target: str,
    result: str,
    message: str | None,
    begun: datetime | None,
) -> Receipt:
    """Write a receipt through the fence, so that no attempt can commit later; or find the one that did."""
    with server.session(target) as session:
        executor = Executor(session, {"workflow": workflow, "error_message": cut(message), "begun": begun})
        executor.run(Ledger(server.dialect, id, target).seal(result))
    return Receipt.of(executor.variables)
