"""Other people's views, on an engine that will not drop or retype what a view reads."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from weaver.basics.states import Verb
from weaver.building.change import Change
from weaver.sql.types import TableName


class Reading(NamedTuple):
    view: TableName
    table: TableName
    column: str | None


def held_up(change: Change, readings: Sequence[Reading], retyped: Collection[str]) -> Change:
    """Refuse a change that the engine would, so that the plan says so while nothing has been touched."""
    live = change.found.relation
    is_dropped = change.does(Verb.RECREATE, Verb.REPLACE, Verb.DROP)
    for view, table, column in readings if live and not change.refusal else ():
        if live and table == live.name and (is_dropped or column in retyped):
            refusal = (
                f"{change.id} cannot be {'dropped or replaced' if is_dropped else 'altered'} while the view "
                f"{view.schema}.{view.name} reads it. Drop that view, build, and make it again."
            )
            return replace(change, refusal=refusal)
    return change
