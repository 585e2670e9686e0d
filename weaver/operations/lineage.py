"""`weaver lineage`: what each object and column is made from, and what is made from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, find_object
from weaver.basics.report import Report
from weaver.basics.states import Kind
from weaver.operations.expanding import expand_all
from weaver.operations.scope import Scope
from weaver.project.lineage.columns import ColumnId
from weaver.project.lineage.objects import Lineage, trace
from weaver.project.lineage.origins import Origins, Step
from weaver.project.model import Declared
from weaver.project.project import Project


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

    expanded, _, warnings = expand_all(project, shown, scope)
    objects = {**project.objects, **expanded}
    if expanded:
        traced = trace(project.dialect, objects)
        upstream, downstream = _relatives(subject, traced) if subject else ([], [])
    origins = Origins(_step(objects, traced))
    described = [
        Traced(
            str(id),
            objects[id].kind.lower(),
            list(traced[id].reads),
            {column: _texts(sources) for column, sources in traced[id].columns.items()},
            {column: _texts(origins.of(sources)) for column, sources in traced[id].columns.items()},
        )
        for id in shown
    ]
    return LineageReport(subject, upstream, downstream, described, warnings)


def _texts(columns: Iterable[ColumnId]) -> list[str]:
    return sorted(map(str, columns))


def _relatives(subject: str, traced: Mapping[ObjectId, Lineage]) -> tuple[list[str], list[str]]:
    reads = {str(id): each.reads for id, each in traced.items()}
    readers: dict[str, list[str]] = {}
    for reader, names in reads.items():
        for name in names:
            readers.setdefault(name, []).append(reader)
    upstream = reach([subject], lambda each: reads.get(each, ()))
    return upstream[1:], reach([subject], lambda each: readers.get(each, ()))[1:]


def _step(objects: Mapping[ObjectId, Declared], traced: Mapping[ObjectId, Lineage]) -> Step[ColumnId]:
    # A physical shortcut's columns are not known by name, but each is its source's.
    behind = {str(id): each.reads[0] for id, each in traced.items() if objects[id].kind == Kind.SHORTCUT}
    columns = {str(id): each.columns for id, each in traced.items()}

    def sources(column: ColumnId) -> Sequence[ColumnId]:
        passed = [ColumnId.of(behind[column.owner], column.name)] if column.owner in behind else []
        return columns.get(column.owner, {}).get(column.name, passed)

    return sources
