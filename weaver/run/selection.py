"""From options and the installed estate to a plan."""

import heapq
import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from graphlib import TopologicalSorter

from weaver.catalogue.definitions import Estate, reach
from weaver.errors import CatalogueStateError, CommandError, ConfigError, did_you_mean
from weaver.project.identity import ObjectId
from weaver.run.plan import Node, Options, Plan, node_id

MOST_NODES = 20_000
MOST_NAMES, LONGEST_NAME, MOST_REPEATS, MATCH_SECONDS = 100, 1000, 10_000, 0.5


def make_plan(estate: Estate, options: Options, find_stale: Callable[[], Collection[ObjectId]]) -> Plan:
    check_options(options)
    items = estate.items(options.items)
    inside = {id for id in estate.objects if id.item in items}
    tables = _select_tables(estate, options, inside, find_stale) if options.load else set()
    validations = {id for id in inside if options.test and estate.objects[id].is_validation}
    if not options.load:
        validations = matching(options.names, validations, "validation")
    if options.only is not None:
        validations = {id for id in validations if tables or str(id) in options.only}
    if len(tables) + len(validations) > MOST_NODES:
        raise CommandError(
            f"A run takes at most {MOST_NODES:,} nodes. Select fewer, by item or by name.", "items"
        )
    _check_selection(estate, options, tables, validations)

    upstream = _nearest_upstream(estate, tables, inside)
    ids = {id: node_id("load", estate.targets[id.item], id) for id in tables}
    nodes = [
        _node(estate, id, sorted(ids[each] for each in upstream[id])) for id in _in_order(estate, upstream)
    ]
    # Waiting for the loads that nothing depends on is waiting for them all.
    last = sorted(set(ids.values()).difference(*(node.parents for node in nodes)))
    nodes += [_node(estate, id, last) for id in sorted(validations, key=str)]
    outside = [
        (node.id, name) for node in nodes if node.is_load for name in estate.objects[node.object].outside
    ]
    return Plan(nodes, items, outside)


def check_options(options: Options) -> None:
    if options.reload and options.stale:
        raise CommandError("--reload cannot be combined with --stale. Name what to reload.", "reload")
    if options.as_of and not options.stale:
        raise CommandError("--as-of only has a meaning with --stale. Add that, or leave it out.", "as_of")
    if options.concurrency is not None and options.concurrency < 1:
        raise CommandError("--concurrency must be 1 or more.", "concurrency")
    matching(options.names, None, "")


def read_time(value: str | datetime, field: str) -> datetime:
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except ValueError:
        moment = None
    if not moment or not moment.tzinfo:
        raise CommandError(f'"{value}" is not a time with a zone. Write it like 2026-03-01T09:30:00Z.', field)
    return moment


def matching(patterns: Sequence[str], ids: Collection[ObjectId] | None, noun: str) -> set[ObjectId]:
    """Those whose whole `Schema.Object` matches a pattern; all, with no pattern. None only checks the patterns."""
    if not patterns:
        return set(ids or ())
    import regex  # unlike `re`, it can be given a time limit

    if len(patterns) > MOST_NAMES:
        raise CommandError(f"At most {MOST_NAMES} names may be given. One pattern can match many.", "names")
    found: set[ObjectId] = set()
    deadline = time.monotonic() + MATCH_SECONDS + len(patterns) * len(ids or ()) * 1e-5
    for pattern in patterns:
        repeats = math.prod(max(int(count[:9]), 1) for count in re.findall(r"\{(\d+)", pattern))
        if not pattern.strip() or len(pattern) > LONGEST_NAME or repeats > MOST_REPEATS:
            limits = f"1 to {LONGEST_NAME:,} characters, with at most {MOST_REPEATS:,} counted repeats"
            raise CommandError(f"A name must be a regular expression of {limits}.", "names")
        try:
            matches = regex.compile(pattern, regex.IGNORECASE).fullmatch
            matched = {
                id for id in ids or () if matches(id.local, timeout=max(deadline - time.monotonic(), 1e-3))
            }
        except (regex.error, RecursionError) as error:
            hint = 'Write ".*" for any text.'
            raise CommandError(f'"{pattern}" is not a regular expression: {error}. {hint}', "names") from None
        except TimeoutError:
            raise CommandError(f'"{pattern}" takes too long to match. Simplify it.', "names") from None
        matched = matched or {
            id for id in ids or () if pattern.lower() in (str(id).lower(), id.local.lower())
        }
        if ids is not None and not matched:
            hint = did_you_mean(pattern, [id.local for id in ids]) or " It must match a whole Schema.Object."
            raise CommandError(f'"{pattern}" matches no installed {noun}.{hint}', "names")
        found |= matched
    return found


