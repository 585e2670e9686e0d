"""The kinds and states that reports show. The catalogue stores these values, so never change one."""

from enum import IntEnum, StrEnum

from weaver.errors import CatalogueStateError

# The columns that loads add to every table.
INSERTED, UPDATED, DELETED = "Row insert datetime", "Row update datetime", "Row delete datetime"
SIGNATURE = "Row signature"


class Kind(StrEnum):
    """What an object is."""

    TABLE = "Table"
    VIEW = "View"
    SHORTCUT = "Shortcut"
    TEST = "Test"
    ASSUMPTION = "Assumption"


class LoadKind(StrEnum):
    """How a Table is loaded. Each has a class in `program/strategies`."""

    REPLACE = "replace"
    APPEND = "append-only"
    FILE_APPEND = "append by file"
    FULL_MERGE = "keyed full"
    INCREMENTAL_MERGE = "keyed incremental"


class Refresh(StrEnum):
    """How much of its query the load of an `auto` table, or of a range, computed."""

    UNCHANGED = "unchanged"  # nothing, since no input had changed
    CHANGES = "changes"  # only the rows that the changes in its inputs can affect
    WHOLE = "whole"
    RANGE = "range"


class Deletes(StrEnum):
    """What the second result of a body holds, from which a load works out the rows to delete."""

    DELETED_KEYS = "deleted keys"
    SURVIVING_KEYS = "surviving keys"  # every key that still exists
    KEYS_IN_WINDOW = "keys in window"  # stored keys that the first result would hold if they still existed


class Otherwise(StrEnum):
    """What becomes of a row that fails a check."""

    REJECT = "reject"
    QUARANTINE = "quarantine"
    WARN = "warn"


class Task(StrEnum):
    """What a program does."""

    LOAD = "load"
    TEST = "Test"
    ASSUMPTION = "Assumption"

    def procedure(self, local: str) -> str:
        """The name in schema `_` under which the program for `Schema.Object` is known."""
        return f"{self.capitalize()} {local}"


class _Stored(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> None:
        raise CatalogueStateError(
            f'This release knows no {cls.__name__} "{value}". Upgrade weaver-functions.'
        )


class WorkflowKind(_Stored):
    LOAD = "load"
    TEST = "test"
    BUILD = "build"
    WIPE = "wipe"
    BOOKMARK = "bookmark"

    @property
    def is_run(self) -> bool:
        """A run has nodes, and may overlap with other runs. Any other workflow must run alone."""
        return self in (WorkflowKind.LOAD, WorkflowKind.TEST)


class EventKind(_Stored):
    # About a whole workflow
    STARTED = "started"  # it stopped waiting for earlier workflows
    HEARTBEAT = "heartbeat"  # the command that is running it is still alive
    REVIVED = "revived"  # a watch or a sweep queued its ready nodes again
    REFUSED = "refused"  # it could not be planned
    STOPPED = "stopped"  # a load failed, so no other starts
    CANCELLED = "cancelled"  # a user stopped it
    ABANDONED = "abandoned"  # its command died, or no worker takes its messages
    ENDED = "ended"  # it has its final status
    # About one node
    CLAIMED = "claimed"  # a worker took a lease on it
    RENEWED = "renewed"  # that worker is still busy with it
    RETRY = "retry"  # it met a transient fault, and waits to be tried again
    CONFLICT = "conflict"  # it lost a write conflict, and waits to be tried again
    FAILING = "failing"  # it will not be retried, but its failure is not recorded in its target yet
    SETTLED = "settled"  # its outcome is final
    IN_DOUBT = "unknown"  # its target stayed out of reach, so it may or may not have committed
    # About one object, outside any run
    CALLED = "called"  # someone ran its program from SQL
    BUILT = "built"  # a Build or a wipe changed its status


class Result(_Stored):
    """How a node ended. A receipt, the row that records a load in its target, has three more values."""

    SUCCEEDED = "Succeeded"
    REJECTED = "Rejected"  # the good rows loaded, and the bookmark did not move
    SKIPPED = "Skipped"  # a static table was loaded already
    FAILED = "Failed"  # the database or a guard refused the load, or a validation found rows
    ERROR = "Error"  # the program could not be run
    BLOCKED = "Blocked"  # something that it depends on did not load
    PENDING = "Pending"  # it has not run since it was built, or its run stopped first
    RESET = "Reset"  # receipts only: a Build or `bookmark set` moved the bookmark
    REWOUND = "Rewound"  # receipts only: a load moved its own bookmark back before it read
    RELOADING = "Reloading"  # receipts only: a reload emptied the table

    @property
    def is_good(self) -> bool:
        """Whether dependents may run after it."""
        return self in (Result.SUCCEEDED, Result.REJECTED, Result.SKIPPED)


class NodeStatus(StrEnum):
    """A node, as a report shows it."""

    VALIDATED = "validated"  # a load that a dry run would start
    PLANNED = "planned"  # a validation that a dry run would start
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    SUCCEEDED_WITH_REJECTS = "succeeded_with_rejects"
    PASSED = "passed"  # a validation found nothing
    SKIPPED = "skipped"
    FAILED = "failed"
    INVALID = "invalid"  # it could not be run
    BLOCKED = "blocked"
    PENDING = "pending"


class RunStatus(_Stored):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    SUCCEEDED_WITH_REJECTS = "succeeded_with_rejects"
    PARTIALLY_SUCCEEDED = "partially_succeeded"
    TESTS_FAILED = "tests_failed"  # every load succeeded, but a validation did not pass
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # its schedule's last run was still going
    INVALID = "invalid"  # a dry run found a node that cannot start


class Verb(StrEnum):
    """What a Build does to an object."""

    CREATE = "create"
    RECREATE = "recreate"  # drop a table with its rows, and create it again
    RENAME = "rename"  # a column
    ALTER = "alter"  # add or widen a column
    REPLACE = "replace"  # a view
    RESET = "reset"  # move the bookmark back
    INSTALL = "install"  # its program
    FILL = "fill"  # a seed, from its file
    COPY = "copy"  # into a mirror, with its rows and position
    GRANT = "grant"  # give or revoke its `Grants`
    COMMENT = "comment"  # write its description into the database
    RECORD = "record"  # update only its entry in the catalogue
    ADOPT = "adopt"  # take over a table that the catalogue does not know
    DROP = "drop"
    FORGET = "forget"  # take it out of the catalogue
    KEEP = "keep"  # leave what is undeclared, since it has rows or no Build made it


class ErrorNumber(IntEnum):
    """What a load throws."""

    REJECTED = 51020  # some rows were rejected
    UNSTABLE = 51021  # too many rows would change
    UNIQUE_CONFLICT = 51022  # a row would take another's unique value
    DOES_NOT_FIT = 51023  # a value is too long, or null where it may not be
    EMPTY = 51024  # an empty source would empty the table
    STALE_EXTRACT = 51025  # a Raw table does not hold its Dataset's window
    WRONG_PEPPER = 51026
    OUT_OF_STEP = 51027  # a position does not suit an input, a source or a range
    AUDIT_FAILED = 51028  # an audit found rows, so the write was rolled back
    NOT_BUILT = 51030
    ENGINE_ERROR = 51031  # `[_].[Load]` passes on an error of the engine's own
    REFUSED = 51032  # `[_].[Load]` passes on a refusal
    FENCE_MOVED = 51040  # another attempt committed first, so this one wrote nothing


class TestErrorNumber(IntEnum):
    """What a Test throws. The numbers overlap a load's because Weaver's do."""

    COLUMNS_DIFFER = 51020
    BLANK_KEY = 51021
    REPEATED_KEY = 51022
