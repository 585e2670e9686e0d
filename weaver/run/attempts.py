"""What a worker does in a target: run a node's program, or close the node with a receipt."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from weaver.basics.redaction import redact
from weaver.basics.states import ErrorNumber, Result
from weaver.basics.text import cut
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import PROGRAM, read_programs
from weaver.catalogue.workflows import Workflow
from weaver.engines.executor import Executor
from weaver.engines.inventory import read_relations
from weaver.engines.server import Silent
from weaver.engines.session import Rows, Session
from weaver.errors import DatabaseError, WeaverError
from weaver.program import variables as v
from weaver.program.ledger import Ledger, Receipt
from weaver.program.steps import Program, Variable
from weaver.project.companions import REJECTS
from weaver.run.calls import Call
from weaver.run.keeper import keeping
from weaver.run.plan import Node
from weaver.run.runs import Run
from weaver.run.samples import save_samples
from weaver.run.state import time_limit, timed_out
from weaver.sql.ordered import as_text
from weaver.sql.types import TableName

_ABANDONED = "A connection did not answer even then, so check its server and the network too."


class Outcome(NamedTuple):
    """How a node ended. A load's comes from its receipt."""

    result: Result
    message: str | None = None
    started: datetime | None = None  # none if it was not executed
    details: Mapping[str, Any] = {}
    receipt: Receipt | None = None
    diagnostics: Rows | None = None

    @classmethod
    def of(cls, receipt: Receipt) -> "Outcome":
        executed = receipt.outcome not in (Result.PENDING, Result.BLOCKED)
        details = {name: getattr(receipt, name) for name in (*v.COUNTS, "rows_unread", "refusal", "bookmark")}
        details |= {
            name: said
            for name in ("warning", "refresh", "refresh_reason", "rows_quarantined")
            if (said := getattr(receipt, name))
        }
        if receipt.checks:
            details["checks"] = json.loads(receipt.checks)
        started = receipt.started if executed else None
        return cls(Result(receipt.outcome), receipt.error_message, started, details, receipt)

    @property
    def is_failure(self) -> bool:
        return self.result in (Result.FAILED, Result.ERROR)


class Attempts:
    """The programs that one process is running."""

    def __init__(self, catalogue: Database, lease: timedelta) -> None:
        self._catalogue, self._lease = catalogue, lease
        self._calls: set[Call] = set()

    def run(
        self,
        node: Node,
        stored: str,
        inputs: Mapping[Variable, object],
        renew: Callable[[], object],
        now: datetime,
    ) -> Outcome:
        """Run a node's program within its `Timeout`, renewing its lease meanwhile."""
        program = PROGRAM.decode(stored)
        server = self._catalogue.server
        call = Call(server.engine.host, program, inputs, self._audits(program))

        def work(session: Session) -> Outcome:
            call.run(session)
            return outcome_of(call, session, node, now)

        # The time that a cancelled statement has to stop, before its connection is taken for silent.
        limit, grace = time_limit(node), self._lease.total_seconds() / 18
        with keeping(renew, self._lease, limit, call.cancel) as late:
            try:
                self._calls.add(call)
                scratch = program.leaves_tables or not server.dialect.scopes_temporary_tables
                return server.once(node.target, work, limit + grace, scratch=scratch)
            except Silent:
                call.abandon()
                raise DatabaseError(f"{timed_out(node)} {_ABANDONED}") from None
            except DatabaseError:
                if late.is_set():
                    raise DatabaseError(timed_out(node)) from None
                raise
            finally:
                self._calls.discard(call)

    def _audits(self, program: Program) -> dict[str, Program]:
        """A procedure calls those of its audits by itself."""
        stored = read_programs(self._catalogue, program.audits) if program.audits and program.steps else {}
        return {id.local: PROGRAM.decode(stored[id]) for id in program.audits if id in stored}

    def stop(self) -> None:
        for call in list(self._calls):
            call.cancel()


def inputs_of(
    run: Run, not_before: datetime | None, claimed: datetime, pepper: str | None
) -> dict[Variable, object]:
    options = run.options
    return {
        v.WORKFLOW: run.workflow.id,
        v.RELOAD: int(options.reload),
        v.WHOLE: int(options.whole),
        v.FAULT_TOLERANT: int(options.fault_tolerant),
        v.IGNORE_THRESHOLDS: int(options.ignore_stability_threshold),
        v.RETURN_REFUSAL: 1,
        v.NOT_BEFORE: not_before,
        v.CLAIMED: claimed,
        **dict(zip((v.RANGE_FROM, v.RANGE_TO), map(as_text, options.range), strict=False)),
        v.SUPPRESS_ROWS: int(not options.diagnose),
        v.PEPPER: pepper,
    }


def outcome_of(call: Call, session: Session, node: Node, started: datetime) -> Outcome:
    if not node.is_load:
        returned = call.results[-1] if call.results else None
        found = {each.name: call.variables[each] for each in v.SIGNATURES[node.task].outputs}
        result = Result.FAILED if any(found.values()) else Result.SUCCEEDED
        return Outcome(result, None, started, found, diagnostics=returned)
    receipt = Receipt.of(call.variables)
    if receipt.refusal:
        _fill_rejects(session, node, call.results)
    save_samples(session, node, str(call.variables[v.WORKFLOW]), call.results)
    return Outcome.of(receipt)


def _fill_rejects(session: Session, node: Node, returned: Sequence[Rows]) -> None:
    """A load that is rolled back returns its rejected rows, to be saved here."""
    table = TableName(node.target, node.object.schema, node.object.name)
    by_marker = {each.columns[-1]: each.rows for each in returned}
    if rows := by_marker.get(REJECTS.marker.name):
        for found in read_relations(session, REJECTS.of(table)):
            session.fill(session.dialect.table(found.name), found.columns, rows)


def failure(node: Node, error: Exception, started: datetime) -> Outcome:
    """A load that the database refused has failed. Anything else is an error in running the node."""
    result = Result.FAILED if node.is_load and isinstance(error, DatabaseError) else Result.ERROR
    text = str(error) if isinstance(error, WeaverError) else f"{type(error).__name__}: {error}"
    return Outcome(result, redact(text), started)


def is_conflict(error: DatabaseError) -> bool:
    """Whether another writer came first, which is no fault of this one."""
    return error.conflict or error.number == ErrorNumber.FENCE_MOVED


def seal(catalogue: Database, workflow: Workflow, node: Node, outcome: Outcome) -> Outcome:
    """Write a receipt and move the fence, so that no attempt can commit later. An existing receipt wins."""
    inputs = {v.WORKFLOW: workflow.id, v.MESSAGE: cut(outcome.message), v.BEGUN: outcome.started}

    def write(session: Session) -> Outcome:
        executor = Executor(session, inputs)
        ledger = Ledger.as_found(session.dialect, node.object, node.target, session.columns_of)
        executor.run(ledger.seal(outcome.result))
        return Outcome.of(Receipt.of(executor.variables))

    return catalogue.server.once(node.target, write, catalogue.limit)
