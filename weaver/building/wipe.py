"""Emptying Warehouses."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from weaver.basics.retries import until_stuck
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.views import EXPOSED
from weaver.engines.inventory import Inventory, folded
from weaver.errors import DatabaseError


class Contents:
    """All that a Warehouse holds. With `spare_catalogue`, all but the catalogue's own tables and views."""

    def __init__(self, target: Database, *, spare_catalogue: bool) -> None:
        sql, held = target.dialect, Inventory(target.server)
        spared = (
            {("_", name.lower()) for name in (*tables.TABLES, "Mirror", *EXPOSED)}
            if spare_catalogue
            else set()
        )
        relations = [r for r in held.relations(target.name) if folded(r.name)[1:] not in spared]
        found = [(r.name, "view") for r in relations if r.is_view]
        found += held.routines(target.name).values()
        found += [(r.name, "table") for r in relations if not r.is_view]
        schemas = [name for name in held.user_schemas(target.name) if name != "_" or not spare_catalogue]
        self.target = target
        self.counts = dict(Counter(f"{kind}s" for _, kind in found)) | {"schemas": len(schemas)}
        self.statements = [
            f"alter table {sql.quote(schema)}.{sql.quote(table)} drop constraint {sql.quote(key)}"
            for schema, table, key in held.rows(target.name, sql.foreign_keys_query)
        ]
        self.statements += [sql.drop(name, kind) for name, kind in found]
        self.statements += [sql.drop_schema(target.name, schema, with_contents=True) for schema in schemas]
        if spare_catalogue:
            self.statements.append(target.sql("delete from _.Receipt"))


def empty(warehouses: Sequence[Contents]) -> None:
    """Each in one transaction if it can be, and otherwise a statement at a time."""
    left: list[tuple[Database, str]] = []
    for each in warehouses:
        with suppress(DatabaseError):
            each.target.write(*each.statements)
            continue
        left += [(each.target, statement) for statement in each.statements]
    for _, error in until_stuck(left, lambda each: each[0].write(each[1])):
        raise error
