"""The date and time functions. The server's zone is UTC, as on Fabric."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, DATETIME, INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments, text
from weaver.translate.rules.conversions import as_moment, as_text, convert
from weaver.translate.rules.date_text import seventh_digit
from weaver.translate.rules.moments import EPOCH, coarse, local, microsecond, part
from weaver.translate.rules.registry import Topic, literal_int, literal_text
from weaver.translate.rules.zones import to_offset
from weaver.translate.values import DATE, DATETIME2, DATETIMEOFFSET, OLD_DATETIME, Value, checked

rule = Topic("Dates and times")

_SPELLINGS = (  # each date part's name, then its abbreviations
    "year yy yyyy,quarter qq q,month mm m,dayofyear dy y,day dd d,week wk ww,weekday dw w,hour hh,"
    "minute mi n,second ss s,millisecond ms,microsecond mcs,nanosecond ns,tzoffset tz,iso_week isowk isoww"
)
_PARTS = {word: group.split()[0] for group in _SPELLINGS.split(",") for word in group.split()}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAYS = {"week": 7, "day": 1, "dayofyear": 1, "weekday": 1}
_MICROS = {"hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6, "millisecond": 1000, "microsecond": 1}


def _part(keyword: Value, value: Value | None = None) -> str:
    """The full name of a date part, if the value's type has that part."""
    name = _PARTS.get(word := literal_text(keyword, "A date part"))
    if name is None:
        raise fault(f'"{word}" is not a date part, such as year, month, day or hour.')
    of_time = name in _MICROS or name in ("nanosecond", "tzoffset")
    if value and value.type.name == ("date" if of_time else "time"):
        raise fault(f"A {value.type.name} has no part {name}.")
    return name


def _with_local(e: Functions, value: Value, change: Callable[[str], str], known: int = 0) -> Value:
    """Apply `change` to the value's local time, and keep its type and offset.

    `known` is how many fractional digits the change may add, which may then need rounding.
    """

    def changed(sql: str) -> str:
        held = replace(value, sql=sql)
        at = change(local(e, held))
        if value.type.name != "time":
            message = moments.OUT_OF_RANGE.format(value.type.name)
            at = e.guarded(at, lambda t: moments.out_of_range(t, value.type), message, DATETIME)
        return moments.from_timestamp(e, at, value.type, known, moments.offset_text(held))

    sql = e.let(changed, value) if value.type.name == "datetimeoffset" else changed(value.sql)
    return Value(sql, value.type)


@rule("getdate getutcdate current_timestamp current_date", named=True)
@rule("sysdatetime sysutcdatetime sysdatetimeoffset", named=True)
def _now(name: str, e: Functions) -> Value:
    usual = DATETIME2 if name.startswith("sys") else OLD_DATETIME
    type = {"current_date": DATE, "sysdatetimeoffset": DATETIMEOFFSET}.get(name, usual)
    return Value(moments.from_timestamp(e, e.now, type), type)


@rule("dateadd", "part bigint any")
def _dateadd(e: Functions, keyword: Value, count: Value, value: Value) -> Value:
    value = as_moment(e, value, OLD_DATETIME)
    name = _part(keyword, value)
    if name in _MONTHS or name in _DAYS:
        unit, size = ("month", _MONTHS[name]) if name in _MONTHS else ("day", _DAYS[name])
        span = e.span(e.cast((count.constant or count) if size == 1 else f"{count} * {size}", INT), unit)
    elif name in _MICROS and not (name == "microsecond" and value.type.name in moments.OLD_TYPES):
        span = e.span(count, name)
    else:
        raise refusal(f"DATEADD of {name} to a {value.type.name}")
    known = {"millisecond": 3, "microsecond": 6}.get(name, 0)
    return _with_local(e, value, lambda t: f"({t} + {span})", known)


def _boundaries(e: Functions, name: str, timestamp: str) -> str:
    """How many whole units lie between a fixed early time and `timestamp`."""
    if name in _MONTHS:
        months = e.let(lambda t: f"({part('year', t)} * 12 + {part('month', t)} - 1)", timestamp)
        return months if name == "month" else e.quotient(months, _MONTHS[name])
    if name in _DAYS:
        days = f"(cast({timestamp} as date) - date '0001-01-01')"
        return e.quotient(f"({days} + 1)", 7) if name == "week" else days
    if name not in _MICROS:
        raise fault(f"The date part {name} does not apply here.")
    micros = f"({e.epoch_micros(timestamp)} + 62135596800000000)"  # since the year 1, so never negative
    return micros if name == "microsecond" else e.quotient(micros, _MICROS[name])


