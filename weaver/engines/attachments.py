"""What other people attach to a table, view or procedure, and would lose if it were dropped."""

from collections import defaultdict
from typing import NamedTuple

from weaver.engines.inventory import Inventory, folded
from weaver.sql.types import TableName


class Attachment(NamedTuple):
    kind: str  # "grant", "index", "trigger" and so on
    name: str
    columns: tuple[str, ...] = ()  # those that it cannot do without
    create: str | None = None  # none if it cannot be made again
    drop: str | None = None  # for one that stands in the way of a change to its columns

    def __str__(self) -> str:
        return f"the {self.kind} {self.name}".rstrip()


def read_attachments(held: Inventory, database: str) -> dict[TableName, list[Attachment]]:
    """By the object's name in lower case, in the order in which they can be made again."""
    columns: dict[tuple[TableName, Attachment], list[str]] = {}
    for query in held.server.dialect.attachments_queries:
        for schema, table, kind, name, column, create, drop in held.rows(database, query):
            owner, attachment = (
                folded(TableName(database, schema, table)),
                Attachment(kind, name, (), create, drop),
            )
            columns.setdefault((owner, attachment), []).extend(filter(None, [column]))
    found = defaultdict(list)
    for (owner, attachment), needed in columns.items():
        found[owner].append(attachment._replace(columns=tuple(dict.fromkeys(needed))))
    return found
