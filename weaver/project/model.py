"""A project once it has been read and checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.config.settings import BodyDialect as BodyDialect
from weaver.sql.types import Column, TableName

if TYPE_CHECKING:
    from weaver.project.datasets.declarations import Dataset, Source
    from weaver.sql.statements import Statement

LoadKind = Literal["replace", "append-only", "keyed full", "keyed incremental"]

INSERTED, UPDATED, DELETED = "Row insert datetime", "Row update datetime", "Row delete datetime"
SIGNATURE = "Row signature"
MAX_COLUMNS = 1024


class Prose(NamedTuple):
    """A description, and the `$Schema.Object` reference that it came through, if any."""

    text: str
    reference: str | None = None


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: ObjectId
    parent_columns: tuple[str, ...]


class Dependency(NamedTuple):
    """A name as written, and the object of the same item that it means (none for an outside name)."""

    reference: str
    on: ObjectId | None


@dataclass(frozen=True)
class Body:
    """SQL in the project's dialect. `{{DELTA_CUTOFF}}` has become the variable of a `Window`."""

    text: str
    statements: tuple[Statement, ...]
    reads: tuple[tuple[str, ...], ...]  # every name of two or more parts, whatever `Dependencies` says
    line: int = 1


class Window(NamedTuple):
    """A cutoff that a body reads as `@<variable>`: a bookmark less the lookback, in the source's zone."""

    variable: str  # "weaver_cutoff", or "weaver_cutoff_2" and so on
    lookback: timedelta = timedelta(0)
    time_zone: str = "UTC"
    raw: ObjectId | None = None  # a Dataset's extract, which must start no later than this


class Extract(NamedTuple):
    """Rows from another server, which the body reads from the temporary table `into`."""

    connection: str  # NAME, of WEAVER_SOURCE_<NAME>
    query: Body
    into: str  # without "#": "weaver_extract_1"
    columns: tuple[Column, ...]


class HashedKey(NamedTuple):
    """A surrogate key, the table's own or a parent's: the hash of these columns, cast to these types."""

    name: str
    columns: tuple[str, ...]
    types: tuple[Column, ...] = ()  # the parent's key columns; empty for the table's own key


@dataclass(frozen=True, kw_only=True)
class Declared:
    """Anything that a file declares."""

    id: ObjectId
    path: str  # from the project's root, with forward slashes
    file_hash: str
    dependencies: tuple[Dependency, ...] = ()
    lines: dict[str, int] = field(default_factory=dict)  # header key -> line, for messages

    @property
    def parents(self) -> tuple[ObjectId, ...]:
        return tuple(dict.fromkeys(each.on for each in self.dependencies if each.on))


@dataclass(frozen=True, kw_only=True)
class Document(Declared):
    body: Body
    description: Prose
    primary_key: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Stored(Document):
    """What Tables and Views share."""

    lineage: Prose
    unique_keys: tuple[tuple[str, ...], ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    column_notes: dict[str, Prose] = field(default_factory=dict)
    static: bool = False
    prohibit_rebuild: bool = False
    windows: tuple[Window, ...] = ()
    former_names: dict[str, str] = field(default_factory=dict)  # new -> old
    origins: dict[str, str] = field(default_factory=dict)  # generated column -> "Source ID[column]"


@dataclass(frozen=True, kw_only=True)
class View(Stored):
    windows_of: ObjectId | None = None  # a Stage view takes its cutoffs from this Dataset's bookmark


@dataclass(frozen=True, kw_only=True)
class Table(Stored):
    schema: dict[str, str] | None = None  # column -> type as written; None when the shape is inferred
    known_types: dict[str, str] = field(default_factory=dict)  # of some columns of an inferred shape
    not_null: tuple[str, ...] = ()
    comparison_columns: tuple[str, ...] | None = None
    identity: str | None = None
    incremental: bool = False
    has_load_procedure: bool = True
    delete_threshold: int = 5
    update_threshold: int = 20
    stability_rows: int = 1_000_000
    allow_empty: bool = False
    retries: int | None = None
    timeout: timedelta | None = None
    hashed_keys: tuple[HashedKey, ...] = ()
    # What the body's second result holds: keys to delete, every key that still exists, or the stored keys
    # that the first result would hold if they still existed.
    second_result: Literal["deleted keys", "surviving keys", "keys in window"] | None = None
    extracts: tuple[Extract, ...] = ()
    streams: bool = False  # its rows come from another server, in memory that must stay bounded
    raw_tables: tuple[ObjectId, ...] = ()  # a Dataset's: they run with it, and their start is its bookmark
    reads_source_directly: bool = False  # a Dataset with a Source that has no Raw table
    # A Raw table's window opens at the oldest bookmark of these Datasets; at 1900 if there are none.
    datasets: tuple[ObjectId, ...] | None = None

    @property
    def kind(self) -> LoadKind:
        if self.primary_key:
            return "keyed incremental" if self.incremental else "keyed full"
        return "append-only" if self.incremental else "replace"


@dataclass(frozen=True, kw_only=True)
class Validation(Document):
    kind: Literal["Test", "Assumption"]


@dataclass(frozen=True, kw_only=True)
class Shortcut(Declared):
    """A logical shortcut to a Warehouse item has its source as its one dependency."""

    logical: bool
    source_type: Literal["Warehouse", "Lakehouse"]
    source: TableName  # its database is an item's name if `logical`, otherwise a physical name
    written: str


@dataclass(frozen=True, kw_only=True)
class Generated(Declared):
    """A Raw table, Stage view or Dataset, whose SQL can be written once its Sources' columns are known."""

    layer: Literal["raw", "stage", "dataset"]
    is_view: bool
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


@dataclass(frozen=True)
class Item:
    name: str
    schemas: dict[str, Schema]  # those in use, with or without a file
    programmables: tuple[Programmable, ...]
    sources: dict[str, Source] = field(default_factory=dict)  # by ID
    datasets: dict[str, Dataset] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    folder: Path
    dialect: BodyDialect
    items: dict[str, Item]
    objects: dict[ObjectId, Declared]  # producers before their consumers
    not_built: tuple[str, ...] = ()  # Lakehouse and Power BI folders
