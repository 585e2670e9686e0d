"""A folder of DuckDB files, all attached to one engine inside this process."""

import re
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from weaver.basics.redaction import redact
from weaver.engines import batches
from weaver.engines.registry import ENGINES
from weaver.engines.server import Server
from weaver.engines.session import Row, Rows, Session
from weaver.errors import ConfigError, DatabaseError, did_you_mean
from weaver.sql.types import Column

_RESERVED = ("main", "memory", "system", "temp")
LONGEST_WAIT_SECONDS = 600
# The next is tried when a statement runs out, and after the last there is none. Parquet may need the second.
_MEMORY_LIMITS = (batches.MEMORY_LIMIT, "320MB")


class DuckDBFolder(Server):
    engine = ENGINES["duckdb"]
    is_private = True

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.place = str(folder)
        self._folder = folder
        self._engine: duckdb.DuckDBPyConnection | None = None
        self._attached: set[str] = set()
        self._holders = self._limited = 0
        self._limits, self._was_limited = list(_MEMORY_LIMITS), False

    @classmethod
    def locate(cls, url: str, folder: Path, workspace: str | None) -> tuple[Any, ...]:
        return ((folder / Path(url.partition(":")[2]).expanduser()).resolve(),)

    @classmethod
    def split_source(cls, url: str) -> tuple[str, str | None]:
        file = Path(url.partition(":")[2])
        return (f"duckdb:{file.parent}", file.stem) if file.suffix == ".duckdb" else (url, None)

    @property
    def default_database(self) -> str | None:  # type: ignore[override]
        return names[0] if len(names := self._files()) == 1 else None

    def _files(self) -> list[str]:
        return sorted(file.stem for file in self._folder.glob("*.duckdb"))

    def exists(self, database: str) -> bool:
        return (self._folder / f"{database}.duckdb").is_file()

    def create(self, database: str) -> None:
        if database.lower() in _RESERVED:
            raise ConfigError(f'DuckDB keeps the name "{database}" for itself. Give the Warehouse another.')
        self._check_case(database)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(
                f"{self._folder} cannot be made: {error.strerror}. Choose another folder."
            ) from None
        with self.held(), self._lock:
            self._attach(database)

    def _check_case(self, database: str) -> None:
        """DuckDB cannot attach two files whose names differ only by case."""
        for other in (
            each for each in self._files() if each != database and each.lower() == database.lower()
        ):
            if database in self._files():
                raise ConfigError(
                    f"{self._folder} holds both {database}.duckdb and {other}.duckdb, which DuckDB cannot "
                    "tell apart. Delete the one that you do not use."
                )
            raise ConfigError(f'There is no Warehouse/{database} in {self._folder}. Did you mean "{other}"?')

    def connect(self, database: str) -> Session:
        if not self.exists(database):
            hint = did_you_mean(database, self._files()) or " Run weaver build, or correct the name."
            raise DatabaseError(f"There is no Warehouse/{database} in {self._folder}.{hint}")
        with self._lock:
            session = _Session(self, database, self._attach(database).cursor())
        session.run(f"use {self.dialect.quote(database)}.main")
        return session

    @contextmanager
    def held(self, say: Callable[[str], None] = lambda _: None) -> Iterator[None]:
        with self._lock:
            self._open(say)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._close()

    def rest(self, seconds: float) -> None:
        with self._lock:
            if self._holders == 1:
                self._close()
        time.sleep(seconds)

    def _open(self, say: Callable[[str], None]) -> None:
        if self._engine or not self._folder.is_dir():
            return
        # The engine's own file is the lock: one process at a time can have it open.
        started, told = time.monotonic(), False
        while self._engine is None:
            try:
                self._engine = duckdb.connect(self._folder / "weaver_lock", config=batches.DUCKDB_SETTINGS)
            except duckdb.Error as error:
                if not _is_held(error) or time.monotonic() - started > LONGEST_WAIT_SECONDS:
                    raise _cannot_open(self._folder / "weaver_lock", error) from None
                if not told:
                    say(f"Waiting for another weaver process to finish with {self._folder}")
                told = True
                time.sleep(0.1)
        try:
            self._engine.execute("set global TimeZone = 'UTC'")
            for database in self._files():  # a view may read any of them
                if database.lower() not in _RESERVED:
                    self._attach(database)
        except BaseException:
            self._close()
            raise

    def _attach(self, database: str) -> duckdb.DuckDBPyConnection:
        assert self._engine
        file = self._folder / f"{database}.duckdb"
        if database not in self._attached:
            self._check_case(database)
            try:
                path = self.dialect.literal(str(file))
                self._engine.execute(f"attach {path} as {self.dialect.quote(database)}")
            except duckdb.Error as error:
                raise _cannot_open(file, error) from None
            self._attached.add(database)
        return self._engine

    def _close(self) -> None:
        self.close_idle()
        if self._engine:
            if self._was_limited:  # since closing rewrites the rows that were loaded under it
                with suppress(duckdb.Error):
                    self._engine.execute(self._limit_setting())
            self._engine.close()
        self._engine, self._was_limited = None, False
        self._attached.clear()

    @contextmanager
    def limit_memory(self, session: Session) -> Iterator[None]:
        """The limit is the whole engine's, so it stands until the last session that wants it is done."""
        with self._lock:
            self._limited += 1
            self._was_limited = True
            session.run(self._limit_setting())
        try:
            yield
        finally:
            with self._lock:
                self._limited -= 1
                if not self._limited and self._engine:
                    self._engine.execute("reset memory_limit")

    def make_room(self) -> bool:
        """Raise the memory limit for good, after a statement has run out. False if there was no limit."""
        with self._lock:
            if self._limited and self._engine:
                del self._limits[:1]
                self._engine.execute(self._limit_setting())
            return len(self._limits) < len(_MEMORY_LIMITS)

    def _limit_setting(self) -> str:
        return f"set memory_limit = '{self._limits[0]}'" if self._limits else "reset memory_limit"


