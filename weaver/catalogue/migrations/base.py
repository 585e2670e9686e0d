"""What one new format has to say about the format before it."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from weaver.catalogue.database import Database
from weaver.engines.inventory import Inventory
from weaver.sql.types import Column, names, parse_type

Json = dict[str, Any]  # a record as JSON holds it


class Migration:
    number: ClassVar[int]  # the format that it leads to
    # By the name of each record whose keys it changes. An older record is upgraded whenever it is read.
    upgrades: ClassVar[Mapping[str, Callable[[Json], Json]]] = {}
    # The way back, for the records that a run writes: an older release may be reading the same catalogue.
    downgrades: ClassVar[Mapping[str, Callable[[Json], Json]]] = {}

    def catalogue(self, catalogue: Database, held: Inventory) -> list[str]:
        """The statements that change the catalogue's tables. They commit together with the new number."""
        return []

    def target(self, target: Database, held: Inventory) -> list[str]:
        """The same, for each target's own tables."""
        return []


def added_columns(database: Database, held: Inventory, table: str, types: Mapping[str, str]) -> list[str]:
    """The statements that add these columns to a table in schema `_`, if it is there and lacks them."""
    sql, found = database.dialect, held.find(database.table(table))
    if not found or not types.keys().isdisjoint(names(found.columns)):
        return []
    columns = [Column(name, sql.own_type(parse_type(type))) for name, type in types.items()]
    return [*(sql.add_column(found.name, each) for each in columns), *sql.remember_types(found.name, columns)]
