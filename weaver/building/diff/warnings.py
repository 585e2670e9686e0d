"""What a Build says of a table that will load, but perhaps not as its author means."""

from collections.abc import Sequence

from weaver.basics.states import LoadKind
from weaver.program.steps import Extraction
from weaver.project.model import RawTable, Table
from weaver.project.stamps import coarseness


def window_warning(table: Table) -> str | None:
    if any(window.blind_spot for window in table.windows):
        return (
            f"{table.id} is append-only, and its stamp is too coarse to tell the rows that come just after a "
            "load from those before it. Give it a Primary key, or compare a stamp with six fractional digits."
        )
    if table.load == LoadKind.APPEND and any(each.found and coarseness(each.found) for each in table.cursors):
        return (
            f"{table.id} is append-only, so it misses a later row with the same time as its Cursor. "
            "Give it a Primary key, or have the Cursor stop at a time that is complete."
        )
    is_deliberate = table.header.incremental or "Incremental" in table.lines or isinstance(table, RawTable)
    if is_deliberate or not table.windows:
        return None
    return (
        f"{table.id} reads from {{{{DELTA_CUTOFF}}}} but is not Incremental, so each load will "
        "delete the rows of earlier windows. Add Incremental: true, or false if that is meant."
    )


def rounding_warning(table: Table, extractions: Sequence[Extraction]) -> str | None:
    for each in (each for each in extractions if not each.files):
        for (name, kept, _), (_, found, _) in zip(each.columns, each.at_source, strict=False):
            is_exact = found.name == "decimal" or "money" in found.name
            has_more = found.name in ("float", "real") or (is_exact and kept.digits[1] < found.digits[1])
            if has_more and (kept.is_integer or kept.name == "decimal"):
                effect = "rejects some values of" if name in each.exact else "loses digits of"
                return f'"{name}" of {table.id} is declared as {kept}, so it {effect} the source\'s {found}.'
    return None
