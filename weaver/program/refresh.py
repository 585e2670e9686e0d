"""How much an `auto` table loads: nothing, the rows that the changes in its inputs can affect, or all.

Its position is one receipt of each input. Whatever casts doubt on a position makes the load whole, so a load
is never wrong for lack of a record. The position is read before any row, and the feeds are read with no
upper bound. So a change that commits meanwhile is at worst computed twice.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Following, Input
from weaver.basics.states import ErrorNumber, Refresh, Result
from weaver.program import feeds, quarantine, scopes
from weaver.program import variables as v
from weaver.program.inputs import INPUT_NAME, READ_FENCE, READ_STARTED, RECORD
from weaver.program.ledger import Ledger
from weaver.program.scopes import Scope
from weaver.program.steps import Assign, Comment, Copy, Not, Run, Set, Step, Try, Variable, when
from weaver.program.target import Target
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import FEED
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, DATETIME, INT, TableName, names

NO_CHANGE = "No input has changed."
_WAITING, _WAITS = "Rows wait in its quarantine.", Variable("waits", INT)
_REASON = v.REFRESH_REASON  # set as soon as the load is known to be whole
_CHANGED_INPUTS, _FAILURE = Variable("changed_inputs", _REASON.type), Variable("failure", _REASON.type)


class Place(NamedTuple):
    """Where a table stands in one input."""

    input: Input
    read: Variable  # the fence number up to which it has read
    started: Variable  # of the receipt with that number
    latest: Variable  # the input's fence number now
    unread: Variable  # how many rows its feed has gained since


def places_of(inputs: Sequence[Input]) -> list[Place]:
    types = {"read": BIGINT, "read_started": DATETIME, "latest": BIGINT, "unread": BIGINT}
    return [
        Place(input, *(Variable(f"weaver_{name}_{number}", type) for name, type in types.items()))
        for number, input in enumerate(inputs, 1)
    ]


class Tracing(NamedTuple):
    """What Build has worked out about an `auto` table's query."""

    following: Following
    untraced: Mapping[ObjectId, str] = {}  # why a change in each makes the load whole
    views: Mapping[Input, str] = {}  # the signature of each that it reads through in another item
    scope: Scope | None = None
    affected: Sequence[Step] = ()  # they fill the scope's working table
    narrowed: Sequence[Step] = ()  # they fill "staging" with the query's rows within the scope
    always_whole: str | None = None


