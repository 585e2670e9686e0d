"""A record for each kind of statement that can be translated."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from sqlglot import exp

from weaver.sql.types import Column, SqlType

NESTED = "#weaver_nested"
Assignments: TypeAlias = list[tuple[exp.Expr, exp.Expr]]


class Select(NamedTuple):
    query: exp.Expr


class ColumnDefinition(NamedTuple):
    column: Column
    default: exp.Expr | None = None
    identity: list[exp.Expr] | None = None  # the seed and the step, where given


@dataclass
class TableLayout:
    """What CREATE TABLE lists in brackets. A key is "primary key" or "unique", with its columns."""

    columns: list[ColumnDefinition] = field(default_factory=list)
    keys: list[tuple[str, list[str]]] = field(default_factory=list)
    checks: list[exp.Expr] = field(default_factory=list)
    defaults: dict[str, exp.Expr] = field(default_factory=dict)  # for columns that the table has already


class Declare(NamedTuple):
    variables: list[tuple[str, SqlType | TableLayout, exp.Expr | None]]


class SetVariable(NamedTuple):
    variable: exp.Expr
    value: exp.Expr


class Output(NamedTuple):
    columns: list[exp.Expr]
    into: exp.Table | None
    names: list[str]


class Argument(NamedTuple):
    name: str
    value: exp.Expr
    is_output: bool = False


class Execute(NamedTuple):
    procedure: exp.Table | None  # None for EXEC (text)
    arguments: list[Argument]
    status: exp.Expr | None = None  # the variable for what it returns


class Insert(NamedTuple):
    ctes: exp.Expr | None
    table: exp.Table
    columns: list[str]
    rows: list[list[exp.Expr]] | exp.Expr | Execute
    outputs: Sequence[Output] = ()
    top: exp.Expr | None = None
    nested: "Insert | Change | Merge | None" = None  # in its FROM clause, under the name `NESTED`


class Change(NamedTuple):
    """An UPDATE, or a DELETE if it has no assignments."""

    ctes: exp.Expr | None
    top: exp.Expr | None
    table: exp.Table
    assignments: Assignments
    source: exp.Expr | None
    where: exp.Expr | None
    outputs: Sequence[Output] = ()


class When(NamedTuple):
    case: str  # "matched", "not matched" or "not matched by source"
    condition: exp.Expr | None
    action: str
    columns: list[str]
    values: list[exp.Expr]


class Merge(NamedTuple):
    ctes: exp.Expr | None
    table: exp.Table
    source: exp.Expr
    on: exp.Expr
    whens: list[When]
    outputs: Sequence[Output] = ()


class CreateTable(NamedTuple):
    table: exp.Table
    contents: TableLayout | exp.Expr


class CreateView(NamedTuple):
    table: exp.Table
    columns: list[str]
    query: exp.Expr
    replace: bool


class CreateSchema(NamedTuple):
    name: str


class Drop(NamedTuple):
    kind: str
    names: list[exp.Table]
    if_exists: bool


class AddColumns(NamedTuple):
    table: exp.Table
    layout: TableLayout


class AlterColumn(NamedTuple):
    table: exp.Table
    column: Column


class DropColumns(NamedTuple):
    table: exp.Table
    names: list[str]
    if_exists: bool


class Truncate(NamedTuple):
    table: exp.Table


class Raise(NamedTuple):
    parts: list[exp.Expr]  # a number, message, severity, state and any arguments; or none, to raise again
    formats: bool = False  # whether it is RAISERROR


class Cursor(NamedTuple):
    action: str
    name: str
    query: exp.Expr | None = None
    scope: str = "global"  # or local, or variable
    into: Sequence[str] = ()


class DropRoutine(NamedTuple):
    names: list[exp.Table]


class Setting(NamedTuple):
    name: str
    value: str


class Control(NamedTuple):
    action: str  # break, continue, return, begin, commit or rollback
    value: exp.Expr | None = None  # that is returned


def is_default(node: exp.Expr) -> bool:
    return (
        isinstance(node, exp.Column) and not node.this.args.get("quoted") and node.name.lower() == "default"
    )


def as_argument(node: exp.Expr) -> exp.Expr:
    """A procedure takes a bare word for text."""
    return exp.Literal.string(node.name) if isinstance(node, exp.Column) and not is_default(node) else node


Form: TypeAlias = (
    Select | Declare | SetVariable | Insert | Change | Merge | CreateTable | CreateView | CreateSchema | Drop
    | AddColumns | AlterColumn | DropColumns | Truncate | Execute | Raise | Setting | Control
    | Cursor | DropRoutine | None
)  # fmt: skip
