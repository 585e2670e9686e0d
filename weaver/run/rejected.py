"""A sample of the rows that a run rejected or quarantined, or that a check or an audit found."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from weaver.basics.identity import ObjectId, warehouse_name
from weaver.basics.redaction import redact_row
from weaver.basics.report import Report
from weaver.basics.states import Otherwise
from weaver.catalogue.database import Database
from weaver.engines.session import Session
from weaver.errors import DatabaseError
from weaver.program.checks import AUDIT, SAMPLE_ROWS
from weaver.project.companions import QUARANTINE, REJECTS, Companion
from weaver.run.reports import LoadNode, LoadRunReport
from weaver.run.samples import read_samples
from weaver.sql.types import TableName

_VERBS = {Otherwise.WARN: "warned of", AUDIT: "was rolled back for"}


@dataclass(frozen=True)
class Rejects(Report):
    """The rows that failed in one load for one reason, and the first few of them."""

    logical_id: str
    reason: str
    count: int
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    verb: str = "rejected"  # what the load did about them


def rejected_rows(catalogue: Database, report: LoadRunReport) -> list[Rejects]:
    """A table of rejects lasts until the next load, so an older run has none to show."""
    found: list[Rejects] = []
    for node in report.nodes:
        has_failures = node.has_rejects or node.rows_quarantined or any(each.failures for each in node.checks)
        if has_failures and not _was_loaded_since(catalogue, node):
            id = ObjectId.parse(node.logical_id)
            table = TableName(warehouse_name(node.physical_target), id.schema, id.name)
            # A target that cannot be reached must not prevent the rest of the report.
            with suppress(DatabaseError), catalogue.server.session(table.database) as session:
                found += _by_reason(session, REJECTS, table, node, "rejected") if node.has_rejects else ()
                found += (
                    _by_reason(session, QUARANTINE, table, node, "quarantined")
                    if node.rows_quarantined
                    else ()
                )
                found += _sampled(session, table, node, report.workflow_id or "")
    return found


def _was_loaded_since(catalogue: Database, node: LoadNode) -> bool:
    later = catalogue.read(
        "select count(*) from _.LoadStatistic where [Item name] = {item} and [Schema name] = {schema} "
        "and [Object name] = {name} and [Started datetime] > {started}",
        started=datetime.fromisoformat(node.started_at or ""),
        **ObjectId.parse(node.logical_id)._asdict(),
    )
    return bool(later[0][0])


def _sampled(session: Session, table: TableName, node: LoadNode, workflow: str) -> Iterator[Rejects]:
    failed = {f"{c.otherwise}: {c.name}": c for c in node.checks if c.failures and c.otherwise in _VERBS}
    for of, columns, rows in read_samples(session, table, workflow) if failed else ():
        check = failed[of]
        reason = of if check.otherwise == AUDIT else f"check: {check.name}"
        yield Rejects(node.logical_id, reason, check.failures or 0, columns, rows, _VERBS[check.otherwise])


def _by_reason(
    session: Session, companion: Companion, name: TableName, node: LoadNode, verb: str
) -> list[Rejects]:
    sql, found = session.dialect, []
    table, column = sql.table(companion.of(name)), sql.column(companion.marker)
    for reason, count in sorted(session.rows(f"select {column}, count(*) from {table} group by {column}")):
        first = sql.first(SAMPLE_ROWS, f"* from {table} where {column} = {sql.literal(reason)}")
        columns, rows = session.results(first)[-1]  # the reason is the last column
        found.append(
            Rejects(
                node.logical_id, reason, count, columns[:-1], [redact_row(row[:-1]) for row in rows], verb
            )
        )
    return found
