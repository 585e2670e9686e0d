"""Creating the catalogue, and what a target needs beside the project's own objects."""

from collections.abc import Mapping

from weaver.catalogue import tables, views
from weaver.catalogue.database import Database
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError
from weaver.sql.types import Column


def create_catalogue(catalogue: Database) -> None:
    """One transaction, so it is either all there or not at all."""
    catalogue.server.create(catalogue.name)
    inventory = Inventory(catalogue.server)
    statements = _missing(catalogue, inventory, tables.TABLES, views.catalogue_views(catalogue), replace=True)
    gate = {
        "Format version": tables.FORMAT,
        "Workflow number": 0,
        "Oldest live number": 0,
        "Pruned datetime": catalogue.now,
    }
    try:
        catalogue.write(*statements, *catalogue.inserts("Gate", [gate]))
    except DatabaseError:
        if not tables.is_installed(catalogue):  # else another Build came first
            raise


def prepare_target(target: Database, catalogue: Database, inventory: Inventory, *, new: bool) -> list[str]:
    """The statements that a target lacks. The views of a `new` one may be another catalogue's."""
    return _missing(
        target, inventory, tables.TARGET_TABLES, views.target_views(target, catalogue), replace=new
    )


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
    return statements and [*dialect.create_schema(database.name, "_"), *statements]
