"""Where the Warehouses are, and a pool of sessions on them."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from weaver.basics.deadlines import Overdue, within
from weaver.basics.retries import back_off
from weaver.engines.address import Address
from weaver.engines.dialect import Dialect
from weaver.engines.engine import Engine
from weaver.engines.session import Session
from weaver.errors import DatabaseError

T = TypeVar("T")
MOST_FAULTS, MOST_CONFLICTS = 3, 15
_IDLE_SECONDS = 120  # well within the life of a token, and of a gateway's idle connection


class Silent(DatabaseError):
    """A connection was abandoned, since it did not answer."""


class Server(ABC):
    """Where the physical Warehouses are. It lends sessions to any number of threads."""

    engine: Engine
    place: str
    default_database: str | None = None  # what a Source's connection reads
    reads_across_databases = True
    is_scratch = False  # what runs in it is a rehearsal, whose end no alert or webhook is to hear of
    is_private = False  # while this process has it open, no other can be using it
    scratch_pepper: str | None = None  # for a throwaway server, which is to need no secret

    def __init__(self) -> None:
        self._idle: dict[str, list[tuple[float, Session]]] = defaultdict(list)
        self._lock = threading.RLock()

    @classmethod
    def locate(cls, url: str, folder: Path, workspace: str | None) -> tuple[Any, ...]:
        """The arguments that make the server for a URL. URLs that give the same ones share one server."""
        return (Address.parse(url),)

    @classmethod
    def split_source(cls, url: str) -> tuple[str, str | None]:
        """A Source's URL as its server's, and the database if only a Source's URL can name one."""
        return url, None

    @property
    def driver(self) -> str:
        """Its name, where there is a choice of them."""
        return ""

    @property
    def dialect(self) -> Dialect:
        return self.engine.dialect

    @property
    def pepper(self) -> str | None:
        """What its loads hash their keys with."""
        return self.scratch_pepper or os.environ.get("WEAVER_PEPPER") or None

    def __str__(self) -> str:
        return f"{self.dialect.title} at {self.place}"

    @abstractmethod
    def connect(self, database: str) -> Session: ...

    def exists(self, database: str) -> bool:
        """False only for a Warehouse that `create` would make."""
        return True

    def create(self, database: str) -> None:  # noqa: B027
        """Make a Warehouse on first use, where that is ours to do."""

    def collation_cautions(self, database: str, *, ignores_case: bool) -> list[str]:
        """Only an engine that runs T-SQL as written has a collation of its own."""
        if not (self.engine.host.runs_procedures and self.exists(database)):
            return []
        query = "select case when 'a' = 'A' then 1 else 0 end"
        if bool(self.attempt(database, lambda session: session.rows(query))[0][0]) == ignores_case:
            return []
        real, setting = ("heeds", "case-sensitive") if ignores_case else ("ignores", "case-insensitive")
        cause = f"Warehouse/{database} {real} case in text, so examples and DuckDB would give other rows."
        return [f"{cause} Put collation: {setting} in the configuration."]

    def cautions(self, database: str) -> list[str]:
        """Settings of a database that will cause trouble, each with its remedy."""
        return []

    def held(self, say: Callable[[str], None] = lambda _: None) -> AbstractContextManager[None]:
        """Keep the server open across several sessions. `say` is told if that means waiting."""
        return nullcontext()

    def rest(self, seconds: float) -> None:
        """Wait for another process, letting go of anything that it needs."""
        time.sleep(seconds)

    @contextmanager
    def session(self, database: str, *, scratch: bool = False) -> Iterator[Session]:
        """`scratch` is for work that leaves temporary tables behind."""
        with self.held():
            session = self._borrow(database)
            try:
                yield session
            except BaseException as error:
                session.close()
                if isinstance(error, DatabaseError) and error.transient and not error.conflict:
                    self.close_idle()  # whatever broke this connection has broken those
                raise
            if scratch and not session.forget():
                session.close()
            else:
                with self._lock:
                    self._idle[database].append((time.monotonic(), session))

    def once(
        self, database: str, work: Callable[[Session], T], limit: float | None, *, scratch: bool = False
    ) -> T:
        """Do some work in a session. After `limit` seconds it is abandoned, and `Silent` is raised."""
        lent: list[Session] = []

        def in_session() -> T:
            with self.session(database, scratch=scratch) as session:
                lent.append(session)
                return work(session)

        try:
            return within(limit, in_session) if limit else in_session()
        except Overdue:
            for session in lent:
                session.sever()
            self.close_idle()  # they may be silent too
            cause = f"{self} gave no answer in {limit:,.0f} seconds."
            raise Silent(f"{cause} Check the server and the network.", transient=True) from None

    def attempt(
        self, database: str, work: Callable[[Session], T], limit: float | None = None, patience: float = 0
    ) -> T:
        """The same, and again after a transient error.

        One with a number is the server's own word that it is away, and is tried for `patience` seconds.
        A wrong host has none, and so is reported at once.
        """
        tries, until = 0, time.monotonic() + patience
        while True:
            try:
                return self.once(database, work, limit)
            except DatabaseError as error:
                tries += 1
                is_spent = tries > (MOST_CONFLICTS if error.conflict else MOST_FAULTS)
                is_away = error.number and not error.conflict and time.monotonic() < until
                if not error.transient or (is_spent and not is_away):
                    raise
                time.sleep(
                    back_off(tries, first=0.02 if error.conflict else 0.25, longest=10 if is_away else 3)
                )

    def _borrow(self, database: str) -> Session:
        with self._lock:
            while self._idle[database]:
                since, session = self._idle[database].pop()
                if time.monotonic() - since < _IDLE_SECONDS:
                    return session
                session.close()
        return self.connect(database)

    def close_idle(self) -> None:
        with self._lock:
            for sessions in self._idle.values():
                while sessions:
                    sessions.pop()[1].close()
