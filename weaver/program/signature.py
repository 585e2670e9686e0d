"""The variables of each kind of program: what goes in, what comes out, and what it keeps to itself."""

from collections.abc import Mapping
from typing import NamedTuple

from weaver.sql.types import BIGINT, BIT, DATETIME, INT, SqlType

COUNTS = ("rows_read", "rows_inserted", "rows_updated", "rows_deleted", "rows_rejected")
FINDINGS = {"Test": ("missing_count", "unexpected_count"), "Assumption": ("violation_count",)}

_FLAGS = ("fault_tolerant", "ignore_stability_threshold", "reload", "return_refusal")
_UNPREFIXED = {*_FLAGS, "suppress_result_set", *FINDINGS["Test"], *FINDINGS["Assumption"]}
_MESSAGE = SqlType("nvarchar", 2000)
_HASH = SqlType("varchar", 64)


class Signature(NamedTuple):
    inputs: Mapping[str, tuple[SqlType, str]]  # with their defaults
    outputs: Mapping[str, SqlType]
    locals: Mapping[str, SqlType]
    outputs_first: bool = False


def parameter(name: str) -> str:
    """A variable's name in T-SQL. Weaver's own parameters keep theirs; the rest take a prefix."""
    return f"@{name}" if name in _UNPREFIXED or name.startswith("weaver_") else f"@weaver_{name}"


LOAD = Signature(
    inputs={
        **dict.fromkeys(_FLAGS, (BIT, "0")),
        "workflow": (SqlType("varchar", 36), "null"),
        "pepper": (SqlType("nvarchar", 4000), "null"),
        "begun": (DATETIME, "null"),
        "extract_window": (DATETIME, "null"),
    },
    outputs={
        "succeeded": BIT,
        **dict.fromkeys(COUNTS, BIGINT),
        "error_message": SqlType("nvarchar", 4000),
        "bookmark_datetime": DATETIME,
        "is_static_skip": BIT,
        "is_refusal": BIT,
        # The rest of the receipt.
        "fence": BIGINT,
        "outcome": SqlType("varchar", 16),
        "started": DATETIME,
        "bookmark": DATETIME,
        "rows_unread": BIGINT,
        "refusal": INT,
    },
    locals={
        **dict.fromkeys(["fence_read", "fence_held", "moved", "cleared", "stored", "changes"], BIGINT),
        **dict.fromkeys(["done", "guarded", "suspects", "disturbed", "keys_read"], BIGINT),
        **dict.fromkeys(["loaded", "has_rejects", "writing", "undone"], INT),
        **dict.fromkeys(["since", "window", "next_window", "next_bookmark"], DATETIME),
        **dict.fromkeys(["fingerprint", "next_fingerprint"], _HASH),
        "fault": _MESSAGE,
    },
)

VALIDATIONS = {
    kind: Signature(
        inputs={"suppress_result_set": (BIT, "0")},
        outputs=dict.fromkeys(counts, BIGINT),
        locals={"fault": _MESSAGE},
        outputs_first=True,
    )
    for kind, counts in FINDINGS.items()
}