class Refreshing:
    """The steps that an `auto` table adds to a full load."""

    def __init__(self, target: Target, sql: Vocabulary, ledger: Ledger, tracing: Tracing) -> None:
        self._target, self._sql, self._ledger, self._tracing = target, sql, ledger, tracing
        self._places = places_of(tracing.following.inputs)
        self._records = sql.table(TableName(ledger.database, "_", "Input"))
        self._fence = ledger.field(v.FENCE)

    def decide(self) -> list[Step]:
        """Return at once if no input has changed. Otherwise, note any reason to load whole."""
        explained = [Comment(each) for each in self._tracing.following.explanation]
        if self._tracing.always_whole:
            return [*explained, Set(v.REFRESH, Refresh.WHOLE), Set(_REASON, self._tracing.always_whole)]
        unchanged: list[Step] = [
            Set(v.REFRESH, Refresh.UNCHANGED),
            Set(_REASON, NO_CHANGE),
            Set(v.OUTCOME, Result.SUCCEEDED),
            Set(v.SUCCEEDED, 1),
            Copy(v.MOVED_TO, v.BOOKMARK),
            *self._ledger.leave(),
        ]
        rejected = [Set(_REASON, "Its last load rejected rows.")]
        waiting: list[Step] = []
        if self._target.table.has_quarantine:
            waiting = [Comment("The rows in its quarantine may pass by now."), self._look_at_quarantine()]
        return [
            Comment("How far has it read each input?"),
            Set(v.REFRESH, Refresh.WHOLE),
            self._read_position(),
            *(self._check_view(*each) for each in self._tracing.views.items()),
            *(
                s
                for place, said in zip(self._places, explained, strict=False)
                for s in (said, self._look_at(place))
            ),
            *waiting,
            Comment("With nothing to do, it writes nothing."),
            when(
                Not(_REASON),
                Not(_CHANGED_INPUTS),
                *([Not(_WAITS)] if waiting and self._tracing.scope else []),
                then=[when(v.HAS_REJECTS, then=rejected, otherwise=unchanged)],
            ),
            Comment("A rival attempt that found nothing to do left no receipt to stop this one."),
            *self._check_turn(),
            *self._sql.prepare_work(),
        ]

    def _look_at_quarantine(self) -> Step:
        has_rows = quarantine.has_rows(self._target, self._sql)
        if not self._tracing.scope:
            return Assign([_REASON], [self._because((has_rows, _WAITING))])
        return Assign([_WAITS], [f"case when {has_rows} then 1 else 0 end"])

    def _check_turn(self) -> list[Step]:
        """If a later workflow has used this table or an input, the attempt's own run may be over."""
        sql, ledger, started = self._sql, self._ledger, self._ledger.field(v.STARTED)
        is_later = f"{ledger.field(v.WORKFLOW)} <> {v.WORKFLOW}"
        is_later += f"\n        and {started} > {v.CLAIMED} and {started} <= {sql.now}"
        tables = [Input(ledger.id, ledger.database), *(each.input for each in self._places)]
        tests = "\n    or ".join(
            f"exists (select 1 from {ledger.receipts_in(each.database)}"
            f"\n        where {ledger.about(each.id)} and {is_later})"
            for each in tables
        )
        fault = sql.literal(f"Another workflow has overtaken this load of {ledger.id}. Load it again.")
        return check(ErrorNumber.FENCE_MOVED, f"case when {tests}\n    then {fault} end")

    def _because(self, *arms: tuple[str, str | None]) -> str:
        """The first reason stands."""
        whens = "".join(f"\n    when {test}\n    then {self._sql.literal(reason)}" for test, reason in arms)
        return f"case\n    when {_REASON} is not null then {_REASON}{whens}\nend"

    def _read_position(self) -> Step:
        sql, ledger, values = self._sql, self._ledger, {}
        for place in self._places:
            named = f"{sql.column(INPUT_NAME)} = {sql.literal(str(place.input.id))}"
            for variable, column in ((place.read, READ_FENCE), (place.started, READ_STARTED)):
                values[variable] = f"max(case when {named}\n    then {sql.column(column)} end)"
        is_empty = f"{v.STORED} > 0 and not exists (select 1 from {sql.table(self._target.name)})"
        unrecorded = f"count({sql.column(READ_FENCE)}) < {len(self._places)}"
        header = self._target.table.header
        has_rules = header.checks or header.audits or header.history
        was_built = f"{unrecorded} and {ledger.latest(ledger.id, v.OUTCOME)} = '{Result.RESET}'"
        values[_REASON] = self._because(
            (f"{v.RELOAD} <> 0", "It was reloaded."),
            (f"{v.WHOLE} <> 0", "A whole load was asked for."),
            (f"{unrecorded} and {v.HAS_REJECTS} = 1", "Its last load rejected rows."),
            (f"{v.IS_RESET} = 1", "Its definition has changed, or that of something that it reads."),
            (f"{v.LOADED} = 0 and {v.STORED} is null", "This is its first load."),
            (f"{v.LOADED} = 0", "Its bookmark was reset."),
            (is_empty, "It has been emptied."),
            *([(was_built, "A Build has changed its checks, audits or history.")] if has_rules else []),
            (unrecorded, "It has no record of how far it has read its inputs."),
        )
        # A record says nothing of rows that were written after it, as by a load that was not `auto`.
        own = f"from {self._records} where {ledger.about()}"
        last = f"(\n    select max({self._fence}) {own})"
        # Nor does it cover the rows that a later, whole load rejected.
        rejected = f"select 1 from {ledger.receipts} as r where {ledger.about(alias='r')}"
        rejected += (
            f"\n    and {ledger.field(v.OUTCOME, 'r')} = '{Result.REJECTED}' and r.{self._fence} > {last}"
        )
        rest = (
            f"{own}\nand {self._fence} >= {v.CHANGED} and {self._fence} = {last}\nand not exists ({rejected})"
        )
        return Assign(list(values), list(values.values()), rest)

    def _check_view(self, view: Input, signature: str) -> Step:
        sql, installed = self._sql, self._ledger.table_in(TableName(view.database, "_", "Installed"))
        reason = f"{view.id} has been built since this table was. Run weaver build."
        where = f"where {self._ledger.about(view.id)} and {sql.quote('Signature')} = {sql.literal(signature)}"
        return Assign([_REASON], [self._because(("count(*) = 0", reason))], f"from {installed}\n{where}")

    def _look_at(self, place: Place) -> Step:
        """One statement, so that all it finds is of one moment."""
        sql, ledger, fence, id = self._sql, self._ledger, self._fence, place.input.id
        name = id.local if id.item == self._target.table.id.item else str(id)
        is_same = f"max({ledger.carried(v.CHANGED)}) <= {place.read}"
        is_read = f"{fence} = {place.read} and {ledger.field(v.STARTED)} = {place.started}"
        listed = f"coalesce({_CHANGED_INPUTS}, ''), case when {_CHANGED_INPUTS} is not null then ', ' end"
        values = {
            place.latest: f"max({fence})",
            _CHANGED_INPUTS: f"case when {is_same} then {_CHANGED_INPUTS}\n"
            f"    else concat({listed}, {sql.literal(name)}) end",
        }
        if cause := self._tracing.untraced.get(id):
            last = "1 = 1", f"{name} changed, and {cause}."
        else:
            last = (
                f"max({ledger.carried(v.UNFED)}) > {place.read}",
                f"{name} was reloaded or reset, or much of it changed.",
            )
            now, then = (
                f"max(case when {fence} {sign} {place.read} then {ledger.carried(v.FED)} end)"
                for sign in (">=", "=")
            )
            values[place.unread] = f"{now}\n    - {then}"
        values[_REASON] = self._because(
            (
                f"count(case when {is_read} then 1 end) = 0",
                f"{name} no longer has the load that this table last read.",
            ),
            (is_same, None),
            last,
        )
        rest = f"from {ledger.receipts_in(place.input.database)}\nwhere {ledger.about(id)}"
        return Assign(list(values), list(values.values()), rest)

    def read(self, body: Sequence[Step], hashing: Sequence[Step]) -> list[Step]:
        """Fill "staging": within the scope if possible, and otherwise by the `body`."""
        sql, tracing = self._sql, self._tracing
        whole = [Comment("The body."), *body, *hashing]
        if not tracing.scope:
            return whole
        is_altered = f"{sql.count_rows} <> {v.STORED}", "Rows have been added to it or removed by hand."
        narrowed = [
            Comment("The body, within the scope."),
            *tracing.narrowed,
            *hashing,
            *self._check_unique(),
        ]
        tried = [
            Comment("The scope: the keys that the unread changes can affect."),
            *tracing.affected,
            *quarantine.widen_scope(self._target, sql, tracing.scope),
            self._check_scope(),
            when(Not(_REASON), then=narrowed),
        ]
        failed = f"concat('Computing only the changes met an error: ', {_FAILURE})"
        scoped: list[Step] = [
            Comment(
                "An error here may come from a row that the body leaves out. A real one comes again below."
            ),
            Try(tried, _FAILURE),
            when(_FAILURE, then=[Assign([_REASON], [failed])]),
            when(_REASON, then=[sql.unstage("staging")]),
        ]
        changed = f"concat({_CHANGED_INPUTS}, ' changed.')"
        if self._target.table.has_quarantine:
            changed = (
                f"case when {_CHANGED_INPUTS} is null then {sql.literal(_WAITING)}\n    else {changed} end"
            )
        chosen: list[Step] = [
            Set(v.IS_SCOPED, 1),
            Set(v.REFRESH, Refresh.CHANGES),
            Assign([_REASON], [changed]),
        ]
        count = Assign(
            [v.COUNTED, _REASON],
            [sql.count_rows, self._because(is_altered)],
            f"from {sql.table(self._target.name)}",
        )
        return [
            Comment("The rows outside the scope must be as its last load left them."),
            count,
            when(Not(_REASON), then=scoped),
            when(_REASON, then=whole, otherwise=chosen),
        ]

    def _check_scope(self) -> Step:
        """The feeds are counted after they were read, in case they were pruned meanwhile."""
        sql, fence, arms = self._sql, self._sql.column(feeds.FEED_FENCE), []
        for place in (each for each in self._places if each.input.id not in self._tracing.untraced):
            id = place.input.id
            feed = self._ledger.table_in(FEED.of(TableName(place.input.database, id.schema, id.name)))
            unread = f"{fence} > {place.read} and {fence} <= {place.latest}"
            kept = f"select {sql.count_rows} from {feed}\n        where {unread}"
            arms.append(
                (
                    f"{place.unread} <> (\n        {kept})",
                    f"The feed of {id.local} no longer goes back far enough.",
                )
            )
        arms.append((feeds.is_large(sql.count_rows, v.COUNTED), "The changes affect a large part of it."))
        return Assign([_REASON], [self._because(*arms)], f"from {sql.work(scopes.WORK)}")

    def _check_unique(self) -> list[Step]:
        """Which of two rows keeps a unique value can only be judged with both at hand."""
        sql, scope, steps = self._sql, self._tracing.scope, list[Step]()
        for key in self._target.unique_keys if scope else ():
            assert scope
            rest = f"""\
from {sql.work("staging")} as s
join {sql.table(self._target.name)} as t on {sql.same(key, "s", "t")}
where not {scope.has_stored("t")}"""
            reason = f"A changed row has another's value of the unique key ({', '.join(names(key))})."
            steps.append(Assign([_REASON], [self._because(("count(*) > 0", reason))], rest))
        return steps

    def record(self) -> list[Step]:
        """In the load's transaction. With rejects the position stays, so that those rows are read again."""
        sql, ledger = self._sql, self._ledger
        if not self._places:
            return []
        own = [*map(sql.literal, ledger.id), *map(str, (v.FENCE, v.WORKFLOW, v.STARTED))]
        selects = [
            f"select {wrapped([*own, sql.literal(str(input.id)), self._fence, ledger.field(v.STARTED)])}"
            f"\nfrom {ledger.receipts_in(input.database)}"
            f"\nwhere {ledger.about(input.id)} and {self._fence} = {latest}"
            for input, _, _, latest, _ in self._places
        ]
        columns = sql.listed([*RECORD, READ_FENCE, READ_STARTED])
        insert = Run(f"insert into {self._records} ({columns})\n" + "\nunion all\n".join(selects))
        stay: list[Step] = [Set(place.latest, None) for place in self._places]
        if self._tracing.scope:
            stay = [when(v.IS_SCOPED, then=[Copy(p.latest, p.read) for p in self._places], otherwise=stay)]
        return [Comment("Record how far it has read each input."), when(v.ROWS_REJECTED, then=stay), insert]
