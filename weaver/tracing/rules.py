"""Following a change in each input through a query's clauses.

An input that no rule reaches gets no `Change`, and so is not traced. That is what becomes of any construct
that is not named here.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from weaver.sql.types import Column, TableName
from weaver.tracing import functions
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
from weaver.tracing.parsing import CALLED
from weaver.tracing.survey import MOST_READS, Query, Read, Untraceable
from weaver.tracing.values import Names

_MODIFIERS = {"with_", "order", "limit", "offset", "options"}
_KNOWN: dict[type, set[str]] = {
    exp.Select: {
        "expressions",
        "distinct",
        "from_",
        "joins",
        "where",
        "group",
        "having",
        "qualify",
        "windows",
    }
    | _MODIFIERS,
    **{
        kind: {"this", "expression", "distinct"} | _MODIFIERS
        for kind in (exp.Union, exp.Intersect, exp.Except)
    },
    exp.Subquery: {"this", "alias", "joins"} | _MODIFIERS,
    exp.Table: {"this", "db", "catalog", "alias", "joins", "hints"},
    exp.Lateral: {"this", "alias", "cross_apply"},
    exp.Join: {"this", "on", "side", "kind", "using", "hint"},
}
_CALLED = {"pivots": "PIVOT or UNPIVOT", "for_": "FOR XML or FOR JSON", "method": "an ASOF or NATURAL join"}
_UNKNOWN = Rows(unlisted=frozenset({""}))


def _unknown_part(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Join) and node.kind not in ("", "INNER", "OUTER", "CROSS"):
        return f"a {node.kind} join"
    parts = [key for key, part in node.args.items() if part and key not in _KNOWN.get(type(node), ())]
    return _CALLED.get(parts[0], "a construct that no rule covers") if parts else None


class Rules:
    def __init__(self, language: str, columns_of: Callable[[TableName], Sequence[Column]]) -> None:
        self._language, self._columns_of = language, columns_of
        self.obstacles: dict[Read, str] = {}  # for the occurrences that no rule reached
        self._rows = self._depth = 0

    def of(self, query: Query) -> Rows:
        if query.is_recursive:
            return self._opaque(query, query.tree, "a recursive CTE")
        rows = self._query(query, query.tree, Names(query.script.text, self._language))
        return _renamed(rows, query.cte.alias_column_names) if query.cte else rows

    def _opaque(self, query: Query, node: exp.Expr, obstacle: str) -> Rows:
        self.obstacles |= dict.fromkeys(query.beneath(node), obstacle)
        return _UNKNOWN

    def _query(self, query: Query, node: exp.Expr, outer: Names) -> Rows:
        if obstacle := _unknown_part(node):
            return self._opaque(query, node, obstacle)
        self._depth += 1
        rows, windows = self._unlimited(query, node, outer)
        self._depth -= 1
        if node.args.get("limit") or node.args.get("offset"):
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

    def _unlimited(self, query: Query, node: exp.Expr, outer: Names) -> tuple[Rows, "_Windows"]:
        """The rows as if each depended on no other, and the partitions within which they do."""
        if isinstance(node, exp.Select):
            return self._select(query, node, outer)
        if isinstance(node, exp.SetOperation):
            rows = stacked(node, [self._query(query, arm, outer) for arm in _operands(node)])
            return rows._replace(changes=_walled(rows.changes)) if node.args.get("distinct") else rows, []
        return self._query(query, node.this, outer) if isinstance(node, exp.Subquery) else _UNKNOWN, []

    # SELECT

    def _select(self, query: Query, node: exp.Select, outer: Names) -> tuple[Rows, "_Windows"]:
        source, group, distinct = node.args.get("from_"), node.args.get("group"), node.args.get("distinct")
        rows = self._from(query, source.this, node.args.get("joins") or [], outer) if source else Rows()
        aliases = frozenset(each.alias.casefold() for each in node.expressions if self._language != "tsql")
        names = outer.within(rows, aliases)
        if where := node.args.get("where"):
            rows = self._watching(query, rows.given(*_equalities(where.this, names)), [where], names)
        later = [
            *node.expressions,
            *filter(None, map(node.args.get, ("having", "qualify", "order", "distinct"))),
        ]
        own = [each for part in later for each in _outside_subqueries(part)]
        is_grouped = bool(group or node.args.get("having") or any(map(_is_aggregate, own)))
        total = _total(group, own) if is_grouped else None
        if total:  # it gives a row even where there is none to aggregate
            rows = rows._replace(
                facts=(), changes=hindered(rows.changes, None if outer.has_columns else total)
            )
        if is_grouped:
            names = replace(names, groups=tuple(map(names.value, group.expressions if group else ())))
        shown = replace(names, rows=_without_values(names.rows), groups=None) if total else names
        rows = self._watching(query, rows, later, shown)
        fields = [field for item in node.expressions for field in _fields(item, shown)]
        if distinct and not distinct.args.get("on"):
            fields = [each._replace(value=each.value and each.value.loosely()) for each in fields]
        unlisted = (
            _UNKNOWN.unlisted if any(_is_unlisted(each, rows) for each in node.expressions) else frozenset()
        )
        is_walled = (is_grouped or distinct) and self._depth > 1
        found = Rows(
            tuple(fields), rows.facts, _walled(rows.changes) if is_walled else rows.changes, unlisted
        )
        partitions = _partitions(node, own)
        return found, [([*map(shown.value, each)], "a window with no PARTITION BY") for each in partitions]

    def _watching(self, query: Query, rows: Rows, clauses: Sequence[exp.Expr], names: Names) -> Rows:
        """A row is also affected when the result of one of its subqueries is."""
        changes = rows.changes
        for node in (each for clause in clauses for each in _outside_subqueries(clause) if _is_query(each)):
            inner, test = self._query(query, node, names), node.parent
            obstacle = "a subquery that no equality ties to the key"
            if isinstance(test, exp.In) and node.arg_key == "query":
                tested = [names.value(test.this), *(each.value for each in inner.fields)]
                if not _must_hold(test):
                    obstacle = "NOT IN, or an IN that need not hold"
                elif len(tested) == 2 and tested[0] and tested[1] and not inner.unlisted:
                    inner = inner.given(Equal(tested[0], tested[1]))
            changes += hindered(changes_given(inner.changes, *rows.facts), obstacle)
        return rows._replace(changes=changes)

    # FROM

    def _from(self, query: Query, first: exp.Expr, joins: Sequence[exp.Expr], outer: Names) -> Rows:
        """A comma binds less tightly than JOIN, so what stands before the last one is kept apart."""
        before, rows = Rows(), self._source(query, first, outer)
        for join in [*(first.args.get("joins") or []), *joins]:
            right, so_far = join.this, side_by_side(before, rows)
            if obstacle := _unknown_part(join):
                self._opaque(query, join.parent or join, obstacle)
                return _UNKNOWN._replace(unlisted=so_far.unlisted | {"", *(f.table for f in so_far.fields)})
            # DuckDB needs no LATERAL to let a subquery name the tables before it.
            is_lateral = isinstance(right, exp.Lateral) or self._language == "duckdb"
            added = self._from(query, right, [], outer.within(so_far) if is_lateral else outer)
            if "cross_apply" not in _given(right) and not any(
                map(join.args.get, ("on", "using", "kind", "side"))
            ):
                before, rows = so_far, added
            else:
                rows = self._joined(query, join, rows, added, outer.within(_without_values(before)))
        return side_by_side(before, rows)

    def _joined(self, query: Query, join: exp.Expr, left: Rows, right: Rows, outer: Names) -> Rows:
        names, on = outer.within(side_by_side(left, right)), join.args.get("on")
        side = "left" if join.this.args.get("cross_apply") is False else join.text("side").lower()
        equalities, shared = list(_equalities(on, names)) if on else [], []
        for column in (exp.column(each.name) for each in join.args.get("using") or ()):
            one, other = (Names(outer.text, outer.language, each).column(column) for each in (left, right))
            equalities += [Equal(one, other)] if one and other else []
            is_alike = one and other and one.type and one.type == other.type and side != "full"
            shared.append(
                Field(column.name.casefold(), (other if side == "right" else one) if is_alike else None)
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
        merged = {each.name for each in shared}
        hidden = (each._replace(is_hidden=each.is_hidden or each.name in merged) for each in rows.fields)
        return rows._replace(fields=(*shared, *hidden))

    def _source(self, query: Query, node: exp.Expr, outer: Names) -> Rows:
        inner, found = node.this, query.reads.get(id(node))
        named = inner if isinstance(node, exp.Lateral) and not node.alias else node
        alias = named.alias_or_name.casefold()
        if type(node) not in _KNOWN:  # VALUES, or a function
            rows = _UNKNOWN
        elif obstacle := _unknown_part(node):
            rows, alias = (
                self._opaque(query, node, obstacle),
                "".join(p.alias for p in node.args.get("pivots") or ()).casefold() or alias,
            )
        elif isinstance(found, Read):
            rows = self._table(found)
        elif found:
            self._depth += 1
            rows = self.of(found)
            self._depth -= 1
        elif isinstance(node, exp.Subquery) and not node.alias and not _is_query(inner.unnest()):
            return self._from(query, inner, [], outer)  # joins in brackets
        elif isinstance(node, exp.Subquery | exp.Lateral) and _is_query(inner):
            is_limited = node.args.get("limit") or node.args.get("offset")
            rows = self._query(query, node if is_limited else inner, outer)
        else:
            rows = _UNKNOWN
        rows = _renamed(rows, named.alias_column_names)
        fields = tuple(each._replace(table=alias) for each in rows.fields)
        return rows._replace(fields=fields, unlisted=frozenset({alias} if rows.unlisted else ()))

    def _table(self, read: Read) -> Rows:
        self._rows += 1
        if self._rows > 10 * MOST_READS:
            raise Untraceable("its windows and limits are nested too deeply")
        row, columns = Row(read), self._columns_of(read.input)
        fields = (Field(c.name.casefold(), Value((Cell(row, c),), kind_of(c.type), c.type)) for c in columns)
        return Rows(tuple(fields), changes=(Change(row),))


_Windows = list[
    tuple[list[Value | None], str]
]  # each partition's values, and what it is called if it has none


def _walled(changes: tuple[Change, ...]) -> tuple[Change, ...]:
    return tuple(each._replace(is_walled=True) for each in changes)


def _without_values(rows: Rows) -> Rows:
    return rows._replace(fields=tuple(each._replace(value=None) for each in rows.fields))


def _renamed(rows: Rows, names: Sequence[str]) -> Rows:
    if not names:
        return rows
    if rows.unlisted:
        return rows._replace(fields=tuple(Field(name.casefold(), None) for name in names))
    renamed = [each._replace(name=name.casefold()) for each, name in zip(rows.fields, names, strict=False)]
    return rows._replace(fields=(*renamed, *rows.fields[len(renamed) :]))


def _operands(node: exp.Expr) -> list[exp.Expr]:
    """A run of UNION ALL is taken as one, since it may be long."""
    arms, left = [node.expression], node.this
    while _is_union_all(node) and _is_union_all(left) and left.args.keys() & _MODIFIERS <= _blank(left):
        arms.append(left.expression)
        left = left.this
    return [left, *reversed(arms)]


def _given(node: exp.Expr) -> set[str]:
    return {key for key, part in node.args.items() if part is not None}


def _blank(node: exp.Expr) -> set[str]:
    return {key for key, part in node.args.items() if not part}


def _is_union_all(node: exp.Expr) -> bool:
    return isinstance(node, exp.Union) and not node.args.get("distinct") and not _unknown_part(node)


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Select | exp.SetOperation | exp.Subquery)


def _outside_subqueries(node: exp.Expr) -> Iterator[exp.Expr]:
    return node.dfs(prune=_is_query)


def _is_aggregate(node: exp.Expr) -> bool:
    return node.meta.get(CALLED) in functions.AGGREGATES and not isinstance(node, exp.Window)


def _total(group: exp.Expr | None, own: Sequence[exp.Expr]) -> str | None:
    """What it is called, if the grouping may give a row that stands for all the others."""
    if not group or group.args.get("all"):
        return None if group and _has_group(group) else "an aggregate with no GROUP BY"
    has_sets = group.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)
    return (
        "ROLLUP, CUBE or GROUPING SETS"
        if has_sets or _blank(group) | {"expressions"} != {*group.args}
        else None
    )


def _has_group(group: exp.Expr) -> bool:
    """DuckDB's GROUP BY ALL groups by whatever is selected of the columns outside aggregates."""
    items = [[*_outside_subqueries(each)] for each in group.parent.expressions] if group.parent else []
    plain = (
        nodes for nodes in items if not any(_is_aggregate(n) or isinstance(n, exp.Window) for n in nodes)
    )
    return any(isinstance(node, exp.Column) for nodes in plain for node in nodes)


