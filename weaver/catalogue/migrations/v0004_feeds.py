"""Format 4: a receipt says when its table last changed, and an `auto` table records how far it has read."""

from weaver.catalogue.database import Database
from weaver.catalogue.migrations.base import Migration, added_columns
from weaver.engines.inventory import Inventory

_RECEIPT = {
    "Changed fence number": "bigint",
    "Unfed fence number": "bigint",
    "Rows fed": "bigint",
    "Refresh": "varchar(16)",
    "Refresh reason": "nvarchar(4000)",
}
_INPUT = {"Input fence number": "bigint", "Input started datetime": "datetime2(6)"}


class Feeds(Migration):
    number = 4

    def catalogue(self, catalogue: Database, held: Inventory) -> list[str]:
        return self.target(catalogue, held)  # it has receipts too, since it may be a target

    def target(self, target: Database, held: Inventory) -> list[str]:
        return [
            *added_columns(target, held, "Receipt", _RECEIPT),
            *added_columns(target, held, "Input", _INPUT),
        ]
