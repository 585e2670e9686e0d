"""`weaver bookmark`: reading and moving bookmarks."""

from dataclasses import dataclass
from datetime import UTC, datetime

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId, find_object
from weaver.basics.report import Report
from weaver.basics.states import WorkflowKind
from weaver.basics.text import iso
from weaver.catalogue import statuses
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import NAMES, Estate
from weaver.catalogue.workflows import copy_bookmark
from weaver.errors import CommandError
from weaver.operations.scope import Scope
from weaver.program import variables as v
from weaver.program.steps import Variable
from weaver.run.local import exclusive
from weaver.run.runs import Runs
from weaver.sql.types import START_OF_TIME


@dataclass(frozen=True)
class Bookmark(Report):
    object_id: str
    load: str
    bookmark_datetime: str | None
    previous_datetime: str | None = None


def _current(catalogue: Database, estate: Estate) -> dict[ObjectId, datetime]:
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
        current = _current(catalogue, estate)
    return [Bookmark(str(id), _kind(estate, id), iso(at)) for id, at in current.items()]


def set_bookmark(scope: Scope, name: str, to: str, *, descendants: bool = False) -> list[Bookmark]:
    """Descendants are only ever moved back, since moving one forward would skip rows."""
    moment = _utc(to)
    with (
        scope.installed() as catalogue,
        exclusive(Runs(catalogue), WorkflowKind.BOOKMARK, scope.observer.say) as (workflow, _),
    ):
        estate = Estate(catalogue)
        before = _current(catalogue, estate)
        first = find_object(name, estate.objects)
        if first not in before:
            raise CommandError(f"{first} has no load, so it has no bookmark. Name a table that has one.")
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
            target, facts = catalogue.beside(estate.targets[id.item]), estate.objects[id]
            # A bookmark that is set to what it is already says that the table is meant to be as it is.
            changed: dict[Variable, object] = (
                {v.STORED: None} if moment == before[id] != START_OF_TIME else {}
            )
            accepted = () if facts.strategy.can_reread else facts.inputs
            receipt = statuses.write_reset(
                target, workflow, id, changed | {v.BOOKMARK: moment}, accepted=accepted
            )
            catalogue.write(*copy_bookmark(catalogue, workflow, id, receipt))

    return [Bookmark(str(id), _kind(estate, id), iso(moment), iso(before[id])) for id in moved]


def _utc(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise CommandError(
            f'"{text}" is not a time. Write it like 2026-03-01T09:30:00, which is in UTC.'
        ) from None
