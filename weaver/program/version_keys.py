"""The generated keys in a history: each version's own, and the table's, which may be renewed."""

from collections.abc import Mapping

from weaver.program import keys
from weaver.program import variables as v
from weaver.program.steps import Assign, Comment, Step, Variable, when
from weaver.program.target import ACTION, ROW_UPDATED, Target
from weaver.program.vocabulary import Vocabulary
from weaver.project.history import VERSION, VERSION_KEY
from weaver.project.model import HistoryTable
from weaver.sql.types import BIGINT, INT, Column

LAST_NUMBER = Variable("history_key", BIGINT)  # the highest Version key that was ever given
_IS_RENUMBERED = Variable("is_renumbered", INT)


class VersionKeys:
    """In the SQL, `t` is a stored version."""

    def __init__(self, target: Target, sql: Vocabulary) -> None:
        assert target.history
        assert isinstance(target.history.table, HistoryTable)
        self._target, self._history, self._sql = target, target.history, sql
        self._table, self._key = sql.table(target.history.name), [*target.key, VERSION]
        added = target.history.table.added
        self._own = target.history.named({VERSION_KEY} & {*added})
        self._was_added = bool(added.get(VERSION_KEY))
        # The column of the working table "versions" that holds the identity of a key's latest version.
        self.former = {each: Column("_weaver_was", each.type) for each in target.identity}

    def before_write(self) -> list[Step]:
        if not self._target.identity:
            return []
        is_empty = f"not exists (select 1 from {self._sql.table(self._target.name)})"
        by_no_load = f"coalesce({v.CLEARED}, 0) = 0 and coalesce({v.STORED}, 1) > 0"
        return [
            Comment("A table that was created again, or truncated, may count its identity from 1 again."),
            Assign([_IS_RENUMBERED], [f"case when {by_no_load}\n    and {is_empty} then 1 else 0 end"]),
        ]

    def rehash(self) -> list[Step]:
        """After a new pepper, past versions must still join to the tables that they refer to."""
        sql, steps = self._sql, list[Step]()
        for key in self._target.table.hashed_keys:
            [column] = self._history.named([key.name])
            name, value = sql.column(column), keys.hash_of(key, self._target, sql, self._history)
            is_stale = f"{name} <> {value}"
            if key.name == self._target.table.header.surrogate_key:  # it may have been added later
                is_stale = f"{name} is null or {is_stale}"
            steps += [
                Comment(f"Every version has today's hash in {key.name}."),
                *self._set(column, value, is_stale),
            ]
        return steps

    def catch_up(self) -> list[Step]:
        """Once every key has been compared, and before the new versions are inserted."""
        return [*self._follow_identity(), *self._fill()]

    def next(self, version: str) -> dict[Column, str]:
        """The Version key of the row `s`, if the history has one."""
        sql, key = self._sql, self._target.key
        values = [sql.column(each, "s") for each in key]
        if not self._is_counted:
            return dict.fromkeys(self._own, keys.hashed(self._key, [*values, version], sql))
        order = (
            sql.ordered(sql.comparable(value, c.type), c.type) for c, value in zip(key, values, strict=True)
        )
        number = f"row_number() over (order by {', '.join(order)}, {version})"
        return dict.fromkeys(self._own, f"coalesce({LAST_NUMBER}, 0) + {number}")

    def count(self, given: Variable) -> list[Step]:
        return [Assign([LAST_NUMBER], [f"coalesce({LAST_NUMBER}, 0) + {given}"])] if self._is_counted else []

    def recounted(self) -> dict[Variable, str]:
        """An aggregate of the history."""
        highest = f"max({self._sql.quote(VERSION_KEY)})"
        value = f"case when {highest} > coalesce({LAST_NUMBER}, 0) then {highest} else {LAST_NUMBER} end"
        return {LAST_NUMBER: value} if self._is_counted else {}

    @property
    def _is_counted(self) -> bool:
        return any(each.type.is_integer for each in self._own)

    def _follow_identity(self) -> list[Step]:
        if not self.former:
            return []
        sql, key, [(column, was)] = self._sql, self._target.key, self.former.items()
        old, new = sql.column(was, "s"), sql.column(column, "s")
        match = f"""{sql.same(key, "s", "t")} and s.{ACTION.name} in ('next', 'amend')
    and {sql.same_or_null(sql.column(column, "t"), old)}
    and ({old} is null or {old} <> {new})"""
        row = f"select 1 from {sql.table(self._target.name)} as r where {sql.same([*key, column], 'r', 's')}"
        forget = self._set(
            column, sql.null(column.type), f"{new} is not null and not exists (\n        {row})"
        )
        return [
            Comment(f"Earlier versions follow their row to its new {column.name}."),
            *revise(self._history, sql, {column: new}, sql.work("versions"), match),
            Comment("Those whose row has gone lose their number, if another key may be given it."),
            when(_IS_RENUMBERED, then=forget),
        ]

    def _fill(self) -> list[Step]:
        if not self._was_added:
            return []
        sql, [(column, value)] = self._sql, self.next(self._sql.column(VERSION, "s")).items()
        recount = [Assign([name], [each], f"from {self._table}") for name, each in self.recounted().items()]
        return [
            Comment("The versions from before there was a Version key get one."),
            *self._set(column, value, f"{sql.column(column, 's')} is null"),
            *recount,
        ]

    def _set(self, column: Column, value: str, test: str) -> list[Step]:
        """`value` and `test` are of the version `s`."""
        sql = self._sql
        selection = f"{sql.listed(self._key, 's')},\n    {value} as {sql.column(column)}"
        source = f"(\n    select {selection}\n    from {self._table} as s\n    where {test}\n)"
        return revise(
            self._history, sql, {column: sql.column(column, "s")}, source, sql.same(self._key, "s", "t")
        )


def revise(
    history: Target, sql: Vocabulary, values: Mapping[Column, str], source: str, match: str
) -> list[Step]:
    """Update and stamp each version `t` that matches a row `s`."""
    assigned = {sql.column(c): value for c, value in {**values, ROW_UPDATED: str(v.STAMP)}.items()}
    return sql.revise(sql.table(history.name), assigned, source, match)