def _is_held(error: duckdb.Error) -> bool:
    return "Conflicting lock" in str(error) or "another process" in str(error)


def _cannot_open(file: Path, error: duckdb.Error) -> DatabaseError:
    if not _is_held(error):
        return DatabaseError(f"{file} cannot be opened: {error}")
    process = re.search(r"PID \d+", str(error))
    holder = f"another process ({process[0]})" if process else "another process"
    return DatabaseError(f"{file} is held open by {holder}. Close it there, then try again.", transient=True)


class _Session(Session):
    def __init__(self, folder: DuckDBFolder, database: str, cursor: duckdb.DuckDBPyConnection) -> None:
        super().__init__(folder.dialect, database)
        self._folder, self._cursor = folder, cursor

    def _execute(self, sql: str, bound: str | None = None) -> list[Row]:
        try:
            return self._cursor.execute(sql, None if bound is None else [bound]).fetchall()
        except duckdb.Error as error:
            raise self._translated(error) from None

    def results(self, sql: str, pepper: str | None = None) -> list[Rows]:
        rows = self._execute(sql, pepper)
        return [Rows([column[0] for column in self._cursor.description or ()], rows)]

    def write(self, sql: str, pepper: str | None = None) -> int:
        rows = self._execute(sql, pepper)
        return int(rows[0][0]) if rows else 0

    def describe(self, sql: str) -> list[list[Column]]:
        self._execute(sql)
        described = [(name, str(type)) for name, type, *_ in self._cursor.description]
        types = [(name, "real" if type == "FLOAT" else type) for name, type in described]
        return [[Column(name, self.dialect.read_type(type)) for name, type in types]]

    def export(self, query: str, folder: Path) -> Generator[Path, None, None]:
        self._execute(f"select * from (\n{query}\n) limit 0")
        forms = {"BOOLEAN": "cast(#{} as integer)", "BLOB": r"'\x' || hex(#{})"}
        types = enumerate((str(column[1]) for column in self._cursor.description), 1)
        values = ", ".join(f"{forms.get(type, '#{}').format(n)} as c{n}" for n, type in types)
        files, options = (
            folder / "batches",
            f"format csv, header false, file_size_bytes {batches.BATCH_BYTES}",
        )
        self._execute(
            f"copy (select 1, {values} from (\n{query}\n)) to {self.dialect.literal(str(files))} ({options})"
        )
        yield from (each for each in sorted(files.glob("*")) if each.stat().st_size)

    def take(self, table: str, columns: Sequence[Column], query: str) -> None:
        try:
            self._execute(f"insert into {table} ({self.dialect.listed(columns)})\n{query}")
        except DatabaseError as error:
            raise error if error.transient else batches.Unparsed(str(error)) from None

    def limit_memory(self) -> AbstractContextManager[None]:
        return self._folder.limit_memory(self)

    def cancel(self) -> None:
        self._cursor.interrupt()

    def close(self) -> None:
        self._cursor.close()

    def _translated(self, error: duckdb.Error) -> DatabaseError:
        message = redact(str(error).partition("\n\nLINE ")[0])  # the rest quotes generated SQL
        conflict = isinstance(error, duckdb.TransactionException) and "conflict" in message.lower()
        squeezed = isinstance(error, duckdb.OutOfMemoryException) and self._folder.make_room()
        return DatabaseError(message, conflict=conflict, transient=squeezed)
