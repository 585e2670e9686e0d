"""Connecting to SQL Server and Azure SQL Database."""

import re

from weaver.engines.address import Address
from weaver.engines.registry import ENGINES
from weaver.engines.tsql.server import OdbcServer

# Azure SQL Database, and a SQL database in Fabric. A managed instance has one more part in its name.
_SINGLE_DATABASE_HOST = re.compile(r"[^.]+\.database\.windows\.net|.+\.database\.fabric\.microsoft\.com")


class SqlServer(OdbcServer):
    engine = ENGINES["sqlserver"]
    _access = "Check the user and password in the connection, and that the user may open that database."

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.reads_across_databases = not _SINGLE_DATABASE_HOST.fullmatch(address.host.lower())

    def cautions(self, database: str) -> list[str]:
        with self.session(database) as session:
            query = "select is_read_committed_snapshot_on from sys.databases where name = db_name()"
            found = session.rows(query)
        alter = f"alter database {self.dialect.quote(database)} set read_committed_snapshot on"
        caution = f"In Warehouse/{database}, loads will block readers. Run: {alter}"
        return [caution for (is_on,) in found if not is_on]
