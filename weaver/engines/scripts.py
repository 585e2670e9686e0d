"""SQL that is no part of a program: a user's script, or the query that a Source sends."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial

from weaver.engines.bodies.base import Bodies
from weaver.engines.executor import Executor
from weaver.engines.inventory import describe, read_relation
from weaver.engines.server import Server
from weaver.engines.session import Rows, Session
from weaver.sql.types import Relation, TableName


def live_bodies(
    server: Server,
    database: str,
    language: str,
    own: Session | None = None,
    *,
    ignores_case: bool = False,
    routines: Mapping[str, str] = {},
) -> Bodies:
    """They look tables up as they are now. `own` is a session that may have made some in its transaction."""

    def find(name: TableName) -> Relation | None:
        if own and name.database == database:
            return read_relation(own, name)
        is_in_reach = name.database == database or server.reads_across_databases
        if not (is_in_reach and server.exists(name.database)):
            return None
        with server.session(name.database) as session:
            return read_relation(session, name)

    sql = server.dialect.with_collation(ignores_case)
    return server.engine.bodies(language)(sql, database, find, partial(describe, server, database), routines)


def run_script(
    server: Server,
    database: str,
    text: str,
    language: str = "tsql",
    *,
    ignores_case: bool = False,
    routines: Mapping[str, str] = {},
) -> Rows | None:
    """The script's last result, if it has any. Faults are raised as `SqlError`, with their line."""
    server.create(database)
    # Not a session from the pool, since a script may change any setting.
    with server.held(), closing(server.connect(database)) as session:
        executor = Executor(session)
        bodies = live_bodies(
            server, database, language, session, ignores_case=ignores_case, routines=routines
        )
        bodies.run_script(executor, text)
    return executor.results[-1] if executor.results else None
