"""`weaver bookmark`: reading and moving bookmarks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import methodcaller
from typing import Any

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, find_object
from weaver.basics.report import Report
from weaver.basics.states import WorkflowKind
from weaver.basics.text import counted, iso
from weaver.catalogue import statuses
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import NAMES, Estate, Facts
from weaver.catalogue.workflows import Workflow, copy_bookmark
from weaver.errors import CommandError
from weaver.operations.scope import Scope
from weaver.program import variables as v
from weaver.program.cursors import Mark, Positions
from weaver.program.ledger import Ledger
from weaver.program.steps import Variable
from weaver.run.local import exclusive
from weaver.run.runs import Runs
from weaver.sql.ordered import as_text, described, is_of, read_ordered
from weaver.sql.types import START_OF_TIME, TICK


@dataclass(frozen=True)
class Bookmark(Report):
    object_id: str
    load: str
    bookmark_datetime: str | None
    previous_datetime: str | None = None
    cursors: dict[str, str | None] = field(default_factory=dict)  # by Source ID, which a Table's own lacks
    previous_cursors: dict[str, str | None] = field(default_factory=dict)


def read_bookmarks(catalogue: Database, estate: Estate) -> dict[ObjectId, datetime]:
    """Read from each target, since the catalogue's copy may lag behind."""
    query = f"select {NAMES}, [Bookmark datetime] from _.Bookmark"
    loaded = {id: START_OF_TIME for id, facts in sorted(estate.objects.items()) if facts.load}
    for item in {id.item for id in loaded}:
        rows = catalogue.beside(estate.targets[item]).read(query)
        found = {ObjectId(*row[:3]): row[3] for row in rows}
        loaded |= {id: moment for id, moment in found.items() if id in loaded and id.item == item}
    return loaded


def _kind(estate: Estate, id: ObjectId) -> str:
    facts = estate.objects[id]
    return "auto" if facts.following else facts.load or ""


def list_bookmarks(scope: Scope) -> list[Bookmark]:
    with scope.installed() as catalogue:
        estate = Estate(catalogue)
        return [
            Bookmark(str(id), _kind(estate, id), iso(at), None, _shown(_positions(catalogue, estate, id)))
            for id, at in read_bookmarks(catalogue, estate).items()
        ]


def _positions(
    catalogue: Database, estate: Estate, id: ObjectId, *, as_loaded: bool = False
) -> dict[Mark, Any]:
    sql, target = catalogue.dialect, estate.targets[id.item]
    positions, found = Positions(sql, Ledger(sql, id, target)), {}
    for mark in estate.objects[id].cursors or ():
        rows = positions.last_loaded(id, mark) if as_loaded else positions.rows(id, mark)
        query = f"select {positions.bounds(mark.type)[1]} {rows}"
        [(found[mark],)] = catalogue.beside(target).attempt(methodcaller("rows", query))
    return found


def _shown(positions: Mapping[Mark, Any]) -> dict[str, str | None]:
    return {mark.source: None if value is None else as_text(value) for mark, value in positions.items()}


def _is_for_cursor(facts: Facts, to: str, bookmark: datetime) -> bool:
    """Two times mean the same for every table: to start again, and to accept it as it is."""
    value = read_ordered(to)
    is_for_window = facts.has_window and isinstance(value, datetime)
    return bool(facts.cursors) and not is_for_window and value not in (START_OF_TIME, bookmark)


