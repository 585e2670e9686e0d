"""Filling an empty catalogue and empty targets, so that they stand for the original's."""

from collections.abc import Callable, Collection, Iterator

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.building.mirroring.copies import Copier
from weaver.catalogue import dictionaries, setup, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition, Facts, Locations
from weaver.catalogue.installed import recording
from weaver.catalogue.mirror import Original
from weaver.catalogue.statuses import BuildJournal
from weaver.catalogue.workflows import Workflow
from weaver.engines.inventory import Inventory, folded
from weaver.errors import BuildError
from weaver.project.companions import COMPANIONS
from weaver.sql.types import Relation, TableName

_WRITTEN_TOGETHER = 100


class Fork:
    def __init__(
        self, original: Original, catalogue: Database, targets: Locations, named: Collection[ObjectId]
    ) -> None:
        """`catalogue` and `targets` are the mirror's. `named` are the tables to copy. This only reads."""
        self._original, self._catalogue, self._targets = original, catalogue, targets
        self._held, estate = Inventory(catalogue.server), original.estate
        self._can_borrow = catalogue.server.reads_across_databases
        self._objects = [
            id for id, facts in estate.objects.items() if id.item in targets and not facts.is_validation
        ]
        stored = [id for id in self._objects if estate.objects[id].kind == Kind.TABLE]
        self.copied = self._with_those_below(named) if self._can_borrow else set(stored)
        self.borrowed = [id for id in self._objects if self._can_borrow and id not in self.copied]
        self.outside = [each for item in targets for each in self._unmanaged(item)]

    def _with_those_below(self, named: Collection[ObjectId]) -> set[ObjectId]:
        """A later copy of a reader would have read further than this copy of its input goes."""
        original, estate = self._original, self._original.estate
        local = reach(named, lambda id: [*estate.children[id], *original.copied_with([id])])
        kept = [id for id in local if id in original.irreplaceable and id.item in self._targets]
        return original.copied_with([*named, *kept])

    def _unmanaged(self, item: str) -> Iterator[tuple[Relation, str]]:
        """What else is in the item's target, since bodies may read it. With each, the mirror's target."""
        theirs = self._original.estate.targets
        managed = [theirs.of(id) for id in self._objects if id.item == item]
        known = {folded(each) for name in managed for each in (name, *(c.of(name) for c in COMPANIONS))}
        for each in self._held.relations(theirs[item]):
            is_wanted = self._can_borrow or not each.is_view or folded(each.name) in self._original.readers
            if is_wanted and each.name.schema != "_" and folded(each.name) not in known:
                yield each, self._targets[item]

    def mark(self, workspace: str) -> None:
        """First of all, so that even a mirror that was cut short cannot be turned on its original."""
        catalogue = self._catalogue
        rows = [
            {"Item name": item, "Target name": name} for item, name in self._original.estate.targets.items()
        ]
        catalogue.write(
            *tables.create_table(catalogue, "Mirror", tables.MIRROR),
            *catalogue.inserts("Mirror", rows),
            *self._publication(workspace),
        )

    def fill(self, workflow: Workflow, check: Callable[[], None], tell: Callable[[ObjectId], None]) -> None:
        """`check` raises an error if the workflow has lost its turn. `tell` hears of each copy."""
        catalogue, estate = self._catalogue, self._original.estate
        journal, copier = BuildJournal(catalogue, workflow), Copier(self._original, catalogue, self._targets)
        for id in self._objects:  # so that health and diff can tell a mirror that was cut short
            facts, definition = self._records(id)
            journal.certify(id, facts._replace(certified=False), definition, None)
        journal.flush()
        for item in self._targets:
            self._prepare(item)
        for id in copier.copy(self.copied, journal):
            check()
            tell(id)
        statements: dict[str, list[list[str]]] = {name: [] for name in self._targets.values()}
        for relation, name in self.outside:
            if self._can_borrow:
                statements[name].append(self._view(relation, name))
            else:
                copier.copy_outside(relation, name)
        for id in (id for id in self._objects if id not in self.copied):
            target, (facts, definition) = catalogue.beside(self._targets[id.item]), self._records(id)
            view = self._view(self._require(estate.targets.of(id)), target.name) if self._can_borrow else []
            statements[target.name].append([*view, *recording(target, id, definition, is_first=True)])
            journal.certify(id, facts, definition, None)
        for name, groups in statements.items():
            for at in range(0, len(groups), _WRITTEN_TOGETHER):
                check()
                catalogue.beside(name).write(
                    *(each for group in groups[at:][:_WRITTEN_TOGETHER] for each in group)
                )
        journal.flush()

    def _prepare(self, item: str) -> None:
        target = self._catalogue.beside(self._targets[item])
        held = Inventory(target.server)
        schemas = {id.schema for id in self._objects if id.item == item}
        schemas |= {each.name.schema for each, name in self.outside if name == target.name}
        target.write(
            *setup.prepare_target(target, self._catalogue, held, new=True),
            *(each for name in sorted(schemas) for each in target.dialect.create_schema(target.name, name)),
        )

    def _require(self, name: TableName) -> Relation:
        if not (found := self._held.find(name)):
            raise BuildError(f"{name} is missing from the estate that is mirrored. Run weaver build there.")
        return found._replace(name=name)

    def _view(self, relation: Relation, database: str) -> list[str]:
        sql, name = self._catalogue.dialect, relation.name._replace(database=database)
        query = sql.read_only(f"select {sql.listed(relation.columns)}\nfrom {sql.foreign(relation.name)}")
        return [sql.create_view(name, query), *sql.remember_types(name, relation.as_input.columns)]

    def _records(self, id: ObjectId) -> tuple[Facts, Definition]:
        """A view that cannot be borrowed is left for Build to make."""
        estate = self._original.estate
        theirs, source = estate.objects[id], estate.targets[id.item] if self._can_borrow else ""
        definition = self._original.definition(id)._replace(borrowed=source, granted={}, described=())
        facts = Facts(theirs.kind, theirs.parents, peppered=theirs.peppered, is_history=theirs.is_history)
        return facts._replace(
            borrowed=source, signature=definition.signature, certified=self._can_borrow
        ), definition

    def _publication(self, workspace: str) -> list[str]:
        catalogue = self._catalogue
        theirs = dictionaries.Published(self._original.catalogue, exists=True)
        rows = {tables.OWN_ITEM: dictionaries.own_rows(workspace, catalogue.name)}
        for item, target in self._targets.items():
            rows[item] = theirs.about(item, {*self._objects}) | dictionaries.installation(workspace, target)
        ours = dictionaries.Published(catalogue, exists=False)
        return [statement for pair in rows.items() for statement in ours.changes(*pair)]
