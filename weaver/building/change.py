"""What a Build is to do to one object. `diff` makes these, and `render` turns them into statements."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from itertools import filterfalse
from typing import Any, NamedTuple, Self

from weaver.basics.grants import Grant
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, Result, Verb
from weaver.building.compile.compiler import Compiled
from weaver.building.diff.columns import Difference
from weaver.building.snapshot import Found
from weaver.catalogue.definitions import Definition, Facts
from weaver.engines.attachments import Attachment
from weaver.project.companions import FILES, QUARANTINE, REJECTS
from weaver.sql.types import Column, Relation, TableName

_NOTES = {Verb.RECORD, Verb.GRANT, Verb.COMMENT}  # these leave the object and its program as they are


class Classification(StrEnum):
    NEW = "new"
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    IMPACTED = "impacted"  # something that it reads has changed
    PROHIBITED = "prohibited"  # Prohibit rebuild holds back the usual response
    REMOVED = "removed"


class Reset(Enum):
    """Where the bookmark goes."""

    AS_NEW = "to 1900, forgetting all else that its receipts carry"
    TO_START = "to 1900"
    REDEFINED = "to 1900, noting that its rows are those of an earlier definition"
    STAYS_REDEFINED = "nowhere, with the same note"
    NOWHERE = "nowhere, but the catalogue is told where it is"
    TO_LAST_INSERT = "to the start of the load that wrote the newest row"
    REMOVED = "away"


class Loss(NamedTuple):
    """Rows that would be lost, which needs consent. A refusal reads `before`, their number, `after`."""

    table: TableName
    before: str = ""
    after: str = ""
    is_foreign: bool = False  # no Build made it, so it needs consent even with no rows


@dataclass(frozen=True)
class Change:
    id: ObjectId
    name: TableName
    path: str | None = None
    kind: Kind | None = None  # as it is declared
    found: Found = field(default_factory=Found)
    # What the user is told
    classification: Classification = Classification.UNCHANGED
    verbs: tuple[Verb, ...] = ()
    reasons: tuple[str, ...] = ()
    refusal: str | None = None
    warning: str | None = None
    loss: Loss | None = None
    rows_at_risk: int = 0
    casualties: tuple[Attachment, ...] = ()  # what others attached to it, and would lose
    # What happens in the target
    compiled: Compiled | None = None
    columns: Difference | None = None  # to alter in place
    detached: tuple[Attachment, ...] = ()  # taken off before it is altered, since they are in the way
    reattached: tuple[Attachment, ...] = ()  # made again after it
    signs_rows: bool = False  # `Row signature` has to be worked out again
    retires: bool = False  # the program, bookmark and status of what it used to be go
    reset: Reset | None = None
    grants: tuple[tuple[TableName, Grant], ...] = ()  # on it and its companions
    revokes: tuple[tuple[TableName, Grant], ...] = ()
    comments: tuple[tuple[Column | None, str], ...] = ()  # on a column, or on the object
    # What the catalogue is to say
    facts: Facts | None = None
    definition: Definition | None = None
    result: Result | None = None
    is_deferred: bool = False  # it is decided again once what it reads is built

    @property
    def is_work(self) -> bool:
        return bool(self.verbs) and self.verbs != (Verb.KEEP,)

    @property
    def reshapes(self) -> bool:
        verbs = (Verb.CREATE, Verb.RECREATE, Verb.RENAME, Verb.ALTER, Verb.REPLACE)
        return bool(self.compiled) and self.does(*verbs)

    @property
    def disturbs_views(self) -> bool:
        """Whether the views that read it have to be dropped and made again."""
        return self.reshapes and not (self.columns and self.columns.only_adds)

    @property
    def is_view_for_view(self) -> bool:
        live, wanted = self.found.relation, self.compiled and self.compiled.relation
        return bool(live and wanted and live.is_view and wanted.is_view and live.name == wanted.name)

    @property
    def installs(self) -> bool:
        """Whether its program is installed, which every change to the object itself includes."""
        return bool(self.compiled and self.compiled.digest) and not {*self.verbs} <= _NOTES

    @property
    def companions(self) -> tuple[list[Relation], list[Relation]]:
        """Those to drop, and those to create. Only a ledger and `waiting` rows outlast a change."""
        if not self.compiled or not self.compiled.relation:
            return [], []
        found, wanted, kept = self.found.companions, self.compiled.companions, set()
        rejects = [*filter(REJECTS.matches, wanted)] or [*filter(REJECTS.matches, found)]
        both = {*map(_outline, found)} & {*map(_outline, (*wanted, *rejects))}
        if {*self.verbs} <= {*_NOTES, Verb.INSTALL}:
            kept = both
        else:
            kept = both & {*map(_outline, (*filter(FILES.matches, found), *(self.waiting or ())[:1]))}
        return [e for e in found if _outline(e) not in kept], [e for e in wanted if _outline(e) not in kept]

    @property
    def waiting(self) -> tuple[Relation, Relation] | None:
        """The quarantine as it is and as it will be, if its rows are to stay."""
        wanted = next(filter(QUARANTINE.matches, self.compiled.companions if self.compiled else ()), None)
        found = None if self.does(Verb.CREATE, Verb.RECREATE) else self.found.quarantine
        return (found, wanted) if found and wanted else None

    @property
    def explanation(self) -> tuple[str, ...]:
        """How an `auto` table follows each input."""
        return self.facts.following.explanation if self.facts and self.facts.following else ()

    def does(self, *verbs: Verb) -> bool:
        return any(verb in self.verbs for verb in verbs)

    def plus(self, verb: Verb, *reasons: str, **more: Any) -> Self:
        verbs, every = dict.fromkeys((*self.verbs, verb)), dict.fromkeys((*self.reasons, *reasons))
        return replace(self, verbs=tuple(verbs), reasons=tuple(every), **more)

    def disregarding(self, is_ours: Callable[[Attachment], bool]) -> Self:
        """Without the attachments that Build makes itself."""
        reattached, casualties = (tuple(filterfalse(is_ours, e)) for e in (self.reattached, self.casualties))
        return replace(self, reattached=reattached, casualties=casualties)

    def recording(self, **more: Any) -> Self:
        """With more in its definition."""
        assert self.definition and self.facts
        now = self.definition._replace(**more)
        if now == self.definition:
            return self
        return replace(self, definition=now, facts=self.facts._replace(signature=now.signature))

    def dropping(self, why: str, *, can_refill: bool, is_keyed: bool = False) -> Self:
        """The table that is there now goes. That needs consent, unless a load can refill it."""
        live = self.found.relation
        if not live or live.is_view:
            return self
        before = f"{self.id} would be dropped, since {why}, and no load can be sure to bring back"
        if not can_refill:
            return replace(self, loss=Loss(live.name, f"{before} its"))
        if waiting := self.found.quarantine if is_keyed else None:
            return replace(
                self, loss=Loss(waiting.name, f"{before} what it holds for the", " in its quarantine")
            )
        return self

    def prohibited(self, why: str) -> Self:
        refusal = f"{self.id} has Prohibit rebuild, but {why}. Undo that, or lift the protection."
        return replace(self, classification=Classification.PROHIBITED, refusal=refusal)

    def retired(self) -> Self:
        had_bookmark = self.found.facts and self.found.facts.load and self.found.has_fence
        return replace(self, retires=True, reset=Reset.REMOVED if had_bookmark else None)


def _outline(table: Relation) -> tuple[object, ...]:
    """A table of rejects that a load made has no note of its types."""
    return table.name, *(column[: 1 if REJECTS.matches(table) else 2] for column in table.columns)
