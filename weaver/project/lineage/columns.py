"""Following the columns of one body's result back to the tables that it reads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, build_scope, walk_in_scope

from weaver.sql.statements import Statement, walk
from weaver.sql.tsql import forms, grammar
from weaver.sql.tsql.nodes import is_column
from weaver.sql.tsql.parser import Reader

Sources = frozenset[str]

_FILL_OR_RETURN = ("query", "select into", "insert", "create")


class Columns(NamedTuple):
    named: list[tuple[str, Sources]]
    starred: tuple[str, ...]  # tables of unknown shape, any column of which may also be here

    def known(self, name: str) -> Sources | None:
        return next((sources for each, sources in self.named if each.casefold() == name.casefold()), None)

    def sources(self, name: str) -> Sources | None:
        """None if the column is not here, or could be in any of several tables."""
        known = self.known(name)
        if known is None and len(self.starred) == 1:
            return frozenset({f"{self.starred[0]}[{name}]"})
        return known


def _side_by_side(tables: Sequence[Columns]) -> Columns:
    starred = dict.fromkeys(label for table in tables for label in table.starred)
    return Columns([column for table in tables for column in table.named], tuple(starred))


def _stacked(first: Columns, second: Columns) -> Columns:
    """As in a UNION: the names of `first`, each with the sources at its position in both."""
    below = [sources for _, sources in second.named] if not second.starred and not first.starred else []
    below += [frozenset()] * (len(first.named) - len(below))
    named = [(name, sources | more) for (name, sources), more in zip(first.named, below, strict=False)]
    return Columns(named, first.starred)


def _renamed(names: Sequence[str], rows: Columns) -> Columns:
    """The sources of `rows` under other names, by position. With no names, `rows` as they are."""
    return _stacked(Columns([(name, frozenset()) for name in names], ()), rows) if names else rows


class _StatementRows(NamedTuple):
    """What a statement returns, or puts in a table."""

    query: exp.Expr | None
    table: exp.Expr | None = None
    names: Sequence[str] = ()  # the table's columns, if the statement lists them


def _tsql_rows(statement: Statement) -> _StatementRows | None:
    match grammar.parsed(Reader(statement.text, statement.line)):
        case forms.Select(query):
            return _StatementRows(query)
        case forms.Insert(ctes, table, names, exp.Query() as query):
            query.set("with_", ctes or query.args.get("with_"))
            return _StatementRows(query, table, names)
        case forms.Insert(_, table, names):
            return _StatementRows(None, table, names)
        case forms.CreateTable(table, forms.Layout(columns)):
            return _StatementRows(None, table, [each.column.name for each in columns])
        case forms.CreateTable(table, exp.Query() as query):
            return _StatementRows(query, table)
    # Such a statement, CREATE UNIQUE INDEX or INSERT … EXEC for example, does not spoil the other columns.
    return _StatementRows(None) if statement.kind in ("create", "insert") else None


def _native_rows(statement: Statement, dialect: str) -> _StatementRows | None:
    try:
        tree = sqlglot.parse_one(statement.text, dialect)
    except Exception:  # on malformed input sqlglot can raise more than its own errors
        return None
    if statement.kind in ("query", "select into"):
        return _StatementRows(tree)
    query = tree.expression if isinstance(tree.expression, exp.Query) else None
    if query and (ctes := tree.args.get("with_")):
        query.set("with_", ctes)
    if isinstance(tree.this, exp.Schema):
        return _StatementRows(query, tree.this.this, [each.name for each in tree.this.expressions])
    return _StatementRows(query, tree.this)


class Tracer:
    """`table` gives the columns of an object, by the parts of its name."""

    def __init__(self, table: Callable[[tuple[str, ...]], Columns], dialect: str) -> None:
        self.table, self.dialect = table, dialect
        self.temporary: dict[str, Columns] = {}
        self._done: dict[int, tuple[Scope, Columns]] = {}

    def result(self, statements: Sequence[Statement]) -> Columns | None:
        """The columns of the first result, or None if the body cannot be parsed."""
        found = None
        try:
            for statement in walk(statements):
                if statement.kind not in _FILL_OR_RETURN or statement.result:
                    continue
                is_tsql = self.dialect == "tsql"
                rows = _tsql_rows(statement) if is_tsql else _native_rows(statement, self.dialect)
                if rows is None:
                    return None
                if statement.kind == "query":
                    columns = self._query(rows.query)
                    found = _stacked(found, columns) if found else columns
                else:
                    self._fill(rows, adds=statement.kind == "insert")
        except (SqlglotError, RecursionError):
            return None
        return found

    def _fill(self, rows: _StatementRows, adds: bool) -> None:
        """Note the columns of a temporary table that a statement makes, or with `adds` inserts into."""
        into = rows.query and rows.query.find(exp.Into)
        table = into.pop().this if into else rows.table
        if not isinstance(table, exp.Table) or table.db:
            return
        before = self.temporary.get(table.name.lower()) if adds else None
        names = rows.names or [name for name, _ in (before.named if before else ())]
        found = _renamed(names, self._query(rows.query))
        if before:
            named = [(name, was | (found.known(name) or was)) for name, was in before.named]
            found = Columns(named, before.starred)
        self.temporary[table.name.lower()] = found

    def _query(self, tree: exp.Expr | None) -> Columns:
        scope = tree and build_scope(tree)
        return self._scope(scope) if scope else Columns([], ())

    def _scope(self, scope: Scope) -> Columns:
        if id(scope) not in self._done:
            self._done[id(scope)] = scope, Columns([], ())  # what a recursive CTE sees of itself
            self._done[id(scope)] = scope, _renamed(scope.outer_columns, self._outputs(scope))
        return self._done[id(scope)][1]

    def _outputs(self, scope: Scope) -> Columns:
        query = scope.expression
        if scope.set_operation_scopes:
            first, second = map(self._scope, scope.set_operation_scopes)
            return first if isinstance(query, exp.Except) else _stacked(first, second)
        if not isinstance(query, exp.Select):
            inner = [*scope.subquery_scopes, *scope.derived_table_scopes]
            return self._scope(inner[0]) if inner else Columns([], ())
        outputs = []
        for item in query.selects:
            if item.is_star and not isinstance(item, exp.Subquery):
                outputs.append(_side_by_side(self._tables(scope, item.text("table"))))
            else:
                outputs.append(Columns([(item.output_name, self._value(scope, item))], ()))
        return _side_by_side(outputs)

    def _value(self, scope: Scope, item: exp.Expr) -> Sources:
        sources: set[str] = set()
        subqueries = {id(each.expression): each for each in scope.subquery_scopes}
        for node in walk_in_scope(item):
            if is_column(node):
                sources |= self._column(scope, node)
            elif id(node) in subqueries:
                sources.update(*(each for _, each in self._scope(subqueries[id(node)]).named))
        return frozenset(sources)

    def _column(self, innermost: Scope, column: exp.Column) -> Sources:
        scope: Scope | None = innermost
        while scope:
            found = _side_by_side(self._tables(scope, column.table)).sources(column.name)
            if found is not None:
                return found
            scope = scope.parent
        return frozenset()

    def _tables(self, scope: Scope, only: str) -> list[Columns]:
        """The tables of a FROM clause: all of them, or the one whose alias is `only`."""
        only = only.lstrip("#").lower()  # the parser keeps the # in a column's qualifier, but not in a table
        selected = scope.selected_sources.items()
        return [self._source(scope, each) for alias, (_, each) in selected if only in ("", alias.lower())]

    def _source(self, scope: Scope, source: exp.Expr | Scope) -> Columns:
        if isinstance(source, Scope):
            return self._scope(source)
        if isinstance(source, exp.Table) and source.db and isinstance(source.this, exp.Identifier):
            return self.table(tuple(part.name for part in source.parts))
        name = source.name.lower()
        cte = next((each for alias, each in scope.cte_sources.items() if alias.lower() == name), None)
        return self._scope(cte) if isinstance(cte, Scope) else self.temporary.get(name, Columns([], ()))
