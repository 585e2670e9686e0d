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


def spelled(name: exp.Expr, language: str) -> str:
    """An identifier as the engine takes it. A T-SQL server may or may not ignore its case."""
    is_folded = language == "duckdb" or (language == "postgres" and not name.args.get("quoted"))
    return name.name.lower() if is_folded else name.name


def output_name(item: exp.Expr, language: str) -> str:
    """Of an item in a select list. Empty where the engine makes one up."""
    while isinstance(item, exp.Paren) or (isinstance(item, exp.Cast) and language == "postgres"):
        item = item.this
    name = (
        item.args["alias"]
        if isinstance(item, exp.Alias)
        else item.this
        if isinstance(item, exp.Column)
        else None
    )
    return spelled(name, language) if isinstance(name, exp.Identifier) else ""


def partitions(select: exp.Expr, language: str) -> list[tuple[Sequence[exp.Expr], str]]:
    """The expressions that divide the rows for each window, and what to call it if none is understood."""
    named = {each.name.casefold(): each for each in select.args.get("windows") or ()}
    found: list[tuple[Sequence[exp.Expr], str]] = []
    for window in (n for n in outside_subqueries(*after_grouping(select)) if isinstance(n, exp.Window)):
        base = named.get(window.alias.casefold(), window)
        parts = window.args.get("partition_by") or base.args.get("partition_by") or []
        found.append(
            (parts, "a window whose partition is computed" if parts else "a window with no PARTITION BY")
        )
    if on := select.args.get("distinct") and select.args["distinct"].args.get("on"):
        meant = [
            _item_meant(each, select, language)
            for each in (on.expressions if isinstance(on, exp.Tuple) else [on])
        ]
        # A window may reorder the rows of any other group.
        found = [([] if found else [*filter(None, meant)], "DISTINCT ON")]
    return [each for place, each in enumerate(found) if each not in found[:place]]


def _item_meant(node: exp.Expr, select: exp.Expr, language: str) -> exp.Expr | None:
    """In DISTINCT ON, a number or a bare name means an item of the select list, if there is one."""
    items, node = select.expressions, node.unnest()
    if node.is_int:
        place = int(node.name)
        return items[place - 1] if 0 < place <= len(items) and not any(map(is_star, items[:place])) else None
    if not isinstance(node, exp.Column) or node.table:
        return node
    named = [each for each in items if output_name(each, language) == spelled(node.this, language)]
    is_certain = all(output_name(i, language) or (is_star(i) and not parts_of(i.this or i)) for i in items)
    return named[0] if len(named) == 1 else node if is_certain and not named else None


def equalities(condition: exp.Expr) -> Iterator[exp.Expr]:
    """Those that are ANDed into it, IS NOT DISTINCT FROM included."""
    nodes = condition.dfs(prune=lambda each: not isinstance(each, exp.And | exp.Paren))
    return (each for each in nodes if isinstance(each, exp.EQ | exp.NullSafeEQ))


def membership(subquery: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]] | None:
    """The IN or `= ANY` that looks in a subquery, with the values that it looks for."""
    test = subquery.parent
    if isinstance(test, exp.Any) and isinstance(test.parent, exp.EQ) and test.arg_key == "expression":
        test = test.parent
    elif not (isinstance(test, exp.In) and subquery.arg_key == "query"):
        return None
    return test, test.this.expressions if isinstance(test.this, exp.Tuple) else [test.this]


def must_hold(test: exp.Expr) -> bool:
    """Whether it is ANDed into a clause that keeps rows, where unknown counts as false."""
    while isinstance(test.parent, exp.And | exp.Paren):
        test = test.parent
    clause = test.parent
    return isinstance(clause, exp.Where | exp.Having | exp.Join) and not isinstance(clause.parent, exp.Filter)
