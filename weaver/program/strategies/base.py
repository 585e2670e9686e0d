"""What differs between the kinds of load. `program/load.py` has the steps that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from weaver.basics.states import Deletes, ErrorNumber
from weaver.program import variables as v
from weaver.program.contents import count_stored, note_changes
from weaver.program.feeds import Feed
from weaver.program.files import FileSteps
from weaver.program.ledger import Ledger
from weaver.program.ranges import range_of
from weaver.program.scopes import Part, Scope
from weaver.program.steps import Assign, Comment, Copy, Not, Run, Step, Variable, when
from weaver.program.target import REASON, Target
from weaver.program.throwing import refuse
from weaver.program.vocabulary import Vocabulary
from weaver.project.history import IS_CURRENT
from weaver.sql.types import BIGINT

EMPTY_LIMIT = 100
_KEYS_READ, _ACCEPTED = Variable("keys_read", BIGINT), Variable("accepted", BIGINT)


class Strategy(ABC):
    is_rebuildable: ClassVar[bool]  # one load brings back every row, so the table may be dropped
    can_reread: ClassVar[bool]  # reading the same rows again does no harm, so the bookmark may go back
    rejects_rows: ClassVar[bool] = True  # otherwise a null in a Not null column is an error

    def __init__(self, target: Target, sql: Vocabulary, ledger: Ledger, scope: Scope | None = None) -> None:
        """With a `scope`, `COUNTED` is set already, and `IS_SCOPED` says whether the scope was applied."""
        self.target, self.sql, self.ledger, self.scope = target, sql, ledger, scope
        self.table, self.feed = sql.table(target.name), Feed(target, sql)
        self.range = range_of(target, sql)
        self.files = FileSteps(target, sql, ledger) if target.table.replaces_files else None

    def by_part(self, within: Callable[[Part], list[Step]], otherwise: Sequence[Step] = ()) -> list[Step]:
        """The steps for whichever part of the table this load reads in full, if there is one."""
        usual = within(self.files) if self.files else list(otherwise)
        return [when(v.IS_RANGED, then=within(self.range), otherwise=usual)] if self.range else usual

    def count_part(self, part: Part) -> list[Step]:
        """For a table with no key, which deletes all of it."""
        rows = f"from {self.table}\nwhere {part.has_stored('')}"
        return [Assign([v.ROWS_DELETED], [self.sql.count_rows], rows)]

    def delete_part(self, part: Part) -> list[Step]:
        return [Run(f"delete from {self.table}\nwhere {part.has_stored('')}")]

    @abstractmethod
    def find_changes(self) -> list[Step]:
        """Count what the staged rows will change, and refuse too large a change. Nothing is written yet."""

    @abstractmethod
    def write(self) -> list[Step]:
        """Change the target, inside the load's transaction."""

    def commit(self) -> list[Step]:
        """The write, with what the receipt is to say of the rows."""
        target, sql = self.target, self.sql
        return [
            *count_stored(
                target, sql, self.ledger, reads_all=self.is_rebuildable, is_counted=bool(self.scope)
            ),
            *self.write(),
            *note_changes(target, sql, self.feed, lost=str(v.ROWS_DELETED)),
        ]

    def fitted(self) -> list[str]:
        """The staged columns, as the target will hold them."""
        sql = self.sql
        values = {sql.column(c): sql.fitted(sql.column(c), c.type) for c in self.target.columns}
        return [name if value == name else f"{value} as {name}" for name, value in values.items()]

    def staged_rows(self) -> str:
        fitted = ",\n        ".join(self.fitted())
        accepted = f"\n    where {REASON.name} is null" if self._leaves_rows_out else ""
        return f"(\n    select {fitted}\n    from {self.sql.work('staging')}{accepted}\n) as s"

    @property
    def _leaves_rows_out(self) -> bool:
        table = self.target.table
        return bool(table.checks or table.has_quarantine or table.reads_files)

    def count_staged(self) -> Step:
        """For a table with no key, which inserts every row that it accepts."""
        if not self._leaves_rows_out:
            return Copy(v.ROWS_INSERTED, v.ROWS_READ)
        return self._count_accepted(v.ROWS_INSERTED)

    def _count_accepted(self, into: Variable) -> Step:
        return Assign(
            [into], [self.sql.count_rows], f"from {self.sql.work('staging')}\nwhere {REASON.name} is null"
        )

    def insert_staged(self) -> Step:
        return when(v.ROWS_INSERTED, then=[Run(self.sql.insert(self.target, self.staged_rows()))])

    def guard_empty(self) -> list[Step]:
        sql, table = self.sql, self.target.table
        if table.header.allow_empty:
            return []
        at_risk = f"{v.ROWS_DELETED} + coalesce({v.CLEARED}, 0)"
        cause = "accepted no row" if self._leaves_rows_out else "read nothing"
        remedy = (
            "If the source really is empty, "
            "use --ignore-stability-threshold once, or declare Allow empty: true."
        )
        steps = refuse(
            ErrorNumber.EMPTY,
            f"{at_risk} >= {EMPTY_LIMIT}" + (f" and {at_risk} >= {v.COUNTED}" if self.scope else ""),
            sql.literal(f"The load {cause} and would delete "),
            at_risk,
            sql.literal(f" rows of {table.id.local}. {remedy}"),
        )
        if history := self.target.history:  # it outlives a table that a Build has created again
            is_open = f"{sql.column(IS_CURRENT)} = {sql.literal(True)}"
            ended = f"select {sql.count_rows} from {sql.table(history.name)} where {is_open}"
            steps += refuse(
                ErrorNumber.EMPTY,
                f"not exists (select 1 from {self.table})\n    and ({ended}) >= {EMPTY_LIMIT}",
                sql.literal(f"The load {cause} and would end every version of {table.id.local}. {remedy}"),
            )
        if table.deletes in (Deletes.DELETED_KEYS, Deletes.SURVIVING_KEYS):
            count: Step = Assign([_KEYS_READ], [sql.count_rows], f"from {sql.work('keys')}")
            count = when(Not(v.IS_RANGED), then=[count]) if self.range else count
            steps = [count, when(Not(_KEYS_READ), then=steps)]
        taken, counting = (
            (_ACCEPTED, [self._count_accepted(_ACCEPTED)]) if self._leaves_rows_out else (v.ROWS_READ, [])
        )
        guard = when(Not(taken), Not(v.IGNORE_THRESHOLDS), then=steps)
        return [Comment("An empty source must not empty the table."), *counting, guard]
