"""A program as the catalogue stores it."""

from collections.abc import Sequence
from typing import NamedTuple

from weaver.basics.states import Task
from weaver.program.steps import Step
from weaver.sql.types import Column


class Extraction(NamedTuple):
    """Rows from another server, which fill a working table before the program runs."""

    connection: str
    table: tuple[str, ...]
    engine: str  # what the connection led to when it was built
    query: str
    work: str
    columns: tuple[Column, ...]


class Program(NamedTuple):
    """Either the name of a procedure in schema `_`, or the steps themselves."""

    task: Task
    procedure: str | None = None
    steps: Sequence[Step] = ()
    extractions: Sequence[Extraction] = ()
    before_extracting: Sequence[Step] = ()
    memory_limited: bool = False  # where the engine runs in this process

    @property
    def leaves_tables(self) -> bool:
        """Whether its session is left with temporary tables. A procedure's own go when it returns."""
        return bool(self.steps or self.extractions)
