"""Column types. Every engine's columns are described by their T-SQL type."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

MAX = -1
MAX_COLUMNS = 1024
START_OF_TIME = datetime(1900, 1, 1)  # the bookmark from which a load reads every row
END_OF_TIME = datetime(9999, 12, 31, 23, 59, 59, 999999)
TICK = timedelta(microseconds=1)  # the least by which two of our times can differ

INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
_FIXED_DIGITS = {name: (digits, 0) for name, digits in INTEGER_DIGITS.items()}
_FIXED_DIGITS |= {"bit": (1, 0), "smallmoney": (10, 4), "money": (19, 4)}
_TEXT = {"char", "varchar", "nchar", "nvarchar"}
_BINARY = {"binary", "varbinary"}
_FRACTIONAL = {"datetime2", "datetimeoffset", "time"}
TYPE_NAMES = {*INTEGER_DIGITS, *_TEXT, *_BINARY, *_FRACTIONAL, "bit", "decimal", "float", "real", "date"}
TYPE_NAMES |= {"datetime", "smalldatetime", "money", "smallmoney", "uniqueidentifier"}
TYPE_NAMES |= {"text", "ntext", "image", "xml"}
_STORED_AS_IS = {"bigint", "int", "smallint", "bit", "float", "real", "date", "uniqueidentifier", "decimal"}
_SYNONYMS = {"integer": "int", "numeric": "decimal", "dec": "decimal", "double precision": "float"}
_SYNONYMS |= {"character": "char", "character varying": "varchar", "rowversion": "timestamp"}
_SPELLING = re.compile(r"\[?([a-z][a-z0-9_ ]*?)\]?\s*(?:\(\s*(\d{1,9}|max)\s*(?:,\s*(\d{1,9})\s*)?\))?")


class SqlType(NamedTuple):
    """`size` is a length, a precision, or the fractional digits of a time."""

    name: str
    size: int | None = None
    scale: int | None = None

    def __str__(self) -> str:
        if self.size is None:
            return self.name
        size = "max" if self.size == MAX else self.size
        return f"{self.name}({size})" if self.scale is None else f"{self.name}({size},{self.scale})"

    @property
    def is_text(self) -> bool:
        return self.name in _TEXT

    @property
    def is_national(self) -> bool:
        return self.name in ("nchar", "nvarchar")

    @property
    def is_binary(self) -> bool:
        return self.name in _BINARY

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGER_DIGITS

    @property
    def limit(self) -> int | None:
        """The longest value that fits, for text and binary types that have one."""
        return self.size if (self.is_text or self.is_binary) and self.size != MAX else None

    @property
    def digits(self) -> tuple[int, int]:
        """The precision and scale of an exact number."""
        return _FIXED_DIGITS.get(self.name) or (self.size or 18, self.scale or 0)

    @property
    def fraction_digits(self) -> int:
        return 3 if self.name == "datetime" else self.size or 0


class Column(NamedTuple):
    name: str
    type: SqlType
    nullable: bool = True


class TableName(NamedTuple):
    """A table or view in a physical Warehouse."""

    database: str
    schema: str
    name: str

    def __str__(self) -> str:
        return f"Warehouse/{self.database}/{self.schema}.{self.name}"


class Relation(NamedTuple):
    """A table or view as it is, or will be, in the database: its exact spelling and its columns."""

    name: TableName
    columns: tuple[Column, ...]
    is_view: bool = False
    read_as: tuple[Column, ...] = ()  # its columns as a query reads them, if someone else's types differ so

    @property
    def as_input(self) -> "Relation":
        return Relation(self.name, self.read_as or self.columns, self.is_view)


BIT, INT, BIGINT = SqlType("bit"), SqlType("int"), SqlType("bigint")
DATETIME = SqlType("datetime2", 6)
TEXT = SqlType("varchar", MAX)


def parse_type(text: str) -> SqlType:
    """Read a type as a column definition spells it. One that is not known stays as written."""
    match = _SPELLING.fullmatch(text.strip().lower())
    if not match:
        return SqlType(text.strip())
    name = _SYNONYMS.get(match[1], match[1])
    size = None if match[2] is None else MAX if match[2] == "max" else int(match[2])
    if name == "decimal":
        return SqlType(name, size or 18, int(match[3] or 0))
    if name == "float":
        return SqlType("real" if size and size <= 24 else "float")
    if size is None and (name in _TEXT or name in _BINARY):
        size = 1
    if size is None and name in _FRACTIONAL:
        size = 7
    return SqlType(name, size, None if match[3] is None else int(match[3]))


def storable(found: SqlType) -> SqlType:
    """The column type for a query's type: one that a Fabric Warehouse can store."""
    if found.is_text or found.is_binary:
        return SqlType("varchar" if found.is_text else "varbinary", found.size or 1)
    if found.name in _FRACTIONAL:
        digits = 6 if found.size is None else min(found.size, 6)
        return SqlType("time" if found.name == "time" else "datetime2", digits)
    if found.name in _STORED_AS_IS:
        return found
    return {
        "tinyint": SqlType("smallint"),
        "money": SqlType("decimal", 19, 4),
        "smallmoney": SqlType("decimal", 10, 4),
        "image": SqlType("varbinary", MAX),
        "timestamp": SqlType("varbinary", 8),
        "datetime": DATETIME,
        "smalldatetime": SqlType("datetime2", 0),
    }.get(found.name, TEXT)