@rule("datediff datediff_big", "part any any", named=True)
def _datediff(function: str, e: Functions, keyword: Value, *values: Value) -> Value:
    name, type = _part(keyword), INT if function == "datediff" else BIGINT
    start, end = (as_moment(e, value, DATETIMEOFFSET) for value in values)
    if name == "nanosecond":
        micros = _datediff("datediff_big", e, replace(keyword, constant="microsecond"), start, end)
        nanos = (moments.seventh(end) - moments.seventh(start)) * 100
        return e.cast_value(f"{micros} * 1000 + {nanos}", type)
    if name == "microsecond":
        start, end = (convert(e, v, DATETIME) if v.type == OLD_DATETIME else v for v in (start, end))
    first, last = (_boundaries(e, name, moments.instant(e, coarse(value))) for value in (start, end))
    return e.cast_value(f"{last} - {first}", type)


@rule("datepart", "part any")
def _datepart(e: Functions, keyword: Value, value: Value) -> Value:
    value = as_moment(e, value, DATETIMEOFFSET if _part(keyword) == "tzoffset" else DATETIME2)
    name, at = _part(keyword, value), local(e, coarse(value))
    if name == "tzoffset":
        return Value(moments.offset_minutes(e, moments.offset_text(coarse(value))), INT)

    def week(t: str) -> str:
        first_day = _into_week(e, f"date_trunc('year', {t})")
        return e.quotient(f"({part('doy', t)} + {first_day} + 6)", 7)

    sql = {
        "week": e.let(week, at),
        "iso_week": part("week", at),
        "dayofyear": part("doy", at),
        "weekday": f"({_into_week(e, at)} + 1)",
        "second": e.quotient(part("microseconds", at), 1_000_000),
        "millisecond": e.quotient(microsecond(at), 1000),
        "microsecond": microsecond(at),
        "nanosecond": f"({microsecond(at)} * 1000 + {moments.seventh(value) * 100})",
    }
    return Value(sql.get(name) or part(name, at), INT)


@rule("year month day", "any", named=True)
def _named_part(name: str, e: Functions, value: Value) -> Value:
    return _datepart(e, text.literal(e, name), value)


def _into_week(e: Functions, timestamp: str) -> str:
    """How many days it is since the week began."""
    return f"(({part('dow', timestamp)} + {7 - int(e.settings['datefirst'])}) % 7)"


@rule("datename", "part any")
def _datename(e: Functions, keyword: Value, value: Value) -> Value:
    name, type = _part(keyword), SqlType("nvarchar", 30)
    if name not in ("month", "weekday", "tzoffset"):
        return convert(e, _datepart(e, keyword, value), type)
    value = coarse(as_moment(e, value, DATETIMEOFFSET))
    _part(keyword, value)  # fails if the type has no such part
    named = e.strftime(local(e, value), "%B" if name == "month" else "%A")
    return Value(moments.offset_text(value) if name == "tzoffset" else named, type, longest=9, ascii=True)


@rule("datetrunc", "part moment")
def _datetrunc(e: Functions, keyword: Value, value: Value) -> Value:
    name = _part(keyword, value)
    needs = {"millisecond": 3, "microsecond": 6}.get(name, 0)
    if name in ("weekday", "nanosecond", "tzoffset") or value.type.fraction_digits < needs:
        raise fault(f"DATETRUNC cannot cut a {value.type} to the {name}.")
    unit = {"dayofyear": "day", "iso_week": "week"}.get(name, name)
    early = f"interval '{(8 - int(e.settings['datefirst'])) % 7} day'"  # the engines' weeks start on Monday
    if name == "week":
        return _with_local(e, coarse(value), lambda t: f"(date_trunc('week', {t} + {early}) - {early})")
    return _with_local(e, coarse(value), lambda t: f"date_trunc('{unit}', {t})")


