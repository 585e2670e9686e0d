"""SELECT: its outputs, grouping, order and limits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from weaver.sql.tsql.faults import fault, line_of, placed, refusal
from weaver.sql.tsql.nodes import Call, Variable, is_column, qualified_call
from weaver.sql.types import BIGINT, INT
from weaver.translate import for_clause, scopes, sources
from weaver.translate.ctes import with_clause
from weaver.translate.expressions import CALL_MODIFIERS, condition, scalar, typed
from weaver.translate.rules import comparisons
from weaver.translate.rules.conversions import implicit
from weaver.translate.rules.registry import function_named
from weaver.translate.scopes import Field, FromItem, Layer, NameScope, Origin, QueryShape, lines, over, shape
from weaver.translate.sets import distinct, set_operation
from weaver.translate.values import FLOAT, NULL, Value

CHANGED = "changed"  # marks a CTE or subquery that is the target of an UPDATE or DELETE


def query(node: exp.Expr, outer: NameScope) -> QueryShape:
    with placed(line_of(node)):
        prefix = with_clause(node.args.get("with_"), outer)
        if isinstance(node, exp.Select):
            found = _select(node, outer)
        elif isinstance(node, exp.SetOperation | exp.Subquery):
            found = query(node.this, outer) if isinstance(node, exp.Subquery) else set_operation(node, outer)
            if node.args.get("order"):
                fields, rest = over(outer.context, found)
                visible = NameScope(outer.context, [FromItem("", fields)], outer)
                found = _limited(node, fields, _order(node, fields, visible), rest, outer)
        else:
            raise fault("A query is expected here.")
        if node.args.get("for_"):
            found = for_clause.document(outer.context, node.args["for_"], found)
        return replace(found, sql=lines(prefix, found.sql))


def _select(node: exp.Select, outer: NameScope) -> QueryShape:
    context, e = outer.context, outer.e
    rest, scope = "", NameScope(context, (), outer)
    if node.args.get("from_"):
        joins = [*(node.args.get("joins") or []), *(node.args.get("laterals") or [])]
        sql, scope.sources = sources.read(node.args["from_"].this, outer, joins)
        rest = f"from {sql}"
    if node.args.get("where"):
        rest = lines(rest, f"where {condition(node.args['where'].this, scope)}")

    calls = list(_calls(node))
    having = node.args.get("having")
    if node.args.get("group") or having or any(_is_aggregate(call) for call in calls):
        scope = scopes.Grouped(scope)
        scope.group_by = _group_by(node.args.get("group"), scope)
        scope.where = f"where {condition(having.this, scope)}" if having else ""
    windows = [call.name for call in calls if _has_over(call)]
    if windows and _has_computed_key(node):  # DuckDB allows nothing that may fail in a window's keys
        scope = scopes.Windowed(scope, "keyed")
    if any(name.startswith("percentile") for name in windows):  # it is computed from other windows
        scope = scopes.Windowed(scope, "windowed")
    if windows:
        scope = scopes.Windowed(scope, "windowed")

    fields = [each for output in node.expressions for each in outputs(output, scope)]
    order = _order(node, fields, scope)
    hidden, origin = _hidden(node, fields, scope)
    rest = scope.enclose(rest)
    if node.args.get("distinct"):
        positions = {each.value.sql: position for position, each in enumerate(fields)}
        if any(value.sql not in positions for value, _ in order):
            raise fault("With DISTINCT, ORDER BY may use only what is in the select list.")
        found = distinct(context, shape(e, fields, rest))
        if not order and not node.args.get("limit"):
            return found
        fields, rest = over(context, found)
        order = [(fields[positions[value.sql]].value, descending) for value, descending in order]
    return replace(_limited(node, fields, order, rest, outer, hidden), origin=origin)


def _calls(node: exp.Select) -> Iterator[exp.Expr]:
    """The calls in the select list and ORDER BY, apart from those in subqueries."""
    for part in [*node.expressions, *filter(None, [node.args.get("order")])]:
        inside = part.dfs(prune=lambda each: isinstance(each, exp.Query))
        yield from (each for each in inside if isinstance(each, Call))


def _has_computed_key(node: exp.Select) -> bool:
    for window in node.find_all(exp.Window):
        keys = [
            *(window.args.get("partition_by") or ()),
            *(each.this for each in window.find_all(exp.Ordered)),
        ]
        if window.find_ancestor(exp.Select) is node and not all(map(is_column, keys)):
            return True
    return False


def _has_over(node: exp.Expr) -> bool:
    while isinstance(node.parent, CALL_MODIFIERS) and node.arg_key == "this":
        node = node.parent
    return isinstance(node.parent, exp.Window) and node.arg_key == "this"


def _is_aggregate(call: exp.Expr) -> bool:
    is_built_in = not (call.parent and qualified_call(call.parent))
    return is_built_in and function_named(call.name).role == "aggregate" and not _has_over(call)


def outputs(node: exp.Expr, scope: NameScope) -> list[Field]:
    if isinstance(node, exp.Star) or isinstance(node.this, exp.Star):
        table = node.text("table")
        if not scope.sources_named(table):
            unknown = f'"{table}" is not a table or alias of this query.'
            raise fault(unknown if table else "* needs a FROM clause.")
        return [Field(each.name, scope.refer_to(each)) for each in scope.fields(table)]
    if isinstance(node, exp.PropertyEQ):
        raise fault("A SELECT that assigns variables cannot also return rows.", node)
    inner = node.this if isinstance(node, exp.Alias) else node
    name = node.alias or (inner.unnest().name if is_column(inner.unnest()) else "")
    value = scalar(inner, scope)
    return [Field(name, replace(value, sql=scope.e.null(INT).sql) if value.type == NULL else value)]


def _hidden(node: exp.Select, fields: Sequence[Field], scope: NameScope) -> tuple[list[str], Origin | None]:
    """Extra columns for the translator's own use: a recursive CTE's depth, or the id of a row to change."""
    if depths := [source.depth for source in scope.sources if source.depth]:
        if isinstance(scope, Layer) or node.args.get("distinct") or node.args.get("limit"):
            raise refusal("An aggregate, window, DISTINCT or TOP in the recursive part of a CTE")
        return [f"{depths[0]} + 1 as {sources.DEPTH}"], None
    if not node.meta.get(CHANGED):
        return [], None
    source = scope.sources[0] if len(scope.sources) == 1 else None
    if not source or not source.origin or node.args.get("distinct") or node.args.get("group"):
        construct = "Changing rows through a query that is not of one table"
        raise refusal(construct, "Join the table to that query.")
    stored = source.origin.columns
    columns = {scope.refer_to(each).sql: stored[each.name.casefold()] for each in source.fields}
    row = scope.refer_to(Field("", Value(source.row, BIGINT)))
    origins = {each.name.casefold(): columns.get(each.value.sql, "") for each in fields}
    return [f"{row} as {sources.ROW}"], Origin(source.origin.table, origins)


def _group_by(group: exp.Expr | None, scope: scopes.Grouped) -> str:
    if group is None:
        return ""
    e, items = scope.e, group.expressions
    suffix = next((word for word in ("rollup", "cube") if group.args.get(word)), "")
    rolled_up = bool(suffix or group.find(exp.Rollup, exp.Cube, exp.GroupingSets))

    def item(node: exp.Expr) -> str:
        if isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            word = {"tuple": "", "groupingsets": "grouping sets "}.get(node.key, node.key)
            return f"{word}({', '.join(map(item, node.expressions))})"
        if not node.find(exp.Column):
            raise fault("Each GROUP BY expression must use a column.", node)
        value = typed(node, scope.inner)
        key, shown = comparisons.key(e, value), comparisons.representative(e, value)
        if rolled_up and shown is not value:
            shown = replace(shown, sql=f"case when grouping({key}) = 0 then {shown} end")
        scope.keys[scope.signature(node)] = shown
        return key

    listed = ", ".join(map(item, items))
    return f"group by {suffix}({listed})" if suffix else f"group by {listed}"


def _order(node: exp.Expr, fields: Sequence[Field], scope: NameScope) -> list[tuple[Value, bool]]:
    def key(item: exp.Expr) -> Value:
        if isinstance(item, exp.Literal):
            if not item.is_int or not 1 <= int(item.name) <= len(fields):
                raise fault(f"ORDER BY {item.name} is not the position of a column.", item)
            return fields[int(item.name) - 1].value
        if isinstance(item, exp.Column) and (not item.table or not isinstance(node, exp.Select)):
            found = {each.value for each in fields if each.name.casefold() == item.name.casefold()}
            if len(found) > 1:
                raise fault(f'The column name "{item.name}" is ambiguous in ORDER BY.', item)
            if found:
                return found.pop()
        listed = [each.unalias() for each in node.expressions]
        if item.find(exp.Query, Call) and item in listed and len(listed) == len(fields):
            return fields[listed.index(item)].value  # a second translation would have other aliases
        return typed(item, scope)

    order = node.args.get("order")
    return [(key(each.this), bool(each.args.get("desc"))) for each in order.expressions] if order else []


def _limited(
    node: exp.Expr,
    fields: list[Field],
    order: list[tuple[Value, bool]],
    rest: str,
    outer: NameScope,
    hidden: Sequence[str] = (),
) -> QueryShape:
    """The select with its ORDER BY, and its TOP or OFFSET and FETCH."""
    e, limit, offset = outer.e, node.args.get("limit"), node.args.get("offset")
    varying = [(value, descending) for value, descending in order if value.constant is None]
    keys = [comparisons.ordered(e, value, descending) for value, descending in varying if value.type != NULL]
    order_by = f"order by {', '.join(keys)}" if keys else ""
    count = None
    if limit:  # FETCH FIRST ROW has no count
        count = scalar(limit.args.get("count") or limit.expression or exp.Literal.number(1), outer)
    options = limit.args["limit_options"].args if limit and limit.args.get("limit_options") else {}
    if (offset or options.get("with_ties")) and not node.args.get("order"):
        raise fault("OFFSET and WITH TIES need an ORDER BY.")
    if offset and any(_may_vary(each, outer) for each in (offset, limit) if each):
        raise refusal("OFFSET with a count that depends on the row", "Use ROW_NUMBER.")
    if not count or not (options.get("percent") or options.get("with_ties") or _may_vary(limit, outer)):
        skipped = f"offset {rows(outer, scalar(offset.expression, outer))}" if offset else ""
        most = f"limit {rows(outer, count)}" if count else ""
        return shape(e, fields, lines(rest, order_by, most, skipped), hidden)
    if hidden:
        raise refusal("Changing rows through TOP with PERCENT or TIES")
    place = Value(f"{'rank' if options.get('with_ties') else 'row_number'}() over ({order_by})", BIGINT)
    if options.get("percent"):
        most = f"ceil(count(*) over () * {implicit(e, count, FLOAT)} / 100)"
    else:
        most = rows(outer, count)
    numbered = shape(e, [*fields, Field("", place), Field("", Value(most, BIGINT))], rest)
    (*fields, ranked, last), rest = over(outer.context, numbered)
    return shape(e, fields, lines(rest, f"where {ranked.value} <= {last.value}", f"order by {ranked.value}"))


def _may_vary(count: exp.Expr | None, outer: NameScope) -> bool:
    """Whether it may depend on a row of an outer query, which DuckDB does not allow in LIMIT."""
    is_inlined = any(each.kind != "procedure" for each in outer.context.tables.running)
    nodes = count.dfs(prune=lambda each: isinstance(each, exp.Query)) if count else ()
    return any(is_column(each) or (is_inlined and isinstance(each, Variable)) for each in nodes)


def capped(found: QueryShape, scope: NameScope, top: exp.Expr | None = None) -> QueryShape:
    """A statement's rows, under its own TOP or else under SET ROWCOUNT."""
    most = limit(scope, top)
    return (
        replace(found, sql=lines(f"select * from {scopes.nested(found.sql)} as capped", most))
        if most
        else found
    )


def limit(scope: NameScope, top: exp.Expr | None) -> str:
    counts = [rows(scope, scalar(top, scope))] if top else []
    counts += [scope.e.settings["rowcount"]] if scope.e.settings["rowcount"] != "0" else []
    return f"limit least({', '.join(counts)})" if counts[1:] else f"limit {counts[0]}" if counts else ""


def rows(scope: NameScope, count: Value) -> str:
    """The count for LIMIT or OFFSET. Null becomes -1, an error, because the engines read null as no limit."""
    if isinstance(count.constant, int) and count.constant >= 0:
        return str(count.constant)
    return f"coalesce({implicit(scope.e, count, BIGINT)}, -1)"
