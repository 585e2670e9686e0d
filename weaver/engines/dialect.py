"""All the SQL that an engine has to supply: a load's, and here what Build needs besides."""

from collections.abc import Sequence

from weaver.program.target import Target
from weaver.program.vocabulary import Vocabulary
from weaver.sql.types import Column, SqlType, TableName


class Dialect(Vocabulary):
    longest_name = 128  # in bytes
    system_schemas: frozenset[str] = frozenset()  # lower-case; never pruned or dropped
    scopes_temporary_tables = False  # whether those that a procedure or an EXEC makes go when it ends
    begin, commit, rollback = "begin", "commit", "rollback"
    pepper = "$1"  # the mark for a bound parameter

    only_table: str  # narrows `columns_query` to one table, whatever its case
    schemas_query: str
    primary_keys_query: str  # schema, table and column, in the key's order
    routines_query: str | None = None  # schema, name and kind of each that has to be dropped by name
    foreign_keys_query: str | None = None  # schema, table and name of each that blocks dropping its tables
    # Where a view blocks changes to what it reads: its schema and name, the table's, and the column
    view_readings_query: str | None = None

    def own_type(self, type: SqlType) -> SqlType:
        """The type for a column of one of the product's own tables."""
        return type

    def refuses(self, column: str, type: SqlType) -> str | None:
        """Why the engine cannot store a column of this type, if it cannot."""
        return None

    def drop_schema(self, database: str, schema: str, *, with_contents: bool = False) -> str:
        return f"drop schema {self.schema(database, schema)}{' cascade' if with_contents else ''}"

    def create_target(self, target: Target) -> list[str]:
        stored = target.stored(signed=self.signs_rows)
        create = self.create_table(target.name, stored, target.table.header.identity)
        return [create, *self.primary_key(target.name, target.key)]

    def primary_key(self, name: TableName, key: Sequence[Column]) -> list[str]:
        return []

    def index(self, name: TableName, columns: Sequence[str]) -> list[str]:
        return []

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

    def drop(self, name: TableName, kind: str) -> str:
        return f"drop {kind} if exists {self.table(name)}"
