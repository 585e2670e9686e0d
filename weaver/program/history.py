"""Keeping every version of a table's rows, in the transaction that writes the table.

After the write, each changed key's row is held against its latest version. Whenever the history may have
fallen behind, every key is. The history has receipts of its own, so readers follow it like any table.
"""

from collections.abc import Sequence
from textwrap import indent

from weaver.basics.files import SOURCE_FILE
from weaver.basics.states import Result
from weaver.program import variables as v
from weaver.program.feeds import Feed, Rows, is_large
from weaver.program.ledger import GENERATION, LAST_KEY, NAMES, OWNER_FENCE, Ledger
from weaver.program.steps import Assign, Comment, Copy, Run, Step, Variable, when
from weaver.program.target import ACTION, ROW_DELETED, ROW_INSERTED, ROW_UPDATED, Target
from weaver.program.version_keys import LAST_NUMBER, VersionKeys, revise
from weaver.program.vocabulary import Vocabulary, acts
from weaver.project import history as names
from weaver.project.model import HistoryTable
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, DATETIME, END_OF_TIME, INT, START_OF_TIME, TICK, Column

_AT = Column("_weaver_at", DATETIME)  # when the new version starts, and the open one ends
# From the history's latest receipt
_FENCE, _OWNER_FENCE, _GENERATION, _STORED, _UNFED, _FED = (
    Variable(f"history_{name}", BIGINT)
    for name in ("fence", "table_fence", "generation", "stored", "unfed", "fed")
)
_FILLED = Variable("history_filled", DATETIME)
_WAS_CHANGED = Variable("was_changed", BIGINT)  # the table's `CHANGED`, before this load
_EVERY_KEY, _HAS_WORK, _IS_FED = (
    Variable(name, INT) for name in ("every_key", "has_versions", "is_history_fed")
)
_OPENED, _CLOSED, _AMENDED = (
    Variable(f"versions_{name}", BIGINT) for name in ("opened", "closed", "amended")
)


