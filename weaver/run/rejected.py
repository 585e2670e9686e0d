"""A sample of the rows that a run rejected."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from weaver.basics.identity import ObjectId, warehouse_name
from weaver.basics.redaction import redact_row
from weaver.basics.report import Report
from weaver.catalogue.database import Database
from weaver.engines.session import Session
from weaver.errors import DatabaseError
from weaver.program.target import REASON
from weaver.project.companions import REJECTS
from weaver.run.reports import LoadNode, LoadRunReport
from weaver.sql.types import TableName

ROWS_SHOWN = 5


@dataclass(frozen=True)
class Rejects(Report):
    """The rows that one load rejected for one reason, and the first few of them."""

    logical_id: str
    reason: str
    count: int
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


def rejected_rows(catalogue: Database, report: LoadRunReport) -> list[Rejects]:
    """A table of rejects lasts until the next load, so an older run has none to show."""
    found = []
    for node in report.nodes:
        if node.has_rejects and not _was_loaded_since(catalogue, node):
            id = ObjectId.parse(node.logical_id)
            table = REJECTS.of(TableName(warehouse_name(node.physical_target), id.schema, id.name))
            # A target that cannot be reached must not prevent the rest of the report.
            with suppress(DatabaseError), catalogue.server.session(table.database) as session:
                found += _by_reason(session, table, node)
    return found


def _was_loaded_since(catalogue: Database, node: LoadNode) -> bool:
    later = catalogue.read(
        "select count(*) from _.LoadStatistic where [Item name] = {item} and [Schema name] = {schema} "
        "and [Object name] = {name} and [Started datetime] > {started}",
        started=datetime.fromisoformat(node.started_at or ""),
        **ObjectId.parse(node.logical_id)._asdict(),
    )
    return bool(later[0][0])


def _by_reason(session: Session, name: TableName, node: LoadNode) -> list[Rejects]:
    sql, found = session.dialect, []
    table, column = sql.table(name), sql.quote(REASON.name)
    for reason, count in sorted(session.rows(f"select {column}, count(*) from {table} group by {column}")):
        first = sql.first(ROWS_SHOWN, f"* from {table} where {column} = {sql.literal(reason)}")
        columns, rows = session.results(first)[-1]  # the reason is the last column
        found.append(
            Rejects(node.logical_id, reason, count, columns[:-1], [redact_row(row[:-1]) for row in rows])
        )
    return found
