"""What each object of a project really reads, outside tables included."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from weaver.basics.identity import ObjectId
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.examples.model import Input, Outside, target_of
from weaver.project.header.documents import LoadKeys
from weaver.project.model import Document, Generated, Shortcut, Table, Validation
from weaver.project.project import Project
from weaver.sql.types import TableName

SOURCE_DATABASE = "source"  # where a table of another server is, unless its name has three parts
_NOT_DATA = ("_", "sys", "information_schema", "pg_catalog")


class Inputs:
    """It goes by the names in the SQL too, since `Dependencies` may leave some out."""

    def __init__(self, project: Project) -> None:
        self.project, self.reads = project, cache(self._reads)
        self._at = {
            (target_of(id.item), id.local.casefold()): id
            for id, each in project.objects.items()
            if not isinstance(each, Validation)
        }

    def at(self, table: TableName, name: str = "", connection: str = "") -> Input:
        local = f"{table.schema}.{table.name}"
        managed = None if connection else self._at.get((table.database, local.casefold()))
        identity = (connection, *map(str.casefold, table))
        return managed or Outside(identity, name or local, table, connection)

    def named(self, item: str, written: Iterable[Sequence[str]], connection: str = "") -> list[Input]:
        """What these names mean in an item's SQL, or on the server of a `connection`."""
        home = SOURCE_DATABASE if connection else target_of(item)
        return [
            self.at(TableName((home, *parts)[-3], parts[-2] or "dbo", parts[-1]), ".".join(parts), connection)
            for parts in written
            if len(parts) <= 3 and parts[-2].casefold() not in _NOT_DATA
        ]

    def behind(self, input: Input) -> Input:
        """What a shortcut leads to. Anything else is itself."""
        while isinstance(input, ObjectId) and isinstance(self.project.objects[input], Shortcut):
            [input] = self.reads(input)
        return input

    def of_source(self, source: Source) -> list[Input]:
        """Its table or its files, then the tables that its filters read."""
        connection = source.keys.connection or ""
        if source.files:
            table = TableName(source.item, *source.keys.id)
            return [] if source.is_seed else [Outside(("", "", *table), source.name, table, connection, True)]
        filters = filter(None, (source.static, source.increment))
        written = [source.keys.table, *(parts for each in filters for parts in each.reads)]
        return self.named(source.item, written, connection)

    @cached_property
    def sources_of(self) -> dict[Input, list[Source]]:
        found = defaultdict(list)
        for source in (each for item in self.project.items.values() for each in item.sources.values()):
            for input in self.of_source(source)[:1]:
                found[self.behind(input)].append(source)
        return dict(found)

    def layer(self, input: Input) -> str | None:
        declared = self.project.objects[input] if isinstance(input, ObjectId) else None
        return declared.layer if isinstance(declared, Generated) else None

    def dataset(self, id: ObjectId) -> Dataset | None:
        return self.project.items[id.item].datasets[id.local] if self.layer(id) == "dataset" else None

    def sources(self, id: ObjectId) -> Sequence[Source]:
        """Those of a Raw table, a Stage view or a Dataset."""
        declared, item = self.project.objects[id], self.project.items[id.item]
        if not isinstance(declared, Generated):
            return ()
        name = declared.declaration
        return [item.sources[name]] if declared.layer == "raw" else item.datasets[name].sources

    def load_keys(self, id: ObjectId) -> LoadKeys | None:
        declared, dataset = self.project.objects[id], self.dataset(id)
        if dataset and not dataset.is_view:
            return dataset.keys
        return declared.header if isinstance(declared, Table) else None

    def _reads(self, id: ObjectId) -> list[Input]:
        """Where its rows come from."""
        declared = self.project.objects[id]
        if isinstance(declared, Shortcut) and not declared.parents:
            return [self.at(declared.source, id.local)]
        written = [*declared.body.reads] if isinstance(declared, Document) else []
        if isinstance(declared, Table):
            written += [parts for each in declared.cursors if each.query for parts in each.query.reads]
        extracted = [input for source in self.sources(id) for input in self.of_source(source)]
        found = dict.fromkeys([*declared.row_parents, *self.named(id.item, written), *extracted])
        return [each for each in found if each != id]

    def consults(self, id: ObjectId) -> list[Input]:
        """Its audits, and what its checks and procedures read."""
        declared, keys = self.project.objects[id], self.load_keys(id)
        owner = declared if isinstance(declared, Table) else self.dataset(id)
        rules = [parts for each in (owner.checks if owner else ()) for parts in each.reads]
        audits = [ObjectId(id.item, *each) for each in (keys.audits if keys else ())]
        called = self.named(id.item, (parts for each in declared.routines for parts in each.reads))
        outside = [each for each in called if isinstance(each, Outside)]
        consulted = [each.on for each in declared.consulted if each.on]
        return [*consulted, *self.named(id.item, rules), *outside, *audits]
