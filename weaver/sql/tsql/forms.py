"""A record for each kind of statement that can be translated."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from sqlglot import exp

from weaver.sql.types import Column, SqlType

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


class Declare(NamedTuple):
    variables: list[tuple[str, SqlType | TableLayout, exp.Expr | None]]


class SetVariable(NamedTuple):
    variable: exp.Expr
    value: exp.Expr


class Insert(NamedTuple):
    ctes: exp.Expr | None
    table: exp.Table
    columns: list[str]
    rows: list[list[exp.Expr]] | exp.Expr


class Change(NamedTuple):
    """An UPDATE, or a DELETE if it has no assignments."""

    ctes: exp.Expr | None
    top: exp.Expr | None
    table: exp.Table
    assignments: Assignments
    source: exp.Expr | None
    where: exp.Expr | None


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


class Execute(NamedTuple):
    procedure: str  # empty for EXEC (text)
    arguments: list[exp.Expr]


class Raise(NamedTuple):
    number: exp.Expr
    message: exp.Expr
    severity: exp.Expr | None = None
    substitutes: bool = False  # whether RAISERROR has arguments to put into its message


class Setting(NamedTuple):
    name: str
    value: str


class Control(NamedTuple):
    action: str  # break, continue, return, begin, commit or rollback


Form: TypeAlias = (
    Select | Declare | SetVariable | Insert | Change | Merge | CreateTable | CreateView | CreateSchema | Drop
    | AddColumns | AlterColumn | DropColumns | Truncate | Execute | Raise | Setting | Control
    | None
)  # fmt: skip
