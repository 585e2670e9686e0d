"""Emptying a target, and making the catalogue forget it."""

from collections import Counter
from collections.abc import Sequence

from weaver.catalogue import dictionaries, statuses, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.views import EXPOSED
from weaver.catalogue.workflows import Workflow, Workflows
from weaver.dialects.tsql import TSql
from weaver.errors import DatabaseError
from weaver.install.existing import Existing
from weaver.install.shapes import Shapes


class Contents:
    """All that a Warehouse holds. With `spare_catalogue`, all but the catalogue's own tables and views."""

    def __init__(self, target: Database, *, spare_catalogue: bool) -> None:
        sql, shapes = target.dialect, Shapes(target.server, target.name, {})
        existing = Existing(target, shapes)
        spared = {("_", name.lower()) for name in (*tables.TABLES, *EXPOSED)} if spare_catalogue else set()
        relations = [
            r
            for r in shapes.live.relations(target.name)
            if (r.name.schema, r.name.name.lower()) not in spared
        ]
        found = [(r.name, "view") for r in relations if r.is_view] + list(
            existing.routines(target.name).values()
        )
        found += [(r.name, "table") for r in relations if not r.is_view]
        schemas = [schema for schema in existing.schemas(target.name) if schema != "_" or not spare_catalogue]
        self._target = target
        self.counts = dict(Counter(f"{kind}s" for _, kind in found)) | {"schemas": len(schemas)}
        self._statements = [sql.drop(name, kind) for name, kind in found]
        self._statements += [sql.drop_schema(target.name, schema, with_contents=True) for schema in schemas]
        if isinstance(sql, TSql):
            keys = target.attempt(lambda session: session.rows(sql.foreign_keys_query))
            self._statements[:0] = [
                f"alter table {sql.quote(schema)}.{sql.quote(table)} drop constraint {sql.quote(key)}"
                for schema, table, key in keys
            ]
        if spare_catalogue:
            self._statements.append(target.sql("delete from _.Receipt"))

    def drop(self) -> None:
        """One object may hold on to another, so what fails is tried again while anything succeeds."""
        left: Sequence[str] = self._statements
        while left:
            failed: dict[str, DatabaseError] = {}
            for statement in left:
                try:
                    self._target.write(statement)
                except DatabaseError as error:
                    failed[statement] = error
            if len(failed) == len(left):
                raise next(iter(failed.values()))
            left = list(failed)


def forget(catalogue: Database, workflow: Workflow, estate: Estate, items: Sequence[str]) -> None:
    """The log and the statistics stay."""
    workflows = Workflows(catalogue)
    events = [
        statuses.status_event(workflows, workflow, id, facts.kind if facts.is_validation else "load", None)
        for id, facts in estate.objects.items()
        if id.item in items
    ]
    current = (*tables.DICTIONARIES, "Definition", "BookmarkHistory")
    deletes = [dictionaries.forget_item(catalogue, table, item) for item in items for table in current]
    catalogue.write(*deletes, *catalogue.inserts("WorkflowEvent", events))
