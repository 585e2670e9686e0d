"""The commit record that each target keeps: a fence for each table, and a receipt for each move of it.

An attempt reads the fence, then the receipts. Its transaction's first write moves the fence on from the
number that it read, so of two attempts that read the same number only one can commit.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import ErrorNumber, Result
from weaver.program import variables as v
from weaver.program.steps import Assign, Comment, Copy, Jump, Not, Run, Set, Step, Transaction, Variable, when
from weaver.program.throwing import fail
from weaver.program.vocabulary import Vocabulary
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, DATETIME, INT, START_OF_TIME, Column, SqlType, TableName

NAME = SqlType("nvarchar", 128)
FENCE = (Column("Schema name", NAME), Column("Object name", NAME), Column("Fence number", BIGINT))
# The variable behind each column of a receipt.
_FIELDS = {
    v.FENCE: Column("Fence number", BIGINT),
    v.WORKFLOW: Column("Workflow ID", v.WORKFLOW.type),
    v.OUTCOME: Column("Outcome", v.OUTCOME.type),
    v.STARTED: Column("Started datetime", DATETIME),
    **{count: Column(v.column_name(count.name), BIGINT) for count in (*v.ROW_COUNTS, v.ROWS_UNREAD)},
    v.REFUSAL: Column("Refusal number", INT),
    v.MESSAGE: Column("Message", v.MESSAGE.type),
    v.BOOKMARK: Column("Bookmark datetime", DATETIME),
    v.WINDOW: Column("Window datetime", DATETIME),
    v.FINGERPRINT: Column("Pepper fingerprint", v.FINGERPRINT.type),
    v.HAS_REJECTS: Column("Has rejects", INT),
    v.WRITTEN: Column("Written datetime", DATETIME),
    v.FILLED: Column("Filled datetime", DATETIME),
    v.RECOVERED: Column("Recovered datetime", DATETIME),
    v.REWRITTEN: Column("Rewritten datetime", DATETIME),
    v.IS_RESET: Column("Is reset", INT),
    v.STORED: Column("Rows stored", BIGINT),
    v.WARNING: Column("Warning", v.WARNING.type),
    v.CHANGED: Column("Changed fence number", BIGINT),
    v.UNFED: Column("Unfed fence number", BIGINT),
    v.FED: Column("Rows fed", BIGINT),
    v.REFRESH: Column("Refresh", v.REFRESH.type),
    v.REFRESH_REASON: Column("Refresh reason", SqlType("nvarchar", 4000)),
    v.CHECKS: Column("Checks", v.CHECKS.type),
    v.ROWS_QUARANTINED: Column("Rows quarantined", BIGINT),
}
# Only the receipts of a history have these. `program/history.py` writes those.
OWNER_FENCE, GENERATION, LAST_KEY = (
    Column(name, BIGINT) for name in ("Table fence number", "Filled generation", "Last version key")
)
_CONTENTS = (
    v.WRITTEN,
    v.FILLED,
    v.RECOVERED,
    v.REWRITTEN,
    v.IS_RESET,
    v.STORED,
)  # `program/contents.py` keeps these
# Every receipt repeats these, changed or not, so that the latest one alone gives the table's state.
_CARRIED = (v.BOOKMARK, v.WINDOW, v.FINGERPRINT, v.HAS_REJECTS, *_CONTENTS, v.CHANGED, v.UNFED, v.FED)
_FENCE_READ, _FENCE_HELD = Variable("fence_read", BIGINT), Variable("fence_held", BIGINT)
_MOVED, _DONE = Variable("moved", BIGINT), Variable("done", BIGINT)
NAMES = (Column("Item name", NAME), *FENCE[:2])
RECEIPT = (*NAMES, *_FIELDS.values(), OWNER_FENCE, GENERATION, LAST_KEY)
ColumnsOf = Callable[[str], Sequence[str]]  # the names of a query's columns


class Receipt(NamedTuple):
    """What became of one table in one workflow. `outcome` is the text of a `Result`."""

    fence: int
    outcome: str
    started: datetime
    bookmark: datetime | None
    rows_read: int | None
    rows_inserted: int | None
    rows_updated: int | None
    rows_deleted: int | None
    rows_rejected: int | None
    rows_unread: int | None
    refusal: int | None
    error_message: str | None
    warning: str | None
    refresh: str | None
    refresh_reason: str | None
    changed: int | None
    checks: str | None
    rows_quarantined: int | None

    @classmethod
    def of(cls, values: Mapping[Variable, Any]) -> "Receipt":
        return cls._make(values.get(each) for each in _RETURNED)


_RETURNED = [Variable(name) for name in Receipt._fields]


class Ledger:
    """The steps that read and write one table's fence and receipts."""

    def __init__(self, sql: Vocabulary, id: ObjectId, database: str, columns: Collection[str] = ()) -> None:
        """`columns` are those that the receipts have, for a target that may be in an earlier format."""
        self._sql, self.id, self.database = sql, id, database
        self._fields = {name: each for name, each in _FIELDS.items() if each.name in columns or not columns}
        self._fence = sql.table(sql.fence(TableName(database, id.schema, id.name)))
        self.receipts = sql.table(TableName(database, "_", "Receipt"))
        self._number, self._workflow = (sql.column(_FIELDS[name]) for name in (v.FENCE, v.WORKFLOW))

    @classmethod
    def as_found(cls, sql: Vocabulary, id: ObjectId, database: str, columns_of: ColumnsOf) -> "Ledger":
        nothing = f"select * from {cls(sql, id, database).receipts} where 1 = 0"
        return cls(sql, id, database, columns_of(nothing))

    def column(self, name: Variable) -> Column:
        return _FIELDS[name]

    def field(self, name: Variable, alias: str = "") -> str:
        return self._sql.column(_FIELDS[name], alias)

    def carried(self, name: Variable) -> str:
        """A program from before format 4 notes no changes, so each of its loads may have made some."""
        unsaid = {v.CHANGED: self._number, v.UNFED: self._number, v.FED: "0"}.get(name)
        return f"coalesce({self.field(name)}, {unsaid})" if unsaid else self.field(name)

    def receipts_in(self, database: str) -> str:
        return self.table_in(TableName(database, "_", "Receipt"))

    def table_in(self, name: TableName) -> str:
        """A table of this target or another, as this load names it."""
        return self._sql.table(name) if name.database == self.database else self._sql.foreign(name)

    def about(self, id: ObjectId | None = None, alias: str = "") -> str:
        id, sql = id or self.id, self._sql
        pairs = zip(FENCE, id[1:], strict=False)
        return " and ".join(f"{sql.column(column, alias)} = {sql.literal(name)}" for column, name in pairs)

    def latest(self, id: ObjectId, field: Variable, up_to: str = "") -> str:
        """A value from a table's latest receipt, as a subquery. Values above `up_to` are passed over."""
        newest = f"select max({self._number}) from {self.receipts} where {self.about(id)}"
        newest += f"\n        and {self.field(field)} <= {up_to}" if up_to else ""
        where = f"where {self.about(id)} and {self._number} = ({newest})"
        return f"(select max({self.field(field)}) from {self.receipts}\n    {where})"

    def furthest_bookmark(self) -> str:
        return f"(select max({self.field(v.BOOKMARK)}) from {self.receipts} where {self.about()})"

    def read(self) -> list[Step]:
        """Read the fence and the latest receipt. If this workflow has a receipt already, return that."""
        sql = self._sql
        receipts = f"from {self.receipts}\nwhere {self.about()}"
        own = f"{receipts} and {self._workflow} = {v.WORKFLOW}"
        returned, carried = ([n for n in names if n in self._fields] for names in (_RETURNED, _CARRIED))
        read_own = Assign(returned, [*map(self.field, returned)], own)
        not_built = fail(ErrorNumber.NOT_BUILT, f"{self.id} has no fence. Run weaver build.")
        bookmark = self.field(v.BOOKMARK)
        return [
            Assign(
                [_FENCE_READ, v.FENCE, v.STARTED],
                [self._number, f"{self._number} + 1", f"coalesce({v.BEGUN}, {sql.now})"],
                f"from {self._fence}\nwhere {self.about()}",
            ),
            when(Not(v.FENCE), then=not_built),
            Copy(_FENCE_HELD, _FENCE_READ),
            Assign(
                [*carried, v.LOADED, _DONE],
                [
                    *map(self.carried, carried),
                    f"case when {bookmark} > {sql.literal(START_OF_TIME)} then 1 else 0 end",
                    f"(select count(*) {own})".replace("\n", "\n        "),
                ],
                f"{receipts} and {self._number} = {_FENCE_READ}",
            ),
            Comment("A workflow that has a receipt already is given it, and nothing is done twice."),
            when(_DONE, then=[read_own, Jump("return")]),
        ]

    def read_again(self) -> Step:
        """After a rollback, forget all that the undone steps have noted of the table."""
        rest = f"from {self.receipts}\nwhere {self.about()} and {self._number} = {_FENCE_HELD}"
        return Assign(_CARRIED, [*map(self.carried, _CARRIED)], rest)

    def count_partial_loads(self, into: Variable) -> Step:
        """Count the loads since the last reset that held the bookmark back for rejects, or moved it back."""
        sql, receipts = self._sql, f"from {self.receipts} where {self.about()}"
        outcome = self.field(v.OUTCOME)
        reset = f"select coalesce(max({self._number}), 0)\n    {receipts} and {outcome} = '{Result.RESET}'"
        partial = f"'{Result.REJECTED}', '{Result.REWOUND}'"
        rest = f"{receipts} and {outcome} in ({partial})\nand {self._number} > (\n    {reset})"
        return Assign([into], [sql.count_rows], rest)

    def leave(self) -> list[Step]:
        """Return without a receipt. The caller is given the fence as it stands."""
        return [Copy(v.FENCE, _FENCE_READ), Jump("return")]

    def move_fence(self) -> list[Step]:
        move = f"update {self._fence}\nset {self._number} = {v.FENCE}\nwhere {self.about()}"
        lost = fail(ErrorNumber.FENCE_MOVED, f"Another load of {self.id} committed first. Load it again.")
        return [Run(f"{move} and {self._number} = {_FENCE_HELD}", _MOVED), when(Not(_MOVED), then=lost)]

    def renumber(self, *, rolled_back: bool) -> list[Step]:
        """Prepare to move the fence again: on from the last move, unless that was rolled back."""
        held = _FENCE_READ if rolled_back else v.FENCE
        return [Copy(_FENCE_HELD, held), Assign([v.FENCE], [f"{_FENCE_HELD} + 1"])]

    def append(self, instead: Mapping[Variable, object] = {}) -> Run:
        """Write a receipt from the variables, but for the values given `instead`."""
        sql = self._sql
        values = [*map(sql.literal, self.id)]
        values += [sql.literal(instead[name]) if name in instead else str(name) for name in self._fields]
        columns = sql.listed([*NAMES, *self._fields.values()])
        return Run(f"insert into {self.receipts} ({columns})\nvalues ({wrapped(values)})")

    def seal(
        self, outcome: Result, changed: Mapping[Variable, object] = {}, writes: Sequence[Step] = ()
    ) -> list[Step]:
        """A whole program, which writes a receipt without loading, unless the workflow has one already."""
        given = [Assign([name], [self._sql.literal(value)]) for name, value in changed.items()]
        return [
            *self.read(),
            Set(v.OUTCOME, outcome),
            *given,
            Transaction("begin"),
            *self.move_fence(),
            *writes,
            self.append(),
            Transaction("commit"),
        ]

    def rewind(self) -> list[Step]:
        """Commit the bookmark alone, ahead of the load, since a body may read it from `_.Bookmark`."""
        return [
            Transaction("begin"),
            *self.move_fence(),
            self.append({v.WORKFLOW: None, v.OUTCOME: Result.REWOUND}),
            Transaction("commit"),
            *self.renumber(rolled_back=False),
        ]

    def create_fence(self) -> str:
        values = ", ".join(map(self._sql.literal, (*self.id[1:], 0)))
        absent = f"not exists (select 1 from {self._fence} where {self.about()})"
        return f"insert into {self._fence} ({self._sql.listed(FENCE)}) select {values} where {absent}"
