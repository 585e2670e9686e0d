"""A translated expression, and T-SQL's rules for types."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import INT, MAX, SqlType

NULL = SqlType("null")  # of the literal NULL, which takes whatever type its place asks for
FLOAT, MONEY, DATE = SqlType("float"), SqlType("money"), SqlType("date")
OLD_DATETIME, DATETIME2 = SqlType("datetime"), SqlType("datetime2", 7)
DATETIMEOFFSET = SqlType("datetimeoffset", 7)
SYSNAME = SqlType("nvarchar", 128)  # the type of an object's name

RANGES = {
    "tinyint": (0, 255),
    "smallint": (-(2**15), 2**15 - 1),
    "int": (-(2**31), 2**31 - 1),
    "bigint": (-(2**63), 2**63 - 1),
}
# Each type's family, in T-SQL's order of type precedence, from the lowest. A moment is any date or time.
FAMILIES = {
    "null": "null",
    **dict.fromkeys(["binary", "varbinary"], "binary"),
    **dict.fromkeys(["char", "varchar", "nchar", "nvarchar"], "text"),
    "uniqueidentifier": "guid",
    "bit": "bit",
    **dict.fromkeys(RANGES, "integer"),
    **dict.fromkeys(["smallmoney", "money", "decimal"], "decimal"),
    **dict.fromkeys(["real", "float"], "float"),
    **dict.fromkeys(["time", "date", "smalldatetime", "datetime", "datetime2", "datetimeoffset"], "moment"),
}
NUMBERS = ("integer", "decimal", "float")

# The engines keep six fractional digits of a second. This mark is appended to the SQL of a constant that has
# a seventh. A rule whose answer the digit cannot change removes the mark, and a statement that still has it
# is refused. An author's SQL never contains this character.
SEVENTH_DIGIT = "\0\0"


class Moment(NamedTuple):
    """A constant date and time."""

    local: datetime
    seventh: int = 0  # the seventh fractional digit, which a Python datetime cannot hold
    offset: int = 0  # in minutes


@dataclass(frozen=True)
class Value:
    """A translated expression. `sql` needs no brackets, and has exactly the engine's type for `type`."""

    sql: str
    type: SqlType
    constant: str | int | Decimal | bytes | Moment | None = None
    longest: int | None = None  # in bytes, for text that is known to be shorter than its type allows
    ascii: bool = False  # known to take one byte for each character
    heeds_case: bool = False  # it has a COLLATE that does, in a project whose text does not
    is_json: bool = False  # text that goes into other JSON as it is, not as a string

    def __str__(self) -> str:
        return self.sql

    @property
    def family(self) -> str:
        return family(self.type)

    @property
    def bound(self) -> int | None:
        """The most bytes that this text can take, if there is a limit."""
        if self.longest is not None or self.type.limit is None:
            return self.longest
        return self.type.limit * (3 if self.type.is_national and not self.ascii else 1)


def family(type: SqlType) -> str:
    if type.name not in FAMILIES:
        raise refusal(f"The type {type}")
    return FAMILIES[type.name]


def checked(type: SqlType) -> SqlType:
    """The type that an author wrote, or an error if its length or precision is not valid."""
    kind, size = family(type), type.size or 0
    if type.name == "decimal":
        valid = 1 <= size <= 38 and (type.scale or 0) <= size
    elif kind in ("text", "binary"):
        valid = (size == MAX and "var" in type.name) or 1 <= size <= capacity(type)
    else:
        valid = type.size is None or (type.name in ("time", "datetime2", "datetimeoffset") and 0 <= size <= 7)
    if not valid or kind == "null":
        raise fault(f"{type} is not a valid type. Check its length or precision.")
    return type


def promoted(type: SqlType) -> SqlType:
    """The type in which SUM and the mathematical functions work on a number."""
    return {"tinyint": INT, "smallint": INT, "smallmoney": MONEY, "real": FLOAT}.get(type.name, type)


def capacity(type: SqlType) -> int:
    return 4000 if type.is_national else 8000


def varying(like: SqlType, size: int | None = None) -> SqlType:
    """The variable-length type of the same kind as `like`. It is `max` only if `like` is."""
    name = "varbinary" if like.is_binary else "nvarchar" if like.is_national else "varchar"
    if like.size == MAX:
        return SqlType(name, MAX)
    return SqlType(name, capacity(like) if size is None else max(1, min(size, capacity(like))))


def operand_digits(value: Value) -> tuple[int, int]:
    """Precision and scale in decimal arithmetic, where an integer literal counts only the digits it has."""
    if value.type == INT and isinstance(value.constant, int) and not value.sql.startswith("cast"):
        return len(str(abs(value.constant))), 0
    return value.type.digits


def _precedence(type: SqlType) -> int:
    family(type)  # refuses a type that is not known
    return list(FAMILIES).index(type.name)


def common_type(values: Sequence[Value]) -> SqlType:
    """The type that T-SQL converts these values to in a comparison, a CASE or a UNION."""
    best = max((value.type for value in values), key=_precedence)
    if best.name == "decimal":
        shapes = [operand_digits(value) for value in values if value.family in ("bit", "integer", "decimal")]
        whole, scale = max(p - s for p, s in shapes), max(s for _, s in shapes)
        return SqlType("decimal", min(38, whole + scale), min(scale, 38 - whole))
    if best.is_text or best.is_binary:
        sizes = [value.type.size or 1 for value in values if value.type != NULL]
        if MAX in sizes or max(sizes) > capacity(best):
            return varying(best._replace(size=MAX))
        return best._replace(size=max(sizes))
    if best.name in ("time", "datetime2", "datetimeoffset"):
        return best._replace(size=max(v.type.fraction_digits for v in values if v.family == "moment"))
    return best
