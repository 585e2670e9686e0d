"""How far the `auto` tables have read each input, and pruning the feeds behind them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError
from weaver.program.feeds import FEED_FENCE, FEED_STAMP
from weaver.project.companions import FEED

# For each input, each follower's fence number. None where a follower's target is out of reach.
Positions = Mapping[ObjectId, Sequence[int | None]]


class Record(NamedTuple):
    own: int  # the follower's fence number when it was written
    read: int  # the input's


def read_positions(catalogue: Database, estate: Estate, target: str) -> Positions:
    """Of the inputs in one target. A follower with no position will load whole, and so is left out."""
    followers = defaultdict[str, list[tuple[ObjectId, ObjectId]]](list)
    for id, facts in estate.objects.items():
        for followed in (each for each in facts.followed if each.database == target):
            followers[estate.targets[id.item]].append((id, followed.id))
    positions: dict[ObjectId, list[int | None]] = {
        input: [] for pairs in followers.values() for _, input in pairs
    }
    for name, pairs in followers.items():
        found = None
        with suppress(DatabaseError):
            found = latest_records(catalogue.beside(name))
        for id, input in pairs:
            if found is None or (id.schema, id.name, str(input)) in found:
                positions[input].append(found[id.schema, id.name, str(input)].read if found else None)
    return positions


def latest_records(target: Database, *, confirmed: bool = False) -> dict[tuple[str, str, str], Record]:
    """By the follower's schema and name, and the input's full name.

    A record is `confirmed` if this target has the receipt that it names. Its number alone says nothing,
    since an input that starts anew, as in a mirror, counts from 1 again.
    """
    with_receipt = """join _.Receipt as r
        on r.[Fence number] = i.[Input fence number] and r.[Started datetime] = i.[Input started datetime]
        and concat('Warehouse/', r.[Item name], '/', r.[Schema name], '.', r.[Object name]) = i.[Input]"""
    rows = target.read(
        f"""select i.[Schema name], i.[Object name], i.[Input], i.[Fence number], i.[Input fence number]
        from _.Input as i
        join (
            select [Schema name], [Object name], max([Fence number]) as fence from _.Input
            group by [Schema name], [Object name]
        ) as n on i.[Schema name] = n.[Schema name] and i.[Object name] = n.[Object name]
            and i.[Fence number] = n.fence
        {with_receipt if confirmed else ""}
        where i.[Input fence number] is not null"""
    )
    return {(schema, name, input): Record(*fences) for schema, name, input, *fences in rows}


def prune_feeds(target: Database, estate: Estate, positions: Positions, before: datetime) -> None:
    """Delete what every follower has read, and whatever is older than `before`."""
    sql, held = target.dialect, Inventory(target.server)
    for id, fences in positions.items():
        if id in estate.objects and (feed := held.find(FEED.of(estate.targets.of(id)))):
            passed = f"{sql.column(FEED_FENCE)} <= {min(each or 0 for each in fences)}" if fences else "1 = 1"
            is_old = f"{sql.column(FEED_STAMP)} < {sql.literal(before)}"
            target.write(f"delete from {sql.table(feed.name)} where {passed} or {is_old}")
