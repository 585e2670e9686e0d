"""The allow-list of constructs: a tree is translated only if each node, and each part of it, is listed."""

import re
from collections.abc import Iterable, Iterator

from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.tsql.faults import line_of, refusal
from weaver.sql.tsql.nodes import Call, Cast, Option, Variable, qualified_call
from weaver.translate import metadata
from weaver.translate.expressions import COMPARISONS, SIGNS
from weaver.translate.rules import comparisons, system
from weaver.translate.rules.registry import function_named
from weaver.translate.tables import Surroundings
from weaver.translate.values import checked

_OWN = "Only a function in this item's programmables/ can be called."
_MODIFIERS = "with_ order limit offset options for_"
_JOINED = "alias joins pivots"
SYSTEM_VARIABLES = ("@@rowcount", "@@trancount", "@@error", "@@fetch_status", "@@identity", *system.VARIABLES)
_HEED_CASE = ("replace", "charindex", "patindex", "count")  # the functions that follow a COLLATE

# For each construct as the documentation names it: its nodes, each with the parts that it may have.
CONSTRUCTS: dict[str, dict[type, str]] = {
    "Literals, columns and variables": {
        exp.Literal: "is_string",
        exp.Column: "table db catalog",
        exp.Identifier: "quoted temporary global_",
        **dict.fromkeys([exp.National, exp.HexString, exp.Null, exp.Var, exp.Paren, exp.Star, Variable], ""),
    },
    "`+ - * / %`, `& | ^ ~`, `||`": {
        **dict.fromkeys([*SIGNS, exp.DPipe], "expression typed safe"),
        **dict.fromkeys([exp.Neg, exp.BitwiseNot], ""),
    },
    "Comparisons, IS [NOT] NULL, IS [NOT] DISTINCT FROM, AND, OR, NOT": {
        **dict.fromkeys([*COMPARISONS, exp.Is, exp.And, exp.Or], "expression negate"),
        exp.Not: "",
    },
    "IN, BETWEEN, LIKE with ESCAPE, EXISTS, ANY, ALL": {
        exp.In: "expressions query",
        exp.Between: "low high",
        **dict.fromkeys([exp.Like, exp.Escape], "expression negate"),
        **dict.fromkeys([exp.Exists, exp.Any, exp.All], ""),
    },
    "CASE": {exp.Case: "ifs default", exp.If: "true"},
    "CAST, CONVERT with styles, TRY_CAST, TRY_CONVERT": {Cast: "to style safe"},
    "AT TIME ZONE": {exp.AtTimeZone: "zone"},
    "[COLLATE](#case)": {exp.Collate: "expression"},
    "Function calls, OVER with frames, WINDOW, WITHIN GROUP, IGNORE NULLS": {
        Call: "expressions distinct shape",
        exp.OpenJSONColumnDef: "kind path as_json",
        exp.Window: "partition_by order spec alias over",
        exp.WindowSpec: "kind start start_side end end_side",
        exp.WithinGroup: "expression",
        **dict.fromkeys([exp.IgnoreNulls, exp.RespectNulls], ""),
    },
    "SELECT with DISTINCT, INTO, WHERE, HAVING, ORDER BY and variable assignment": {
        exp.Select: f"expressions distinct into from_ joins laterals where group having windows {_MODIFIERS}",
        exp.Alias: "alias",
        exp.PropertyEQ: "expression",
        exp.Into: "temporary",
        exp.Order: "expressions",
        exp.Ordered: "desc",
        **dict.fromkeys([exp.Distinct, exp.From, exp.Where, exp.Having], ""),
    },
    "TOP with PERCENT and WITH TIES, OFFSET and FETCH": {
        exp.Limit: "expression limit_options",
        exp.Fetch: "direction count limit_options",
        exp.LimitOptions: "percent rows with_ties",
        exp.Offset: "expression",
    },
    "GROUP BY with ROLLUP, CUBE and GROUPING SETS": {
        exp.Group: "expressions rollup cube",
        **dict.fromkeys([exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple], "expressions"),
    },
    "Joins, CROSS APPLY, OUTER APPLY, subqueries, VALUES; hints are ignored": {
        exp.Table: f"db catalog hints {_JOINED}",
        exp.TableAlias: "columns",
        exp.Join: "on side kind hint pivots",
        exp.Lateral: "cross_apply alias",
        exp.Subquery: f"{_JOINED} {_MODIFIERS}",
        exp.Values: f"expressions {_JOINED}",
        exp.WithTableHint: "expressions",
    },
    "PIVOT, UNPIVOT": {
        exp.Pivot: "expressions fields unpivot alias columns value_columns_first pivot_column_naming",
    },
    "UNION, INTERSECT, EXCEPT": dict.fromkeys(
        [exp.Union, exp.Intersect, exp.Except], f"expression distinct {_MODIFIERS}"
    ),
    "FOR JSON PATH; FOR XML PATH('') of unnamed text, also with TYPE and `.value('.', …)`": {
        exp.ForClause: "kind expressions",
        Option: "value",
    },
    "CTEs, recursive ones included": {exp.With: "expressions", exp.CTE: "alias"},
}
_PARTS = {node: {"this", *parts.split()} for group in CONSTRUCTS.values() for node, parts in group.items()}


