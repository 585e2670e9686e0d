"""The changes to a project's own procedures."""

from collections.abc import Collection, Mapping, Sequence

from weaver.basics.identity import ObjectId
from weaver.basics.states import Verb
from weaver.building.change import Change, Classification
from weaver.catalogue import dictionaries
from weaver.catalogue.definitions import Locations
from weaver.engines.inventory import folded
from weaver.project.model import Programmable
from weaver.sql.types import TableName


def procedure_changes(
    declared: Sequence[Programmable],
    known: Mapping[ObjectId, str],
    present: Collection[TableName],
    at: Locations,
) -> list[Change]:
    """`known` has the signature of each that an earlier Build installed."""
    gone = [Change(id, at.of(id)) for id in known if all(each.id != id for each in declared)]
    changes = [c.plus(Verb.DROP, "its file is gone", classification=Classification.REMOVED) for c in gone]
    for each in declared:
        change = Change(each.id, at.of(each.id), each.path)
        if folded(change.name) not in present:
            change = change.plus(Verb.INSTALL, "it is new", classification=Classification.NEW)
        elif known.get(each.id) != dictionaries.signature(each.file_hash):
            change = change.plus(Verb.INSTALL, "its file changed", classification=Classification.CHANGED)
        changes.append(change)
    return changes
