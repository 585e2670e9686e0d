"""Which state of each managed input a table has read, and whether the input still has that past.

A bookmark only works while an input's rows keep their stamps. Each load therefore records, for each input,
the stamp of the input's last write. The next load holds that against the input's own receipts.
"""

import shlex
from collections.abc import Sequence

from weaver.basics.identity import ObjectId, reload_command
from weaver.basics.inputs import Input, Upset
from weaver.basics.states import ErrorNumber, Result
from weaver.program import variables as v
from weaver.program.ledger import NAMES, Ledger
from weaver.program.steps import Assign, Comment, Copy, Not, Run, Set, Step, Variable, when
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, DATETIME, INT, START_OF_TIME, Column, SqlType, TableName

_FENCE, INPUT_NAME = Column("Fence number", BIGINT), Column("Input", SqlType("nvarchar", 400))
_READ = Column("Input written datetime", DATETIME)
RECORD = (
    *NAMES,
    _FENCE,
    Column("Workflow ID", v.WORKFLOW.type),
    Column("Started datetime", DATETIME),
    INPUT_NAME,
)
# An `auto` table records the input's receipt instead. Its time tells it from one written after a restore.
READ_FENCE, READ_STARTED = Column("Input fence number", BIGINT), Column("Input started datetime", DATETIME)
INPUT = (*RECORD, _READ, READ_FENCE, READ_STARTED)

UPSET = Variable("upset", v.FAULT.type)  # what has become of an input, as the start of a sentence
_IS_NEW = Variable("is_new", INT)


class Inputs:
    """In the SQL, `r` is the input's latest receipt, and `i` is the reader's latest record of that input."""

    def __init__(self, sql: Vocabulary, ledger: Ledger, inputs: Sequence[Input]) -> None:
        self._sql, self._ledger = sql, ledger
        self._table = sql.table(TableName(ledger.database, "_", "Input"))
        self._all, minded = inputs, (each for each in inputs if each.minds)
        self._inputs = {Variable(f"input_{number}", DATETIME): each for number, each in enumerate(minded, 1)}
        self.stamps = list(self._inputs)

    def find_unloaded(self) -> list[Step]:
        """Sets `UNLOADED` for a load that follows a Build, if an input has not had its own yet."""
        sql, ledger, arms = self._sql, self._ledger, []
        for input in self._all:
            receipts, number = (
                f"from {ledger.receipts_in(input.database)} where {ledger.about(input.id)}",
                sql.column(_FENCE),
            )
            is_reset = f"{ledger.field(v.IS_RESET)} = 1 and coalesce({ledger.field(v.STORED)}, 1) > 0"
            is_latest = f"{number} = (\n        select max({number}) {receipts})"
            found = f"select 1 {receipts}\n        and {is_reset} and {is_latest}"
            arms.append(f"\n    when exists ({found})\n    then {sql.literal(input.id.local)}")
        if not arms:
            return []
        return [
            Comment("After a Build, its rows are only right once those of its inputs are."),
            Copy(_IS_NEW, v.IS_RESET),
            when(Not(v.LOADED), then=[Set(_IS_NEW, 1)]),
            when(_IS_NEW, then=[Assign([v.UNLOADED], [f"case{''.join(arms)}\nend"])]),
        ]

    def read(self) -> list[Step]:
        """After the reader's own receipt is read. Sets `stamps` and `UPSET`."""
        return [
            step
            for stamp, input in self._inputs.items()
            for step in (
                Comment(f"Is {input.id.local} as this table last read it?"),
                self._read(stamp, input),
            )
        ]

    def _read(self, stamp: Variable, input: Input) -> Step:
        sql, ledger = self._sql, self._ledger
        receipts, number = ledger.receipts_in(input.database), sql.column(_FENCE)
        named = f"{sql.column(INPUT_NAME)} = {sql.literal(str(input.id))}"
        rest = f"""\
from {receipts} as r
left join {self._table} as i on {ledger.about(alias="i")}
    and i.{named} and i.{number} = (
        select max({number}) from {self._table} where {ledger.about()})
where {ledger.about(input.id, "r")} and r.{number} = (
    select max({number}) from {receipts} where {ledger.about(input.id)})"""
        written, filled, stored = (ledger.field(each, "r") for each in (v.WRITTEN, v.FILLED, v.STORED))
        arms = "".join(
            f"\n    when {test}\n    then {sql.literal(f'{input.id.local} {happened}')}"
            for test, happened in self._upsets(input, receipts)
        )
        # While an input is empty and waits to be filled, its reader keeps the record of the last filling.
        is_emptied = f"{filled} is null and {stored} is null"
        values = {
            stamp: f"case when not ({is_emptied}) then {written}"
            f"\n    when {v.LOADED} = 1 then {sql.column(_READ, 'i')} end",
            UPSET: f"case\n    when {v.LOADED} = 0 then null{arms}\n    else {UPSET} end",
        }
        return Assign(list(values), list(values.values()), rest)

    def _upsets(self, input: Input, receipts: str) -> list[tuple[str, str]]:
        sql, ledger, first = self._sql, self._ledger, self._sql.literal(START_OF_TIME)
        recorded, has_record = sql.column(_READ, "i"), f"{sql.column(_FENCE, 'i')} is not null"
        filled, recovered, rewritten = (
            ledger.field(each, "r") for each in (v.FILLED, v.RECOVERED, v.REWRITTEN)
        )
        # A table that was adopted, or that has a new input, has no record. Its bookmark stands in for one.
        read = f"case when {has_record} then {recorded} else {v.BOOKMARK} end"
        written = ledger.field(v.WRITTEN, "p")
        has = f"exists (select 1 from {receipts} as p\n        where {ledger.about(input.id, 'p')} and "
        is_lost = f"{has}coalesce({written}, {first}) < {recorded})\n    and not {has}{written} = {recorded})"
        upsets = {
            Upset.RESTORE: (f"{filled} is not null and {is_lost}", "was restored to an earlier state"),
            Upset.REFILL: (f"{filled} > {read}", "was emptied and filled again"),
            Upset.RECOVERY: (
                f"{has_record} and {recovered} > coalesce({recorded}, {first})",
                "got back rows that it lacked",
            ),
            Upset.REWRITE: (f"{rewritten} > {read}", "had its rows updated after a Build"),
        }
        return [upsets[each] for each in input.minds]

    def record(self) -> list[Step]:
        """In the transaction that moves the reader's fence."""
        sql = self._sql
        own = [*map(sql.literal, self._ledger.id), *map(str, (v.FENCE, v.WORKFLOW, v.STARTED))]
        rows = [
            f"({wrapped([*own, sql.literal(str(input.id)), str(stamp)])})"
            for stamp, input in self._inputs.items()
        ]
        insert = f"insert into {self._table} ({sql.listed([*RECORD, _READ])})\nvalues " + ",\n    ".join(rows)
        return [Comment("Record the state in which it read each input."), Run(insert)] if rows else []


