"""The throwaway DuckDB servers of one example, and their clock."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from weaver.engines.registry import open_server
from weaver.engines.server import Server
from weaver.engines.session import Row
from weaver.sources.registry import standing_in
from weaver.sources.values import SQL
from weaver.sql.types import Column, TableName

PEPPER = "example"
OWN = "weaver_example"  # the database with the clock, the given rows of stand-ins, and nothing of the project
CATALOGUE = "weaver_catalogue"
_TICK = timedelta(microseconds=10)  # leaves room for a load that stamps its rows just after another's
_NOW = f"{OWN}.main.clock()"
# DuckDB finds a database's own macros before its built-in functions, also for CURRENT_DATE and the like.
_CLOCKS = {
    **dict.fromkeys(("now", "get_current_timestamp", "transaction_timestamp"), _NOW),
    **dict.fromkeys(("today", "current_date"), f"cast({_NOW} as date)"),
    "current_localtimestamp": f"cast({_NOW} as timestamp)",
    "current_localtime": f"cast(cast({_NOW} as timestamp) as time)",
    "get_current_time": f"cast({_NOW} as timetz)",
}


class Scratch:
    """The Warehouses are on one server, and each Connection has another. All are gone with the `stack`."""

    def __init__(self, stack: ExitStack, now: datetime) -> None:
        self._stack, self.folder = stack, Path(stack.enter_context(TemporaryDirectory(prefix="weaver-")))
        self._servers: dict[str, Server] = {}
        self._timed: set[tuple[str, str]] = set()
        self.now = now

    def server(self, connection: str = "") -> Server:
        if connection not in self._servers:
            folder = self.folder / f"server{len(self._servers)}"
            folder.mkdir()
            server = self._servers[connection] = open_server(f"duckdb:{folder}", folder)
            server.is_scratch, server.scratch_pepper = True, PEPPER
            self._stack.enter_context(server.held())
            server.create(OWN)
            # A body in DuckDB's own dialect could otherwise read real files, or write given rows over them.
            allowed = ", ".join(
                SQL.literal(str(each)) for each in {Path(gettempdir()), folder.parents[1].resolve()}
            )
            self.run(
                OWN,
                f"set allowed_directories = [{allowed}]",
                "set enable_external_access = false",
                connection=connection,
            )
            self._set_clock(connection)
        return self._servers[connection]

    def run(self, database: str, *statements: str, connection: str = "") -> Sequence[Row]:
        """Gives the rows of the last."""
        with self.server(connection).session(database) as session:
            session.run(*statements[:-1])
            return session.rows(statements[-1])

    def setting(self, value: str) -> str:
        """The name of a Connection that leads here."""
        return self._stack.enter_context(standing_in(value))

    def create_database(self, database: str, connection: str = "") -> None:
        if (connection, database) not in self._timed:
            self._timed.add((connection, database))
            self.server(connection).create(database)
            macros = (f"create macro {SQL.quote(name)}() as {value};" for name, value in _CLOCKS.items())
            self.run(database, f"begin; {' '.join(macros)} commit", connection=connection)

    def create_catalogue(self, last: datetime) -> None:
        """Its clock runs, so that waits end. It is ahead, or an earlier step would seem to be a rival."""
        self.server().create(CATALOGUE)
        ahead = f"{SQL.literal(last + timedelta(days=1))} - {SQL.literal(datetime.now(UTC))}"
        self.run(CATALOGUE, f"create macro now() as system.main.now() + ({ahead})")

    def create_table(self, name: TableName, columns: Sequence[Column], connection: str = "") -> None:
        if name.database != OWN:
            self.create_database(name.database, connection)
        statements = [*SQL.create_schema(name.database, name.schema), SQL.create_table(name, columns)]
        script = ";\n".join(["begin", *statements, *SQL.remember_types(name, columns), "commit"])
        self.run(name.database, script, connection=connection)

    def set_time(self, now: datetime) -> None:
        self.now = now
        for connection in self._servers:
            self._set_clock(connection)

    def tick(self) -> None:
        """Each load starts after the one before, or it would read that one's rows again in the next step."""
        self.set_time(self.now + _TICK)

    def _set_clock(self, connection: str) -> None:
        macro = f"create or replace macro clock() as cast({SQL.literal(self.now)} as timestamptz)"
        self.run(OWN, macro, connection=connection)
