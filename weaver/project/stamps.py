"""The stamps that a body or a filter compares with its cutoff, and what their types mean for that cutoff."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlglot import exp

from weaver.sql.names import replace_variables, trees
from weaver.sql.native_types import read_type
from weaver.sql.statements import CUTOFF
from weaver.sql.tsql.nodes import Cast, is_column
from weaver.sql.types import Column, SqlType

# DuckDB and PostgreSQL read "@" as an operator, so the parser sees the cutoff as a name of equal length.
PARSED_CUTOFF = f"_{CUTOFF}"
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_STEPS = {"date": timedelta(days=1), "smalldatetime": timedelta(minutes=1)}


class Stamp(NamedTuple):
    """A column as it stands, or else the type that an expression is cast to."""

    column: str | None = None
    type: SqlType | None = None

    def types(self, columns: Iterable[Column]) -> list[SqlType]:
        """Several tables may have a column of its name."""
        named = [each.type for each in columns if each.name.casefold() == (self.column or "").casefold()]
        return [self.type] if self.type else named


def stamps_in(text: str, dialect: str) -> list[Stamp]:
    """Where the author has adjusted the cutoff, as in `cast(… as date)`, it is left to them."""
    found = trees(replace_variables(text, {CUTOFF: PARSED_CUTOFF}, dialect), dialect)
    return list(dict.fromkeys(stamp for tree in found for stamp in _compared(tree, dialect)))


def _compared(tree: exp.Expr, dialect: str) -> Iterator[Stamp]:
    for comparison in tree.find_all(*_COMPARISONS):
        sides = [side.unnest() for side in comparison.iter_expressions()]
        for side in sides if any(map(is_cutoff, sides)) else ():
            if isinstance(side, Cast):
                yield Stamp(type=side.args["to"])
            elif isinstance(side, exp.Cast):
                yield Stamp(type=read_type(side.to.sql(dialect), dialect))
            elif is_column(side) and not is_cutoff(side):
                yield Stamp(side.name)


def is_cutoff(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and node.name == PARSED_CUTOFF


def margin(stamps: Sequence[Stamp], columns: Sequence[Column]) -> timedelta:
    """How much earlier than its real time a row may be stamped: a date says midnight all day."""
    return max((coarseness(type) for stamp in stamps for type in stamp.types(columns)), default=timedelta(0))


def coarseness(type: SqlType) -> timedelta:
    is_rounded = "datetime" in type.name and type.fraction_digits < 6
    return _STEPS.get(type.name) or timedelta(seconds=1 if is_rounded else 0)
