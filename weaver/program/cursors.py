"""Cursors: positions that are values in the data, and not times on the clock.

A clean load appends each cursor's bounds to `_.Cursor`, with the bookmark that it leaves. A position counts
only while the table has that bookmark. So whatever resets or rewinds a bookmark does the same to its cursors.
"""

import shlex
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import ErrorNumber, LoadKind, Result
from weaver.program import variables as v
from weaver.program.ledger import NAMES, Ledger
from weaver.program.positions import cutoff
from weaver.program.steps import Assign, Comment, Copy, Not, Run, Set, Step, Variable, when
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import Cursor, RawTable, Stored, Table, Window
from weaver.sql.ordered import NUMBER
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, DATETIME, START_OF_TIME, TICK, Column, SqlType, TableName

_FENCE, _BOOKMARK = Column("Fence number", BIGINT), Column("Bookmark datetime", DATETIME)
_SOURCE, _SIGNATURE = Column("Source", SqlType("nvarchar", 260)), Column("Signature", SqlType("varchar", 64))
_RECORD = (*NAMES, _FENCE, Column("Workflow ID", v.WORKFLOW.type), Column("Started datetime", DATETIME))
_NUMBERS = Column("From number", NUMBER), Column("To number", NUMBER)
_TIMES = Column("From datetime", DATETIME), Column("To datetime", DATETIME)
CURSOR = (*_RECORD, _BOOKMARK, _SOURCE, _SIGNATURE, *_NUMBERS, *_TIMES)


class Mark(NamedTuple):
    """Which cursor a position is of."""

    source: str
    signature: str
    type: SqlType


def mark_of(cursor: Cursor) -> Mark:
    return Mark(cursor.source, cursor.signature, cursor.type)


def bounds_of(cursor: Cursor) -> tuple[Variable, Variable]:
    return Variable(cursor.opening, cursor.type), Variable(cursor.closing, cursor.type)


def cursor_variables(stored: Stored) -> list[Variable]:
    """Those that its SQL may read."""
    return [each for c in stored.cursors for each in (*bounds_of(c), Variable(c.clock, DATETIME))]


class Positions:
    """The SQL that reads and writes one target's `_.Cursor`."""

    def __init__(self, sql: Vocabulary, ledger: Ledger) -> None:
        self._sql, self._ledger = sql, ledger
        self._table = sql.table(TableName(ledger.database, "_", "Cursor"))

    def rows(self, id: ObjectId, cursor: Cursor | Mark, bookmark: str = "") -> str:
        """The FROM of a query for the row in force, under a `bookmark` or else under the table's own."""
        sql, own = self._sql, f"from {self._table} where {self._ledger.about(id)}"
        is_current = f"{sql.column(_BOOKMARK)} = {bookmark or self._ledger.latest(id, v.BOOKMARK)}"
        newest = f"select max({sql.column(_FENCE)}) {own}\n    and {is_current}"
        return f"{own}\nand {self._is_of(cursor)}\nand {sql.column(_FENCE)} = (\n    {newest})"

    def last_loaded(self, id: ObjectId, cursor: Mark) -> str:
        """The same for the row of its last load, whatever has been set since."""
        ledger, fence = self._ledger, self._sql.column(_FENCE)
        is_load = f"{ledger.about(id)} and {ledger.field(v.OUTCOME)} = '{Result.SUCCEEDED}'"
        own = f"from {self._table} where {ledger.about(id)} and {self._is_of(cursor)}"
        loads = f"select {fence} from {ledger.receipts} where {is_load}"
        return f"{own} and {fence} = (select max({fence}) {own} and {fence} in ({loads}))"

    def _is_of(self, cursor: Cursor | Mark) -> str:
        pairs = (_SOURCE, cursor.source), (_SIGNATURE, cursor.signature)
        return " and ".join(
            f"{self._sql.column(column)} = {self._sql.literal(value)}" for column, value in pairs
        )

    def bounds(self, type: SqlType) -> list[str]:
        """Of those `rows`."""
        sql = self._sql
        columns = _TIMES if type == DATETIME else _NUMBERS
        return [f"cast(max({sql.column(each)}) as {sql.type_name(type)})" for each in columns]

    def opening(self, cursor: Cursor, position: str) -> str:
        """The position less the lookback. Null stands for all history."""
        sql, lookback = self._sql, cursor.lookback
        position = f"cast({position} as {sql.type_name(cursor.type)})" if lookback else position
        if isinstance(lookback, timedelta) and lookback:
            first = sql.literal(START_OF_TIME)
            return f"case when {position} > {first} then {sql.earlier(position, lookback)} end"
        return (
            f"cast({position} - {sql.literal(lookback)} as {sql.type_name(cursor.type)})"
            if lookback
            else position
        )

    def opening_of(self, id: ObjectId, cursor: Cursor) -> str:
        """As a subquery, for a view."""
        position = f"select {self.bounds(cursor.type)[1]} as position {self.rows(id, cursor)}"
        return f"(select {self.opening(cursor, 'p.position')} from ({position}) as p)"

    def append(self, bounds: Mapping[Mark, tuple[object, object]]) -> Run:
        """In the transaction that moves the fence, once the bookmark is chosen."""
        sql, rows = self._sql, []
        own = [*map(sql.literal, self._ledger.id), *map(str, (v.FENCE, v.WORKFLOW, v.STARTED, v.BOOKMARK))]
        for (source, signature, type), pair in bounds.items():
            values = ["null", "null", *pair] if type == DATETIME else [*pair, "null", "null"]
            rows.append(f"({wrapped([*own, *map(sql.literal, (source, signature)), *map(str, values)])})")
        return Run(f"insert into {self._table} ({sql.listed(CURSOR)})\nvalues " + ",\n    ".join(rows))


