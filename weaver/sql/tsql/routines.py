"""Reading CREATE PROCEDURE and CREATE FUNCTION."""

from functools import lru_cache
from typing import Literal, NamedTuple

from sqlglot import exp

from weaver.sql.splitter import split
from weaver.sql.statements import Statement
from weaver.sql.tsql.faults import refusal
from weaver.sql.tsql.parser import Reader
from weaver.sql.types import SqlType

OPENINGS = tuple(
    f"{verb} {noun}"
    for verb in ("create or alter", "create", "alter")
    for noun in ("procedure", "proc", "function")
)


class Parameter(NamedTuple):
    name: str  # in lower case, with its @
    type: SqlType
    default: exp.Expr | None
    is_output: bool


class Routine(NamedTuple):
    kind: Literal["procedure", "scalar function", "table function"]
    schema: str
    name: str
    parameters: list[Parameter]
    statements: tuple[Statement, ...]  # for a table function, its one query
    returns: SqlType | None = None
    passes_nulls: bool = False  # RETURNS NULL ON NULL INPUT

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


def is_routine(statement: Statement) -> bool:
    return statement.kind in ("create", "alter") and Reader(statement.text, statement.line).sees(*OPENINGS)


@lru_cache(maxsize=256)
def routine_of(text: str, line: int = 1) -> Routine:
    r = Reader(text, line)
    is_function = r.expect(*OPENINGS).endswith("function")
    table = r.table_name()
    bracketed = r.accept("(")
    named = (table.db or "dbo", table.name, parameters(r))
    if bracketed:
        r.expect(")")
    returns = None
    if is_function:
        r.expect("returns")
        if r.word.startswith("@"):
            raise refusal("A table-valued function of several statements", "Have it return one query.")
        returns = None if r.accept("table") else r.data_type()
    options = r.several(lambda: _option(r)) if r.accept("with") else []
    r.accept("as")
    if r.sees("external"):
        raise refusal("A routine in another language")
    if is_function and not returns:
        r.expect("return")
        return Routine("table function", *named, (_query(*r.rest()),))
    statements = split(r.rest()[0], line=r.rest()[1])
    kind: Literal["procedure", "scalar function"] = "scalar function" if is_function else "procedure"
    return Routine(kind, *named, statements, returns, "returns null on null input" in options)


def parameters(r: Reader) -> list[Parameter]:
    def one() -> Parameter:
        name = r.name().lower()
        r.accept("as")
        type = r.data_type()
        r.accept("not null", "null")
        default = r.operand() if r.accept("=") else None
        return Parameter(name, type, default, r.accept("output", "out", "readonly").startswith("out"))

    return r.several(one) if r.word.startswith("@") else []


def _option(r: Reader) -> str:
    """Only the one about nulls changes a result."""
    if r.accept("execute as", "exec as", "inline ="):
        return r.take()
    return r.expect(
        "returns null on null input", "called on null input", "schemabinding", "recompile", "encryption"
    )


def _query(text: str, line: int) -> Statement:
    return Statement("query", text, line, 0, len(text))