def faults(trees: Iterable[exp.Expr], surroundings: Surroundings) -> Iterator[SqlError]:
    """An error for each node that is not on the list. The nodes inside a refused one are not reported."""
    pending, seen = list(trees), set()
    while pending:
        node = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        try:
            call = qualified_call(node)
            if call and not surroundings.has(call[0][-2:]):
                raise refusal(f"The function or method {'.'.join(each.name for each in call[0])}", _OWN)
            if not call:
                _check(node, surroundings.ignores_case)
        except SqlError as error:
            error.line = line_of(node) or (line_of(node.parent) if node.parent else 0)
            yield error
        else:
            pending += (
                [*call[1], *(node.args.get("joins") or ())] if call else node.iter_expressions(reverse=True)
            )


def _check(node: exp.Expr, ignores_case: bool) -> None:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Dot):
        raise refusal("A table on a linked server", "Read it through a Source.")
    if type(node) not in _PARTS:
        raise refusal(_shown(node))
    for part, value in node.args.items():
        if value and part not in _PARTS[type(node)]:
            first = value[0] if isinstance(value, list) else value
            is_unlisted = isinstance(first, exp.Expr) and type(first) not in _PARTS
            raise refusal(_shown(first) if is_unlisted else f"{node.key} {part}".upper())
    if isinstance(node, Call):
        function_named(node.name)
    elif isinstance(node, exp.Table):
        metadata.name_of(node)
    elif isinstance(node, exp.ForClause) and node.text("kind") not in ("JSON", "XML"):
        raise refusal(f"FOR {node.text('kind')}")
    elif isinstance(node, Cast):
        checked(node.args["to"])
    elif isinstance(node, Variable) and node.name.startswith("@@") and node.name not in SYSTEM_VARIABLES:
        raise refusal(node.name.upper())
    elif isinstance(node, exp.Collate) and not _is_known_collation(node, ignores_case):
        remedy = (
            "Put it on one side of a test."
            if ignores_case
            else "Set collation: case-insensitive, or use UPPER."
        )
        raise refusal(f"The collation {node.expression.name}, used in this way,", remedy)


def _is_known_collation(node: exp.Collate, ignores_case: bool) -> bool:
    name = node.expression.name.lower()
    if comparisons.BINARY_COLLATION.fullmatch(name):
        return not (ignores_case and comparisons.heeds_case(name)) or _is_used_at_once(node)
    if not comparisons.LINGUISTIC_COLLATION.fullmatch(name):
        return False
    if ignores_case and "_ci_as" in name:
        return True
    if ignores_case and "_cs_" in name and _is_used_at_once(node, in_order=False):
        return True
    test = node.parent
    if not isinstance(test, exp.EQ | exp.NEQ | exp.In | exp.Like) or isinstance(test.parent, exp.Escape):
        return False
    if isinstance(test, exp.Like):  # a range in brackets would follow the collation's order
        pattern = test.expression.this if isinstance(test.expression, exp.Collate) else test.expression
        return isinstance(pattern, exp.Literal | exp.National) and "[" not in pattern.name
    return not test.args.get("query") and not isinstance(test.expression, exp.Any | exp.All)


def _is_used_at_once(node: exp.Collate, *, in_order: bool = True) -> bool:
    """A collation is not followed into the value of a function, or into the column of a query."""
    user, query = node.parent, node.find_ancestor(exp.Select)
    is_grouped = bool(query and query.args.get("group") and node in query.args["group"].expressions)
    if is_grouped or isinstance(user, exp.EQ | exp.NEQ | exp.In | exp.Window):
        return True
    if isinstance(user, Call):
        return user.name in _HEED_CASE and (in_order or user.name != "patindex")
    return in_order and isinstance(user, (*COMPARISONS, exp.Between, exp.Like, exp.Ordered))


def _shown(node: exp.Expr) -> str:
    if isinstance(node, exp.Dot):
        return f"The function or method {'.'.join(part.name for part in node.flatten())}"
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
