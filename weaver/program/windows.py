"""Where a load's window opens, and where its bookmark goes afterwards."""

from datetime import timedelta

from weaver.basics.states import ErrorNumber
from weaver.program.ledger import Ledger, check
from weaver.program.steps import Assign, Comment, Set, Step, variable
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import DatasetTable, RawTable, Table, Window
from weaver.sql.types import START_OF_TIME

_LONGEST_CLOCK_CHANGE = timedelta(hours=3)


def open_windows(table: Table, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    steps: list[Step] = []
    if isinstance(table, RawTable):
        steps += raw_window(table, sql, ledger)
    elif table.windows:
        cutoffs = [cutoff(window, variable("since"), sql) for window in table.windows]
        steps += [Comment("Open the window."), Assign([w.variable for w in table.windows], cutoffs)]
    if isinstance(table, DatasetTable):
        steps += _check_extracts(table, sql, ledger)
    return steps


def raw_window(table: RawTable, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    """A Raw table holds one window, which has to cover that of each of its Datasets."""
    first = sql.literal(START_OF_TIME)
    bookmarks = [
        f"coalesce({ledger.latest(dataset, 'bookmark')}, {first})" for dataset in table.datasets or ()
    ]
    window = table.windows[0] if table.windows else Window("")
    oldest = "case when {} <> 0 then {} else {} end".format(
        f"coalesce({variable('reload')}, 0)",
        first,
        _least(bookmarks) if bookmarks and table.windows else first,
    )
    opening = _less_lookback(window, variable("since"), sql)
    return [
        Comment("Open the window at the oldest bookmark among the Datasets."),
        Assign(["since"], [oldest]),
        Assign(["next_window"], [f"coalesce({variable('extract_window')}, {opening})"]),
        *(Assign([w.variable], [cutoff(w, variable("since"), sql)]) for w in table.windows),
    ]


def cutoff(window: Window, bookmark: str, sql: Vocabulary) -> str:
    """The bookmark less the lookback, on the source's clock. 1900 stays 1900."""
    moment = sql.earlier(bookmark, window.lookback) if window.lookback else bookmark
    if window.time_zone != "UTC":
        # If the clocks go back soon after, later rows bear earlier stamps: take the smaller offset.
        ahead = sql.in_zone(sql.earlier(moment, -_LONGEST_CLOCK_CHANGE), window.time_zone)
        here, after = sql.in_zone(moment, window.time_zone), sql.earlier(ahead, _LONGEST_CLOCK_CHANGE)
        moment = f"case when {after} < {here} then {after} else {here} end"
    first = sql.literal(START_OF_TIME)
    return f"case when {bookmark} > {first} then {moment} else {first} end"


def advance(table: Table) -> list[Step]:
    """Move the bookmark after a clean load."""
    moved: list[Step] = [
        Set("bookmark", variable("next_bookmark" if isinstance(table, DatasetTable) else "started"))
    ]
    return moved if not isinstance(table, RawTable) else [*moved, Set("window", variable("next_window"))]


def _less_lookback(window: Window, bookmark: str, sql: Vocabulary) -> str:
    return cutoff(window._replace(time_zone="UTC"), bookmark, sql)


def _check_extracts(table: DatasetTable, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    steps: list[Step] = [Comment("Each extract must cover this Dataset's own window.")]
    starts = [variable("started")] if table.reads_source_directly else []
    for raw in table.raw_tables:
        window = next((each for each in table.windows if each.raw == raw), Window(""))
        needed = _less_lookback(window, variable("since"), sql)
        starts.append(ledger.latest(raw, "bookmark"))
        covers = (
            f"{starts[-1]} > {sql.literal(START_OF_TIME)}\n    and {ledger.latest(raw, 'window')} <= {needed}"
        )
        fault = f"{raw.local} does not hold the window that {table.id.local} needs. Load the two together."
        steps += check(
            ErrorNumber.STALE_EXTRACT, f"case when {covers}\n    then null else {sql.literal(fault)} end"
        )
    return [*steps, Assign(["next_bookmark"], [_least(starts)])]


def _least(moments: list[str]) -> str:
    if len(moments) == 1:
        return moments[0]
    rows = "\n    union all ".join(f"select {moment} as moment" for moment in moments)
    return f"(select min(moment) from (\n    {rows}) as moments)"
