"""Every engine, and the way from a connection's URL to its server."""

import threading
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import cast

from weaver.engines.engine import Engine
from weaver.engines.server import Server
from weaver.errors import ConfigError

_STEPS, _PROCEDURES = "hosts:Host", "tsql.host:Procedures"
_NATIVE, _VERBATIM = "bodies.native:NativeBodies", "tsql.bodies:VerbatimBodies"
_NO_ODBC = "pyodbc cannot find the system's ODBC library. Install unixODBC (libodbc2 on Debian)."
ENGINES = {
    "duckdb": Engine(
        ("duckdb:",),
        "duckdb.dialect:DuckDBDialect",
        "duckdb.server:DuckDBFolder",
        _STEPS,
        {"tsql": "duckdb.functions:DuckDBBodies", "duckdb": _NATIVE},
        is_local=True,
    ),
    "postgres": Engine(
        ("postgresql://", "postgres://"),
        "postgres.dialect:PostgresDialect",
        "postgres.server:PostgresServer",
        _STEPS,
        {"tsql": "postgres.functions:PostgresBodies", "postgres": _NATIVE},
        "PostgreSQL needs psycopg. Install this package with its extra, [postgres].",
    ),
    "sqlserver": Engine(
        ("sqlserver://",),
        "sqlserver.dialect:SqlServerDialect",
        "sqlserver.server:SqlServer",
        _PROCEDURES,
        {"tsql": _VERBATIM},
        _NO_ODBC,
    ),
    "fabric": Engine(
        ("fabric://",),
        "fabric.dialect:FabricDialect",
        "fabric.server:FabricWorkspace",
        _PROCEDURES,
        {"tsql": "fabric.bodies:FabricBodies"},
        _NO_ODBC,
    ),
}
DEFAULT_URL = "duckdb:.weaver"
_opening = threading.Lock()


def engine_at(url: str) -> Engine:
    for engine in ENGINES.values():
        if url.strip().lower().startswith(engine.urls):
            return engine
    *others, last = (engine.urls[0] for engine in ENGINES.values())
    raise ConfigError(f"The connection must start with {', '.join(others)} or {last}.")


def server_class(url: str) -> type[Server]:
    engine = engine_at(url)
    try:
        return cast(type[Server], engine.part(engine.server_class))
    except ImportError as error:
        raise ConfigError(engine.missing_driver or str(error)) from None


def open_server(url: str | None, folder: Path, workspace: str | None = None) -> Server:
    """The one server of this process for a URL. Relative paths start at `folder`."""
    url = (url or DEFAULT_URL).strip()
    with _opening:
        kind = server_class(url)
        return _shared(kind, *kind.locate(url, folder, workspace))


@cache
def _shared(kind: Callable[..., Server], *place: Hashable) -> Server:
    return kind(*place)
