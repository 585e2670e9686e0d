"""Format 5: a receipt counts the rows that failed each check, and a history has receipts of its own."""

from weaver.catalogue.database import Database
from weaver.catalogue.migrations.base import Migration, added_columns
from weaver.engines.inventory import Inventory

_RECEIPT = {
    "Checks": "varchar(8000)",
    "Rows quarantined": "bigint",
    "Table fence number": "bigint",
    "Filled generation": "bigint",
    "Last version key": "bigint",
}


class Checks(Migration):
    number = 5

    def catalogue(self, catalogue: Database, held: Inventory) -> list[str]:
        return self.target(catalogue, held)

    def target(self, target: Database, held: Inventory) -> list[str]:
        return added_columns(target, held, "Receipt", _RECEIPT)
