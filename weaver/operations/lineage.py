"""`weaver lineage`: what each object and column is made from, and what is made from it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, find_object
from weaver.basics.report import Report
from weaver.basics.states import Kind
from weaver.building.compile.shapes import Shapes
from weaver.engines.inventory import Inventory
from weaver.errors import ConfigError, DatabaseError, SqlError, UnreadFiles
from weaver.operations.scope import Scope
from weaver.project.datasets.declarations import Source
from weaver.project.expansion import expand
from weaver.project.lineage.objects import Lineage, trace
from weaver.project.model import Declared, Generated
from weaver.project.project import Project
from weaver.sql.types import Column


@dataclass(frozen=True)
class Traced:
    object_id: str
    kind: str
    reads: list[str]
    columns: dict[str, list[str]]  # each column's direct sources, as "identity[column]"
    origins: dict[str, list[str]]  # the columns that those sources come from in the end


@dataclass(frozen=True)
class LineageReport(Report):
    object_id: str | None  # the one asked about; `upstream` and `downstream` are its own
    upstream: list[str]
    downstream: list[str]
    objects: list[Traced]
    warnings: list[str]


def lineage(project: Project, name: str | None, scope: Callable[[], Scope]) -> LineageReport:
    """`scope` is called only for a Source that does not declare all of its columns."""
    traced = trace(project.dialect, project.objects)
    subject = str(find_object(name, traced)) if name else None
    upstream, downstream = _relatives(subject, traced) if subject else ([], [])
    related = {subject, *upstream, *downstream}
    shown = [id for id in traced if not subject or str(id) in related]

    expanded, warnings = _expanded(project, shown, scope)
    objects = {**project.objects, **expanded}
    if expanded:
        traced = trace(project.dialect, objects)
        upstream, downstream = _relatives(subject, traced) if subject else ([], [])
    origins = _Origins(objects, traced)
    described = [
        Traced(
            str(id),
            objects[id].kind.lower(),
            list(traced[id].reads),
            {column: list(sources) for column, sources in traced[id].columns.items()},
            {column: origins.of(sources) for column, sources in traced[id].columns.items()},
        )
        for id in shown
    ]
    return LineageReport(subject, upstream, downstream, described, warnings)


def _expanded(
    project: Project, wanted: Iterable[ObjectId], scope: Callable[[], Scope]
) -> tuple[dict[ObjectId, Declared], list[str]]:
    """A source that cannot be read leaves its tables in the graph, without their columns."""
    expanded: dict[ObjectId, Declared] = {}
    unread: dict[str, None] = {}
    known: dict[tuple[str, str], tuple[Column, ...]] = {}
    with ExitStack() as stack:

        @cache
        def shapes() -> Shapes:
            found = scope()
            server, configuration = stack.enter_context(found.connected()), found.configuration
            return Shapes(partial(Inventory, server), configuration.catalogue or "", configuration.targets)

        def columns_of(source: Source) -> tuple[Column, ...]:
            if not source.is_extracted and source.item not in shapes().targets:
                raise ConfigError(f"Warehouse/{source.item} has no target. Add it under targets.")
            if (key := (source.item, source.name)) not in known:
                known[key] = shapes().source_columns(source)
            return known[key]

        for id in wanted:
            if isinstance(generated := project.objects[id], Generated):
                try:
                    expanded[id] = expand(project, generated, columns_of)
                except (ConfigError, DatabaseError, SqlError, UnreadFiles) as error:
                    unread[f"Some columns are not traced. {error}"] = None
    return expanded, list(unread)


def _relatives(subject: str, traced: Mapping[ObjectId, Lineage]) -> tuple[list[str], list[str]]:
    reads = {str(id): each.reads for id, each in traced.items()}
    readers: dict[str, list[str]] = {}
    for reader, names in reads.items():
        for name in names:
            readers.setdefault(name, []).append(reader)
    upstream = reach([subject], lambda each: reads.get(each, ()))
    return upstream[1:], reach([subject], lambda each: readers.get(each, ()))[1:]


class _Origins:
    def __init__(self, objects: Mapping[ObjectId, Declared], traced: Mapping[ObjectId, Lineage]) -> None:
        self._sources = {
            f"{id}[{name}]": sources for id, each in traced.items() for name, sources in each.columns.items()
        }
        # A physical shortcut's columns are not known by name, but each is its source's.
        shortcuts = [id for id in traced if objects[id].kind == Kind.SHORTCUT]
        self._behind = {str(id): traced[id].reads[0] for id in shortcuts}

    def _step(self, column: str) -> tuple[str, ...]:
        owner, _, name = column.partition("[")
        if column not in self._sources and owner in self._behind:
            return (f"{self._behind[owner]}[{name}",)
        return self._sources.get(column, ())

    def of(self, sources: Iterable[str]) -> list[str]:
        return sorted(each for each in reach(sources, self._step) if not self._step(each))
