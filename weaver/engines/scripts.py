"""Running a user's script, as `weaver query` does."""

from contextlib import closing
from functools import partial

from weaver.engines.executor import Executor
from weaver.engines.inventory import describe, read_relation
from weaver.engines.server import Server
from weaver.engines.session import Rows
from weaver.sql.types import Relation, TableName


def run_script(server: Server, database: str, text: str, language: str = "tsql") -> Rows | None:
    """The script's last result, if it has any. Faults are raised as `SqlError`, with their line."""

    def find(name: TableName) -> Relation | None:
        if name.database == database:
            return read_relation(session, name)
        if not (server.reads_across_databases and server.exists(name.database)):
            return None
        with server.session(name.database) as other:
            return read_relation(other, name)

    bodies = server.engine.bodies(language)(
        server.dialect, database, find, partial(describe, server, database)
    )
    server.create(database)
    # Not a session from the pool, since a script may change any setting.
    with server.held(), closing(server.connect(database)) as session:
        executor = Executor(session)
        bodies.run_script(executor, text)
    return executor.results[-1] if executor.results else None
