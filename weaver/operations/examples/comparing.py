"""Holding a table's rows against those that a step expects."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from weaver.engines.inventory import read_relation
from weaver.engines.session import Row
from weaver.operations.examples.report import Difference
from weaver.operations.examples.scratch import Scratch
from weaver.operations.examples.values import fetched
from weaver.project.companions import REJECTS
from weaver.project.examples.model import Output, target_of
from weaver.project.header.fields import MANAGED
from weaver.reading.yaml_text import fold
from weaver.sources.values import SQL
from weaver.sql.types import TEXT, TYPE_NAMES, Column, Relation, TableName, names

_SIGNIFICANT_DIGITS = {"float": 12, "real": 6}  # the rest depend on the order in which an engine adds


def _relation(scratch: Scratch, output: Output) -> Relation | None:
    id, companion = output
    table = TableName(target_of(id.item), id.schema, id.name)
    with scratch.server().session(table.database) as session:
        return read_relation(session, companion.of(table) if companion else table)


def columns_of(scratch: Scratch, output: Output) -> list[Column]:
    """A type that only DuckDB has, such as a list, is compared as text."""
    is_rejects = output.companion == REJECTS  # a table that exists only while it has rows
    found = _relation(scratch, Output(output.id) if is_rejects else output)
    assert found
    columns = [each if each.type.name in TYPE_NAMES else each._replace(type=TEXT) for each in found.columns]
    if not is_rejects:
        return columns
    # A rejected value is as it was read, and not yet fitted to its column.
    own = [each for each in columns if fold(each.name) not in MANAGED]
    return [
        *(each._replace(type=TEXT) if each.type.is_text else each for each in own),
        REJECTS.marker,
    ]


def rows_of(scratch: Scratch, output: Output, columns: Sequence[Column]) -> list[Row]:
    if not (found := _relation(scratch, output)):
        return []
    values = [fetched(SQL.column(c) if c.name in names(found.columns) else "null", c.type) for c in columns]
    query = f"select {', '.join(['1', *values])} from {SQL.table(found.name)} order by all"
    return [row[1:] for row in scratch.run(found.name.database, query)]


class Comparison:
    """Rows are compared as bags."""

    def __init__(self, columns: Sequence[Column], steps: Sequence[tuple[datetime, datetime]]) -> None:
        """`steps` are the start and end of each so far. A time within one counts as its start."""
        self._columns, self._steps = columns, steps

    def _settled(self, row: Row) -> Row:
        return tuple(
            next((start for start, end in self._steps if start <= value <= end), value)
            if isinstance(value, datetime)
            else value
            for value in row
        )

    def _compared(self, row: Row) -> Row:
        def compared(value: Any, column: Column) -> Any:
            if not isinstance(value, float):
                return value
            return f"{value + 0.0:.{_SIGNIFICANT_DIGITS[column.type.name]}g}"  # adding 0 drops the sign of -0

        return tuple(map(compared, self._settled(row), self._columns))

    def _difference(self, side: str, line: int | None, row: Row) -> Difference:
        return Difference(side, line, dict(zip(names(self._columns), self._settled(row), strict=True)))

    def differences(self, expected: Sequence[tuple[int, Row]], actual: Sequence[Row]) -> list[Difference]:
        """Each expected row comes with its line."""
        spare, found = Counter(map(self._compared, actual)), []
        for line, row in expected:
            if spare[key := self._compared(row)]:
                spare[key] -= 1
            else:
                found.append(self._difference("missing", line, row))
        for row in actual:
            if spare[key := self._compared(row)]:
                spare[key] -= 1
                found.append(self._difference("unexpected", None, row))
        return found
