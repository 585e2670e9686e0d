"""A source that is a database on any of the engines."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, Self

from weaver.engines.bodies.base import Given
from weaver.engines.executor import Executor
from weaver.engines.inventory import Inventory, folded, read_relations
from weaver.engines.registry import open_server, server_class
from weaver.engines.scripts import live_bodies
from weaver.engines.server import Server
from weaver.engines.session import Session
from weaver.errors import ConfigError
from weaver.program.steps import Extraction, Variable
from weaver.sources.base import Batches, SourceReader
from weaver.sql.statements import Body
from weaver.sql.types import Relation, TableName, column_named, national


class DatabaseReader(SourceReader):
    def __init__(self, server: Server, database: str) -> None:
        self._server, self._database = server, database
        self.kind, self.place = server.dialect.name, f"{database} on {server}"
        self._reading: Session | None = None
        self._keys = cache(self._read_keys)

    @classmethod
    def at(cls, setting: str, url: str, table: tuple[str, ...]) -> Self:
        """A three-part `table` names its own database."""
        url, named = server_class(url).split_source(url)
        server = open_server(url, Path.cwd())
        database = table[0] if len(table) > 2 else named or server.default_database
        if not database:
            raise ConfigError(
                f"{setting} names no database. End its URL with /DATABASE, or with /NAME.duckdb."
            )
        return cls(server, database)

    def columns(self, table: tuple[str, ...] = ()) -> list[Relation]:
        if not table:
            return [*map(self._as_read, Inventory(self._server).relations(self._database))]
        with self._server.session(self._database) as session:
            found = read_relations(session, name := TableName(self._database, *table[-2:]))
        return [self._as_read(each) for each in sorted(found, key=lambda each: each.name != name)]

    def _as_read(self, table: Relation) -> Relation:
        if not self._server.dialect.has_code_pages:
            return table.as_input
        return table._replace(columns=tuple(c._replace(type=national(c.type)) for c in table.columns))

    def key(self, table: Relation) -> list[str]:
        """A server that ignores case may spell a constraint's names otherwise than the table's own."""
        keys, name = self._keys(table.name.database), table.name
        key = keys.get(name) or next((keys[each] for each in keys if folded(each) == folded(name)), [])
        found = [column.name for each in key if (column := column_named(table.columns, each))]
        return found if len(found) == len(key) else []

    def _read_keys(self, database: str) -> dict[TableName, list[str]]:
        keys = defaultdict(list)
        with self._server.session(database) as session:
            for schema, table, column in session.rows(self._server.dialect.primary_keys_query):
                keys[TableName(database, schema, table)].append(column)
        return keys

    def query(
        self, body: Body, language: str, cutoffs: Sequence[Variable], *, ignores_case: bool = False
    ) -> str:
        bodies = live_bodies(self._server, self._database, language, ignores_case=ignores_case)
        return bodies.query(body, Given(cutoffs))

    def read(self, extraction: Extraction, window: Mapping[Variable, Any], folder: Path) -> Batches:
        with self._server.session(self._database) as self._reading:
            query, _ = Executor(self._reading, dict(window)).bind(extraction.query)
            try:
                yield from self._reading.export(query, folder)
            finally:
                self._reading = None  # so that a late cancel cannot reach its next user

    def held(self, say: Callable[[str], None]) -> AbstractContextManager[None]:
        return self._server.held(say)

    def cancel(self) -> None:
        if session := self._reading:
            session.cancel()

    def sever(self) -> None:
        if session := self._reading:
            session.sever()
            self._server.close_idle()