def _select_tables(
    estate: Estate, options: Options, inside: set[ObjectId], find_stale: Callable[[], Collection[ObjectId]]
) -> set[ObjectId]:
    loaded = {id for id in inside if estate.objects[id].load}
    if options.only is not None:
        seeds = selected = {id for id in loaded if str(id) in options.only}
    else:
        seeds = matching(options.names, loaded, "table")
        seeds = selected = seeds.intersection(find_stale()) if options.stale else seeds
        for wanted, step in (
            (options.ancestors, estate.parents),
            (options.descendants, estate.children.__getitem__),
        ):
            if wanted:
                selected = selected | loaded & reach(
                    seeds, lambda id, step=step: inside.intersection(step(id))
                )  # type: ignore[misc]
    return selected | {raw for id in selected for raw in estate.objects[id].raw_tables if raw in loaded}


def _check_selection(
    estate: Estate, options: Options, tables: set[ObjectId], validations: set[ObjectId]
) -> None:
    for id in sorted(tables | validations):
        facts = estate.objects[id]
        for parent in facts.parents:
            if parent not in estate.objects:
                raise CatalogueStateError(
                    f"{id} depends on {parent}, which is not installed. Run weaver build."
                )
        if facts.peppered and not os.environ.get("WEAVER_PEPPER"):
            raise ConfigError(
                f"{id} has hashed keys, but WEAVER_PEPPER is not set. Set it to this environment's secret."
            )
    for consumer, facts in sorted(estate.objects.items()) if options.reload else ():
        if consumer in tables or facts.load not in ("append-only", "keyed incremental"):
            continue
        for table in sorted(estate.tables_read(consumer) & tables):
            if facts.load == "append-only" or estate.objects[table].identity:
                harm = (
                    "would append its rows again"
                    if facts.load == "append-only"
                    else "would keep its old identities"
                )
                raise CommandError(
                    f"Reloading {table} alone is refused: {consumer} {harm}. Reload that too, with --descendants.",
                    "reload",
                )


def _nearest_upstream(
    estate: Estate, tables: set[ObjectId], inside: set[ObjectId]
) -> dict[ObjectId, set[ObjectId]]:
    graph = {id: [parent for parent in estate.parents(id) if parent in inside] for id in inside}
    above: dict[ObjectId, set[ObjectId]] = {}
    for id in TopologicalSorter(graph).static_order():
        above[id] = set().union(*({parent} if parent in tables else above[parent] for parent in graph[id]))
    # A view in an item that is not selected still carries rows, which its reader must not miss.
    return {id: above[id] | (estate.tables_read(id) & tables) for id in tables}


def _in_order(estate: Estate, upstream: Mapping[ObjectId, Iterable[ObjectId]]) -> list[ObjectId]:
    sorter, order = TopologicalSorter(upstream), []
    ready: list[tuple[str, str, ObjectId]] = []
    sorter.prepare()
    while sorter.is_active():
        for id in sorter.get_ready():
            heapq.heappush(ready, (estate.targets[id.item], str(id), id))
        order.append(heapq.heappop(ready)[2])
        sorter.done(order[-1])
    return order


def _node(estate: Estate, id: ObjectId, parents: Sequence[str]) -> Node:
    facts, target = estate.objects[id], estate.targets[id.item]
    task = facts.kind if facts.is_validation else "load"
    fault = None if facts.certified else f"The last Build did not finish {id}. Run weaver build."
    reads = sorted(map(str, estate.tables_read(id)))
    return Node(
        node_id(task, target, id), task, id, target, parents, reads, facts.retries, facts.timeout, fault
    )
