"""What a name means at each point of a query.

A query with aggregates or windows is written as nested selects. An inner select computes them, and the outer
one uses them as plain columns. So a rule may repeat any argument, or put it in a subquery.

Throughout the translator, `rest` is the part of a select that follows its list of columns.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from weaver.errors import did_you_mean
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.tsql.nodes import is_column
from weaver.sql.types import Column
from weaver.translate.engine_functions import Functions
from weaver.translate.tables import KnownTable, Tables
from weaver.translate.values import Value


class Field(NamedTuple):
    name: str
    value: Value


class Origin(NamedTuple):
    """The table that would change if an UPDATE or DELETE named this item of a FROM clause."""

    table: KnownTable
    columns: dict[str, str]  # the table's column for each of the item's, by its name in lower case

    def stored(self, names: Iterable[str]) -> list[str]:
        return [self.columns.get(name.casefold(), name) for name in names]


@dataclass(frozen=True)
class QueryShape:
    """A translated query. `labels` are the names that its SQL gives its columns."""

    sql: str
    columns: tuple[Column, ...]
    labels: tuple[str, ...]
    json: frozenset[str] = frozenset()  # the labels of the columns that hold JSON, not plain text
    origin: Origin | None = None
    depth: bool = False  # whether it has a hidden column that counts a CTE's recursions

    def fields(self, e: Functions, alias: str) -> list[Field]:
        pairs = zip(self.columns, self.labels, strict=True)
        return [
            Field(column.name, Value(f"{alias}.{e.quote(label)}", column.type, is_json=label in self.json))
            for column, label in pairs
        ]


@dataclass(frozen=True)
class FromItem:
    """One table of a FROM clause. `row` is the SQL for its origin's row id, and `depth` for a CTE's depth."""

    name: str
    fields: list[Field]
    origin: Origin | None = None
    row: str = ""
    depth: str = ""
    node: exp.Expr | None = None


@dataclass
class Context:
    """What the parts of one statement share."""

    e: Functions
    tables: Tables
    variable: Callable[[str], Value]
    query: Callable[[exp.Expr, NameScope], QueryShape]
    max_recursion: int
    value_of: Callable[[exp.Expr, NameScope], Value]  # for a call of the project's own function
    rows_of: Callable[[exp.Expr, NameScope], QueryShape]
    ctes: dict[str, QueryShape] = field(default_factory=dict)
    aliases: set[str] = field(default_factory=set)
    checks: list[str] = field(default_factory=list)  # SQL that runs first, and fails if a guess was wrong

    def alias(self, wanted: str) -> str:
        """An alias that no other in the statement has, so that a subquery's tables hide none outside it."""
        stem = wanted.lstrip("#@")[:24] or "t"
        name, number = stem, 1
        while name.casefold() in self.aliases:
            number += 1
            name = f"{stem}_{number}"
        self.aliases.add(name.casefold())
        return self.e.quote(name)


class NameScope:
    """The columns that an expression can name: those of `sources`, then those of the enclosing queries."""

    def __init__(
        self, context: Context, sources: Sequence[FromItem] = (), parent: NameScope | None = None
    ) -> None:
        self.context, self.e, self.sources, self.parent = context, context.e, list(sources), parent

    def column(self, node: exp.Column) -> Value:
        scope: NameScope | None = self
        known: list[str] = []
        while scope:
            fields = scope.fields(node.table, node.db)
            found = [each for each in fields if each.name.casefold() == node.name.casefold()]
            found = [each for each in found if each.name == node.name] or found
            if len(found) > 1:
                message = f'The column name "{node.name}" is ambiguous. Put its table\'s name before it.'
                raise fault(message, node)
            if found:
                return scope.refer_to(found[0])
            known += [each.name for each in fields]
            scope = None if fields and node.table else scope.parent
        if node.db and self.sources_named(node.db):
            raise refusal(f"The property {node.table}.{node.name}")
        for each in self.sources_named(node.table):
            if each.node and each.node.text("db").lower() in ("sys", "information_schema"):
                raise refusal(f"The column {node.name} of {each.node.text('db')}.{each.node.name}")
        if node.table and not known:
            raise fault(f'"{node.table}" is not a table or alias of this query.', node)
        raise fault(f'There is no column "{node.name}".{did_you_mean(node.name, known)}', node)

    def sources_named(self, table: str, schema: str = "") -> list[FromItem]:
        """The sources that a column's qualifier names, or all of them if it has no qualifier."""
        found = [s for s in self.sources if not table or s.name.casefold() == table.lstrip("#").casefold()]
        if not schema:
            return found
        return [s for s in found if s.node and (s.node.text("db") or "dbo").casefold() == schema.casefold()]

    def fields(self, table: str = "", schema: str = "") -> list[Field]:
        return [each for source in self.sources_named(table, schema) for each in source.fields]

    def refer_to(self, found: Field) -> Value:
        """A column of the FROM clause, as the SQL of this scope must name it."""
        return found.value

    def group_key(self, node: exp.Expr) -> Value | None:
        """The value of this expression, if an inner select has already computed it as a GROUP BY key."""
        return None

    def aggregate(self, build: Callable[[NameScope], Value]) -> Value:
        """An aggregate's value. `build` translates the call, given the scope in which it is computed."""
        if isinstance(self.parent, Grouped):
            return self.parent.aggregate(build)
        raise fault("An aggregate belongs in the select list, HAVING or ORDER BY, and not inside another.")

    def window(self, build: Callable[[NameScope], Value]) -> Value:
        raise fault("A window function belongs in the select list or ORDER BY, and not inside another.")

    def hoist(self, build: Callable[[NameScope], Value]) -> Value:
        """A window's key, computed below every select that has windows."""
        return build(self)

    def enclose(self, rest: str) -> str:
        """The clauses that follow this scope's select list, given the query's FROM and WHERE."""
        return rest


