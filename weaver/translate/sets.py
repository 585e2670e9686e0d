"""DISTINCT, UNION, INTERSECT and EXCEPT."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from weaver.sql.tsql.faults import fault
from weaver.translate.rules import comparisons
from weaver.translate.rules.conversions import implicit
from weaver.translate.scopes import Context, Field, NameScope, QueryShape, lines, nested, over, shape
from weaver.translate.values import Value, common_type


def distinct(context: Context, found: QueryShape, having: str = "") -> QueryShape:
    e = context.e
    fields, rest = over(context, found)
    outputs = [Field(each.name, comparisons.representative(e, each.value)) for each in fields]
    keys = ", ".join(comparisons.key(e, each.value) for each in fields)
    return shape(e, outputs, lines(rest, f"group by {keys}", having))


def operands(node: exp.Expr) -> list[exp.Expr]:
    """The operands of a run of the same set operation."""
    members, left = [node.expression], node.this
    while type(left) is type(node) and left.args.get("distinct") == node.args.get("distinct"):
        members.append(left.expression)
        left = left.this
    return [left, *reversed(members)]


def set_operation(node: exp.Expr, outer: NameScope) -> QueryShape:
    context, is_union = outer.context, isinstance(node, exp.Union)
    if not (is_union or node.args.get("distinct")):
        raise fault(f"T-SQL has no {node.key.upper()} ALL.")
    members = aligned(context, [context.query(member, outer) for member in operands(node)])
    if not node.args.get("distinct"):
        return combined(members, "union all")
    if not any(comparisons.has_key(column.type) for column in members[0].columns):
        return combined(members, node.key)
    if is_union:
        return distinct(context, combined(members, "union all"))
    # The engines' own operators would tell 'a' from 'a ', so rows are marked with their side and grouped.
    mark = "select *, {} as weaver_side from {} as side".format
    marked = [replace(member, sql=mark(side, nested(member.sql))) for side, member in enumerate(members)]
    on_every_side = f"count(distinct weaver_side) = {len(members)}"
    wanted = "max(weaver_side) = 0" if isinstance(node, exp.Except) else on_every_side
    return distinct(context, combined(marked, "union all"), f"having {wanted}")


def combined(members: Sequence[QueryShape], operator: str) -> QueryShape:
    sql = f"\n{operator}\n".join(nested(member.sql) for member in members)
    return replace(members[0], sql=sql, origin=None)


def aligned(context: Context, members: Sequence[QueryShape]) -> list[QueryShape]:
    """Each member with its columns in the types that they all share."""
    if len({len(member.columns) for member in members}) > 1:
        raise fault("The queries of a UNION, INTERSECT or EXCEPT must have the same number of columns.")
    columns = zip(*(member.columns for member in members), strict=True)
    types = [common_type([Value("", column.type) for column in group]) for group in columns]
    conversions = [partial(implicit, context.e, target=type) for type in types]
    return [converted(context, member, conversions) for member in members]


def converted(
    context: Context, found: QueryShape, conversions: Sequence[Callable[[Value], Value]]
) -> QueryShape:
    """A query with a conversion applied to each column, wrapped only if one of them does anything."""
    fields, rest = over(context, found)
    changed = [Field(each.name, change(each.value)) for each, change in zip(fields, conversions, strict=True)]
    wrapped = shape(context.e, changed, rest)
    if all(old.value.sql == new.value.sql for old, new in zip(fields, changed, strict=True)):
        return replace(found, columns=wrapped.columns)
    return wrapped
