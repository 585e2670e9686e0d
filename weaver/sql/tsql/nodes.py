"""The nodes that this package adds to sqlglot's, and questions about a table's name."""

from typing import ClassVar, TypeGuard

from sqlglot import exp

_PARTS = ("catalog", "db", "table", "this")


class Call(exp.Expression):
    """A function call, by its lower-case name. `shape` is the WITH clause of OPENJSON."""

    arg_types: ClassVar = {"this": True, "expressions": False, "distinct": False, "shape": False}


class Cast(exp.Expression):
    """CAST or CONVERT. `safe` marks the TRY_ forms."""

    arg_types: ClassVar = {"this": True, "to": True, "style": False, "safe": False}


class Option(exp.Expression):
    """One option of FOR JSON or FOR XML, with its argument."""

    arg_types: ClassVar = {"this": True, "value": False}


class Variable(exp.Expression):
    """`@name` or `@@name`, in lower case."""


def is_column(node: exp.Expr) -> TypeGuard[exp.Column]:
    """sqlglot also builds a Column for a dotted call, such as `dbo.f(x)` or `shape.STArea()`."""
    return isinstance(node, exp.Column) and node.find(Call) is None


def qualified_call(node: exp.Expr) -> tuple[list[exp.Expr], list[exp.Expr]] | None:
    """The parts of the name in a call such as `dbo.f(x)`, and its arguments."""
    if not isinstance(node, exp.Column | exp.Table | exp.Dot):
        return None
    *owners, call = (
        node.flatten() if isinstance(node, exp.Dot) else [*filter(None, map(node.args.get, _PARTS))]
    )
    if not (owners and isinstance(call, Call)):
        return None
    name = call.name[1:-1] if call.name.startswith("[") else call.name
    return [*owners, exp.to_identifier(name)], call.expressions


def is_temporary(table: exp.Table) -> bool:
    """Whether this names a #table or a table variable."""
    marks = table.this.args if table.this else {}
    return bool(marks.get("temporary") or marks.get("global_") or table.name.startswith(("@", "#")))


def is_bare(table: exp.Table) -> bool:
    """Whether this could be an alias or a CTE."""
    return not table.db and not is_temporary(table)


def temporary_name(table: exp.Table) -> str:
    return f"{'##' if table.this.args.get('global_') else '#'}{table.name.lower()}"
