"""What the algorithms need to be told about an engine. Each dialect supplies it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import timedelta

from weaver.program.steps import Step, Variable
from weaver.program.target import Target
from weaver.sql.types import Column, SqlType, TableName

_LIST_WIDTH = 80


def wrapped(items: Iterable[str]) -> str:
    """A list with commas, broken between items so that generated SQL fits a screen."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _LIST_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return ",\n    ".join(lines)


class Vocabulary(ABC):
    now: str  # the database's clock, in UTC
    count_rows = "count(*)"
    signs_rows = False  # whether a keyed table stores `Row signature`
    rewrites_rows = False  # whether a changed row is deleted and inserted again

    # Names and values

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def table(self, name: TableName) -> str:
        """A table's name, for a session in its own database."""

    @abstractmethod
    def literal(self, value: object) -> str: ...

    @abstractmethod
    def type_name(self, type: SqlType) -> str: ...

    def listed(self, columns: Iterable[Column], alias: str = "") -> str:
        return wrapped(self.column(column, alias) for column in columns)

    def column(self, column: Column, alias: str = "") -> str:
        return f"{alias}.{self.quote(column.name)}" if alias else self.quote(column.name)

    def null(self, type: SqlType) -> str:
        return f"cast(null as {self.type_name(type)})"

    # Expressions

    @abstractmethod
    def comparable(self, value: str, type: SqlType) -> str:
        """The form in which values are matched and grouped: trailing spaces do not count."""

    def same(self, columns: Iterable[Column], left: str, right: str) -> str:
        return " and ".join(
            " = ".join(self.comparable(self.column(column, side), column.type) for side in (left, right))
            for column in columns
        )

    def grouped(self, columns: Iterable[Column]) -> str:
        return ", ".join(self.comparable(self.column(column), column.type) for column in columns)

    @abstractmethod
    def ordered(self, value: str, type: SqlType) -> str:
        """A term of ORDER BY, with nulls first."""

    @abstractmethod
    def byte_length(self, text: str) -> str:
        """The bytes of a text, trailing spaces included."""

    @abstractmethod
    def length(self, value: str, type: SqlType) -> str:
        """The length that counts against the type's limit."""

    @abstractmethod
    def fitted(self, value: str, type: SqlType) -> str:
        """A staged value as its column will hold it."""

    @abstractmethod
    def earlier(self, moment: str, by: timedelta) -> str: ...

    @abstractmethod
    def in_zone(self, moment: str, zone: str) -> str:
        """A UTC time as a wall clock in an IANA zone shows it."""

    @abstractmethod
    def key_text(self, value: str, type: SqlType) -> str:
        """A value's text in a surrogate key, which is the same on every engine."""

    @abstractmethod
    def hashed(self, texts: Sequence[str], pepper: str) -> str:
        """The hex SHA-256 of each text after its byte length and a colon, then the pepper. Null if any is."""

    @abstractmethod
    def changed(self, target: Target) -> str:
        """True where the incoming row `s` differs from the stored row `t`."""

    def signature(self, target: Target) -> str:
        raise NotImplementedError

    # Statements

    @abstractmethod
    def first(self, rows: int, selection: str) -> str:
        """`select <selection>`, cut to so many rows."""

    @abstractmethod
    def work(self, name: str) -> str:
        """The name of a working table, which is private to one attempt."""

    @abstractmethod
    def staged_type(self, type: SqlType) -> SqlType:
        """A type that holds over-long values too, so that the load can name their column."""

    @abstractmethod
    def stage(
        self, name: str, columns: Sequence[Column], query: str, count: Variable | None = None
    ) -> list[Step]:
        """Fill a new working table from a query whose columns have these names."""

    @abstractmethod
    def create_table(self, name: TableName, columns: Sequence[Column]) -> str: ...

    @abstractmethod
    def fence(self, name: TableName) -> TableName:
        """The table that holds a table's fence."""

    @abstractmethod
    def insert(self, target: Target, source: str) -> str:
        """Insert the rows of `from <source>`, stamped with the load's start."""

    @abstractmethod
    def apply_changes(self, target: Target, changes: str) -> list[Step]:
        """Delete, update and insert, as each row of the working table says."""

    def throw_refusal(self) -> list[Step]:
        """How a load ends for a caller who does not read its outputs. Only a procedure has such callers."""
        return []
