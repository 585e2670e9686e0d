"""What is known of a query's rows.

A list of facts describes rows: for each one, the inputs have or had some rows of which all the facts hold.
To leave a fact out describes more rows, which is slower but never wrong.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from weaver.sql.types import Column, SqlType
from weaver.tracing.survey import Read

TEXT, INTEGER, NULL = "text", "integer", "null"  # kinds
_INEXACT = ("float", "real", "datetimeoffset", "binary", "varbinary", "sql_variant")


def kind_of(type: SqlType) -> str | None:
    """Two values of one kind compare with no conversion. None if equal values of the type may differ."""
    return (
        TEXT if type.is_text else INTEGER if type.is_integer else None if type.name in _INEXACT else str(type)
    )


@dataclass(eq=False)
class Row:
    """Some row of an input, as it is now or as it was before a change."""

    read: Read


@dataclass(frozen=True)
class Cell:
    row: Row
    column: Column


class Choice:
    """A value that depends on which option of an `Either` holds."""


@dataclass(frozen=True)
class Missing:
    """The null that an outer join gives where nothing matches."""

    type: SqlType | None


@dataclass(frozen=True)
class Loose:
    """A value that compares equal to this one, but may differ from it, as 'a ' does from 'a'."""

    value: "Value"


Part: TypeAlias = str | Cell | Choice | Missing | Loose


class Value(NamedTuple):
    """An expression: the author's text, with a part for each column."""

    parts: tuple[Part, ...]
    kind: str | None = None
    type: SqlType | None = None  # only where it is certain

    def loosely(self) -> "Value":
        return self._replace(parts=(Loose(self),))


class Equal(NamedTuple):
    left: Value
    right: Value
    or_both_null: bool = False


class Option(NamedTuple):
    chosen: Mapping[Choice, Value | None]
    facts: "Facts" = ()


@dataclass(eq=False)
class Either:
    """One of the options holds: an arm of a UNION, or whether an outer join found a match."""

    options: list[Option]
    is_outer_join: bool = False


Facts: TypeAlias = tuple[Equal | Either, ...]


class Change(NamedTuple):
    """Its facts describe every row that may come, go or differ when `row` does."""

    row: Row
    facts: Facts = ()
    obstacle: str | None = None  # the likely reason, should it not lead to the key
    is_walled: bool = False  # a grouping or a window keeps an engine from filtering this input by itself


class Field(NamedTuple):
    name: str  # empty where the engine makes one up
    value: Value | None
    table: str = ""
    is_hidden: bool = False  # by USING, from a name with no table


class Rows(NamedTuple):
    """A table, a join or a query."""

    fields: tuple[Field, ...] = ()
    facts: Facts = ()  # they describe every row
    changes: tuple[Change, ...] = ()
    unlisted: frozenset[str] = frozenset()  # in lower case, the tables with more columns or another order

    def given(self, *facts: Equal | Either) -> "Rows":
        return self._replace(facts=(*self.facts, *facts), changes=changes_given(self.changes, *facts))


def changes_given(changes: tuple[Change, ...], *facts: Equal | Either) -> tuple[Change, ...]:
    return tuple(each._replace(facts=(*each.facts, *facts)) for each in changes)


def hindered(changes: tuple[Change, ...], obstacle: str | None) -> tuple[Change, ...]:
    return tuple(each._replace(obstacle=each.obstacle or obstacle) for each in changes)
