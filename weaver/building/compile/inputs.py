"""Which managed tables an incremental table has to keep in step with."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import suppress

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input
from weaver.basics.states import UPDATED, Deletes, Kind, LoadKind
from weaver.catalogue.definitions import Locations
from weaver.engines.inventory import folded
from weaver.errors import SqlError
from weaver.project.model import Declared, Document, Generated, Table
from weaver.project.project import Project
from weaver.sql.types import TableName


class InputFinder:
    """It goes by the names that bodies really read, since `Dependencies` may leave some out."""

    def __init__(
        self, project: Project, targets: Locations, reads: Callable[[Declared], Sequence[TableName]]
    ) -> None:
        self._project, self._targets, self._reads = project, targets, reads
        self._at = {folded(targets.of(id)): id for id in project.objects if id.item in targets}

    def of(self, table: Table) -> tuple[Input, ...]:
        if table.header.static or not (table.header.incremental and table.header.has_load_procedure):
            return ()
        objects = ChainMap[ObjectId, Declared]({table.id: table}, self._project.objects)
        reached = reach(
            [table.id],
            lambda id: self._read_by(objects[id]) if id == table.id or objects[id].kind != Kind.TABLE else (),
        )
        path = [table, *(objects[id] for id in reached if objects[id].kind != Kind.TABLE)]
        found = (self._input(table, path, objects[id]) for id in sorted(reached[1:]))
        return tuple(each for each in found if each)

    def _read_by(self, declared: Declared) -> list[ObjectId]:
        named = [self._at[name] for name in self._names(declared) if name in self._at]
        return [*named, *(each for each in declared.parents if each.item in self._targets)]

    def _names(self, declared: Declared) -> list[TableName]:
        with suppress(SqlError):  # a shortcut to an item with no target is reported when it is built
            return [*map(folded, self._reads(declared))]
        return []

    def _input(self, table: Table, path: Sequence[Declared], read: Declared) -> Input | None:
        if read.kind != Kind.TABLE or (isinstance(read, Table) and not read.header.has_load_procedure):
            return None
        database, has_identity = self._targets[read.id.item], self._has_identity(read)
        if table.load != LoadKind.APPEND:
            # Reading rows twice does a keyed table no harm. It can only be left with stale or missing ones.
            minds_refill = has_identity or table.deletes == Deletes.SURVIVING_KEYS
            is_needed = minds_refill or read.id.item != table.id.item
            return Input(read.id, database, minds_refill) if is_needed else None
        own = folded(self._targets.of(table.id))
        follows = table.windows or any(
            name == own or name.schema == "_" for each in path for name in self._names(each)
        )
        texts = (each.body.text.lower() for each in path if isinstance(each, Document))
        follows_updates = any(UPDATED.lower() in text for text in texts) and not table.header.prohibit_rebuild
        return (
            Input(read.id, database, True, bool(follows) and follows_updates)
            if follows or has_identity
            else None
        )

    def _has_identity(self, read: Declared) -> bool:
        if isinstance(read, Generated) and read.layer == "dataset":
            return bool(self._project.items[read.id.item].datasets[read.declaration].keys.identity)
        return isinstance(read, Table) and bool(read.header.identity)