def require_loaded(inputs: Sequence[Input], sql: Vocabulary, ledger: Ledger) -> list[Step]:
    """Fail if one of these has had no load since a Build created it, or created it again."""
    arms, number = [], sql.column(_FENCE)
    signs = [  # a table that writes itself keeps no count, and rejects hold a bookmark back
        f"{ledger.field(v.STORED)} is not null",
        f"{ledger.field(v.BOOKMARK)} > {sql.literal(START_OF_TIME)}",
        f"{ledger.field(v.OUTCOME)} = '{Result.REJECTED}'",
    ]
    is_loaded = "(" + "\n            or ".join(signs) + ")"
    for input in inputs:
        receipts = f"from {ledger.receipts_in(input.database)} where {ledger.about(input.id)}"
        is_latest = f"{number} = (\n        select max({number}) {receipts})"
        found = f"select 1 {receipts}\n        and {is_loaded} and {is_latest}"
        cause = f"{input.id.local} has not been loaded since it was built, and {ledger.id.local} reads it."
        fault = sql.literal(f"{cause} Load that table first.")
        arms.append(f"\n    when not exists ({found})\n    then {fault}")
    comment = Comment("A table that waits for its first load would give it false versions or verdicts.")
    return [comment, *check(ErrorNumber.OUT_OF_STEP, f"case{''.join(arms)}\nend")] if arms else []


def consequence(reader: ObjectId, items: Sequence[str] = ()) -> str:
    """The rest of the sentence that `UPSET` starts, for an append-only reader."""
    move = shlex.join(["weaver", "bookmark", "set", str(reader), "--to", "TIME"])
    return (
        f" since {reader.local} last read it, and an append-only table could take the same rows twice. "
        f"To empty it and fill it anew, run: {reload_command(reader, items)}. "
        f"To keep its rows, and skip those stamped up to some time, use: {move}"
    )
