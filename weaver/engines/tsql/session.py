"""A session on a T-SQL engine, through pyodbc."""

import re
import struct
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import pyodbc

from weaver.basics.redaction import redact
from weaver.engines.batches import line_of, parser, parsing, spool
from weaver.engines.dialect import Dialect
from weaver.engines.session import Row, Rows, Session
from weaver.errors import DatabaseError
from weaver.sql.types import DATETIME, MAX, Column, SqlType, national

pyodbc.pooling = False  # the driver's pool keeps temporary tables, and may not tell tokens apart
pyodbc.native_uuid = True

Converters = Mapping[int, Callable[[Any], object]]  # by ODBC type

CONFLICTS = {1204, 1205, 1222, 3960, 3961, 24556, 24706}
TRANSIENT = {233, 997, 4221, 6005, 10053, 10054, 10060, 10928, 10929, 24804}
TRANSIENT |= {40143, 40197, 40501, 40540, 40613, 49918, 49919, 49920}  # Azure SQL's own
TRANSIENT_STATES = {"08001", "08007", "08S01", "HYT00", "HYT01"}
_DATETIMEOFFSET = -155
_NATIONAL = (pyodbc.SQL_WCHAR, pyodbc.SQL_WVARCHAR, pyodbc.SQL_WLONGVARCHAR)
_STATEMENT_BYTES, _LONGEST_JSON_ROW, _LONGEST_SHORT_TEXT = 4_000_000, 4000, 2000
_UNREADABLE = "A column has a type that cannot be read, such as sql_variant or geography. Cast it to text."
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
    if "HY106" in (state, text):
        return DatabaseError(_UNREADABLE)
    transient = number in TRANSIENT or state in TRANSIENT_STATES
    return DatabaseError(redact(message), number=number, transient=transient, conflict=number in CONFLICTS)


class OdbcSession(Session):
    def __init__(self, dialect: Dialect, database: str, connection: pyodbc.Connection) -> None:
        super().__init__(dialect, database)
        self._connection = connection
        self._running: pyodbc.Cursor | None = None
        # The driver crashes if a handle is freed, or cancelled again, while another thread cancels it.
        self._cancelling = threading.Lock()

    @contextmanager
    def _converting(self, more: Converters | None = None) -> Iterator[None]:
        """Only while rows are fetched, since the driver describes any type that has a converter as text."""
        converters = {_DATETIMEOFFSET: _datetimeoffset, **(more or {})}
        for type, convert in converters.items():
            self._connection.add_output_converter(type, convert)
        try:
            yield
        finally:
            with suppress(pyodbc.Error):  # the connection has been closed
                for type in converters:
                    self._connection.remove_output_converter(type)

    @contextmanager
    def _cursor(self, sql: str, bound: str | None = None) -> Iterator[pyodbc.Cursor]:
        try:
            self._running = cursor = self._connection.cursor()
            cursor.noscan = True  # braces in an author's text are not ODBC escapes
            if bound is not None and len(bound) > _LONGEST_SHORT_TEXT:
                # Otherwise it is sent as ntext, which a UTF-8 collation refuses.
                cursor.setinputsizes([(pyodbc.SQL_WVARCHAR, 0, 0)])
            try:
                yield cursor.execute(sql, *([] if bound is None else [bound]))
            finally:
                with self._cancelling:
                    self._running = None
            cursor.close()
        except pyodbc.Error as error:
            raise translated(error) from None

    def _drain(
        self, sql: str, bound: str | None = None, converters: Converters | None = None
    ) -> list[tuple[Any, list[Row]]]:
        """An error late in a batch only shows once every earlier result has been read."""
        results = []
        with self._cursor(sql, bound) as cursor:
            while True:
                if cursor.description:
                    with self._converting(converters):
                        results.append((cursor.description, list(map(tuple, cursor.fetchall()))))
                if not cursor.nextset():
                    break
        return results

    def results(self, sql: str, pepper: str | None = None) -> list[Rows]:
        return [Rows([column[0] for column in columns], rows) for columns, rows in self._drain(sql, pepper)]

    def write(self, sql: str, pepper: str | None = None) -> int:
        return int(self.results(f"{sql};\nselect @@rowcount", pepper)[-1].rows[0][0])

    def describe(self, sql: str) -> list[list[Column]]:
        """The driver describes all text alike, and tells which is national only by how it converts a row."""
        shapes = []
        for columns, rows in self._drain(sql, converters=dict.fromkeys(_NATIONAL, lambda _: national)):
            shape = [
                Column(name, _described(kind, size, scale)) for name, kind, _, _, size, scale, _ in columns
            ]
            marked = zip(shape, rows[0] if rows else [None] * len(shape), strict=True)
            shapes.append(
                [c._replace(type=national(c.type)) if mark is national else c for c, mark in marked]
            )
        return shapes

    def export(self, query: str, folder: Path) -> Generator[Path, None, None]:
        with self._cursor(query) as cursor:
            with self._converting():
                yield from spool(map(line_of, cursor), folder)
            while cursor.nextset():
                pass

    def take(self, table: str, columns: Sequence[Column], query: str) -> None:
        """As JSON in one parameter, which stays in this connection and makes one file on Fabric."""
        types = [_parsed_as(each.type) for each in columns]
        values = (f"cast(#{n} as timestamp)" if t == DATETIME else f"#{n}" for n, t in enumerate(types, 1))
        array = f"to_json([{', '.join(f'cast({each} as varchar)' for each in values)}])"
        shape = ", ".join(f"c{n} {type} '$[{n}]'" for n, type in enumerate(types))
        insert = (
            f"insert into {table} ({self.dialect.listed(columns)})\nselect * from openjson(?) with ({shape})"
        )
        # Servers differ over binary values, escapes and long text in JSON, so those rows go as literals.
        is_odd = rf"(contains(_json, '\') or strlen(_json) > {_LONGEST_JSON_ROW})"
        is_odd = "true" if any(each.type.is_binary for each in columns) else is_odd
        with parser() as duckdb:
            with parsing():
                duckdb.execute(f"create table batch as select *, {array} as _json from ({query})")
            [(widest,)] = duckdb.execute("select coalesce(max(strlen(_json)), 1) from batch").fetchall()
            duckdb.execute(f"select * exclude (_json) from batch where {is_odd}")
            while rows := duckdb.fetchmany(_STATEMENT_BYTES // widest + 1):
                self.fill(table, columns, rows)
            duckdb.execute(f"select _json from batch where not {is_odd}")
            while rows := duckdb.fetchmany(_STATEMENT_BYTES // min(widest, _LONGEST_JSON_ROW)):
                self._drain(insert, f"[{','.join(each for (each,) in rows)}]")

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


def _parsed_as(type: SqlType) -> SqlType:
    """OPENJSON would cut a long text silently, and the older time types take only three fractional digits."""
    if type.is_text or type.name in ("text", "ntext", "xml"):
        return SqlType("nvarchar", MAX)
    return DATETIME if "datetime" in type.name else type


def _described(kind: type, size: int, scale: int) -> SqlType:
    if kind is int:
        return SqlType({3: "tinyint", 5: "smallint", 19: "bigint"}.get(size, "int"))
    if kind is Decimal:
        return SqlType("decimal", size, scale)
    if kind is float:
        return SqlType("real" if size in (7, 24) else "float")
    if kind is datetime or (kind is not str and size - scale in (26, 27) and scale):  # or a datetimeoffset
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
