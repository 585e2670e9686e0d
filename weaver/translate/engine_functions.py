"""What differs between DuckDB and PostgreSQL inside a query. Everything else is SQL that both run alike."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from weaver.sql.standard import StandardSql
from weaver.sql.types import SqlType
from weaver.translate.values import Value

JSON_STRING = r'"(?:[^"\\]|\\.)*"'
USUAL_SETTINGS = {"datefirst": "7", "dateformat": "mdy"}
_SHORT = 120  # SQL up to this length is repeated rather than named


class Sql(str):
    """A template that is called with its parts."""

    def __call__(self, *parts: object) -> str:
        return self.format(*parts)


class Functions(ABC):
    # Control
    unrepeatable: re.Pattern[str]  # SQL that `let` must name however short it is
    named: Sql  # (name, value, body)
    raised: Sql  # (message, engine type): fails only if it is reached
    # Numbers
    quotient: Sql  # of two integers, toward zero
    xor: Sql  # of two integers, bit by bit
    scientific: Sql  # (float, decimals) -> 1.25e+03
    try_number: Sql  # (number or its text, engine type, lowest, highest, scale): null if it does not fit
    from_hex: Sql  # up to 8 hex digits -> bigint
    silent_floats: bool  # whether float arithmetic gives infinity where T-SQL fails
    wide_decimal: Sql  # (scale): room for the product of two decimals
    # Text and bytes
    binary_order: Sql  # text that sorts by code point
    unicode_case: Sql  # (upper or lower, text)
    matches: Sql  # (text, pattern)
    extract: Sql  # (text, pattern): the first group, or null where there is no match
    code_point: Sql
    reverse: Sql  # by code points
    utf8: Sql  # text -> its bytes
    from_utf8: Sql
    hex: Sql  # in lower case
    unhex: Sql
    slice: Sql  # (bytes, start, length)
    each_character: Sql  # (text, expression of the character `ch`): the results, joined
    hashes: ClassVar[dict[str, Sql]]
    new_guid: str
    # Dates
    now: str  # the same throughout a statement
    span: Sql  # (count, unit)
    epoch_micros: Sql
    # JSON, held as text
    json_unquote: Sql
    # Windows and tables
    first_not_null: Sql  # (value, OVER clause): FIRST_VALUE with IGNORE NULLS
    last_not_null: Sql  # (value, OVER clause): LAST_VALUE with IGNORE NULLS
    temporary: Sql  # a temporary table's full name
    row_id: str  # the hidden column that identifies a stored row
    joined_alike: Sql  # two values that are equal or both null, as a FULL JOIN accepts it
    split: Sql  # (text, separator) -> rows of value, ordinal
    series: Sql  # (start, stop, step) -> rows of value
    objects: str  # rows of database, schema, name, kind (U or V)
    schemas: str  # rows of name
    identities: str  # rows of database, schema, table, column

    def __init__(self, dialect: StandardSql) -> None:
        self.dialect = dialect
        self.settings = dict(USUAL_SETTINGS)  # as the script has SET them so far
        self.quote, self.literal, self.octets = dialect.quote, dialect.literal, dialect.byte_length

    def type_name(self, type: SqlType) -> str:
        # The engines' own type forgets the offset, so within a query the value is its ISO 8601 text.
        return "varchar" if type.name == "datetimeoffset" else self.dialect.type_name(type)

    def cast(self, sql: object, type: SqlType) -> str:
        return f"cast({sql} as {self.type_name(type)})"

    def cast_value(self, sql: object, type: SqlType) -> Value:
        return Value(self.cast(sql, type), type)

    def null(self, type: SqlType) -> Value:
        return Value(self.cast("null", type), type, longest=0)

    def fail(self, message: str, type: SqlType) -> str:
        return self.raised(self.literal(message), self.type_name(type))

    def unless(self, wrong: str, message: str, sql: object, type: SqlType) -> str:
        return f"case when {wrong} then {self.fail(message, type)} else {sql} end"

    def guarded(self, value: object, wrong: Callable[[str], str], message: str, type: SqlType) -> str:
        """The value, or an error with this message if the condition `wrong(value)` is true."""
        return self.let(lambda x: self.unless(wrong(x), message, x, type), value)

    def let(self, body: Callable[..., str], *values: object) -> str:
        """`body(*values)`, with each long value named once, so that nested calls do not multiply its text."""
        parts = [str(value) for value in values]
        names = {
            sql: f"v{zlib.crc32(sql.encode()):x}"
            for sql in parts
            if len(sql) > _SHORT or self.unrepeatable.search(sql)
        }
        result = body(*(names.get(sql, sql) for sql in parts))
        for sql, name in names.items():
            result = self.named(name, sql, result)
        return result

    def in_definition(self, sql: str) -> str:
        """An expression as ALTER TABLE accepts it."""
        return sql

    def replace(self, text: object, pattern: str, by: str, flags: str = "g") -> str:
        return f"regexp_replace({text}, {self.literal(pattern)}, {self.literal(by)}, '{flags}')"

    def like_pattern(self, text: object, pattern: str) -> str:
        return self.matches(text, self.literal(pattern))

    @abstractmethod
    def strftime(self, moment: object, pattern: str) -> str:
        """A timestamp as text, by the common codes of C's strftime."""

    def multiply(self, left: Value, right: Value, scale: int) -> str:
        """The product of two exact numbers, right to at least `scale` decimals."""
        return " * ".join(f"cast({v} as {self.wide_decimal(v.type.digits[1])})" for v in (left, right))

    @abstractmethod
    def divide(self, left: Value, right: Value, scale: int) -> str:
        """The quotient of two exact numbers, cut off after `scale` decimals."""

    @abstractmethod
    def identity(self, schema: str | None, column: str, seed: int, step: int) -> tuple[list[str], str]:
        """The statements to run first, and the end of the column's definition."""

    @abstractmethod
    def json_piece(self, document: str, path: Sequence[str | int]) -> str:
        """The text at a path, exactly as written. Null if there is none."""

    def json_scalar(self, document: str, path: Sequence[str | int]) -> str:
        """The same, except that a number may be quoted and a container laid out afresh."""
        return self.json_piece(document, path)

    @abstractmethod
    def json_members(self, container: str) -> str:
        """A query for the `key` and `raw` text of each member of an object or array."""

    @abstractmethod
    def json_well_formed(self, tokens: str) -> str:
        """Whether punctuation, with $ for a string and % for any other scalar, makes one JSON value."""
