"""Making a run's plan from its options and the installed objects."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.states import Task
from weaver.catalogue.definitions import Estate
from weaver.config.patterns import matching
from weaver.errors import CatalogueStateError, CommandError, ConfigError
from weaver.run.plan import Node, Options, OutsideRead, Plan, node_id
from weaver.run.reloads import check_readers
from weaver.sql.ordered import described, is_of

MOST_NODES = 20_000


def make_plan(
    estate: Estate, options: Options, find_stale: Callable[[], Collection[ObjectId]], *, has_pepper: bool
) -> Plan:
    items = estate.items(options.items)
    inside = {id for id in estate.objects if id.item in items}
    tables = _select_tables(estate, options, inside, find_stale) if options.load else set()
    validations = _select_validations(estate, options, inside, tables) if options.test else set()
    if len(tables) + len(validations) > MOST_NODES:
        raise CommandError(
            f"A run takes at most {MOST_NODES:,} nodes. Select fewer, by item or by name.", "items"
        )
    _check_installed(estate, tables | validations, has_pepper=has_pepper)
    if options.reload:
        check_readers(estate, tables)

    upstream = _nearest_upstream(estate, tables, inside)
    ids = {id: node_id(Task.LOAD, estate.targets[id.item], id) for id in tables}
    order = _in_order(estate, upstream)
    nodes = [_node(estate, id, sorted(ids[each] for each in upstream[id])) for id in order]
    nodes += [_node(estate, id, ()) for id in sorted(validations, key=str)]  # each waits for every load
    outside = [OutsideRead(ids[id], name) for id in order for name in estate.objects[id].outside]
    return Plan(nodes, items, outside)


def _select_tables(
    estate: Estate, options: Options, inside: set[ObjectId], find_stale: Callable[[], Collection[ObjectId]]
) -> set[ObjectId]:
    loaded = {id for id in inside if estate.objects[id].load}
    if options.only is not None:
        left = set(options.only)
        selected = {id for id in loaded if str(id) in left}
    else:
        borrowed = inside & estate.borrowed if options.names else set()
        seeds = matching(options.names, loaded | borrowed, "installed table")
        if seeds and seeds <= borrowed and not options.descendants:
            cause = f"{min(seeds)} is borrowed from Warehouse/{estate.objects[min(seeds)].borrowed}"
            remedy = "Change it and run weaver build, or use weaver mirror --copy."
            raise CommandError(f"{cause}, so this mirror does not load it. {remedy}", "names")
        if options.stale:
            seeds &= set(find_stale())
        seeds = _with_ranges(estate, options, seeds) if options.range else seeds
        selected = seeds & loaded
        if options.ancestors:
            selected |= loaded.intersection(reach(seeds, lambda id: inside.intersection(estate.parents(id))))
        if options.descendants:
            selected |= loaded.intersection(reach(seeds, lambda id: inside.intersection(estate.children[id])))
    ranged = {id: type for id in sorted(selected) if options.range and (type := estate.objects[id].range)}
    for id, type in ranged.items():
        if not all(is_of(each, type) for each in options.range):
            raise CommandError(f"Each end of a range of {id} has to be {described(type)}.", "range_from")
    # A Dataset reads its range straight from its Sources, since others read its Raw tables too.
    usual = {raw for id in selected - ranged.keys() for raw in estate.objects[id].raw_tables}
    return selected | (usual & loaded)


def _with_ranges(estate: Estate, options: Options, named: set[ObjectId]) -> set[ObjectId]:
    if found := {id for id in named if estate.objects[id].range}:
        return found
    which = f"{min(named)} has no" if len(named) == 1 else "None of these tables has"
    raise CommandError(f'{which} "Range by". Add it to the header, and run weaver build.', "range_from")


def _select_validations(
    estate: Estate, options: Options, inside: set[ObjectId], tables: set[ObjectId]
) -> set[ObjectId]:
    validations = {id for id in inside if estate.objects[id].is_validation}
    if options.only is not None and not tables:  # after any new load, all are worth running again
        return {id for id in validations if str(id) in options.only}
    return validations if options.load else matching(options.names, validations, "installed validation")


def _check_installed(estate: Estate, selected: set[ObjectId], *, has_pepper: bool) -> None:
    for id in sorted(selected):
        facts = estate.objects[id]
        for parent in facts.parents:
            if parent not in estate.objects:
                raise CatalogueStateError(
                    f"{id} depends on {parent}, which is not installed. Run weaver build."
                )
        if facts.peppered and not has_pepper:
            raise ConfigError(
                f"{id} has hashed keys, but WEAVER_PEPPER is not set. Set it to this environment's secret."
            )


def _nearest_upstream(
    estate: Estate, tables: set[ObjectId], inside: set[ObjectId]
) -> dict[ObjectId, set[ObjectId]]:
    graph = {id: [parent for parent in estate.parents(id) if parent in inside] for id in inside}
    above: dict[ObjectId, set[ObjectId]] = {}
    for id in TopologicalSorter(graph).static_order():
        above[id] = set().union(*({parent} if parent in tables else above[parent] for parent in graph[id]))
    # A view in an item that is not selected still carries rows, which its reader must not miss.
    return {id: above[id] | (estate.tables_awaited(id) & tables) for id in tables}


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
    task = facts.task or Task.LOAD
    needed = [id, *filter(None, [facts.history]), *facts.audits]
    unfinished = [each for each in needed if each not in estate.objects or not estate.objects[each].certified]
    fault = f"The last Build did not finish {unfinished[0]}. Run weaver build." if unfinished else None
    reads = sorted(map(str, estate.tables_awaited(id)))
    name = node_id(task, target, id)
    following = facts.following.explanation if facts.following else ()
    return Node(name, task, id, target, parents, reads, facts.retries, facts.timeout, fault, following)
