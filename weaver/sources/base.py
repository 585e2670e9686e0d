"""What a source has to offer: columns, a key and a read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from weaver.program.steps import Extraction, Variable
from weaver.sql.statements import Body
from weaver.sql.types import Column, Relation, column_named

Batches = Generator[Path, None, None]


class SourceReader(ABC):
    """One for each use, so that `cancel` stops only that use's read."""

    kind: str  # recorded at Build, so that a load notices a connection that now leads to another kind
    place: str  # for messages, and so with no secret in it

    @abstractmethod
    def columns(self, table: tuple[str, ...] = ()) -> list[Relation]:
        """The named table with its columns, if it exists. With no name, every table."""

    @abstractmethod
    def key(self, table: Relation) -> list[str]:
        """The columns of a table's primary key, if it has one."""

    @abstractmethod
    def read(self, extraction: Extraction, window: Mapping[Variable, Any], folder: Path) -> Batches:
        """The rows in a window, as the files of `engines/batches.py`. `window` holds each cutoff's value."""

    def columns_named(self, table: tuple[str, ...], names: Sequence[str]) -> list[Column]:
        """Some columns of a table, in any case. None, unless it has them all."""
        real = [column for each in self.columns(table)[:1] for column in each.columns]
        found = [column for name in names if (column := column_named(real, name))]
        return [Column(name, type) for name, type, _ in found] if len(found) == len(names) else []

    def query(
        self, body: Body, language: str, cutoffs: Sequence[Variable], *, ignores_case: bool = False
    ) -> str:
        """What Build stores for `read`, given the SELECT that it wrote for the Source."""
        return body.text

    def held(self, say: Callable[[str], None]) -> AbstractContextManager[None]:
        """Keep it open across several calls. `say` is told if that means waiting."""
        return nullcontext()

    def cancel(self) -> None:  # noqa: B027
        """Stop a read. Another thread may call this, and `sever`."""

    def sever(self) -> None:  # noqa: B027
        """Break off a read that did not stop."""

    def __str__(self) -> str:
        return self.place
