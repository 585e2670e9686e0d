"""Other people's views, foreign keys and functions, which an engine may not let a change go past."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from weaver.basics.states import Verb
from weaver.building.change import Change
from weaver.engines.inventory import folded
from weaver.sql.types import TableName


class Reading(NamedTuple):
    what: str  # as in "the view Bi.Mine"
    view: TableName
    table: TableName
    column: str | None


def held_up(change: Change, readings: Sequence[Reading], retyped: Collection[str], *, copies: bool) -> Change:
    """Refuse a change that the engine would, so that the plan says so while nothing has been touched."""
    live = change.found.relation
    is_dropped = change.does(Verb.RECREATE, Verb.REPLACE, Verb.DROP) or (
        copies and bool(change.columns and change.columns.widened)
    )
    for what, _, table, column in readings if live and not change.refusal else ():
        if live and folded(table) == folded(live.name) and (is_dropped or column in retyped):
            refusal = (
                f"{change.id} cannot be {'dropped or replaced' if is_dropped else 'altered'} while {what} "
                f"reads it. Drop that, build, and make it again."
            )
            return replace(change, refusal=refusal)
    return change
