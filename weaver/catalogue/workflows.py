"""Workflows and their events. Both tables only grow while a workflow is live."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from weaver.basics.identity import ObjectId
from weaver.basics.states import EventKind, WorkflowKind
from weaver.basics.text import cut
from weaver.catalogue.database import Database, Sql
from weaver.catalogue.definitions import about
from weaver.engines.session import Row, Session
from weaver.program.ledger import Receipt

T = TypeVar("T")


class Workflow(NamedTuple):
    number: int
    id: str
    kind: WorkflowKind
    schedule: str | None
    owner: str | None  # the command-line process that drives it; none if the Function App does
    token: str
    created: datetime
    options: str  # encoded, as the plan is
    plan: str | None  # none for a run that has to wait for a Build

    def __repr__(self) -> str:
        return f"<workflow {self.id}>"  # not its token


class Event(NamedTuple):
    kind: EventKind
    node: str | None
    at: datetime
    until: datetime | None
    result: str | None  # a `Result`, or a `RunStatus` where the event ends a workflow
    message: str | None = None
    started: datetime | None = None
    details: Mapping[str, Any] = {}
    id: str = ""
    task: str | None = None  # of a node's outcome


class Recent(NamedTuple):
    events: Sequence[Event]  # those stamped after some time, without details
    earlier: int  # how many others there are
    now: datetime


_WORKFLOW = """w.[Workflow number], w.[Workflow ID], w.[Kind], w.[Schedule], w.[Owner], w.[Status token],
    w.[Created datetime], w.[Options], {plan}"""
_EVENT_COLUMNS = {
    "kind": "Event",
    "node": "Node",
    "at": "Event datetime",
    "until": "Until datetime",
    "result": "Result",
    "message": "Message",
    "started": "Started datetime",
    "id": "Event ID",
    "task": "Task type",
}
_EVENT = ", ".join(f"e.[{column}]" for column in _EVENT_COLUMNS.values())


def _event(row: Sequence[Any], details: str | None = None) -> Event:
    fields: dict[str, Any] = dict(zip(_EVENT_COLUMNS, row, strict=False), kind=EventKind(row[0]))
    return Event(**fields, details=json.loads(details) if details else {})


def unsaved_event(row: Mapping[str, Any]) -> Event:
    """The event that a row will be once it is inserted, without its details."""
    return _event([row.get(column) for column in _EVENT_COLUMNS.values()])


class Workflows:
    def __init__(self, catalogue: Database, session: Session | None = None) -> None:
        self.catalogue = catalogue
        self._session = session

    def read(self, template: str, **values: object) -> Sequence[Row]:
        if self._session:
            return self._session.rows(self.catalogue.sql(template, **values))
        return self.catalogue.read(template, **values)

    def write(self, *statements: str) -> None:
        (self._session.run if self._session else self.catalogue.write)(*statements)

    def in_gate(self, work: Callable[["Workflows"], T]) -> T:
        """Do `work` exclusively, by first updating the one row of `_.Gate`. A conflict retries it all."""

        def gated(session: Session) -> T:
            session.run(self.catalogue.sql("update _.Gate set [Workflow number] = [Workflow number] + 1"))
            return work(Workflows(self.catalogue, session))

        return self.catalogue.atomically(gated)

    def format(self) -> int:
        return int(self.read("select [Format version] from _.Gate")[0][0])

    # Workflows

    def _select(self, rest: str, *, planned: bool = True, most: int = 0, **values: object) -> list[Workflow]:
        plan = self.catalogue.sql("w.[Plan]" if planned else "null")
        selection = f"{_WORKFLOW} from _.Workflow as w {rest}"
        query = self.catalogue.dialect.first(most, selection) if most else f"select {selection}"
        rows = self.read(query, plan=plan, **values)
        return [Workflow(number, id, WorkflowKind(kind), *more) for number, id, kind, *more in rows]

    def find(self, id: str) -> Workflow | None:
        return next(iter(self._select("where w.[Workflow ID] = {id}", id=id)), None)

    def with_key(self, key_hash: str) -> Workflow | None:
        return next(iter(self._select("where w.[Idempotency hash] = {key}", key=key_hash)), None)

    def live(self) -> list[Workflow]:
        """Those that have not ended, oldest first."""
        [(oldest,)] = self.read("select [Oldest live number] from _.Gate")
        return self._select(
            """where w.[Workflow number] >= {oldest} and not exists (
                select 1 from _.WorkflowEvent as e
                where e.[Event] = 'ended' and e.[Workflow number] >= {oldest}
                    and e.[Workflow number] = w.[Workflow number])
            order by w.[Workflow number]""",
            oldest=oldest,
        )

    def recent_runs(self, most: int) -> list[tuple[Workflow, list[Event]]]:
        """The newest first, each with its start and end."""
        kinds = [kind for kind in WorkflowKind if kind.is_run]
        newest_first = "where w.[Kind] in ({kinds}) order by w.[Workflow number] desc"
        found = self._select(newest_first, planned=False, most=most, kinds=kinds)
        events: dict[int, list[Event]] = {workflow.number: [] for workflow in found}
        for number, *row in self.read(
            f"""select e.[Workflow number], {_EVENT} from _.WorkflowEvent as e
            where e.[Event] in ('started', 'ended') and e.[Workflow number] >= {{oldest}}""",
            oldest=min(events, default=0),
        ):
            events.get(number, []).append(_event(row))
        return [(workflow, events[workflow.number]) for workflow in found]

    def insert(self, workflow: Workflow, key_hash: str | None, oldest_live: int | None) -> Workflow:
        """Give a workflow its number and time. Call it only inside `in_gate`."""
        [(number, now)] = self.read("select [Workflow number], {now} from _.Gate")
        row = {
            "Workflow number": number,
            "Workflow ID": workflow.id,
            "Kind": workflow.kind,
            "Schedule": workflow.schedule,
            "Owner": workflow.owner,
            "Status token": workflow.token,
            "Idempotency hash": key_hash,
            "Created datetime": now,
            "Options": workflow.options,
            "Plan": workflow.plan,
        }
        mark = self.catalogue.sql("update _.Gate set [Oldest live number] = {n}", n=oldest_live or number)
        self.write(*self.catalogue.inserts("Workflow", [row]), mark)
        return workflow._replace(number=number, created=now)

    # Events

    def events(self, workflow: Workflow) -> tuple[list[Event], datetime]:
        """Every event of a workflow, in full, and the time now."""
        rows = self.read(
            f"""select {_EVENT}, e.[Details], {{now}}
            from _.WorkflowEvent as e where e.[Workflow number] = {{number}}""",
            number=workflow.number,
        )
        now = rows[0][-1] if rows else self.read("select {now}")[0][0]
        return [_event(row, row[-2]) for row in rows], now

    def run_events(self, workflow: Workflow) -> tuple[list[Event], datetime]:
        """Those that are about the whole run, without details."""
        rows = self.read(
            f"""select {_EVENT}, {{now}} from _.WorkflowEvent as e
            where e.[Workflow number] = {{number}} and e.[Event] not in ('heartbeat', 'revived')
                and e.[Node] is null""",
            number=workflow.number,
        )
        return [_event(row) for row in rows], rows[0][-1] if rows else workflow.created

    def events_since(self, workflow: Workflow, since: datetime) -> Recent:
        """One statement, so that the count and the events are of the same moment."""
        rows = self.read(
            f"""select {_EVENT}, c.earlier, {{now}}
            from (
                select count(*) as earlier from _.WorkflowEvent
                where [Workflow number] = {{number}} and [Event datetime] <= {{since}}
            ) as c
            left join _.WorkflowEvent as e
                on e.[Workflow number] = {{number}} and e.[Event datetime] > {{since}}""",
            number=workflow.number,
            since=since,
        )
        return Recent([_event(row) for row in rows if row[0]], *rows[0][-2:])

    def in_doubt(self) -> list[tuple[str, str]]:
        """The workflow ID and node of each load that ended without a receipt, and might still commit."""
        query = "select e.[Workflow ID], e.[Node] from _.WorkflowEvent as e where e.[Event] = "
        rows = self.read(
            f"""{query} 'unknown' and e.[Task type] = 'load'
            except {query} 'settled' and e.[Workflow number] in (
                select [Workflow number] from _.WorkflowEvent where [Event] = 'unknown')"""
        )
        return sorted((workflow, node) for workflow, node in rows)

    def event(
        self,
        workflow: Workflow,
        kind: EventKind,
        node: str | None = None,
        *,
        lasting: timedelta | None = None,
        result: str | None = None,
        message: str | None = None,
        details: Mapping[str, object] | None = None,
    ) -> dict[str, object]:
        """A row for `record`."""
        return {
            "Workflow number": workflow.number,
            "Workflow ID": workflow.id,
            "Event ID": uuid.uuid4().hex,
            "Event": kind,
            "Node": node,
            "Event datetime": self.moment(),
            "Until datetime": None if lasting is None else self.moment(lasting),
            "Result": result,
            "Message": cut(message),
            "Details": details and json.dumps(details, default=datetime.isoformat),
        }

    def moment(self, later: timedelta | None = None) -> object:
        """Now, or now plus `later`, by the database's clock."""
        now = self.catalogue.now
        return now if later is None else Sql(self.catalogue.dialect.earlier(now, -later))

    def record(self, *events: Mapping[str, object], bookmarks: Sequence[Mapping[str, object]] = ()) -> None:
        inserts = self.catalogue.inserts
        self.write(*inserts("WorkflowEvent", events), *inserts("BookmarkHistory", bookmarks))


def bookmark_row(workflow: Workflow, id: ObjectId, receipt: Receipt) -> dict[str, object]:
    return {
        **about(id),
        "Fence number": receipt.fence,
        "Workflow ID": workflow.id,
        "Started datetime": receipt.started,
        "Bookmark datetime": receipt.bookmark,
    }


def copy_bookmark(catalogue: Database, workflow: Workflow, id: ObjectId, receipt: Receipt) -> list[str]:
    return catalogue.inserts("BookmarkHistory", [bookmark_row(workflow, id, receipt)])
