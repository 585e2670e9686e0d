"""Copying tables from the original, each with its position, as they stood at one moment."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from graphlib import TopologicalSorter

from weaver.basics.identity import ObjectId
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition, Locations
from weaver.catalogue.installed import recording
from weaver.catalogue.mirror import Original
from weaver.catalogue.standing import read_standings
from weaver.catalogue.statuses import BuildJournal
from weaver.engines.inventory import Inventory
from weaver.engines.session import Session
from weaver.errors import BuildError
from weaver.program import variables as v
from weaver.program.feeds import FEED_FENCE
from weaver.program.ledger import FENCE, Ledger, Receipt
from weaver.project.companions import COMPANIONS, FEED
from weaver.sources.transfer import bring
from weaver.sql.types import Column, Relation, TableName

_TRIES = 3


class _Overtaken(Exception):
    """A load committed in the original while its table was being read."""


class Copier:
    def __init__(self, original: Original, catalogue: Database, targets: Locations) -> None:
        """`catalogue` and `targets` are the mirror's."""
        self._original, self._catalogue, self._targets = original, catalogue, targets
        self._server, self._sql, self._held = catalogue.server, catalogue.dialect, Inventory(catalogue.server)

    def copy(self, ids: Collection[ObjectId], journal: BuildJournal) -> Iterator[ObjectId]:
        """Gives each as it is done. It has no load until a Build, since the original's names that estate.

        Readers go first, so that none has read more of its input than the copy of that holds.
        """
        estate = self._original.estate
        order = TopologicalSorter({id: estate.parents(id) for id in estate.objects}).static_order()
        for id in (id for id in reversed([*order]) if id in ids and not estate.objects[id].is_history):
            together = [id, *filter(None, [estate.objects[id].history])]
            self._copy_table(together)
            target = self._catalogue.beside(self._targets[id.item])
            for each, at in read_standings(target, "Receipt", id.item, [id], ["Started datetime"]).items():
                values = {v.FENCE: at.fence, v.BOOKMARK: at.bookmark, v.STARTED: at.more[0]}
                journal.bookmark(each, Receipt.of(values))
            for each in together:
                definition = self._definition(each)
                facts = estate.objects[each]._replace(signature=definition.signature, certified=False)
                journal.certify(each, facts, definition, None)
                yield each

    def copy_outside(self, relation: Relation, database: str) -> None:
        """A table or view that the project reads, but does not manage."""
        with self._sessions(relation.name.database, database) as (source, target):
            rows, name = self._reached(relation, source, target), relation.name._replace(database=database)
            target.run(*self._sql.copy_outside(name, relation.columns, rows))

    def _reached(self, table: Relation, source: Session, target: Session) -> str:
        if self._server.reads_across_databases:
            return self._sql.foreign(table.name)
        return bring(source, table.name, table.columns, target, "copied")

    def _definition(self, id: ObjectId) -> Definition:
        """The copy has none of the original's grants or comments."""
        return self._original.definition(id)._replace(granted={}, described=())

    def _copy_table(self, ids: Sequence[ObjectId]) -> None:
        id, theirs = ids[0], self._original.estate.targets
        for _ in range(_TRIES):
            try:
                with self._sessions(theirs[id.item], self._targets[id.item]) as (source, target):
                    before = self._state(id, source)
                    for each in ids:
                        self._copy_object(each, source, target)
                    if self._state(id, source) != before:
                        raise _Overtaken
                return
            except _Overtaken:
                continue
        raise BuildError(f"{id} was loaded each time that it was being copied. Try again between two runs.")

    def _state(self, id: ObjectId, source: Session) -> object:
        """Every load that commits leaves a receipt with a higher number."""
        ledger = Ledger(self._sql, id, source.database)
        return source.rows(
            f"select max({ledger.field(v.FENCE)}) from {ledger.receipts} where {ledger.about()}"
        )

    @contextmanager
    def _sessions(self, original: str, mirror: str) -> Iterator[tuple[Session, Session]]:
        # Not from the pool, since a copy leaves working tables and settings behind.
        with (
            self._server.session(original) as source,
            closing(self._server.connect(mirror)) as target,
            target.transaction(),
        ):
            yield source, target

    def _copy_object(self, id: ObjectId, source: Session, target: Session) -> None:
        sql, name, definition = self._sql, self._original.estate.targets.of(id), self._definition(id)
        mirror, ours = self._catalogue.beside(target.database), self._targets.of(id)
        if not (table := self._held.find(name)):
            raise BuildError(f"{id} is missing from Warehouse/{name.database}. Run weaver build there.")
        if self._held.find(ours):
            target.run(sql.drop(ours, "view"))
        keys = definition.rules.keys
        key = [each for name in keys.get("Primary key", ()) for each in table.columns if each.name == name]
        self._copy_rows(table, source, target, keys.get("Identity"), key)
        for companion in COMPANIONS:
            if (found := self._held.find(companion.of(name))) and companion.matches(found):
                self._copy_rows(found, source, target)
                target.run(*sql.index(companion.of(ours), [FEED_FENCE.name]) if companion == FEED else ())
        self._copy_position(id, source, target)
        target.run(*recording(mirror, id, definition))

    def _copy_rows(
        self,
        table: Relation,
        source: Session,
        target: Session,
        identity: str | None = None,
        key: Sequence[Column] = (),
    ) -> None:
        sql, name = self._sql, table.name._replace(database=target.database)
        rows = self._reached(table, source, target)
        last = target.rows(f"select max({sql.quote(identity)}) from {rows}")[0][0] if identity else None
        target.run(*sql.copy_table(name, table.columns, rows, identity, last or 0))
        target.run(*sql.primary_key(name, key), *sql.remember_types(name, table.columns))
        if not self._server.reads_across_databases:
            target.run(f"drop table {rows}")

    def _copy_position(self, id: ObjectId, source: Session, target: Session) -> None:
        sql, mirror = self._sql, self._catalogue.beside(target.database)
        fence = sql.fence(TableName(source.database, id.schema, id.name))
        if not self._original.estate.objects[id].load:
            names = ["Receipt"]
        else:
            names = ["Receipt", "Input", "Cursor", fence.name]
            if fence.name not in tables.TARGET_TABLES:
                target.run(*tables.create_table(mirror, fence.name, FENCE))
        for name in names:
            columns, theirs = tables.TARGET_TABLES.get(name, FENCE), fence._replace(name=name)
            about = Ledger(sql, id, source.database).about()
            rows = source.rows(f"select {sql.listed(columns)} from {sql.table(theirs)} where {about}")
            target.fill(sql.table(mirror.table(name)), columns, rows)