def set_bookmark(
    scope: Scope, name: str, to: str, *, descendants: bool = False, source: str | None = None
) -> list[Bookmark]:
    """Descendants are only ever moved back, since moving one forward would skip rows."""
    with (
        scope.installed() as catalogue,
        exclusive(Runs(catalogue), WorkflowKind.BOOKMARK, scope.observer.say) as (workflow, _),
    ):
        estate = Estate(catalogue)
        before = read_bookmarks(catalogue, estate)
        first = find_object(name, estate.objects)
        if lender := estate.objects[first].borrowed:
            raise CommandError(
                f"{first} is borrowed from Warehouse/{lender}, and has no bookmark in this mirror."
            )
        if first not in before:
            raise CommandError(f"{first} has no load, so it has no bookmark. Name a table that has one.")
        if source or _is_for_cursor(estate.objects[first], to, before[first]):
            if descendants:
                raise CommandError(
                    f"The Cursor of {first} says nothing of what reads it. Leave out --descendants."
                )
            return [_set_cursor(catalogue, estate, workflow, first, before[first], source, to)]
        moment = _utc(to)
        below = reach([first], estate.children.__getitem__) if descendants else []
        moved = [id for id in before if id == first or (id in below and before[id] > moment)]
        [(now,)] = catalogue.read("select {now}")
        if not START_OF_TIME <= moment <= now and moment != before[first]:
            raise CommandError(f"{to} is not between 1900 and now. A bookmark in the future would skip rows.")
        for id in moved:
            facts = estate.objects[id]
            # Rows from outside cannot have been read up to a time that has not come yet.
            is_unread = before[id] > now and not facts.inputs
            if not facts.strategy.can_reread and moment < before[id] and not is_unread:
                raise CommandError(
                    f"{id} is append-only, so an earlier bookmark would append its rows again. Use --reload."
                )
        for id in moved:
            # A bookmark that is set to what it is already says that the table is meant to be as it is.
            changed: dict[Variable, object] = (
                {v.STORED: None} if moment == before[id] != START_OF_TIME else {}
            )
            has_window = estate.objects[id].has_window
            positions = _kept(_positions(catalogue, estate, id), moment) if has_window else {}
            _move(catalogue, estate, workflow, id, changed | {v.BOOKMARK: moment}, positions)

        shown = {id: _shown(_positions(catalogue, estate, id)) for id in moved}
    return [Bookmark(str(id), _kind(estate, id), iso(moment), iso(before[id]), shown[id]) for id in moved]


def _kept(positions: Mapping[Mark, Any], moment: datetime) -> dict[Mark, Any]:
    """The cursors of a table whose bookmark is moved. One at a later time goes back with it."""
    kept = {mark: min(at, moment) if isinstance(at, datetime) else at for mark, at in positions.items()}
    return kept if moment > START_OF_TIME else {}


def _set_cursor(
    catalogue: Database,
    estate: Estate,
    workflow: Workflow,
    id: ObjectId,
    bookmark: datetime,
    source: str | None,
    to: str,
) -> Bookmark:
    facts, value = estate.objects[id], read_ordered(to)
    before = _positions(catalogue, estate, id)
    named = [each for each in before if source is None or each.source.casefold() == source.casefold()]
    if len(named) != 1:
        sources = ", ".join(each.source for each in before)
        choice = f"Give --source one of: {sources}." if sources else "Leave out --source."
        raise CommandError(f"{id} has {counted(len(before), 'cursor')}. {choice}")
    [mark], was = named, before[named[0]]
    if value != START_OF_TIME and not is_of(value, mark.type):
        remedy = f" It is at {as_text(was)}." if was is not None else ""
        raise CommandError(f'"{to}" is not {described(mark.type)}, as the Cursor of {id} is.{remedy}')
    value = None if value == START_OF_TIME else value
    goes_back = was is not None and (value is None or value < was)
    if goes_back and not facts.strategy.can_reread:
        read = _positions(catalogue, estate, id, as_loaded=True)[mark]
        if value is None or read is None or value < read:
            cause = f"{id} is append-only, so an earlier position would append its rows again."
            raise CommandError(f"{cause} Use --reload.")
        goes_back = False  # it only undoes a move forward
    # A position needs a bookmark after 1900. One that goes back has the next load count the stored rows.
    moment = max(bookmark - TICK if goes_back else bookmark, START_OF_TIME + TICK)
    after = before | {mark: value}
    _move(catalogue, estate, workflow, id, {v.BOOKMARK: moment}, after)
    return Bookmark(str(id), _kind(estate, id), iso(moment), None, _shown(after), _shown(before))


def _move(
    catalogue: Database,
    estate: Estate,
    workflow: Workflow,
    id: ObjectId,
    values: Mapping[Variable, object],
    positions: Mapping[Mark, Any],
) -> None:
    target, facts = catalogue.beside(estate.targets[id.item]), estate.objects[id]
    accepted = () if facts.strategy.can_reread else facts.inputs
    receipt = statuses.write_reset(target, workflow, id, values, accepted=accepted, positions=positions)
    catalogue.write(*copy_bookmark(catalogue, workflow, id, receipt))


def _utc(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise CommandError(
            f'"{text}" is not a time. Write it like 2026-03-01T09:30:00, which is in UTC.'
        ) from None
