"""Connecting to SQL Server and Azure SQL Database."""

import re

from weaver.engines.address import Address
from weaver.engines.registry import ENGINES
from weaver.engines.tsql.server import OdbcServer

# Azure SQL Database, and a SQL database in Fabric. A managed instance has one more part in its name.
_SINGLE_DATABASE_HOST = re.compile(r"[^.]+\.database\.windows\.net|.+\.database\.fabric\.microsoft\.com")

_NON_LATIN, _SQL_SERVER_2016 = "Łж蜂", 130


class SqlServer(OdbcServer):
    engine = ENGINES["sqlserver"]
    _access = "Check the user and password in the connection, and that the user may open that database."

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.reads_across_databases = not _SINGLE_DATABASE_HOST.fullmatch(address.host.lower())

    def cautions(self, database: str) -> list[str]:
        with self.session(database) as session:
            [(reads_snapshots, level, kept)] = session.rows(
                f"""select is_read_committed_snapshot_on, compatibility_level,
                    cast(cast(N'{_NON_LATIN}' as varchar(20)) as nvarchar(20))
                from sys.databases where name = db_name()"""
            )
        alter = f"alter database {self.dialect.quote(database)} set read_committed_snapshot on"
        caution = f"In Warehouse/{database}, loads will block readers. Run: {alter}"
        cautions = [] if reads_snapshots else [caution]
        if kept != _NON_LATIN:
            cautions.append(
                f"In Warehouse/{database}, a varchar cannot hold every character. Declare nvarchar for such "
                "text, or give the database a UTF-8 collation, as surrogate keys need."
            )
        if level < _SQL_SERVER_2016:
            alter = (
                f"alter database {self.dialect.quote(database)} set compatibility_level = {_SQL_SERVER_2016}"
            )
            cautions.append(f"Warehouse/{database} lacks OPENJSON. On SQL Server 2016 or later, run: {alter}")
        return cautions
