"""The FROM clause: tables, joins, APPLY, VALUES, table functions, PIVOT and UNPIVOT."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from weaver.sql.tsql.faults import fault, line_of, placed
from weaver.sql.tsql.nodes import Call, is_bare, qualified_call
from weaver.sql.types import INT, Column, SqlType
from weaver.translate import expressions, metadata
from weaver.translate.rules import comparisons, logic, moments, text
from weaver.translate.rules.aggregates import CallRows
from weaver.translate.rules.conversions import implicit
from weaver.translate.rules.registry import function_named
from weaver.translate.scopes import Field, FromItem, NameScope, Origin, QueryShape, lines, nested, shape
from weaver.translate.values import NULL, SYSNAME, Value, common_type

ROW, DEPTH = "weaver_row", "weaver_depth"  # columns that `select *` does not show
_Sources = tuple[str, list[FromItem]]  # the SQL after FROM, and the tables that it brings into scope


def read(node: exp.Expr, outer: NameScope, joins: Sequence[exp.Expr] = ()) -> _Sources:
    sql, sources = _source(node, outer)
    for join in [*(node.args.get("joins") or []), *joins]:
        right = join if isinstance(join, exp.Lateral) else join.this
        if isinstance(right, exp.Lateral):
            more, added = _source(right, NameScope(outer.context, sources, outer))
            cross = right.args.get("cross_apply")
            sql += f"\ncross join lateral {more}" if cross else f"\nleft join lateral {more} on true"
        else:
            more, added = read(right, outer)
            more = f"({more})" if right.args.get("joins") else more
            sql += _join(join, more, NameScope(outer.context, sources + added, outer))
        aliases = {each.name.casefold() for each in added if each.node and each.node.alias}
        if repeated := aliases & {each.name.casefold() for each in sources}:
            raise fault(f'The alias "{repeated.pop()}" is used twice in one FROM clause.', right)
        sources += added
        for pivot in join.args.get("pivots") or []:
            sql, sources = _pivoted(pivot, sql, NameScope(outer.context, sources, outer))
    return sql, sources


def _join(join: exp.Expr, right: str, scope: NameScope) -> str:
    side, kind, on = join.text("side").lower(), join.text("kind").lower(), join.args.get("on")
    if on is None:
        if side or kind not in ("", "cross"):
            raise fault("This JOIN needs an ON.", join)
        return f"\ncross join {right}" if kind else f", {right}"
    if side == "full":
        parts = on.unnest().flatten() if isinstance(on.unnest(), exp.And) else [on.unnest()]
        return f"\nfull join {right} on {' and '.join(_full_join_test(each, scope) for each in parts)}"
    return f"\n{side or 'inner'} join {right} on {expressions.condition(on, scope)}"


def _full_join_test(node: exp.Expr, scope: NameScope) -> str:
    """PostgreSQL needs an equality here, so a test that lets nulls match is written as one."""
    values = (
        [] if node.find(exp.Collate) else [expressions.typed(s, scope) for s in _equal_or_both_null(node)]
    )
    return (values and comparisons.same_or_null(scope.e, values)) or f"({expressions.condition(node, scope)})"


def _equal_or_both_null(node: exp.Expr) -> list[exp.Expr]:
    """The two sides of IS NOT DISTINCT FROM, or of `a = b OR (a IS NULL AND b IS NULL)`."""
    if isinstance(node, exp.NullSafeEQ):
        return [node.this, node.expression]
    if isinstance(node, exp.Or):
        equal, nulls = node.this.unnest(), node.expression.unnest()
        if isinstance(equal, exp.EQ) and isinstance(nulls, exp.And):
            sides = [equal.this, equal.expression]
            if set(nulls.flatten()) == {exp.Is(this=side.copy(), expression=exp.Null()) for side in sides}:
                return sides
    return []


def _source(node: exp.Expr, scope: NameScope) -> _Sources:
    with placed(line_of(node)):
        sql, sources = _source_before_pivot(node, scope)
        for pivot in node.args.get("pivots") or []:
            sql, sources = _pivoted(pivot, sql, NameScope(scope.context, sources, scope))
    return sql, sources


def _source_before_pivot(node: exp.Expr, scope: NameScope) -> _Sources:
    context, inner = scope.context, node.this
    if inner is None and not isinstance(node, exp.Values):
        raise fault("A table is expected here.")
    alias = node.args.get("alias") or (inner.args.get("alias") if isinstance(node, exp.Lateral) else None)
    while isinstance(inner, exp.Subquery) and isinstance(node, exp.Lateral) and not inner.alias:
        inner = inner.this
    if isinstance(node, exp.Values) or isinstance(inner, exp.Values):
        found = _values(inner or node, scope)
    elif call := next(filter(qualified_call, [node, inner]), None):
        found = context.rows_of(call, scope)
    elif isinstance(inner, Call):
        found = _function(inner, scope)
    elif isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
        return _table(node, scope)
    elif isinstance(inner, exp.Table | exp.Subquery) and not alias:
        sql, sources = read(inner, scope)  # joins in brackets
        return f"({sql})" if len(sources) > 1 else sql, sources
    else:
        found = context.query(inner, scope)
    if alias is None and not isinstance(inner, Call | exp.Dot):
        raise fault("A subquery in FROM needs an alias.")
    found = as_table(found, [column.name for column in alias.columns] if alias else [])
    return _aliased(nested(found.sql), found, alias.name if alias else inner.name, node, scope)


def _aliased(sql: str, found: QueryShape, name: str, node: exp.Expr, scope: NameScope) -> _Sources:
    alias = scope.context.alias(name)
    depth = f"{alias}.{DEPTH}" if found.depth else ""
    source = FromItem(name, found.fields(scope.e, alias), found.origin, f"{alias}.{ROW}", depth, node)
    return f"{sql} as {alias}", [source]


def as_table(found: QueryShape, names: Sequence[str] = ()) -> QueryShape:
    """Prepare a query for use as a table: every column needs a unique name, and a bare NULL becomes int."""
    if names and len(names) != len(found.columns):
        raise fault(f"{len(names)} column names are given for {len(found.columns)} columns.")
    names = names or [column.name for column in found.columns]
    folded = [name.casefold() for name in names]
    for position, name in enumerate(names, 1):
        if not name:
            raise fault(f"Column {position} needs a name.")
        if folded.count(name.casefold()) > 1:
            raise fault(f'The column name "{name}" is used twice.')
    pairs = list(zip(names, found.columns, strict=True))
    origin = found.origin
    if origin:
        renamed = {name.casefold(): origin.columns.get(column.name.casefold(), "") for name, column in pairs}
        origin = origin._replace(columns=renamed)
    columns = tuple(Column(name, INT if column.type == NULL else column.type) for name, column in pairs)
    return replace(found, columns=columns, origin=origin, json=frozenset())


def _table(node: exp.Table, scope: NameScope) -> _Sources:
    context, name = scope.context, node.alias_or_name
    if is_bare(node) and (cte := context.ctes.get(node.name.casefold())):
        return _aliased(cte.sql, cte, name, node, scope)
    if view := metadata.view(context.e, node):
        return _aliased(nested(view.sql), view, name, node, scope)
    e, table, alias = scope.e, context.tables.get(node), context.alias(name)
    stored = {c: moments.from_stored(e, f"{alias}.{e.quote(c.name)}", c.type) for c in table.columns}
    fields = [Field(column.name, Value(sql, column.type)) for column, sql in stored.items()]
    origin = Origin(table, {c.name.casefold(): c.name for c in table.columns})
    return f"{table.sql} as {alias}", [FromItem(name, fields, origin, f"{alias}.{e.row_id}", node=node)]


def unified(rows: Sequence[Sequence[exp.Expr]], scope: NameScope) -> list[list[Value]]:
    """The rows of VALUES, each column in the type that its values share."""
    if len({len(row) for row in rows}) > 1:
        raise fault("Every row of VALUES must have the same number of columns.")
    values = [[expressions.scalar(each, scope) for each in row] for row in rows]
    types = [common_type(column) for column in zip(*values, strict=True)]
    return [[implicit(scope.e, *pair) for pair in zip(row, types, strict=True)] for row in values]


def _values(node: exp.Expr, scope: NameScope) -> QueryShape:
    rows = unified([row.expressions for row in node.expressions], scope)
    rows = [[scope.e.null(INT) if value.type == NULL else value for value in row] for row in rows]
    return table_of([[value.sql for value in row] for row in rows], [value.type for value in rows[0]])


def table_of(rows: Sequence[Sequence[str]], types: Sequence[SqlType]) -> QueryShape:
    labels = tuple(f"c{position + 1}" for position in range(len(types)))
    listed = ",\n    ".join(f"({', '.join(row)})" for row in rows)
    sql = f"select * from (values {listed}) as listed({', '.join(labels)})"
    return QueryShape(sql, tuple(Column("", type) for type in types), labels)


def _function(call: exp.Expr, scope: NameScope) -> QueryShape:
    function = function_named(call.name)
    if function.role != "table":
        raise fault(f"{call.name.upper()} does not give a table.")
    options = {"columns": call.args["shape"]} if call.args.get("shape") else {}
    outputs, rest = function.rule(scope.e, *expressions.arguments(call, scope), **options)
    return shape(scope.e, [Field(*output) for output in outputs], rest)


def _pivoted(pivot: exp.Expr, sql: str, scope: NameScope) -> _Sources:
    [listed] = pivot.args["fields"]
    rotate = _unpivot if pivot.args.get("unpivot") else _pivot
    found = as_table(rotate(pivot.expressions[0], listed, f"from {sql}", scope))
    return _aliased(nested(found.sql), found, pivot.alias, pivot, scope)


def _pivot(call: exp.Expr, listed: exp.Expr, rest: str, scope: NameScope) -> QueryShape:
    e, function = scope.e, function_named(call.name)
    if function.role != "aggregate" or [type(each) for each in call.expressions] != [exp.Column]:
        raise fault("PIVOT takes an aggregate of one column.")
    [measure], chooser = expressions.arguments(call, scope), expressions.scalar(listed.this, scope)
    used = {call.expressions[0].name.casefold(), listed.this.name.casefold()}
    keys = [each for each in scope.fields() if each.name.casefold() not in used]
    outputs = [Field(each.name, comparisons.representative(e, each.value)) for each in keys]
    for heading in listed.expressions:
        chosen = comparisons.compare(e, chooser, "=", text.literal(e, heading.name))
        outputs.append(Field(heading.name, function.rule(e, CallRows(), logic.case(e, [chosen], [measure]))))
    grouping = ", ".join(comparisons.key(e, each.value) for each in keys)
    return shape(e, outputs, lines(rest, f"group by {grouping}" if keys else "having count(*) > 0"))


def _unpivot(value_name: exp.Expr, listed: exp.Expr, rest: str, scope: NameScope) -> QueryShape:
    e, by_name = scope.e, {each.name.casefold(): each for each in scope.fields()}
    types = {expressions.scalar(column, scope).type for column in listed.expressions}
    if len(types) > 1:
        raise fault("The columns of UNPIVOT must have the same type and length. Cast them first.")
    unpivoted = [by_name[column.name.casefold()] for column in listed.expressions]
    pairs = [(each.value.sql, e.literal(each.name)) for each in unpivoted]
    rows = table_of(pairs, [*types, SYSNAME])
    alias = scope.context.alias("melted")
    value, name = (each.value for each in rows.fields(e, alias))
    kept = [each for each in scope.fields() if each not in unpivoted]
    rest = lines(rest, f"cross join lateral {nested(rows.sql)} as {alias}", f"where {value} is not null")
    return shape(e, [*kept, Field(value_name.name, value), Field(listed.this.name, name)], rest)
