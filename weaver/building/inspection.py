"""What is wrong with an installation: the Build section of `weaver health`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from weaver.basics.identity import ObjectId
from weaver.basics.states import Task
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import DEFINITION, Estate, read_definitions
from weaver.catalogue.doubts import doubts
from weaver.catalogue.findings import check_findings, history_doubts
from weaver.catalogue.health import Flaw
from weaver.catalogue.installed import disagreement, disagreements
from weaver.catalogue.mirror import Original
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError
from weaver.sql.types import TableName


def catalogue_faults(catalogue: Database, estate: Estate, objects: Sequence[ObjectId]) -> Iterator[Flaw]:
    registered = set(catalogue.read("select [Item name], [Schema name], [Object name] from _.Registry"))
    addresses: dict[TableName, list[ObjectId]] = {}
    for id in estate.objects:
        addresses.setdefault(estate.targets.of(id), []).append(id)
    for id in objects:
        facts = estate.objects[id]
        entry = (id.item, "_", Task(facts.kind).procedure(id.local)) if facts.is_validation else id
        if not facts.certified or entry not in registered:
            code = "missing_validation_artefact" if facts.is_validation else "not_installed"
            yield id, code, "The last Build did not finish it. Run weaver build."
        for parent in (each for each in facts.parents if each not in estate.objects):
            yield id, "dependency_unresolved", f"It reads {parent}, which is not installed. Run weaver build."
        for other in (each for each in addresses[estate.targets.of(id)] if each != id):
            message = f"{other} is in the same place. Give each item its own target."
            yield id, "ambiguous_installation", message


def outdated(catalogue: Database, estate: Estate, objects: Sequence[ObjectId]) -> Iterator[Flaw]:
    """A Build of one item leaves its readers in other items as they were. They read it through shortcuts."""
    shortcuts = [id for id in objects if any(parent.item != id.item for parent in estate.parents(id))]
    stored = read_definitions(catalogue) if shortcuts else {}
    for id in shortcuts:
        own, source = (DEFINITION.decode(stored[each]) for each in (id, *estate.parents(id)))
        if own.changes_in(source):
            cause = f"{estate.parents(id)[0]} has changed since this was built."
            yield id, "upstream_changed", f"{cause} Run weaver build."


def moved_on(catalogue: Database, estate: Estate, objects: Sequence[ObjectId]) -> Iterator[Flaw]:
    """The borrowed objects that no longer show what their files say, or what their local inputs hold."""
    borrowed = [id for id in objects if id in estate.borrowed]
    if not borrowed or not (original := Original.of(catalogue)):
        return
    stored = read_definitions(catalogue)
    for id in borrowed:
        if original.has_moved_on(id, DEFINITION.decode(stored[id])):
            cause = f"Warehouse/{estate.objects[id].borrowed} has changed it since it was borrowed."
            yield id, "mirror_outdated", f"{cause} Run weaver mirror, or weaver build to make it local."
        elif local := [each for each in estate.parents(id) if each not in estate.borrowed]:
            yield id, "mirror_outdated", f"It is borrowed, but {local[0]} is local. Run weaver build."


def target_faults(catalogue: Database, estate: Estate, objects: Sequence[ObjectId]) -> Iterator[Flaw]:
    held = Inventory(catalogue.server)
    for item, group in groupby(sorted(objects), key=lambda id: id.item):
        target, ids = estate.targets[item], list(group)
        try:
            if not catalogue.server.exists(target):
                yield ids[0], "installation_inconsistent", f"Warehouse/{target} is gone. Run weaver build."
            else:
                for id in disagreements(catalogue.beside(target), estate, item):
                    yield id, "target_disagrees", disagreement(target, id)
            for id in (id for id in ids if estate.objects[id].certified):
                facts, name = estate.objects[id], estate.targets.of(id)
                is_there = facts.is_validation or held.find(name)
                if not is_there or (facts.task and not held.has_program(facts.task, name)):
                    yield id, "certified_missing", f"It is missing from Warehouse/{target}. Run weaver build."
        except DatabaseError as error:
            yield ids[0], "installation_inconsistent", str(error)


def load_doubts(
    catalogue: Database, estate: Estate, objects: Sequence[ObjectId], faults: Sequence[Flaw]
) -> Iterator[Flaw]:
    """A table that is not soundly installed is left out, and so is every table of a target that is not."""
    faulty = {id for id, *_ in faults}
    unsound = {id.item for id, code, _ in faults if code in ("installation_inconsistent", "target_disagrees")}
    for item, group in groupby(sorted(objects), key=lambda id: id.item):
        tables = [id for id in group if estate.objects[id].load and id not in faulty]
        try:
            if tables and item not in unsound:
                target = catalogue.beside(estate.targets[item])
                yield from doubts(catalogue, estate, item, tables)
                yield from check_findings(target, estate, item, tables)
                kept = [
                    id for id in tables if (history := estate.objects[id].history) and history not in faulty
                ]
                yield from history_doubts(target, estate, item, kept)
        except DatabaseError as error:
            cause = f"Its receipts, or an input's, cannot be read: {error}"
            yield tables[0], "load_unverified", f"{cause} Run weaver build."
