"""Following a change in each input through a query's clauses.

An input that no rule reaches gets no `Change`, and so is not traced. That is what becomes of any construct
that is not named here.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from weaver.sql.types import Column, TableName
from weaver.tracing import syntax
from weaver.tracing.facts import (
    Cell,
    Change,
    Equal,
    Facts,
    Field,
    Row,
    Rows,
    Value,
    changes_given,
    hindered,
    kind_of,
)
from weaver.tracing.joins import full_join, left_join, side_by_side, stacked
from weaver.tracing.survey import MOST_READS, Query, Read, Untraceable
from weaver.tracing.values import Names

_UNKNOWN = Rows(unlisted=frozenset({""}))
# Each partition's values, and what to call it if none is known.
_Windows = list[tuple[list[Value | None], str]]


class Rules:
    def __init__(self, language: str, columns_of: Callable[[TableName], Sequence[Column]]) -> None:
        self._language, self._columns_of = language, columns_of
        self.obstacles: dict[Read, str] = {}  # for the occurrences that no rule reached
        self._rows = self._depth = 0

    def of(self, query: Query) -> Rows:
        if query.is_recursive:
            return self._opaque(query, query.tree, "a recursive CTE")
        rows = self._query(query, query.tree, Names(query.script.text, self._language))
        return _renamed(rows, query.cte, self._language) if query.cte else rows

    def _opaque(self, query: Query, node: exp.Expr, obstacle: str) -> Rows:
        self.obstacles |= dict.fromkeys(query.beneath(node), obstacle)
        return _UNKNOWN

    def _query(self, query: Query, node: exp.Expr, outer: Names) -> Rows:
        has_joins = isinstance(node, exp.Subquery) and node.args.get("joins")
        if obstacle := syntax.UNCOVERED if has_joins else syntax.unknown_part(node):
            return self._opaque(query, node, obstacle)
        self._depth += 1
        rows, windows = self._unlimited(query, node, outer)
        self._depth -= 1
        if syntax.is_limited(node):
            windows.append(([], "TOP" if self._language == "tsql" else "LIMIT"))
        if not windows:
            return rows
        # Any row may be affected that shares a partition with an affected one. So take the rows again.
        others, their_windows = self._unlimited(query, node, outer)
        changes: tuple[Change, ...] = ()
        for (own, obstacle), (theirs, _) in zip(windows, [*their_windows, ([], "")], strict=False):
            shared = [Equal(a, b, or_both_null=True) for a, b in zip(own, theirs, strict=False) if a and b]
            changes += hindered(
                changes_given(rows.changes, *others.facts, *shared), None if shared else obstacle
            )
        return others._replace(changes=_walled(changes))

    def _unlimited(self, query: Query, node: exp.Expr, outer: Names) -> tuple[Rows, _Windows]:
        """The rows as if each depended on no other, and the partitions within which they do."""
        if isinstance(node, exp.Select):
            return self._select(query, node, outer)
        if isinstance(node, exp.SetOperation):
            rows = stacked(node, [self._query(query, arm, outer) for arm in syntax.operands(node)])
            return rows._replace(changes=_walled(rows.changes)) if node.args.get("distinct") else rows, []
        return self._query(query, node.this, outer) if isinstance(node, exp.Subquery) else _UNKNOWN, []

    # SELECT

    def _select(self, query: Query, node: exp.Select, outer: Names) -> tuple[Rows, _Windows]:
        source, group, distinct = node.args.get("from_"), node.args.get("group"), node.args.get("distinct")
        rows = self._from(query, source.this, node.args.get("joins") or [], outer) if source else Rows()
        aliased = (
            each for each in node.expressions if isinstance(each, exp.Alias) and self._language != "tsql"
        )
        names = outer.within(rows, tuple(aliased))
        if where := node.args.get("where"):
            rows = self._watching(query, rows.given(*_equalities(where.this, names)), [where], names)
        is_grouped = syntax.is_grouped(node)
        if is_grouped and (total := syntax.grand_total(node)):
            # It gives a row even where there is none to aggregate, and that row has no column's value.
            changes = hindered(rows.changes, None if outer.has_columns else total)
            rows, names = rows._replace(facts=(), changes=changes), replace(names, rows=_without_values(rows))
        elif is_grouped and group:
            names = replace(names, groups=tuple(map(names.value, group.expressions)))
        late = replace(names, prefers_items=True)  # as in HAVING and ORDER BY
        rows = self._watching(query, rows, syntax.after_grouping(node), late)
        fields = [field for item in node.expressions for field in _fields(item, names)]
        if distinct and not distinct.args.get("on"):
            fields = [each._replace(value=each.value and each.value.loosely()) for each in fields]
        found = Rows(tuple(fields), rows.facts, rows.changes)
        if any(_is_unlisted(each, rows) for each in node.expressions):
            found = found._replace(unlisted=_UNKNOWN.unlisted)
        if (is_grouped or distinct) and self._depth > 1:
            found = found._replace(changes=_walled(found.changes))
        return found, [
            ([(names if each.parent is node else late).value(each) for each in parts], obstacle)
            for parts, obstacle in syntax.partitions(node, self._language)
        ]

    def _watching(self, query: Query, rows: Rows, clauses: Sequence[exp.Expr], names: Names) -> Rows:
        """A row is also affected when the result of one of its subqueries is."""
        changes = rows.changes
        for node in filter(syntax.is_query, syntax.outside_subqueries(*clauses)):
            inner = self._query(query, node, names)
            obstacle = "a subquery that no equality ties to the key"
            if (membership := syntax.membership(node)) and not syntax.must_hold(membership[0]):
                obstacle = "NOT IN, or an IN that need not hold"
            elif membership and len(membership[1]) == len(inner.fields) and not inner.unlisted:
                pairs = zip(
                    map(names.value, membership[1]), (each.value for each in inner.fields), strict=True
                )
                inner = inner.given(*(Equal(sought, held) for sought, held in pairs if sought and held))
            changes += hindered(changes_given(inner.changes, *rows.facts), obstacle)
        return rows._replace(changes=changes)

    # FROM

    def _from(self, query: Query, first: exp.Expr, joins: Sequence[exp.Expr], outer: Names) -> Rows:
        """A comma binds less tightly than JOIN, so what stands before the last one is kept apart."""
        before, rows = Rows(), self._source(query, first, outer)
        for join in [*(first.args.get("joins") or []), *joins]:
            right, so_far = join.this, side_by_side(before, rows)
            if obstacle := syntax.unknown_part(join):
                self._opaque(query, join.parent or join, obstacle)
                return _UNKNOWN._replace(
                    unlisted=so_far.unlisted | {"", *(f.table.casefold() for f in so_far.fields)}
                )
            # DuckDB needs no LATERAL to let a subquery name the tables before it.
            is_lateral = isinstance(right, exp.Lateral) or self._language == "duckdb"
            added = self._from(query, right, [], outer.within(so_far) if is_lateral else outer)
            if syntax.is_comma(join):
                before, rows = so_far, added
            else:
                rows = self._joined(query, join, rows, added, outer.within(_without_values(before)))
        return side_by_side(before, rows)

    def _joined(self, query: Query, join: exp.Expr, left: Rows, right: Rows, outer: Names) -> Rows:
        names, on = outer.within(side_by_side(left, right)), join.args.get("on")
        side = "left" if join.this.args.get("cross_apply") is False else join.text("side").lower()
        equalities, shared = list(_equalities(on, names)) if on else [], []
        for column in (
            exp.Column(this=each.find(exp.Identifier).copy()) for each in join.args.get("using") or ()
        ):
            one, other = (Names(outer.text, outer.language, each).column(column) for each in (left, right))
            equalities += [Equal(one, other)] if one and other else []
            is_alike = one and other and one.type and one.type == other.type and side != "full"
            shared.append(
                Field(
                    syntax.spelled(column.this, self._language),
                    (other if side == "right" else one) if is_alike else None,
                )
            )
        kept, optional = (right, left) if side == "right" else (left, right)
        if on and side != "full":  # a subquery in ON decides which rows of the optional side match
            optional = self._watching(query, optional, [on], names)
        if side == "full":
            rows = full_join(left, right, tuple(equalities))
        elif side:
            rows, fields = left_join(kept, optional, tuple(equalities))
            rows = rows._replace(fields=fields + rows.fields if side == "right" else rows.fields + fields)
        else:
            rows = side_by_side(kept, optional).given(*equalities)
        if not shared:
            return rows
        merged = {each.name.casefold() for each in shared}
        hidden = (
            each._replace(is_hidden=each.is_hidden or each.name.casefold() in merged) for each in rows.fields
        )
        return rows._replace(fields=(*shared, *hidden))

    def _source(self, query: Query, node: exp.Expr, outer: Names) -> Rows:
        inner, found = node.this, query.reads.get(id(node))
        named = inner if isinstance(node, exp.Lateral) and not node.alias else node
        label = named.args["alias"].this if named.args.get("alias") else named.this
        alias = syntax.spelled(label, self._language) if isinstance(label, exp.Identifier) else named.alias
        if type(node) not in syntax.KNOWN:  # VALUES, or a function
            rows = _UNKNOWN
        elif obstacle := syntax.unknown_part(node):
            rows = self._opaque(query, node, obstacle)
            alias = next((each.alias for each in node.args.get("pivots") or ()), alias)
        elif isinstance(found, Read):
            rows = self._table(found)
        elif found:
            self._depth += 1
            rows = self.of(found)
            self._depth -= 1
        elif isinstance(node, exp.Subquery) and not node.alias and _is_joined(inner):
            return self._from(query, inner, [], outer)  # joins in brackets
        elif isinstance(node, exp.Subquery | exp.Lateral) and syntax.is_query(inner):
            rows = self._query(query, node if syntax.is_limited(node) else inner, outer)
        else:
            rows = _UNKNOWN
        rows = _renamed(rows, named, self._language)
        fields = tuple(each._replace(table=alias) for each in rows.fields)
        return rows._replace(fields=fields, unlisted=frozenset({alias.casefold()} if rows.unlisted else ()))

    def _table(self, read: Read) -> Rows:
        self._rows += 1
        if self._rows > 10 * MOST_READS:
            raise Untraceable("its windows and limits are nested too deeply")
        row, columns = Row(read), self._columns_of(read.input)
        fields = (Field(c.name, Value((Cell(row, c),), kind_of(c.type), c.type)) for c in columns)
        return Rows(tuple(fields), changes=(Change(row),))


def _walled(changes: tuple[Change, ...]) -> tuple[Change, ...]:
    return tuple(each._replace(is_walled=True) for each in changes)


def _without_values(rows: Rows) -> Rows:
    return rows._replace(fields=tuple(each._replace(value=None) for each in rows.fields))


def _renamed(rows: Rows, node: exp.Expr, language: str) -> Rows:
    """By the list of columns in a node's alias, if it has one."""
    listed = node.args["alias"].args.get("columns") or () if node.args.get("alias") else ()
    names = [syntax.spelled(each.find(exp.Identifier), language) for each in listed]
    if names and rows.unlisted:
        return rows._replace(fields=tuple(Field(name, None) for name in names))
    renamed = [each._replace(name=name) for each, name in zip(rows.fields, names, strict=False)]
    return rows._replace(fields=(*renamed, *rows.fields[len(renamed) :]))


