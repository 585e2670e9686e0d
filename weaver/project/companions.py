"""Companions: the tables that a load keeps beside its target.

Build drops each one that is listed here with its table, and never takes it for an undeclared one. `import`
skips it. A history outlives its table, so it is an object of its own.
"""

import zlib
from typing import NamedTuple

from weaver.sql.types import BIGINT, DATETIME, MAX, Column, Relation, SqlType, TableName, names

EVERY_COLUMN = "*"  # among the names of those that a feed is to have
_LONGEST_NAME = 63  # in bytes, which every engine allows


class Companion(NamedTuple):
    suffix: str  # its name is the table's, with this after it
    holds: str  # what is in it, for messages
    marker: Column  # its last column, which tells it from a user's table of the same name
    is_internal: bool = False  # if so, it is in schema `_`, where it takes no name from the user

    def of(self, table: TableName) -> TableName:
        if not self.is_internal:
            return table._replace(name=table.name + self.suffix)
        name = f"{table.schema}.{table.name}".encode()
        if len(name) + len(self.suffix) > _LONGEST_NAME:
            name = b"%s %08x" % (name[: _LONGEST_NAME - len(self.suffix) - 9], zlib.crc32(name.lower()))
        return TableName(table.database, "_", name.decode(errors="ignore") + self.suffix)

    def matches(self, found: Relation) -> bool:
        return not found.is_view and self.marker.name in names(found.columns)


REJECTS = Companion("_Reject", "the rejected rows", Column("_reject_reason", SqlType("varchar", 1000)))
FEED = Companion(" feed", "the changed rows", Column("_feed_fence", BIGINT), is_internal=True)
QUARANTINE = Companion(
    "_Quarantine", "the quarantined rows", Column("_quarantine_reason", SqlType("varchar", 1000))
)
SAMPLES = Companion(
    " samples", "some rows that failed", Column("_sample", SqlType("varchar", MAX)), is_internal=True
)
FILES = Companion(" files", "the files that were read", Column("_file_bookmark", DATETIME), is_internal=True)
COMPANIONS = (REJECTS, FEED, QUARANTINE, SAMPLES, FILES)
