"""From a connection URL to a server. A driver is imported only when its URL is given."""

import os
import threading
from functools import cache
from pathlib import Path

from weaver.engines.address import Address
from weaver.engines.server import Server
from weaver.errors import ConfigError

_opening = threading.Lock()


def open_server(url: str | None, folder: Path, workspace: str | None = None) -> Server:
    """The one server of this process for a URL. Relative paths start at `folder`."""
    url = (url or "duckdb:.weaver").strip()
    with _opening:
        if url.startswith("duckdb:"):
            return _duckdb((folder / Path(url.removeprefix("duckdb:")).expanduser()).resolve())
        return _remote(url, workspace if url.lower().startswith("fabric:") else None)


def open_source(name: str, table: tuple[str, ...] = ()) -> tuple[Server, str]:
    """The server and database behind a Source's `Connection`. A three-part `table` names its own database."""
    setting = f"WEAVER_SOURCE_{name.upper()}"
    url = os.environ.get(setting, "").strip()
    if not url:
        raise ConfigError(f"{setting} is not set. Set it to the URL of the database that this Source reads.")
    file = (
        Path(url.removeprefix("duckdb:")) if url.startswith("duckdb:") and url.endswith(".duckdb") else None
    )
    server = open_server(f"duckdb:{file.parent}" if file else url, Path.cwd())
    database = table[0] if len(table) > 2 else file.stem if file else server.default_database
    if not database:
        raise ConfigError(f"{setting} names no database. End its URL with /DATABASE, or with /NAME.duckdb.")
    return server, database


@cache
def _duckdb(folder: Path) -> Server:
    from weaver.engines.duckdb.server import DuckDBFolder

    return DuckDBFolder(folder)


@cache
def _remote(url: str, workspace: str | None) -> Server:
    scheme = url.partition("://")[0].lower()
    if scheme in ("postgresql", "postgres"):
        try:
            from weaver.engines.postgres.server import PostgresServer
        except ImportError:
            raise ConfigError(
                "PostgreSQL needs psycopg. Install this package with its extra, [postgres]."
            ) from None
        return PostgresServer(Address.parse(url))
    if scheme in ("sqlserver", "fabric"):
        try:
            from weaver.engines.tsql.server import FabricWorkspace, SqlServer
        except ImportError:
            raise ConfigError(
                "pyodbc cannot find the system's ODBC library. Install unixODBC (libodbc2 on Debian) "
                "and Microsoft ODBC Driver 18 for SQL Server."
            ) from None
        address = Address.parse(url)
        return SqlServer(address) if scheme == "sqlserver" else FabricWorkspace(address, workspace)
    raise ConfigError("The connection must start with duckdb:, fabric://, sqlserver:// or postgresql://.")
