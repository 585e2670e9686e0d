"""Pruning old history, so that years of frequent runs stay quick."""

from datetime import timedelta

from weaver.catalogue.database import Database
from weaver.catalogue.workflows import Workflows

EVERY = timedelta(hours=6)
# A receipt is only needed until no attempt of its run can still be alive, and every load reads them.
RECEIPTS_KEPT = timedelta(days=2)

_NAMES = ("Item name", "Schema name", "Object name")


def prune_if_due(workflows: Workflows, kept: timedelta) -> None:
    [(pruned, now)] = workflows.read("select [Pruned datetime], {now} from _.Gate")
    if now - pruned >= EVERY:
        prune(workflows, kept)


def prune(workflows: Workflows, kept: timedelta) -> None:
    """Keeps every live workflow, every unknown outcome, and each object's latest status and bookmark."""
    catalogue = workflows.catalogue
    workflows.write(catalogue.sql("update _.Gate set [Pruned datetime] = {now}"))
    [(now,)] = workflows.read("select {now}")
    unknown = map(workflows.find, {id for id, _ in workflows.unknown_outcomes()})
    needed = [*workflows.live(), *filter(None, unknown)]
    before = min([now - kept, *(workflow.created for workflow in workflows.live())])
    [(last,)] = workflows.read(
        "select max([Workflow number]) from _.Workflow where [Created datetime] < {before}", before=before
    )
    old = "[Workflow number] <= {last} and [Workflow number] not in ({needed})"
    latest = f"""select max([Workflow number]) from _.WorkflowEvent as n
        where n.[Object name] is not null group by {", ".join(f"n.[{name}]" for name in _NAMES)}"""
    values = {"last": last or 0, "needed": [0, *(workflow.number for workflow in needed)]}
    workflows.write(
        *(
            catalogue.sql(
                f"delete from _.{table} where {old} and [Workflow number] not in ({latest})", **values
            )
            for table in ("Workflow", "WorkflowEvent")
        ),
        _superseded(catalogue, "BookmarkHistory", before),
    )
    oldest_attempt = min([now - RECEIPTS_KEPT, *(workflow.created for workflow in needed)])
    targets = workflows.read("select distinct [Target name] from _.Installation")
    for target in (Database(catalogue.server, name) for (name,) in targets):
        target.write(_superseded(target, "Receipt", oldest_attempt))


def _superseded(database: Database, table: str, before: object) -> str:
    same = " and ".join(f"n.[{name}] = [{table}].[{name}]" for name in _NAMES)
    return database.sql(
        f"""delete from _.{table}
        where [Started datetime] < {{before}}
            and [Fence number] < (select max(n.[Fence number]) from _.{table} as n where {same})""",
        before=before,
    )
