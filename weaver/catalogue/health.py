"""The health assessment: what is failed, stale, untested or missing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from graphlib import TopologicalSorter
from typing import NamedTuple

from weaver.catalogue.database import iso
from weaver.catalogue.definitions import Estate
from weaver.connections.base import Row
from weaver.project.identity import ObjectId

Read = Callable[[str], Sequence[Row]]
SEVERITIES = ("red", "amber", "green")
FRESH_FOR = timedelta(hours=24)
_ESTABLISHED, _FAILED = ("succeeded", "rejected", "skipped"), ("failed", "error", "blocked")


class Status(NamedTuple):
    result: str = "pending"
    workflow: str | None = None
    started: datetime | None = None
    completed: datetime | None = None
    failures: int | None = None


@dataclass(frozen=True)
class Finding:
    area: str
    code: str
    severity: str
    status: str | None
    message: str
    object_id: str
    target: str
    workflow_id: str | None
    started_at: str | None
    completed_at: str | None
    failure_count: int | None


class Assessment:
    def __init__(self, estate: Estate, read: Read, as_of: datetime | None) -> None:
        self.estate = estate
        self.now: datetime = read("select {now}")[0][0]
        self.as_of = as_of.astimezone(UTC).replace(tzinfo=None) if as_of else self.now - FRESH_FOR
        columns = "[Item name], [Schema name], [Object name], [Result], [Workflow ID], [Started datetime], [Completed datetime]"
        rows = [
            *read(f"select {columns} from _.LoadStatus"),
            *read(f"select {columns}, [Failure count] from _.TestStatus"),
        ]
        self._statuses = {ObjectId(*row[:3]): Status(row[3].lower(), *row[4:]) for row in rows}

        # For each object: an ancestor that is not established, and the one that was established last.
        self._unestablished: dict[ObjectId, ObjectId | None] = {}
        self._newest: dict[ObjectId, tuple[datetime, ObjectId | None]] = {}
        for id in TopologicalSorter({id: estate.parents(id) for id in estate.objects}).static_order():
            parents = estate.parents(id)
            counted = [
                each for each in parents if estate.objects[each].load or estate.objects[each].kind == "View"
            ]
            lacking = [each for each in counted if not self._established(each)]
            self._unestablished[id] = next(
                filter(None, [*lacking, *map(self._unestablished.get, parents)]), None
            )
            times = [(self.status(each).completed or datetime.min, each) for each in counted]
            newest = [*times, *map(self._newest.__getitem__, parents)]
            self._newest[id] = max(newest, key=lambda pair: pair[0], default=(datetime.min, None))

    def status(self, id: ObjectId) -> Status:
        return self._statuses.get(id, Status())

    def _established(self, id: ObjectId) -> datetime | None:
        return self.status(id).completed if self.status(id).result in _ESTABLISHED else None

    def finding(self, id: ObjectId, code: str, severity: str, message: str, area: str) -> Finding:
        status = Status("") if area == "build" else self.status(id)
        place = str(id), f"Warehouse/{self.estate.targets[id.item]}"
        times = iso(status.started), iso(status.completed)
        return Finding(
            area,
            code,
            severity,
            status.result or None,
            message,
            *place,
            status.workflow,
            *times,
            status.failures,
        )

    def load_findings(self, id: ObjectId) -> list[Finding]:
        return [self.finding(id, *found, "load") for found in self._about_load(id)]

    def _about_load(self, id: ObjectId) -> Iterator[tuple[str, str, str]]:
        status, established = self.status(id), self._established(id)
        if status.result == "pending":
            yield (
                "load_pending",
                "amber",
                "It has not been loaded since it was built or last due. Run weaver load.",
            )
        if status.result in _FAILED:
            yield (
                "load_failed",
                "red",
                f"Its last load ended {status.result}. See: weaver runs show {status.workflow}",
            )
        if status.result == "rejected":
            yield "load_rejected", "amber", f"Its last load rejected rows. See {id.local}_Reject."
        if not established or self.estate.objects[id].static:
            return
        if established < self.as_of:
            yield "load_stale_time", "amber", f"It was last loaded at {established:%Y-%m-%d %H:%M} UTC."
        if lacking := self._unestablished[id]:
            yield "load_ancestor_unestablished", "amber", f"It depends on {lacking}, which is not loaded."
        loaded, ancestor = self._newest[id]
        if loaded > established and ancestor and self._established(ancestor):
            yield "load_stale_ancestor", "amber", f"{ancestor} has been loaded or built since it was."

    def test_findings(self, id: ObjectId) -> list[Finding]:
        status, (changed, ancestor) = self.status(id), self._newest[id]
        if status.result in _FAILED:
            message = f"It {'failed' if status.result == 'failed' else 'could not run'}. See: weaver test --name {id.local}"
            return [self.finding(id, "test_failed", "red", message, "tests")]
        if status.result != "succeeded":
            return [
                self.finding(
                    id,
                    "test_pending",
                    "amber",
                    "It has not run since it was built. Run weaver test.",
                    "tests",
                )
            ]
        if status.completed and changed > status.completed:
            message = f"{ancestor} has been loaded or built since it passed."
            return [self.finding(id, "test_stale_dependency", "amber", message, "tests")]
        return []


def stale_tables(estate: Estate, read: Read, as_of: datetime | None) -> set[ObjectId]:
    assessment = Assessment(estate, read, as_of)
    return {id for id, facts in estate.objects.items() if facts.load and assessment.load_findings(id)}
