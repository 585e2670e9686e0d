"""The objects that a project declares."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input
from weaver.basics.states import Deletes, Kind, LoadKind, Otherwise
from weaver.project.header.documents import DocumentHeader, TableHeader, ViewHeader
from weaver.sql.statements import Body, walk
from weaver.sql.types import Column, TableName

Layer = Literal["raw", "stage", "dataset"]
_WRITES = ("insert", "delete", "merge", "truncate")


class Dependency(NamedTuple):
    """A name as written, and the object of the same item that it means (none for an outside name)."""

    reference: str
    on: ObjectId | None


class Window(NamedTuple):
    """A cutoff that a body reads as `@<variable>`: a bookmark minus the lookback, in the source's zone."""

    variable: str  # CUTOFF, with "_2" and so on for further windows
    lookback: timedelta = timedelta(0)
    time_zone: str = "UTC"
    raw: ObjectId | None = None  # the Raw table whose extract must reach back to this cutoff
    blind_spot: timedelta = timedelta(0)  # how long after a load its stamps are too coarse to show a new row


class Extract(NamedTuple):
    """Rows from another server, which the body reads from the temporary table `into`."""

    connection: str  # NAME, of WEAVER_SOURCE_<NAME>
    query: Body
    into: str  # without "#": "weaver_extract_1"
    columns: tuple[Column, ...]
    at_source: tuple[str, ...]  # the name of each there


class HashedKey(NamedTuple):
    """A surrogate key, the table's own or a parent's: the hash of these columns, cast to these types."""

    name: str
    columns: tuple[str, ...]
    types: tuple[Column, ...] = ()  # the parent's key columns; empty for the table's own key


class Check(NamedTuple):
    name: str
    rule: str
    otherwise: Otherwise
    columns: tuple[str, ...]  # that it names outside its subqueries
    reads: tuple[tuple[str, ...], ...]
    line: int


@dataclass(frozen=True, kw_only=True)
class Declared:
    """Anything that a file declares."""

    id: ObjectId
    kind: Kind
    path: str  # from the project's root, with forward slashes
    file_hash: str
    dependencies: tuple[Dependency, ...] = ()
    consulted: tuple[Dependency, ...] = ()  # what its checks and audits read
    lines: dict[str, int] = field(default_factory=dict)  # header key -> line, for messages

    @property
    def parents(self) -> tuple[ObjectId, ...]:
        """The objects that come before it."""
        return tuple(dict.fromkeys(each.on for each in (*self.dependencies, *self.consulted) if each.on))

    @property
    def row_parents(self) -> tuple[ObjectId, ...]:
        """Those that its rows come from. A change to one that it only consults resets nothing."""
        return tuple(dict.fromkeys(each.on for each in self.dependencies if each.on))


@dataclass(frozen=True, kw_only=True)
class Document(Declared):
    header: DocumentHeader
    body: Body

    @property
    def primary_key(self) -> tuple[str, ...]:
        return getattr(self.header, "primary_key", ())  # an Assumption has none


@dataclass(frozen=True, kw_only=True)
class Stored(Document):
    """What Tables and Views share."""

    header: TableHeader | ViewHeader
    windows: tuple[Window, ...] = ()
    origins: dict[str, str] = field(default_factory=dict)  # generated column -> "Source ID[column]"


@dataclass(frozen=True, kw_only=True)
class View(Stored):
    kind: Kind = Kind.VIEW
    windows_of: ObjectId | None = None  # a Stage view takes its cutoffs from this Dataset's bookmark


@dataclass(frozen=True, kw_only=True)
class Table(Stored):
    kind: Kind = Kind.TABLE
    header: TableHeader
    known_types: dict[str, str] = field(default_factory=dict)  # of some columns, where the rest are inferred
    hashed_keys: tuple[HashedKey, ...] = ()
    checks: tuple[Check, ...] = ()
    deletes: Deletes | None = None
    waiting_keys: str = ""  # for `KEYS_IN_WINDOW`, the same query of its quarantine
    extracts: tuple[Extract, ...] = ()
    memory_limited: bool = False  # its rows come from another server, and may be more than fit in memory
    inputs: tuple[Input, ...] = ()  # Build works these out, once it knows where each item is
    needs: tuple[Input, ...] = ()  # and these: the tables that it must not find empty for want of a load
    fed: frozenset[str] = frozenset()  # and these: the names, in lower case, that `auto` tables follow in it
    has_waiting_rows: bool = False  # and this: its quarantine has rows that no load would read again

    @property
    def load(self) -> LoadKind:
        if self.primary_key:
            return LoadKind.INCREMENTAL_MERGE if self.header.incremental else LoadKind.FULL_MERGE
        return LoadKind.APPEND if self.header.incremental else LoadKind.REPLACE

    @property
    def is_auto(self) -> bool:
        return self.header.is_auto and self.header.has_load_procedure and not self.header.static

    @property
    def is_extract(self) -> bool:
        """Whether its rows are just those of an extract, which may have marked some as rejects."""
        return False

    @property
    def has_quarantine(self) -> bool:
        return self.has_waiting_rows or any(each.otherwise == Otherwise.QUARANTINE for each in self.checks)

    @property
    def audits(self) -> list[ObjectId]:
        return [ObjectId(self.id.item, *each) for each in self.header.audits]

    @property
    def may_write_itself(self) -> bool:
        """Whether its body may add or remove stored rows, which its load would not count."""
        name = self.id.name.casefold()
        return any(
            each.kind == "exec" or (each.kind in _WRITES and name in each.text.casefold())
            for each in walk(self.body.statements)
        )


@dataclass(frozen=True, kw_only=True)
class RawTable(Table):
    """A Source's latest extract."""

    datasets: tuple[ObjectId, ...]  # its cutoff is their oldest bookmark, or 1900 if there are none

    @property
    def is_extract(self) -> bool:
        return bool(self.extracts)


@dataclass(frozen=True, kw_only=True)
class DatasetTable(Table):
    """A Dataset that reads at least one Raw table."""

    raw_tables: tuple[ObjectId, ...]  # loaded with it; the earliest of their start times is its bookmark
    reads_source_directly: bool  # it also has a Source with no Raw table


@dataclass(frozen=True, kw_only=True)
class History(Declared):
    """The versions of its one parent's rows. Build makes it a `HistoryTable`, once that has its columns."""

    kind: Kind = Kind.TABLE


@dataclass(frozen=True, kw_only=True)
class HistoryTable(Table):
    """It has no load. Its parent's writes it."""

    # Each column that loads now write, with the generation of the Build that added it. The rest are removed.
    added: dict[str, int]
    breaking: tuple[str, ...] = ()  # why the table that is there cannot be altered into this one
    is_new: bool = False  # it is to be created, or created again


class Validation(Document):
    """A Test or an Assumption."""


@dataclass(frozen=True, kw_only=True)
class Shortcut(Declared):
    """A logical shortcut to a Warehouse item has its source as its one dependency."""

    kind: Kind = Kind.SHORTCUT
    logical: bool
    source_type: Literal["Warehouse", "Lakehouse"]
    source: TableName  # its database is an item's name if `logical`, otherwise a physical name
    written: str


@dataclass(frozen=True, kw_only=True)
class Generated(Declared):
    """A Raw table, Stage view or Dataset, whose SQL can be written once its Sources' columns are known."""

    layer: Layer
    declaration: str  # the Source ID or Dataset ID


class Programmable(NamedTuple):
    id: ObjectId
    path: str
    file_hash: str
    text: str


class Schema(NamedTuple):
    name: str
    description: str | None
    file_hash: str
