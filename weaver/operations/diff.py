"""`weaver diff`: how this estate's tables differ from another's."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, find_object
from weaver.basics.report import Report
from weaver.basics.states import DELETED, INSERTED, SIGNATURE, UPDATED, Kind, Result
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import NAMES
from weaver.catalogue.health import LastResult, load_statuses
from weaver.catalogue.mirror import Original
from weaver.engines.inventory import Inventory
from weaver.errors import CatalogueStateError, CommandError, DatabaseError
from weaver.operations.comparison import Comparison, Pair, RowChanges
from weaver.operations.scope import PathLike, Scope, find_scope
from weaver.project.history import VERSION_KEY
from weaver.sources.transfer import bring
from weaver.sql.types import BIGINT, Column, Relation, column_named, national

MOST_SAMPLES = 100
_STAMPS = (INSERTED, UPDATED, DELETED, SIGNATURE)


@dataclass(frozen=True)
class ColumnChange:
    name: str
    before: str | None  # its type, or None on the side that lacks it
    after: str | None
    former_name: str | None = None


@dataclass(frozen=True)
class ObjectDiff:
    object_id: str
    status: str  # same, different, added, removed, or failed if it could not be compared
    columns: list[ColumnChange] = field(default_factory=list)
    rows: RowChanges | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class DiffReport(Report):
    status: str  # same or different
    before: str  # the other catalogue
    after: str  # this one
    objects: list[ObjectDiff]


class _Side(Original):
    """Either estate. Neither is written to."""

    @cached_property
    def held(self) -> Inventory:
        return Inventory(self.catalogue.server)

    @cached_property
    def statuses(self) -> dict[ObjectId, LastResult]:
        return load_statuses(self.catalogue.read)

    @cached_property
    def _declared_keys(self) -> dict[ObjectId, str | None]:
        rows = self.catalogue.read(f"select {NAMES}, [Primary key] from _.TableDictionary")
        return {ObjectId(*row[:3]): row[3] for row in rows}

    @cached_property
    def stored(self) -> set[ObjectId]:
        return {id for id, facts in self.estate.objects.items() if not facts.is_validation}

    def key(self, id: ObjectId) -> list[str]:
        declared = self._declared_keys.get(id)
        return (
            declared.split(", ") if declared else list(self.definition(id).rules.keys.get("Primary key", ()))
        )

    def is_a_step(self, id: ObjectId) -> bool:
        """A shortcut repeats its source, and a Raw table or Stage view holds only the last window."""
        is_generated = id.schema in ("Raw", "Stage") and bool(self.definition(id).origins)
        return is_generated or self.estate.objects[id].kind == Kind.SHORTCUT

    def numbered(self, id: ObjectId) -> list[str]:
        """The columns that number its rows in the order in which they happened to arrive."""
        facts = self.estate.objects[id]
        rules = self.definition(facts.parents[0] if facts.is_history else id).rules
        identity = rules.keys.get("Identity")
        versions = [each.name for each in self.definition(id).columns if each[:2] == (VERSION_KEY, BIGINT)]
        return [identity, *(versions if facts.is_history else ())] if identity else []

    def relation(self, id: ObjectId) -> Relation:
        name = self.estate.targets.of(id)
        if not (found := self.held.find(name)):
            raise DatabaseError(f"It is missing from Warehouse/{name.database}. Run weaver build.")
        return found._replace(name=name)

    def last_result(self, id: ObjectId) -> Result | None:
        """Of the load that writes it. For a view, the worst of those whose rows it shows."""
        estate = self.estate
        behind = reach([id], lambda each: () if estate.objects[each].load else estate.parents(each))
        results = [
            self.statuses.get(each, LastResult()).result for each in behind if estate.objects[each].load
        ]
        return min(results, key=lambda each: (each.is_good, each == Result.PENDING), default=None)

    def doubts(self, id: ObjectId) -> Iterator[str]:
        if (result := self.last_result(id)) and not result.is_good:
            how = (
                "has not been loaded since it was built"
                if result == Result.PENDING
                else "did not load last time"
            )
            what = "it" if self.estate.objects[id].kind == Kind.TABLE else "a table that it reads"
            yield f"In Warehouse/{self.catalogue.name} {what} {how}."


def diff(
    scope: Scope, name: str | None = None, against: PathLike | None = None, samples: int = 5
) -> DiffReport:
    with ExitStack() as stack:
        after = _Side(stack.enter_context(scope.installed()))
        before = _Side(
            stack.enter_context(_other(scope, against).installed()) if against else _mirrored(scope)
        )
        is_near = before.catalogue.server is after.catalogue.server
        if is_near and before.catalogue.name == after.catalogue.name:
            raise CommandError(
                f"Both sides are Warehouse/{after.catalogue.name} on {scope.server}. Name another."
            )
        _require_built(after)
        ids = [find_object(name, after.stored | before.stored)] if name else _local(before, after, is_near)
        objects = [_compare(id, before, after, samples) for id in ids]
    places = [
        f"Warehouse/{each.catalogue.name}" + ("" if is_near else f" on {each.catalogue.server}")
        for each in (before, after)
    ]
    return DiffReport(
        "same" if all(each.status == "same" for each in objects) else "different",
        places[0],
        places[1],
        objects,
    )


def _require_built(side: _Side) -> None:
    """Half a Build would look the same, for want of anything to compare."""
    estate, remedy = side.estate, "Run weaver build there first."
    for id in sorted(side.stored):
        if not estate.objects[id].certified:
            raise CatalogueStateError(f"{id} is not fully built in Warehouse/{side.catalogue.name}. {remedy}")
        for parent in estate.parents(id) if id in estate.borrowed else ():
            if parent not in estate.borrowed:
                raise CatalogueStateError(f"{id} is still borrowed, though {parent} is local. {remedy}")


def _other(scope: Scope, configuration: PathLike) -> Scope:
    """Its own `connection` comes first, since the flag and the environment are for this side."""
    other = find_scope(workspace_config=configuration, session=scope.observer)
    if other.configuration.connection:
        return replace(other, follows_environment=False)
    return replace(other, connection=scope.connection)


def _mirrored(scope: Scope) -> Database:
    catalogue = scope.catalogue
    if original := Original.of(catalogue):
        return original.catalogue
    if scope.mirrored:
        return catalogue.beside(scope.mirrored)
    cause = f"Warehouse/{catalogue.name} is not a mirror, so there is nothing to compare it with."
    raise CommandError(f"{cause} Name another configuration with --against.")


def _local(before: _Side, after: _Side, is_near: bool) -> list[ObjectId]:
    def is_borrowed(id: ObjectId) -> bool:
        return is_near and after.estate.objects[id].borrowed == before.estate.targets.get(id.item)

    ours = [id for id in after.stored if not (after.is_a_step(id) or is_borrowed(id))]
    gone = (id for id in before.stored - after.stored if id.item in after.estate.targets)
    return sorted([*ours, *(id for id in gone if not before.is_a_step(id))])


def _compare(id: ObjectId, before: _Side, after: _Side, samples: int) -> ObjectDiff:
    if id not in before.stored or id not in after.stored:
        return ObjectDiff(str(id), "added" if id in after.stored else "removed")
    doubts = [*after.doubts(id)]
    notes = [*before.doubts(id), *doubts]
    try:
        old, new = before.relation(id), after.relation(id)
        pairs, columns = _paired(old, new, after, id)
        numbered = {*before.numbered(id)} & {*after.numbered(id)}
        notes += [
            f'"{pair.after.name}" only numbers the rows, and is not compared.'
            for pair in pairs
            if pair.after.name in numbered
        ]
        pairs = [pair for pair in pairs if pair.after.name not in numbered]
        rows = _rows(before, after, old, new, pairs, after.key(id), samples, notes)
    except DatabaseError as error:
        if error.transient:
            raise
        return ObjectDiff(str(id), "failed", notes=[*notes, str(error)])
    is_same = not (columns or rows.added or rows.removed or rows.changed)
    if is_same and doubts and _is_untried(id, before, after):
        return ObjectDiff(str(id), "failed", notes=notes)
    return ObjectDiff(str(id), "same" if is_same else "different", columns, rows, notes)


def _is_untried(id: ObjectId, before: _Side, after: _Side) -> bool:
    """For an object with no good load: whether its rows are from before the change, and not just a copy."""
    return after.last_result(id) != Result.PENDING or before.differs(id, after.definition(id))


def _paired(
    old: Relation, new: Relation, after: _Side, id: ObjectId
) -> tuple[list[Pair], list[ColumnChange]]:
    """The columns that both have, and those that differ in name or type. A load's own stamps are left out."""
    left, renamed = [each for each in old.columns if each.name not in _STAMPS], after.definition(id).renamed
    pairs, changes = [], []
    for column in (each for each in new.columns if each.name not in _STAMPS):
        was = column_named(left, column.name) or column_named(left, renamed.get(column.name, ""))
        if was:
            left.remove(was)
            pairs.append(Pair(was, column))
        if not was or was[:2] != column[:2]:
            former = was.name if was and was.name != column.name else None
            changes.append(
                ColumnChange(column.name, str(was.type) if was else None, str(column.type), former)
            )
    return pairs, [*changes, *(ColumnChange(each.name, str(each.type), None) for each in left)]


