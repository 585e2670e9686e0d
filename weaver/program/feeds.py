"""A feed: the old and new values, in the columns that `auto` tables follow, of each row that a load changed.

Its rows commit with the load, under its fence number. The receipt counts them, so a follower can tell whether
it has them all. A load that writes none of its changes there says so in its receipt, by `UNFED`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from weaver.program import variables as v
from weaver.program.steps import Assign, Comment, Run, Step, Variable, when
from weaver.program.target import Target
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import FEED
from weaver.sql.types import BIGINT, DATETIME, INT, Column, Relation

FEED_FENCE, FEED_STAMP = FEED.marker, Column("_feed_datetime", DATETIME)
# A change is large from this many rows and this share of the table. A full load is then as quick.
MANY_ROWS, LARGE_PERCENTAGE = 1000, 25
_IS_FED = Variable("is_fed", INT)


def is_large(rows: str, stored: Variable) -> str:
    return f"{rows} > {MANY_ROWS} and 100.0 * ({rows}) > {LARGE_PERCENTAGE} * {stored}"


def feed_table(target: Target) -> Relation | None:
    columns = [each._replace(nullable=True) for each in target.fed]
    return Relation(FEED.of(target.name), (*columns, FEED_STAMP, FEED_FENCE)) if columns else None


class Rows(NamedTuple):
    """Some rows for a feed."""

    columns: Sequence[Column]  # that hold the fed columns' values
    source: str  # the part of a query after FROM, in which they are those of `s`


class Feed:
    """The steps that write one table's feed."""

    def __init__(
        self,
        target: Target,
        sql: Vocabulary,
        fence: Variable = v.FENCE,
        is_fed: Variable = _IS_FED,
        prefix: str = "",
    ) -> None:
        """A history's feed has variables of its own."""
        self._target, self._sql, self._fence, self._is_fed, self._prefix = target, sql, fence, is_fed, prefix
        self._counts: list[Variable] = []

    @property
    def is_staged(self) -> bool:
        """Whether a row's new values are all known before it is written."""
        return {*self._target.fed} <= {*self._target.columns}

    def around(self, write: Sequence[Step], before: Sequence[Rows], after: Sequence[Rows]) -> list[Step]:
        changes = f"{v.ROWS_INSERTED} + {v.ROWS_UPDATED} + {v.ROWS_DELETED}"
        is_fed = f"""case
    when {changes} = 0 or {v.LOADED} = 0 or {v.STAMP} in ({v.FILLED}, {v.RECOVERED}) then 0
    when {is_large(changes, v.STORED)} then 0
    else 1
end"""
        return [
            Comment("Tell the tables that follow it which rows change, unless they had better load whole."),
            Assign([_IS_FED], [is_fed]),
            *self.inserts(write, before, after),
        ]

    def inserts(self, write: Sequence[Step], before: Sequence[Rows], after: Sequence[Rows]) -> list[Step]:
        return [*self._insert(before, "fed_before"), *write, *self._insert(after, "fed_after")]

    def total(self, so_far: Variable) -> str:
        return " + ".join(f"coalesce({each}, 0)" for each in (so_far, *self._counts))

    def _insert(self, sources: Sequence[Rows], name: str) -> list[Step]:
        sql, table, count = self._sql, feed_table(self._target), Variable(self._prefix + name, BIGINT)
        if not (table and sources):
            return []
        self._counts.append(count)
        selects = (
            f"select {sql.listed(each.columns, 's')}, {v.STAMP}, {self._fence}\nfrom {each.source}"
            for each in sources
        )
        insert = f"insert into {sql.table(table.name)} ({sql.listed(table.columns)})\n"
        return [when(self._is_fed, then=[Run(insert + "\nunion all\n".join(selects), count)])]

    def noted(self) -> dict[Variable, str]:
        """What the receipt is to say of this load's changes."""
        rows = f"{v.ROWS_INSERTED} + {v.ROWS_UPDATED} + {v.ROWS_DELETED} + coalesce({v.CLEARED}, 0)"
        changed = f"({rows} > 0\n    or {v.STAMP} in ({v.FILLED}, {v.RECOVERED}))"
        if self._target.table.may_write_itself:
            return dict.fromkeys([v.CHANGED, v.UNFED], str(v.FENCE))
        unfed = f"{_IS_FED} = 0 and {changed}" if self._counts else changed
        values = {
            name: f"case when {test} then {v.FENCE} else {name} end"
            for name, test in ((v.CHANGED, changed), (v.UNFED, unfed))
        }
        return values | ({v.FED: self.total(v.FED)} if self._counts else {})
