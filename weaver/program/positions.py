"""A table's position: where a load starts to read, and where that moves to after a clean load."""

from datetime import timedelta

from weaver.basics.states import ErrorNumber, LoadKind
from weaver.program import variables as v
from weaver.program.contents import choose_stamp
from weaver.program.inputs import UPSET, Inputs, consequence
from weaver.program.ledger import Ledger
from weaver.program.steps import Assign, Comment, Copy, Step, Variable, when
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import DatasetTable, RawTable, Stored, Table, Window
from weaver.sql.types import DATETIME, START_OF_TIME

_WENT_BACK = "Its bookmark was ahead of the database's clock, so this load read from an earlier one."
_SKIPS = (
    "Its bookmark is ahead of the database's clock, so it skips the rows that are stamped meanwhile. "
    "Put it right with weaver bookmark set."
)
_HALF_HOUR = timedelta(minutes=30)
_NEXT_WINDOW, _NEXT_BOOKMARK = Variable("next_window", DATETIME), Variable("next_bookmark", DATETIME)


class Position:
    """The usual position is the time at which the last clean load started."""

    def __init__(self, table: Table, sql: Vocabulary, ledger: Ledger) -> None:
        self.table, self.sql, self.ledger = table, sql, ledger
        self.inputs = Inputs(sql, ledger, table.inputs)

    def before_extracting(self) -> list[Step]:
        """What has to be known before rows are fetched from another server, ahead of the program."""
        return [Assign([v.BEGUN], [self.sql.now])]

    def verify(self) -> list[Step]:
        """Go back, if reading on from the bookmark could miss rows. Then choose the stamp."""
        stamp = [
            *self.inputs.find_unloaded(),
            Comment("Stamps never go back."),
            choose_stamp(self.sql, v.WRITTEN, v.NOT_BEFORE),
        ]
        if not self.table.header.incremental:
            return stamp
        sql, first = self.sql, self.sql.literal(START_OF_TIME)
        is_ahead = f"{v.SINCE} > {v.STARTED}"
        warning = f"case when {is_ahead} then {sql.literal(_WENT_BACK)} end"
        back_to = f"coalesce({self.ledger.latest(self.table.id, v.BOOKMARK, str(v.STARTED))}, {first})"
        if self.inputs.stamps:
            reread = sql.literal(f" since {self.table.id.local} last read it, so this load read all history.")
            warning = f"case when {UPSET} is not null then concat({UPSET}, {reread})\n    else {warning} end"
            back_to = f"case when {UPSET} is not null then {first} else {back_to} end"
        rewind: list[Step] = [
            Assign([v.BOOKMARK], [back_to]),
            Copy(v.SINCE, v.BOOKMARK),
            Assign([v.LOADED], [f"case when {v.SINCE} > {first} then 1 else 0 end"]),
            *self.ledger.rewind(),
        ]
        return [
            *self.inputs.read(),
            Comment("Go back if the bookmark cannot be trusted."),
            Assign([v.WARNING], [warning]),
            when(v.WARNING, then=rewind),
            *stamp,
        ]

    def open(self) -> list[Step]:
        """Give the body its cutoffs."""
        return [Comment("Open the window."), self._set_cutoffs()] if self.table.windows else []

    def open_all(self) -> list[Step]:
        """Show the body all history."""
        cutoffs = cutoff_variables(self.table)
        return [Assign(cutoffs, [self.sql.literal(START_OF_TIME)] * len(cutoffs))] if cutoffs else []

    def advance(self) -> list[Step]:
        return self._move_to(v.STARTED)

    def _move_to(self, bookmark: Variable) -> list[Step]:
        move: list[Step] = [Copy(v.BOOKMARK, bookmark)]
        if not (self.table.inputs and self.table.header.incremental):
            return move
        waits = self.sql.literal(
            f" has not been loaded since it was built, so the bookmark of {self.table.id.local} stays."
        )
        hold: list[Step] = [
            Copy(v.BOOKMARK, v.SINCE),
            Assign([v.WARNING], [f"concat({v.UNLOADED}, {waits})"]),
        ]
        return [when(v.UNLOADED, then=hold, otherwise=move)]

    def _set_cutoffs(self) -> Step:
        values = [cutoff(window, str(v.SINCE), self.sql) for window in self.table.windows]
        return Assign(cutoff_variables(self.table), values)

    def _opening(self, window: Window | None) -> str:
        """Where a window opens in UTC, which is how the receipts hold it."""
        return cutoff(Window("", window.lookback if window else timedelta(0)), str(v.SINCE), self.sql)


