"""Which state of each managed input a table has read, and whether the input still has that past.

A bookmark only works while an input's rows keep their stamps. Each load therefore records, for each input,
the stamp of the input's last write. The next load holds that against the input's own receipts.
"""

from collections.abc import Sequence

from weaver.basics.identity import ObjectId, load_command
from weaver.basics.inputs import Input
from weaver.program import variables as v
from weaver.program.ledger import NAMES, Ledger
from weaver.program.steps import Assign, Comment, Run, Step, Variable
from weaver.program.vocabulary import Vocabulary
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, DATETIME, START_OF_TIME, Column, SqlType, TableName

_FENCE, _INPUT = Column("Fence number", BIGINT), Column("Input", SqlType("nvarchar", 400))
_READ = Column("Input written datetime", DATETIME)
INPUT = (
    *NAMES,
    _FENCE,
    Column("Workflow ID", v.WORKFLOW.type),
    Column("Started datetime", DATETIME),
    _INPUT,
    _READ,
)

UPSET = Variable("upset", v.FAULT.type)  # what has become of an input, as the start of a sentence
UNLOADED = Variable("unloaded", v.FAULT.type)  # an input whose rows are those of an earlier definition


class Inputs:
    """In the SQL, `r` is the input's latest receipt, and `i` is the reader's latest record of that input."""

    def __init__(self, sql: Vocabulary, ledger: Ledger, inputs: Sequence[Input]) -> None:
        self._sql, self._ledger = sql, ledger
        self._table = sql.table(TableName(ledger.database, "_", "Input"))
        self._inputs = {Variable(f"input_{number}", DATETIME): each for number, each in enumerate(inputs, 1)}
        self.stamps = list(self._inputs)

    def read(self) -> list[Step]:
        """After the reader's own receipt is read. Sets `stamps`, `UPSET` and `UNLOADED`."""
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
        spell = sql.table if input.database == ledger.database else sql.foreign
        receipts, number = spell(TableName(input.database, "_", "Receipt")), sql.column(_FENCE)
        named = f"{sql.column(_INPUT)} = {sql.literal(str(input.id))}"
        rest = f"""\
from {receipts} as r
left join {self._table} as i on {ledger.about(alias="i")}
    and i.{named} and i.{number} = (
        select max({number}) from {self._table} where {ledger.about()})
where {ledger.about(input.id, "r")} and r.{number} = (
    select max({number}) from {receipts} where {ledger.about(input.id)})"""
        written, filled, is_reset, stored = (
            ledger.field(each, "r") for each in (v.WRITTEN, v.FILLED, v.IS_RESET, v.STORED)
        )
        arms = "".join(
            f"\n    when {test}\n    then {sql.literal(f'{input.id.local} {happened}')}"
            for test, happened in self._upsets(input, receipts)
        )
        is_unloaded = f"{is_reset} = 1 and coalesce({stored}, 1) > 0"
        # While an input is empty and waits to be filled, its reader keeps the record of the last filling.
        is_emptied = f"{filled} is null and {stored} is null"
        values = {
            stamp: f"case when not ({is_emptied}) then {written}"
            f"\n    when {v.LOADED} = 1 then {sql.column(_READ, 'i')} end",
            UPSET: f"case\n    when {v.LOADED} = 0 then null{arms}\n    else {UPSET} end",
            UNLOADED: f"case when {is_unloaded} then {sql.literal(input.id.local)} else {UNLOADED} end",
        }
        return Assign(list(values), list(values.values()), rest)

    def _upsets(self, input: Input, receipts: str) -> list[tuple[str, str]]:
        sql, ledger, recorded = self._sql, self._ledger, self._sql.column(_READ, "i")
        # A table that was adopted, or that has a new input, has no record. Its bookmark stands in for one.
        read = f"case when {sql.column(_FENCE, 'i')} is null then {v.BOOKMARK} else {recorded} end"
        upsets = []
        if input.database != ledger.database:  # a restore of their one target takes both tables back
            written = ledger.field(v.WRITTEN, "p")
            has = f"exists (select 1 from {receipts} as p\n        where {ledger.about(input.id, 'p')} and "
            has_earlier = f"{has}coalesce({written}, {sql.literal(START_OF_TIME)}) < {recorded})"
            is_lost = f"{has_earlier}\n    and not {has}{written} = {recorded})"
            upsets.append(
                (
                    f"{ledger.field(v.FILLED, 'r')} is not null and {is_lost}",
                    "was restored to an earlier state",
                )
            )
        if input.minds_refill:
            upsets.append((f"{ledger.field(v.FILLED, 'r')} > {read}", "was emptied and filled again"))
        if input.minds_updates:
            upsets.append(
                (f"{ledger.field(v.REWRITTEN, 'r')} > {read}", "had its rows updated after a Build")
            )
        return upsets

    def record(self) -> list[Step]:
        """In the transaction that moves the reader's fence."""
        sql = self._sql
        own = [*map(sql.literal, self._ledger.id), *map(str, (v.FENCE, v.WORKFLOW, v.STARTED))]
        rows = [
            f"({wrapped([*own, sql.literal(str(input.id)), str(stamp)])})"
            for stamp, input in self._inputs.items()
        ]
        insert = f"insert into {self._table} ({sql.listed(INPUT)})\nvalues " + ",\n    ".join(rows)
        return [Comment("Record the state in which it read each input."), Run(insert)] if rows else []


def consequence(reader: ObjectId) -> str:
    """The rest of the sentence that `UPSET` starts, for an append-only reader."""
    return (
        f" since {reader.local} last read it. That table is append-only, and could take the same rows twice. "
        f"To fill it anew, run: {load_command(reader, '--reload', '--descendants')}. "
        "To keep its rows, say where it is to go on with weaver bookmark set."
    )
