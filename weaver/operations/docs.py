"""`weaver docs`: all that is known of a project, gathered for its site."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from weaver.errors import CatalogueStateError, ConfigError, DatabaseError
from weaver.operations.docs_entries import Entry, entries_of
from weaver.operations.docs_state import State, read_state
from weaver.operations.expanding import expand_all
from weaver.operations.scope import Scope
from weaver.project.project import Project
from weaver.run.observer import Observer

PATIENCE_SECONDS = 10  # for a catalogue or a source, since the site is of use without either


@dataclass(frozen=True)
class Site:
    title: str
    project: Project
    entries: list[Entry]
    state: State | None  # None if no catalogue could be read
    warnings: list[str]


class _Impatient(Observer):
    """Gives up where another command would wait, as for a load that has DuckDB's files open."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def connected(self, place: object) -> None:
        self._observer.connected(place)

    def say(self, text: str) -> None:
        remedy = "Write the site again when it has finished."
        raise DatabaseError(f"Another process is using the Warehouses. {remedy}", transient=True)


def docs(project: Project, find_scope: Callable[[], Scope]) -> Site:
    """A server that cannot be read costs the site only what that server would have told it."""
    title, state, warnings = project.folder.name, None, project.notices()
    outage: DatabaseError | None = None

    def scope() -> Scope:
        if outage:
            raise outage
        found = find_scope()
        return replace(found, observer=_Impatient(found.observer))

    try:
        found = scope()
        title = found.configuration.workspace or title
        state = read_state(found, PATIENCE_SECONDS)
    except (CatalogueStateError, ConfigError, DatabaseError) as error:
        warnings.append(f"The site has no freshness or runs. {error}")
        outage = error if isinstance(error, DatabaseError) and error.transient else None
    expanded = expand_all(project, project.objects, scope, PATIENCE_SECONDS)
    entries = entries_of(project, expanded, state.objects if state else {})
    return Site(title, project, entries, state, [*warnings, *expanded.warnings])
