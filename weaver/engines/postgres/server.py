"""PostgreSQL, through psycopg."""

import logging
import re
import select
import shutil
import socket
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from weaver.basics.redaction import redact
from weaver.engines.address import Address
from weaver.engines.batches import parser, parsing, spool
from weaver.engines.dialect import Dialect
from weaver.engines.registry import ENGINES
from weaver.engines.server import Server
from weaver.engines.session import Row, Rows, Session
from weaver.errors import DatabaseError
from weaver.sql.types import Column

logging.getLogger("psycopg").setLevel(logging.WARNING)  # at debug level it quotes connection details

# By SQLSTATE, or by its class.
CONFLICTS = ("40001", "40P01", "55P03")
TRANSIENT = ("08", "53", "57P01", "57P02", "57P03", "25P03")
# How a Source reads the types whose own text would not do. That of money has the server's currency in it.
_EXPORTED = {"bool": "cast({} as integer)", "money": "cast({} as numeric)"}
_FIRST_USER_TYPE = 16384
_DEFAULTS = {"connect_timeout": 15, "application_name": "weaver", "client_encoding": "utf8"}
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, MDY",
    "standard_conforming_strings": "on",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "IntervalStyle": "postgres",
    "jit": "off",
    # A worker that stalls in mid-transaction must not hold the fence for ever.
    "lock_timeout": "60s",
    "idle_in_transaction_session_timeout": "120s",
}


class PostgresServer(Server):
    engine = ENGINES["postgres"]
    reads_across_databases = False

    def __init__(self, address: Address) -> None:
        super().__init__()
        self.place = repr(address) or "the default host"
        self.default_database = address.database
        self._address = address

    def connect(self, database: str) -> Session:
        address = self._address
        host = address.host.strip("[]")
        given = {"user": address.user, "password": address.password, "host": host, "port": address.port}
        options: dict[str, Any] = _DEFAULTS | {name: value for name, value in given.items() if value}
        options |= address.options | {"dbname": database}
        try:
            connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        except psycopg.Error as error:
            raise self._refused(database, redact(str(error))) from None
        session = _Session(self.dialect, database, connection)
        session.run("; ".join(f"set {name} = '{value}'" for name, value in _SETTINGS.items()))
        return session

    def _refused(self, database: str, reason: str) -> DatabaseError:
        if re.search("too many (connections|clients)|remaining connection slots", reason):
            self.close_idle()  # this process may be holding the ones that it needs
            message = f"{self} has no free connection. Allow more, or lower warehouse_concurrency."
            return DatabaseError(message, conflict=True)
        if "password" in reason or "role " in reason or "pg_hba" in reason:
            remedy = "Check the user and password in the connection."
            return DatabaseError(f"{self} refused the sign-in. {remedy}")
        if "database " in reason and "does not exist" in reason:
            create = f"create database {self.dialect.quote(database)}"
            return DatabaseError(f"{self} has no Warehouse/{database}. Correct the name, or run: {create}")
        reason = reason.splitlines()[0]
        transient = "invalid connection option" not in reason
        message = f"{self} cannot be reached: {reason}. Check the connection."
        return DatabaseError(message, transient=transient)


class _Session(Session):
    def __init__(self, dialect: Dialect, database: str, connection: psycopg.Connection[Row]) -> None:
        super().__init__(dialect, database)
        self._connection = connection

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.RawCursor[Row]]:
        try:
            with psycopg.RawCursor(self._connection) as cursor:
                yield cursor
        except psycopg.Error as error:
            state = error.sqlstate or ("08" if isinstance(error, psycopg.OperationalError) else "")
            parts = [error.diag.message_primary or str(error), error.diag.message_detail]
            message, transient = redact(": ".join(filter(None, parts))), state.startswith(TRANSIENT)
            raise DatabaseError(
                message, transient=transient, conflict=state in CONFLICTS, code=state
            ) from None

    def results(self, sql: str, pepper: str | None = None) -> list[Rows]:
        with self._cursor() as cursor:
            columns = cursor.execute(sql.encode(), None if pepper is None else [pepper]).description
            return [Rows([column.name for column in columns], cursor.fetchall())] if columns else []

    def write(self, sql: str, pepper: str | None = None) -> int:
        with self._cursor() as cursor:
            return cursor.execute(sql.encode(), None if pepper is None else [pepper]).rowcount

    def describe(self, sql: str) -> list[list[Column]]:
        with self._cursor() as cursor:
            columns = cursor.execute(sql.encode()).description or ()
            read, as_input = self.dialect.read_type, self.dialect.input_type
            return [[Column(column.name, as_input(read(column.type_display))) for column in columns]]

    def export(self, query: str, folder: Path) -> Generator[Path, None, None]:
        with self._cursor() as cursor:
            columns = cursor.execute(f"select * from (\n{query}\n) as q limit 0".encode()).description or ()
            names = [f"c{number}" for number in range(len(columns))]
            forms = (_EXPORTED.get(column.type_display, "{}") for column in columns)
            values = ", ".join(map(str.format, forms, names))
            rows = f"select 1, {values} from (\n{query}\n) as q ({', '.join(names)})"
            with cursor.copy(f"copy ({rows}) to stdout (format csv)".encode()):
                yield from spool(self._copied(), folder)

    def _copied(self) -> Iterator[memoryview]:
        """Straight from libpq, since psycopg's own loop takes longer over a row than the server does."""
        connection = self._connection.pgconn
        while True:
            size, line = connection.get_copy_data(1)
            if size > 0:
                yield line
            elif size == 0:  # waiting here, and not in libpq, lets the other threads run
                select.select([connection.socket], [], [])
                connection.consume_input()
            else:
                break
        while result := connection.get_result():
            if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)

    def take(self, table: str, columns: Sequence[Column], query: str) -> None:
        values = (rf"'\x' || hex(#{n})" if c.type.is_binary else f"#{n}" for n, c in enumerate(columns, 1))
        statement = f"copy {table} ({self.dialect.listed(columns)}) from stdin (format csv)".encode()
        with TemporaryDirectory() as folder, parser() as duckdb:
            file = Path(folder, "batch.csv")
            with parsing():
                duckdb.sql(f"select {', '.join(values)} from ({query})").write_csv(str(file), header=False)
            with self._cursor() as cursor, cursor.copy(statement) as copy, file.open("rb") as rows:
                shutil.copyfileobj(rows, copy)

    def receive(self, source: Session, query: str, table: str) -> bool:
        if not isinstance(source, _Session):
            return False
        with source._cursor() as theirs, self._cursor() as ours:
            columns = theirs.execute(f"{query} limit 0".encode()).description or ()
            # A type that is not built in, such as an enum, is known only in its own database.
            types = {c.name: c.type_display if c.type_code < _FIRST_USER_TYPE else "text" for c in columns}
            types |= {name: 'varchar collate "C"' for name, type in types.items() if type == "varchar"}
            listed = ", ".join(f"{self.dialect.quote(name)} {type}" for name, type in types.items())
            ours.execute(f"create temporary table {table} ({listed})".encode())
            with (
                theirs.copy(f"copy ({query}) to stdout".encode()) as rows,
                ours.copy(f"copy {table} from stdin".encode()) as copy,
            ):
                for row in rows:
                    copy.write(row)
        return True

    def forget(self) -> bool:
        with suppress(DatabaseError):
            self.run("discard temp")
            return True
        return False

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe()

    def sever(self) -> None:
        with (
            suppress(psycopg.Error, OSError),
            socket.socket(fileno=socket.dup(self._connection.fileno())) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()
