"""A keyed table: the rows that were read are compared with the stored ones, and only the changes written."""

from abc import abstractmethod

from weaver.basics.states import Deletes, ErrorNumber
from weaver.program import quarantine
from weaver.program import variables as v
from weaver.program.feeds import Rows
from weaver.program.scopes import Part
from weaver.program.steps import Assign, Comment, Copy, Not, Step, Variable, when
from weaver.program.strategies.base import Strategy
from weaver.program.target import ACTION, REASON, ROW_INSERTED, ROW_SIGNATURE
from weaver.program.throwing import refuse
from weaver.program.vocabulary import acts
from weaver.sql.types import BIGINT, Column, names

_CHANGES = Variable("changes", BIGINT)
_DISTURBED = Variable("disturbed", BIGINT)  # the stored rows that are updated or deleted
_GUARDED = Variable("guarded", BIGINT)  # whether the thresholds apply to this load


class Merge(Strategy):
    """In the SQL, `s` is a staged row and `t` a stored one."""

    can_reread = True

    def find_changes(self) -> list[Step]:
        sql = self.sql
        tests = {v.ROWS_INSERTED: "= 'insert'", v.ROWS_UPDATED: "= 'update'", v.ROWS_DELETED: "= 'delete'"}
        tests[_DISTURBED] = "<> 'insert'"
        tallies = [f"count(case when {ACTION.name} {test} then 1 end)" for test in tests.values()]
        judge = [
            Assign(list(tests), tallies, f"from {sql.work('changes')}"),
            when(_DISTURBED, Not(v.IGNORE_THRESHOLDS), then=self._guard_stability()),
            *self._guard_unique(),
        ]
        return [
            Comment("Compare the accepted rows with the stored ones."),
            *self._stage_changes(),
            when(_CHANGES, then=judge),
            *self.guard_empty(),
        ]

    def write(self) -> list[Step]:
        write = [when(_CHANGES, then=self.sql.apply_changes(self.target, self.sql.work("changes")))]
        return self.feed.around(write, *self._fed_rows()) if self.target.fed else list(write)

    def _fed_rows(self) -> tuple[list[Rows], list[Rows]]:
        """Where the feed finds the changed rows' values, before the write and after it."""
        sql, fed, changes = self.sql, self.target.fed, self.sql.work("changes")
        if not (former := self._former()):  # a key never changes
            return [Rows(fed, f"{changes} as s")], []
        old = Rows([former.get(each, each) for each in fed], f"{changes} as s\nwhere not {acts('insert')}")
        if self.feed.is_staged:
            return [old, Rows(fed, f"{changes} as s\nwhere not {acts('delete')}")], []
        return [old], [
            Rows(fed, f"{self.table} as s\njoin {changes} as c on {sql.same(self.target.key, 'c', 's')}")
        ]

    def _former(self) -> dict[Column, Column]:
        """For each fed column outside the key, the column of "changes" that holds its stored value."""
        values = (each for each in self.target.fed if each not in self.target.key)
        return {each: Column(f"_weaver_was_{number}", each.type) for number, each in enumerate(values, 1)}

    def _former_values(self) -> list[str]:
        return [f"{self.sql.column(fed, 't')} as {was.name}" for fed, was in self._former().items()]

    @abstractmethod
    def _stage_changes(self) -> list[Step]:
        """Stage a row for each insert, update and delete. Unchanged rows are never rewritten."""

    def _staging(self, query: str) -> list[Step]:
        return self.sql.stage(
            "changes", [ACTION, *self._columns(), *self._former().values()], query, _CHANGES
        )

    def _staging_with_deletes(self, *tests: str) -> list[Step]:
        """A stored row that passes any test is deleted, unless its key was read, if only as a reject."""
        sql, target, upserts = self.sql, self.target, self._compare(self.table, deletes_unread=False)
        if not tests:
            return self._staging(upserts)
        values = (sql.column(c, "t") if c in target.key else sql.null(c.type) for c in self._columns())
        selection = ",\n    ".join(["'delete'", *values, *self._former_values()])
        either = tests[0] if len(tests) == 1 else "(" + "\n    or ".join(tests) + ")"
        is_deleted = f"{either}\n    and not {self._is_in('staging')}"
        return self._staging(
            f"{upserts}\nunion all\nselect {selection}\nfrom {self.table} as t\nwhere {is_deleted}"
        )

    def _staging_part(self, part: Part) -> list[Step]:
        """A row may have come from another part, so keys are matched against the whole table."""
        return self._staging_with_deletes(part.has_stored("t"))

    def _kept(self) -> list[Column]:
        """The stored values that a row needs again, where an update deletes and inserts it."""
        return [ROW_INSERTED, *self.target.identity] if self.sql.rewrites_rows else []

    def _columns(self) -> list[Column]:
        return [*self.target.columns, *([ROW_SIGNATURE] if self.sql.signs_rows else []), *self._kept()]

    def _compare(self, stored_rows: str, *, deletes_unread: bool) -> str:
        """The inserts and updates; and, if asked, a delete for each stored key that was not read."""
        sql, target = self.sql, self.target
        incoming = self.fitted()
        if sql.signs_rows:
            incoming.append(f"{sql.signature(target)} as {sql.column(ROW_SIGNATURE)}")
        is_new, is_gone = (f"{sql.column(target.key[0], side)} is null" for side in "ts")
        gone = f" when {is_gone} then 'delete'" if deletes_unread else ""
        values = [f"case when {is_new} then 'insert'{gone} else 'update' end as {ACTION.name}"]
        for column in self._columns():
            stored, staged = sql.column(column, "t"), sql.column(column, "s")
            if column in target.key:
                values.append(f"coalesce({stored}, {staged}) as {sql.column(column)}")
            else:
                values.append(stored if column in self._kept() else staged)
        values += self._former_values()
        comma = ",\n    "
        differs = " or ".join([is_new, *([is_gone] if deletes_unread else []), sql.changed(target)])
        return f"""\
select {comma.join(values)}
from (
    select {(comma + "    ").join([*incoming, REASON.name])}
    from {sql.work("staging")}
) as s
{"full" if deletes_unread else "left"} join {stored_rows} as t on {sql.same(target.key, "s", "t")}
where s.{REASON.name} is null and ({differs}{self._differs_after_reset()})"""

    def _differs_after_reset(self) -> str:
        """A reset may have added a column or changed its meaning, so the next load compares every column."""
        tests = []
        for column in (each for each in self.target.values if each not in self.target.compared):
            s, t = self.sql.column(column, "s"), self.sql.column(column, "t")
            one_is_null = f"({s} is null and {t} is not null) or ({s} is not null and {t} is null)"
            tests.append(f"{s} <> {t} or {one_is_null}")
        differs = "\n        or ".join(tests)
        is_due = f"({v.LOADED} = 0 or {v.IS_RANGED} = 1)" if self.range else f"{v.LOADED} = 0"
        return f"\n    or ({is_due} and (\n        {differs}))" if tests else ""

    def _is_in(self, work: str) -> str:
        """Whether a working table has the key of the stored row."""
        sql = self.sql
        return f"exists (select 1 from {sql.work(work)} as s where {sql.same(self.target.key, 's', 't')})"

    def _guard_stability(self) -> list[Step]:
        sql, id, header = self.sql, self.target.table.id, self.target.table.header
        guards: list[Step] = (
            [] if self.scope else [Assign([v.COUNTED], [sql.count_rows], f"from {self.table}")]
        )
        for verb, rows, limit in (
            ("delete", v.ROWS_DELETED, header.delete_threshold),
            ("update", v.ROWS_UPDATED, header.update_threshold),
        ):
            remedy = "If that is right, use --ignore-stability-threshold."
            guard = refuse(
                ErrorNumber.UNSTABLE,
                f"{v.COUNTED} >= {header.stability_rows} and 100.0 * {rows} > {limit}.0 * {v.COUNTED}",
                sql.literal(f"The load would {verb} "),
                str(rows),
                "' rows, '",
                f"cast(100.0 * {rows} / {v.COUNTED} as decimal(9, 1))",
                "'% of the '",
                str(v.COUNTED),
                sql.literal(f" in {id.local}; the limit is {limit}%. {remedy}"),
            )
            guards.append(when(rows, then=guard))
        return [
            Comment("The thresholds spare the first load after a reset."),
            Copy(_GUARDED, v.LOADED),
            when(Not(_GUARDED), then=[self.ledger.count_partial_loads(_GUARDED)]),
            when(_GUARDED, then=guards),
        ]

    def _guard_unique(self) -> list[Step]:
        """Refuse a row whose unique value is held by a stored row that this load leaves as it is."""
        sql, steps = self.sql, []
        for key in self.target.unique_keys:
            clashes = f"""\
from {sql.work("changes")} as c
join {self.table} as t on {sql.same(key, "c", "t")}
where c.{ACTION.name} <> 'delete' and not {self._is_in("changes")}"""
            cause = sql.literal(
                f"A row would take a value of the unique key ({', '.join(names(key))}) "
                f"that another row of {self.target.table.id.local} holds. "
            )
            remedy = sql.literal("Change or delete one of the two at the source.")
            steps += refuse(ErrorNumber.UNIQUE_CONFLICT, "count(*) > 0", cause, remedy, rest=clashes)
        return steps


