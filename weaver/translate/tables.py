"""The tables that a script can see: the database's, and those that the script itself has made or dropped."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from weaver.errors import SqlError, did_you_mean
from weaver.sql.tsql.faults import fault, line_of, refusal
from weaver.sql.tsql.nodes import is_temporary, temporary_name
from weaver.sql.types import Column, Relation, SqlType, TableName, names
from weaver.translate.engine import USUAL_SETTINGS, Engine


class UnknownTable(SqlError):
    """T-SQL reports this only if the statement is reached."""


@dataclass(frozen=True)
class Table:
    sql: str
    columns: tuple[Column, ...] = ()
    name: TableName | None = None  # a temporary table has none
    is_view: bool = False
    identity: str | None = None  # known only for a table that this script made

    def type_name(self, e: Engine, type: SqlType) -> str:
        """A temporary table holds values just as queries do."""
        return e.dialect.type_name(type) if self.name else e.type_name(type)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.casefold() == name.casefold():
                return column
        raise fault(f'The table has no column "{name}".{did_you_mean(name, names(self.columns))}')


class Tables:
    def __init__(
        self,
        e: Engine,
        database: str,
        find: Callable[[TableName], Relation | None],
        temporary: Mapping[str, tuple[Column, ...]],
    ) -> None:
        self.e, self.database, self._find = e, database, find
        self._changed: dict[str, Table | None] = {
            f"#{name.lower()}": Table(e.temporary(e.quote(name)), columns)
            for name, columns in temporary.items()
        }
        self._doubtful: set[str] = set()  # changed under an IF, so perhaps not changed at all
        self.conditional = False

    def lookup(self, node: exp.Table) -> Table | None:
        key = self._key(node)
        if key in self._changed or is_temporary(node):
            return self._changed.get(key)
        found = self._find(self._name(node))
        return found and Table(self.e.dialect.table(found.name), found.columns, found.name, found.is_view)

    def get(self, node: exp.Table) -> Table:
        if table := self.lookup(node):
            if table.is_view:
                self.check_settings()
            return table
        shown = (
            temporary_name(node).replace("#@", "@")
            if is_temporary(node)
            else ".".join(p.name for p in node.parts)
        )
        hint = did_you_mean(shown, [key for key, table in self._changed.items() if table])
        raise UnknownTable(
            f'There is no table or view "{shown}".{hint or " Check its name and schema."}', line_of(node)
        )

    def check_settings(self) -> None:
        """A view is translated once, whereas in T-SQL it follows the settings of whoever reads it."""
        if self.e.settings != USUAL_SETTINGS:
            raise refusal("A view after SET DATEFIRST or DATEFORMAT", "Use the view before the SET.")

    def new(self, node: exp.Table) -> Table:
        """Where a table of this name goes."""
        if is_temporary(node):
            return Table(self.e.temporary(self.e.quote(temporary_name(node))))
        return Table(self.e.dialect.table(self._name(node)), name=self._name(node))

    def surely_exists(self, node: exp.Table) -> bool:
        return not self.conditional and self._key(node) not in self._doubtful and bool(self.lookup(node))

    def record(self, node: exp.Table, table: Table | None) -> None:
        """Note that a table was made, altered or, with None, dropped."""
        key = self._key(node)
        if self.conditional:
            self._doubtful.add(key)
            if table is None:
                return
        else:
            self._doubtful.discard(key)
        self._changed[key] = table

    def settle(self) -> None:
        """Let the database say how conditional changes turned out, where it can."""
        for key in [key for key in self._doubtful if not key.startswith("#")]:
            table = self._changed.get(key)
            found = table and table.name and self._find(table.name)
            if found and table and found.columns != table.columns:
                del self._changed[key]

    def temporary(self) -> list[Table]:
        return [table for key, table in self._changed.items() if table and key.startswith("#")]

    def _name(self, node: exp.Table) -> TableName:
        return TableName(node.catalog or self.database, node.db or "dbo", node.name)

    def _key(self, node: exp.Table) -> str:
        if is_temporary(node):
            return temporary_name(node)
        database, schema, name = (part.casefold() for part in self._name(node))
        return f"{schema}.{name}" if database == self.database.casefold() else f"{database}.{schema}.{name}"
