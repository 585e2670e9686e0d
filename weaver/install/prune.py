"""What a target holds that its item no longer declares."""

from collections.abc import Collection, Iterator

from weaver.catalogue.definitions import Estate
from weaver.connections.inventory import folded
from weaver.dialects.base import Dialect
from weaver.install.actions import Action
from weaver.install.existing import Existing
from weaver.install.shapes import Shapes
from weaver.program.rejects import reject_table
from weaver.project.identity import ObjectId
from weaver.project.model import Project, Validation
from weaver.tsql.types import TableName


def removals(
    project: Project,
    item: str,
    estate: Estate | None,
    shapes: Shapes,
    existing: Existing,
    read: Collection[TableName],
    may_drop: Collection[ObjectId],
) -> Iterator[Action]:
    """Views come before tables. `read` is what the project reads, in lower case, which is never pruned."""
    sql, database = shapes.server.dialect, shapes.targets[item]
    declared = [
        shapes.physical(id)
        for id, each in project.objects.items()
        if id.item == item and not isinstance(each, Validation)
    ]
    spared = {*map(folded, declared), *(folded(reject_table(name)) for name in declared), *read}
    installed = {id: facts for id, facts in (estate.objects if estate else {}).items() if id.item == item}
    gone = {folded(shapes.physical(id)): id for id in installed if id not in project.objects}
    leftovers = {folded(reject_table(name)) for name in gone}

    actions = {
        name: _forget(id, shapes.physical(id), installed[id].kind, sql, existing) for name, id in gone.items()
    }
    for relation in shapes.live.relations(database):
        name = folded(relation.name)
        is_ours = name.schema == "_" or (name.schema in sql.system_schemas and name not in gone)
        if name in spared or is_ours:
            continue
        id = ObjectId(item, *relation.name[1:])
        action = actions.setdefault(name, Action(id, relation.name, classification="removed"))
        action.rows_at_risk = (
            0 if relation.is_view or name in leftovers else existing.count_rows(relation.name)
        )
        if action.rows_at_risk and action.id not in may_drop:
            action.will("keep", "it is not declared, but it has rows")
            action.warning = (
                f"{relation.name} is not declared, and is kept since it has {action.rows_at_risk:,} rows. "
                f"To drop it, add: --allow-drop {action.id.local}"
            )
        else:
            action.will("drop", "it is not declared")
            action.statements.append(sql.drop(relation.name, "view" if relation.is_view else "table"))
            action.relation = relation
    yield from sorted(actions.values(), key=lambda action: not (action.relation and action.relation.is_view))


def _forget(id: ObjectId, name: TableName, kind: str, sql: Dialect, existing: Existing) -> Action:
    action = Action(
        id, name, classification="removed", verbs=["forget"], reasons=["its file is gone"], status=""
    )
    if sql.has_procedures:
        procedure = TableName(name.database, "_", f"{'Load' if kind == 'Table' else kind} {id.local}")
        action.statements.append(sql.drop(procedure, "procedure"))
    if kind == "Table" and existing.has_fence(name):
        action.in_force = {"bookmark": None}
    return action