def _conjuncts(node: exp.Expr) -> Iterator[exp.Expr]:
    nodes = node.dfs(prune=lambda each: not isinstance(each, exp.And | exp.Paren))
    return (each for each in nodes if not isinstance(each, exp.And | exp.Paren))


def _must_hold(test: exp.Expr) -> bool:
    while isinstance(test.parent, exp.And | exp.Paren):
        test = test.parent
    return isinstance(test.parent, exp.Where | exp.Having | exp.Join) and not isinstance(
        test.parent.parent, exp.Filter
    )


def _equalities(condition: exp.Expr, names: Names) -> Facts:
    pairs = [
        [*map(names.value, (n.this, n.expression))] for n in _conjuncts(condition) if isinstance(n, exp.EQ)
    ]
    return tuple(Equal(left, right) for left, right in pairs if left and right)


def _fields(item: exp.Expr, names: Names) -> list[Field]:
    if not _is_star(item):
        value = names.value(item.this if isinstance(item, exp.Alias) else item)
        is_named = isinstance(item, exp.Alias | exp.Column)
        return [Field(item.alias_or_name.casefold() if is_named else "", value)]
    table, star = item.text("table").casefold(), item.this or item
    if any(star.args.values()):  # EXCLUDE, REPLACE or RENAME
        return []
    chosen = (f for f in names.rows.fields if (f.table == table if table else not f.is_hidden))
    return [
        Field(f.name, f.value.loosely() if f.value and names.groups is not None else f.value) for f in chosen
    ]


