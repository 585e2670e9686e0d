"""Creating the catalogue, and what a target needs beside the project's own objects."""

from collections.abc import Mapping

from weaver.catalogue import tables, views
from weaver.catalogue.database import Database
from weaver.catalogue.migrations import check_format, latest_format
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError
from weaver.sql.types import Column


def create_catalogue(catalogue: Database) -> None:
    """One transaction, so it is either all there or not at all."""
    catalogue.server.create(catalogue.name)
    inventory = Inventory(catalogue.server)
    statements = _missing(catalogue, inventory, tables.TABLES, views.catalogue_views(catalogue), replace=True)
    counters = dict.fromkeys(["Workflow number", "Oldest live number"], 0)
    gate = {"Format version": latest_format(), **counters, "Pruned datetime": catalogue.now}
    try:
        catalogue.write(*statements, *catalogue.inserts("Gate", [gate]))
    except DatabaseError:
        if not tables.format_of(catalogue):  # else another Build came first
            raise


def prepare_target(target: Database, catalogue: Database, inventory: Inventory, *, new: bool) -> list[str]:
    """Create what a target lacks. A `new` one's views are replaced, since they may read another catalogue."""
    wanted, first_row = dict(tables.TARGET_TABLES), []
    if target_state(target, inventory):
        del wanted["Target"]  # a target in format 1 lacks this table, but gets it from its migration
    else:
        first_row = target.inserts("Target", [{"Format version": latest_format()}])
    return _missing(target, inventory, wanted, views.target_views(target, catalogue), replace=new) + first_row


def target_state(target: Database, inventory: Inventory) -> tuple[int, str | None] | None:
    """A target's format and the signature of its entry procedures. None if no Build has prepared it."""
    if inventory.find(target.table("Target")):
        for format, signature in target.read("select [Format version], [Signature] from _.Target"):
            return check_format(target, format), signature
        return None
    return (1, None) if inventory.find(target.table("Fence")) else None


def _missing(
    database: Database,
    inventory: Inventory,
    wanted_tables: Mapping[str, tuple[Column, ...]],
    wanted_views: Mapping[str, str],
    *,
    replace: bool,
) -> list[str]:
    dialect, statements = database.dialect, []
    for name in [*wanted_views, *wanted_tables] if replace else ():
        found = inventory.find(database.table(name))
        if found and found.is_view:
            statements.append(dialect.drop(found.name, "view"))
    for name, columns in wanted_tables.items():
        found = inventory.find(database.table(name))
        if not found or found.is_view:
            statements += tables.create_table(database, name, columns)
    for name, query in wanted_views.items():
        if replace or not inventory.find(database.table(name)):
            statements.append(dialect.create_view(database.table(name), query))
    return [*dialect.create_schema(database.name, "_"), *statements] if statements else []