class FullMerge(Merge):
    """The body reads every key, so a stored key that it did not read is deleted. A rejected row was read."""

    is_rebuildable = True

    def _stage_changes(self) -> list[Step]:
        whole = self._staging(self._compare(self.table, deletes_unread=True))
        if not self.scope:
            return self.by_part(self._staging_part, whole)
        within = (
            f"(\n    select * from {self.table} as stored\n    where {self.scope.has_stored('stored')}\n)"
        )
        scoped = self._staging(self._compare(within, deletes_unread=True))
        return [when(v.IS_SCOPED, then=scoped, otherwise=whole)]

    def _guard_unique(self) -> list[Step]:
        # Every stored row was read or is deleted, so only one whose new version was rejected can clash.
        steps = super()._guard_unique()
        leaves_rows = self.target.table.has_quarantine or self.range
        return [when(v.ROWS_REJECTED, then=steps)] if steps and not leaves_rows else steps


class IncrementalMerge(Merge):
    """The body reads some keys. Only its second result deletes any, or a part that it reads whole."""

    is_rebuildable = False

    def find_changes(self) -> list[Step]:
        unread = f"from {self.table} as t\nwhere not {self._is_in('staging')}"
        waiting = f" + {quarantine.CARRIED}" if self.target.table.has_quarantine else ""
        count = Assign([v.ROWS_UNREAD], [f"{self.sql.count_rows} - {v.ROWS_DELETED}{waiting}"], unread)
        return [
            *super().find_changes(),
            Comment("A load over all history reports the stored rows that it did not see."),
            when(Not(v.LOADED), Not(v.RELOAD), then=[count]),
        ]

    def _stage_changes(self) -> list[Step]:
        deletes = self.target.table.deletes
        negation = "not " if deletes == Deletes.SURVIVING_KEYS else ""
        tests = [f"{negation}{self._is_in('keys')}"] if deletes else []
        usual = self._staging_with_deletes(*tests, *([self.files.has_stored("t")] if self.files else []))
        if not self.range:
            return usual
        return [when(v.IS_RANGED, then=self._staging_part(self.range), otherwise=usual)]
