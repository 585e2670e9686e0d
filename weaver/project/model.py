"""The objects that a project declares."""

from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from weaver.basics.files import Files
from weaver.basics.grants import Grant
from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input
from weaver.basics.states import Deletes, Kind, LoadKind, Otherwise
from weaver.project.header.documents import DocumentHeader, TableHeader, ViewHeader
from weaver.sql.ordered import ordered_type
from weaver.sql.statements import CURSOR_FROM, CURSOR_TO, Body, walk
from weaver.sql.types import BIGINT, DATETIME, Column, SqlType, TableName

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


class Cursor(NamedTuple):
    """A position in the data. SQL reads its bounds as `@<opening>` and `@<closing>`."""

    source: str = ""  # the Source ID, unless it is a Table's own
    number: int = 1  # among its table's
    found: SqlType | None = None  # the type of its values. Build finds out a Table's
    lookback: timedelta | Decimal | None = None
    time_zone: str = "UTC"
    query: Body | None = None  # of its `columns`, unless an extract or a Raw table gives its bound
    raw: ObjectId | None = None  # the Raw table whose extract must cover it
    signature: str = ""  # of where its values come from, since a position means nothing in another's

    @property
    def type(self) -> SqlType:
        return (self.found and ordered_type(self.found)) or BIGINT

    @property
    def opening(self) -> str:
        return self._numbered(CURSOR_FROM)

    @property
    def closing(self) -> str:
        return self._numbered(CURSOR_TO)

    @property
    def clock(self) -> str:
        """The variable with the source's present time. A row stamped after that must not hide others."""
        return self._numbered("weaver_cursor_clock")

    @property
    def work(self) -> str:
        return self._numbered("cursor")

    def _numbered(self, name: str) -> str:
        return f"{name}_{self.number}" if self.number > 1 else name

    @property
    def has_clock(self) -> bool:
        return bool(self.source) and self.type == DATETIME

    @property
    def is_rounded(self) -> bool:
        """Whether a value may fall between two microseconds."""
        found = self.found or BIGINT
        return self.type == DATETIME and (found.name == "datetime" or found.size == 7)

    @property
    def columns(self) -> tuple[Column, ...]:
        """Its source's greatest value, and the greatest that is not after the clock."""
        type = self.found if self.found and self.type == DATETIME else self.type
        return tuple(Column(name, type) for name in ("latest", "settled")[: 2 if self.has_clock else 1])


class Extract(NamedTuple):
    """Rows from another server or from files, which the body reads from the temporary table `into`."""

    connection: str  # NAME, of WEAVER_SOURCE_<NAME>
    query: Body
    into: str  # without "#": "weaver_extract_1"
    columns: tuple[Column, ...]
    table: tuple[str, ...]  # that it reads, or the pattern of its files
    at_source: tuple[str, ...] = ()  # the name of each column there
    is_for_range: bool | None = None  # if it is made only for a range, or only otherwise
    files: Files | None = None
    in_files: tuple[Column, ...] = ()  # each as text unless its type is inferred, and nullable if optional
    source: str = ""  # the Source ID
    listing: str = ""  # the working table that lists the files, if the load has a use for that

    @property
    def work(self) -> str:
        return self.into.removeprefix("weaver_")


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


class Programmable(NamedTuple):
    """A stored procedure or a function."""

    id: ObjectId
    path: str
    file_hash: str
    text: str
    is_function: bool = False
    reads: tuple[tuple[str, ...], ...] = ()

    @property
    def kind(self) -> str:
        return "function" if self.is_function else "procedure"


@dataclass(frozen=True, kw_only=True)
class Declared:
    """Anything that a file declares."""

    id: ObjectId
    kind: Kind
    path: str  # from the project's root, with forward slashes
    file_hash: str
    dependencies: tuple[Dependency, ...] = ()
    consulted: tuple[Dependency, ...] = ()  # what its checks and audits read
    routines: tuple[Programmable, ...] = ()  # all that it or its checks call, each after those that it calls
    functions: tuple[Programmable, ...] = ()  # of those, the ones that are part of its definition
    grants: tuple[Grant, ...] = ()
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
    cursors: tuple[Cursor, ...] = ()
    origins: dict[str, str] = field(default_factory=dict)  # generated column -> "Source ID[column]"


@dataclass(frozen=True, kw_only=True)
class View(Stored):
    kind: Kind = Kind.VIEW
    windows_of: ObjectId | None = None  # a Stage view takes its cutoffs and cursors from this Dataset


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
    adopted: str = ""  # the working table of an extract that holds just the rows which its body would give
    range_body: Body | None = None  # a Dataset's, which reads its Sources and not their Raw tables
    source_column: str = ""  # in a union, the column that names each row's Source
    replaces_files: bool = False  # the rows that a file had go when it is read again
    memory_limited: bool = False  # its rows come from another server, and may be more than fit in memory
    inputs: tuple[Input, ...] = ()  # Build works these out, once it knows where each item is
    needs: tuple[Input, ...] = ()  # and these: the tables that it must not find empty for want of a load
    fed: frozenset[str] = frozenset()  # and these: the names, in lower case, that `auto` tables follow in it
    has_waiting_rows: bool = False  # and this: its quarantine has rows that no load would read again

    @property
    def load(self) -> LoadKind:
        if self.primary_key:
            return LoadKind.INCREMENTAL_MERGE if self.header.incremental else LoadKind.FULL_MERGE
        if self.header.incremental:
            return LoadKind.FILE_APPEND if self.replaces_files else LoadKind.APPEND
        return LoadKind.REPLACE

    @property
    def is_auto(self) -> bool:
        return self.header.is_auto and self.header.has_load_procedure and not self.header.static

    @property
    def listed(self) -> list[Extract]:
        return [each for each in self.extracts if each.listing]

    @property
    def marks_rejects(self) -> bool:
        """Whether a row may be staged with a reason already, since one of its values could not be read."""
        return bool(self.adopted) or self.reads_files

    @property
    def reads_files(self) -> bool:
        return any(each.files for each in self.extracts)

    @property
    def seed(self) -> str | None:
        """The text of the project's own file that it is filled from."""
        return next((each.files.text for each in self.extracts if each.files), None)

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


class Schema(NamedTuple):
    name: str
    description: str | None
    file_hash: str
