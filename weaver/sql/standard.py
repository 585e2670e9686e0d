"""Standard SQL for names, values, types and expressions. Each engine's dialect states how it differs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import ClassVar, Literal
from uuid import UUID

from weaver.errors import DatabaseError
from weaver.sql import native_types
from weaver.sql.types import DATETIME, Column, Relation, SqlType, TableName, parse_type

TYPE_NOTE = "T-SQL type: "
_LIST_WIDTH = 80

_CAST_FROM_TEXT: dict[type, str] = {
    datetime: "datetime2(6)",
    date: "date",
    time: "time(6)",
    float: "float",
    UUID: "uniqueidentifier",
}


def _in_quotes(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def split_comment(comment: str) -> tuple[str, str]:
    """A column's comment as its description, and the type that its last line notes."""
    description, _, last = comment.rpartition("\n")
    return (description, last.removeprefix(TYPE_NOTE)) if last.startswith(TYPE_NOTE) else (comment, "")


def wrapped(items: Iterable[str]) -> str:
    """A list with commas, broken between items so that generated SQL fits a screen."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _LIST_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return ",\n    ".join(lines)


class StandardSql(ABC):
    name: str  # the engine's, as in `--dialect`
    title: str  # for messages
    now: str  # the database's clock, in UTC
    count_rows = "count(*)"
    ignores_case = False  # whether the SQL that is written for it has to, since the engine does not
    storage: ClassVar[Mapping[str, str]] = {}  # T-SQL type name -> the engine's, where they differ
    # One row for each column: schema, table, is a view, column, type, is nullable, comment.
    columns_query: str

    # Names and values

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def schema(self, database: str, schema: str) -> str:
        return self.quote(schema)

    def table(self, name: TableName) -> str:
        """A table's name, for a session in its own database."""
        return f"{self.quote(name.schema)}.{self.quote(name.name)}"

    def foreign(self, name: TableName) -> str:
        """A table's name, for a session in another database."""
        return ".".join(map(self.quote, name))

    def column(self, column: Column, alias: str = "") -> str:
        return f"{alias}.{self.quote(column.name)}" if alias else self.quote(column.name)

    def listed(self, columns: Iterable[Column], alias: str = "") -> str:
        return wrapped(self.column(column, alias) for column in columns)

    def literal(self, value: object) -> str:
        """The only way in which a value becomes SQL. A value of an unknown type is refused."""
        if value is None:
            return "null"
        if isinstance(value, str):
            return self._text(value.replace("\0", "\ufffd"))
        if isinstance(value, bool):
            return self._truth(value)
        if isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite()):
            digits = format(Decimal(value), "f")
            return f"({digits})" if value < 0 else digits  # two minus signs would start a comment
        if isinstance(value, bytes):
            return self._bytes(value)
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        if type(value) not in _CAST_FROM_TEXT:
            what = f"The number {value}" if isinstance(value, Decimal) else f"A {type(value).__name__}"
            raise DatabaseError(f"{what} cannot be written into {self.title}. Read that column as text.")
        text = value.isoformat() if isinstance(value, date | time) else str(value)
        return f"cast({_in_quotes(text)} as {self.type_name(parse_type(_CAST_FROM_TEXT[type(value)]))})"

    def _text(self, value: str) -> str:
        return _in_quotes(value)

    def _truth(self, value: bool) -> str:
        return str(value).lower()

    @abstractmethod
    def _bytes(self, value: bytes) -> str: ...

    # Types

    def type_name(self, type: SqlType) -> str:
        return self.storage.get(type.name, str(type))

    def column_type(self, type: SqlType) -> str:
        return self.type_name(type)

    def read_type(self, text: str) -> SqlType:
        """The T-SQL type for one that is spelled in the engine's own way."""
        return native_types.read_type(text, self.name)

    def unnoted(self, type: SqlType) -> SqlType:
        """What a column of this type is read back as, without the note that `remember_types` writes."""
        return self.read_type(self.column_type(type).split(" collate")[0])

    def null(self, type: SqlType) -> str:
        return f"cast(null as {self.type_name(type)})"

    # Expressions

    def collated(self, value: str, type: SqlType) -> str:
        """A body's value, to be compared as the stored ones are, whatever column it came from."""
        return value

    def by_code_point(self, text: str) -> str:
        """Stored text, to be compared by its characters' numbers."""
        return text

    def comparable(self, value: str, type: SqlType) -> str:
        """The value as it is compared and grouped."""
        trimmed = self.trimmed(value, type)
        return self.folded(trimmed) if self.ignores_case and type.is_text else trimmed

    def trimmed(self, value: str, type: SqlType) -> str:
        """Without its trailing spaces, where the engine would count them."""
        return f"rtrim({value}, ' ')" if type.is_text else value

    def folded(self, text: str) -> str:
        """In one case, and with as many characters."""
        return f"lower({text})"

    def same(self, columns: Iterable[Column], left: str, right: str) -> str:
        sides = ([self.comparable(self.column(c, side), c.type) for side in (left, right)] for c in columns)
        return " and ".join(map(" = ".join, sides))

    def same_or_null(self, left: str, right: str) -> str:
        """Whether two values of one type are equal or both null, in a form that the engine can join by."""
        return f"{left} is not distinct from {right}"

    def grouped(self, columns: Iterable[Column]) -> str:
        return ", ".join(self.comparable(self.column(column), column.type) for column in columns)

    def ordered(self, value: str, type: SqlType) -> str:
        """A term of ORDER BY, with nulls first."""
        return f"{value} nulls first"

    def byte_length(self, text: str) -> str:
        return f"octet_length({text})"

    def length(self, value: str, type: SqlType) -> str:
        """The length that counts against the type's limit."""
        if type.is_binary:
            return f"octet_length({value})"
        trimmed = self.trimmed(value, type)
        return f"length({trimmed})" if type.name.startswith("n") else self.byte_length(trimmed)

    def is_too_long(self, value: str, type: SqlType) -> str:
        """Text is measured untrimmed first, which is far quicker and clears nearly every value."""
        test = f"{self.length(value, type)} > {type.limit}"
        return f"{self.byte_length(value)} > {type.limit} and {test}" if type.is_text else test

    def fitted(self, value: str, type: SqlType) -> str:
        """A staged value as its column will hold it."""
        if not type.is_text or type.limit is None:
            return value
        padded = f"rtrim({value}, ' ') || repeat(' ', {type.limit} - {self.length(value, type)})"
        if type.name in ("char", "nchar"):
            return padded
        whole = f"length({value})" if type.name == "nvarchar" else self.byte_length(value)
        return f"case when {whole} > {type.limit} then {padded} else {value} end"

    def earlier(self, moment: str, by: timedelta) -> str:
        return f"{moment} - interval '{by.total_seconds():f} seconds'"

    def extreme(self, aggregate: Literal["min", "max"], moments: Sequence[str]) -> str:
        """The earliest or the latest. Nulls are ignored, but the first may not be one."""
        if len(moments) == 1:
            return moments[0]
        rows = "\n    union all ".join(f"select {moment} as moment" for moment in moments)
        return f"(select {aggregate}(moment) from (\n    {rows}) as moments)"

    def start_of_hour(self, moment: str) -> str:
        return f"date_trunc('hour', {moment})"

    def milliseconds(self, start: str, end: str) -> str:
        return f"cast(1000 * extract(epoch from {end} - {start}) as bigint)"

    def in_zone(self, moment: str, zone: str) -> str:
        """A UTC time as a wall clock in an IANA zone shows it."""
        return f"(({moment}) at time zone 'UTC' at time zone {self.literal(zone)})"

    def in_utc(self, value: str, type: SqlType) -> str:
        """A date or time as the product's own times are stored."""
        moment = f"{value} at time zone 'UTC'" if type.name == "datetimeoffset" else value
        return f"cast({moment} as {self.type_name(DATETIME)})"

    def key_text(self, value: str, type: SqlType) -> str:
        """A value's text in a surrogate key, which is the same on every engine."""
        if type.name == "bit":
            value = f"cast({value} as integer)"
        elif type.name == "decimal":
            value = f"cast({value} as decimal(38,{type.scale}))"
        return self.trimmed(value, type) if type.is_text else f"cast({value} as varchar)"

    @abstractmethod
    def hashed(self, texts: Sequence[str], pepper: str) -> str:
        """The hex SHA-256 of each text after its byte length and a colon, then the pepper. Null if any is."""

    def _salted(self, texts: Sequence[str], pepper: str) -> str:
        pieces = (f"cast({self.byte_length(text)} as varchar) || ':' || {text}" for text in texts)
        return " || ".join([*pieces, f"cast({pepper} as varchar)"])

    # Statements

    def first(self, rows: int, selection: str) -> str:
        """`select <selection>`, limited to this many rows."""
        return f"select {selection}\nlimit {rows}"

    def create_schema(self, database: str, schema: str) -> list[str]:
        return [f"create schema if not exists {self.schema(database, schema)}"]

    def create_table(self, name: TableName, columns: Sequence[Column], identity: str | None = None) -> str:
        lines = (
            f"    {self.column(column)} {self.column_type(column.type)}"
            + (f" {self._identity(name)}" if column.name == identity else "")
            + (" null" if column.nullable else " not null")
            for column in columns
        )
        return f"create table {self.table(name)} (\n" + ",\n".join(lines) + "\n)"

    @abstractmethod
    def _identity(self, name: TableName) -> str: ...

    def create_view(self, name: TableName, query: str) -> str:
        return f"create view {self.table(name)} as\n{query}"

    def remember_types(self, name: TableName, columns: Sequence[Column]) -> list[str]:
        """Note each T-SQL type that the engine's own would lose, such as a length."""
        noted = (each for each in columns if self.unnoted(each.type) != each.type or each.type.is_text)
        return [self.comment(Relation(name, ()), each, "") for each in noted]

    def comment(self, on: Relation, column: Column | None, text: str) -> str:
        """Replace the comment on a column, or on the table or view itself. With no text, remove it."""
        if not column:
            kind = "view" if on.is_view else "table"
            return f"comment on {kind} {self.table(on.name)} is {self.literal(text or None)}"
        text = "\n".join(filter(None, [text, f"{TYPE_NOTE}{column.type}"]))
        return f"comment on column {self.table(on.name)}.{self.column(column)} is {self.literal(text)}"
