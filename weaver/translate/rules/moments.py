"""Dates and times: their parts, their precision, and how they are written as text."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import DATETIME, INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.values import SEVENTH_DIGIT, Moment, Value

EPOCH = "timestamp '1900-01-01'"
OUT_OF_RANGE = "Msg 242: The date is outside the range of {}."
# The last moment of a datetime2(7) stands for "for ever", so it is held as the last that the engines have.
END_OF_TIME = "timestamp '9999-12-31 23:59:59.999999'"
# The two types that are older than datetime2, with their ranges. Many rules treat them differently.
OLD_TYPES = {
    "datetime": (datetime(1753, 1, 1), datetime.max),
    "smalldatetime": (datetime(1900, 1, 1), datetime(2079, 6, 6, 23, 59)),
}
_OFFSET = r"[+-]\d\d:\d\d$"

# CONVERT's styles: the date, the time, and what joins them. %Y is %y in the style that is 100 less.
# %F is the fraction after a point. So is %K, except that a datetime puts a colon before it.
STYLES = {
    100: ("%b %e %Y", "%l:%M%p", " "),
    101: ("%m/%d/%Y", "", ""),
    102: ("%Y.%m.%d", "", ""),
    103: ("%d/%m/%Y", "", ""),
    104: ("%d.%m.%Y", "", ""),
    105: ("%d-%m-%Y", "", ""),
    106: ("%d %b %Y", "", ""),
    107: ("%b %d, %Y", "", ""),
    108: ("", "%H:%M:%S", ""),
    109: ("%b %e %Y", "%l:%M:%S%K%p", " "),
    110: ("%m-%d-%Y", "", ""),
    111: ("%Y/%m/%d", "", ""),
    112: ("%Y%m%d", "", ""),
    113: ("%d %b %Y", "%H:%M:%S%K", " "),
    114: ("", "%H:%M:%S%K", ""),
    120: ("%Y-%m-%d", "%H:%M:%S", " "),
    121: ("%Y-%m-%d", "%H:%M:%S%F", " "),
    126: ("%Y-%m-%d", "%H:%M:%S%F", "T"),
    127: ("%Y-%m-%d", "%H:%M:%S%F", "T"),
    22: ("%m/%d/%y", "%l:%M:%S %p", " "),
    23: ("%Y-%m-%d", "", ""),
}
STYLES |= {style: STYLES[style + 100] for style in (0, 8, 9, 13, 14, 20, 21)}
STYLES |= {24: STYLES[108], 25: STYLES[121]}
for _style in (1, 2, 3, 4, 5, 6, 7, 10, 11, 12):
    STYLES[_style] = (STYLES[_style + 100][0].replace("%Y", "%y"), "", "")


def part(name: str, timestamp: object) -> str:
    return f"cast(extract({name} from {timestamp}) as int)"


def microsecond(timestamp: object) -> str:
    return f"({part('microseconds', timestamp)} % 1000000)"


def coarse(value: Value) -> Value:
    """The value without its seventh fractional digit, for a rule whose answer that digit cannot change."""
    return replace(value, sql=value.sql.removesuffix(SEVENTH_DIGIT))


def seventh(value: Value) -> int:
    """The seventh fractional digit. Only a constant can have one."""
    return value.constant.seventh if isinstance(value.constant, Moment) else 0


def is_end_of_time(value: Value) -> bool:
    return isinstance(value.constant, Moment) and value.constant[:2] == (datetime.max, 9)


def local(e: Functions, value: Value) -> str:
    """Any date or time as a timestamp in its own time zone."""
    if value.type.name == "datetimeoffset":
        return e.cast(e.replace(value, _OFFSET, ""), DATETIME)
    if value.type.name == "time":
        return f"(date '1900-01-01' + {value})"
    return e.cast(value, DATETIME) if value.type.name == "date" else value.sql


def instant(e: Functions, value: Value) -> str:
    """Any date or time as a timestamp in UTC."""
    if value.type.name == "datetimeoffset":
        return f"(cast({value} as timestamptz) at time zone 'UTC')"
    return local(e, value)


def offset_text(value: Value) -> str:
    return f"right({value}, 6)" if value.type.name == "datetimeoffset" else "'+00:00'"


def offset_minutes(e: Functions, text: object) -> str:
    def minutes(x: str) -> str:
        return f"(cast(left({x}, 3) as int) * 60 + cast(left({x}, 1) || right({x}, 2) as int))"

    return e.let(minutes, text)


def with_offset(e: Functions, timestamp: object, offset: str) -> str:
    return f"(replace({e.strftime(timestamp, '%Y-%m-%dT%H:%M:%S.%f')}, '.000000', '') || {offset})"


def from_stored(e: Functions, sql: str, type: SqlType) -> str:
    """A column of a table or view, in the form that values have within a query."""
    if type.name != "datetimeoffset":
        return sql
    return e.replace(f"replace(cast({sql} as varchar), ' ', 'T')", r"([+-]\d\d)$", r"\1:00")


def from_timestamp(e: Functions, sql: str, target: SqlType, known: int = 6, offset: str = "'+00:00'") -> str:
    """A timestamp that has `known` fractional digits, rounded and converted to `target`."""
    if target.name == "date":
        return e.cast(sql, target)
    if target.name == "smalldatetime":
        return f"date_trunc('minute', {sql} + interval '30.001 seconds')"
    if target.name == "datetime":
        ticks = "round(floor({} * 0.0003 + 0.5) * 3.33333) * 1000"  # datetime counts 300ths of a second
        return with_fraction(e, sql, ticks) if known else sql
    kept = target.fraction_digits
    if kept < min(known, 6):
        unit = 10 ** (6 - kept)
        sql = with_fraction(e, sql, e.quotient(f"({{}} + {unit // 2})", unit) + f" * {unit}")
        # The last moment rounds down, to stay in range.
        last = f"timestamp '{datetime.max.replace(microsecond=10**6 - unit)}'"
        sql = e.let(lambda t: f"case when {t} > {last} then {last} else {t} end", sql)
    if target.name == "datetimeoffset":
        return with_offset(e, sql, offset)
    return e.cast(sql, target) if target.name == "time" else sql


def with_fraction(e: Functions, timestamp: str, micros: str) -> str:
    """The same second, with new microseconds. `micros` is their SQL, with {} for the old ones."""

    def rebuilt(t: str) -> str:
        fraction = e.span(e.cast(micros.format(microsecond(t)), INT), "microsecond")
        return f"(date_trunc('second', {t}) + {fraction})"

    return e.let(rebuilt, timestamp)


def out_of_range(timestamp: str, target: SqlType) -> str:
    low, high = OLD_TYPES.get(target.name, (datetime.min, datetime.max))
    return f"{timestamp} not between timestamp '{low}' and timestamp '{high}'"


def constant(e: Functions, moment: Moment, target: SqlType) -> Value | None:
    """A constant as `target` holds it, or None if it is out of range."""
    ticks = moment.local.microsecond * 10 + moment.seventh  # of 100 nanoseconds
    if target.name == "datetime":
        ticks = round((ticks * 3 + 50_000) // 100_000 * 10 / 3) * 10_000
    elif target.name == "smalldatetime":
        seconds = moment.local.second
        ticks = ((60 if seconds * 10**7 + ticks >= 299_990_000 else 0) - seconds) * 10**7
    elif target.name != "date":
        unit = 10 ** (7 - target.fraction_digits)
        ticks = (ticks + unit // 2) // unit * unit
    whole = moment.local.replace(microsecond=0)
    if ticks >= 10**7 and whole == datetime.max.replace(microsecond=0) and target.name not in OLD_TYPES:
        ticks = 10**7 - 10 ** (7 - target.fraction_digits)  # the last moment rounds down, to stay in range
    try:
        at = whole + timedelta(microseconds=ticks // 10)
    except OverflowError:
        return None
    low, high = OLD_TYPES.get(target.name, (datetime.min, datetime.max))
    if not low <= at <= high:
        return None
    held = Moment(at, ticks % 10)
    if target.name == "date":
        held = Moment(datetime(at.year, at.month, at.day))
        sql = f"date '{at.date()}'"
    elif target.name == "time":
        held = held._replace(local=at.replace(1900, 1, 1))
        sql = f"time '{at.time()}'"
    elif target.name == "datetimeoffset":
        held = held._replace(offset=moment.offset)
        hours, minutes = divmod(abs(moment.offset), 60)
        sql = e.cast(f"'{at.isoformat()}{'-' if moment.offset < 0 else '+'}{hours:02}:{minutes:02}'", target)
    else:
        sql = f"timestamp '{at}'"
    value = Value(sql, target, held)
    return replace(value, sql=sql + SEVENTH_DIGIT) if held.seventh and not is_end_of_time(value) else value


def as_text(e: Functions, value: Value, style: int | None) -> str:
    kind, old = value.type.name, value.type.name in OLD_TYPES
    style = (0 if old else 121) if style is None else style
    if style not in STYLES:
        raise refusal(f"CONVERT of a date with style {style}")
    date, time, between = STYLES[style]
    date = "" if kind == "time" else date
    time = "" if kind == "date" else time
    if not date and not time:
        raise fault(f"Style {style} does not apply to a {kind}.")
    pattern = date + between + time if date and time else date or time.replace("%l", "%-I")
    pattern = pattern.replace("%K", ":%3" if old else "%F")
    places = 3 if old else value.type.fraction_digits
    pattern = pattern.replace("%F", f".%{places}" if places else "")

    def written(sql: str) -> str:
        held = replace(value, sql=sql)
        in_utc = style == 127 and kind == "datetimeoffset"
        text = write(e, (instant if in_utc else local)(e, held), pattern, seventh(value))
        if style in (126, 127):
            text = e.replace(text, r"\.0+$", "")
        if kind == "datetimeoffset" and time:
            zone = "'Z'" if in_utc else offset_text(held) if style == 126 else f"' ' || {offset_text(held)}"
            return f"({text} || {zone})"
        return text

    return e.let(written, coarse(value)) if kind == "datetimeoffset" else written(coarse(value).sql)


def write(e: Functions, timestamp: str, pattern: str, last_digit: int = 0) -> str:
    """A timestamp as text, by strftime's codes. %e and %l pad with a space; %1 to %7 give a fraction."""

    def piece(t: str, code: str) -> str:
        if code in ("%e", "%l"):
            return f"lpad({e.strftime(t, '%-d' if code == '%e' else '%-I')}, 2, ' ')"
        if code == "%7" and not last_digit:
            return f"({e.strftime(t, '%f')} || case when {t} = {END_OF_TIME} then '9' else '0' end)"
        if re.fullmatch(r"%[1-7]", code):
            return f"left({e.strftime(t, f'%f{last_digit}')}, {code[1]})"
        return e.strftime(t, code)

    codes = re.findall(r"%[el1-7]|(?:%[^el1-7]|[^%])+", pattern) or [""]
    if len(codes) == 1:
        return piece(timestamp, codes[0])
    return e.let(lambda t: "(" + " || ".join(piece(t, code) for code in codes) + ")", timestamp)
