"""Translating expressions and conditions, by handing each kind of node to its rule."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.tsql.faults import fault, line_of
from weaver.sql.tsql.nodes import Call, Cast, Variable, qualified_call
from weaver.sql.types import INT, SqlType
from weaver.translate.rules import comparisons, logic, moments, operators, text, zones
from weaver.translate.rules.aggregates import CallRows
from weaver.translate.rules.conversions import as_text, convert
from weaver.translate.rules.registry import function_named, literal_int
from weaver.translate.scopes import NameScope, Windowed, nested, over, select
from weaver.translate.values import NULL, Value, checked

SIGNS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
SIGNS |= {exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "^"}
COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>"}
COMPARISONS |= {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
COMPARISONS |= {exp.NullSafeEQ: "is not distinct from", exp.NullSafeNEQ: "is distinct from"}
CALL_MODIFIERS = (exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)  # they wrap a call, inside any OVER


def scalar(node: exp.Expr, scope: NameScope) -> Value:
    try:
        if key := scope.group_key(node):
            return key
        if qualified_call(node):
            return scope.context.value_of(node, scope)
        if type(node) not in _SCALARS:
            raise fault("A value is expected here. To use a condition as one, put it in CASE or IIF.")
        return _SCALARS[type(node)](node, scope)
    except SqlError as error:
        error.line = error.line or line_of(node)
        raise


def typed(node: exp.Expr, scope: NameScope) -> Value:
    """Like `scalar`, but a bare NULL becomes an int. It is for places that give NULL no other type."""
    value = scalar(node, scope)
    return scope.e.null(INT) if value.type == NULL else value


def condition(node: exp.Expr, scope: NameScope) -> str:
    try:
        if type(node) not in _CONDITIONS:
            raise fault("A condition is expected here. Compare the value with something, as in `= 1`.")
        sql = _CONDITIONS[type(node)](node, scope)
    except SqlError as error:
        error.line = error.line or line_of(node)
        raise
    return f"not ({sql})" if node.args.get("negate") else sql


def arguments(call: exp.Expr, scope: NameScope) -> list[Value]:
    function = function_named(call.name)
    nodes = call.expressions
    if function.takes[:1] == ["part"] and nodes:
        values = [text.literal(scope.e, nodes[0].name.lower()), *(scalar(each, scope) for each in nodes[1:])]
    elif call.name in ("count", "count_big") and len(nodes) == 1 and isinstance(nodes[0], exp.Star):
        values = []
    else:
        values = [scalar(each, scope) for each in nodes]
    return function.arguments(scope.e, values)


def ordering(order: exp.Expr | None, scope: NameScope) -> list[tuple[Value, bool]]:
    items = order.expressions if order else []
    return [(scope.hoist(partial(typed, each.this)), bool(each.args.get("desc"))) for each in items]


# Values


def _literal(node: exp.Expr, scope: NameScope) -> Value:
    if node.is_number:
        return operators.number(scope.e, node.name)
    return text.literal(scope.e, node.name, isinstance(node, exp.National))


def _bytes(node: exp.Expr, scope: NameScope) -> Value:
    found = bytes.fromhex(node.name.zfill(len(node.name) + len(node.name) % 2))
    return Value(scope.e.literal(found), SqlType("varbinary", len(found) or 1), found)


def _arithmetic(node: exp.Expr, scope: NameScope) -> Value:
    rest, node = [node], node.this
    while type(node) in SIGNS and not scope.group_key(node):  # a loop, so a long sum needs no deep stack
        rest.append(node)
        node = node.this
    steps = [(SIGNS[type(each)], scalar(each.expression, scope)) for each in reversed(rest)]
    return operators.chain(scope.e, scalar(node, scope), steps)


def _pipes(node: exp.Expr, scope: NameScope) -> Value:
    values = [as_text(scope.e, scalar(each, scope)) for each in (node.this, node.expression)]
    return operators.concatenate(scope.e, values)


def _cast(node: exp.Expr, scope: NameScope) -> Value:
    written = node.args.get("style")
    style = None if written is None else literal_int(scalar(written, scope), "A CONVERT style")
    value, target = scalar(node.this, scope), checked(node.args["to"])
    value = convert(scope.e, value, target, style, bool(node.args.get("safe")))
    # The cast stays in the SQL, because decimal arithmetic gives a bare literal fewer digits than an int.
    return replace(value, sql=scope.e.cast(value, INT)) if value.sql.strip("(-)").isdigit() else value


def _collate(node: exp.Expr, scope: NameScope) -> Value:
    value = scalar(node.this, scope)
    return replace(value, heeds_case=scope.e.ignores_case and comparisons.heeds_case(node.expression.name))


def _case(node: exp.Expr, scope: NameScope) -> Value:
    arms = node.args["ifs"]
    results = [*(arm.args["true"] for arm in arms), node.args.get("default")]
    values = [scalar(each, scope) for each in results if each]
    if node.this is None:
        return logic.case(scope.e, [condition(arm.this, scope) for arm in arms], values)
    e, operand = scope.e, scalar(node.this, scope)
    pairs = [comparisons.keys(e, operand, scalar(arm.this, scope)) for arm in arms]
    if len({left for left, _ in pairs}) == 1:
        return logic.case(e, [right for _, right in pairs], values, pairs[0][0])
    return logic.case(e, [f"{left} = {right}" for left, right in pairs], values)


def _one_column(node: exp.Expr, scope: NameScope) -> tuple[str, Value, str]:
    """A subquery's SQL, its one column as an outer query sees it, and that outer query's FROM clause."""
    inner = scope.context.query(node, scope)
    if len(inner.columns) != 1:
        raise fault("This subquery must have exactly one column.")
    [column], rest = over(scope.context, inner)
    return inner.sql, column.value, rest


def _subquery(node: exp.Expr, scope: NameScope) -> Value:
    sql, column, _ = _one_column(node, scope)
    return replace(column, sql=nested(sql), type=INT if column.type == NULL else column.type)


def _call(node: exp.Expr, scope: NameScope) -> Value:
    """A call, with whatever of OVER, WITHIN GROUP and IGNORE NULLS is wrapped around it."""
    wrappers: dict[type, exp.Expr] = {}
    while not isinstance(node, Call):
        wrappers[type(node)], node = node, node.this
        if not isinstance(node, (Call, *CALL_MODIFIERS)):
            raise fault("OVER must follow an aggregate or a window function.")
    call, function, e = node, function_named(node.name), scope.e
    window, within = wrappers.get(exp.Window), wrappers.get(exp.WithinGroup)
    if function.role == "state" and not wrappers:
        return scope.context.variable(function.rule(e, *arguments(call, scope)))
    if function.role == "scalar" and not wrappers and not call.args.get("distinct"):
        if call.name == "iif" and len(call.expressions) == 3:
            test, *results = call.expressions
            return logic.case(e, [condition(test, scope)], [scalar(each, scope) for each in results])
        return function.rule(e, *arguments(call, scope))  # type: ignore[no-any-return]
    if function.role != "aggregate" and not (function.role == "window" and window):
        raise fault(f"{call.name.upper()} is a {function.role} function, and cannot be used this way.")

    def build(inner: NameScope) -> Value:
        rows = CallRows(
            distinct=bool(call.args.get("distinct")),
            ignore_nulls=exp.IgnoreNulls in wrappers,
            within=tuple(ordering(within.expression if within else None, inner)),
        )
        if window:
            rows = _over(window, inner, rows, needs_order=function.role == "window" and not within)
        return function.rule(e, rows, *arguments(call, inner))  # type: ignore[no-any-return]

    return scope.window(build) if window else scope.aggregate(build)


def _over(window: exp.Expr, scope: NameScope, rows: CallRows, needs_order: bool) -> CallRows:
    e, parts = scope.e, dict(window.args)
    while name := parts.pop("alias", None):  # a window of the WINDOW clause, which may build on another
        query = window.find_ancestor(exp.Select)
        defined = (query.args.get("windows") or []) if query else []
        named = [each for each in defined if each.name.casefold() == name.name.casefold()]
        if not named or named[0].args.get("alias") == name:
            raise fault(f'There is no window "{name.name}".')
        parts = named[0].args | {key: part for key, part in parts.items() if part}
    if rows.distinct:
        raise fault("DISTINCT cannot be used with OVER.")
    if (needs_order or parts.get("spec")) and not parts.get("order"):
        raise fault("This window needs an ORDER BY.")
    keys = [comparisons.key(e, scope.hoist(partial(typed, each))) for each in parts.get("partition_by") or []]
    order = [comparisons.ordered(e, *each) for each in ordering(parts.get("order"), scope)]
    return replace(
        rows,
        windowed=True,
        partition=f"partition by {', '.join(keys)}" if keys else "",
        order=f"order by {', '.join(order)}" if order else "",
        frame=_frame(parts["spec"]) if parts.get("spec") else "",
        precompute=scope.precompute if isinstance(scope, Windowed) else rows.precompute,
    )


def _frame(spec: exp.Expr) -> str:
    def bound(which: str) -> str:
        at = spec.args.get(which) or "current row"
        if isinstance(at, exp.Expr) and not (at.is_int and spec.text("kind").lower() == "rows"):
            raise fault("A frame counts a literal number of ROWS.")
        side = spec.args.get(f"{which}_side") or ""
        return f"{at if isinstance(at, str) else at.name} {side}".strip().lower()

    return f"{spec.text('kind').lower()} between {bound('start')} and {bound('end')}"


_SCALARS: dict[type, Callable[[Any, NameScope], Value]] = {
    exp.Column: lambda node, scope: scope.column(node),
    Variable: lambda node, scope: scope.context.variable(node.name),
    exp.Null: lambda node, scope: Value("null", NULL),
    exp.Literal: _literal,
    exp.National: _literal,
    exp.HexString: _bytes,
    exp.Paren: lambda node, scope: scalar(node.this, scope),
    exp.Collate: _collate,
    exp.Neg: lambda node, scope: operators.negate(scope.e, scalar(node.this, scope)),
    exp.BitwiseNot: lambda node, scope: operators.invert(scope.e, typed(node.this, scope)),
    **dict.fromkeys(SIGNS, _arithmetic),
    exp.DPipe: _pipes,
    Cast: _cast,
    exp.Case: _case,
    exp.Subquery: _subquery,
    exp.AtTimeZone: lambda node, scope: zones.at_time_zone(
        scope.e, scalar(node.this, scope), scalar(node.args["zone"], scope)
    ),
    **dict.fromkeys([Call, exp.Window, exp.WithinGroup], _call),
}


# Conditions


def _connected(node: exp.Expr, scope: NameScope) -> str:
    parts = [condition(each, scope) for each in node.flatten(unnest=False)]
    return f" {node.key} ".join(parts)


def _operands(scope: NameScope, *nodes: exp.Expr) -> list[Value]:
    """The operands of a test. If one has a COLLATE that ignores case or accents, all have those removed."""
    values = [scalar(node, scope) for node in nodes]
    names = [node.expression.name for node in nodes if isinstance(node, exp.Collate)]
    if scope.e.ignores_case:  # only accents are left to remove
        names = [name for name in names if "_ai" in name.lower()]
    if collation := next(filter(comparisons.LINGUISTIC_COLLATION.fullmatch, names), None):
        return [comparisons.collated(scope.e, value, collation) for value in values]
    return values


def _comparison(node: exp.Expr, scope: NameScope) -> str:
    sign, rows = COMPARISONS[type(node)], node.expression
    if isinstance(rows, exp.Any | exp.All):
        return _against_rows(scalar(node.this, scope), f"{sign} {rows.key}", rows.this, scope)
    left, right = _operands(scope, node.this, node.expression)
    return comparisons.compare(scope.e, left, sign, right)


def _against_rows(left: Value, test: str, query: exp.Expr, scope: NameScope) -> str:
    e = scope.e
    sql, column, rest = _one_column(query, scope)
    by = comparisons.key if test.split()[0] in ("in", "=", "<>") else comparisons.sort_key
    mine, theirs = (by(e, each) for each in comparisons.comparable(e, [left, column]))
    return f"{mine} {test} {nested(sql if theirs == column.sql else select([theirs], rest))}"


def _in(node: exp.Expr, scope: NameScope) -> str:
    value, *choices = _operands(scope, node.this, *node.expressions)
    if node.args.get("query"):
        return _against_rows(value, "in", node.args["query"], scope)
    if not choices:
        raise fault("IN needs at least one value.")
    return comparisons.among(scope.e, value, choices)


def _between(node: exp.Expr, scope: NameScope) -> str:
    value, low, high = (scalar(node.args[part], scope) for part in ("this", "low", "high"))
    above = comparisons.compare(scope.e, value, ">=", low)
    below = comparisons.compare(scope.e, value, "<=", high)
    return f"({above} and {below})"


def _is(node: exp.Expr, scope: NameScope) -> str:
    if not isinstance(node.expression, exp.Null):
        raise fault("IS must be followed by NULL or DISTINCT FROM.")
    return f"{moments.coarse(scalar(node.this, scope))} is null"


def _like(node: exp.Expr, scope: NameScope, escape: Value | None = None) -> str:
    value, pattern = _operands(scope, node.this, node.expression)
    return comparisons.like(scope.e, value, pattern, escape)


def _escaped(node: exp.Expr, scope: NameScope) -> str:
    sql = _like(node.this, scope, scalar(node.expression, scope))
    return f"not ({sql})" if node.this.args.get("negate") else sql


_CONDITIONS: dict[type, Callable[[Any, NameScope], str]] = {
    exp.And: _connected,
    exp.Or: _connected,
    exp.Not: lambda node, scope: f"not ({condition(node.this.unnest(), scope)})",
    exp.Paren: lambda node, scope: f"({condition(node.this, scope)})",
    **dict.fromkeys(COMPARISONS, _comparison),
    exp.In: _in,
    exp.Between: _between,
    exp.Is: _is,
    exp.Like: _like,
    exp.Escape: _escaped,
    exp.Exists: lambda node, scope: f"exists {nested(scope.context.query(node.this, scope).sql)}",
}
