"""Running a Build's actions side by side, while their outcomes are taken in the order of the plan."""

from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Self, TypeVar

T = TypeVar("T")
_MOST_THREADS = 32


class _Started(NamedTuple):
    key: object
    database: str
    future: Future[Any]
    note: Callable[[Callable[[], Any]], None]


class Lanes:
    def __init__(self, most: int | None, most_in_one: int) -> None:
        """The most to run at once: in all, and in one database."""
        self._most, self._most_in_one = min(most or _MOST_THREADS, _MOST_THREADS), most_in_one
        self._pool = ThreadPoolExecutor(self._most)
        self._started: deque[_Started] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """After an error, what is running still ends. The next Build finds out how."""
        with self._pool:
            while self._started and not kind:
                self._take()

    def start(
        self,
        key: object,
        database: str,
        work: Callable[[], T],
        note: Callable[[Callable[[], T]], None],
        *,
        is_alone: bool,
    ) -> None:
        """`note` is called in this thread, with a function that gives the result or raises the error."""
        if is_alone or self._most == 1:
            self.finish([each.key for each in self._started])
            return note(work)
        while busy := self._in_the_way(database):
            wait(busy, return_when=FIRST_COMPLETED)
        while self._started and self._started[0].future.done():
            self._take()
        self._started.append(_Started(key, database, self._pool.submit(work), note))

    def finish(self, keys: Collection[object]) -> None:
        """Wait for these, and for all that were started before them."""
        while any(each.key in keys for each in self._started):
            self._take()

    def _in_the_way(self, database: str) -> list[Future[Any]]:
        running = [each for each in self._started if not each.future.done()]
        there = [each.future for each in running if each.database == database]
        if len(there) >= self._most_in_one:
            return there
        return [each.future for each in running] if len(running) >= self._most else []

    def _take(self) -> None:
        first = self._started.popleft()
        first.note(first.future.result)
