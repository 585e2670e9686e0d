"""Rows that the project cannot rebuild are dropped only if the user has named their table."""

import shlex
from collections.abc import Collection

from weaver.basics.identity import ObjectId
from weaver.building.actions import Action
from weaver.building.definition import Definition
from weaver.building.existing import Existing
from weaver.errors import CommandError
from weaver.sql.types import Relation


class Consent:
    def __init__(self, existing: Existing, named: Collection[str]) -> None:
        """`named` are the values of --allow-drop."""
        self._existing, self._named = existing, named
        self._used: dict[str, ObjectId] = {}

    def ask(self, action: Action, live: Relation, was: Definition | None, why: str) -> None:
        """Refuse an action that drops a declared table, unless a load can refill it or it may go."""
        if not (was and was.rules.is_rebuildable) and not self.allows(action, live):
            action.refusal = (
                f"{action.id} would be dropped, since {why}, and no load can be sure to bring back its "
                f"{rows(action)}. To go on, add: {option(action)}"
            )

    def allows(self, action: Action, live: Relation) -> bool:
        action.rows_at_risk = 0 if live.is_view else self._existing.count_rows(live.name)
        if not action.rows_at_risk:
            return True
        spellings = (str(action.id).casefold(), action.id.local.casefold())
        given = [name for name in self._named if name.casefold() in spellings]
        for name in given:
            if (other := self._used.setdefault(name, action.id)) != action.id:
                raise CommandError(
                    f'--allow-drop "{name}" could be {other} or {action.id}. Give the full name.'
                )
        return bool(given)

    def unused(self) -> list[str]:
        return [
            f'--allow-drop "{name}" has no effect: no table of that name needs consent.'
            for name in self._named
            if name not in self._used
        ]


def rows(action: Action) -> str:
    return f"{action.rows_at_risk:,} row{'' if action.rows_at_risk == 1 else 's'}"


def option(action: Action) -> str:
    return f"--allow-drop {shlex.quote(action.id.local)}"
