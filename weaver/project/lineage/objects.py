"""Which objects each Table, View and shortcut reads, and which of their columns feed each of its own."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import DELETED, INSERTED, UPDATED
from weaver.project.companions import REJECTS
from weaver.project.datasets.declarations import Source
from weaver.project.documents.columns import stored_columns
from weaver.project.header.fields import MANAGED
from weaver.project.history import added_names
from weaver.project.lineage.columns import NO_COLUMNS, ColumnId, Columns, Tracer
from weaver.project.model import Declared, Document, Extract, History, Shortcut, Table, Validation
from weaver.reading.yaml_text import fold

# sqlglot warns of each statement that it can only keep as text, which here is no fault of the user's.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_UNKNOWN = Columns([], ("",))  # as if selected with * from a table whose columns are not known


class Lineage(NamedTuple):
    reads: tuple[str, ...]  # full identities; outside names as written
    columns: dict[str, tuple[ColumnId, ...]]  # each column's direct sources
    is_whole: bool = False  # whether those are known to be all of its columns
    used: frozenset[ColumnId] = frozenset()  # every column that it reads, if only to join or filter
    behind: str = ""  # the one table that it reads, if it passes on columns of that which are not known


def trace(
    dialect: str, objects: Mapping[ObjectId, Declared], *, with_validations: bool = False
) -> dict[ObjectId, Lineage]:
    """`objects` are the project's, producers first, with Generated nodes expanded where they could be."""
    shapes: dict[ObjectId, Columns] = {}
    traced = {}
    for identity, declared in objects.items():
        if isinstance(declared, Validation) and not with_validations:
            continue
        reader = _Reader(declared, objects, shapes, dialect)
        shapes[identity] = found = reader.columns()
        shown = {name: tuple(sorted(sources)) for name, sources in found.named if name}
        reads = reader.reads()
        behind = reads[0] if len(reads) == 1 and found.starred == reads else ""
        traced[identity] = Lineage(reads, shown, _is_whole(found), frozenset(reader.used), behind)
        if isinstance(declared, Table):
            every = stored_columns(declared, declared.header.columns or shown)
            is_whole = declared.header.columns or (shown and not found.starred)
            starred = () if is_whole else _UNKNOWN.starred
            shapes[identity] = Columns([(name, frozenset()) for name in every], starred)
    return traced


def label_of(source: Source, objects: Mapping[ObjectId, Declared]) -> str:
    """The name in a `Lineage` of what a Source reads."""
    keys = source.keys
    if source.is_extracted:
        return _remote_label(keys.connection, keys.table)
    return _label(source.item, keys.table, objects)


@dataclass
class _Reader:
    declared: Declared
    objects: Mapping[ObjectId, Declared]
    shapes: Mapping[ObjectId, Columns]  # the columns of the objects that have been traced so far
    dialect: str
    used: set[ColumnId] = field(default_factory=set)

    def reads(self) -> tuple[str, ...]:
        declared = self.declared
        names = [str(each) for each in declared.parents]
        if isinstance(declared, Shortcut):
            return tuple(names or [declared.written])
        if isinstance(declared, Document):
            names += [_label(declared.id.item, parts, self.objects) for parts in declared.body.reads]
        else:
            names += [each.reference for each in declared.dependencies if not each.on]
        for extract in declared.extracts if isinstance(declared, Table) else ():
            names += [_remote(extract, parts) for parts in extract.query.reads]
        return tuple(name for name in dict.fromkeys(names) if name != str(declared.id))

    def columns(self) -> Columns:
        declared = self.declared
        if isinstance(declared, Shortcut):
            source = declared.parents[0] if declared.parents else None
            return _through(str(source or declared.written), self.shapes.get(source) if source else None)
        if isinstance(declared, History):
            return self._history(declared.parents[0])
        if not isinstance(declared, Document):
            return _UNKNOWN
        tracer = Tracer(self._table, self.dialect)
        for extract in declared.extracts if isinstance(declared, Table) else ():
            remote = Tracer(partial(_remote_table, extract), self.dialect)
            tracer.temporary[extract.into] = remote.result(extract.query.statements) or NO_COLUMNS
            self.used |= remote.used
        found = tracer.result(declared.body.statements)
        self.used |= tracer.used
        if found is None:
            return _UNKNOWN
        if not isinstance(declared, Table):
            return found
        names = list(declared.header.columns or ()) or [n for n, _ in found.named if n != REJECTS.marker.name]
        named = {name: found.sources(name) or frozenset() for name in names}
        for key in declared.hashed_keys:
            named[key.name] = frozenset().union(*(found.sources(name) or () for name in key.columns))
        return Columns(list(named.items()), () if declared.header.columns else found.starred)

    def _history(self, id: ObjectId) -> Columns:
        table, (named, starred) = self.objects[id], _through(str(id), self.shapes.get(id))
        own = added_names(table.header) if isinstance(table, Table) else []
        carried = [(name, sources) for name, sources in named if fold(name) not in MANAGED]
        return Columns(
            [*carried, *((name, frozenset()) for name in (*own, INSERTED, UPDATED, DELETED))], starred
        )

    def _table(self, parts: tuple[str, ...]) -> Columns:
        item = self.declared.id.item
        identity = _identity(item, parts, self.objects)
        return _through(_label(item, parts, self.objects), self.shapes.get(identity) if identity else None)


def _identity(item: str, parts: tuple[str, ...], objects: Mapping[ObjectId, Declared]) -> ObjectId | None:
    identity = ObjectId(item, *parts) if len(parts) == 2 else None
    return identity if identity in objects else None


def _label(item: str, parts: tuple[str, ...], objects: Mapping[ObjectId, Declared]) -> str:
    return str(_identity(item, parts, objects) or ".".join(parts))


def _is_whole(found: Columns) -> bool:
    return bool(found.named) and not found.starred and all(name for name, _ in found.named)


def _remote(extract: Extract, parts: tuple[str, ...]) -> str:
    return _remote_label(extract.connection, extract.table if extract.files else parts)


def _remote_label(connection: str | None, parts: tuple[str, ...]) -> str:
    return f"{connection or 'seeds'}:{'.'.join(parts)}"


def _remote_table(extract: Extract, parts: tuple[str, ...]) -> Columns:
    return _through(_remote(extract, parts), None)


def _through(label: str, shape: Columns | None) -> Columns:
    """An object's columns as its readers see them: each comes from the object itself."""
    named = [(name, frozenset({ColumnId.of(label, name)})) for name, _ in shape.named] if shape else []
    return Columns(named, (label,) if shape is None or shape.starred else ())
