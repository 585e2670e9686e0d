"""A table's position: where a load starts to read, and where that moves to after a clean load."""

from datetime import timedelta

from weaver.basics.states import ErrorNumber
from weaver.program import variables as v
from weaver.program.ledger import Ledger
from weaver.program.steps import Assign, Comment, Copy, Step, Variable
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import DatasetTable, RawTable, Stored, Table, Window
from weaver.sql.types import DATETIME, START_OF_TIME

_HALF_HOUR = timedelta(minutes=30)
_NEXT_WINDOW, _NEXT_BOOKMARK = Variable("next_window", DATETIME), Variable("next_bookmark", DATETIME)


class Position:
    """The usual position is the time at which the last clean load started."""

    def __init__(self, table: Table, sql: Vocabulary, ledger: Ledger) -> None:
        self.table, self.sql, self.ledger = table, sql, ledger

    def before_extracting(self) -> list[Step]:
        """What has to be known before rows are fetched from another server, ahead of the program."""
        return [Assign([v.BEGUN], [self.sql.now])]

    def open(self) -> list[Step]:
        """Give the body its cutoffs."""
        return [Comment("Open the window."), self._set_cutoffs()] if self.table.windows else []

    def advance(self) -> list[Step]:
        return [Copy(v.BOOKMARK, v.STARTED)]

    def _set_cutoffs(self) -> Step:
        values = [cutoff(window, str(v.SINCE), self.sql) for window in self.table.windows]
        return Assign(cutoff_variables(self.table), values)

    def _opening(self, window: Window | None) -> str:
        """Where a window opens in UTC, which is how the receipts hold it."""
        return cutoff(Window("", window.lookback if window else timedelta(0)), str(v.SINCE), self.sql)


class RawPosition(Position):
    """A Raw table holds one window, which has to cover that of each of its Datasets."""

    table: RawTable

    def before_extracting(self) -> list[Step]:
        return [*super().before_extracting(), *self.open(), Copy(v.EXTRACT_WINDOW, _NEXT_WINDOW)]

    def open(self) -> list[Step]:
        first, window = self.sql.literal(START_OF_TIME), next(iter(self.table.windows), None)
        bookmarks = [f"coalesce({self.ledger.latest(id, v.BOOKMARK)}, {first})" for id in self.table.datasets]
        oldest = _least(bookmarks) if bookmarks and window else first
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
        return [*steps, Assign([_NEXT_BOOKMARK], [_least(starts)])]

    def advance(self) -> list[Step]:
        return [Copy(v.BOOKMARK, _NEXT_BOOKMARK)]


_POSITIONS = {Table: Position, RawTable: RawPosition, DatasetTable: DatasetPosition}


def position_of(table: Table, sql: Vocabulary, ledger: Ledger) -> Position:
    return _POSITIONS[type(table)](table, sql, ledger)


def cutoff_variables(stored: Stored) -> list[Variable]:
    return [Variable(window.variable, DATETIME) for window in stored.windows]


def cutoff(window: Window, bookmark: str, sql: Vocabulary) -> str:
    """The bookmark less the lookback, on the source's clock. 1900 stays 1900."""
    moment = sql.earlier(bookmark, window.lookback) if window.lookback else bookmark
    if window.time_zone != "UTC":
        # If the clocks go back soon after, later rows bear earlier stamps. So take the earliest time that the
        # source's clock will show from then on. A later bookmark then never gives an earlier cutoff.
        moment = _least([sql.in_zone(each, window.time_zone) for each in (moment, *_half_hours(moment, sql))])
    first = sql.literal(START_OF_TIME)
    return f"case when {bookmark} > {first} then {moment} else {first} end"


def _half_hours(after: str, sql: Vocabulary) -> list[str]:
    """The next four. Clocks change on the hour or the half hour, and by two hours at most."""
    hour, nearest_hour = (sql.start_of_hour(each) for each in (after, sql.earlier(after, -_HALF_HOUR)))
    ahead = [(hour, 2), (hour, 4), (nearest_hour, 1), (nearest_hour, 3)]
    return [sql.earlier(start, -halves * _HALF_HOUR) for start, halves in ahead]


def _least(moments: list[str]) -> str:
    if len(moments) == 1:
        return moments[0]
    rows = "\n    union all ".join(f"select {moment} as moment" for moment in moments)
    return f"(select min(moment) from (\n    {rows}) as moments)"