class History:
    """In the SQL, `s` is a row as it is now, `h` its latest version, and `t` any version."""

    def __init__(self, target: Target, sql: Vocabulary) -> None:
        assert target.history
        assert isinstance(target.history.table, HistoryTable)
        self._target, self._history, self._sql = target, target.history, sql
        self._ledger = Ledger(sql, target.history.table.id, target.name.database)
        self._table, self._work = sql.table(target.history.name), sql.work("versions")
        self._added = {
            name: generation for name, generation in target.history.table.added.items() if generation
        }
        self._values = [*target.identity, *target.values]
        self._keys = VersionKeys(target, sql)

    def before_write(self) -> list[Step]:
        return [Copy(_WAS_CHANGED, v.CHANGED), *self._keys.before_write()]

    def write(self) -> list[Step]:
        sql = self._sql
        tests = {_OPENED: "in ('open', 'next')", _CLOSED: "in ('next', 'end')", _AMENDED: "= 'amend'"}
        tallies = [f"count(case when {ACTION.name} {test} then 1 end)" for test in tests.values()]
        columns = [ACTION, *self._target.key, *self._values, names.VERSION, _AT, *self._keys.former.values()]
        every, changed = (
            sql.stage("versions", columns, self._compare(every_key=each)) for each in (True, False)
        )
        rows = f"{v.ROWS_INSERTED} + {v.ROWS_UPDATED} + {v.ROWS_DELETED}"
        work = [
            Comment("Hold the rows against their latest versions."),
            when(_EVERY_KEY, then=[*self._recount(), *self._keys.rehash(), *every], otherwise=changed),
            Assign(list(tests), tallies, f"from {self._work}"),
            *self._with_feed(self._apply()),
            self._receipt(),
        ]
        return [
            Comment("The history. If it may have missed a change to the table, every key is compared."),
            self._read_receipt(),
            Assign([_EVERY_KEY], [self._is_behind()]),
            Assign([_HAS_WORK], [f"case when {_EVERY_KEY} = 1 or {rows} > 0 then 1 else 0 end"]),
            when(_HAS_WORK, then=work),
        ]

    def _read_receipt(self) -> Step:
        sql, ledger = self._sql, self._ledger
        fence, own = ledger.field(v.FENCE), f"from {ledger.receipts} where {ledger.about()}"
        values = {
            _FENCE: fence,
            _STORED: ledger.field(v.STORED),
            _FILLED: ledger.field(v.FILLED),
            _UNFED: ledger.carried(v.UNFED),
            _FED: ledger.field(v.FED),
            _OWNER_FENCE: sql.column(OWNER_FENCE),
            _GENERATION: sql.column(GENERATION),
            LAST_NUMBER: sql.column(LAST_KEY),
        }
        return Assign(
            list(values), list(values.values()), f"{own}\nand {fence} = (select max({fence}) {own})"
        )

    def _is_behind(self) -> str:
        if self._target.table.may_write_itself:
            return "1"
        tests = [
            f"coalesce({_OWNER_FENCE}, -1) < {_WAS_CHANGED}",
            f"{v.LOADED} = 0 or {v.WHOLE} <> 0",
            f"{v.STAMP} in ({v.FILLED}, {v.RECOVERED})",
            *([self._is_unfilled(max(self._added.values()))] if self._added else []),
            f"not exists (select 1 from {self._table})",
        ]
        either = "\n    or ".join(tests)
        return f"case when {either}\n    then 1 else 0 end"

    def _is_unfilled(self, generation: int) -> str:
        """Whether the columns that a Build added have yet to have a clean load."""
        return f"coalesce({_GENERATION}, 0) < {generation}"

    def _recount(self) -> list[Step]:
        sql = self._sql
        values = {
            _STORED: sql.count_rows,
            _FILLED: f"case when count(*) = 0 then {v.STAMP} else {_FILLED} end",
        }
        values |= self._keys.recounted()
        return [Assign(list(values), list(values.values()), f"from {self._table}")]

    # What to do for each key: open a version, close one and open the next, end one, or amend one in place.

    def _compare(self, *, every_key: bool) -> str:
        sql, target, key = self._sql, self._target, self._target.key
        if every_key:
            rows, is_gone, only = (
                f"{sql.table(target.name)} as s\nfull",
                f"{sql.column(key[0], 's')} is null",
                "",
            )
        else:
            rows, is_gone = f"{self._changes()} as s\nleft", acts("delete")
            is_changed = f"select 1 from {sql.work('changes')} as c where {sql.same(key, 'c', 't')}"
            only = f"\n            and exists ({is_changed})"
        version, ended_by = sql.column(names.VERSION), sql.column(names.ENDED_BY)
        read = [*key, *self._values, *names.VERSION_COLUMNS]
        is_open = f"{sql.column(names.IS_CURRENT, 'h')} = {sql.literal(True)}"
        values = [
            f"{self._action(is_gone, is_open)} as {ACTION.name}",
            *(f"coalesce({sql.column(c, 's')}, {sql.column(c, 'h')}) as {sql.column(c)}" for c in key),
            *(sql.column(each, "s") for each in self._values),
            f"coalesce(h.{version}, 0) as {version}",
            f"{self._moment(is_gone, is_open)} as {_AT.name}",
            *(f"{sql.column(each, 'h')} as {was.name}" for each, was in self._keys.former.items()),
        ]
        selection = indent(",\n".join(values), "    ").lstrip()
        compared = f"""\
select {selection}
from {rows} join (
    select * from (
        select {sql.listed(read, "t")},
            row_number() over (partition by {sql.grouped(key)} order by {version} desc) as _weaver_place
        from {self._table} as t
        where ({ended_by} is null or {ended_by} = 'deleted'){only}
    ) as ranked
    where _weaver_place = 1
) as h on {sql.same(key, "s", "h")}"""
        return f"select * from (\n{indent(compared, '    ')}\n) as compared\nwhere {ACTION.name} is not null"

    def _changes(self) -> str:
        """Only the table knows the identity of a new row."""
        sql, target, changes = self._sql, self._target, self._sql.work("changes")
        if not target.identity:
            return changes
        selection = f"{sql.listed([ACTION, *target.columns], 'c')}, {sql.listed(target.identity, 't')}"
        joined = f"left join {sql.table(target.name)} as t on {sql.same(target.key, 'c', 't')}"
        return f"(\n    select {selection}\n    from {changes} as c\n    {joined}\n)"

    def _action(self, is_gone: str, is_open: str) -> str:
        sql, target, chosen = self._sql, self._target, self._target.table.header.history_columns
        incidental = [*target.hashed, *target.named([SOURCE_FILE] if target.table.listed else [])]
        versioned = target.named(chosen) if chosen else [c for c in target.compared if c not in incidental]
        # Keys that match can still be spelled differently.
        others = [
            c for c in (*self._values, *(k for k in target.key if k.type.is_text)) if c not in versioned
        ]
        added = [each for each in versioned if each.name in self._added]
        differs = [sql.differ([each for each in versioned if each not in added], "s", "h")]
        for column in added:
            is_filled_in = (
                f"{sql.column(column, 'h')} is null and {self._is_unfilled(self._added[column.name])}"
            )
            differs.append(f"(({sql.differ([column], 's', 'h')})\n    and not ({is_filled_in}))")
        successor = "'next'"
        if time := self._time():
            successor = (
                f"case when {time} <= {sql.column(names.VALID_FROM, 'h')} then 'amend' else 'next' end"
            )
        arms = [
            (is_gone, f"case when {is_open} then 'end' end"),
            (f"{sql.column(names.VERSION, 'h')} is null or not ({is_open})", "'open'"),
            ("\n    or ".join(differs), successor),
            *([(sql.differ([*others, *added], "s", "h"), "'amend'")] if others or added else []),
        ]
        return _case(arms)

    def _time(self) -> str:
        found = self._target.named(filter(None, [self._target.table.header.history_time]))
        return self._sql.in_utc(self._sql.column(found[0], "s"), found[0].type) if found else ""

    def _moment(self, is_gone: str, is_open: str) -> str:
        """Always after the key's last one, whatever the clock or the row says."""
        sql, (start, end) = (
            self._sql,
            (self._sql.column(each, "h") for each in (names.VALID_FROM, names.VALID_TO)),
        )
        last = f"case when {is_open} then {start} else {end} end"
        arms = [(f"{sql.column(names.VERSION, 'h')} is null", sql.literal(START_OF_TIME))]
        if time := self._time():
            arms.append(
                (f"not ({is_gone}) and {time} > {last}\n    and {time} < {sql.literal(names.OPEN_END)}", time)
            )
        return _case([*arms, (f"{v.STAMP} > {last}", str(v.STAMP))], otherwise=sql.earlier(last, -TICK))

    # The writes

    def _apply(self) -> list[Step]:
        sql, target = self._sql, self._target
        closing = {
            names.VALID_TO: sql.column(_AT, "s"),
            names.IS_CURRENT: sql.literal(False),
            names.ENDED_BY: f"case when {acts('end')} then 'deleted' else 'changed' end",
        }
        amending = {
            c: sql.column(c, "s") for c in (*self._values, *(k for k in target.key if k.type.is_text))
        }
        steps: list[Step] = [
            when(
                _CLOSED,
                then=self._update(closing, f"{self._is_latest()} and s.{ACTION.name} in ('next', 'end')"),
            ),
            when(_AMENDED, then=self._update(amending, f"{self._is_latest()} and {acts('amend')}")),
        ]
        if catching_up := self._keys.catch_up():
            steps.append(when(_EVERY_KEY, then=catching_up))
        return [*steps, when(_OPENED, then=self._insert())]

    def _is_latest(self) -> str:
        return self._sql.same([*self._target.key, names.VERSION], "s", "t")

    def _update(self, values: dict[Column, str], match: str) -> list[Step]:
        return revise(self._history, self._sql, values, self._work, match)

    def _insert(self) -> list[Step]:
        sql, version = self._sql, f"{self._sql.column(names.VERSION, 's')} + 1"
        values = {
            **{each: sql.column(each, "s") for each in (*self._target.key, *self._values)},
            names.VERSION: version,
            names.VALID_FROM: sql.column(_AT, "s"),
            names.VALID_TO: sql.literal(names.OPEN_END),
            names.IS_CURRENT: sql.literal(True),
            **self._keys.next(version),
            **dict.fromkeys([ROW_INSERTED, ROW_UPDATED], str(v.STAMP)),
            ROW_DELETED: sql.literal(END_OF_TIME),
        }
        insert = f"insert into {self._table} ({sql.listed(values)})\nselect {wrapped(values.values())}"
        rows = f"from {self._work} as s\nwhere s.{ACTION.name} in ('open', 'next')"
        return [Run(f"{insert}\n{rows}"), *self._keys.count(_OPENED)]

    def _with_feed(self, write: Sequence[Step]) -> list[Step]:
        sql, fed, fence = self._sql, self._history.fed, f"coalesce({_FENCE}, 0) + 1"
        if not fed:
            return [Assign([_FENCE, _UNFED], [fence, "null"]), *write]
        feed, key = (
            Feed(self._history, sql, _FENCE, _IS_FED, "history_"),
            sql.same(self._target.key, "c", "s"),
        )
        joined, version = f"{self._table} as s\njoin {self._work} as c on {key}", sql.column(names.VERSION)
        old = Rows(fed, f"{joined} and c.{version} = s.{version}\nwhere c.{ACTION.name} <> 'open'")
        new = Rows(fed, f"{joined}\nwhere {sql.column(ROW_UPDATED, 's')} = {v.STAMP}")
        is_whole = f"{_EVERY_KEY} = 1 or ({is_large(f'{_OPENED} + {_CLOSED} + {_AMENDED}', _STORED)})"
        return [
            Assign([_FENCE, _IS_FED], [fence, f"case when {is_whole} then 0 else 1 end"]),
            *feed.inserts(write, [old], [new]),
            Assign(
                [_UNFED, _FED], [f"case when {_IS_FED} = 1 then {_UNFED} else {_FENCE} end", feed.total(_FED)]
            ),
        ]

    def _receipt(self) -> Step:
        sql, ledger, generation = self._sql, self._ledger, str(_GENERATION)
        if self._added:
            is_clean = f"{v.ROWS_REJECTED} = 0 and {v.IS_RESET} = 0"
            generation = f"case when {is_clean} then {max(self._added.values())} else {_GENERATION} end"
        said: dict[Variable, object] = {
            **{name: name for name in (v.WORKFLOW, v.STARTED)},
            **dict.fromkeys([v.FENCE, v.CHANGED], _FENCE),
            v.OUTCOME: sql.literal(Result.SUCCEEDED),
            v.ROWS_INSERTED: _OPENED,
            v.ROWS_UPDATED: f"{_CLOSED} + {_AMENDED}",
            v.STORED: f"{_STORED} + {_OPENED}",
            v.WRITTEN: v.STAMP,
            v.FILLED: _FILLED,
            v.UNFED: _UNFED,
            v.FED: _FED,
        }
        values = dict(zip(NAMES, map(sql.literal, ledger.id), strict=True))
        values |= {ledger.column(name): str(value) for name, value in said.items()}
        values |= {OWNER_FENCE: str(v.FENCE), GENERATION: generation, LAST_KEY: str(LAST_NUMBER)}
        return Run(
            f"insert into {ledger.receipts} ({sql.listed(values)})\nvalues ({wrapped(values.values())})"
        )


def _case(arms: Sequence[tuple[str, str]], otherwise: str = "") -> str:
    whens = "".join(f"\n    when {indent(test, '    ').lstrip()}\n    then {result}" for test, result in arms)
    return f"case{whens}" + (f"\n    else {otherwise}" if otherwise else "") + "\nend"
