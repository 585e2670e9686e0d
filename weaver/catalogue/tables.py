"""The catalogue's tables. Their format has a version, which `_.Gate` holds."""

from weaver.catalogue.database import Database
from weaver.catalogue.migrations import check_format
from weaver.engines.inventory import read_relations
from weaver.errors import CatalogueStateError, DatabaseError
from weaver.program.cursors import CURSOR
from weaver.program.inputs import INPUT
from weaver.program.ledger import FENCE, RECEIPT
from weaver.sql.types import Column, parse_type

OWN_ITEM = "_weaver"

_ITEM = "Item type, Item name"
_OBJECT = f"{_ITEM}, Schema name, Object name"
_DESCRIBED = "Description: nvarchar(4000), Description reference"
_AUDIT = (
    "Row insert datetime: datetime2(6), Row update datetime: datetime2(6), Row delete datetime: datetime2(6)"
)


def _columns(listed: str) -> tuple[Column, ...]:
    pairs = (each.strip().partition(": ") for each in listed.split(","))
    return tuple(Column(name, parse_type(type or "nvarchar(128)")) for name, _, type in pairs)


def audited(listed: str) -> tuple[Column, ...]:
    return _columns(f"{listed}, {_AUDIT}")


# What Build publishes, under Weaver's names.
DICTIONARIES = {
    name: audited(listed)
    for name, listed in {
        "Installation": f"""{_ITEM}, Workspace name, Workspace GUID, Target name, Target item GUID,
            Weaver version, Signature""",
        "Registry": f"{_OBJECT}, Object type, Object role, Signature, Build datetime: datetime2(6)",
        "Dependency": f"""{_ITEM}, Referencing schema name, Referencing object name,
            Dependency reference: nvarchar(1000), Referenced item type, Referenced item name,
            Referenced schema name, Referenced object name, Signature""",
        "Shortcut": f"""{_ITEM}, Shortcut ID: nvarchar(260), Schema name, Object name, Shortcut type,
            Target type, Target item type, Target item name, Target schema name, Target object name,
            Target workspace name, Signature""",
        "SchemaDictionary": f"{_ITEM}, Schema name, {_DESCRIBED}, Signature",
        "TableDictionary": f"""{_OBJECT}, Object type, {_DESCRIBED}, Lineage: nvarchar(4000),
            Lineage reference, Primary key: nvarchar(1000), Not null columns: nvarchar(1000), Identity column,
            Comparison columns: nvarchar(max), Is incremental: bit, Is static: bit, Prohibit rebuild: bit,
            Signature""",
        "ColumnDictionary": f"{_OBJECT}, Column name, {_DESCRIBED}, Is identity: bit, Signature",
        "KeyDictionary": f"{_OBJECT}, Key type, Column set: nvarchar(1000), Signature",
        "ForeignKeyDictionary": f"""{_ITEM}, Foreign schema name, Foreign object name,
            Foreign column set: nvarchar(1000), Primary item type, Primary item name, Primary schema name,
            Primary object name, Primary column set: nvarchar(1000), Signature""",
        "TestDictionary": f"{_OBJECT}, Test type, {_DESCRIBED}, Primary key: nvarchar(1000), Signature",
    }.items()
}

