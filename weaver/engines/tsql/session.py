"""A session on a T-SQL engine, through pyodbc."""

import re
import struct
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyodbc

from weaver.basics.redaction import redact
from weaver.engines.dialect import Dialect
from weaver.engines.session import BATCH_ROWS, Row, Rows, Session
from weaver.errors import DatabaseError
from weaver.sql.types import MAX, Column, SqlType

pyodbc.pooling = False  # the driver's pool keeps temporary tables, and may not tell tokens apart
pyodbc.native_uuid = True

CONFLICTS = {1204, 1205, 1222, 3960, 3961, 24556, 24706}
TRANSIENT = {233, 997, 4221, 6005, 10053, 10054, 10060, 10928, 10929, 24804}
TRANSIENT |= {40143, 40197, 40501, 40540, 40613, 49918, 49919, 49920}  # Azure SQL's own
TRANSIENT_STATES = {"08001", "08007", "08S01", "HYT00", "HYT01"}
_DATETIMEOFFSET = -155
_MOST_VALUES_ROWS = 1000
# The prefix that drivers add to a message: its state, and the name of each layer that passed it on.
_ROUTE = re.compile(r"^(\[\w{5}\] )?(\[(Microsoft|FreeTDS|unixODBC|Driver Manager|[^]]*SQL Server)\])*")
CAPACITY = {
    24800: "The Fabric capacity is paused. Resume it in the Azure portal, then try again.",
    24801: "The Fabric capacity is throttled. Wait for it to recover, or raise its size.",
    24802: "The Fabric capacity was paused. Resume it in the Azure portal, then try again.",
}


def translated(error: pyodbc.Error) -> DatabaseError:
    """The native number is only in the text, and the state alone does not say what a retry can cure."""
    state, text = str(error.args[0]), str(error.args[-1])
    found = re.search(r"\((\d+)\) \(SQL\w+\)", text)
    number = int(found[1]) if found else None
    message = _ROUTE.sub("", text[: found.start()] if found else text).strip()
    if number in CAPACITY:
        return DatabaseError(CAPACITY[number], number=number)
    transient = number in TRANSIENT or state in TRANSIENT_STATES
    return DatabaseError(redact(message), number=number, transient=transient, conflict=number in CONFLICTS)


class OdbcSession(Session):
    def __init__(self, dialect: Dialect, database: str, connection: pyodbc.Connection) -> None:
        super().__init__(dialect, database)
        self._connection = connection
        self._running: pyodbc.Cursor | None = None
        # The driver crashes if a handle is freed, or cancelled again, while another thread cancels it.
        self._cancelling = threading.Lock()
        connection.add_output_converter(_DATETIMEOFFSET, _datetimeoffset)

    @contextmanager
    def _cursor(self, sql: str, pepper: str | None = None) -> Iterator[pyodbc.Cursor]:
        try:
            self._running = cursor = self._connection.cursor()
            cursor.noscan = True  # braces in an author's text are not ODBC escapes
            try:
                yield cursor.execute(sql, *([] if pepper is None else [pepper]))
            finally:
                with self._cancelling:
                    self._running = None
            cursor.close()
        except pyodbc.Error as error:
            raise translated(error) from None

    def _drain(self, sql: str, pepper: str | None = None) -> list[tuple[Any, list[Row]]]:
        """An error late in a batch only shows once every earlier result has been read."""
        results = []
        with self._cursor(sql, pepper) as cursor:
            while True:
                if cursor.description:
                    results.append((cursor.description, list(map(tuple, cursor.fetchall()))))
                if not cursor.nextset():
                    break
        return results

    def results(self, sql: str, pepper: str | None = None) -> list[Rows]:
        return [Rows([column[0] for column in columns], rows) for columns, rows in self._drain(sql, pepper)]

    def write(self, sql: str, pepper: str | None = None) -> int:
        return int(self.results(f"{sql};\nselect @@rowcount", pepper)[-1].rows[0][0])

    def describe(self, sql: str) -> list[list[Column]]:
        return [
            [Column(name, _described(kind, size, scale)) for name, kind, _, _, size, scale, _ in columns]
            for columns, _ in self._drain(sql)
        ]

    def stream(self, query: str) -> Generator[Sequence[Row], None, None]:
        with self._cursor(query) as cursor:
            while batch := cursor.fetchmany(BATCH_ROWS):
                yield list(map(tuple, batch))
            while cursor.nextset():
                pass

    def fill(self, table: str, columns: Sequence[Column], batches: Iterable[Sequence[Row]]) -> None:
        # Many rows to a statement: `executemany` sends one each, and on Fabric each makes a file.
        insert = f"insert into {table} ({self.dialect.listed(columns)}) values\n"
        for batch in batches:
            rows = [f"({', '.join(map(self.dialect.literal, row))})" for row in batch]
            for start in range(0, len(rows), _MOST_VALUES_ROWS):
                self.run(insert + ",\n".join(rows[start : start + _MOST_VALUES_ROWS]))

    def cancel(self) -> None:
        if self._cancelling.acquire(blocking=False):
            try:
                with suppress(pyodbc.Error):
                    if cursor := self._running:
                        cursor.cancel()
            finally:
                self._cancelling.release()

    def close(self) -> None:
        with suppress(pyodbc.Error):
            self._connection.close()


def _described(kind: type, size: int, scale: int) -> SqlType:
    if kind is int:
        return SqlType({3: "tinyint", 5: "smallint", 19: "bigint"}.get(size, "int"))
    if kind is Decimal:
        return SqlType("decimal", size, scale)
    if kind is float:
        return SqlType("real" if size in (7, 24) else "float")
    if kind is datetime or (kind is not str and size - scale in (26, 27) and scale):
        # The driver describes datetime and datetime2(3) alike; six digits hold both.
        return SqlType("datetime2", 6 if scale == 3 else scale)
    if kind is time:
        return SqlType("time", scale)
    if kind in (str, bytes, bytearray):
        return SqlType("varchar" if kind is str else "varbinary", size if 0 < size <= 8000 else MAX)
    return SqlType({bool: "bit", date: "date", UUID: "uniqueidentifier"}.get(kind, "sql_variant"))


def _datetimeoffset(packed: bytes | None) -> datetime | None:
    if packed is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", packed)
    zone = timezone(timedelta(hours=hours, minutes=minutes))
    return datetime(year, month, day, hour, minute, second, nanoseconds // 1000, zone)
