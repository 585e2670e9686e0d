"""Where each table stands by its own target's receipts, for holding against the catalogue's account of it."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import MOST_LISTED, NAMES, Estate
from weaver.engines.executor import Executor
from weaver.engines.session import Session
from weaver.program import variables as v
from weaver.program.inputs import UPSET, Inputs
from weaver.program.ledger import Ledger
from weaver.sql.types import TableName

_COUNTED_TOGETHER = 50


class Standing(NamedTuple):
    fence: int
    workflow: str | None
    bookmark: datetime | None
    more: tuple[Any, ...] = ()


def read_standings(
    database: Database, table: str, item: str, ids: Collection[ObjectId], more: Sequence[str] = ()
) -> dict[ObjectId, Standing]:
    """`table` is a target's `Receipt`, or the catalogue's `BookmarkHistory`. `ids` are tables of the item."""
    names = sorted({id.name for id in ids})
    among = "and [Object name] in ({names})" if len(names) <= MOST_LISTED else ""
    same = " and ".join(f"r.[{name} name] = n.[{name} name]" for name in ("Item", "Schema", "Object"))
    rows = database.read(
        f"""select r.[Schema name], r.[Object name], r.[Fence number], r.[Workflow ID], r.[Bookmark datetime]
            {"".join(f", r.[{column}]" for column in more)}
        from _.{table} as r
        join (
            select {NAMES}, max([Fence number]) as fence from _.{table}
            where [Item name] = {{item}} {among} group by {NAMES}
        ) as n on {same} and r.[Fence number] = n.fence""",
        item=item,
        names=names,
    )
    found = {
        ObjectId(item, schema, name): Standing(fence, workflow, bookmark, tuple(rest))
        for schema, name, fence, workflow, bookmark, *rest in rows
    }
    return {id: found[id] for id in ids if id in found}


def upsets(catalogue: Database, estate: Estate, readers: Iterable[ObjectId]) -> dict[ObjectId, str]:
    """For each reader that is out of step with an input, what its next load will find."""
    found = {}
    for id in (id for id in readers if estate.objects[id].minded):
        target = catalogue.beside(estate.targets[id.item])
        if upset := target.attempt(partial(_upset, id, estate.objects[id].inputs)):
            found[id] = upset
    return found


def _upset(id: ObjectId, inputs: Sequence[Input], session: Session) -> str | None:
    executor, ledger = (
        Executor(session),
        Ledger.as_found(session.dialect, id, session.database, session.columns_of),
    )
    executor.run([*ledger.read(), *Inputs(session.dialect, ledger, inputs).read()])
    return executor.variables.get(UPSET)


def missing_rows(target: Database, ids: Sequence[ObjectId]) -> dict[ObjectId, tuple[int, int]]:
    """For each table with fewer rows than its loads left in it, the two numbers: now, and then."""
    found = {}
    for at in range(0, len(ids), _COUNTED_TOGETHER):
        batch = enumerate(ids[at : at + _COUNTED_TOGETHER], at)
        counts = "\nunion all\n".join(_count(target, place, id) for place, id in batch)
        for place, now, then in target.attempt(methodcaller("rows", counts)):
            if then and now < then:
                found[ids[place]] = now, then
    return found


def _count(target: Database, place: int, id: ObjectId) -> str:
    """Both numbers in one statement, so that no load can commit between them."""
    sql, name = target.dialect, TableName(target.name, id.schema, id.name)
    left = Ledger(sql, id, target.name).latest(id, v.STORED)
    return f"select {place}, (select {sql.count_rows} from {sql.table(name)}), {left}"


def compare_standings(
    catalogue: Database, target: Database, item: str, ids: Collection[ObjectId]
) -> dict[ObjectId, tuple[Standing, Standing]]:
    """The catalogue's, and then the target's. They are read in that order, since loads write in the other."""
    copied = read_standings(catalogue, "BookmarkHistory", item, ids)
    own = read_standings(target, "Receipt", item, ids)
    return {id: (copied.get(id, Standing(0, None, None)), own[id]) for id in own}