class Layer(NameScope):
    """The scope outside an inner select, whose columns are added as they are asked for."""

    group_by = ""  # the inner select's clause
    where = ""  # the outer select's clause, which does the work of HAVING

    def __init__(self, inner: NameScope, name: str) -> None:
        super().__init__(inner.context, inner.sources, inner.parent)
        self.inner, self.alias = inner, inner.context.alias(name)
        self._labels: dict[str, str] = {}

    def lift(self, value: Value) -> Value:
        """Make the value a column of the inner select, and give that column as the outer one sees it."""
        label = self._labels.setdefault(value.sql, f"c{len(self._labels) + 1}")
        return replace(value, sql=f"{self.alias}.{label}", constant=None)

    def enclose(self, rest: str) -> str:
        outputs = [f"{sql} as {label}" for sql, label in self._labels.items()]
        filler = "count(*)" if isinstance(self, Grouped) else "1"  # for a select with no other column
        inner = select(outputs or [filler], lines(self.inner.enclose(rest), self.group_by))
        return lines(f"from {nested(inner)} as {self.alias}", self.where)


class Grouped(Layer):
    """The scope outside a GROUP BY. `keys` has the value of each grouping expression, by its `signature`."""

    def __init__(self, inner: NameScope) -> None:
        super().__init__(inner, "grouped")
        self.keys: dict[Hashable, Value] = {}

    def refer_to(self, found: Field) -> Value:
        if found.value.sql not in self.keys:
            raise fault(f'The column "{found.name}" is neither in GROUP BY nor inside an aggregate.')
        return self.lift(self.keys[found.value.sql])

    def group_key(self, node: exp.Expr) -> Value | None:
        if not any(isinstance(key, tuple) and key[0] is type(node) for key in self.keys):
            return None
        found = self.keys.get(self.signature(node))
        return self.lift(found) if found else None

    def signature(self, node: object) -> Hashable:
        """Equal for expressions that differ only in brackets and in how their columns are spelled."""
        if isinstance(node, list):
            return tuple(map(self.signature, node))
        if not isinstance(node, exp.Expr):
            return node
        if isinstance(node, exp.Paren):
            return self.signature(node.this)
        if is_column(node):
            fields, name = self.fields(node.table, node.db), node.name.casefold()
            return next((each.value.sql for each in fields if each.name.casefold() == name), name)
        return type(node), *((key, self.signature(part)) for key, part in node.args.items() if part)

    def aggregate(self, build: Callable[[NameScope], Value]) -> Value:
        return self.lift(build(self.inner))


class Windowed(Layer):
    """The scope outside an inner select that computes window functions."""

    def refer_to(self, found: Field) -> Value:
        return self.lift(self.inner.refer_to(found))

    def group_key(self, node: exp.Expr) -> Value | None:
        found = self.inner.group_key(node)
        return self.lift(found) if found else None

    def aggregate(self, build: Callable[[NameScope], Value]) -> Value:
        return self.lift(self.inner.aggregate(build))

    def window(self, build: Callable[[NameScope], Value]) -> Value:
        return self.lift(build(self.inner))

    def hoist(self, build: Callable[[NameScope], Value]) -> Value:
        return self.lift(self.inner.hoist(build))

    def precompute(self, value: Value) -> Value:
        """Move a window function into the inner select. Its SQL was written with the outer one's columns."""
        inside = {f"{self.alias}.{label}": sql for sql, label in self._labels.items()}
        sql = re.sub(rf"{re.escape(self.alias)}\.c\d+", lambda found: inside[found[0]], value.sql)
        return self.lift(replace(value, sql=sql))


def select(outputs: Iterable[str], rest: str = "") -> str:
    return lines("select " + ",\n    ".join(outputs), rest)


def lines(*clauses: str) -> str:
    return "\n".join(filter(None, clauses))


def nested(sql: str) -> str:
    # A line break may be inside a literal or a name, where indenting would change it.
    plain = all(line.count("'") % 2 == 0 and line.count('"') % 2 == 0 for line in sql.split("\n"))
    return "(\n    " + sql.replace("\n", "\n    ") + "\n)" if plain and "\n" in sql else f"({sql})"


def shape(e: Functions, fields: Sequence[Field], rest: str = "", hidden: Sequence[str] = ()) -> QueryShape:
    """`select fields rest`. A column keeps its name in the SQL if it has one that no other shares."""
    taken = [each.name.casefold() for each in fields]
    labels = tuple(
        each.name if each.name and taken.count(each.name.casefold()) == 1 else f"weaver_column_{position}"
        for position, each in enumerate(fields, 1)
    )
    outputs = [f"{each.value} as {e.quote(label)}" for each, label in zip(fields, labels, strict=True)]
    columns = tuple(Column(each.name, each.value.type) for each in fields)
    json = frozenset(label for each, label in zip(fields, labels, strict=True) if each.value.is_json)
    return QueryShape(select([*outputs, *hidden], rest), columns, labels, json)


def over(context: Context, inner: QueryShape, name: str = "q") -> tuple[list[Field], str]:
    """The columns of a query as seen from outside it, and the FROM clause that holds it."""
    alias = context.alias(name)
    return inner.fields(context.e, alias), f"from {nested(inner.sql)} as {alias}"
