"""The events of a run that one process does by itself: read from memory, and written in batches."""

import bisect
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, TypeVar

from weaver.catalogue.database import Database
from weaver.catalogue.workflows import Event, Recent, Workflow, Workflows, unsaved_event
from weaver.engines.session import Row
from weaver.errors import DatabaseError

T = TypeVar("T")
NewRow = Mapping[str, Any]
SYNC_SECONDS = 0.5


class BatchedWorkflows(Workflows):
    """If the process dies, its last batch is lost. That is safe: each load's receipt has the outcome."""

    def __init__(self, catalogue: Database, workflow: Workflow) -> None:
        super().__init__(catalogue)
        self._own = workflow
        self._known: list[Event] = []  # the oldest first
        self._ids: set[str] = set()
        self._events: list[NewRow] = []
        self._bookmarks: list[NewRow] = []
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._synced = time.monotonic()
        # The database's clock is read once, and this process's clock measures the time since.
        self._clock: datetime = catalogue.read("select {now}")[0][0] - timedelta(seconds=time.monotonic())

    def _now(self) -> datetime:
        return self._clock + timedelta(seconds=time.monotonic())

    def moment(self, later: timedelta | None = None) -> object:
        return self._now() + (later or timedelta(0))

    def record(self, *events: NewRow, bookmarks: Sequence[NewRow] = ()) -> None:
        if any(row["Workflow number"] != self._own.number for row in events):
            return super().record(*events, bookmarks=bookmarks)
        with self._lock:
            self._events += events
            self._bookmarks += bookmarks
            self._remember([unsaved_event(row) for row in events])

    def _remember(self, events: Sequence[Event]) -> None:
        for event in (each for each in events if each.id not in self._ids):
            self._ids.add(event.id)
            bisect.insort(self._known, event, key=attrgetter("at"))

    def events_since(self, workflow: Workflow, since: datetime) -> Recent:
        if workflow.id != self._own.id:
            return super().events_since(workflow, since)
        with self._lock:
            earlier = bisect.bisect(self._known, since, key=attrgetter("at"))
            return Recent(self._known[earlier:], earlier, self._now())

    def events(self, workflow: Workflow) -> tuple[list[Event], datetime]:
        events, now = super().events(workflow)
        if workflow.id == self._own.id:
            with self._lock:
                self._remember(events)
        return events, now

    def sync(self, *, now: bool = False) -> None:
        """Write the batch, and read whether someone has cancelled the run. At most twice a second."""
        if now or time.monotonic() - self._synced >= SYNC_SECONDS:
            with suppress(DatabaseError):  # the batch is kept for the next try
                events, _ = self.run_events(self._own)
                with self._lock:
                    self._remember(events)
            self._synced = time.monotonic()

    # The batch is written before anything else is read or written.

    def read(self, template: str, **values: object) -> Sequence[Row]:
        self.flush()
        return super().read(template, **values)

    def in_gate(self, work: Callable[[Workflows], T]) -> T:
        self.flush()
        return super().in_gate(work)

    def flush(self) -> None:
        with self._flushing:
            with self._lock:
                events, bookmarks = list(self._events), list(self._bookmarks)
            super().record(*events, bookmarks=bookmarks)
            with self._lock:
                del self._events[: len(events)], self._bookmarks[: len(bookmarks)]
