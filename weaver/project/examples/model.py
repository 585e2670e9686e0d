"""An example, once its names have been looked up in the project."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.errors import did_you_mean
from weaver.project.companions import Companion
from weaver.sql.types import Column, TableName


def target_of(item: str) -> str:
    """An item's Warehouse in an example. The suffix keeps it apart from an outside one of the same name."""
    return f"{item}_example"


@dataclass(frozen=True)
class Outside:
    """Rows that the project reads and does not load: a table, or a Source's files."""

    identity: tuple[str, ...]
    name: str = field(compare=False)  # as an example would write it
    table: TableName = field(compare=False)
    connection: str = field(default="", compare=False)  # none if the Warehouse reads it itself
    is_files: bool = field(default=False, compare=False)


Input = ObjectId | Outside


class Output(NamedTuple):
    """A table or view, or one of a table's companions."""

    id: ObjectId
    companion: Companion | None = None


class Cell(NamedTuple):
    text: str | None
    line: int


class Row(NamedTuple):
    cells: Mapping[str, Cell]
    line: int


class Rows(NamedTuple):
    name: str  # of their table, as written
    line: int
    rows: Sequence[Row]

    @property
    def named(self) -> dict[str, int]:
        """Each column that a row names, with the first line that does."""
        found: dict[str, int] = {}
        for row in self.rows:
            for name, cell in row.cells.items():
                found.setdefault(name, cell.line)
        return found

    def unknown(self, columns: Sequence[str], remedy: str = "") -> Iterator[tuple[int, str]]:
        """The line and message for each name that is not among the `columns`."""
        known = set(map(str.casefold, columns))
        for name, line in [each for each in self.named.items() if each[0].casefold() not in known][:20]:
            hint = did_you_mean(name, columns) or f" Its columns are: {', '.join(columns)}."
            if all(row.cells[name].text is None for row in self.rows if name in row.cells):
                hint += " In {…}, put a space after each colon, and quote a value that holds a comma."
            yield line, f'{self.name} has no column "{name}".{hint}{remedy}'


class Refusal(NamedTuple):
    words: str | None  # that its message has to hold
    line: int


class Step(NamedTuple):
    number: int
    line: int
    at: datetime
    given: Mapping[Input, Rows]
    expected: Mapping[Output, Rows]
    refused: Mapping[ObjectId, Refusal]
    fault_tolerant: bool


class Declaration(NamedTuple):
    """An entry under `Columns`."""

    columns: tuple[Column, ...]
    line: int


@dataclass(frozen=True)
class Example:
    id: ObjectId
    path: str
    line: int
    declared: Mapping[Input, Declaration]
    steps: Sequence[Step]

    @property
    def given(self) -> dict[Input, Rows]:
        """Each input that is ever given, with its rows of all steps, at the first place that gives it."""
        found: dict[Input, Rows] = {}
        for step in self.steps:
            for input, rows in step.given.items():
                first = found.get(input)
                found[input] = first._replace(rows=[*first.rows, *rows.rows]) if first else rows
        return found

    @property
    def tested(self) -> dict[ObjectId, int]:
        """Each object of which something is expected, with a line that does."""
        expected = {each.id: rows.line for step in self.steps for each, rows in step.expected.items()}
        return {id: each.line for step in self.steps for id, each in step.refused.items()} | expected

    def name_of(self, input: Input) -> str:
        """As this example writes it, or would."""
        if rows := next((step.given[input] for step in self.steps if input in step.given), None):
            return rows.name
        if isinstance(input, Outside):
            return input.name
        return input.local if input.item == self.id.item else str(input)
