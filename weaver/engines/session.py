"""One connection to a database, whatever the driver."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from weaver.engines.dialect import Dialect
from weaver.errors import DatabaseError
from weaver.sql.types import Column

Row = tuple[Any, ...]
_MOST_VALUES_ROWS = 1000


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
    def export(self, query: str, folder: Path) -> Generator[Path, None, None]:
        """A query's rows, in the files that `engines/batches.py` describes."""

    @abstractmethod
    def take(self, table: str, columns: Sequence[Column], query: str) -> None:
        """Insert the rows of a DuckDB query over files, by the engine's bulk path. May raise `Unparsed`."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running statement. Another thread may call this, and `sever`."""

    @abstractmethod
    def close(self) -> None: ...

    def sever(self) -> None:  # noqa: B027
        """Break a silent connection, where the driver allows it, so that the thread that waits on it ends."""

    def receive(self, source: "Session", query: str, table: str) -> bool:
        """Make a temporary table of another session's query in its own types, if the two engines allow it."""
        return False

    def forget(self) -> bool:
        """Drop the temporary tables, if that is cheaper than connecting again."""
        return False

    def limit_memory(self) -> AbstractContextManager[None]:
        """Keep the engine's memory small, where it is this process's memory."""
        return nullcontext()

    def rows(self, sql: str) -> Sequence[Row]:
        return self.results(sql)[-1].rows

    def fill(self, table: str, columns: Sequence[Column], rows: Sequence[Row]) -> None:
        """Many rows to a statement, since on Fabric each statement makes a file."""
        insert = f"insert into {table} ({self.dialect.listed(columns)}) values\n"
        for start in range(0, len(rows), _MOST_VALUES_ROWS):
            some = rows[start : start + _MOST_VALUES_ROWS]
            self.run(insert + ",\n".join(f"({', '.join(map(self.dialect.literal, row))})" for row in some))

    def columns_of(self, query: str) -> Sequence[str]:
        return self.results(query)[-1].columns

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
