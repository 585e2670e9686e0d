"""The load of a range: it reads all history, keeps the rows in the range, and leaves the position."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from weaver.basics.states import ErrorNumber, Refresh
from weaver.program import variables as v
from weaver.program.contents import choose_stamp
from weaver.program.steps import Assign, Comment, Run, Set, Step, Variable, when
from weaver.program.target import REASON, Target
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.sql.ordered import ordered_type
from weaver.sql.statements import NEAR_RANGE
from weaver.sql.types import DATETIME, END_OF_TIME, Column, SqlType

PENDING = "pending"  # the working table of the rows in the range that an append-only table has yet to read


class Range(NamedTuple):
    target: Target
    column: Column
    type: SqlType  # of its bounds
    sql: Vocabulary

    @property
    def bounds(self) -> tuple[Variable, Variable]:
        return Variable("range_low", self.type), Variable("range_high", self.type)

    @property
    def near(self) -> list[Variable]:
        """Wider bounds, for a Source. Its value may be rounded into the range as it is stored."""
        return [Variable(name, self.type) for name in NEAR_RANGE]

    def has_stored(self, alias: str = "") -> str:
        return self._has(self.sql.column(self.column, alias))

    def has_read(self, values: Mapping[str, str]) -> str:
        """For a body that also serves the usual load."""
        return f"({v.IS_RANGED} = 0 or {self._has(values[self.column.name])})"

    def _has(self, value: str) -> str:
        low, high = self.bounds
        return f"{value} >= {low} and {value} < {high}"

    def read_bounds(self) -> list[Step]:
        sql, (low, high) = self.sql, self.bounds
        casts = [f"cast({each} as {sql.type_name(self.type)})" for each in (v.RANGE_FROM, v.RANGE_TO)]
        near = [f"{low} - 1", f"{high} + 1"]
        if self.type == DATETIME:
            step = timedelta(days=1) if self.column.type.name == "date" else timedelta(minutes=1)
            first, last = sql.literal(datetime(1, 1, 2)), sql.literal(datetime(9999, 12, 30))
            before, after = sql.earlier(str(low), timedelta(minutes=1)), sql.earlier(str(high), -step)
            near = [
                f"case when {low} > {first} then {before} else {low} end",
                f"case when {high} < {last} then {after} else {sql.literal(END_OF_TIME)} end",
            ]
        is_given = f"case when {v.RANGE_FROM} is null and {v.RANGE_TO} is null then 0 else 1 end"
        return [
            Comment("Is it to load only a range?"),
            Assign([v.IS_RANGED, low, high], [is_given, *casts]),
            when(v.IS_RANGED, then=[Assign(self.near, near)]),
        ]

    def open(self) -> list[Step]:
        sql, (low, high), name = self.sql, self.bounds, self.target.table.id.local
        malformed = sql.literal("A range needs a start that is before its end, and cannot be reloaded.")
        unloaded = sql.literal(
            f"{name} has had no clean load since it was built or reset. Load it without a range."
        )
        fault = f"""case
    when {low} is null or {high} is null or {low} >= {high} or {v.RELOAD} <> 0
    then {malformed}
    when {v.LOADED} = 0 then {unloaded}
end"""
        opening = sql.literal(f"{self.column.name} is from ")
        said = f"concat({opening}, {v.RANGE_FROM}, ' up to ', {v.RANGE_TO}, '.')"
        return [
            *check(ErrorNumber.OUT_OF_STEP, fault),
            Set(v.REFRESH, Refresh.RANGE),
            Assign([v.REFRESH_REASON], [said]),
            choose_stamp(sql, v.WRITTEN, v.NOT_BEFORE),
        ]

    def narrow(self) -> Step:
        """For rows from files, of which one outside the range may have outranked one inside it."""
        outside = f"case when {self.has_stored()} then 1 else 0 end = 0"
        return Run(f"delete from {self.sql.work('staging')}\nwhere {REASON.name} is null and {outside}")

    def check_pending(self, reading: Sequence[Step]) -> list[Step]:
        """After the body, so that a row which arrives meanwhile is seen here."""
        name = self.target.table.id.local
        fault = self.sql.literal(
            f"The range has rows that {name} has yet to load, and it is append-only, so it would take "
            "them twice. Load it without a range first."
        )
        found = f"case when count(*) > 0\n    then {fault} end"
        return [*reading, *check(ErrorNumber.OUT_OF_STEP, found, f"from {self.sql.work(PENDING)}")]


def range_of(target: Target, sql: Vocabulary) -> Range | None:
    column = target.range_column
    return Range(target, column, ordered_type(column.type) or column.type, sql) if column else None