def _rows(
    before: _Side,
    after: _Side,
    old: Relation,
    new: Relation,
    pairs: Sequence[Pair],
    key: Sequence[str],
    samples: int,
    notes: list[str],
) -> RowChanges:
    """Where one session cannot read both, the other side's rows are brought into a temporary table."""
    server, sql = after.catalogue.server, after.catalogue.dialect
    is_in_reach = before.catalogue.server is server and server.reads_across_databases
    with server.session(new.name.database, scratch=not is_in_reach) as session:
        theirs = sql.foreign(old.name)
        if not is_in_reach:
            held = [_held_as(each.before, after) for each in pairs] or [_held_as(old.columns[0], after)]
            with before.catalogue.server.session(old.name.database) as source:
                theirs = bring(source, old.name, held, session, "before")
        comparison = Comparison(session, theirs, sql.table(new.name), pairs, samples)
        if key and {*key} <= {each.after.name for each in pairs} and comparison.identifies(key):
            return comparison.by_key(key)
        if key:
            notes.append(f"Its key ({', '.join(key)}) does not tell the rows apart on both sides.")
        return comparison.as_bags()


def _held_as(column: Column, side: _Side) -> Column:
    sql = side.catalogue.dialect
    return column._replace(type=sql.own_type(national(column.type) if sql.has_code_pages else column.type))