class Cursors:
    """The steps that give a load the bounds of its cursors."""

    def __init__(self, table: Table, sql: Vocabulary, ledger: Ledger) -> None:
        self._table, self._sql, self._positions = table, sql, Positions(sql, ledger)
        self._appends, self._database = table.load == LoadKind.APPEND, ledger.database

    def before_extracting(self) -> list[Step]:
        is_raw = isinstance(self._table, RawTable)
        return [step for each in self._table.cursors if is_raw for step in self._open(each)]

    def open(self, queries: Sequence[Step]) -> list[Step]:
        """`queries` fill the working table of each cursor that has a query."""
        if not (cursors := self._table.cursors):
            return []
        return [
            Comment("Open each cursor at its position."),
            *(step for each in cursors for step in self._open(each)),
            Comment("Take its upper bound from the source, before any row is read."),
            *queries,
            *(step for c in cursors for step in (self._adopt(c, c.raw) if c.raw else self._close(c))),
        ]

    def open_all(self, queries: Sequence[Step]) -> list[Step]:
        """For a range. An append-only table must take no row that its next load will."""
        steps = list(queries)
        for cursor in self._table.cursors:
            opening, closing = bounds_of(cursor)
            steps += [Set(opening, None), *self._read_positions(cursor)]
            if self._appends:
                steps.append(Copy(closing, self._position(cursor)))
            elif not cursor.source:
                steps.append(Assign([closing], [self._bound(cursor)], f"from {self._sql.work(cursor.work)}"))
        return steps

    def record(self) -> list[Step]:
        """After the bookmark has moved. While an unloaded input holds that back, the cursors stay too."""
        if not (cursors := self._table.cursors):
            return []
        append: Step = self._positions.append({mark_of(each): bounds_of(each) for each in cursors})
        checks = [] if cursors[0].source else [self._stay_at_start(cursors[0])]
        may_wait = self._table.inputs and self._table.header.incremental and not self._appends
        return [*checks, when(Not(v.UNLOADED), then=[append]) if may_wait else append]

    def _stay_at_start(self, cursor: Cursor) -> Step:
        """A body that forgets that its first bound is null reads nothing, and must not then skip it all."""
        (opening, closing), name = bounds_of(cursor), self._table.id.local
        is_lost = f"{opening} is null and {closing} is not null and {v.ROWS_READ} = 0"
        said = f"The first load of {name} read nothing, so it stays at the start. "
        said += "{{CURSOR_FROM}} is null there."
        values = {
            v.WARNING: f"case when {is_lost}\n    then {self._sql.literal(said)} else {v.WARNING} end",
            closing: f"case when {opening} is not null or {v.ROWS_READ} > 0 then {closing} end",
        }
        return Assign(list(values), list(values.values()))

    def _readers(self, cursor: Cursor) -> dict[ObjectId, Variable]:
        """The tables whose positions it reads from. A Raw table's are its Datasets."""
        ids = self._table.datasets if isinstance(self._table, RawTable) else (self._table.id,)
        return {id: Variable(f"position_{cursor.number}_{n}", cursor.type) for n, id in enumerate(ids, 1)}

    def _position(self, cursor: Cursor) -> Variable:
        return self._readers(cursor)[self._table.id]

    def _read_positions(self, cursor: Cursor) -> list[Step]:
        value = f"case when coalesce({v.RELOAD}, 0) = 0 then {self._positions.bounds(cursor.type)[1]} end"
        return [
            Assign([position], [value], self._positions.rows(id, cursor, self._bookmark(id)))
            for id, position in self._readers(cursor).items()
        ]

    def _bookmark(self, id: ObjectId) -> str:
        return str(v.SINCE) if id == self._table.id else ""

    def _open(self, cursor: Cursor) -> list[Step]:
        sql, opening, steps = self._sql, bounds_of(cursor)[0], self._read_positions(cursor)
        positions = [*map(str, self._readers(cursor).values())]
        lowest = sql.extreme("min", positions) if positions else sql.null(cursor.type)
        if len(positions) > 1:
            all_have_one = " and ".join(f"{each} is not null" for each in positions)
            lowest = f"case when {all_have_one}\n    then {lowest} end"
        steps.append(Assign([opening], [self._positions.opening(cursor, lowest)]))
        if cursor.has_clock and not cursor.raw:
            clock = cutoff(Window("", time_zone=cursor.time_zone), "n.now", sql)
            steps.append(
                Assign([Variable(cursor.clock, DATETIME)], [clock], f"from (select {sql.now} as now) as n")
            )
        if self._appends:
            id = self._table.id
            table = sql.table(TableName(self._database, id.schema, id.name))
            fault = sql.literal(
                f"{id.local} is append-only and has rows, but no position, so it would take them again. "
                f"Say how far it has read, with: {_set_command(id, cursor)}"
            )
            test = f"case when {opening} is null and exists (select 1 from {table})\n    then {fault} end"
            steps += check(ErrorNumber.OUT_OF_STEP, test)
        return steps

    def _value(self, cursor: Cursor, name: str) -> str:
        assert cursor.found
        value = f"max({name})"
        return self._sql.in_utc(value, cursor.found) if cursor.type == DATETIME else value

    def _bound(self, cursor: Cursor) -> str:
        """A body reads up to the bound, so one that had to be rounded is rounded up."""
        bound = self._value(cursor, "settled" if cursor.has_clock else "latest")
        return self._sql.earlier(bound, -TICK) if cursor.is_rounded and not cursor.source else bound

    def _close(self, cursor: Cursor) -> list[Step]:
        sql, (opening, closing), work = self._sql, bounds_of(cursor), f"from {self._sql.work(cursor.work)}"
        latest = self._value(cursor, "latest") if cursor.source else self._bound(cursor)
        steps: list[Step] = []
        for id, position in self._readers(cursor).items():
            said = [
                sql.literal(f"The position of {id.local}, "),
                str(position),
                sql.literal(", is ahead of its source, which ends at "),
                latest,
                sql.literal(
                    ". If the source was restored or renumbered, rows would be missed. "
                    f"Move it back with: {_set_command(id, cursor)}. "
                    "An append-only table cannot go back past what it has read, and needs --reload."
                ),
            ]
            is_ahead = f"{latest} < {self._positions.opening(cursor, str(position))}"
            steps += check(
                ErrorNumber.OUT_OF_STEP, f"case when {is_ahead}\n    then concat({wrapped(said)}) end", work
            )
        if cursor.type == DATETIME and not cursor.source:
            tomorrow = sql.earlier(str(v.STARTED), -timedelta(days=1))  # no time zone is further ahead
            said = [
                sql.literal(f"The Cursor of {self._table.id.local} gives "),
                latest,
                sql.literal(", which is in the future and would hide later rows. Leave such rows out of it."),
            ]
            is_future = f"case when {latest} > {tomorrow}\n    then concat({wrapped(said)}) end"
            steps += check(ErrorNumber.OUT_OF_STEP, is_future, work)
        if not isinstance(self._table, RawTable):
            return [
                *steps,
                Assign([closing], [f"coalesce({self._bound(cursor)}, {self._position(cursor)})"], work),
            ]
        # An extract is made before the program runs, and so brings along where it opened.
        values = {closing: self._bound(cursor)} | ({} if cursor.query else {opening: "max(opening)"})
        return [*steps, Assign(list(values), list(values.values()), work)]

    def _adopt(self, cursor: Cursor, raw: ObjectId) -> list[Step]:
        (opening, closing), position = bounds_of(cursor), self._position(cursor)
        (start, end), rows = self._positions.bounds(cursor.type), self._positions.rows(raw, cursor)
        fault = (
            f"{raw.local} does not hold the window that {self._table.id.local} needs. Load the two together."
        )
        covers = f"count(*) > 0 and ({start} is null or {start} <= {opening})"
        furthest = f"case when {end} < {position} then {position} else {end} end" if self._appends else end
        return [
            *check(
                ErrorNumber.STALE_EXTRACT,
                f"case when {covers}\n    then null else {self._sql.literal(fault)} end",
                rows,
            ),
            Assign([closing], [f"coalesce({furthest}, {position})"], rows),
        ]


def _set_command(id: ObjectId, cursor: Cursor) -> str:
    source = ["--source", cursor.source] if cursor.source else []
    return shlex.join(["weaver", "bookmark", "set", str(id), *source, "--to", "VALUE"])
