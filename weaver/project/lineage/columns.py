"""Following the columns of one body's result back to the tables that it reads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, build_scope, walk_in_scope

from weaver.sql.statements import Statement, walk
from weaver.sql.tsql import forms, grammar, kept
from weaver.sql.tsql.nodes import is_column
from weaver.sql.tsql.parser import Reader

_TRACED_KINDS = ("query", "select into", "insert", "create")


class ColumnId(str):
    """The text "owner[name]". It keeps both parts, since either may have brackets of its own."""

    __slots__ = ("name", "owner")
    owner: str
    name: str

    @classmethod
    def of(cls, owner: str, name: str) -> Self:
        made = cls(f"{owner}[{name}]")
        made.owner, made.name = owner, name
        return made


Sources = frozenset[ColumnId]


class Columns(NamedTuple):
    named: list[tuple[str, Sources]]  # each column, with the columns that it is computed from
    starred: tuple[str, ...]  # tables with unknown columns, which a SELECT * may have brought in

    def known(self, name: str) -> Sources | None:
        wanted = name.casefold()
        return next((sources for each, sources in self.named if each.casefold() == wanted), None)

    def sources(self, name: str) -> Sources | None:
        """None if the column is not here, or could be in any of several tables."""
        known = self.known(name)
        if known is None and len(self.starred) == 1:
            return frozenset({ColumnId.of(self.starred[0], name)})
        return known


NO_COLUMNS = Columns([], ())


def _side_by_side(tables: Sequence[Columns]) -> Columns:
    starred = dict.fromkeys(label for table in tables for label in table.starred)
    return Columns([column for table in tables for column in table.named], tuple(starred))


def _stacked(first: Columns, second: Columns) -> Columns:
    """As in a UNION: the names of `first`, each with the sources at its position in both."""
    # A star on either side hides the positions.
    below = [] if first.starred or second.starred else [sources for _, sources in second.named]
    below += [frozenset()] * (len(first.named) - len(below))
    named = [(name, sources | more) for (name, sources), more in zip(first.named, below, strict=False)]
    return Columns(named, first.starred)


def _renamed(names: Sequence[str], rows: Columns) -> Columns:
    """The sources of `rows` under other names, by position. With no names, `rows` as they are."""
    return _stacked(Columns([(name, frozenset()) for name in names], ()), rows) if names else rows


def _parsed(statement: Statement, dialect: str) -> exp.Expr | None:
    """The statement as a sqlglot tree, with as much as lineage needs of it. None if it cannot be parsed."""
    if dialect != "tsql":
        try:
            return sqlglot.parse_one(statement.text, dialect)
        except Exception:  # on malformed input sqlglot can raise more than its own errors
            return None
    text, line = statement.text, statement.line
    match kept.take(text, line) or grammar.parsed(Reader(text, line)):
        case forms.Select(query):
            return query
        case forms.Insert(ctes, table, names, rows):
            source = rows if isinstance(rows, exp.Query) else None
            return exp.Insert(this=_with_columns(table, names), expression=source, with_=ctes)
        case forms.CreateTable(table, forms.TableLayout(columns)):
            return exp.Create(this=_with_columns(table, [each.column.name for each in columns]))
        case forms.CreateTable(table, query):
            return exp.Create(this=table, expression=query)
    # Such a statement as INSERT … EXEC or CREATE INDEX adds no sources, and the other columns can be traced.
    return exp.Command() if statement.kind in ("create", "insert") else None


def _with_columns(table: exp.Table, names: Sequence[str]) -> exp.Schema:
    return exp.Schema(this=table, expressions=[exp.to_identifier(name) for name in names])


class Tracer:
    """`table` gives the columns of an object, by the parts of its name."""

    def __init__(self, table: Callable[[tuple[str, ...]], Columns], dialect: str) -> None:
        self.table, self.dialect = table, dialect
        self.temporary: dict[str, Columns] = {}
        self.used: set[ColumnId] = set()  # every column that the body reads, if only to join or filter
        self._done: dict[int, tuple[Scope, Columns]] = {}
        self._visible: dict[tuple[Scope, str], Columns] = {}

    def result(self, statements: Sequence[Statement]) -> Columns | None:
        """The columns of the first result, or None if the body cannot be parsed."""
        found = None
        try:
            for statement in walk(statements):
                if statement.kind not in _TRACED_KINDS:
                    continue
                tree = _parsed(statement, self.dialect)
                if tree is None:
                    if not statement.result:
                        return None
                elif statement.kind != "query":
                    self._fill(tree)
                else:
                    columns = self._query(tree)
                    self.used.update(*(sources for _, sources in columns.named))
                    if not statement.result:
                        found = _stacked(found, columns) if found else columns
        except (SqlglotError, RecursionError):
            return None
        return found

    def _fill(self, tree: exp.Expr) -> None:
        """Note the columns of the temporary table that a statement makes or inserts into."""
        into = tree.find(exp.Into) if isinstance(tree, exp.Query) else None
        target, query = (into.pop().this, tree) if into else (tree.this, tree.expression)
        listed = [each.name for each in target.expressions] if isinstance(target, exp.Schema) else []
        table = target.this if isinstance(target, exp.Schema) else target
        if not isinstance(table, exp.Table) or table.db:
            return
        if isinstance(query, exp.Query) and (ctes := tree.args.get("with_")):
            query.set("with_", ctes)
        rows = self._query(query) if isinstance(query, exp.Query) else NO_COLUMNS
        before = self.temporary.get(table.name.lower()) if isinstance(tree, exp.Insert) else None
        rows = _renamed(listed or [name for name, _ in (before.named if before else ())], rows)
        if before:
            named = [(name, was | (rows.known(name) or was)) for name, was in before.named]
            rows = Columns(named, before.starred)
        self.temporary[table.name.lower()] = rows

    def _query(self, tree: exp.Expr) -> Columns:
        scope = build_scope(tree)
        if not scope:
            return NO_COLUMNS
        columns = self._scope(scope)
        for each in scope.traverse():
            self._note_clauses(each)
        return columns

    def _note_clauses(self, scope: Scope) -> None:
        """Note what a query reads in its joins, filters, grouping and order."""
        if isinstance(scope.expression, exp.Select):
            for clause in scope.expression.iter_expressions():
                if clause.arg_key not in ("expressions", "with_"):
                    self.used |= self._value(scope, clause)

    def _scope(self, scope: Scope) -> Columns:
        if id(scope) not in self._done:
            self._done[id(scope)] = scope, NO_COLUMNS  # what a recursive CTE sees of itself
            self._done[id(scope)] = scope, _renamed(scope.outer_columns, self._outputs(scope))
        return self._done[id(scope)][1]

    def _outputs(self, scope: Scope) -> Columns:
        query = scope.expression
        if scope.set_operation_scopes:
            first, second = map(self._scope, scope.set_operation_scopes)
            self.used.update(*(sources for _, sources in second.named))
            return first if isinstance(query, exp.Except) else _stacked(first, second)
        if not isinstance(query, exp.Select):
            inner = [*scope.subquery_scopes, *scope.derived_table_scopes]
            return self._scope(inner[0]) if inner else NO_COLUMNS
        outputs = []
        for item in query.selects:
            if item.is_star and not isinstance(item, exp.Subquery):
                if scope.pivots:
                    raise SqlglotError("A pivot makes columns of its own.")
                outputs.append(self._tables(scope, item.text("table")))
            else:
                outputs.append(Columns([(item.output_name, self._value(scope, item))], ()))
        return _side_by_side(outputs)

    def _value(self, scope: Scope, item: exp.Expr) -> Sources:
        if isinstance(item, exp.Column) and isinstance(item.this, exp.Identifier):  # as most are
            return self._column(scope, item)
        sources: set[ColumnId] = set()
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
            found = self._tables(scope, column.table).sources(column.name)
            if found is not None:
                return found
            scope = scope.parent
        return frozenset()

    def _tables(self, scope: Scope, only: str) -> Columns:
        """The tables of a FROM clause: all of them, or the one whose alias is `only`."""
        only = only.lstrip("#").lower()  # the parser keeps the # in a column's qualifier, but not in a table
        if (scope, only) not in self._visible:
            selected = scope.selected_sources.items()
            self._visible[scope, only] = _side_by_side(
                [self._source(scope, each) for alias, (_, each) in selected if only in ("", alias.lower())]
            )
        return self._visible[scope, only]

    def _source(self, scope: Scope, source: exp.Expr | Scope) -> Columns:
        if isinstance(source, Scope):
            return self._scope(source)
        if isinstance(source, exp.Table) and source.db and isinstance(source.this, exp.Identifier):
            return self.table(tuple(part.name for part in source.parts))
        name = source.name.lower()
        cte = next((each for alias, each in scope.cte_sources.items() if alias.lower() == name), None)
        return self._scope(cte) if isinstance(cte, Scope) else self.temporary.get(name, NO_COLUMNS)
