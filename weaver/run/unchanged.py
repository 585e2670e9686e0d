"""Settling an `auto` table as unchanged without calling its program, where there can be no doubt.

Its program would find the same, with several queries for each table. This asks a target about all its tables
at once, so a quiet estate costs next to nothing. Any other case is left to the program.
"""

from contextlib import suppress
from datetime import datetime
from functools import cache
from operator import methodcaller

from weaver.basics.identity import ObjectId
from weaver.basics.states import Refresh, Result, Task
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.positions import latest_records
from weaver.catalogue.standing import Standing, read_standings
from weaver.errors import DatabaseError
from weaver.program import variables as v
from weaver.program.ledger import Receipt
from weaver.program.refresh import NO_CHANGE
from weaver.run.attempts import Outcome
from weaver.run.plan import Node, node_id
from weaver.run.runs import Run

_ASKED_TOGETHER = 50


class Unchanged:
    def __init__(self, catalogue: Database, estate: Estate, run: Run) -> None:
        self._catalogue, self._estate, self._run = catalogue, estate, run
        self._caught_up = cache(self._read)
        self._quiet: set[str] = set()  # the nodes that this process knows to have changed no row

    def look(self, item: str) -> None:
        """Ask the target now, so that the nodes that become ready together do not each ask it."""
        if any(node.following and node.object.item == item for node in self._run.plan.order):
            with suppress(DatabaseError):
                self._caught_up(item)

    def note(self, node: Node, outcome: Outcome) -> None:
        receipt = outcome.receipt
        if receipt and (
            receipt.refresh == Refresh.UNCHANGED or (receipt.changed or receipt.fence) < receipt.fence
        ):
            self._quiet.add(node.id)

    def outcome(self, node: Node, now: datetime) -> Outcome | None:
        run, objects = self._run, self._estate.objects
        following = None if objects[node.object].has_quarantine else objects[node.object].following
        # A load in doubt might commit after the target was asked.
        if not (following and following.is_local) or run.options.reload or run.options.whole or run.in_doubt:
            return None
        # A history may catch up in a load that changes no row of its table.
        if any(each.id not in objects or objects[each.id].is_history for each in following.inputs):
            return None
        inputs = (node_id(Task.LOAD, node.target, each.id) for each in following.inputs)
        if any(id in run.plan.nodes and id not in self._quiet for id in inputs):
            return None
        if not (standing := self._caught_up(node.object.item).get(node.object)):
            return None
        self._quiet.add(node.id)
        return _outcome(standing, now)

    def _read(self, item: str) -> dict[ObjectId, Standing]:
        """The tables whose latest receipt is of a clean load that read each input's latest change."""
        estate = self._estate
        target, tables = (
            self._catalogue.beside(estate.targets[item]),
            [id for id in estate.objects if id.item == item],
        )
        columns = ("Outcome", "Is reset", "Changed fence number", "Rows stored")
        standings = read_standings(target, "Receipt", item, tables, columns)
        records = latest_records(target, confirmed=True)

        def has_read(id: ObjectId, input: ObjectId) -> bool:
            record, latest = records.get((id.schema, id.name, str(input))), standings.get(input)
            is_current = record and record.own == standings[id].fence
            return bool(is_current and record and latest and (latest.more[2] or latest.fence) <= record.read)

        found = {
            id: each
            for id, each in standings.items()
            if each.more[:2] == (Result.SUCCEEDED, 0) and each.workflow != self._run.workflow.id
            if (inputs := estate.objects[id].followed) and all(has_read(id, input.id) for input in inputs)
            if node_id(Task.LOAD, target.name, id) in self._run.plan.nodes
        }
        with_rows = self._with_rows(target, [id for id in found if found[id].more[3]])
        return {id: each for id, each in found.items() if id in with_rows or not each.more[3]}

    def _with_rows(self, target: Database, ids: list[ObjectId]) -> set[ObjectId]:
        sql, found = target.dialect, set[ObjectId]()
        first = (
            sql.first(1, f"{at} as place from {sql.table(self._estate.targets.of(id))}")
            for at, id in enumerate(ids)
        )
        selects = [f"select place from ({each}) as one" for each in first]
        for at in range(0, len(ids), _ASKED_TOGETHER):
            query = "\nunion all\n".join(selects[at : at + _ASKED_TOGETHER])
            with suppress(DatabaseError):  # a table that was dropped is to fail its own load, and no other
                found |= {ids[place] for (place,) in target.attempt(methodcaller("rows", query))}
        return found


def _outcome(standing: Standing, now: datetime) -> Outcome:
    values = {
        v.FENCE: standing.fence,
        v.BOOKMARK: standing.bookmark,
        v.STARTED: now,
        v.OUTCOME: Result.SUCCEEDED,
    }
    refresh = {v.REFRESH: Refresh.UNCHANGED, v.REFRESH_REASON: NO_CHANGE}
    return Outcome.of(Receipt.of({**values, **refresh, **dict.fromkeys(v.ROW_COUNTS, 0)}))
