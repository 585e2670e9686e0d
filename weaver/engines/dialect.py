"""All the SQL that an engine has to supply: a load's, and here what Build needs besides."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import ClassVar, Self

from weaver.basics.grants import Grant
from weaver.program.target import AUDIT, Target
from weaver.program.vocabulary import Vocabulary
from weaver.sql.types import END_OF_TIME, Column, Relation, SqlType, TableName


class Dialect(Vocabulary):
    longest_name = 128  # in bytes
    system_schemas: frozenset[str] = frozenset()  # lower-case; never pruned or dropped
    scopes_temporary_tables = False  # whether those that a procedure or an EXEC makes go when it ends
    begin, commit, rollback = "begin", "commit", "rollback"
    pepper = "$1"  # the mark for a bound parameter

    only_table: str  # narrows `columns_query` to one table, whatever its case
    version_query = "select version()"
    schemas_query: str
    primary_keys_query: str  # schema, table and column, in the key's order
    temporary_tables_query: str  # the names of this session's, unless the engine `scopes_temporary_tables`
    routines_query: str | None = None  # schema, name and kind of each that has to be dropped by name
    foreign_keys_query: str | None = None  # schema, table and name of each that blocks dropping its tables
    # What blocks changes to a table: its description, its schema and name if a view, the table's, the column
    dependants_query: str | None = None
    # Each gives an object's schema and name, then an `Attachment`: a row for each column that it needs.
    attachments_queries: Sequence[str] = ()
    # For translated T-SQL: how the engine quotes an error that the SQL raised, and T-SQL's number for each of
    # the engine's own, by a pattern of its code and message. A group in that is the value or name at fault.
    raised_error = "(.*)"
    tsql_errors: ClassVar[Mapping[str, int]] = {}
    # The errors that mean that the engine cannot do what T-SQL does, each with the construct and a remedy.
    tsql_refusals: ClassVar[Mapping[str, tuple[str, str]]] = {}
    # Each is None on an engine that has no such thing.
    automatic_grants_query: str | None = None  # on a new table: its schema or null, the privilege, the role
    principals_query: str | None = None  # the users and roles that a grant can name
    open_schemas_query: str | None = None  # each schema, with a role that `open_schema` has let into it
    comments_query: str | None = None  # schema, object, the column if it is on one, and the text
    conflicts_by_table = (
        False  # whether two transactions that delete from one table conflict, whatever the rows
    )
    comments_view_columns = True
    widens_by_copying = False  # if so, a table that is widened is a new table
    indexes_block_changes = False  # whether any index stops any change to a table but a new column
    has_defaults = True
    has_infinite_floats = True  # and NaN
    has_code_pages = False  # whether a `varchar` may be unable to hold some characters
    alters_views = False  # whether a view can stay, with its grants, while it or what it reads is changed

    def own_type(self, type: SqlType) -> SqlType:
        """The type for a column of one of the product's own tables."""
        return type

    def input_type(self, type: SqlType) -> SqlType:
        """The type that holds the values of a column which someone else declared with this one."""
        return type

    def loses_characters(self, text: str) -> str:
        """Whether a `varchar` would change this `nvarchar`, on an engine that `has_code_pages`."""
        raise NotImplementedError

    def refuses(self, column: str, type: SqlType) -> str | None:
        """Why the engine cannot store a column of this type, if it cannot."""
        return None

    def drop_schema(self, database: str, schema: str, *, with_contents: bool = False) -> str:
        return f"drop schema {self.schema(database, schema)}{' cascade' if with_contents else ''}"

    def stored(self, target: Target) -> tuple[Column, ...]:
        return target.stored(signed=self.signs_rows, defaults=self.has_defaults)

    def audit_defaults(self, name: TableName) -> list[str]:
        """For a table with no load, so that an INSERT need not name the audit columns."""
        values = zip(AUDIT, (self.now, self.now, self.literal(END_OF_TIME)), strict=True)
        return [self.set_default(name, *pair) for pair in values] if self.has_defaults else []

    def create_target(self, target: Target) -> list[str]:
        create = self.create_table(target.name, self.stored(target), target.table.header.identity)
        return [create, *self.primary_key(target.name, target.key)]

    def with_collation(self, ignores_case: bool) -> Self:
        """For a project with that `collation`."""
        if not ignores_case:
            return self
        made = copy(self)
        made.ignores_case = True
        return made

    def copy_table(
        self, name: TableName, columns: Sequence[Column], rows: str, identity: str | None, last: int
    ) -> list[str]:
        """Create a table with the rows of another. Its identity goes on from `last`."""
        listed = self.listed(columns)
        fill = f"insert into {self.table(name)} ({listed})\nselect {listed} from {rows}"
        return [self.create_table(name, columns, identity), fill]

    def copy_outside(self, name: TableName, columns: Sequence[Column], rows: str) -> list[str]:
        """The same for a table that the project does not manage, whose types may be the engine's own."""
        return [*self.copy_table(name, columns, rows, None, 0), *self.remember_types(name, columns)]

    def read_only(self, query: str) -> str:
        """The query of a view through which nothing can be written."""
        return query

    def primary_key(self, name: TableName, key: Sequence[Column]) -> list[str]:
        return []

    def index(self, name: TableName, columns: Sequence[str]) -> list[str]:
        return []

    def replace_view(self, name: TableName, query: str) -> str:
        """Unless the engine `alters_views`, the old one has been dropped."""
        return self.create_view(name, query)

    def detach(self, live: Relation, identity: str | None, drops: Sequence[str]) -> list[str]:
        """Take off a table what is in the way of a change to it. `drops` are the statements for that."""
        return list(drops)

    def set_default(self, name: TableName, column: Column, value: str) -> str:
        return f"alter table {self.table(name)} alter column {self.column(column)} set default {value}"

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

    def after_widening(self, target: Target) -> list[str]:
        """What has to follow the commit of `widen`. It is harmless at any other time."""
        return []

    def grant(self, name: TableName, grant: Grant) -> str:
        return f"grant {grant.privilege} on {self.table(name)} to {self.quote(grant.principal)}"

    def revoke(self, name: TableName, grant: Grant) -> str:
        return f"revoke {grant.privilege} on {self.table(name)} from {self.quote(grant.principal)}"

    def open_schema(self, schema: str, principal: str) -> str:
        """Where a grant on a table is of no use without one on its schema."""
        return f"grant usage on schema {self.quote(schema)} to {self.quote(principal)}"

    def sample_attachments(self, name: TableName, column: Column) -> dict[str, str]:
        """For a rehearsal: a statement that attaches each kind of thing that guards a table's rows."""
        return {}

    def drop(self, name: TableName, kind: str) -> str:
        return f"drop {kind} if exists {self.table(name)}"
