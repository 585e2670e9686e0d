"""What a target holds that its item no longer declares."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from weaver.basics.identity import ObjectId
from weaver.basics.states import Task
from weaver.building.actions import Action
from weaver.building.compile.shapes import Shapes
from weaver.building.consent import Consent, option, rows
from weaver.building.existing import Existing
from weaver.catalogue.definitions import Facts
from weaver.engines.inventory import folded
from weaver.program import variables as v
from weaver.project.model import Validation
from weaver.project.project import Project
from weaver.sql.types import Relation, TableName


@dataclass
class Pruner:
    project: Project
    shapes: Shapes
    existing: Existing
    consent: Consent
    read: Collection[TableName]  # in lower case; what is read is never pruned

    def removals(self, item: str, installed: Mapping[ObjectId, Facts]) -> list[Action]:
        """Views come before tables."""
        shapes, objects = self.shapes, self.project.objects
        gone: dict[TableName, Action] = {}
        for id in (id for id in installed if id.item == item and id not in objects):
            action = Action(id, shapes.physical(id), None, "removed", ["forget"], ["its file is gone"])
            retire(action, installed[id], self.existing)
            gone[folded(action.name)] = action
        # A name that has only changed its case may share its fence, which moves once in a Build.
        for name in (folded(shapes.physical(id)) for id in objects if id.item == item):
            if name in gone:
                gone[name].in_force = None
        leftovers = {self.existing.rejects_of(action.name) for action in gone.values()}

        actions = dict(gone)
        for relation in self._undeclared(item, gone):
            new = Action(ObjectId(item, *relation.name[1:]), relation.name, classification="removed")
            action = actions.setdefault(folded(relation.name), new)
            if relation in leftovers or self.consent.allows(action, relation):
                action.will("drop", "it is not declared")
                kind = "view" if relation.is_view else "table"
                action.statements.append(self.existing.dialect.drop(relation.name, kind))
                action.relation = relation
            else:
                action.will("keep", "it is not declared, but it has rows")
                action.warning = (
                    f"{relation.name} is not declared, and is kept since it has {rows(action)}. "
                    f"To drop it, add: {option(action)}"
                )
        return sorted(actions.values(), key=lambda action: not (action.relation and action.relation.is_view))

    def _undeclared(self, item: str, gone: Collection[TableName]) -> list[Relation]:
        shapes, objects = self.shapes, self.project.objects
        declared = [
            shapes.physical(id)
            for id in objects
            if id.item == item and not isinstance(objects[id], Validation)
        ]
        rejects = [found.name for found in map(self.existing.rejects_of, declared) if found]
        spared = {*map(folded, [*declared, *rejects]), *self.read}
        held = {folded(relation.name): relation for relation in shapes.live.relations(shapes.targets[item])}
        # What an outside view reads cannot be seen from here, so its whole schema is left alone.
        outside = {name.schema for name, relation in held.items() if relation.is_view and name in self.read}
        outside -= {name.schema.lower() for name in declared}
        untouched = {"_", *outside, *self.existing.dialect.system_schemas}
        return [
            relation
            for name, relation in held.items()
            if name not in spared and (name.schema not in untouched or name in gone)
        ]


def retire(action: Action, was: Facts, existing: Existing) -> None:
    """Take away the procedure, the status and the bookmark of what an object used to be."""
    sql, action.status = existing.dialect, ""
    task = Task.LOAD if was.load else Task(was.kind) if was.is_validation else None
    if task and (routine := existing.host.routine(task, action.name)):
        action.statements.append(sql.drop(routine, "procedure"))
    if was.load and existing.has_fence(action.name):
        action.in_force = {v.BOOKMARK: None}
