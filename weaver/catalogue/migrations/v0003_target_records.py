"""Format 3: a receipt says what its table holds, and a target records its own definitions.

Build makes the two new tables, `_.Installed` and `_.Input`, in each target that it builds.
"""

from weaver.catalogue.database import Database
from weaver.catalogue.migrations.base import Migration, added_columns
from weaver.engines.inventory import Inventory
from weaver.sql.types import START_OF_TIME

_ADDED = {
    "Written datetime": "datetime2(6)",
    "Filled datetime": "datetime2(6)",
    "Recovered datetime": "datetime2(6)",
    "Rewritten datetime": "datetime2(6)",
    "Is reset": "int",
    "Rows stored": "bigint",
    "Warning": "nvarchar(2000)",
}


class TargetRecords(Migration):
    number = 3

    def catalogue(self, catalogue: Database, held: Inventory) -> list[str]:
        return self.target(catalogue, held)  # it has receipts too, since it may be a target

    def target(self, target: Database, held: Inventory) -> list[str]:
        added = added_columns(target, held, "Receipt", _ADDED)
        # Whatever a table holds now counts as a filling from before any bookmark.
        fill = "update _.Receipt set [Written datetime] = [Started datetime], [Filled datetime] = {always}"
        return [*added, target.sql(fill, always=START_OF_TIME)] if added else []
