"""The commit record that each target keeps: a fence for each table, and a receipt for each move of it.

An attempt reads the fence, then the receipts. Its transaction's first write moves the fence on from the
number that it read, so of two attempts that read the same number only one can commit.
"""

from collections.abc import Mapping, Sequence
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
}
# Every receipt repeats these, changed or not, so that the latest one alone gives the table's state.
_CARRIED = (v.BOOKMARK, v.WINDOW, v.FINGERPRINT, v.HAS_REJECTS)
_FENCE_READ, _FENCE_HELD = Variable("fence_read", BIGINT), Variable("fence_held", BIGINT)
_MOVED, _DONE = Variable("moved", BIGINT), Variable("done", BIGINT)
RECEIPT = (Column("Item name", NAME), *FENCE[:2], *_FIELDS.values())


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

    @classmethod
    def of(cls, values: Mapping[Variable, Any]) -> "Receipt":
        return cls._make(values.get(each) for each in _RETURNED)


_RETURNED = [Variable(name) for name in Receipt._fields]


class Ledger:
    """The steps that read and write one table's fence and receipts."""

    def __init__(self, sql: Vocabulary, id: ObjectId, database: str) -> None:
        self._sql, self._id = sql, id
        self._fence = sql.table(sql.fence(TableName(database, id.schema, id.name)))
        self.receipts = sql.table(TableName(database, "_", "Receipt"))
        self._number, self._workflow = (sql.column(_FIELDS[name]) for name in (v.FENCE, v.WORKFLOW))

    def about(self, id: ObjectId | None = None) -> str:
        id, sql = id or self._id, self._sql
        pairs = zip(FENCE, id[1:], strict=False)
        return " and ".join(f"{sql.column(column)} = {sql.literal(name)}" for column, name in pairs)

    def latest(self, id: ObjectId, field: Variable) -> str:
        """A value from a table's latest receipt, as a subquery."""
        newest = f"select max({self._number}) from {self.receipts} where {self.about(id)}"
        value = f"max({self._sql.column(_FIELDS[field])})"
        where = f"where {self.about(id)} and {self._number} = ({newest})"
        return f"(select {value} from {self.receipts}\n    {where})"

    def read(self) -> list[Step]:
        """Read the fence and the latest receipt. If this workflow has a receipt already, return that."""
        sql = self._sql
        receipts = f"from {self.receipts}\nwhere {self.about()}"
        own = f"{receipts} and {self._workflow} = {v.WORKFLOW}"
        read_own = Assign(_RETURNED, [sql.column(_FIELDS[each]) for each in _RETURNED], own)
        not_built = fail(ErrorNumber.NOT_BUILT, f"{self._id} has no fence. Run weaver build.")
        bookmark = sql.column(_FIELDS[v.BOOKMARK])
        return [
            Assign(
                [_FENCE_READ, v.FENCE, v.STARTED],
                [self._number, f"{self._number} + 1", f"coalesce({v.BEGUN}, {sql.now})"],
                f"from {self._fence}\nwhere {self.about()}",
            ),
            when(Not(v.FENCE), then=not_built),
            Copy(_FENCE_HELD, _FENCE_READ),
            Assign(
                [*_CARRIED, v.LOADED, _DONE],
                [
                    *(sql.column(_FIELDS[name]) for name in _CARRIED),
                    f"case when {bookmark} > {sql.literal(START_OF_TIME)} then 1 else 0 end",
                    f"(select count(*) {own})".replace("\n", "\n        "),
                ],
                f"{receipts} and {self._number} = {_FENCE_READ}",
            ),
            Comment("A workflow that has a receipt already is given it, and nothing is done twice."),
            when(_DONE, then=[read_own, Jump("return")]),
        ]

    def count_partial_loads(self, into: Variable) -> Step:
        """Count the loads since the last reset that wrote rows, but held the bookmark back for rejects."""
        sql, receipts = self._sql, f"from {self.receipts} where {self.about()}"
        outcome = sql.column(_FIELDS[v.OUTCOME])
        reset = f"select coalesce(max({self._number}), 0)\n    {receipts} and {outcome} = '{Result.RESET}'"
        rest = f"{receipts} and {outcome} = '{Result.REJECTED}'\nand {self._number} > (\n    {reset})"
        return Assign([into], [sql.count_rows], rest)

    def move_fence(self) -> list[Step]:
        move = f"update {self._fence}\nset {self._number} = {v.FENCE}\nwhere {self.about()}"
        lost = fail(ErrorNumber.FENCE_MOVED, f"Another load of {self._id} committed first. Load it again.")
        return [Run(f"{move} and {self._number} = {_FENCE_HELD}", _MOVED), when(Not(_MOVED), then=lost)]

    def renumber(self, *, rolled_back: bool) -> list[Step]:
        """Prepare to move the fence again: on from the last move, unless that was rolled back."""
        held = _FENCE_READ if rolled_back else v.FENCE
        return [Copy(_FENCE_HELD, held), Assign([v.FENCE], [f"{_FENCE_HELD} + 1"])]

    def append(self, instead: Mapping[Variable, object] = {}) -> Run:
        """Write a receipt from the variables, but for the values given `instead`."""
        sql = self._sql
        values = [*map(sql.literal, self._id)]
        values += [sql.literal(instead[name]) if name in instead else str(name) for name in _FIELDS]
        return Run(f"insert into {self.receipts} ({sql.listed(RECEIPT)})\nvalues ({wrapped(values)})")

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

    def create_fence(self) -> str:
        values = ", ".join(map(self._sql.literal, (*self._id[1:], 0)))
        absent = f"not exists (select 1 from {self._fence} where {self.about()})"
        return f"insert into {self._fence} ({self._sql.listed(FENCE)}) select {values} where {absent}"
