"""Common table expressions, recursive ones included."""

from dataclasses import replace

from sqlglot import exp

from weaver.sql.tsql.faults import fault, line_of, placed, refusal
from weaver.sql.tsql.nodes import is_bare
from weaver.sql.types import INT
from weaver.translate import sources
from weaver.translate.scopes import Field, NameScope, QueryShape, nested, over, shape
from weaver.translate.sets import aligned, combined, operands


def with_clause(node: exp.Expr | None, outer: NameScope) -> str:
    """Bring CTEs into scope, and give their WITH clause."""
    if node is None:
        return ""
    context, definitions, recursive = outer.context, [], False
    for cte in node.expressions:
        with placed(line_of(cte)):
            name, names = context.alias(f"{cte.alias[:20]}_cte"), cte.alias_column_names
            if _reads(cte.this, cte.alias):
                found, recursive = _recursive(cte, name, outer), True
            else:
                found = sources.as_table(context.query(cte.this, outer), names)
        context.ctes[cte.alias.casefold()] = replace(found, sql=name)
        definitions.append(f"{name} as {nested(found.sql)}")
    return f"with {'recursive ' if recursive else ''}" + ",\n".join(definitions)


def _reads(node: exp.Expr, name: str) -> bool:
    tables = node.find_all(exp.Table)
    return any(is_bare(t) and t.name.casefold() == name.casefold() for t in tables)


def _recursive(cte: exp.Expr, name: str, outer: NameScope) -> QueryShape:
    context, e, body = outer.context, outer.e, cte.this
    members = operands(body) if isinstance(body, exp.Union) and not body.args.get("distinct") else []
    anchors = [context.query(member, outer) for member in members if not _reads(member, cte.alias)]
    steps = [member for member in members if _reads(member, cte.alias)]
    if not anchors:
        form = "an anchor query, UNION ALL, and a recursive query"
        raise fault(f'"{cte.alias}" reads itself, so it must be {form}.')
    if len(steps) > 1:
        raise refusal("A CTE with more than one recursive part")
    anchor = sources.as_table(combined(aligned(context, anchors), "union all"), cte.alias_column_names)
    context.ctes[cte.alias.casefold()] = replace(anchor, sql=name, depth=True)
    step = context.query(steps[0], outer)
    if [c.type for c in step.columns] != [c.type for c in anchor.columns]:
        was, now = (", ".join(str(c.type) for c in each.columns) for each in (anchor, step))
        message = f"The anchor ({was}) and the recursive part ({now}) must have the same types. Cast them."
        raise fault(message)

    def part(found: QueryShape, depth: str) -> QueryShape:
        fields, rest = over(context, found)
        values = [replace(v, sql=e.binary_order(v)) if v.type.is_text else v for _, v in fields]
        return shape(e, list(map(Field, anchor.labels, values)), rest, [f"{depth} as {sources.DEPTH}"])

    most, depth = context.max_recursion, sources.DEPTH
    if most:
        message = f"Msg 530: The maximum recursion {most} has been exhausted."
        depth = e.fail_if(f"{depth} > {most}", message, depth, INT)
    return replace(anchor, sql=combined([part(anchor, "0"), part(step, depth)], "union all").sql)
