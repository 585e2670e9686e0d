"""Rows that the project cannot rebuild, and what no Build made, are dropped only if the user names them."""

import shlex
from collections.abc import Collection
from dataclasses import replace

from weaver.basics.identity import ObjectId
from weaver.basics.states import Verb
from weaver.basics.text import counted
from weaver.building.change import Change
from weaver.building.snapshot import Snapshot
from weaver.errors import CommandError


class Consent:
    def __init__(self, snapshot: Snapshot, named: Collection[str]) -> None:
        """`named` are the values of --allow-drop."""
        self._snapshot, self._named = snapshot, named
        self._used: dict[str, ObjectId] = {}

    def ask(self, change: Change) -> Change:
        """The change as it is, or else refused. What is undeclared is kept instead."""
        return self._ask_for_attachments(self._ask_for_rows(change))

    def _ask_for_attachments(self, change: Change) -> Change:
        if not change.casualties:
            return change
        listed = ", ".join(map(str, change.casualties))
        if self._is_given(change.id):
            return replace(change, reasons=(*change.reasons, f"it loses {listed}"))
        lost, option = f"{change.id} would lose what someone attached to it: {listed}", _option(change.id)
        refusal = f"{change.refusal} Also, {lost}." if change.refusal else f"{lost}. To go on, add: {option}"
        return replace(change, refusal=refusal)

    def _ask_for_rows(self, change: Change) -> Change:
        loss, live = change.loss, change.found.relation
        if not loss:
            return change
        at_risk = 0 if live and live.is_view else self._snapshot.count_rows(loss.table)
        if change.kind and (waiting := change.found.quarantine) and waiting.name != loss.table:
            at_risk += self._snapshot.count_rows(waiting.name)
        if not (at_risk or loss.is_foreign) or self._is_given(change.id):
            return change
        rows, option = counted(at_risk, "row"), _option(change.id)
        if not change.does(Verb.DROP):
            refusal = f"{loss.before} {rows}{loss.after}. To go on, add: {option}"
            return replace(change, refusal=change.refusal or refusal)
        why = f"it has {rows}" if at_risk else "no Build made it"
        warning = f"{loss.table} is not declared, and is kept since {why}. To drop it, add: {option}"
        undone = replace(change, verbs=change.verbs[:-1], reasons=change.reasons[:-1])
        reason = f"it is not declared, but {'it has rows' if at_risk else why}"
        return undone.plus(Verb.KEEP, reason, warning=warning, rows_at_risk=at_risk)

    def _is_given(self, id: ObjectId) -> bool:
        given = [name for name in self._named if name.casefold() in (str(id).casefold(), id.local.casefold())]
        for name in given:
            if (other := self._used.setdefault(name, id)) != id:
                raise CommandError(f'--allow-drop "{name}" could be {other} or {id}. Give the full name.')
        return bool(given)

    def unused(self) -> list[str]:
        unused = [name for name in self._named if name not in self._used]
        return [f'--allow-drop "{n}" has no effect: no table of that name needs consent.' for n in unused]


def _option(id: ObjectId) -> str:
    return f"--allow-drop {shlex.quote(id.local)}"
