"""Standard SQL, from which each engine's dialect states its differences."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import ClassVar

from weaver.program import variables as v
from weaver.program.steps import Run, Step, Variable, when
from weaver.program.target import ROW_DELETED, ROW_INSERTED, ROW_UPDATED, Target
from weaver.program.vocabulary import Vocabulary, wrapped
from weaver.sql import native_types
from weaver.sql.types import END_OF_TIME, MAX, Column, SqlType, TableName, parse_type

TYPE_NOTE = "T-SQL type: "


class Dialect(Vocabulary):
    name: str
    title: str
    reads: tuple[str, ...]  # the dialects of the bodies that it can run
    has_procedures = False
    longest_name = 128  # in bytes
    reserved_databases: frozenset[str] = frozenset()
    system_schemas: frozenset[str] = frozenset()  # lower-case; never pruned or dropped
    storage: ClassVar[Mapping[str, str]] = {}  # T-SQL type name -> the engine's, where they differ
    begin, commit, rollback = "begin", "commit", "rollback"
    pepper = "$1"
    # One row for each column: schema, table, is a view, column, type, is nullable, comment.
    columns_query: str
    only_table: str  # narrows that query to one table, whatever its case
    schemas_query: str

    # Names and values

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def table(self, name: TableName) -> str:
        return f"{self.quote(name.schema)}.{self.quote(name.name)}"

    def foreign(self, name: TableName) -> str:
        """A table's name, for a session in another database."""
        return ".".join(map(self.quote, name))

    def literal(self, value: object) -> str:
        if value is None:
            return "null"
        if isinstance(value, str):
            return self._text(value.replace("\0", "\ufffd"))
        if isinstance(value, bool):
            return self._truth(value)
        if isinstance(value, int | Decimal):
            digits = format(value, "f") if isinstance(value, Decimal) else str(value)
            return f"({digits})" if value < 0 else digits  # after a minus it would start a comment
        if isinstance(value, bytes):
            return self._bytes(value)
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        kinds = {datetime: "datetime2(6)", date: "date", time: "time(6)", float: "float"}
        text = value.isoformat() if isinstance(value, date | time) else str(value)
        kind = parse_type(kinds.get(type(value), "uniqueidentifier"))
        return f"cast('{text}' as {self.type_name(kind)})"

    def _text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def _truth(self, value: bool) -> str:
        return str(value).lower()

    @abstractmethod
    def _bytes(self, value: bytes) -> str: ...

    # Types

    def type_name(self, type: SqlType) -> str:
        return self.storage.get(type.name, str(type))

    def column_type(self, type: SqlType) -> str:
        return self.type_name(type)

    def own_type(self, type: SqlType) -> SqlType:
        """The type for a column of one of the product's own tables."""
        return type

    def refuses(self, column: str, type: SqlType) -> str | None:
        """Why the engine cannot store a column of this type, if it cannot."""
        return None

    def read_type(self, text: str) -> SqlType:
        """The T-SQL type for one that is spelled in the engine's own way."""
        return native_types.read_type(text, self.name)

    # Expressions

    def comparable(self, value: str, type: SqlType) -> str:
        return f"rtrim({value}, ' ')" if type.is_text else value

    def ordered(self, value: str, type: SqlType) -> str:
        return f"{value} nulls first"

    def byte_length(self, text: str) -> str:
        return f"octet_length({text})"

    def length(self, value: str, type: SqlType) -> str:
        if type.is_binary:
            return f"octet_length({value})"
        trimmed = self.comparable(value, type)
        return f"length({trimmed})" if type.name.startswith("n") else self.byte_length(trimmed)

    def fitted(self, value: str, type: SqlType) -> str:
        if not type.is_text or type.limit is None:
            return value
        padded = f"rtrim({value}, ' ') || repeat(' ', {type.limit} - {self.length(value, type)})"
        if type.name in ("char", "nchar"):
            return padded
        whole = f"length({value})" if type.name == "nvarchar" else self.byte_length(value)
        return f"case when {whole} > {type.limit} then {padded} else {value} end"

    def earlier(self, moment: str, by: timedelta) -> str:
        return f"{moment} - interval '{by.total_seconds():f} seconds'"

    def milliseconds(self, start: str, end: str) -> str:
        return f"cast(1000 * extract(epoch from {end} - {start}) as bigint)"

    def in_zone(self, moment: str, zone: str) -> str:
        return f"(({moment}) at time zone 'UTC' at time zone {self.literal(zone)})"

    def key_text(self, value: str, type: SqlType) -> str:
        if type.name == "bit":
            value = f"cast({value} as integer)"
        elif type.name == "decimal":
            value = f"cast({value} as decimal(38,{type.scale}))"
        return self.comparable(value, type) if type.is_text else f"cast({value} as varchar)"

    def _salted(self, texts: Sequence[str], pepper: str) -> str:
        pieces = (f"cast({self.byte_length(text)} as varchar) || ':' || {text}" for text in texts)
        return " || ".join([*pieces, f"cast({pepper} as varchar)"])

    def changed(self, target: Target) -> str:
        differences = (
            f"{self.column(c, 's')} is distinct from {self.column(c, 't')}" for c in target.compared
        )
        return " or ".join(differences) or "1 = 0"

    # The statements of a load

    def first(self, rows: int, selection: str) -> str:
        return f"select {selection}\nlimit {rows}"

    def work(self, name: str) -> str:
        return f"weaver_{name}"

    def staged_type(self, type: SqlType) -> SqlType:
        return SqlType("varchar" if type.is_text else "varbinary", MAX) if type.limit else type

    def stage(
        self, name: str, columns: Sequence[Column], query: str, count: Variable | None = None
    ) -> list[Step]:
        return [Run(f"create temporary table {self.work(name)} as\n{query}", count)]

    def create_work(self, name: str, columns: Sequence[Column]) -> str:
        types = ", ".join(f"{self.column(column)} {self.column_type(column.type)}" for column in columns)
        return f"create temporary table {self.work(name)} ({types})"

    def fence(self, name: TableName) -> TableName:
        return TableName(name.database, "_", "Fence")

    def written(self, target: Target, alias: str = "") -> dict[str, str]:
        """Each column that an insert sets, with its value."""
        stamps = {
            ROW_INSERTED: str(v.STARTED),
            ROW_UPDATED: str(v.STARTED),
            ROW_DELETED: self.literal(END_OF_TIME),
        }
        stored = [column for column in target.stored(signed=self.signs_rows) if column not in target.identity]
        return {self.column(column): stamps.get(column) or self.column(column, alias) for column in stored}

    def updated(self, target: Target) -> str:
        """The assignments of an update from the row `s`."""
        kept = set(map(self.column, [ROW_INSERTED, ROW_DELETED, *target.key]))
        return ",\n    ".join(
            f"{c} = {value}" for c, value in self.written(target, "s").items() if c not in kept
        )

    def insert(self, target: Target, source: str) -> str:
        return self._insert(target, self.written(target), source)

    def _insert(self, target: Target, values: Mapping[str, str], source: str) -> str:
        into = f"insert into {self.table(target.name)} ({wrapped(values)})"
        return f"{into}\nselect {wrapped(values.values())}\nfrom {source}"

    def apply_changes(self, target: Target, changes: str) -> list[Step]:
        name, match = self.table(target.name), self.same(target.key, "s", "t")
        return [
            when(v.ROWS_DELETED, then=[Run(self._delete(name, changes, f"{match} and {acts('delete')}"))]),
            when(v.ROWS_UPDATED, then=[Run(self._update(target, changes, f"{match} and {acts('update')}"))]),
            when(v.ROWS_INSERTED, then=[Run(self.insert(target, f"{changes} as s\nwhere {acts('insert')}"))]),
        ]

    def _delete(self, table: str, source: str, match: str) -> str:
        return f"delete from {table} as t\nusing {source} as s\nwhere {match}"

    def _update(self, target: Target, source: str, match: str) -> str:
        update = f"update {self.table(target.name)} as t\nset {self.updated(target)}"
        return f"{update}\nfrom {source} as s\nwhere {match}"

    # The statements of a Build

    def schema(self, database: str, schema: str) -> str:
        return self.quote(schema)

    def create_schema(self, database: str, schema: str) -> list[str]:
        return [f"create schema if not exists {self.schema(database, schema)}"]

    def drop_schema(self, database: str, schema: str, *, with_contents: bool = False) -> str:
        return f"drop schema {self.schema(database, schema)}{' cascade' if with_contents else ''}"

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

    def create_target(self, target: Target) -> list[str]:
        stored = target.stored(signed=self.signs_rows)
        create = self.create_table(target.name, stored, target.table.header.identity)
        return [create, *self.primary_key(target.name, target.key)]

    def primary_key(self, name: TableName, key: Sequence[Column]) -> list[str]:
        return []

    def index(self, name: TableName, columns: Sequence[str]) -> list[str]:
        return []

    def remember_types(self, name: TableName, columns: Sequence[Column]) -> list[str]:
        """Note each T-SQL type that the engine's own would lose, such as a length."""
        return [
            f"comment on column {self.table(name)}.{self.column(c)} is {self.literal(f'{TYPE_NOTE}{c.type}')}"
            for c in columns
            if self.read_type(self.column_type(c.type).split(" collate")[0]) != c.type or c.type.is_text
        ]

    def add_column(self, name: TableName, column: Column) -> str:
        return f"alter table {self.table(name)} add {self.column(column)} {self.column_type(column.type)}"

    def rename_column(self, name: TableName, old: str, new: str) -> str:
        return f"alter table {self.table(name)} rename column {self.quote(old)} to {self.quote(new)}"

    def widen(
        self, target: Target, changes: Sequence[tuple[Column, Column]], stored: Sequence[Column]
    ) -> list[str]:
        """Give some `stored` columns a wider type, or let them hold nulls. A change is (old, new)."""
        statements = []
        for old, new in changes:
            alter = f"alter table {self.table(target.name)} alter column {self.column(new)}"
            if self.column_type(old.type) != self.column_type(new.type):
                statements.append(f"{alter} type {self.column_type(new.type)}")
            if new.nullable and not old.nullable:
                statements.append(f"{alter} drop not null")
        return statements

    def create_view(self, name: TableName, query: str) -> str:
        return f"create view {self.table(name)} as\n{query}"

    def drop(self, name: TableName, kind: str) -> str:
        return f"drop {kind} if exists {self.table(name)}"


def acts(action: str) -> str:
    return f"s._weaver_action = '{action}'"
