"""A server as a rehearsal sees it: each Warehouse holds only a scratch schema, and a schema `_` of its own.

So the real Build and the real run can work in a user's Warehouse, and never see what else is there.
"""

import re
import secrets
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from weaver.building.wipe import Contents, empty
from weaver.catalogue.database import Database
from weaver.engines.inventory import Inventory
from weaver.engines.server import Server
from weaver.engines.session import Rows, Session
from weaver.errors import DatabaseError
from weaver.sql.types import Column

_SCHEMA = re.compile(r"weaver_rehearsal_([0-9a-f]{8})[0-9a-f]{4}")
_ABANDONED_SECONDS = 24 * 3600
# A statement that drops or alters something whose name does not show it to be a scratch or working object.
_STRAY = re.compile(
    r"(?i)\b(drop|alter) (table|view|procedure|function|sequence|schema) (?!(if exists )?[^\s;]*weaver_)"
)


class Scratch(Server):
    is_scratch = True

    def __init__(self, real: Server, schema: str | None = None) -> None:
        super().__init__()
        self._real, self.engine, self.place = real, real.engine, real.place
        self.reads_across_databases, self.is_private = real.reads_across_databases, real.is_private
        self.schema = schema or f"weaver_rehearsal_{int(time.time()):08x}{secrets.token_hex(2)}"

    def connect(self, database: str) -> Session:
        return _Session(self._real.connect(database), self.schema)

    def exists(self, database: str) -> bool:
        return self._real.exists(database)

    def held(self, say: Callable[[str], None] = lambda _: None) -> AbstractContextManager[None]:
        return self._real.held(say)

    def remove(self, database: str) -> None:
        self.close_idle()
        try:
            empty([Contents(Database(self, database), spare_catalogue=False)])
        finally:
            self.close_idle()


def abandoned(server: Server, database: str) -> list[Scratch]:
    """What rehearsals that were killed have left."""
    found = filter(
        None, (_SCHEMA.fullmatch(each.rstrip("_")) for each in Inventory(server).schemas(database))
    )
    old = {each[0] for each in found if time.time() - int(each[1], 16) > _ABANDONED_SECONDS}
    return [Scratch(server, schema) for schema in sorted(old)]


class _Session(Session):
    def __init__(self, real: Session, schema: str) -> None:
        super().__init__(real.dialect, real.database)
        self._real, self._schema, self._own = real, schema, f"{schema}_"
        sql = self.dialect
        lists = (sql.schemas_query, sql.routines_query, sql.foreign_keys_query, sql.primary_keys_query)
        # The queries that list what a Warehouse holds. The first column of each is a schema.
        self._lists = (
            sql.columns_query.partition("{only}")[0],
            *filter(None, lists),
            *sql.attachments_queries,
        )

    def _sent(self, sql: str) -> str:
        if [sql] == self.dialect.create_schema(self.database, "_"):  # which may name it in a string too
            [sql] = self.dialect.create_schema(self.database, self._own)
        sql = sql.replace(self.dialect.quote("_"), self.dialect.quote(self._own))
        if stray := _STRAY.search(sql):
            raise DatabaseError(f'The rehearsal would not run "{stray[0]}…" outside its own schema.')
        return sql

    def results(self, sql: str, pepper: str | None = None) -> list[Rows]:
        if not sql.startswith(self._lists):
            return self._real.results(self._sent(sql), pepper)
        seen = {self._schema: self._schema, self._own: "_"}
        *_, (columns, rows) = self._real.results(sql.replace("'_')", f"'{self._own}')"))
        return [Rows(columns, [(seen[schema], *rest) for schema, *rest in rows if schema in seen])]

    def write(self, sql: str, pepper: str | None = None) -> int:
        return self._real.write(self._sent(sql), pepper)

    def describe(self, sql: str) -> list[list[Column]]:
        return self._real.describe(self._sent(sql))

    def export(self, query: str, folder: Path) -> Generator[Path, None, None]:
        return self._real.export(self._sent(query), folder)

    def take(self, table: str, columns: Sequence[Column], query: str) -> None:
        self._real.take(table, columns, query)

    def forget(self) -> bool:
        return self._real.forget()

    def cancel(self) -> None:
        self._real.cancel()

    def sever(self) -> None:
        self._real.sever()

    def close(self) -> None:
        self._real.close()
