"""One statement of a script, as the author wrote it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Statement:
    """`text` is `source[start:end]`. `result` numbers the result queries; the arms of an IF count once."""

    kind: str
    text: str
    line: int
    start: int
    end: int
    condition: str = ""
    then: tuple["Statement", ...] = ()
    otherwise: tuple["Statement", ...] = ()
    result: int | None = None

    @property
    def condition_line(self) -> int:
        return self.line + self.text.partition(self.condition)[0].count("\n")


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        yield from walk(statement.then + statement.otherwise)
