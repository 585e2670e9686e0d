"""What a mirror's catalogue knows of the estate that it mirrors, the *original*. That is only ever read."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cached_property
from operator import attrgetter

from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import DEFINITION, NAMES, Definition, Estate, Locations, read_definitions
from weaver.catalogue.health import LastResult, Reader, load_statuses
from weaver.catalogue.standing import read_standings
from weaver.engines.inventory import folded, read_relation
from weaver.errors import CatalogueStateError, ConfigError
from weaver.sql.types import TableName

_MIRRORED = "select [Item name], [Target name] from _.Mirror"
_MEANING = attrgetter("rules", "body", "results", "versions", "rechecks", "manner")


class Original:
    def __init__(self, catalogue: Database) -> None:
        self.catalogue = catalogue

    @classmethod
    def of(cls, mirror: Database) -> "Original | None":
        """None unless this is a mirror's catalogue."""
        name = mirrored_warehouses(mirror).get(tables.OWN_ITEM)
        return cls(mirror.beside(name)) if name else None

    @cached_property
    def estate(self) -> Estate:
        if not tables.format_of(self.catalogue):
            remedy = "Build it with its own configuration, and then run weaver mirror."
            raise CatalogueStateError(f"Warehouse/{self.catalogue.name} holds no catalogue. {remedy}")
        tables.check_name(self.catalogue)
        return Estate(self.catalogue)

    @cached_property
    def _definitions(self) -> dict[ObjectId, str]:
        return read_definitions(self.catalogue)

    def definition(self, id: ObjectId) -> Definition:
        return DEFINITION.decode(self._definitions[id])

    @cached_property
    def readers(self) -> dict[TableName, ObjectId]:
        """One reader of each table or view that is read, by its name in lower case."""
        return {folded(name): id for id in self.estate.objects for name in self.definition(id).reads}

    def has_moved_on(self, id: ObjectId, borrowed: Definition) -> bool:
        """Whether a Build there has changed an object since it was borrowed."""
        is_there = self.estate.targets.get(id.item) == borrowed.borrowed and id in self._definitions
        return not is_there or self.differs(id, borrowed)

    def differs(self, id: ObjectId, other: Definition) -> bool:
        """Whether a load by the other definition might give other rows."""
        return bool(_MEANING(self.definition(id)) != _MEANING(other))

    @cached_property
    def irreplaceable(self) -> set[ObjectId]:
        """Tables that no load could fill anew: with a history, an identity, no load, or Prohibit rebuild."""
        rows = self.catalogue.read(f"select {NAMES}, [Prohibit rebuild] from _.TableDictionary")
        protected = {ObjectId(*row[:3]) for row in rows if row[3]}
        return {
            id
            for id, facts in self.estate.objects.items()
            if facts.kind == Kind.TABLE
            and (facts.history or facts.identity or not facts.load or id in protected)
        }

    def copied_with(self, ids: Iterable[ObjectId]) -> set[ObjectId]:
        """These tables, and those whose rows or positions only make sense with theirs."""
        objects = self.estate.objects
        owners = {objects[id].parents[0] if objects[id].is_history else id for id in ids}
        others = (each for id in owners for each in (objects[id].history, *objects[id].raw_tables))
        return owners | set(filter(None, others))


def mirrored_warehouses(catalogue: Database) -> Locations:
    """The original's target for each item, and its catalogue for `OWN_ITEM`. Only a mirror has any."""
    is_there = catalogue.server.exists(catalogue.name) and catalogue.attempt(
        lambda session: read_relation(session, catalogue.table("Mirror"))
    )
    return Locations(catalogue.read(_MIRRORED) if is_there else ())


def borrowed_statuses(catalogue: Database, estate: Estate, read: Reader) -> dict[ObjectId, LastResult]:
    """A borrowed table is as fresh as the original's. `read` is for the mirror's catalogue."""
    if not estate.borrowed:
        return {}
    found = load_statuses(catalogue.beside(Locations(read(_MIRRORED))[tables.OWN_ITEM]).read)
    return {id: status for id, status in found.items() if id in estate.borrowed}


def check_pepper(catalogue: Database, estate: Estate, loading: Collection[ObjectId]) -> None:
    """Keys that were hashed here would not join to borrowed ones that have another pepper."""
    hashed = next((id for id in loading if estate.objects[id].peppered), None)
    for id in sorted(id for id in estate.borrowed if hashed and estate.objects[id].peppered):
        target = catalogue.beside(estate.objects[id].borrowed)
        receipt = read_standings(target, "Receipt", id.item, [id], ["Pepper fingerprint"]).get(id)
        if receipt and (theirs := receipt.more[0]):
            salt = f"fingerprint of {id.local}".encode()
            salted = b"%d:%s%s" % (len(salt), salt, (catalogue.server.pepper or "").encode())
            if hashlib.sha256(salted).hexdigest() != theirs:
                raise ConfigError(
                    f"The keys of {hashed} would not join to those of {id.local}, which is borrowed from "
                    f"Warehouse/{target.name}. Set WEAVER_PEPPER to the one that is used there."
                )
            return