class AppendPosition(Position):
    """An append-only table cannot read anything twice, so its bookmark never goes back."""

    def verify(self) -> list[Step]:
        sql, id, inputs = self.sql, self.table.id, self.inputs
        stamp = choose_stamp(sql, v.WRITTEN, v.NOT_BEFORE, v.SINCE, *inputs.stamps)
        steps: list[Step] = [*inputs.read(), *inputs.find_unloaded(), Comment("Stamps never go back."), stamp]
        if inputs.stamps:
            unloaded = sql.literal(
                f" has not been loaded since it was built, and {id.local} is append-only, "
                "so it would keep the old rows. Load that table first."
            )
            fault = f"""case
    when {UPSET} is not null then concat({UPSET}, {sql.literal(consequence(id))})
    when {v.UNLOADED} is not null and {v.LOADED} = 0 then concat({v.UNLOADED}, {unloaded})
end"""
            steps += check(ErrorNumber.OUT_OF_STEP, fault)
        elif self.table.windows:
            steps.append(
                Assign([v.WARNING], [f"case when {v.SINCE} > {v.STARTED} then {sql.literal(_SKIPS)} end"])
            )
        return steps

    def advance(self) -> list[Step]:
        if self.inputs.stamps:  # their stamps may be ahead of the clock, but are all before this load's
            return [Copy(v.BOOKMARK, v.STAMP)]
        return [
            Assign([v.BOOKMARK], [f"case when {v.SINCE} > {v.STARTED} then {v.SINCE} else {v.STARTED} end"])
        ]


class RawPosition(Position):
    """A Raw table holds one window, which has to cover that of each of its Datasets."""

    table: RawTable

    def before_extracting(self) -> list[Step]:
        return [*super().before_extracting(), *self.open(), Copy(v.EXTRACT_WINDOW, _NEXT_WINDOW)]

    def open(self) -> list[Step]:
        first, window = self.sql.literal(START_OF_TIME), next(iter(self.table.windows), None)
        bookmarks = [
            f"coalesce({self.ledger.latest(id, v.BOOKMARK, self.sql.now)}, {first})"
            for id in self.table.datasets
        ]
        oldest = self.sql.extreme("min", bookmarks) if bookmarks and window else first
        return [
            Comment("Open the window at the oldest bookmark among the Datasets."),
            Assign([v.SINCE], [f"case when coalesce({v.RELOAD}, 0) <> 0 then {first} else {oldest} end"]),
            Assign([_NEXT_WINDOW], [f"coalesce({v.EXTRACT_WINDOW}, {self._opening(window)})"]),
            *([self._set_cutoffs()] if window else []),
        ]

    def advance(self) -> list[Step]:
        return [*super().advance(), Copy(v.WINDOW, _NEXT_WINDOW)]


class DatasetPosition(Position):
    """A Dataset has read its sources only up to the time at which its Raw tables were extracted."""

    table: DatasetTable

    def open(self) -> list[Step]:
        sql, table, latest = self.sql, self.table, self.ledger.latest
        steps: list[Step] = [*super().open(), Comment("Each extract must cover this Dataset's own window.")]
        starts = [str(v.STARTED)] if table.reads_source_directly else []
        for raw in table.raw_tables:
            needed = self._opening(next((each for each in table.windows if each.raw == raw), None))
            starts.append(latest(raw, v.BOOKMARK))
            has_loaded = f"{starts[-1]} > {sql.literal(START_OF_TIME)}"
            covers = f"{has_loaded}\n    and {latest(raw, v.WINDOW)} <= {needed}"
            remedy = "Load the two together."
            fault = f"{raw.local} does not hold the window that {table.id.local} needs. {remedy}"
            test = f"case when {covers}\n    then null else {sql.literal(fault)} end"
            steps += check(ErrorNumber.STALE_EXTRACT, test)
        return [*steps, Assign([_NEXT_BOOKMARK], [sql.extreme("min", starts)])]

    def advance(self) -> list[Step]:
        return self._move_to(_NEXT_BOOKMARK)


_POSITIONS = {Table: Position, RawTable: RawPosition, DatasetTable: DatasetPosition}


def position_of(table: Table, sql: Vocabulary, ledger: Ledger) -> Position:
    kind = _POSITIONS[type(table)] if table.load != LoadKind.APPEND else AppendPosition
    return kind(table, sql, ledger)


def cutoff_variables(stored: Stored) -> list[Variable]:
    return [Variable(window.variable, DATETIME) for window in stored.windows]


def cutoff(window: Window, bookmark: str, sql: Vocabulary) -> str:
    """The bookmark less the lookback, on the source's clock. 1900 stays 1900."""
    moment = sql.earlier(bookmark, window.lookback) if window.lookback else bookmark
    if window.time_zone != "UTC":
        # If the clocks go back soon after, later rows bear earlier stamps. So take the earliest time that the
        # source's clock will show from then on. A later bookmark then never gives an earlier cutoff.
        moment = sql.extreme(
            "min", [sql.in_zone(each, window.time_zone) for each in (moment, *_half_hours(moment, sql))]
        )
    first = sql.literal(START_OF_TIME)
    return f"case when {bookmark} > {first} then {moment} else {first} end"


def _half_hours(after: str, sql: Vocabulary) -> list[str]:
    """The next four. Clocks change on the hour or the half hour, and by two hours at most."""
    hour, nearest_hour = (sql.start_of_hour(each) for each in (after, sql.earlier(after, -_HALF_HOUR)))
    ahead = [(hour, 2), (hour, 4), (nearest_hour, 1), (nearest_hour, 3)]
    return [sql.earlier(start, -halves * _HALF_HOUR) for start, halves in ahead]
