"""What the catalogue adds to a project's site: built types, freshness and recent runs."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from weaver.basics.deadlines import Overdue, within
from weaver.basics.identity import ObjectId
from weaver.basics.states import Result
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import DEFINITION, NAMES, Estate, Facts, read_definitions
from weaver.catalogue.health import Assessment, Finding, LastResult
from weaver.catalogue.mirror import borrowed_statuses
from weaver.errors import DatabaseError
from weaver.operations.runs import RunSummary, recent
from weaver.operations.scope import Scope
from weaver.program.variables import COUNTS, column_name
from weaver.run.runs import Runs
from weaver.sql.types import SqlType, TableName

RECENT_RUNS, RECENT_OUTCOMES = 10, 5
_LONGEST_READ_SECONDS = 120


class Outcome(NamedTuple):
    """Of one object in one run. Its message is left out, since that may quote a row or name a server."""

    workflow: str | None
    result: str
    completed: datetime
    milliseconds: int | None
    counts: tuple[int | None, ...]  # rows read, inserted, updated, deleted and rejected


class Built(NamedTuple):
    """An object as the catalogue knows it."""

    name: TableName
    facts: Facts
    types: dict[str, SqlType]
    signature: str | None  # of the files that it was built from
    last: LastResult
    findings: list[Finding]
    outcomes: list[Outcome]  # the newest first

    @property
    def last_good(self) -> datetime | None:
        """When it last loaded or passed, if that is among its recent outcomes."""
        good = (Result.SUCCEEDED, Result.REJECTED)
        return next((each.completed for each in self.outcomes if each.result in good), None)


class State(NamedTuple):
    at: datetime
    objects: dict[ObjectId, Built]
    runs: list[RunSummary]


def read_state(scope: Scope, limit: float) -> State:
    """`limit` is the seconds that the catalogue has for its first answer."""
    server, name = scope.server, scope.catalogue.name
    catalogue = Database(server, name, None if server.is_private else _LONGEST_READ_SECONDS)
    if not server.exists(name):
        tables.require(catalogue)  # which refuses, before opening the server could leave a file behind
    with scope.connected():
        try:
            within(limit, lambda: server.once(name, lambda session: session.rows("select 1"), None))
        except Overdue:
            cause = f"{server} gave no answer in {limit:g} seconds."
            raise DatabaseError(f"{cause} Check the server and the network.", transient=True) from None
        tables.require(catalogue)
        return _read(catalogue)


def _read(catalogue: Database) -> State:
    estate = Estate(catalogue)
    borrowed = borrowed_statuses(catalogue, estate, catalogue.read)
    assessment = Assessment(estate, catalogue.read, None, borrowed=borrowed)
    definitions, outcomes = read_definitions(catalogue), _outcomes(catalogue)
    registered = catalogue.read(f"select {NAMES}, [Signature] from _.Registry")
    signatures = {ObjectId(*row[:3]): row[3] for row in registered}
    objects = {}
    for id, facts in estate.objects.items():
        name, definition = estate.targets.of(id), definitions.get(id)
        judge = assessment.test_findings if facts.is_validation else assessment.load_findings
        objects[id] = Built(
            name,
            facts,
            DEFINITION.decode(definition).stored if definition else {},
            signatures.get(id),
            assessment.status(id),
            judge([id]) if facts.task else [],
            outcomes[name],
        )
    return State(assessment.now, objects, recent(Runs(catalogue), RECENT_RUNS))


def _outcomes(catalogue: Database) -> dict[TableName, list[Outcome]]:
    name = "l.[Target name], l.[Schema name], l.[Object name]"
    counts = ", ".join(f"s.[{column_name(count)}]" for count in COUNTS)
    rows = catalogue.read(
        f"""select * from (
            select {name}, l.[Workflow ID], l.[Result], l.[Completed datetime], l.[Duration milliseconds],
                {counts},
                row_number() over (partition by {name} order by l.[Completed datetime] desc) as place
            from _.Log as l left join _.LoadStatistic as s on s.[Load statistic SK] = l.[Log SK]
        ) as ranked where place <= {RECENT_OUTCOMES} order by place"""
    )
    outcomes = defaultdict(list)
    for target, schema, table, workflow, result, completed, milliseconds, *counted, _ in rows:
        outcome = Outcome(workflow, result, completed, milliseconds, tuple(counted))
        outcomes[TableName(target, schema, table)].append(outcome)
    return outcomes
