"""Writing the SQL of Sources and Datasets outside a Build, as far as their sources can be read."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import NamedTuple

from weaver.basics.deadlines import Overdue, within
from weaver.basics.identity import ObjectId
from weaver.building.compile.shapes import Shapes
from weaver.engines.inventory import Inventory
from weaver.errors import ConfigError, DatabaseError, SqlError, UnreadFiles, WeaverError
from weaver.operations.scope import Scope
from weaver.project.datasets.declarations import Source
from weaver.project.expansion import expand
from weaver.project.model import Declared, Generated
from weaver.project.project import Project
from weaver.sql.types import Column

_UNREAD = (ConfigError, DatabaseError, SqlError, UnreadFiles)


class Expanded(NamedTuple):
    objects: dict[ObjectId, Declared]
    at_source: dict[tuple[str, str], tuple[Column, ...]]  # of each Source that was asked, by item and ID
    warnings: list[str]


def expand_all(
    project: Project, wanted: Iterable[ObjectId], scope: Callable[[], Scope], limit: float | None = None
) -> Expanded:
    """A source that cannot be read, or not within `limit` seconds, leaves its tables as they are."""
    expanded: dict[ObjectId, Declared] = {}
    unread: dict[str, None] = {}
    with ExitStack() as stack:
        asker = _Asker(scope, stack, limit)
        for id in wanted:
            if isinstance(generated := project.objects[id], Generated):
                try:
                    expanded[id] = expand(project, generated, asker.columns_of)
                except _UNREAD as error:
                    unread[f"Some columns are not traced. {error}"] = None
    return Expanded(expanded, asker.known, list(unread))


class _Asker:
    """Asks for each Source's columns once, and gives up on a connection that is down."""

    def __init__(self, scope: Callable[[], Scope], stack: ExitStack, limit: float | None) -> None:
        self._scope, self._stack, self._limit = scope, stack, limit
        self.known: dict[tuple[str, str], tuple[Column, ...]] = {}
        self._failed: dict[object, WeaverError] = {}  # by Source, or by connection

    @cached_property
    def _in_targets(self) -> Shapes:
        scope = self._scope()
        server, configuration = self._stack.enter_context(scope.connected()), scope.configuration
        return Shapes(partial(Inventory, server), configuration.catalogue or "", configuration.targets)

    def columns_of(self, source: Source) -> tuple[Column, ...]:
        key, connection = (source.item, source.name), "seeds" if source.is_seed else source.keys.connection
        if failed := self._failed.get(key) or self._failed.get(connection):
            raise failed.with_traceback(None)
        if key not in self.known:
            try:
                self.known[key] = self._ask(source)
            except _UNREAD as error:
                is_down = isinstance(error, DatabaseError) and error.transient
                self._failed[connection if is_down else key] = error
                raise
        return self.known[key]

    def _ask(self, source: Source) -> tuple[Column, ...]:
        # Files and other servers are read with no configuration.
        shapes = Shapes(lambda: self._in_targets.live(), "", {}) if source.is_extracted else self._in_targets
        if not source.is_extracted and source.item not in shapes.targets:
            raise ConfigError(f"Warehouse/{source.item} has no target. Add it under targets.")
        ask = partial(shapes.source_columns, source)
        try:
            return within(self._limit, ask) if self._limit else ask()
        except Overdue:
            cause = f"The Source {source.name} gave no answer in {self._limit:g} seconds."
            raise DatabaseError(f"{cause} Check its server and the network.", transient=True) from None