def _is_joined(node: exp.Expr) -> bool:
    """Whether what stands in brackets is a table or a join, and not a query."""
    if not isinstance(node, exp.Subquery):
        return not syntax.is_query(node)
    return bool(node.alias or node.args.get("joins")) or _is_joined(node.this)


def _equalities(condition: exp.Expr, names: Names) -> Facts:
    found = []
    for test in syntax.equalities(condition):
        left, right, or_null = (
            names.value(test.this),
            names.value(test.expression),
            not isinstance(test, exp.EQ),
        )
        if left and right and (not or_null or (left.kind and left.type and left.type == right.type)):
            found.append(Equal(left, right, or_null))
    return tuple(found)


def _fields(item: exp.Expr, names: Names) -> list[Field]:
    if not syntax.is_star(item):
        return [Field(syntax.output_name(item, names.language), names.value(item))]
    table, excluded = item.text("table").casefold(), _excluded(item)
    return [
        Field(each.name, each.value.loosely() if each.value and names.groups is not None else each.value)
        for each in names.rows.fields
        if excluded is not None and each.name.casefold() not in excluded
        if (each.table.casefold() == table if table else not each.is_hidden)
    ]


def _excluded(item: exp.Expr) -> set[str] | None:
    """The names in a star's EXCLUDE. None if it changes the columns in any other way."""
    star = item.this or item
    listed = star.args.get("except_") or ()
    is_plain = syntax.parts_of(star) <= {"except_"} and not any(each.text("table") for each in listed)
    return {each.name.casefold() for each in listed} if is_plain else None


def _is_unlisted(item: exp.Expr, rows: Rows) -> bool:
    """Whether the item may give columns that `_fields` does not, or give them in another order or name."""
    if not syntax.is_star(item):
        return bool(item.find(exp.Columns, exp.Explode, exp.Unnest)) or isinstance(item, exp.Dot)
    if rows.unlisted or _excluded(item) is None:
        return True
    if table := item.text("table").casefold():
        return all(each.table.casefold() != table for each in rows.fields)
    return any(each.is_hidden for each in rows.fields)  # engines differ on where USING puts its columns
