"""From the text of an example's rows to values of their columns' types."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from weaver.basics.files import Files
from weaver.engines.session import Row
from weaver.operations.examples.scratch import OWN, Scratch
from weaver.project.examples.model import Example, Rows
from weaver.reading.problems import Problems
from weaver.sources.files.conversions import converted
from weaver.sources.values import SQL
from weaver.sql.types import DATETIME, Column, SqlType

_STEP = re.compile(r"step +(\d{1,9})", re.IGNORECASE)
_FORMS = {
    "bit": "true or false",
    "date": 'a date such as 2030-01-31, or "step 1"',
    "time": "a time such as 09:30:00",
    "uniqueidentifier": "32 hex digits",
}
_GUESSES = {
    "int": r"-?(0|[1-9]\d{0,8})",
    "bigint": r"-?(0|[1-9]\d{0,17})",
    "'decimal(18,4)'": r"-?(0|[1-9]\d*)(\.\d+)?",
    "bit": "true|false",
    "date": r"\d{4}-\d\d-\d\d",
    "datetime2(6)": rf"\d{{4}}-\d\d-\d\d.*|{_STEP.pattern}",
}


class Values:
    """They are read as a file's are, so nothing is rounded, cut or guessed."""

    def __init__(self, example: Example, scratch: Scratch, problems: Problems) -> None:
        self._example, self._scratch, self._problems = example, scratch, problems
        self._read: dict[tuple[SqlType, str], Any] = {}

    def of(self, rows: Rows, columns: Sequence[Column]) -> list[Row]:
        """A value for each of the `columns`, null where it is omitted. One that does not fit is reported."""
        folded = [{name.casefold(): cell for name, cell in row.cells.items()} for row in rows.rows]
        table = [[row.get(column.name.casefold()) for column in columns] for row in folded]
        written = [
            (column, cell.text, cell.line)
            for row in table
            for column, cell in zip(columns, row, strict=True)
            if cell and cell.text is not None
        ]
        unread = defaultdict(set)
        for (_, type, _), text, _ in written:
            if (type, text) not in self._read:
                unread[type].add(text)
        for type, texts in unread.items():
            self._convert(type, sorted(texts))
        for (name, type, _), text, line in [c for c in written if self._read[c[0].type, c[1]] is None][:20]:
            fault = "is too long for" if type.is_text else "is no"
            message = f'{name} of {rows.name}: "{text[:60]}" {fault} {type}. Write {_form(type)}.'
            self._problems.add(self._example.path, line, message)
        return [
            tuple(cell and self._read.get((c.type, cell.text)) for c, cell in zip(columns, row, strict=True))  # type: ignore[arg-type]
            for row in table
        ]

    def _convert(self, type: SqlType, texts: Sequence[str]) -> None:
        listed = ", ".join(SQL.literal(self._with_time(each, type)) for each in texts)
        value = fetched(converted("t", type, Files("", "csv"), SQL), type)
        query = f"select {value} from unnest([{listed}]) with ordinality as texts (t, n) order by n"
        for text, (found,) in zip(texts, self._scratch.run(OWN, query), strict=True):
            self._read[type, text] = _padded(found, type)

    def _with_time(self, text: str, type: SqlType) -> str:
        step, steps = _STEP.fullmatch(text) if "date" in type.name else None, self._example.steps
        if not step or not 1 <= int(step[1]) <= len(steps):
            return text
        at = steps[int(step[1]) - 1].at
        return str(at.date() if type.name == "date" else at)


def fetched(value: str, type: SqlType) -> str:
    """The SQL that gives a value as it is compared. A time with an offset becomes UTC."""
    value = f"cast({value} as timestamptz)" if type.name == "datetimeoffset" else value  # a view's is text
    return f"cast({value} as {SQL.type_name(DATETIME if 'datetime' in type.name else type)})"


def _padded(value: Any, type: SqlType) -> Any:
    if value is None or type.name not in ("char", "nchar") or not type.limit:
        return value
    text = value.rstrip(" ")
    return text + " " * (type.limit - len(text if type.is_national else text.encode()))


def _form(type: SqlType) -> str:
    if type.is_text:
        return "a shorter value"
    if type.is_binary:
        return "hex digits that fit, such as 0x1F"
    if "datetime" in type.name:
        return 'a time such as 2030-01-31 09:30:00, or "step 1" for the time of one of the steps'
    number = (
        "a whole number that fits, in digits" if type.is_integer else "a number that fits with no rounding"
    )
    return _FORMS.get(type.name) or f"{number}, or null"


def guessed_type(texts: Sequence[str]) -> str:
    """Only ever a suggestion, as YAML would take it."""
    fitting = (type for type, form in _GUESSES.items() if all(re.fullmatch(form, each) for each in texts))
    return next(fitting, "varchar(100)") if texts else "varchar(100)"


def insertion(table: str, columns: Sequence[Column], rows: Sequence[Row]) -> list[str]:
    def literal(value: object, type: SqlType) -> str:
        # DuckDB would read a long number as a float.
        text = SQL.literal(format(value, "f") if isinstance(value, Decimal) else value)
        return f"cast({text} as {SQL.type_name(type)})"

    values = (", ".join(literal(v, c.type) for v, c in zip(row, columns, strict=True)) for row in rows)
    return [f"insert into {table} ({SQL.listed(columns)}) values ({'), ('.join(values)})"] if rows else []
