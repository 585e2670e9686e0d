"""The health assessment: what is failed, stale, untested or missing."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from graphlib import TopologicalSorter
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import Result
from weaver.basics.text import iso
from weaver.catalogue.definitions import NAMES, Estate
from weaver.engines.session import Row
from weaver.project.companions import REJECTS

Reader = Callable[[str], Sequence[Row]]
Flaw = tuple[ObjectId, str, str]  # with its code and message
SEVERITIES = ("red", "amber", "green")
FRESH_FOR = timedelta(hours=24)
_STATUS = f"{NAMES}, [Result], [Workflow ID], [Started datetime], [Completed datetime]"
_FAILED = (Result.FAILED, Result.ERROR, Result.BLOCKED)


class LastResult(NamedTuple):
    result: Result = Result.PENDING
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


def load_statuses(read: Reader) -> dict[ObjectId, LastResult]:
    return _statuses(read(f"select {_STATUS} from _.LoadStatus"))


def _statuses(rows: Sequence[Row]) -> dict[ObjectId, LastResult]:
    return {ObjectId(*row[:3]): LastResult(Result(row[3]), *row[4:]) for row in rows}


class Assessment:
    def __init__(
        self,
        estate: Estate,
        read: Reader,
        as_of: datetime | None,
        doubts: Sequence[Flaw] = (),
        faulty: Collection[ObjectId] = (),
        borrowed: Mapping[ObjectId, LastResult] = {},
    ) -> None:
        """`doubts` are about loads that their targets do not bear out. The `faulty` need a Build."""
        self.estate = estate
        self._doubts: dict[ObjectId, list[tuple[str, str]]] = defaultdict(list)
        for id, code, message in doubts:
            self._doubts[id].append((code, message))
        self.now: datetime = read("select {now}")[0][0]
        self.as_of = as_of.astimezone(UTC).replace(tzinfo=None) if as_of else self.now - FRESH_FOR
        tested = _statuses(read(f"select {_STATUS}, [Failure count] from _.TestStatus"))
        self._statuses = {**load_statuses(read), **tested, **borrowed}
        self._ranged: set[ObjectId] = set()
        if any(each.range for each in estate.objects.values()):
            workflows = """select [Workflow ID] from _.Workflow where [Options] like '%"range_from":"%'"""
            rows = list(read(f"select {NAMES} from _.LoadStatus where [Workflow ID] in ({workflows})"))
            self._ranged = {ObjectId(*row) for row in rows}

        # For each object: an ancestor that is not established, and the one that was established last.
        self._unestablished: dict[ObjectId, ObjectId | None] = {}
        self._newest: dict[ObjectId, tuple[datetime, ObjectId | None]] = {}
        for id in TopologicalSorter({id: estate.parents(id) for id in estate.objects}).static_order():
            parents = estate.parents(id)
            direct = [
                p
                for p in parents
                if estate.objects[p].load or estate.objects[p].kind == "View" or p in borrowed
            ]
            lacking = [p for p in direct if not self._established(p) or self._is_doubted(p)]
            lacking += [p for p in parents if p in faulty]
            inherited = (self._unestablished[p] for p in parents)
            self._unestablished[id] = lacking[0] if lacking else next(filter(None, inherited), None)
            times = [(self._established(p) or datetime.min, p) for p in direct]
            candidates = [*times, *(self._newest[p] for p in parents)]
            self._newest[id] = max(candidates, key=lambda pair: pair[0], default=(datetime.min, None))

    def status(self, id: ObjectId) -> LastResult:
        return self._statuses.get(id, LastResult())

    def _is_doubted(self, id: ObjectId) -> bool:
        """Rows that failed a check were handled as the author asked, so its readers are sound."""
        return any(code not in ("load_check", "load_quarantined") for code, _ in self._doubts[id])

    def _established(self, id: ObjectId) -> datetime | None:
        """When it was last loaded (or built, for a view). None if that failed or has not happened."""
        return self.status(id).completed if self.status(id).result.is_good else None

    def finding(self, area: str, id: ObjectId, code: str, message: str) -> Finding:
        status = LastResult() if area == "build" else self.status(id)
        return Finding(
            area=area,
            code=code,
            severity="red" if area == "build" or code.endswith(("_failed", "_out_of_step")) else "amber",
            status=None if area == "build" else status.result.lower(),
            message=message,
            object_id=str(id),
            target=f"Warehouse/{self.estate.targets[id.item]}",
            workflow_id=status.workflow,
            started_at=iso(status.started),
            completed_at=iso(status.completed),
            failure_count=status.failures,
        )

    def load_findings(self, ids: Iterable[ObjectId]) -> list[Finding]:
        return [self.finding("load", id, *found) for id in ids for found in self._about_load(id)]

    def test_findings(self, ids: Iterable[ObjectId]) -> list[Finding]:
        return [self.finding("tests", id, *found) for id in ids for found in self._about_test(id)]

    def _about_load(self, id: ObjectId) -> Iterator[tuple[str, str]]:
        status, established = self.status(id), self._established(id)
        yield from self._doubts[id]
        if status.result == Result.PENDING:
            yield "load_pending", "It has not been loaded since it was built or last due. Run weaver load."
        if status.result in _FAILED:
            how = status.result.lower()
            yield "load_failed", f"Its last load ended {how}. See: weaver runs show {status.workflow}"
        if status.result == Result.REJECTED:
            yield "load_rejected", f"Its last load rejected rows. See {id.local}{REJECTS.suffix}."
        if not established or self.estate.objects[id].static:
            return
        if id in self._ranged and self.estate.objects[id].range:
            yield (
                "load_range_only",
                "Its last load was of a range, which brings in no other change. Run weaver load.",
            )
        if established < self.as_of:
            yield "load_stale_time", f"It was last loaded at {established:%Y-%m-%d %H:%M} UTC."
        if lacking := self._unestablished[id]:
            yield (
                "load_ancestor_unestablished",
                f"It depends on {lacking}, which is not loaded or built as it should be.",
            )
        loaded, ancestor = self._newest[id]
        if loaded > established:
            yield "load_stale_ancestor", f"{ancestor} has been loaded or built since it was."

    def _about_test(self, id: ObjectId) -> Iterator[tuple[str, str]]:
        status = self.status(id)
        if status.result in _FAILED:
            how = "failed" if status.result == Result.FAILED else "could not run"
            yield "test_failed", f"It {how}. See: weaver test --name {shlex.quote(id.local)}"
        elif status.result != Result.SUCCEEDED or not status.completed:
            yield "test_pending", "It has not run since it was built. Run weaver test."
        elif ancestor := self._changed_since(id, status.completed):
            yield "test_stale_dependency", f"{ancestor} has been loaded or built since it passed."

    def _changed_since(self, id: ObjectId, moment: datetime) -> ObjectId | None:
        """An ancestor loaded or rebuilt since then. A rebuilt table is pending, with its Build's time."""
        loaded, ancestor = self._newest[id]
        if loaded > moment:
            return ancestor
        lacking = self._unestablished[id]
        status = self.status(lacking) if lacking else LastResult()
        is_rebuilt = status.result == Result.PENDING and status.completed and status.completed > moment
        return lacking if is_rebuilt else None


def stale_tables(
    estate: Estate, read: Reader, as_of: datetime | None, borrowed: Mapping[ObjectId, LastResult]
) -> set[ObjectId]:
    assessment = Assessment(estate, read, as_of, borrowed=borrowed)
    return {id for id, facts in estate.objects.items() if facts.load and assessment.load_findings([id])}
