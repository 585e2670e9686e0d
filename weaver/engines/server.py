"""A server and its sessions, whatever the driver."""

import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from weaver.engines.dialect import Dialect
from weaver.errors import DatabaseError
from weaver.sql.types import Column

Row = tuple[Any, ...]
BATCH_ROWS = 20_000
_IDLE_SECONDS = 120  # well within the life of a token, and of a gateway's idle connection


class Rows(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Row]


class Session(ABC):
    """One connection to one database, for one thread. Every driver error is raised as `DatabaseError`."""

    def __init__(self, dialect: Dialect, database: str) -> None:
        self.dialect = dialect
        self.database = database

    @abstractmethod
    def results(self, sql: str, pepper: str | None = None) -> list[Rows]:
        """Run SQL to its end, and give every set of rows that it returned. The pepper is bound."""

    @abstractmethod
    def write(self, sql: str, pepper: str | None = None) -> int:
        """Run a statement, and give the number of rows that it wrote."""

    @abstractmethod
    def describe(self, sql: str) -> list[list[Column]]:
        """Run SQL, and give the columns of each result."""

    @abstractmethod
    def stream(self, query: str) -> Generator[Sequence[Row], None, None]:
        """A query's rows, a batch at a time."""

    @abstractmethod
    def fill(self, table: str, columns: Sequence[Column], batches: Iterable[Sequence[Row]]) -> None:
        """Insert rows by the engine's bulk path."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running statement. The one method that another thread may call."""

    @abstractmethod
    def close(self) -> None: ...

    def forget(self) -> bool:
        """Drop the temporary tables, if that is cheaper than connecting again."""
        return False

    def limit_memory(self) -> AbstractContextManager[None]:
        """Keep the engine's memory small, where it is this process's memory."""
        return nullcontext()

    def rows(self, sql: str) -> Sequence[Row]:
        return self.results(sql)[-1].rows

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.results(statement)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run(self.dialect.begin)
        try:
            yield
        except BaseException:
            self.abandon()
            raise
        self.run(self.dialect.commit)

    def abandon(self) -> None:
        """Roll back, if the error that led here has left anything to roll back."""
        with suppress(DatabaseError):
            self.run(self.dialect.rollback)


class Server(ABC):
    """Where the physical Warehouses are. It lends sessions to any number of threads."""

    dialect: Dialect
    place: str
    default_database: str | None = None  # what a Source's connection reads
    reads_across_databases = True
    is_private = False  # while this process has it open, no other can be using it

    def __init__(self) -> None:
        self._idle: dict[str, list[tuple[float, Session]]] = defaultdict(list)
        self._lock = threading.RLock()

    def __str__(self) -> str:
        return f"{self.dialect.title} at {self.place}"

    @abstractmethod
    def connect(self, database: str) -> Session: ...

    def exists(self, database: str) -> bool:
        """False only for a Warehouse that `create` would make."""
        return True

    def create(self, database: str) -> None:  # noqa: B027
        """Make a Warehouse on first use, where that is ours to do."""

    def cautions(self, database: str) -> list[str]:
        """Settings of a database that will cause trouble, each with its remedy."""
        return []

    def held(self, say: Callable[[str], None] = lambda _: None) -> AbstractContextManager[None]:
        """Keep the server open across several sessions. `say` is told if that means waiting."""
        return nullcontext()

    def rest(self, seconds: float) -> None:
        """Wait for another process, without being in its way."""
        time.sleep(seconds)

    @contextmanager
    def session(self, database: str, *, scratch: bool = False) -> Iterator[Session]:
        """`scratch` is for work that leaves temporary tables behind."""
        with self.held():
            session = self._borrow(database)
            try:
                yield session
            except BaseException as error:
                session.close()
                if isinstance(error, DatabaseError) and error.transient and not error.conflict:
                    self.close_idle()  # whatever broke this connection has broken those
                raise
            if scratch and not session.forget():
                session.close()
            else:
                with self._lock:
                    self._idle[database].append((time.monotonic(), session))

    def _borrow(self, database: str) -> Session:
        with self._lock:
            while self._idle[database]:
                since, session = self._idle[database].pop()
                if time.monotonic() - since < _IDLE_SECONDS:
                    return session
                session.close()
        return self.connect(database)

    def close_idle(self) -> None:
        with self._lock:
            for sessions in self._idle.values():
                while sessions:
                    sessions.pop()[1].close()
