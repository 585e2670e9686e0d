"""The columns of everything that a body may read: as this Build will leave them, or else as they are."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain

from weaver.basics.files import Files
from weaver.basics.identity import ObjectId
from weaver.catalogue.definitions import Definition, Locations
from weaver.catalogue.views import EXPOSED
from weaver.engines.inventory import Inventory, NotYet, describe, folded
from weaver.engines.server import Server
from weaver.errors import DatabaseError, Problem, SqlError, UnreadFiles, did_you_mean
from weaver.project.companions import COMPANIONS
from weaver.project.datasets.declarations import Source
from weaver.sources.files.inference import infer_columns
from weaver.sources.files.reader import FileReader
from weaver.sources.registry import open_source
from weaver.sql.types import TEXT, Column, Relation, TableName, storable


class Shapes:
    def __init__(
        self, inventory: Callable[[], Inventory], catalogue: str, targets: Mapping[str, str]
    ) -> None:
        """`inventory` is called only if the server has to be asked."""
        self.live, self._catalogue, self.targets = cache(inventory), catalogue, Locations(targets)
        self._planned: dict[TableName, Relation | None] = {}
        self._companions: dict[TableName, Relation | None] = {}
        self._pending: set[TableName] = set()
        self._inferred: dict[tuple[str, str], tuple[Column, ...]] = {}
        self.built: Mapping[ObjectId, Definition] = {}  # as the last Build left them

    @property
    def server(self) -> Server:
        return self.live().server

    def named(self, parts: Sequence[str], database: str) -> TableName:
        """What a name of two or three parts means in a database."""
        return TableName(parts[-3] if len(parts) > 2 else database, parts[-2] or "dbo", parts[-1])

    def plan(self, name: TableName, relation: Relation | None, *, pending: bool) -> None:
        """`pending` says that the database does not look like this yet. None is a shape not yet known."""
        self._planned[folded(name)] = relation
        self._pending.discard(folded(name))
        if pending:
            self.expect(name)

    def plan_companions(self, table: TableName, companions: Sequence[Relation]) -> None:
        """Only generated SQL reads these, so nothing waits for them."""
        self._companions |= dict.fromkeys(folded(each.of(table)) for each in COMPANIONS if each.is_internal)
        self._companions |= {folded(each.name): each for each in companions}

    def expect(self, name: TableName) -> None:
        """A table or view that this Build has yet to create or change."""
        self._pending.add(folded(name))

    def prepared(self) -> None:
        self._pending = {name for name in self._pending if name.schema != "_"}

    def applied(self, name: TableName) -> None:
        self._pending.discard(folded(name))

    def is_pending(self, name: TableName) -> bool:
        return folded(name) in self._pending

    def reaches(self, database: str, reader: str) -> bool:
        return database == reader or self.server.reads_across_databases

    def find(self, name: TableName, reader: str) -> Relation | None:
        """What a session in the database `reader` will see."""
        if not self.reaches(name.database, reader):
            return None
        if folded(name) in self._planned:
            if planned := self._planned[folded(name)]:
                return planned
            raise NotYet
        if folded(name) in self._companions:
            return self._companions[folded(name)]
        view = catalogue_view(name)
        if view and name.database in (self._catalogue, *self.targets.values()):
            return view if self.reaches(self._catalogue, reader) or view.name.name == "Bookmark" else None
        found = self.live().find(name)
        return found and found.as_input

    def require(self, name: TableName, reader: str) -> Relation:
        if not self.reaches(name.database, reader):
            raise SqlError(
                f"{self.server} cannot read Warehouse/{name.database} from Warehouse/{reader}. "
                "Bring the rows over with a Source that has a Connection."
            )
        found = self.find(name, reader)
        if not found:
            known = [f"{each.name.schema}.{each.name.name}" for each in self.live().relations(name.database)]
            hint = did_you_mean(f"{name.schema}.{name.name}", known) or " Create it, or correct the name."
            raise SqlError(f"{name} does not exist, or cannot be read.{hint}")
        return found

    def describe(self, database: str, script: Sequence[str]) -> list[list[Column]]:
        return describe(self.server, database, script)

    def source_columns(self, declared: Source) -> tuple[Column, ...]:
        item, connection, parts = declared.item, declared.keys.connection, declared.keys.table
        if declared.files:
            return self._file_columns(declared, declared.files)
        if not connection:
            return self.require(self.named(parts, self.targets[item]), self.targets[item]).columns
        source = open_source(connection, parts)
        if not (found := source.columns(parts)):
            raise SqlError(f"{'.'.join(parts)} does not exist in {source}. Correct From.")
        return found[0].columns

    def _file_columns(self, source: Source, files: Files) -> tuple[Column, ...]:
        if (key := (source.item, source.name)) not in self._inferred:
            declared = {name: bool(each.type) for name, each in (source.keys.columns or {}).items()}
            try:
                reader = FileReader(source.keys.connection or "", files)
                self._inferred[key] = tuple(infer_columns(reader, self._built_from(source), declared))
            except DatabaseError as error:
                raise UnreadFiles([Problem(source.path, source.line("Files"), str(error))]) from None
        return self._inferred[key]

    def _built_from(self, source: Source) -> list[Column]:
        """The columns that its files gave the last Build."""
        known: dict[str, Column] = {}
        for definition in (each for id, each in self.built.items() if id.item == source.item):
            names = {origin: name for name, origin in definition.origins.items()}
            for column in chain(*definition.at_source):
                if type := definition.stored.get(names.get(f"{source.name}[{column.name}]", "")):
                    known[column.name] = column._replace(type=TEXT if type.is_text else type)
        return list(known.values())


def catalogue_view(name: TableName) -> Relation | None:
    """One of the views that every target has in schema `_`."""
    for view, columns in EXPOSED.items() if name.schema == "_" else ():
        if view.lower() == name.name.lower():
            stored = tuple(column._replace(type=storable(column.type)) for column in columns)
            return Relation(name._replace(name=view), stored, is_view=True)
    return None
