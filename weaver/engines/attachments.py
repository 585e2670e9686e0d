"""What other people attach to a table, view or procedure, and would lose if it were dropped."""

from collections import defaultdict
from typing import NamedTuple

from weaver.basics.grants import Grant
from weaver.engines.inventory import Inventory, folded
from weaver.sql.standard import split_comment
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


def read_grants(held: Inventory, database: str) -> dict[TableName, dict[Grant, bool]]:
    """All in lower case. A grant is false if it is denied, even on one column."""
    found: dict[TableName, dict[Grant, bool]] = defaultdict(dict)
    for schema, table, *names, is_denied in held.rows(database, held.server.dialect.grants_query):
        grants, grant = found[folded(TableName(database, schema, table))], Grant(*names).folded
        grants[grant] = grants.get(grant, True) and not is_denied
    return found


def read_comments(held: Inventory, database: str) -> dict[TableName, dict[str, str]]:
    """By the column's name in lower case, which is empty for the object's own."""
    found: dict[TableName, dict[str, str]] = defaultdict(dict)
    for schema, table, column, text in held.rows(database, held.server.dialect.comments_query):
        comments = found[folded(TableName(database, schema, table))]
        comments[(column or "").lower()] = split_comment(text or "")[0] if column else text
    return found
