"""Turning names into dependencies, and putting objects in order."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from weaver.basics.graphs import Vertex
from weaver.basics.identity import ObjectId
from weaver.errors import GraphError, did_you_mean
from weaver.project.header.fields import COLUMN_SET_BYTES
from weaver.project.model import Declared, Dependency, Shortcut, Table, Validation
from weaver.reading.problems import Problems
from weaver.sql.names import Read
from weaver.sql.words import words

CATALOGUE_VIEWS = words("Installation Log Bookmark LoadStatus LoadStatistic TestStatus")

# Finding a near name looks at every name, so a project with thousands of faults gets only a few hints.
_HINTED_PROBLEMS = 20


class Names:
    """Every object of a project. `broken` names those whose files have faults: reading one is no error."""

    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self.objects: dict[ObjectId, Declared] = {}
        self.broken: set[ObjectId] = set()
        self._by_fold: dict[tuple[str, str], Declared] = {}

    def add(self, declared: Declared) -> bool:
        identity = declared.id
        other = self._by_fold.setdefault((identity.item, identity.local.casefold()), declared)
        if other is declared:
            self.objects[identity] = declared
            return True
        how = "is also declared" if other.id == identity else f'differs only by case from "{other.id.local}"'
        message = f'"{identity.local}" {how} in {other.path}. Rename one.'
        self.problems.add(declared.path, first_line(declared), message)
        self.broken.add(identity)
        return False

    def ignoring_case(self, item: str, local: str) -> Declared | None:
        return self._by_fold.get((item, local.casefold()))

    def hint(self, missing: ObjectId) -> str:
        if twin := self.ignoring_case(missing.item, missing.local):
            return f' Names are case-sensitive: did you mean "{twin.id.local}"?'
        if len(self.problems) > _HINTED_PROBLEMS:
            return ""
        return did_you_mean(missing.local, (each.local for each in self.objects if each.item == missing.item))

    def dependencies(
        self, reader: Declared, reads: Iterable[Read], *, may_be_outside: bool = False
    ) -> tuple[Dependency, ...]:
        """`may_be_outside` leaves unknown names for Build to find: a Source has no `Dependencies` key."""
        found: dict[str, Dependency] = {}
        for parts, line in reads:
            reference = ".".join(parts)
            wanted = ObjectId(reader.id.item, *parts) if len(parts) == 2 else None
            if wanted and wanted.schema == "_" and wanted.name in CATALOGUE_VIEWS:
                wanted = None
            if wanted and may_be_outside and not self.ignoring_case(wanted.item, wanted.local):
                wanted = None
            if wanted == reader.id and isinstance(reader, Table):
                continue
            if fault := self._fault(reader, wanted, reference):
                self.problems.add(reader.path, line, fault, GraphError)
            else:
                found.setdefault(reference, Dependency(reference, wanted))
        return tuple(found.values())

    def _fault(self, reader: Declared, wanted: ObjectId | None, reference: str) -> str | None:
        if len(reference.encode()) > COLUMN_SET_BYTES:
            return f'The name "{reference[:40]}..." is longer than {COLUMN_SET_BYTES:,} bytes.'
        if wanted is None or wanted in self.broken:
            return None
        if isinstance(self.objects.get(wanted), Validation):
            return f'"{reference}" is a validation, which has no rows to read. Read a Table or View.'
        if wanted == reader.id:
            return f'"{reference}" reads itself, which only a Table can do.'
        if wanted in self.objects:
            return None
        if wanted.schema == "_":
            return f'"{reference}" cannot be read. Schema _ offers {", ".join(sorted(CATALOGUE_VIEWS))}.'
        remedy = " Declare it or a shortcut to it, or list what is managed under Dependencies."
        remedy = self.hint(wanted) or remedy
        return f'"{reference}" is not a Table, View or shortcut of Warehouse/{wanted.item}.{remedy}'


def first_line(declared: Declared) -> int:
    """The line of its ID, where a fault in the whole object is reported."""
    ids = [line for key, line in declared.lines.items() if key.endswith(" ID")]
    return min(ids or declared.lines.values(), default=1)


def in_order(
    objects: Mapping[ObjectId, Declared], preferred: Mapping[ObjectId, Sequence[ObjectId]], problems: Problems
) -> dict[ObjectId, Declared]:
    """Producers before their consumers, and if possible each object after those `preferred` for it.

    Cycles are reported, among objects and among items.
    """
    parents = {each: objects[each].parents for each in sorted(objects)}
    ordered, cycles = _sorted({each: (*parents[each], *preferred.get(each, ())) for each in parents})
    if cycles:
        ordered, cycles = _sorted(parents)
    for cycle in cycles:
        start = objects[cycle[0]]
        same_item = all(each.item == start.id.item for each in cycle)
        chain = " reads ".join(each.local if same_item else str(each) for each in (*cycle, cycle[0]))
        line, remedy = start.lines.get("Dependencies") or first_line(start), "Remove one of them."
        for id, read in pairwise((*cycle, cycle[0])):
            if read not in objects[id].row_parents:
                start, lines = objects[id], objects[id].lines
                line = lines.get("Audits") or lines.get("Checks") or first_line(start)
                remedy = (
                    f"A check or audit of {id.local} reads {read.local}. Move it to a table that loads later."
                )
        problems.add(start.path, line, f"Dependencies form a cycle: {chain}. {remedy}", GraphError)
    links: dict[str, dict[str, Shortcut]] = {}
    for shortcut in objects.values():
        if isinstance(shortcut, Shortcut) and shortcut.parents:
            links.setdefault(shortcut.id.item, {}).setdefault(shortcut.source.database, shortcut)
    for items in _sorted({item: list(links[item]) for item in sorted(links)})[1]:
        chain = " reads ".join(f"Warehouse/{item}" for item in (*items, items[0]))
        start = links[items[0]][items[1]]
        message = f"Logical shortcuts form a cycle of items: {chain}. Let data flow one way between them."
        problems.add(start.path, first_line(start), message, GraphError)
    return {each: objects[each] for each in ordered}


def _sorted(parents: Mapping[Vertex, Sequence[Vertex]]) -> tuple[list[Vertex], list[list[Vertex]]]:
    """The nodes that can be ordered, and every cycle that holds up the rest."""
    sorter = TopologicalSorter[Vertex](dict.fromkeys(parents, ()))
    for node in parents:
        sorter.add(node, *(each for each in parents[node] if each in parents))
    with suppress(CycleError):  # it names only one cycle, so all of them are found below
        sorter.prepare()
    ordered: list[Vertex] = []
    while ready := sorter.get_ready():
        ordered += ready
        sorter.done(*ready)
    stuck = parents.keys() - ordered
    cycles = []
    seen = set(ordered)
    for node in parents:
        trail = []
        while node not in seen:
            seen.add(node)
            trail.append(node)
            node = next(each for each in parents[node] if each in stuck)
        if node in trail:
            cycles.append(trail[trail.index(node) :])
    return ordered, cycles
