"""What a receipt says of its table's rows, so that its readers and `health` can tell what became of them."""

from weaver.program import variables as v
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


def count_stored(target: Target, sql: Vocabulary, *, reads_all: bool) -> list[Step]:
    """Before the write. A load that puts back missing rows gives them new stamps, and so begins a filling."""
    is_new = f"{v.RELOAD} <> 0 or {sql.count_rows} < {v.STORED}"
    is_new += f" or ({sql.count_rows} = 0 and {v.FILLED} is null)"
    filled = (
        f"case when {is_new}\n    then {v.STAMP} else coalesce({v.FILLED}, {sql.literal(START_OF_TIME)}) end"
    )
    count = Assign([v.FILLED, v.STORED], [filled, sql.count_rows], f"from {sql.table(target.name)}")
    comment = Comment("Count the stored rows. If some have gone, this load begins a new filling.")
    if reads_all:
        return [comment, count]
    is_known = f"{v.LOADED} = 1 and {v.STORED} is not null and {v.FILLED} is not null"
    return [
        comment,
        Assign([_RECOUNT], [f"case when {is_known} then 0 else 1 end"]),
        when(_RECOUNT, then=[count]),
    ]


def note_changes(target: Target, sql: Vocabulary, *, lost: str) -> list[Step]:
    """After the write. `lost` is the number of stored rows that have no successor."""
    table, changed = target.table, f"{v.ROWS_INSERTED} + {v.ROWS_UPDATED} + {v.ROWS_DELETED} > 0"
    stored = f"{v.STORED} + {v.ROWS_INSERTED} - {v.ROWS_DELETED}"
    is_rewrite = f"{v.IS_RESET} = 1 and {v.ROWS_UPDATED} > 0"
    # T-SQL assigns in order, so each of these is set only after the values that read it.
    values = {
        **_warning_of_deletes(target, sql, lost),
        v.REWRITTEN: f"case when {is_rewrite} then {v.STAMP} else {v.REWRITTEN} end",
        v.WRITTEN: f"case when {changed} or {v.FILLED} = {v.STAMP} or {v.WRITTEN} is null"
        f"\n    then {v.STAMP} else {v.WRITTEN} end",
        v.STORED: "null" if table.may_write_itself else stored,
        v.IS_RESET: "0",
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
