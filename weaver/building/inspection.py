"""What is wrong with an installation: the Build section of `weaver health`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from weaver.basics.identity import ObjectId
from weaver.building.compile.shapes import Shapes
from weaver.building.existing import Existing
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.errors import DatabaseError
from weaver.sql.types import TableName

Fault = tuple[ObjectId, str, str]  # with its code and message


def catalogue_faults(catalogue: Database, estate: Estate, objects: Sequence[ObjectId]) -> Iterator[Fault]:
    registered = {
        *map(tuple, catalogue.read("select [Item name], [Schema name], [Object name] from _.Registry"))
    }
    addresses: dict[TableName, list[ObjectId]] = {}
    for id in estate.objects:
        addresses.setdefault(estate.physical(id), []).append(id)
    for id in objects:
        facts = estate.objects[id]
        entry = (id.item, "_", f"{facts.kind} {id.local}") if facts.is_validation else id
        if not facts.certified or entry not in registered:
            code = "missing_validation_artefact" if facts.is_validation else "not_installed"
            yield id, code, "The last Build did not finish it. Run weaver build."
        for parent in (each for each in facts.parents if each not in estate.objects):
            yield id, "dependency_unresolved", f"It reads {parent}, which is not installed. Run weaver build."
        for other in (each for each in addresses[estate.physical(id)] if each != id):
            yield (
                id,
                "ambiguous_installation",
                f"{other} is in the same place. Give each item its own target.",
            )


def target_faults(catalogue: Database, estate: Estate, objects: Sequence[ObjectId]) -> Iterator[Fault]:
    shapes = Shapes(catalogue.server, catalogue.name, estate.targets)
    existing = Existing(shapes)
    for item, group in groupby(sorted(objects), key=lambda id: id.item):
        target, ids = estate.targets[item], list(group)
        try:
            if not catalogue.server.exists(target):
                yield ids[0], "installation_inconsistent", f"Warehouse/{target} is gone. Run weaver build."
            for id in (id for id in ids if estate.objects[id].certified):
                facts, name = estate.objects[id], estate.physical(id)
                kind = facts.kind if facts.is_validation else facts.load and "Load"
                is_there = facts.is_validation or shapes.live.find(name)
                if not is_there or (kind and not existing.has_procedure(name, kind)):
                    yield id, "certified_missing", f"It is missing from Warehouse/{target}. Run weaver build."
        except DatabaseError as error:
            yield ids[0], "installation_inconsistent", str(error)
