"""Pruning old history, so that years of frequent runs stay quick."""

from datetime import datetime, timedelta

from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.positions import Positions, prune_feeds, read_positions
from weaver.catalogue.standing import upsets
from weaver.catalogue.workflows import Workflows
from weaver.errors import DatabaseError

EVERY = timedelta(hours=6)
# Every load reads the receipts, so old ones go as soon as no attempt of their run can still be alive.
RECEIPTS_KEPT = timedelta(days=2)

_NAMES = ("Item name", "Schema name", "Object name")


def prune_if_due(workflows: Workflows, kept: timedelta) -> None:
    [(pruned, now)] = workflows.read("select [Pruned datetime], {now} from _.Gate")
    if now - pruned >= EVERY:
        prune(workflows, kept)


def prune(workflows: Workflows, kept: timedelta) -> None:
    """Keeps every live workflow, every load in doubt, and each object's latest status and bookmark."""
    catalogue = Database(workflows.catalogue.server, workflows.catalogue.name)  # with no limit on its time
    workflows.write(catalogue.sql("update _.Gate set [Pruned datetime] = {now}"))
    [(now,)] = workflows.read("select {now}")
    # In this order, a run that ends meanwhile with a load in doubt is in one list or the other.
    live = workflows.live()
    in_doubt = map(workflows.find, sorted({id for id, _ in workflows.in_doubt()}))
    needed = [*live, *filter(None, in_doubt)]
    before = min([now - kept, *(workflow.created for workflow in live)])
    deletes = _old_workflows(workflows, before, [workflow.number for workflow in needed])
    catalogue.write(
        *deletes, _superseded(catalogue, "BookmarkHistory", before, []), _repeated(catalogue, before)
    )

    failures, estate = [], Estate(catalogue)
    for name in sorted({*estate.targets.values()}):
        try:
            positions = read_positions(catalogue, estate, name)
            prune_feeds(catalogue.beside(name), estate, positions, now - kept)
            _prune_target(
                catalogue, estate, name, now - RECEIPTS_KEPT, [each.id for each in needed], positions
            )
        except DatabaseError as error:  # one target that is out of reach must not leave the others to grow
            failures.append(error)
    if failures:
        raise failures[0]


def _prune_target(
    catalogue: Database, estate: Estate, name: str, before: datetime, spared: list[str], positions: Positions
) -> None:
    target = catalogue.beside(name)
    readers = {id: facts.minded for id, facts in estate.objects.items() if facts.minded}
    if any(
        estate.targets[id.item] == name and (each.minded or each.followed)
        for id, each in estate.objects.items()
    ):
        target.write(_superseded(target, "Input", before, spared))
    if any(
        estate.targets[id.item] == name and each.cursors is not None for id, each in estate.objects.items()
    ):
        target.write(_superseded(target, "Cursor", before, spared))
    # Only the old receipts show a reader in another target that this one was restored.
    following = (id for id, inputs in readers.items() if any(each.database == name for each in inputs))
    if not upsets(catalogue, estate, (id for id in following if estate.targets[id.item] != name)):
        target.write(_superseded(target, "Receipt", before, spared) + _unless_read(target, positions))


def _old_workflows(workflows: Workflows, before: datetime, spared: list[int]) -> list[str]:
    query = "select max([Workflow number]) from _.Workflow where [Created datetime] < {before}"
    [(last,)] = workflows.read(query, before=before)
    old = f"""[Workflow number] <= {{last}} and [Workflow number] not in ({{spared}})
        and [Workflow number] not in (
            select max(n.[Workflow number]) from _.WorkflowEvent as n
            where n.[Object name] is not null group by {", ".join(f"n.[{name}]" for name in _NAMES)})"""
    deletes = (f"delete from _.{table} where {old}" for table in ("Workflow", "WorkflowEvent"))
    return [workflows.catalogue.sql(each, last=last or 0, spared=[0, *spared]) for each in deletes]


def _superseded(database: Database, table: str, before: datetime, spared: list[str]) -> str:
    same = " and ".join(f"n.[{name}] = [{table}].[{name}]" for name in _NAMES)
    return database.sql(
        f"""delete from _.{table}
        where [Started datetime] < {{before}} and coalesce([Workflow ID], '') not in ({{spared}})
            and [Fence number] < (select max(n.[Fence number]) from _.{table} as n where {same})""",
        before=before,
        spared=["-", *spared],  # never empty, since `not in (null)` matches no row
    )


def _unless_read(target: Database, positions: Positions) -> str:
    """An `auto` table's position is a receipt of its input, so that receipt stays."""
    read = sorted({f"{id.local} {fence}" for id, fences in positions.items() for fence in fences if fence})
    test = " and concat([Schema name], '.', [Object name], ' ', [Fence number]) not in ({read})"
    return target.sql(test, read=read) if read else ""


def _repeated(catalogue: Database, before: datetime) -> str:
    """Each load that finds its table unchanged copies the same bookmark again."""
    same = " and ".join(f"n.[{name}] = [BookmarkHistory].[{name}]" for name in (*_NAMES, "Fence number"))
    return catalogue.sql(
        f"""delete from _.BookmarkHistory
        where [Started datetime] < {{before}} and [Started datetime] < (
            select max(n.[Started datetime]) from _.BookmarkHistory as n where {same})""",
        before=before,
    )
