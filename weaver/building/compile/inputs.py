"""Which managed tables a table has to keep in step with."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input, Upset
from weaver.basics.states import INSERTED, UPDATED, Kind, LoadKind
from weaver.catalogue.definitions import Locations
from weaver.engines.inventory import folded
from weaver.errors import SqlError
from weaver.project.datasets.declarations import Dataset
from weaver.project.model import DatasetTable, Declared, Document, Generated, History, Table
from weaver.project.project import Project
from weaver.sql.effects import selected_from
from weaver.sql.names import normal_form
from weaver.sql.types import TableName

_STAMPS = {INSERTED.lower(), UPDATED.lower()}


class InputFinder:
    """It goes by the names that bodies really read, since `Dependencies` may leave some out."""

    def __init__(
        self,
        project: Project,
        targets: Locations,
        reads: Callable[[Declared], Sequence[TableName]],
        borrowed: Mapping[ObjectId, str],
    ) -> None:
        """The receipts of a `borrowed` table are in the Warehouse that it is borrowed from."""
        self._borrowed = borrowed
        self._project, self._targets, self._reads = project, targets, reads
        self._at = {folded(targets.of(id)): id for id in project.objects if id.item in targets}

    def of(self, table: Table) -> tuple[Input, ...]:
        if table.header.static or not table.header.has_load_procedure:
            return ()
        path, tables = self._above(table)
        found = {each.id: each for each in self._of_tables(table, path, tables)}
        for history in (each for each in tables if isinstance(each, History)):
            keeper = self._project.objects[history.parents[0]]
            found.setdefault(
                keeper.id, self._input(keeper, self._minded_through_history(table, path, keeper))
            )
        return tuple(found.values())

    def _minded_through_history(
        self, table: Table, path: Sequence[Declared], keeper: Declared
    ) -> list[Upset]:
        """A history outlives its table's reloads and Builds, but those renew keys and fill columns in it."""
        minds = [Upset.REFILL] if table.header.incremental and self._has_identity(keeper) else []
        if table.load == LoadKind.APPEND and _logs_updates(table, path):
            minds += [Upset.REWRITE, *([Upset.REFILL] if self._has_hashes(keeper) and not minds else [])]
        return minds

    def _of_tables(
        self, table: Table, path: Sequence[Declared], tables: Sequence[Declared]
    ) -> tuple[Input, ...]:
        if table.load != LoadKind.APPEND:
            return tuple(self._input(each, self._minded_by_keyed(table, each)) for each in tables)
        own = folded(self._targets.of(table.id))
        names = [name for each in path for name in self._names(each)]
        if not (table.windows or table.cursors or any(name == own or name.schema == "_" for name in names)):
            # It appends all that it reads each time, so only new identities can mislead it.
            return tuple(self._input(each, [Upset.REFILL]) for each in tables if self._has_identity(each))
        text = _text_of(path)
        minds = [Upset.REFILL, *([Upset.REWRITE] if _logs_updates(table, path) else [])]
        found = {each.id: self._input(each, [*self._restore(table, each), *minds]) for each in tables}
        for origin in (origin for each in tables for origin in self._stamp_origins(each, text)):
            found.setdefault(origin.id, self._input(origin, [*self._restore(table, origin), Upset.REFILL]))
        return tuple(found.values())

    def window_read(self, table: Table) -> str | None:
        """What an incremental table reads that shows it only a window, whatever its placeholders say."""
        if not table.header.incremental:
            return None

        def behind(id: ObjectId) -> list[ObjectId]:
            each = objects[id]
            keeps_rows = (isinstance(each, Table) and each.header.incremental) or self._dataset(each)
            return self._read_by(each) if id == table.id or not keeps_rows else []

        objects = ChainMap[ObjectId, Declared]({table.id: table}, self._project.objects)
        for each in (objects[id] for id in reach([table.id], behind)):
            if each is not table and self._is_window(each):
                return each.id.local
            if each is table or each.kind != Kind.TABLE:
                for name in (name for name in self._names(each) if name.schema == "_"):
                    return f"{name.schema}.{name.name}"
        return None

    def _is_window(self, read: Declared) -> bool:
        if not isinstance(read, Generated):
            return isinstance(read, Table) and bool(read.windows) and not read.header.incremental
        item = self._project.items[read.id.item]
        if read.layer == "raw":
            source = item.sources[read.declaration]
            return bool(source.increment or source.keys.cursor)
        return read.layer == "stage" and item.datasets[read.declaration].is_incremental

    def needed(self, table: Table) -> tuple[Input, ...]:
        """No later load would take back a version, or a verdict, that came from a table with no rows yet."""
        objects = self._project.objects

        def behind(id: ObjectId) -> Sequence[ObjectId]:
            return objects[id].parents if id in objects and objects[id].kind != Kind.TABLE else ()

        # Only declared parents are sure to load first. A Dataset has its own test of its Raw tables.
        parents = table.parents if table.header.history else [each.on for each in table.consulted if each.on]
        own = table.raw_tables if isinstance(table, DatasetTable) else ()
        read = [objects[id] for id in sorted(reach(parents, behind)) if id in objects and id not in own]
        return tuple(
            self._input(each, ()) for each in read if each.id.item in self._targets and _is_loaded(each)
        )

    def _above(self, table: Declared) -> tuple[list[Declared], list[Declared]]:
        """The table with the views that it reads, and the loaded tables that it reads through them."""
        objects = ChainMap[ObjectId, Declared]({table.id: table}, self._project.objects)

        # A Dataset has read what its own Raw tables have.
        own = {table.id, *(table.raw_tables if isinstance(table, DatasetTable) else ())}

        def step(id: ObjectId) -> list[ObjectId]:
            return self._read_by(objects[id]) if id in own or objects[id].kind != Kind.TABLE else []

        read = [objects[id] for id in sorted(reach([table.id], step)[1:])]
        return [table, *(each for each in read if each.kind != Kind.TABLE)], [*filter(_has_past, read)]

    def _stamp_origins(self, table: Declared, text: str) -> list[Declared]:
        """The tables whose stamps this one passes on, in a column that a reader's `text` names."""
        path, tables = self._above(table)
        forms = (
            normal_form(each.body.text, self._project.dialect) for each in path if isinstance(each, Document)
        )
        passed_on = {name for form in forms for name in selected_from(form, _STAMPS)} - _STAMPS
        return tables if any(name in text for name in passed_on) else []

    def _minded_by_keyed(self, table: Table, read: Declared) -> list[Upset]:
        """Reading rows twice does it no harm. It can only be left with stale or missing ones."""
        if not table.header.incremental:
            return []
        renumbering = [Upset.REFILL] if self._has_identity(read) else []
        if table.header.prohibit_rebuild:  # to read its history again would give old rows its new logic
            return renumbering
        return [*self._restore(table, read), *renumbering, Upset.RECOVERY]

    def _restore(self, table: Table, read: Declared) -> list[Upset]:
        """A restore of one target takes both tables back together."""
        return [Upset.RESTORE] if read.id.item != table.id.item or read.id in self._borrowed else []

    def _input(self, read: Declared, minds: Sequence[Upset]) -> Input:
        return Input(read.id, self._borrowed.get(read.id) or self._targets[read.id.item], tuple(minds))

    def _read_by(self, declared: Declared) -> list[ObjectId]:
        named = [self._at[name] for name in self._names(declared) if name in self._at]
        return [*named, *(each for each in declared.row_parents if each.item in self._targets)]

    def _names(self, declared: Declared) -> list[TableName]:
        with suppress(SqlError):  # a shortcut to an item with no target is reported when it is built
            return [*map(folded, self._reads(declared))]
        return []

    def _has_identity(self, read: Declared) -> bool:
        """In a history, that is the number of each version too."""
        if isinstance(read, History):
            return self._has_identity(self._project.objects[read.parents[0]])
        dataset = self._dataset(read)
        return bool(dataset.keys.identity if dataset else isinstance(read, Table) and read.header.identity)

    def _has_hashes(self, read: Declared) -> bool:
        if dataset := self._dataset(read):
            return bool(dataset.keys.surrogate_key or dataset.keys.references)
        return isinstance(read, Table) and bool(read.hashed_keys)

    def _dataset(self, read: Declared) -> Dataset | None:
        if isinstance(read, Generated) and read.layer == "dataset":
            return self._project.items[read.id.item].datasets[read.declaration]
        return None


def _text_of(path: Sequence[Declared]) -> str:
    return " ".join(each.body.text.lower() for each in path if isinstance(each, Document))


def _logs_updates(table: Table, path: Sequence[Declared]) -> bool:
    return UPDATED.lower() in _text_of(path) and not table.header.prohibit_rebuild


def _is_loaded(read: Declared) -> bool:
    if isinstance(read, Generated):
        return read.kind == Kind.TABLE
    return isinstance(read, History) or (isinstance(read, Table) and read.header.has_load_procedure)


def _has_past(read: Declared) -> bool:
    """A Raw table holds only its latest extract, and its Datasets check that in their own way."""
    return _is_loaded(read) and not (isinstance(read, Generated) and read.layer == "raw")
