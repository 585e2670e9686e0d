"""The tables that a script can see: the database's, and those that the script itself has made or dropped."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from weaver.errors import SqlError, did_you_mean
from weaver.sql.tsql.faults import fault, line_of, refusal
from weaver.sql.tsql.nodes import is_temporary, temporary_name
from weaver.sql.types import Column, Relation, SqlType, TableName, names
from weaver.translate.engine_functions import USUAL_SETTINGS, Functions


class UnknownTable(SqlError):
    """A table that does not exist. T-SQL reports it only if the statement runs."""


@dataclass(frozen=True)
class KnownTable:
    sql: str
    columns: tuple[Column, ...] = ()
    name: TableName | None = None  # a temporary table has none
    is_view: bool = False
    identity: str | None = None  # known only for a table that this script made

    def type_name(self, e: Functions, type: SqlType) -> str:
        """The engine's type for a column. A temporary table uses the types that values have in a query."""
        return e.dialect.type_name(type) if self.name else e.type_name(type)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.casefold() == name.casefold():
                return column
        raise fault(f'The table has no column "{name}".{did_you_mean(name, names(self.columns))}')


class Tables:
    def __init__(
        self,
        e: Functions,
        database: str,
        find: Callable[[TableName], Relation | None],
        temporary: Mapping[str, tuple[Column, ...]],
    ) -> None:
        self.e, self.database, self._find = e, database, find
        self._changed: dict[str, KnownTable | None] = {
            f"#{name.lower()}": KnownTable(e.temporary(e.quote(name)), columns)
            for name, columns in temporary.items()
        }
        self._uncertain: set[str] = set()  # changed inside an IF or WHILE, which may not have run
        self.conditional = False  # whether the statement being translated is inside an IF or WHILE

    def lookup(self, node: exp.Table) -> KnownTable | None:
        key = self._key(node)
        if key in self._changed or is_temporary(node):
            return self._changed.get(key)
        found = self._find(self._name(node))
        if found is None:
            return None
        return KnownTable(self.e.dialect.table(found.name), found.columns, found.name, found.is_view)

    def get(self, node: exp.Table) -> KnownTable:
        if table := self.lookup(node):
            if table.is_view:
                self.check_settings()
            return table
        shown = ".".join(part.name for part in node.parts)
        if is_temporary(node):
            shown = temporary_name(node).replace("#@", "@")
        hint = did_you_mean(shown, [key for key, table in self._changed.items() if table])
        hint = hint or " Check its name and schema."
        raise UnknownTable(f'There is no table or view "{shown}".{hint}', line_of(node))

    def check_settings(self) -> None:
        """In T-SQL a view follows its reader's date settings. A translated view has fixed ones."""
        if self.e.settings != USUAL_SETTINGS:
            raise refusal("A view after SET DATEFIRST or DATEFORMAT", "Use the view before the SET.")

    def new(self, node: exp.Table) -> KnownTable:
        """The table that this name would be created as, with no columns yet."""
        if is_temporary(node):
            return KnownTable(self.e.temporary(self.e.quote(temporary_name(node))))
        return KnownTable(self.e.dialect.table(self._name(node)), name=self._name(node))

    def surely_exists(self, node: exp.Table) -> bool:
        return not self.conditional and self._key(node) not in self._uncertain and bool(self.lookup(node))

    def record(self, node: exp.Table, table: KnownTable | None) -> None:
        """Note that a table was made, altered or, with None, dropped."""
        key = self._key(node)
        if self.conditional:
            self._uncertain.add(key)
            if table is None:
                return
        else:
            self._uncertain.discard(key)
        self._changed[key] = table

    def forget_skipped_changes(self) -> None:
        """Forget a change made under an IF, if the database now shows that the table has other columns."""
        for key in [key for key in self._uncertain if not key.startswith("#")]:
            table = self._changed.get(key)
            if table and table.name and (found := self._find(table.name)) and found.columns != table.columns:
                del self._changed[key]

    def _name(self, node: exp.Table) -> TableName:
        return TableName(node.catalog or self.database, node.db or "dbo", node.name)

    def _key(self, node: exp.Table) -> str:
        if is_temporary(node):
            return temporary_name(node)
        database, schema, name = (part.casefold() for part in self._name(node))
        return f"{schema}.{name}" if database == self.database.casefold() else f"{database}.{schema}.{name}"
