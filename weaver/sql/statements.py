"""A body and its statements, as the author wrote them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

CUTOFF = "weaver_cutoff"  # the variable that stands for {{DELTA_CUTOFF}}
CURSOR_FROM, CURSOR_TO = "weaver_cursor_from", "weaver_cursor_to"
PLACEHOLDERS = {"DELTA_CUTOFF": CUTOFF, "CURSOR_FROM": CURSOR_FROM, "CURSOR_TO": CURSOR_TO}
NEAR_RANGE = "weaver_near_low", "weaver_near_high"  # a Source's rows for a range are between these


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


@dataclass(frozen=True)
class Body:
    """SQL in the project's dialect. `{{DELTA_CUTOFF}}` has become the variable of a `Window`."""

    text: str
    statements: tuple[Statement, ...]
    reads: tuple[tuple[str, ...], ...]  # every name of two or more parts, whatever `Dependencies` says
    line: int = 1


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        yield from walk(statement.then + statement.otherwise)
