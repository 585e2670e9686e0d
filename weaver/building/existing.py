"""Questions about what the targets hold now, beyond their columns."""

from datetime import datetime
from functools import cache

from weaver.basics.states import Task
from weaver.building.compile.shapes import Shapes
from weaver.catalogue.database import Database
from weaver.engines.inventory import folded
from weaver.engines.session import Row
from weaver.program.target import REASON
from weaver.project.companions import REJECTS
from weaver.project.header.fields import INSERTED
from weaver.sql.types import Relation, TableName, names


class Existing:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._server, self.dialect = shapes.server, shapes.server.dialect
        self.host = shapes.server.engine.host
        self._reshaped: set[TableName] = set()
        self._counted: dict[TableName, int] = {}
        self.routines = cache(self._routines)
        self.schemas = cache(self._schemas)

    def _rows(self, database: str, query: str) -> list[Row]:
        if not self._server.exists(database):
            return []
        return list(Database(self._server, database).attempt(lambda session: session.rows(query)))

    def _routines(self, database: str) -> dict[TableName, tuple[TableName, str]]:
        """Procedures and functions with their kinds, by their names in lower case."""
        rows = self._rows(database, self.dialect.routines_query) if self.dialect.routines_query else []
        return {folded(name): (name, kind) for *at, kind in rows for name in [TableName(database, *at)]}

    def _schemas(self, database: str) -> list[str]:
        return [name for (name,) in self._rows(database, self.dialect.schemas_query)]

    def user_schemas(self, database: str) -> list[str]:
        return [name for name in self.schemas(database) if name.lower() not in self.dialect.system_schemas]

    def has_procedure(self, name: TableName, kind: str) -> bool:
        procedure = self.host.routine(Task.LOAD if kind == "Load" else Task(kind), name)
        return not procedure or folded(procedure) in self.routines(name.database)

    def has_fence(self, name: TableName) -> bool:
        receipts = TableName(name.database, "_", "Receipt")
        return all(self._shapes.live.find(table) for table in (self.dialect.fence(name), receipts))

    def count_rows(self, name: TableName) -> int:
        query = f"select {self.dialect.count_rows} from {self.dialect.table(name)}"
        self._counted[name] = int(self._rows(name.database, query)[0][0])
        return self._counted[name]

    def last_insert(self, name: TableName) -> datetime | None:
        query = f"select max({self.dialect.quote(INSERTED)}) from {self.dialect.table(name)}"
        last: datetime | None = self._rows(name.database, query)[0][0]
        return last

    def rejects_of(self, name: TableName) -> Relation | None:
        """A table's rejects, and not another table that happens to have their name."""
        found = self._shapes.live.find(REJECTS.of(name))
        return found if found and not found.is_view and REASON.name in names(found.columns) else None

    def is_stale(self) -> bool:
        """Whether a table that was counted has gained or lost rows since."""
        return any(self.count_rows(name) != count for name, count in [*self._counted.items()])

    def reshape(self, name: TableName) -> None:
        self._reshaped.add(folded(name))

    def is_reshaped(self, name: TableName) -> bool:
        """Whether this Build drops, alters or replaces it."""
        return folded(name) in self._reshaped
