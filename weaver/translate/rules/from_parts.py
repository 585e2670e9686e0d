"""DATEFROMPARTS and its kin."""

from weaver.sql.types import INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments
from weaver.translate.rules.conversions import convert
from weaver.translate.rules.date_text import seventh_digit
from weaver.translate.rules.registry import Topic, literal_int
from weaver.translate.rules.zones import to_offset
from weaver.translate.values import DATE, OLD_DATETIME, Value, checked

rule = Topic("Dates and times")


def _from_parts(
    e: Functions, type: SqlType, *parts: object, places: int = 0, offset: str = "'+00:00'"
) -> Value:
    """From the year, month, day, hour, minute, second and fraction, as far as they are given."""
    message = f"Cannot construct a {type.name}: an argument is out of range."
    first_year = 1753 if type == OLD_DATETIME else 1
    ranges = [(first_year, 9999), (1, 12), (1, 31), (0, 23), (0, 59), (0, 59), (0, 10**places - 1)]

    def built(*given: str) -> str:
        pairs = zip(given, ranges, strict=False)
        wrong = " or ".join(f"{x} not between {low} and {high}" for x, (low, high) in pairs)
        sql = f"make_date({', '.join(given[:3])})"
        if len(given) > 3:
            hour, minute, second, fraction = (*given[3:], "0", "0")[:4]
            if places == 7:
                lost = f"{fraction} % 10 <> 0"
                fraction = e.unless(lost, str(seventh_digit()), e.quotient(fraction, 10), INT)
            micros = e.span(f"({fraction} * {10 ** max(0, 6 - places)})", "microsecond")
            sql = f"({sql} + {e.span(f'({hour} * 3600 + {minute} * 60 + {second})', 'second')} + {micros})"
            sql = moments.from_timestamp(e, sql, type, places, offset)
        return e.unless(wrong, message, sql, type)

    return Value(e.let(built, *parts), type)


@rule("datefromparts", "int " * 3)
def _datefromparts(e: Functions, *parts: Value) -> Value:
    return _from_parts(e, DATE, *parts)


@rule("smalldatetimefromparts", "int " * 5)
def _smalldatetimefromparts(e: Functions, *parts: Value) -> Value:
    return convert(e, _from_parts(e, OLD_DATETIME, *parts), SqlType("smalldatetime"))


@rule("datetimefromparts", "int " * 7)
def _datetimefromparts(e: Functions, *parts: Value) -> Value:
    return _from_parts(e, OLD_DATETIME, *parts, places=3)


@rule("datetime2fromparts", "int " * 8)
def _datetime2fromparts(e: Functions, *parts: Value) -> Value:
    places = literal_int(parts[-1], "A precision")
    return _from_parts(e, checked(SqlType("datetime2", places)), *parts[:-1], places=places)


@rule("timefromparts", "int " * 5)
def _timefromparts(e: Functions, *parts: Value) -> Value:
    places = literal_int(parts[-1], "A precision")
    return _from_parts(e, checked(SqlType("time", places)), 1900, 1, 1, *parts[:-1], places=places)


@rule("datetimeoffsetfromparts", "int " * 10)
def _datetimeoffsetfromparts(e: Functions, *parts: Value) -> Value:
    at = _datetime2fromparts(e, *parts[:7], parts[9])
    return to_offset(e, at, Value(f"({parts[7]} * 60 + {parts[8]})", INT))
