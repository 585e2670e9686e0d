"""What a receipt says of its table's rows, so that its readers and `health` can tell what became of them."""

from weaver.program import variables as v
from weaver.program.feeds import Feed
from weaver.program.ledger import Ledger
from weaver.program.steps import Assign, Comment, Step, Variable, when
from weaver.program.target import Target
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import RawTable
from weaver.sql.types import INT, START_OF_TIME, TICK

# A load warns if it deletes this many rows, and this share of them, though its thresholds let it.
MANY_ROWS, LARGE_PERCENTAGE = 20, 20
_RECOUNT = Variable("recount", INT)


def choose_stamp(sql: Vocabulary, *earlier: Variable) -> Step:
    """The load's start or, if the clock has gone back, the first moment after all of `earlier`."""
    latest = sql.extreme("max", [sql.earlier(str(v.STARTED), TICK), *map(str, earlier)])
    return Assign([v.STAMP], [sql.earlier(latest, -TICK)])


def count_stored(
    target: Target, sql: Vocabulary, ledger: Ledger, *, reads_all: bool, is_counted: bool
) -> list[Step]:
    """Before the write. A load that puts back missing rows gives them new stamps, and so begins a filling."""
    table, found, first = (
        sql.table(target.name),
        str(v.COUNTED) if is_counted else sql.count_rows,
        sql.literal(START_OF_TIME),
    )
    is_short = f"{found} + coalesce({v.CLEARED}, 0) < {v.STORED} or ({found} = 0 and {v.FILLED} is null)"
    # A load of a window may have put back only some of them, and `health` is to go on naming the rest.
    still_short = f"{v.LOADED} = 1 and {found} < {v.STORED} - {v.ROWS_INSERTED}"
    values = {
        v.RECOVERED: f"case when {is_short}\n    then {v.STAMP} else {v.RECOVERED} end",
        v.FILLED: f"case when {v.WRITTEN} is not null and ({v.RELOAD} <> 0\n    or {is_short})"
        f"\n    then {v.STAMP} else coalesce({v.FILLED}, {first}) end",
        v.STORED: found
        if reads_all
        else f"case when {still_short}\n    then {v.STORED} - {v.ROWS_INSERTED} else {found} end",
    }
    count = Assign(list(values), list(values.values()), "" if is_counted else f"from {table}")
    comment = Comment("Count the stored rows. If some have gone, this load begins a new filling.")
    if reads_all:
        return [comment, count]
    # Counting a large table is slow, so it is done only when this load may be reading old rows again.
    rereads = [f"{v.SINCE} < {ledger.furthest_bookmark()}"]
    if target.key and (not target.table.windows or any(each.lookback for each in target.table.windows)):
        rereads.append(f"not exists (select 1 from {table})")
    recount = f"""case
    when {v.LOADED} = 0 or {v.STORED} is null or {v.FILLED} is null then 1
    when {v.ROWS_INSERTED} = 0 then 0
    when {" or ".join(rereads)} then 1
end"""
    return [comment, Assign([_RECOUNT], [recount]), when(_RECOUNT, then=[count])]


def note_changes(target: Target, sql: Vocabulary, feed: Feed, *, lost: str) -> list[Step]:
    """After the write. `lost` is the number of stored rows that have no successor."""
    table, changed = target.table, f"{v.ROWS_INSERTED} + {v.ROWS_UPDATED} + {v.ROWS_DELETED} > 0"
    stored = f"{v.STORED} + {v.ROWS_INSERTED} - {v.ROWS_DELETED}"
    is_reset = f"case when {v.UNLOADED} is null then 0 else 1 end" if table.inputs else "0"
    if table.header.range_by:
        is_reset = f"case when {v.IS_RANGED} = 1 then {v.IS_RESET} else {is_reset} end"
    is_rewrite = f"{v.IS_RESET} = 1 and {v.ROWS_UPDATED} > 0"
    # T-SQL assigns in order, so each of these is set only after the values that read it.
    values = {
        **_warning_of_deletes(target, sql, lost),
        v.REWRITTEN: f"case when {is_rewrite} then {v.STAMP} else {v.REWRITTEN} end",
        v.WRITTEN: f"case when {changed} or {v.STAMP} in ({v.FILLED}, {v.RECOVERED}) or {v.WRITTEN} is null"
        f"\n    then {v.STAMP} else {v.WRITTEN} end",
        v.STORED: "null" if table.may_write_itself else stored,
        v.IS_RESET: is_reset,
        **feed.noted(),
    }
    return [Comment("Note what the table now holds."), Assign(list(values), list(values.values()))]


def _warning_of_deletes(target: Target, sql: Vocabulary, lost: str) -> dict[Variable, str]:
    table, header = target.table, target.table.header
    if header.allow_empty or isinstance(table, RawTable) or (table.windows and not header.incremental):
        return {}  # it is meant to shrink
    percentage = max(LARGE_PERCENTAGE, header.delete_threshold)
    is_large = f"{lost} >= {MANY_ROWS} and 100.0 * ({lost}) > {percentage} * {v.STORED}"
    advice = f" rows of {table.id.local}. Check that its source is whole."
    if table.primary_key:
        advice += " To refuse such a load, lower its Stability row threshold."
    text = f"concat('The load removed ', {lost}, ' of the ', {v.STORED},\n        {sql.literal(advice)})"
    unasked = f"coalesce({v.IGNORE_THRESHOLDS}, 0) = 0"
    return {v.WARNING: f"case when {is_large} and {unasked}\n    then {text} else {v.WARNING} end"}
