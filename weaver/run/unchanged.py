"""Settling an `auto` table as unchanged without calling its program, where there can be no doubt.

Its program would find the same, with several queries for each table. This asks a target about all its tables
at once, so a quiet estate costs next to nothing. Any other case is left to the program.
"""

from datetime import datetime
from functools import cache
from operator import methodcaller
from threading import Lock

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
from weaver.run.state import State

_ASKED_TOGETHER = 50


class Unchanged:
    def __init__(self, catalogue: Database, estate: Estate, run: Run) -> None:
        self._catalogue, self._estate, self._run = catalogue, estate, run
        self._caught_up, self._lock = cache(self._read), Lock()

    def outcome(self, node: Node, state: State) -> Outcome | None:
        run, following = self._run, self._estate.objects[node.object].following
        # A load in doubt might commit after the target was asked.
        if not (following and following.is_local) or run.options.reload or run.options.whole or run.in_doubt:
            return None
        for id in (node_id(Task.LOAD, node.target, each.id) for each in following.inputs):
            settled = state.outcome(id)
            if id in run.plan.nodes and not (settled and settled.details.get("refresh") == Refresh.UNCHANGED):
                return None
        with self._lock:
            standing = self._caught_up(node.object.item).get(node.object)
        return _outcome(standing, state.now) if standing else None

    def _read(self, item: str) -> dict[ObjectId, Standing]:
        """The tables whose latest receipt is of a clean load that read each input's latest change."""
        estate = self._estate
        target, tables = (
            self._catalogue.beside(estate.targets[item]),
            [id for id in estate.objects if id.item == item],
        )
        columns = ("Outcome", "Is reset", "Changed fence number", "Rows stored")
        standings, records = read_standings(target, "Receipt", item, tables, columns), latest_records(target)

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
        emptied = self._empty(target, [id for id in found if found[id].more[3]])
        return {id: each for id, each in found.items() if id not in emptied}

    def _empty(self, target: Database, ids: list[ObjectId]) -> set[ObjectId]:
        names, empty = [target.dialect.table(self._estate.targets.of(id)) for id in ids], set[ObjectId]()
        for at in range(0, len(ids), _ASKED_TOGETHER):
            some = names[at : at + _ASKED_TOGETHER]
            tests = ", ".join(f"case when exists (select 1 from {name}) then 0 else 1 end" for name in some)
            try:
                [row] = target.attempt(methodcaller("rows", f"select {tests}"))
            except DatabaseError:  # one has been dropped, which is to fail that table's load and no other
                row = (1,) * len(some)
            empty |= {id for id, is_empty in zip(ids[at:], row, strict=False) if is_empty}
        return empty


def _outcome(standing: Standing, now: datetime) -> Outcome:
    values = {
        v.FENCE: standing.fence,
        v.BOOKMARK: standing.bookmark,
        v.STARTED: now,
        v.OUTCOME: Result.SUCCEEDED,
    }
    refresh = {v.REFRESH: Refresh.UNCHANGED, v.REFRESH_REASON: NO_CHANGE}
    return Outcome.of(Receipt.of({**values, **refresh, **dict.fromkeys(v.ROW_COUNTS, 0)}))
