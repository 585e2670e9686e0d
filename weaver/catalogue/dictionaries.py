"""The dictionaries: what a Build publishes about a project, under Weaver's table and column names."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from weaver import __version__
from weaver.basics.identity import ObjectId
from weaver.basics.states import Task
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.migrations import latest_format
from weaver.project.header.fields import Prose
from weaver.project.model import Declared, Shortcut, Stored, Table, Validation
from weaver.project.project import Item
from weaver.sql.types import END_OF_TIME

DictionaryRows = dict[str, list[tuple[Any, ...]]]  # by table; each row lacks its item and its times
_VERSION, _LOAD_VERSION = 1, 23  # the original Weaver hashes these into its signatures


def signature(file_hash: str, version: int = _VERSION) -> str:
    return hashlib.sha256(f"{file_hash}\0{version}".encode()).hexdigest()


def installation(workspace: str, target: str) -> DictionaryRows:
    # The GUIDs are Fabric's, which a SQL connection does not reveal.
    return {"Installation": [(workspace, "", target, "", __version__, signature(f"{workspace}\0{target}"))]}


def own_rows(workspace: str, catalogue: str) -> DictionaryRows:
    registry = [("_", name, "Table", "Data", signature(name, latest_format())) for name in tables.TABLES]
    return installation(workspace, catalogue) | {"Registry": registry}


def item_rows(
    item: Item, objects: Iterable[Declared], everything: Mapping[ObjectId, Declared]
) -> DictionaryRows:
    """`objects` are those of the item that are installed."""
    rows: DictionaryRows = {name: [] for name in tables.DICTIONARIES if name != "Installation"}
    for schema in item.schemas.values():
        rows["SchemaDictionary"].append((schema.name, schema.description, None, signature(schema.file_hash)))
    for each in item.programmables:
        kind = "Function" if each.is_function else "Stored procedure"
        rows["Registry"].append((*each.id[1:], kind, "Programmable", signature(each.file_hash)))
    for declared in objects:
        at, signed = declared.id[1:], signature(declared.file_hash)
        if isinstance(declared, Shortcut):
            source = declared.source
            kind = "Logical" if declared.logical else "Physical"
            row = (declared.id.local, *at, "View", kind, declared.source_type, *source, None, signed)
            rows["Shortcut"].append(row)
            rows["Registry"].append((*at, "View", "Shortcut", signed))
            continue
        for reference, on in dict.fromkeys([*declared.dependencies, *declared.consulted]):
            producer = _producer(on, everything)
            if reference.startswith("_."):
                producer = ObjectId(tables.OWN_ITEM, "_", reference[2:])
            referenced = ("Warehouse", *producer) if producer else (None, None, None, None)
            rows["Dependency"].append((*at, reference, *referenced, declared.file_hash))
        if isinstance(declared, Validation):
            key = _listed(declared.primary_key)
            description = declared.header.description
            rows["TestDictionary"].append((*at, declared.kind, *description, key, declared.file_hash))
            procedure = Task(declared.kind).procedure(declared.id.local)
            rows["Registry"].append(("_", procedure, "Stored procedure", declared.kind, signed))
        elif isinstance(declared, Stored):
            _add_stored(rows, declared, signed)
    return rows


def _producer(on: ObjectId | None, everything: Mapping[ObjectId, Declared]) -> ObjectId | None:
    through = on and everything.get(on)
    return next(iter(through.parents), None) if isinstance(through, Shortcut) else on


def _listed(columns: Iterable[str] | None) -> str | None:
    return ", ".join(columns or ()) or None


def _add_stored(rows: DictionaryRows, stored: Stored, signed: str) -> None:
    at, table = stored.id[1:], stored if isinstance(stored, Table) else None
    kind, identity = stored.kind, table and table.header.identity
    rows["Registry"].append((*at, kind, "Data", signed))
    if table and table.header.has_load_procedure:
        load = signature(stored.file_hash, _LOAD_VERSION)
        rows["Registry"].append(("_", Task.LOAD.procedure(stored.id.local), "Stored procedure", "Load", load))
    not_null = table and _listed(table.header.not_null)
    compared = table and _listed(table.header.comparison_columns)
    keys = (_listed(stored.primary_key), not_null, identity, compared)
    flags = (bool(table and table.header.incremental), stored.header.static, stored.header.prohibit_rebuild)
    prose = (*stored.header.description, *stored.header.lineage)
    rows["TableDictionary"].append((*at, kind, *prose, *keys, *flags, signed))
    notes: dict[str, Prose | tuple[None, None]] = {identity: (None, None)} if identity else {}
    for column, note in (notes | stored.header.column_notes).items():
        rows["ColumnDictionary"].append((*at, column, *note, column == identity, signed))
    if stored.primary_key:
        rows["KeyDictionary"].append((*at, "Primary key", _listed(stored.primary_key), signed))
    for key in filter(None, stored.header.unique_keys):
        rows["KeyDictionary"].append((*at, "Unique", _listed(key), signed))
    for columns, parent, parent_columns in stored.header.foreign_keys:
        referenced = ("Warehouse", *parent, _listed(parent_columns))
        rows["ForeignKeyDictionary"].append((*at, _listed(columns), *referenced, signed))


class Published:
    """What the dictionaries hold, so that only what differs is written."""

    def __init__(self, catalogue: Database, *, exists: bool, without: Collection[str] = ()) -> None:
        self._catalogue = catalogue
        self._rows: dict[tuple[str, str], dict[tuple[Any, ...], datetime]] = defaultdict(dict)
        for table in tables.DICTIONARIES if exists else ():
            listed = ", ".join(f"[{name}]" for name in _content(table))
            query = f"select [Item name], {listed}, [Row insert datetime] from _.{table}"
            for item, *row, written in catalogue.read(query):
                if item not in without:
                    self._rows[table, item][tuple(row)] = written

    def rows(self, table: str, item: str) -> Collection[tuple[Any, ...]]:
        return self._rows[table, item].keys()

    def about(self, item: str, ids: Collection[ObjectId]) -> DictionaryRows:
        """The rows that describe these tables, views and shortcuts."""
        found: DictionaryRows = {}
        for table in tables.DICTIONARIES.keys() - {"Installation", "SchemaDictionary"}:
            at = _content(table).index("Schema name") if table == "Shortcut" else 0
            found[table] = [row for row in self.rows(table, item) if ObjectId(item, *row[at : at + 2]) in ids]
        return found

    def changes(self, item: str, wanted: DictionaryRows, rebuilt: Collection[ObjectId] = ()) -> list[str]:
        """An unchanged row keeps its times, except the Registry's rows for `rebuilt` objects."""
        catalogue, statements = self._catalogue, []
        for table, rows in wanted.items():
            known = self._rows[table, item]
            if table == "Registry" and rebuilt:
                fresh = {name for id in rebuilt for name in _registered(id)}
                known = {row: written for row, written in known.items() if row[:2] not in fresh}
            elif known.keys() == set(rows):
                continue
            times = [each.name for each in tables.DICTIONARIES[table] if each.name.endswith(" datetime")]
            stamped = (
                {"Item type": "Warehouse", "Item name": item, **dict(zip(_content(table), row, strict=True))}
                | dict.fromkeys(times, known.get(row, catalogue.now))
                | {"Row delete datetime": END_OF_TIME}
                for row in dict.fromkeys(rows)
            )
            statements += [forget_item(catalogue, table, item), *catalogue.inserts(table, stamped)]
        return statements


def _registered(id: ObjectId) -> list[tuple[str, str]]:
    return [id[1:], *(("_", task.procedure(id.local)) for task in Task)]


def forget_item(catalogue: Database, table: str, item: str) -> str:
    return catalogue.sql(f"delete from _.{table} where [Item name] = {{item}}", item=item)


def _content(table: str) -> list[str]:
    """The columns of a row in `DictionaryRows`: all but the item's two, and the times."""
    return [column.name for column in tables.DICTIONARIES[table][2:] if not column.name.endswith(" datetime")]