@rule("date_bucket", "part int moment moment?")
def _date_bucket(
    e: Functions, keyword: Value, width: Value, value: Value, origin: Value | None = None
) -> Value:
    name = _part(keyword, value)
    units = (*_MONTHS, "week", "day", "hour", "minute", "second", "millisecond")
    if value.type.name == "datetimeoffset" or name not in units:
        raise refusal(f"DATE_BUCKET of a {value.type.name} by {name}")

    def bucket(t: str, start: str, n: str) -> str:
        n = e.fail_if(
            f"{n} <= 0", "Msg 9834: The width of a DATE_BUCKET must be positive.", e.cast(n, BIGINT), BIGINT
        )
        if name in _MONTHS:
            unit, size = "month", f"({n} * {_MONTHS[name]})"
            months = f"({_boundaries(e, unit, t)} - {_boundaries(e, unit, start)})"
            passed = f"({months} - cast({start} + {e.span(months, unit)} > {t} as int))"
        else:
            unit, size = "microsecond", f"({n} * {_MICROS.get(name) or _DAYS[name] * 24 * _MICROS['hour']})"
            passed = f"({e.epoch_micros(t)} - {e.epoch_micros(start)})"
        whole = e.let(lambda p, s: f"({p} - ({p} % {s} + {s}) % {s})", passed, size)
        return f"({start} + {e.span(e.cast(whole, INT if name in _MONTHS else BIGINT), unit)})"

    start = local(e, origin) if origin else EPOCH
    return _with_local(e, value, lambda t: e.let(bucket, t, start, width))


@rule("eomonth", "moment int?")
def _eomonth(e: Functions, value: Value, months: Value | None = None) -> Value:
    ahead = e.span(f"({months or 0} + 1)", "month")
    day = convert(e, coarse(value), DATE)
    return _with_local(e, day, lambda t: f"(date_trunc('month', {t}) + {ahead} - interval '1 day')")


@rule("isdate", "any")
def _isdate(e: Functions, value: Value) -> Value:
    if value.family == "moment" and value.type.name not in moments.OLD_TYPES:
        raise fault(f"ISDATE does not take a {value.type.name}.")
    value = as_text(e, value)
    valid = f"{convert(e, value, OLD_DATETIME, safe=True)} is not null and trim({value}, ' ') <> ''"
    return Value(f"case when {valid} then 1 else 0 end", INT)


def _from_parts(e: Functions, type: SqlType, parts: Sequence[object], places: int) -> Value:
    """From the year, month, day, hour, minute, second and fraction, as far as they are given."""
    message = f"Msg 289: Cannot construct a {type.name}: an argument is out of range."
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
                fraction = e.fail_if(lost, str(seventh_digit()), e.quotient(fraction, 10), INT)
            micros = e.span(f"({fraction} * {10 ** max(0, 6 - places)})", "microsecond")
            sql = f"({sql} + {e.span(f'({hour} * 3600 + {minute} * 60 + {second})', 'second')} + {micros})"
            sql = moments.from_timestamp(e, sql, type, places)
        return e.fail_if(wrong, message, sql, type)

    return Value(e.let(built, *parts), type)


@rule("datefromparts", "int " * 3, named=True)
@rule("timefromparts", "int " * 5, named=True)
@rule("datetimefromparts", "int " * 7, named=True)
@rule("datetime2fromparts", "int " * 8, named=True)
def _type_from_parts(function: str, e: Functions, *parts: Value) -> Value:
    type = SqlType(function.removesuffix("fromparts"))
    if type.name in ("time", "datetime2"):  # the last argument is the precision
        type, parts = checked(SqlType(type.name, literal_int(parts[-1], "A precision"))), parts[:-1]
    day = (1900, 1, 1) if type.name == "time" else ()
    return _from_parts(e, type, [*day, *parts], type.fraction_digits)


@rule("smalldatetimefromparts", "int " * 5)
def _smalldatetimefromparts(e: Functions, *parts: Value) -> Value:
    return convert(e, _from_parts(e, OLD_DATETIME, parts, places=0), SqlType("smalldatetime"))


@rule("datetimeoffsetfromparts", "int " * 10)
def _datetimeoffsetfromparts(e: Functions, *parts: Value) -> Value:
    *local_parts, hours, minutes, precision = parts
    at = _type_from_parts("datetime2fromparts", e, *local_parts, precision)
    return to_offset(e, at, Value(f"({hours} * 60 + {minutes})", INT))
