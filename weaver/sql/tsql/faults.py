"""Errors in T-SQL. Code that has no tree raises one without a line, and a caller that has one adds it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from weaver.basics.limits import SQL_NESTING
from weaver.errors import UNFAITHFUL, SqlError

UNPLACED = 0  # the line of an error that has none yet
_FRAMES = 80 * SQL_NESTING  # the parser uses up to about 40 stack frames for each level of nesting
_changing_limit = threading.Lock()


def fault(message: str, node: exp.Expr | None = None) -> SqlError:
    """The T-SQL is wrong, and would be on Fabric too."""
    return SqlError(message, UNPLACED if node is None else line_of(node))


def refusal(construct: str, remedy: str = "") -> SqlError:
    """The T-SQL may be right, but this engine is not known to give Fabric's answer."""
    remedy = remedy or "Rewrite it, or run it on Fabric or SQL Server."
    return fault(f"{construct} {UNFAITHFUL}. {remedy}")


def line_of(node: exp.Expr) -> int:
    return next((int(each.meta["line"]) for each in node.dfs() if "line" in each.meta), UNPLACED)


@contextmanager
def room_to_nest() -> Iterator[None]:
    """Raise the recursion limit, so that the deepest SQL allowed fits however deep the caller already is."""
    with _changing_limit:
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES)
    try:
        yield
    finally:
        with _changing_limit:
            sys.setrecursionlimit(sys.getrecursionlimit() - _FRAMES)


@contextmanager
def inside(routine: str) -> Iterator[None]:
    """An error in a routine names its line there, and is then placed at the call."""
    try:
        yield
    except SqlError as error:
        place = f"{routine}, line {error.line}" if error.line else routine
        error.args, error.line = (f"In {place}: {error}",), UNPLACED
        raise


@contextmanager
def placed(line: int) -> Iterator[None]:
    """Give `line` to any error raised inside that has no line yet."""
    try:
        yield
    except SqlError as error:
        error.line = error.line or line
        raise
    except RecursionError:
        raise SqlError("This SQL is nested too deeply. Split it into steps or CTEs.", line) from None
