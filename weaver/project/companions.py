"""Companions: the tables that a load keeps beside its target.

For each one that is listed here, `check` reserves its name, `import` skips it, and Build drops it with its
table and never takes it for an undeclared one.
"""

from typing import NamedTuple

from weaver.sql.types import Column, Relation, SqlType, TableName, names


class Companion(NamedTuple):
    suffix: str  # its name is the table's, with this after it
    holds: str  # what is in it, for messages
    marker: Column  # its last column, which tells it from a user's table of the same name

    def of(self, table: TableName) -> TableName:
        return table._replace(name=table.name + self.suffix)

    def matches(self, found: Relation) -> bool:
        return not found.is_view and self.marker.name in names(found.columns)


REJECTS = Companion("_Reject", "the rejected rows", Column("_reject_reason", SqlType("varchar", 1000)))
COMPANIONS = (REJECTS,)
