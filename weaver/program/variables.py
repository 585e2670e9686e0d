"""The variables of the generated programs, and which of them are parameters."""

from collections.abc import Sequence
from typing import NamedTuple

from weaver.basics.states import Task
from weaver.program.steps import Variable
from weaver.sql.types import BIGINT, BIT, DATETIME, INT, SqlType

# What the caller gives a load
FAULT_TOLERANT = Variable("fault_tolerant", BIT)
IGNORE_THRESHOLDS = Variable("ignore_stability_threshold", BIT)
RELOAD = Variable("reload", BIT)
RETURN_REFUSAL = Variable("return_refusal", BIT)  # as outputs, and not as an error
WORKFLOW = Variable("workflow", SqlType("varchar", 36))
PEPPER = Variable("pepper", SqlType("nvarchar", 4000))
BEGUN = Variable("begun", DATETIME)  # when the load started, if it extracted rows before its program ran
EXTRACT_WINDOW = Variable("extract_window", DATETIME)  # where the window of that extract opened
NOT_BEFORE = Variable("not_before", DATETIME)  # a reader's bookmark that is ahead of the clock
WHOLE = Variable("whole", BIT)  # an `auto` table is to compute every row
CLAIMED = Variable("claimed", DATETIME)  # when its worker last saw that the node had no outcome yet
RANGE_FROM, RANGE_TO = (Variable(name, SqlType("varchar", 40)) for name in ("range_from", "range_to"))

# What a load gives back
SUCCEEDED = Variable("succeeded", BIT)
ROWS_READ = Variable("rows_read", BIGINT)
ROWS_INSERTED = Variable("rows_inserted", BIGINT)
ROWS_UPDATED = Variable("rows_updated", BIGINT)
ROWS_DELETED = Variable("rows_deleted", BIGINT)
ROWS_REJECTED = Variable("rows_rejected", BIGINT)
MESSAGE = Variable("error_message", SqlType("nvarchar", 4000))
MOVED_TO = Variable("bookmark_datetime", DATETIME)  # the bookmark, but only after a clean load
IS_STATIC_SKIP = Variable("is_static_skip", BIT)
IS_REFUSAL = Variable("is_refusal", BIT)
FENCE = Variable("fence", BIGINT)  # the number that this load moves the fence to
OUTCOME = Variable("outcome", SqlType("varchar", 16))
STARTED = Variable("started", DATETIME)
BOOKMARK = Variable("bookmark", DATETIME)
ROWS_UNREAD = Variable("rows_unread", BIGINT)  # stored rows that a load over all history did not see
REFUSAL = Variable("refusal", INT)  # the error number, if a guard or a reject has refused the load
WARNING = Variable("warning", SqlType("nvarchar", 2000))  # what a user should know of a load that went ahead
REFRESH = Variable("refresh", SqlType("varchar", 16))  # how much an `auto` table computed
REFRESH_REASON = Variable("refresh_reason", SqlType("nvarchar", 1000))
CHANGED = Variable("changed", BIGINT)  # the fence number at which its rows last changed
CHECKS = Variable("checks", SqlType("varchar", 8000))  # as JSON, how many rows failed each check and audit
ROWS_QUARANTINED = Variable("rows_quarantined", BIGINT)  # how many it leaves waiting

