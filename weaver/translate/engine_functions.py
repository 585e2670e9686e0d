"""What differs between DuckDB and PostgreSQL inside a query. Everything else is SQL that both run alike."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from weaver.sql.standard import StandardSql
from weaver.sql.types import SqlType
from weaver.translate.values import Value

JSON_STRING = r'"(?:[^"\\]|\\.)*"'
USUAL_SETTINGS = {"datefirst": "7", "dateformat": "mdy", "rowcount": "0"}
SUBQUERY = re.compile(r"\(\s*(?:select|with) ")
_SHORT = 120  # SQL up to this length is repeated rather than named


class Sql(str):
    """A template that is called with its parts."""

    def __call__(self, *parts: object) -> str:
        return self.format(*parts)


class Functions(ABC):
    """One engine's spellings. The translator calls its instance `e`.

    The comment on a template gives its arguments in brackets, and then what the SQL computes.
    """

    # Control
    always_bind: re.Pattern[str]  # SQL that `let` may not repeat, however short it is, such as random()
    # Numbers
    quotient: Sql  # (integer, integer): their quotient, rounded toward zero
    xor: Sql  # (integer, integer): their bitwise exclusive or
    scientific: Sql  # (float, decimals): text such as 1.25e+03
    try_number: Sql  # (number or its text, engine type, lowest, highest, scale): null if it does not fit
    from_hex: Sql  # (up to 8 hex digits): their value, as a bigint
    floats_can_be_infinite: bool  # whether float arithmetic gives infinity where T-SQL fails
    wide_decimal: Sql  # (scale): a type with room for the product of two decimals
    # Text and bytes
    binary_order: Sql  # (text): the same text, which now sorts by code point
    linguistic_order: Sql  # (text): a value that sorts as a dictionary would sort the text
    linguistic_extreme: Sql  # ("min" or "max", text, OVER clause): that aggregate, in the same order
    replace_any_case: Sql  # (text, regex, replacement)
    unicode_case: Sql  # ("upper" or "lower", text): the text in that case, beyond ASCII too
    regex_test: Sql  # (text, regex): whether the regex is found in the text
    regex_group: Sql  # (text, regex): the first group, or null where there is no match
    code_point: Sql  # (text): the number of its first character
    reverse: Sql  # (text): its code points in reverse order
    utf8: Sql  # (text): its bytes
    from_utf8: Sql  # (bytes): their text
    hex: Sql  # (bytes): their hex digits, in lower case
    unhex: Sql  # (hex digits): their bytes
    slice: Sql  # (bytes, start, length): those bytes, counting from 1
    each_character: Sql  # (text, expression of the character `ch`): the results, joined
    hashes: ClassVar[dict[str, Sql]]  # (bytes): their digest, for each algorithm by its name in hashlib
    new_guid: str  # a random uniqueidentifier
    # Dates
    now: str  # the time in UTC, which stays the same throughout a statement
    span: Sql  # (count, unit such as "day"): an interval of that length
    epoch_micros: Sql  # (timestamp): the microseconds since 1970
    # JSON, which is kept as text
    json_unquote: Sql  # (JSON string): the text that it stands for
    # Windows and tables
    first_not_null: Sql  # (value, OVER clause): FIRST_VALUE with IGNORE NULLS
    last_not_null: Sql  # (value, OVER clause): LAST_VALUE with IGNORE NULLS
    temporary: Sql  # (quoted name): the full name of that temporary table
    row_id: str  # the hidden column that identifies a stored row
    split: Sql  # (text, separator): a query for each piece's value and ordinal
    series: Sql  # (start, stop, step): a query for each value
    objects: str  # a query for the database, schema, name and kind of each table (U) and view (V)
    schemas: str  # a query for the name of each schema
    # A query for each column that has a default: its database, schema, table and name, and the default's SQL.
    # That of an identity is a call of nextval.
    defaults: str
    session_id: str
    key = Sql("{} ({})")  # (its kind, columns): a constraint that is checked when a statement ends
    is_read_by_a_view: Sql | None = None  # (a table's name, as text). None if views find their tables by name

    def __init__(self, dialect: StandardSql) -> None:
        self.dialect = dialect
        self.settings = dict(USUAL_SETTINGS)  # as the script has SET them so far
        self.ignores_case = dialect.ignores_case
        self.routines: Callable[[], Iterable[tuple[str, str, str]]] = tuple  # schema, name and type
        self.is_defining = False  # in a table's definition, where an engine allows less
        self.quote, self.literal, self.byte_length = dialect.quote, dialect.literal, dialect.byte_length

    def type_name(self, type: SqlType) -> str:
        # The engines' own type forgets the offset, so within a query the value is its ISO 8601 text.
        return "varchar" if type.name == "datetimeoffset" else self.dialect.type_name(type)

    def cast(self, sql: object, type: SqlType) -> str:
        return f"cast({sql} as {self.type_name(type)})"

    def cast_value(self, sql: object, type: SqlType) -> Value:
        return Value(self.cast(sql, type), type)

    def null(self, type: SqlType) -> Value:
        return Value(self.cast("null", type), type, longest=0)

    def fail(self, message: str, type: SqlType, value: object = None) -> str:
        """`message` starts with "Msg <T-SQL's number>:", or is a refusal. It shows `value` in place of {}."""
        before, _, after = message.partition("{}") if value else (message, "", "")
        shown = [f"left(cast({value} as varchar), 100)", self.literal(after)] if value else []
        return self.raise_error(" || ".join([self.literal(before), *shown]), self.type_name(type))

    def fail_if(self, wrong: str, message: str, sql: object, type: SqlType, value: object = None) -> str:
        return f"case when {wrong} then {self.fail(message, type, value)} else {sql} end"

    def guarded(self, value: object, wrong: Callable[[str], str], message: str, type: SqlType) -> str:
        """The value, or an error with this message if the condition `wrong(value)` is true."""
        return self.let(
            lambda x: self.fail_if(wrong(x), message, x, type, x if "{}" in message else None), value
        )

    @abstractmethod
    def raise_error(self, message: str, type: str) -> str:
        """An error, but only if a row reaches it."""

    def let(self, body: Callable[..., str], *values: object) -> str:
        """`body(*values)`, with each long value named once, so that nested calls do not multiply its text."""
        parts = [str(value) for value in values]
        names = {sql: name for sql in parts if (name := self.name_for(sql))}
        result = body(*(names.get(sql, sql) for sql in parts))
        for sql, name in names.items():
            result = self.bind(name, sql, result)
        return result

    def name_for(self, sql: str) -> str | None:
        """None for a value that can be repeated instead."""
        is_worth_it = len(sql) > _SHORT or self.always_bind.search(sql)
        return f"v{zlib.crc32(sql.encode()):x}" if is_worth_it and not self.is_defining else None

    def bind(self, name: str, value: str, body: str) -> str:
        """The body, in which the name stands for the value."""
        return f"(select {body} from (select {value} as {name} offset 0) as named)"

    def replace(self, text: object, pattern: str, by: str, flags: str = "g") -> str:
        """Replace every match of a regular expression, or with no flags only the first."""
        return f"regexp_replace({text}, {self.literal(pattern)}, {self.literal(by)}, '{flags}')"

    def matches(self, text: object, regex: str) -> str:
        return self.regex_test(text, self.literal(regex))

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
    def identity(
        self, schema: str | None, column: str, seed: int, step: int, bounds: tuple[int, int] | None
    ) -> tuple[list[str], str]:
        """For an identity column: the statements to run first, and the clause that ends its definition."""

    @abstractmethod
    def reseed(self, table: str, identity: str) -> str:
        """A query for the statements that start an identity again. `identity` selects it from `defaults`."""

    @abstractmethod
    def json_piece(self, document: str, path: Sequence[str | int]) -> str:
        """The text at a path, exactly as written. Null if there is none."""

    def json_scalar(self, document: str, path: Sequence[str | int]) -> str:
        """Like `json_piece`, but a number may come in quotes, and an object or array may be reformatted."""
        return self.json_piece(document, path)

    @abstractmethod
    def json_members(self, container: str) -> str:
        """A query for the `key` and `raw` text of each member of an object or array."""

    @abstractmethod
    def json_well_formed(self, tokens: str) -> str:
        """Whether punctuation, with $ for a string and % for any other scalar, makes one JSON value."""
