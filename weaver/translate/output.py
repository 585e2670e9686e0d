"""The OUTPUT clause.

The rows of the change are first put in a temporary table, with their old and their new values. The change is
then made from that table, and the clause reads it too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from weaver.program.steps import Generate, Run, Step
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import refusal
from weaver.sql.types import Column, SqlType
from weaver.translate import queries
from weaver.translate.rules import moments
from weaver.translate.scopes import Field, FromItem, NameScope, QueryShape, shape
from weaver.translate.tables import KnownTable
from weaver.translate.values import Value

ALIAS = "weaver_change"


class Staging:
    def __init__(
        self,
        outputs: Sequence[forms.Output],
        table: KnownTable,
        target: FromItem | None,
        sources: Sequence[FromItem],
        scope: NameScope,
    ) -> None:
        """`sources` are the other tables that the clause can name. With no OUTPUT, nothing is staged."""
        renames = target.origin.columns.items() if target and target.origin else ()
        nodes = [node for each in outputs for column in each.columns for node in column.find_all(exp.Column)]
        if (
            any(node.table.lower() == "inserted" for node in nodes)
            and target
            and (
                any(name != stored.casefold() for name, stored in renames)
                or len(renames) != len(table.columns)
            )
        ):
            construct = "OUTPUT of inserted, from a change through a query of other columns,"
            raise refusal(construct, "Join the table to that query.")
        self._outputs, self._table, self._scope, self._e = outputs, table, scope, scope.e
        self._name = self._e.temporary("weaver_output")
        self._named = {node.name.casefold() for node in nodes}
        deleted = [replace(target, name="deleted")] if target else []
        self._items = [*deleted, *(each for each in sources if each is not target)] if outputs else []
        fields = (each for item in self._items for each in item.fields if self._is_read(each.name))
        self._labels = {each.value: f"carried_{number}" for number, each in enumerate(fields)}
        self._target = target
        self.steps: list[Step] = []

    def _is_read(self, column: str) -> bool:
        return not self._named.isdisjoint(["*", column.casefold()])

    def carried(self, visible: Sequence[FromItem]) -> list[str]:
        """For a select list over these tables: the old values that the clause reads."""
        values = {each.value for item in visible for each in item.fields}
        return [
            f"{value if value in values else self._e.null(value.type)} as {label}"
            for value, label in self._labels.items()
        ]

    def omitted(self, written: Sequence[str]) -> dict[str, str]:
        """A null to stage for each column that the clause reads and an insert leaves to its default."""
        table = self._table
        columns = (c for c in table.columns if c.name not in written and self._is_read(c.name))
        return {c.name: f"cast(null as {table.type_name(self._e, c.type)})" for c in columns}

    def staged(self, query: str) -> str:
        """A query for the same rows."""
        if not self._outputs:
            return query
        self.steps += [
            Run(f"drop table if exists {self._name}"),
            Run(f"create temporary table weaver_output as\n{query}"),
        ]
        return f"select * from {self._name}"

    def fill_defaults(self, labels: Mapping[str, str], where: str = "true") -> None:
        """`labels` has the staged name of each column."""
        e = self._e
        for name, label in labels.items():
            start, end = e.literal(f"update {self._name} set {label} = "), e.literal(f" where {where}")
            default = f"{self._table.defaults(e)} and o.c = {e.literal(name)}"
            self.steps.append(Generate(f"select {start} || o.value || {end} {default}"))

    def results(self, new: Callable[[Column, str], str] | None, action: str = "") -> list[QueryShape]:
        """The rows of each clause. `new` gives a column's value after the change, from the one before."""
        e, context = self._e, self._scope.context

        def staged(value: Value) -> Value:
            return Value(f"{ALIAS}.{self._labels.get(value)}", value.type)

        items = [
            FromItem(item.name, [Field(name, staged(value)) for name, value in item.fields])
            for item in self._items
        ]
        if new:
            old = {name: value.sql for name, value in items[0].fields} if items and self._target else {}
            values = {
                c: moments.from_stored(e, new(c, old.get(c.name, "null")), c.type)
                for c in self._table.columns
            }
            items.append(
                FromItem("inserted", [Field(c.name, e.cast_value(sql, c.type)) for c, sql in values.items()])
            )
        if action:
            items.append(FromItem("", [Field("$action", Value(action, SqlType("nvarchar", 10)))]))
        visible = NameScope(context, items)
        return [
            shape(
                e,
                [f for node in each.columns for f in queries.outputs(node, visible)],
                f"from {self._name} as {ALIAS}",
            )
            for each in self._outputs
        ]