# What a load keeps to itself, where several of its parts use it
LOADED = Variable("loaded", INT)  # whether it has had a clean load since its last reset
SINCE = Variable("since", DATETIME)  # the bookmark that this load reads from
WINDOW = Variable("window", DATETIME)  # where a Raw table's extract opened
FINGERPRINT = Variable("fingerprint", SqlType("varchar", 64))  # of the pepper
HAS_REJECTS = Variable("has_rejects", INT)  # whether the table of rejects exists
STAMP = Variable("stamp", DATETIME)  # for the rows that this load writes
WRITTEN = Variable("written", DATETIME)  # the stamp of the last load that wrote anything
FILLED = Variable(
    "filled", DATETIME
)  # that of the last load that filled it again; null while it waits for one
RECOVERED = Variable("recovered", DATETIME)  # that of the last load that found rows missing
REWRITTEN = Variable("rewritten", DATETIME)  # that of the last load that updated rows because of a Build
IS_RESET = Variable("is_reset", INT)  # whether its rows are still those of an earlier definition
STORED = Variable("stored", BIGINT)  # how many rows the loads have left in it
UNFED = Variable("unfed", BIGINT)  # the last fence number at which its rows changed but its feed did not
FED = Variable("fed", BIGINT)  # how many rows its feed has ever been given
COUNTED = Variable("counted", BIGINT)  # how many rows the table has, before this load writes
IS_SCOPED = Variable("is_scoped", INT)  # whether only the rows within the scope were read
IS_RANGED = Variable("is_ranged", INT)  # whether only a range is loaded
UNLOADED = Variable("unloaded", SqlType("nvarchar", 400))  # an input whose rows are of an earlier definition
CLEARED = Variable("cleared", BIGINT)  # the rows that a reload removed
WRITING = Variable("writing", INT)  # whether its transaction is open
UNDONE = Variable("undone", INT)  # whether a refused reload was rolled back
FAULT = Variable("fault", SqlType("nvarchar", 2000))  # the text of an error about to be thrown

# Validations
SUPPRESS_ROWS = Variable("suppress_result_set", BIT)
MISSING = Variable("missing_count", BIGINT)
UNEXPECTED = Variable("unexpected_count", BIGINT)
VIOLATIONS = Variable("violation_count", BIGINT)

FLAGS = (FAULT_TOLERANT, IGNORE_THRESHOLDS, RELOAD, RETURN_REFUSAL)
ROW_COUNTS = (ROWS_READ, ROWS_INSERTED, ROWS_UPDATED, ROWS_DELETED, ROWS_REJECTED)


class Signature(NamedTuple):
    inputs: Sequence[Variable]
    outputs: Sequence[Variable]
    outputs_first: bool = False  # as in the original Weaver's procedures, for callers by position
    added: Sequence[Variable] = ()  # those that format 1 lacked. They come last, for the same callers


_DOCUMENTED_OUTPUTS = (SUCCEEDED, *ROW_COUNTS, MESSAGE, MOVED_TO, IS_STATIC_SKIP, IS_REFUSAL)
SIGNATURES = {
    Task.LOAD: Signature(
        (*FLAGS, WORKFLOW, PEPPER, BEGUN, EXTRACT_WINDOW, NOT_BEFORE, WHOLE, CLAIMED, RANGE_FROM, RANGE_TO),
        (
            *_DOCUMENTED_OUTPUTS,
            FENCE,
            OUTCOME,
            STARTED,
            BOOKMARK,
            ROWS_UNREAD,
            REFUSAL,
            WARNING,
            REFRESH,
            REFRESH_REASON,
            CHANGED,
            CHECKS,
            ROWS_QUARANTINED,
        ),
        added=(
            NOT_BEFORE,
            WARNING,
            WHOLE,
            CLAIMED,
            REFRESH,
            REFRESH_REASON,
            CHANGED,
            CHECKS,
            ROWS_QUARANTINED,
            RANGE_FROM,
            RANGE_TO,
        ),
    ),
    Task.TEST: Signature([SUPPRESS_ROWS], [MISSING, UNEXPECTED], outputs_first=True),
    Task.ASSUMPTION: Signature([SUPPRESS_ROWS], [VIOLATIONS], outputs_first=True),
}

# The same counts, as reports name them.
COUNTS = [each.name for each in ROW_COUNTS]
FINDINGS = {task: [each.name for each in SIGNATURES[task].outputs] for task in (Task.TEST, Task.ASSUMPTION)}


def column_name(count: str) -> str:
    """The catalogue's column for one of the counts."""
    return count.replace("_", " ").capitalize()
