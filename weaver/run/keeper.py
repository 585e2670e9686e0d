"""A thread that renews a lease and enforces a time limit while its owner is busy."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from weaver.basics.deadlines import Overdue, within
from weaver.errors import WeaverError

_STOP_SECONDS = 2


@contextmanager
def keeping(
    renew: Callable[[], object],
    lease: timedelta,
    limit: float | None = None,
    stop: Callable[[], None] = lambda: None,
) -> Iterator[threading.Event]:
    """Calls `renew` well before the lease ends. After `limit` seconds, sets the event and calls `stop`."""
    done, late = threading.Event(), threading.Event()
    deadline = time.monotonic() + limit if limit else float("inf")

    def keep() -> None:
        renewal = time.monotonic() + lease.total_seconds() / 3
        while not done.wait(max(min(renewal, deadline) - time.monotonic(), 0.05)):
            if time.monotonic() >= deadline:
                late.set()
                # Repeated, since a cancel between two statements stops nothing. It may itself get no answer.
                with suppress(Overdue):
                    within(_STOP_SECONDS, stop)
            if time.monotonic() >= renewal:
                renewal = time.monotonic() + lease.total_seconds() / 3
                with suppress(WeaverError):  # a lapsed lease only costs duplicate work
                    renew()

    thread = threading.Thread(target=keep, daemon=True)
    thread.start()
    try:
        yield late
    finally:
        done.set()
        thread.join()
