"""A project as linked entries: one for each object, each Source and each outside table that it reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from weaver.basics.grants import Grant
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.catalogue.dictionaries import signature
from weaver.operations.docs_state import Built
from weaver.operations.expanding import Expanded
from weaver.program.target import AUDIT, HASH
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.documents.columns import stored_columns
from weaver.project.header.documents import DescribedHeader, LoadKeys, StoredKeys
from weaver.project.header.fields import Prose
from weaver.project.history import VERSION_COLUMNS, history_header, history_of
from weaver.project.lineage.objects import Lineage, label_of, trace
from weaver.project.lineage.origins import Origins
from weaver.project.model import Check, Declared, Document, Generated, History, Shortcut, Table
from weaver.project.project import Project
from weaver.sql.types import BIGINT

SOURCE, OUTSIDE = "Source", "Outside table"
_LAYERS = {"raw": "Raw table", "stage": "Stage view", "dataset": "Dataset"}


@dataclass(eq=False, slots=True)
class Field:
    """A column."""

    owner: "Entry"
    name: str
    type: str = ""
    note: str = ""
    sources: list["Field"] = field(default_factory=list)
    origins: frozenset["Field"] = frozenset()
    readers: list["Field"] = field(default_factory=list)  # the columns that are computed from it
    users: list["Entry"] = field(default_factory=list)  # what else reads it: in a join, a filter or a test


@dataclass(eq=False)
class Entry:
    key: str  # tells it from every other
    name: str
    kind: str
    item: str = ""
    declared: Declared | None = None
    header: DescribedHeader | None = None
    source: Source | None = None  # of a Source, and of its Raw table
    dataset: Dataset | None = None  # of a Dataset or a seed
    built: Built | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    is_whole: bool = False  # whether `fields` are known to be all of its columns
    behind: "Entry | None" = None  # where a column comes from that only a reader has told us of
    reads: list["Entry"] = field(default_factory=list)
    consulted: list["Entry"] = field(default_factory=list)  # those of `reads` that only its checks need
    readers: list["Entry"] = field(default_factory=list)
    tests: list["Entry"] = field(default_factory=list)  # that read it, or that it runs as audits
    audited: list["Entry"] = field(default_factory=list)  # the tables that run it as an audit
    history: "Entry | None" = None
    foreign_keys: list["Reference"] = field(default_factory=list)
    referrers: list["Reference"] = field(default_factory=list)
    _folded: dict[str, Field] = field(default_factory=dict)

    @property
    def description(self) -> str:
        if isinstance(self.declared, Shortcut):
            return f"Another name for {self.declared.written}."
        return self.header.description.text if self.header else ""

    @property
    def path(self) -> str:
        holder = self.declared or self.source
        return holder.path if holder else ""

    @property
    def is_validation(self) -> bool:
        return self.kind in (Kind.TEST, Kind.ASSUMPTION)

    @property
    def primary_key(self) -> tuple[str, ...]:
        if isinstance(self.declared, Document):
            return self.declared.primary_key
        source = self.dataset.sources[0] if self.dataset else self.source if self.kind == SOURCE else None
        return source.keys.natural_key if source else ()

    @property
    def checks(self) -> tuple[Check, ...]:
        holder = self.declared if isinstance(self.declared, Table) else self.dataset
        return holder.checks if holder else ()

    @property
    def grants(self) -> tuple[Grant, ...]:
        return self.declared.grants if self.declared else ()

    @property
    def has_changed(self) -> bool:
        """Whether its files differ from those of the last Build."""
        recorded = self.built and self.built.signature
        return bool(recorded and self.declared and recorded != signature(self.declared.file_hash))

    def find(self, name: str) -> Field | None:
        return self.fields.get(name) or self._folded.get(name.casefold())

    def add(self, name: str) -> Field:
        added = self.fields.setdefault(name, Field(self, name))
        self._folded.setdefault(name.casefold(), added)
        return added

    def column(self, name: str) -> Field:
        """One that is not known yet is added, here and in each table that it is passed on from."""
        chain: list[Field] = []
        entry: Entry | None = self
        while entry:
            found = entry.find(name)
            chain.append(found or entry.add(name))
            entry = None if found else entry.behind
        for reader, source in pairwise(chain):
            reader.sources = [source]
        return chain[0]


@dataclass(frozen=True)
class Reference:
    child: Entry
    columns: tuple[str, ...]
    parent: Entry
    parent_columns: tuple[str, ...]


def entries_of(project: Project, expanded: Expanded, built: Mapping[ObjectId, Built]) -> list[Entry]:
    return _Linker(project, expanded, built).entries()


class _Linker:
    def __init__(self, project: Project, expanded: Expanded, built: Mapping[ObjectId, Built]) -> None:
        self.project, self.expanded, self.built = project, expanded, built
        self.objects = {**project.objects, **expanded.objects}
        self.own: dict[str, Entry] = {}
        self.sources: dict[tuple[str, str], Entry] = {}
        self.outside: dict[str, Entry] = {}

    def entries(self) -> list[Entry]:
        traced = trace(self.project.dialect, self.objects, with_validations=True)
        for id, lineage in traced.items():
            self.own[str(id)] = self._object(id, lineage)
        for item in self.project.items.values():
            for source in (each for each in item.sources.values() if not each.is_seed):
                self.sources[item.name, source.name] = self._source(source)
        # A column that only a reader names has to find the whole way up, so the tables are linked first.
        named = {id: self._link(self.own[str(id)], id, lineage) for id, lineage in traced.items()}
        for entry in self.sources.values():
            self._source_columns(entry)
        used = {id: self._columns(self.own[str(id)], traced[id], named[id]) for id in traced}
        for id, declared in self.objects.items():
            self._relate(self.own[str(id)], declared)
        entries = [*self.outside.values(), *self.sources.values(), *self.own.values()]
        _reverse(entries, {self.own[str(id)]: fields for id, fields in used.items()})
        return entries

    def _object(self, id: ObjectId, lineage: Lineage) -> Entry:
        declared, written = self.objects[id], self.project.objects[id]
        entry = Entry(str(id), id.local, str(declared.kind), id.item, declared, built=self.built.get(id))
        if isinstance(written, Generated):
            item, entry.kind = self.project.items[id.item], _LAYERS[written.layer]
            if written.layer == "raw":
                entry.source = item.sources[written.declaration]
                entry.header = entry.source.keys
            elif written.layer == "dataset":
                entry.dataset = item.datasets[written.declaration]
                entry.header = entry.dataset.keys
                entry.kind = "Seed" if entry.dataset.sources[0].is_seed else entry.kind
        if isinstance(declared, History):
            entry.kind, entry.header = "History", history_header(declared)
        elif isinstance(declared, Document):
            entry.header = declared.header
        if not entry.is_validation:
            recorded = entry.built.types if entry.built and not lineage.is_whole else {}
            own = [*lineage.columns, *recorded]
            for name in stored_columns(declared, own) if isinstance(declared, Table) else own:
                entry.column(name)
            entry.is_whole = lineage.is_whole or bool(recorded)
        return entry

    def _source(self, source: Source) -> Entry:
        key = f"Warehouse/{source.item}/sources/{source.name}"
        entry = Entry(key, source.name, SOURCE, source.item, header=source.keys, source=source)
        if not source.is_extracted:
            entry.behind = self._named(label_of(source, self.objects), source.item)
            entry.reads = [entry.behind]
        return entry

    def _source_columns(self, entry: Entry) -> None:
        assert entry.source
        found = self.expanded.at_source.get((entry.item, entry.name), ())
        types, declared = {each.name: str(each.type) for each in found}, entry.source.keys.columns or {}
        for name in declared or types:
            column = entry.add(name)
            column.type = (name in declared and declared[name].type) or types.get(name, "")
            column.sources = [entry.behind.column(name)] if entry.behind else []
        entry.is_whole = bool(entry.fields)

    def _named(self, label: str, item: str) -> Entry:
        """A name of two parts means another outside table in each item."""
        if label in self.own:
            return self.own[label]
        is_local = label.count(".") == 1 and not {"/", ":"} & set(label)
        key = f"outside {item}/{label}" if is_local else f"outside {label}"
        if key not in self.outside:
            self.outside[key] = Entry(
                key, label.removeprefix("Warehouse/"), OUTSIDE, item if is_local else ""
            )
        return self.outside[key]

    def _link(self, entry: Entry, id: ObjectId, lineage: Lineage) -> dict[str, list[Entry]]:
        """Returns what each name in its lineage stands for. A Source stands for the table that it reads."""
        named: dict[str, list[Entry]] = {}
        direct: list[Entry] = []
        if isinstance(written := self.project.objects[id], Generated):
            item = self.project.items[id.item]
            dataset = None if written.layer == "raw" else item.datasets[written.declaration]
            for source in dataset.sources if dataset else [item.sources[written.declaration]]:
                found = [] if source.is_seed else [self.sources[id.item, source.name]]
                named.setdefault(label_of(source, self.objects), []).extend(found)
                if not dataset or not (source.keys.raw_table or (entry.dataset and dataset.has_stage)):
                    direct += found
        for label in (each for each in lineage.reads if each not in named):
            named[label] = [self._named(label, id.item)]
        entry.reads = list(
            dict.fromkeys([*direct, *(each for name in lineage.reads for each in named[name])])
        )
        only_consulted = set(written.parents) - set(written.row_parents)
        entry.consulted = [self.own[str(each)] for each in only_consulted]
        entry.behind = next(iter(named.get(lineage.behind, ())), None)
        return named

    def _columns(self, entry: Entry, lineage: Lineage, named: Mapping[str, list[Entry]]) -> list[Field]:
        """Gives its columns their sources, types and notes. Returns every column that it reads."""

        def found(owner: str, name: str) -> list[Field]:
            owners = named[owner] if owner in named else [self._named(owner, entry.item)]
            # Two Sources may take different columns of one table.
            return [each.column(name) for each in [e for e in owners if e.find(name)] or owners[:1]]

        for name, sources in lineage.columns.items() if not entry.is_validation else ():
            entry.column(name).sources = [each for id in sources for each in found(id.owner, id.name)]
        for name in entry.built.types if entry.built and entry.behind else ():
            if name not in lineage.columns and entry.behind and not _is_hashed(entry, name):
                entry.column(name).sources = [entry.behind.column(name)]
        _describe(entry)
        return [each for id in sorted(lineage.used) for each in found(id.owner, id.name)]

    def _relate(self, entry: Entry, declared: Declared) -> None:
        header = entry.header
        for columns, parent, theirs in header.foreign_keys if isinstance(header, StoredKeys) else ():
            self._refer(entry, columns, parent, theirs)
        for name, parent in entry.dataset.parents.items() if entry.dataset else ():
            surrogate = getattr(self.own[str(parent)].header, "surrogate_key", None)
            self._refer(entry, (name,), parent, (surrogate,) if surrogate else ())
        if isinstance(header, LoadKeys):
            entry.history = self.own.get(str(history_of(declared.id))) if header.history else None
            entry.tests = [self.own[str(ObjectId(entry.item, *each))] for each in header.audits]
            for audit in entry.tests:
                audit.audited.append(entry)

    def _refer(
        self, child: Entry, columns: tuple[str, ...], parent: ObjectId, theirs: tuple[str, ...]
    ) -> None:
        reference = Reference(child, columns, self._named(str(parent), child.item), theirs)
        child.foreign_keys.append(reference)
        reference.parent.referrers.append(reference)


def _is_hashed(entry: Entry, name: str) -> bool:
    return isinstance(entry.declared, Table) and any(key.name == name for key in entry.declared.hashed_keys)


def _describe(entry: Entry) -> None:
    """What the files declare wins over what the last Build recorded."""
    declared, header = entry.declared, entry.header
    types: dict[str, object] = {**entry.built.types} if entry.built else {}
    if isinstance(declared, Table | History):
        versions = VERSION_COLUMNS if isinstance(declared, History) else ()
        types |= {each.name: each.type for each in (*AUDIT, *versions)}
    if isinstance(declared, Table):
        types |= {key.name: HASH for key in declared.hashed_keys}
        types |= {declared.header.identity: BIGINT} if declared.header.identity else {}
        types |= {
            name: type for name, type in (declared.header.columns or declared.known_types).items() if type
        }
    notes: Mapping[str, Prose] = header.column_notes if isinstance(header, StoredKeys) else {}
    for name, type in types.items():
        if column := entry.find(name):
            column.type = str(type)
    for name, note in notes.items():
        entry.column(name).note = note.text
    for column in entry.fields.values() if isinstance(declared, Shortcut | History) else ():
        for source in column.sources:
            column.type, column.note = column.type or source.type, source.note


def _reverse(entries: Iterable[Entry], used: Mapping[Entry, list[Field]]) -> None:
    """Fill in what reads each entry and each column, and each column's origins."""
    origins = Origins[Field](lambda column: column.sources)
    for entry in entries:
        for read in entry.reads:
            if entry.is_validation:
                read.tests += [] if read in entry.audited else [entry]
            else:
                read.readers.append(entry)
        carried = set()
        for column in entry.fields.values():
            column.origins = origins.of(column.sources)
            carried.update(column.sources)
            for source in column.sources:
                source.readers.append(column)
        for column in dict.fromkeys(used.get(entry, ())):
            if column not in carried and column.owner is not entry:
                column.users.append(entry)
