"""Which objects each Table, View and shortcut reads, and which of their columns feed each of its own."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import DELETED, INSERTED, UPDATED
from weaver.project.documents.columns import stored_columns
from weaver.project.header.fields import MANAGED
from weaver.project.history import added_names
from weaver.project.lineage.columns import NO_COLUMNS, Columns, Tracer
from weaver.project.model import Declared, Extract, History, Shortcut, Stored, Table, Validation
from weaver.reading.yaml_text import fold

# sqlglot warns of each statement that it can only keep as text, which here is no fault of the user's.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_UNKNOWN = Columns([], ("",))  # as if selected with * from a table whose columns are not known


class Lineage(NamedTuple):
    reads: tuple[str, ...]  # full identities; outside names as written
    columns: dict[str, tuple[str, ...]]  # each column's direct sources, as "identity[column]"
    is_whole: bool = False  # whether those are known to be all of its columns


def trace(dialect: str, objects: Mapping[ObjectId, Declared]) -> dict[ObjectId, Lineage]:
    """`objects` are the project's, producers first, with Generated nodes expanded where they could be."""
    shapes: dict[ObjectId, Columns] = {}
    traced = {}
    for identity, declared in objects.items():
        if isinstance(declared, Validation):
            continue
        reader = _Reader(declared, objects, shapes, dialect)
        shapes[identity] = found = reader.columns()
        shown = {name: tuple(sorted(sources)) for name, sources in found.named if name}
        traced[identity] = Lineage(reader.reads(), shown, _is_whole(found))
        if isinstance(declared, Table):
            every = stored_columns(declared, declared.header.columns or shown)
            is_whole = declared.header.columns or (shown and not found.starred)
            starred = () if is_whole else _UNKNOWN.starred
            shapes[identity] = Columns([(name, frozenset()) for name in every], starred)
    return traced


@dataclass
class _Reader:
    declared: Declared
    objects: Mapping[ObjectId, Declared]
    shapes: Mapping[ObjectId, Columns]  # the columns of the objects that have been traced so far
    dialect: str

    def reads(self) -> tuple[str, ...]:
        declared = self.declared
        names = [str(each) for each in declared.parents]
        if isinstance(declared, Shortcut):
            return tuple(names or [declared.written])
        if isinstance(declared, Stored):
            names += [self._label(parts) for parts in declared.body.reads]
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
        if not isinstance(declared, Stored):
            return _UNKNOWN
        tracer = Tracer(self._table, self.dialect)
        for extract in declared.extracts if isinstance(declared, Table) else ():
            remote = Tracer(partial(_remote_table, extract), self.dialect)
            tracer.temporary[extract.into] = remote.result(extract.query.statements) or NO_COLUMNS
        found = tracer.result(declared.body.statements)
        if found is None:
            return _UNKNOWN
        if not isinstance(declared, Table):
            return found
        names = list(declared.header.columns or ()) or [name for name, _ in found.named]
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

    def _identity(self, parts: tuple[str, ...]) -> ObjectId | None:
        identity = ObjectId(self.declared.id.item, *parts) if len(parts) == 2 else None
        return identity if identity in self.objects else None

    def _label(self, parts: tuple[str, ...]) -> str:
        return str(self._identity(parts) or ".".join(parts))

    def _table(self, parts: tuple[str, ...]) -> Columns:
        identity = self._identity(parts)
        return _through(self._label(parts), self.shapes.get(identity) if identity else None)


def _is_whole(found: Columns) -> bool:
    return bool(found.named) and not found.starred and all(name for name, _ in found.named)


def _remote(extract: Extract, parts: tuple[str, ...]) -> str:
    return f"{extract.connection or 'seeds'}:{'.'.join(extract.table if extract.files else parts)}"


def _remote_table(extract: Extract, parts: tuple[str, ...]) -> Columns:
    return _through(_remote(extract, parts), None)


def _through(label: str, shape: Columns | None) -> Columns:
    """An object's columns as its readers see them: each comes from the object itself."""
    named = [(name, frozenset({f"{label}[{name}]"})) for name, _ in shape.named] if shape else []
    return Columns(named, (label,) if shape is None or shape.starred else ())