def _is_star(item: exp.Expr) -> bool:
    return isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star))


def _is_unlisted(item: exp.Expr, rows: Rows) -> bool:
    """Whether the item may give columns that `_fields` does not, or give them in another order or name."""
    if not _is_star(item):
        gives_several = item.find(exp.Columns, exp.Explode, exp.Unnest) or isinstance(item, exp.Dot)
        return bool(gives_several)
    table = item.text("table").casefold()
    is_known = not table or any(each.table == table for each in rows.fields)
    return bool(
        rows.unlisted
        or not is_known
        or any((item.this or item).args.values())
        or (not table and any(f.is_hidden for f in rows.fields))
    )


def _partitions(node: exp.Select, own: Sequence[exp.Expr]) -> list[list[exp.Expr]]:
    named = {each.name.casefold(): each for each in node.args.get("windows") or ()}
    found = []
    for window in (each for each in own if isinstance(each, exp.Window)):
        base = named.get(window.alias.casefold(), window)
        found.append(window.args.get("partition_by") or base.args.get("partition_by") or [])
    if on := node.args.get("distinct") and node.args["distinct"].args.get("on"):
        # There a bare name means an item of the select list first, and a number its place.
        aliases = {each.alias.casefold() for each in node.expressions if isinstance(each, exp.Alias)}
        listed = on.expressions if isinstance(on, exp.Tuple) else [on]
        named_once = [each for each in listed if each.text("table") or each.name.casefold() not in aliases]
        found = [[] if found else named_once]  # a window may reorder the rows of any other group
    return [each for place, each in enumerate(found) if each not in found[:place]]
