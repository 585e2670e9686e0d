"""What a Build says of a table that will load, but perhaps not as its author means."""

from collections.abc import Sequence

from weaver.program.steps import Extraction
from weaver.project.model import RawTable, Table


def window_warning(table: Table) -> str | None:
    if any(window.blind_spot for window in table.windows):
        return (
            f"{table.id} is append-only, and its stamp is too coarse to tell the rows that come just after a "
            "load from those before it. Give it a Primary key, or compare a stamp with six fractional digits."
        )
    is_deliberate = table.header.incremental or "Incremental" in table.lines or isinstance(table, RawTable)
    if is_deliberate or not table.windows:
        return None
    return (
        f"{table.id} reads from {{{{DELTA_CUTOFF}}}} but is not Incremental, so each load will "
        "delete the rows of earlier windows. Add Incremental: true, or false if that is meant."
    )


def rounding_warning(table: Table, extractions: Sequence[Extraction]) -> str | None:
    for each in extractions:
        for (name, kept, _), (_, found, _) in zip(each.columns, each.at_source, strict=False):
            is_exact = kept.is_integer or kept.name == "decimal"
            if (
                is_exact
                and (found.name == "decimal" or "money" in found.name)
                and kept.digits[1] < found.digits[1]
            ):
                effect = f"so it loses digits of the source's {found}"
                return f'"{name}" of {table.id} is declared as {kept}, {effect}.'
    return None