def inferred(found: SqlType, *, has_code_pages: bool = False) -> SqlType:
    """A column type that holds whatever a query's type does. A `varchar` counts the bytes of UTF-8."""
    if has_code_pages and (found.is_national or found.name in ("ntext", "xml")):
        return text_type("nvarchar", found.limit)
    return text_type("varchar", found.limit and 3 * found.limit) if found.is_national else storable(found)


def text_type(name: str, length: int | None) -> SqlType:
    return SqlType(name, length if length and length <= (4000 if name == "nvarchar" else 8000) else MAX)


def national(type: SqlType) -> SqlType:
    """For text that may be in a code page, where one byte can be any character."""
    return text_type("nvarchar", type.limit) if type.is_text or type.name == "text" else type


def widens(old: SqlType, new: SqlType) -> bool:
    """Whether every value of `old` survives unchanged in `new`."""
    if old.is_integer and new.is_integer:
        return INTEGER_DIGITS[new.name] >= INTEGER_DIGITS[old.name]
    if new.name == "decimal" and (old.is_integer or old.name == "decimal"):
        whole = INTEGER_DIGITS.get(old.name) or (old.size or 0) - (old.scale or 0)
        return (new.scale or 0) >= (old.scale or 0) and (new.size or 0) - (new.scale or 0) >= whole
    if old.name == new.name or (old.name, new.name) in {("char", "varchar"), ("varchar", "nvarchar")}:
        return new.size == MAX or (old.size != MAX and (new.size or 0) >= (old.size or 0))
    return (old.name, new.name) in {("real", "float"), ("date", "datetime2")}


def names(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def column_named(columns: Sequence[Column], name: str) -> Column | None:
    """The column of just that name, or else of that name in another case."""
    alike = [each for each in columns if each.name.casefold() == name.casefold()]
    return next((each for each in alike if each.name == name), alike[-1] if alike else None)


def common_type(one: SqlType, other: SqlType) -> SqlType | None:
    """A type that holds every value of both."""
    if one == other or widens(other, one):
        return one
    if widens(one, other):
        return other
    both, kinds = (one, other), {one.name, other.name}
    if all(each.is_text for each in both) or all(each.is_binary for each in both):
        name = "varbinary" if one.is_binary else "nvarchar" if kinds & {"nchar", "nvarchar"} else "varchar"
        return SqlType(name, MAX if MAX in (one.size, other.size) else max(one.size or 1, other.size or 1))
    if kinds <= {*INTEGER_DIGITS, "decimal"}:
        scale = max(each.scale or 0 for each in both)
        whole = max(INTEGER_DIGITS.get(each.name) or (each.size or 0) - (each.scale or 0) for each in both)
        return SqlType("decimal", whole + scale, scale) if whole + scale <= 38 else None
    if kinds <= {*INTEGER_DIGITS, "decimal", "real", "float"}:
        return SqlType("float")
    if kinds <= {*INTEGER_DIGITS, "bit"}:
        return next((each for each in both if each.is_integer), BIGINT)
    return DATETIME if kinds <= {"date", "smalldatetime", "datetime", "datetime2"} else None
