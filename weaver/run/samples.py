"""A few of the rows that a warning or an audit found. The target keeps them until its next load."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from weaver.basics.redaction import redact_row
from weaver.basics.text import cut
from weaver.engines.session import Rows, Session
from weaver.errors import DatabaseError
from weaver.program.checks import SAMPLE_OF, SAMPLE_ROWS, SAMPLE_WORKFLOW
from weaver.project.companions import SAMPLES
from weaver.run.plan import Node
from weaver.sql.types import TableName

_LONGEST_VALUE = 200


class Sample(NamedTuple):
    of: str  # such as "warn: Hall is usual"
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


def save_samples(session: Session, node: Node, workflow: str, returned: Sequence[Rows]) -> None:
    """The load has committed, so to fail here would only hide its outcome."""
    sql, table = session.dialect, SAMPLES.of(TableName(node.target, *node.object[1:]))
    insert = f"insert into {sql.table(table)} ({sql.listed([SAMPLE_WORKFLOW, SAMPLES.marker])})"
    for found, label in pairwise(returned):
        if tuple(label.columns) == (SAMPLE_OF,):
            rows = [[*map(_plain, redact_row(row))] for row in found.rows[:SAMPLE_ROWS]]
            text = json.dumps(Sample(label.rows[0][0], [*found.columns], rows))
            with suppress(DatabaseError):
                session.run(f"{insert} values ({sql.literal(workflow)}, {sql.literal(text)})")


def read_samples(session: Session, table: TableName, workflow: str) -> Iterator[Sample]:
    sql = session.dialect
    own = f"{sql.column(SAMPLE_WORKFLOW)} = {sql.literal(workflow)}"
    for (text,) in session.rows(
        f"select {SAMPLES.marker.name} from {sql.table(SAMPLES.of(table))} where {own}"
    ):
        yield Sample(*json.loads(text))


def _plain(value: object) -> object:
    if value is None or isinstance(value, int | bool):
        return value
    return cut(f"0x{value.hex()}" if isinstance(value, bytes) else str(value), _LONGEST_VALUE)
