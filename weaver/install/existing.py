"""Questions about what the targets hold now, beyond their columns."""

from datetime import datetime
from functools import cache

from weaver.catalogue.database import Database
from weaver.catalogue.definitions import read_programs
from weaver.connections.inventory import folded
from weaver.connections.programs import Program
from weaver.dialects.tsql import TSql
from weaver.install.shapes import Shapes
from weaver.project.identity import ObjectId
from weaver.project.model import INSERTED
from weaver.tsql.types import TableName


class Existing:
    def __init__(self, catalogue: Database, shapes: Shapes) -> None:
        self._catalogue, self._shapes = catalogue, shapes
        self._server, self._sql = catalogue.server, catalogue.dialect
        self._reshaped: set[TableName] = set()
        self.routines = cache(self._routines)
        self.schemas = cache(self._schemas)

    def _rows(self, database: str, query: str) -> list[tuple]:  # type: ignore[type-arg]
        if not self._server.exists(database):
            return []
        return list(Database(self._server, database).attempt(lambda session: session.rows(query)))

    def _routines(self, database: str) -> dict[TableName, tuple[TableName, str]]:
        """Procedures and functions with their kinds, by their names in lower case."""
        rows = self._rows(database, self._sql.routines_query) if isinstance(self._sql, TSql) else []
        return {folded(name): (name, kind) for *at, kind in rows for name in [TableName(database, *at)]}

    def _schemas(self, database: str) -> list[str]:
        found = [name for (name,) in self._rows(database, self._sql.schemas_query)]
        return [name for name in found if name.lower() not in self._sql.system_schemas]

    def has_procedure(self, name: TableName, kind: str) -> bool:
        procedure = TableName(name.database, "_", f"{kind} {name.schema}.{name.name}")
        return not self._sql.has_procedures or folded(procedure) in self.routines(name.database)

    def has_fence(self, name: TableName) -> bool:
        receipts = TableName(name.database, "_", "Receipt")
        return all(self._shapes.live.find(table) for table in (self._sql.fence(name), receipts))

    def count_rows(self, name: TableName) -> int:
        return int(
            self._rows(name.database, f"select {self._sql.count_rows} from {self._sql.table(name)}")[0][0]
        )

    def last_insert(self, name: TableName) -> datetime | None:
        query = f"select max({self._sql.quote(INSERTED)}) from {self._sql.table(name)}"
        last: datetime | None = self._rows(name.database, query)[0][0]
        return last

    def program(self, id: ObjectId) -> Program | None:
        text = read_programs(self._catalogue, [id]).get(id)
        return Program.from_json(text) if text else None

    def reshape(self, name: TableName) -> None:
        self._reshaped.add(folded(name))

    def is_reshaped(self, name: TableName) -> bool:
        """Whether this Build drops, alters or replaces it."""
        return folded(name) in self._reshaped
