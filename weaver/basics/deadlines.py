"""Giving up on work that cannot be interrupted, such as a read from a connection that has gone silent."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Overdue(Exception):
    """The work may still be going on."""


def within(seconds: float, work: Callable[[], T]) -> T:
    """The work runs in a thread of its own, which is left behind if it is late."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if not outcome.done():
        raise Overdue
    return outcome.result()
