"""What a target holds that its item no longer declares."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, Verb
from weaver.building.change import Change, Classification, Loss
from weaver.engines.inventory import folded
from weaver.project.companions import QUARANTINE
from weaver.sql.types import Relation, TableName


def removals(
    gone: Sequence[Change],
    declared: Sequence[Change],
    held: Sequence[Relation],
    read: Collection[TableName],
    item: str,
    system_schemas: Collection[str],
) -> list[Change]:
    """`gone` and `declared` are the item's objects. Nothing named in `read` is dropped. Views go first."""
    changes, taken = {}, {folded(each.name) for each in declared}
    for each in gone:
        each = each.plus(Verb.FORGET, "its file is gone", classification=Classification.REMOVED).retired()
        # A name that has only changed its case may share its fence, which moves once in a Build.
        changes[folded(each.name)] = replace(each, reset=None) if folded(each.name) in taken else each
    stored = [each for each in declared if each.kind not in (Kind.TEST, Kind.ASSUMPTION)]
    spared = {
        *read,
        *(folded(name) for each in stored for name in (each.name, *(c.name for c in each.found.companions))),
    }
    # What an outside view reads cannot be seen from here, so its whole schema is left alone.
    outside = {folded(each.name).schema for each in held if each.is_view and folded(each.name) in read}
    untouched = {"_", *system_schemas, *(outside - {each.name.schema.lower() for each in stored})}
    companions = {companion.name for each in gone for companion in each.found.companions}
    for relation in held:
        name = folded(relation.name)
        if name not in spared and (
            name.schema not in untouched or name in changes or relation.name in companions
        ):
            change = changes.get(name) or Change(ObjectId(item, *relation.name[1:]), relation.name)
            found = change.found._replace(relation=relation)
            is_ours = name in changes or relation.name in companions
            may_go = (
                is_ours
                and (relation.is_view or relation.name in companions)
                and not QUARANTINE.matches(relation)
            )
            loss = None if may_go else Loss(relation.name, is_foreign=not is_ours)
            change = replace(change, classification=Classification.REMOVED, found=found, loss=loss)
            changes[name] = change.plus(Verb.DROP, "it is not declared")
    views = {name for name, each in changes.items() if each.found.relation and each.found.relation.is_view}
    return [changes[name] for name in sorted(changes, key=lambda name: name not in views)]
