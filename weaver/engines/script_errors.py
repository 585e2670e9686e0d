"""An engine's error in translated T-SQL, as the error that T-SQL would have raised."""

import re

from weaver.engines.dialect import Dialect
from weaver.errors import UNFAITHFUL, DatabaseError

# The translator's own checks raise "Msg <number>: <text>". These are the errors that it leaves to the engine.
_TEXTS = {
    127: "The count of TOP, OFFSET or FETCH may not be negative or null",
    208: "There is no such table or view",
    248: "The conversion of a text value overflowed its type",
    512: "A subquery that is used as a value returned more than one row",
    515: "Cannot write a null into a column that does not allow nulls",
    517: "The date is outside the range of its type",
    547: "The statement conflicted with a CHECK constraint",
    2627: "Cannot write a duplicate key, against a PRIMARY KEY or UNIQUE constraint",
    2705: "The table already has a column of that name",
    2714: "There is already an object of that name",
    3623: "An invalid floating point operation occurred",
    4116: "NTILE takes only a positive number",
    8115: "Arithmetic overflow: a value does not fit its type",
    8134: "Divide by zero error encountered",
    13609: "JSON text is not properly formatted",
}
_FOUND_WHILE_COMPILING = (208, 213)  # no CATCH of the same batch gets these


class ScriptError(DatabaseError):
    """`text` is the message without its place. With no number, T-SQL might not have failed here."""

    def __init__(self, text: str, number: int | None = None, severity: int = 16, state: int = 1) -> None:
        super().__init__(text, number=number)
        self.text, self.severity, self.state = text, severity, state
        self.line, self.routine, self.is_thrown = 0, "", False

    @property
    def can_be_caught(self) -> bool:
        return self.number not in (None, *_FOUND_WHILE_COMPILING) and self.severity < 20

    def __str__(self) -> str:
        if not self.line or self.is_thrown:
            return self.text
        return f"{f'{self.routine}, line' if self.routine else 'Line'} {self.line}: {self.text}"


def in_tsql(error: DatabaseError, dialect: Dialect) -> ScriptError:
    if raised := re.fullmatch(dialect.raised_error, str(error), re.DOTALL):
        if numbered := re.fullmatch(r"Msg (\d+): (.*)", raised[1], re.DOTALL):
            return ScriptError(numbered[2], int(numbered[1]))
        if UNFAITHFUL in raised[1]:
            return ScriptError(raised[1])
    for pattern, (construct, remedy) in dialect.tsql_refusals.items():
        if re.search(pattern, f"{error.code} {error}", re.DOTALL):
            return ScriptError(f"{construct} {UNFAITHFUL} for {dialect.title}. {remedy}")
    for pattern, number in dialect.tsql_errors.items():
        if found := re.search(pattern, f"{error.code} {error}", re.DOTALL):
            detail = next(filter(None, found.groups()), "")
            return ScriptError(f"{_TEXTS[number]}{f': {detail[:200]}' if detail else ''}.", number)
    cause = re.split(r"\. |\n", str(error))[0][:300].rstrip(".")
    return ScriptError(f"{dialect.title} could not run this statement: {cause}.")
