"""The commit record that each target keeps: a fence for each table, and a receipt for each move of it.

An attempt reads the fence, then the receipts. Its transaction's first write moves the fence on from the
number that it read, so of two attempts that read the same number only one can commit.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import ErrorNumber
from weaver.program.signature import COUNTS
from weaver.program.steps import Assign, Comment, Jump, Run, Set, Step, Throw, Transaction, variable, when
from weaver.program.vocabulary import Vocabulary, wrapped
from weaver.sql.types import BIGINT, DATETIME, INT, START_OF_TIME, Column, SqlType, TableName

NAME = SqlType("nvarchar", 128)
FENCE = (Column("Schema name", NAME), Column("Object name", NAME), Column("Fence number", BIGINT))
# The variable behind each column of a receipt.
_FIELDS = {
    "fence": Column("Fence number", BIGINT),
    "workflow": Column("Workflow ID", SqlType("varchar", 36)),
    "outcome": Column("Outcome", SqlType("varchar", 16)),
    "started": Column("Started datetime", DATETIME),
    **{count: Column(count.replace("_", " ").capitalize(), BIGINT) for count in (*COUNTS, "rows_unread")},
    "refusal": Column("Refusal number", INT),
    "error_message": Column("Message", SqlType("nvarchar", 4000)),
    # What is in force after this receipt, whether or not it changed.
    "bookmark": Column("Bookmark datetime", DATETIME),
    "window": Column("Window datetime", DATETIME),
    "fingerprint": Column("Pepper fingerprint", SqlType("varchar", 64)),
    "has_rejects": Column("Has rejects", INT),
}
_IN_FORCE = ("bookmark", "window", "fingerprint", "has_rejects")
RECEIPT = (Column("Item name", NAME), *FENCE[:2], *_FIELDS.values())


class Receipt(NamedTuple):
    """What became of one table in one workflow. `outcome` is one of the catalogue's result words."""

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
    def of(cls, variables: Mapping[str, Any]) -> "Receipt":
        return cls(*map(variables.get, cls._fields))  # type: ignore[arg-type]


class Ledger:
    """The steps that read and write one table's fence and receipts."""

    def __init__(self, sql: Vocabulary, id: ObjectId, database: str) -> None:
        self._sql, self._id = sql, id
        self._fence = sql.table(sql.fence(TableName(database, id.schema, id.name)))
        self.receipts = sql.table(TableName(database, "_", "Receipt"))
        self._number, self._workflow = (sql.column(_FIELDS[name]) for name in ("fence", "workflow"))

    def about(self, id: ObjectId | None = None) -> str:
        id, sql = id or self._id, self._sql
        return " and ".join(
            f"{sql.column(c)} = {sql.literal(v)}" for c, v in zip(FENCE, id[1:], strict=False)
        )

    def latest(self, id: ObjectId, field: str) -> str:
        """A value from a table's latest receipt, as a subquery."""
        newest = f"select max({self._number}) from {self.receipts} where {self.about(id)}"
        value = f"max({self._sql.column(_FIELDS[field])})"
        where = f"where {self.about(id)} and {self._number} = ({newest})"
        return f"(select {value} from {self.receipts}\n    {where})"

    def read(self) -> list[Step]:
        """Read the fence and what is in force. If this workflow has a receipt already, return that."""
        sql = self._sql
        receipts = f"from {self.receipts}\nwhere {self.about()}"
        own = f"{receipts} and {self._workflow} = {variable('workflow')}"
        bookmark = sql.column(_FIELDS["bookmark"])
        return [
            Assign(
                ["fence_read", "fence", "started"],
                [self._number, f"{self._number} + 1", f"coalesce({variable('begun')}, {sql.now})"],
                f"from {self._fence}\nwhere {self.about()}",
            ),
            when(
                "not fence", then=fail(ErrorNumber.NOT_BUILT, f"{self._id} has no fence. Run weaver build.")
            ),
            Set("fence_held", variable("fence_read")),
            Assign(
                [*_IN_FORCE, "loaded", "done"],
                [
                    *(sql.column(_FIELDS[name]) for name in _IN_FORCE),
                    f"case when {bookmark} > {sql.literal(START_OF_TIME)} then 1 else 0 end",
                    f"(select count(*) {own})".replace("\n", "\n        "),
                ],
                f"{receipts} and {self._number} = {variable('fence_read')}",
            ),
            Comment("A workflow that has a receipt already is given it, and nothing is done twice."),
            when(
                "done",
                then=[
                    Assign(Receipt._fields, [sql.column(_FIELDS[name]) for name in Receipt._fields], own),
                    Jump("return"),
                ],
            ),
        ]

    def count_partial_loads(self, into: str) -> Step:
        """Count the loads since the last reset that wrote rows, but held the bookmark back for rejects."""
        sql, receipts = self._sql, f"from {self.receipts} where {self.about()}"
        outcome = sql.column(_FIELDS["outcome"])
        reset = f"select coalesce(max({self._number}), 0)\n    {receipts} and {outcome} = 'Reset'"
        rest = f"{receipts} and {outcome} = 'Rejected'\nand {self._number} > (\n    {reset})"
        return Assign([into], [sql.count_rows], rest)

    def move_fence(self) -> list[Step]:
        move = f"update {self._fence}\nset {self._number} = {variable('fence')}\nwhere {self.about()}"
        return [
            Run(f"{move} and {self._number} = {variable('fence_held')}", "moved"),
            when(
                "not moved",
                then=fail(
                    ErrorNumber.FENCE_MOVED, f"Another load of {self._id} committed first. Load it again."
                ),
            ),
        ]

    def renumber(self, held: str) -> list[Step]:
        """Prepare the next move of the fence, from the number in the variable `held`."""
        return [Set("fence_held", variable(held)), Assign(["fence"], [f"{variable('fence_held')} + 1"])]

    def append(self, **instead: object) -> Step:
        sql = self._sql
        values = [*map(sql.literal, self._id)]
        values += [sql.literal(instead[name]) if name in instead else variable(name) for name in _FIELDS]
        return Run(f"insert into {self.receipts} ({sql.listed(RECEIPT)})\nvalues ({wrapped(values)})")

    def seal(self, outcome: str, *, writes: Sequence[Step] = (), **changed: object) -> list[Step]:
        """A whole program: a receipt for something other than a load, unless the workflow has one."""
        given = [Assign([name], [self._sql.literal(value)]) for name, value in changed.items()]
        return [
            *self.read(),
            Set("outcome", outcome),
            *given,
            Transaction("begin"),
            *self.move_fence(),
            *writes,
            self.append(),
            Transaction("commit"),
        ]

    def open_fence(self) -> str:
        values = ", ".join(map(self._sql.literal, (*self._id[1:], 0)))
        absent = f"not exists (select 1 from {self._fence} where {self.about()})"
        return f"insert into {self._fence} ({self._sql.listed(FENCE)}) select {values} where {absent}"


def fail(number: int, message: str) -> list[Step]:
    return [Set("fault", message), Throw(number, "fault")]


def check(number: int, fault: str, rest: str = "") -> list[Step]:
    """Fail with the text of the expression `fault`, unless it is null."""
    return [Assign(["fault"], [fault], rest), when("fault", then=[Throw(number, "fault")])]
