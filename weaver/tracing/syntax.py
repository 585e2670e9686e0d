"""Questions about how a query is written, which need no knowledge of its tables."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from weaver.sql.words import words
from weaver.tracing import functions
from weaver.tracing.parsing import CALLED

_MODIFIERS = words("with_ order limit offset options")
_OF_SETS = words("this expression distinct") | _MODIFIERS
# The parts that the rules allow for, in each kind of node that gives rows.
KNOWN: dict[type, frozenset[str]] = {
    exp.Select: words("expressions distinct from_ joins where group having qualify windows") | _MODIFIERS,
    **dict.fromkeys([exp.Union, exp.Intersect, exp.Except], _OF_SETS),
    exp.Subquery: words("this alias joins") | _MODIFIERS,
    exp.Table: words("this db catalog alias joins hints"),
    exp.Lateral: words("this alias cross_apply"),
    exp.Join: words("this on side kind using hint"),
}
_NAMED = {"pivots": "PIVOT or UNPIVOT", "for_": "FOR XML or FOR JSON", "method": "an ASOF or NATURAL join"}
UNCOVERED = "a construct that no rule covers"


def parts_of(node: exp.Expr) -> set[str]:
    return {key for key, part in node.args.items() if part}


def unknown_part(node: exp.Expr) -> str | None:
    """What to call the first part of a node that the rules do not allow for, if it has one."""
    group = node.args.get("group")
    if isinstance(node, exp.Join) and node.kind not in ("", "INNER", "OUTER", "CROSS"):
        return f"a {node.kind} join"
    if group and {"all", "expressions"} <= parts_of(group):  # in T-SQL it keeps the groups that WHERE empties
        return "GROUP BY ALL"
    unknown = sorted(parts_of(node) - KNOWN.get(type(node), frozenset()))
    return _NAMED.get(unknown[0], UNCOVERED) if unknown else None


def is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Select | exp.SetOperation | exp.Subquery)


def is_limited(node: exp.Expr) -> bool:
    return bool(parts_of(node) & {"limit", "offset"})


def is_star(item: exp.Expr) -> bool:
    return isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star))


def is_comma(join: exp.Expr) -> bool:
    return join.this.args.get("cross_apply") is None and parts_of(join) == {"this"}


def operands(node: exp.Expr) -> list[exp.Expr]:
    """Those of a set operation. A run of UNION ALL is taken as one, since it may be long."""
    arms, left = [node.expression], node.this
    while _is_union_all(node) and _is_union_all(left) and not parts_of(left) & _MODIFIERS:
        arms.append(left.expression)
        left = left.this
    return [left, *reversed(arms)]


def _is_union_all(node: exp.Expr) -> bool:
    return isinstance(node, exp.Union) and not node.args.get("distinct") and not unknown_part(node)


def outside_subqueries(*clauses: exp.Expr) -> list[exp.Expr]:
    """Every node of the clauses, down to and including each subquery."""
    return [node for clause in clauses for node in clause.dfs(prune=is_query)]


def after_grouping(select: exp.Expr) -> list[exp.Expr]:
    return [
        *select.expressions,
        *filter(None, map(select.args.get, ("having", "qualify", "order", "distinct"))),
    ]


def is_grouped(select: exp.Expr) -> bool:
    has_aggregate = any(map(_is_aggregate, outside_subqueries(*after_grouping(select))))
    return has_aggregate or bool(parts_of(select) & {"group", "having"})


def _is_aggregate(node: exp.Expr) -> bool:
    return node.meta.get(CALLED) in functions.AGGREGATES and not isinstance(node, exp.Window)


def grand_total(select: exp.Expr) -> str | None:
    """What to call a grouping that may give a row which stands for all the others."""
    group = select.args.get("group")
    if group and not group.args.get("all"):
        has_sets = group.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)
        return "ROLLUP, CUBE or GROUPING SETS" if has_sets or parts_of(group) != {"expressions"} else None
    # DuckDB's GROUP BY ALL groups by each item that has a column, and neither an aggregate nor a window.
    for nodes in map(outside_subqueries, select.expressions if group else ()):
        is_plain = not any(_is_aggregate(each) or isinstance(each, exp.Window) for each in nodes)
        if is_plain and any(isinstance(each, exp.Column) for each in nodes):
            return None
    return "an aggregate with no GROUP BY"


def partitions(select: exp.Expr) -> list[Sequence[exp.Expr]]:
    """For each window, and for DISTINCT ON, the expressions that divide the rows."""
    named = {each.name.casefold(): each for each in select.args.get("windows") or ()}
    found: list[Sequence[exp.Expr]] = []
    for window in (n for n in outside_subqueries(*after_grouping(select)) if isinstance(n, exp.Window)):
        base = named.get(window.alias.casefold(), window)
        found.append(window.args.get("partition_by") or base.args.get("partition_by") or [])
    if on := select.args.get("distinct") and select.args["distinct"].args.get("on"):
        # There a bare name means an item of the select list before it means a column.
        aliases = {each.alias.casefold() for each in select.expressions if isinstance(each, exp.Alias)}
        listed = on.expressions if isinstance(on, exp.Tuple) else [on]
        certain = [each for each in listed if each.text("table") or each.name.casefold() not in aliases]
        found = [[] if found else certain]  # a window may reorder the rows of any other group
    return [each for place, each in enumerate(found) if each not in found[:place]]


def equalities(condition: exp.Expr) -> Iterator[exp.Expr]:
    """Those that are ANDed into it."""
    nodes = condition.dfs(prune=lambda each: not isinstance(each, exp.And | exp.Paren))
    return (each for each in nodes if isinstance(each, exp.EQ))


def must_hold(test: exp.Expr) -> bool:
    """Whether it is ANDed into a clause that keeps rows, where unknown counts as false."""
    while isinstance(test.parent, exp.And | exp.Paren):
        test = test.parent
    clause = test.parent
    return isinstance(clause, exp.Where | exp.Having | exp.Join) and not isinstance(clause.parent, exp.Filter)