TABLES = DICTIONARIES | {
    "Definition": _columns(
        """Item name, Schema name, Object name, Is certified: int, Facts: varchar(max),
        Definition: varchar(max), Program: varchar(max)"""
    ),
    "Workflow": _columns(
        """Workflow number: bigint, Workflow ID: varchar(36), Kind: varchar(16), Schedule, Owner: varchar(36),
        Status token: varchar(64), Idempotency hash: varchar(64), Created datetime: datetime2(6),
        Options: varchar(max), Plan: varchar(max)"""
    ),
    "WorkflowEvent": _columns(
        """Workflow number: bigint, Workflow ID: varchar(36), Event ID: varchar(36), Event: varchar(16),
        Node: nvarchar(420), Event datetime: datetime2(6), Until datetime: datetime2(6),
        Task type: varchar(16), Item name, Target name, Schema name, Object name, Result: varchar(32),
        Started datetime: datetime2(6), Rows read: bigint, Rows inserted: bigint, Rows updated: bigint,
        Rows deleted: bigint, Rows rejected: bigint, Is reload: int, Failure count: bigint,
        Message: nvarchar(4000), Details: varchar(max)"""
    ),
    "BookmarkHistory": _columns(
        """Item name, Schema name, Object name, Fence number: bigint, Workflow ID: varchar(36),
        Started datetime: datetime2(6), Bookmark datetime: datetime2(6)"""
    ),
    "Receipt": RECEIPT,
    # One row, which is written last and so shows that the rest exists.
    "Gate": _columns(
        """Format version: int, Workflow number: bigint, Oldest live number: bigint,
        Pruned datetime: datetime2(6)"""
    ),
}
# Only a mirror's catalogue has this. It lists the targets of the estate that it mirrors.
MIRROR = _columns("Item name, Target name")
TARGET_TABLES = {
    "Receipt": RECEIPT,
    "Fence": FENCE,
    "Input": INPUT,
    "Cursor": CURSOR,
    "Installed": _columns(
        """Schema name, Object name, Signature: varchar(64), Definition: varchar(max),
        Attachments: varchar(max)"""
    ),
    # One row. The signature is that of the entry procedures.
    "Target": _columns("Format version: int, Signature: varchar(64)"),
}

_INDEXES: dict[str, list[tuple[str, ...]]] = {
    "Definition": [("Item name", "Schema name", "Object name")],
    "Workflow": [("Workflow number",), ("Workflow ID",), ("Idempotency hash",)],
    "WorkflowEvent": [("Workflow number", "Node"), ("Event", "Workflow number")],
    "Receipt": [("Schema name", "Object name", "Fence number"), ("Workflow ID",)],
    "Input": [("Schema name", "Object name", "Fence number")],
    "Cursor": [("Schema name", "Object name", "Fence number")],
    "Fence": [("Schema name", "Object name")],
}


def create_table(database: Database, name: str, columns: tuple[Column, ...]) -> list[str]:
    dialect, table = database.dialect, database.table(name)
    columns = tuple(column._replace(type=dialect.own_type(column.type)) for column in columns)
    indexes = (statement for index in _INDEXES.get(name, ()) for statement in dialect.index(table, index))
    return [dialect.create_table(table, columns), *indexes, *dialect.remember_types(table, columns)]


def format_of(catalogue: Database) -> int | None:
    """None if there is no catalogue yet. One that this release cannot use is refused."""
    if not catalogue.server.exists(catalogue.name):
        return None
    try:
        found = catalogue.read("select [Format version] from _.Gate")
    except DatabaseError as error:
        if error.transient:
            raise
        present = {r.name.name for r in catalogue.attempt(read_relations) if r.name.schema == "_"}
        if "Gate" in present:
            raise
        if "Registry" in present:
            raise CatalogueStateError(
                f"Warehouse/{catalogue.name} holds a catalogue that Weaver itself made. "
                "Name an empty Warehouse as the catalogue; Build will adopt the tables in your targets."
            ) from None
        return None
    return check_format(catalogue, found[0][0])


def require(catalogue: Database) -> int:
    if not (format := format_of(catalogue)):
        raise CatalogueStateError(
            f"Warehouse/{catalogue.name} holds no catalogue yet. Run weaver build first."
        )
    check_name(catalogue)
    return format


def former_name(catalogue: Database) -> str | None:
    """The name that it was built under, if it has since been copied or renamed."""
    own = catalogue.read("select [Target name] from _.Installation where [Item name] = {item}", item=OWN_ITEM)
    return next((name for (name,) in own if name.casefold() != catalogue.name.casefold()), None)


def check_name(catalogue: Database) -> None:
    """A copy still names the original's targets, and would load or wipe those."""
    if name := former_name(catalogue):
        raise CatalogueStateError(
            f"Warehouse/{catalogue.name} was built as Warehouse/{name}, and still points at that catalogue's "
            "targets. Check the targets in the configuration, and run weaver build."
        )
