"""Reading text as a date or time, as T-SQL does in US English.

One list of rewrites turns any accepted spelling into `year|month|day|hour|minute|second|fraction|pm|offset|`.
Python applies it to a literal, so that the engine sees a constant, and the engine applies it to a column.
"""

import re
from collections.abc import Callable
from datetime import datetime

from weaver.sql.tsql.faults import refusal
from weaver.sql.types import SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments
from weaver.translate.values import Moment

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SHORT_MONTHS = "".join(f"{month[:3]} " for month in _MONTHS)
MONTH_NAME = "(" + "|".join(_MONTHS + _SHORT_MONTHS.split()) + ")"
_N, _YEAR, _CENTURY, _SEP, _END = r"(\d\d?)", r"(\d{4}|\d\d)", r"(\d{4})", " *[-/.] *", "(?: +|$)"

_DAY_FIRST = {3, 4, 5, 103, 104, 105}
_YEAR_FIRST = {2, 11, 102, 111, 20, 21, 23, 25, 120, 121, 126, 127}
_SHORT_YEARS = {1, 2, 3, 4, 5, 10, 11}
_REWRITTEN = r"^\d+\|\w+\|\d+\|\d+\|\d*\|\d*\|\d*\|[apm]*\|[-+:0-9z]*\|$"


def _is_day_first(e: Functions, style: int | None) -> bool:
    return style in _DAY_FIRST if style else e.settings["dateformat"] == "dmy"


def _rewrites(e: Functions, style: int | None, target: SqlType) -> list[tuple[str, str]]:
    if style is not None and style not in moments.STYLES:
        raise refusal(f"CONVERT to a date with style {style}")
    old = target.name in moments.OLD_TYPES
    year = r"(\d\d)" if style in _SHORT_YEARS else _CENTURY if style and style > 100 else _YEAR
    if style in _YEAR_FIRST:
        numeric = (f"^{year}{_SEP}{_N}{_SEP}{_N}{_END}", r"\1|\2|\3|")
    else:
        order = r"\3|\2|\1|" if _is_day_first(e, style) else r"\3|\1|\2|"
        numeric = (f"^{_N}{_SEP}{_N}{_SEP}{year}{_END}", order)
    # With a day-first style, a datetime reads 2026-02-03 as the second of March.
    swapped = old and _is_day_first(e, style)
    fraction = r"(?:\.(\d{1,3}))?" if old else r"(?:\.(\d{1,9}))?"
    zone = "(z)?" if old else r"(z|[+-]\d\d:\d\d)?"
    return [
        (r"^(\d{4})-(\d\d)-(\d\d)t(\d\d:\d\d:)", r"\1|\2|\3|\4"),
        (rf"^{_CENTURY}{_SEP}{_N}{_SEP}{_N}(?: +|z?$)", r"\1|\3|\2|" if swapped else r"\1|\2|\3|"),
        (rf"^{_YEAR}(\d\d)(\d\d){_END}", r"\1|\2|\3|"),
        numeric,
        (rf"^{MONTH_NAME} *{_N}(?: *, *| +){_YEAR}{_END}", r"\3|\1|\2|"),
        (rf"^{_N}[-/ ]*{MONTH_NAME}[-/, ]*{_YEAR}{_END}", r"\3|\2|\1|"),
        (rf"^{_CENTURY}[-/ ]*{MONTH_NAME}[-/ ]*{_N}{_END}", r"\1|\2|\3|"),
        (rf"^{MONTH_NAME}[, ]*{_CENTURY}{_END}", r"\2|\1|1|"),
        (rf"^{_CENTURY}$", r"\1|1|1|"),
        (r"^([^|]*)$", r"1900|1|1|\1"),
        (r"\|$", "|0:0"),
        (r"\|(\d\d?) *([ap]m)$", r"|\1:0\2"),
        (r"(:\d+:\d+):(\d{3})", r"\1.\2"),
        (rf"\|{_N}:{_N}(?::{_N}{fraction})? *([ap]m)? *{zone}$", r"|\1|\2|\3|\4|\5|\6|"),
    ]


def read_constant(e: Functions, text: str, style: int | None, target: SqlType) -> Moment | None:
    text = text.strip(" ").lower()
    for pattern, by in _rewrites(e, style, target):
        text = re.sub(pattern, by, text, count=1, flags=re.ASCII)
    if not re.match(_REWRITTEN, text, re.ASCII):
        return None
    year, month, day, hour, minute, second, fraction, half, zone, _ = text.split("|")
    if half == "am" and int(hour) > 12:
        return None
    ticks = min((int(fraction.ljust(9, "0")) + 50) // 100, 9_999_999)
    offset = int(zone[:3]) * 60 + int(zone[0] + zone[4:]) if ":" in zone else 0
    hours = int(hour)
    if half and hours <= 12:
        hours = hours % 12 + (12 if half == "pm" else 0)
    try:
        at = datetime(
            int(year) if len(year) == 4 else (int(year) + 50) % 100 + 1950,  # two digits: 1950 to 2049
            int(month) if month.isdigit() else _SHORT_MONTHS.index(month[:3]) // 4 + 1,
            int(day),
            hours,
            int(minute),
            int(second or 0),
            ticks // 10,
        )
    except ValueError:
        return None
    return Moment(at, ticks % 10, offset) if abs(offset) <= 14 * 60 else None


def read(
    e: Functions, text: str, style: int | None, target: SqlType, fail_if: Callable[[str, str], str]
) -> str:
    """`fail_if(wrong, sql)` is `sql`, or an error where `wrong` is true. For TRY_CONVERT it is null there."""
    old, rewritten = target.name in moments.OLD_TYPES, f"lower(trim({text}, ' '))"
    for pattern, by in _rewrites(e, style, target):
        rewritten = e.replace(rewritten, pattern, by)

    # Most columns hold ISO text, which needs none of the rewrites.
    iso = rf"^\d{{4}}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d{{1,{3 if old else 7}}})?)?$"
    filled = f"{text} || substr('0000-00-00 00:00:00.', length({text}) + 1)"
    if not (old and _is_day_first(e, style)):
        quick = f"translate({filled}, '- T:.', '|||||') || '|||'"
        rewritten = f"case when {e.matches(text, iso)} then {quick} else {rewritten} end"

    def from_fields(fields: str) -> str:
        parts = [f"split_part({fields}, '|', {position})" for position in range(1, 10)]
        year, month, day, hour, minute, second, fraction, half, zone = parts
        y, d, h, mi, s = (f"cast('0' || {field} as int)" for field in (year, day, hour, minute, second))
        y = f"case when length({year}) = 4 then {y} else ({y} + 50) % 100 + 1950 end"
        by_name = e.quotient(f"(strpos('{_SHORT_MONTHS}', left({month}, 3)) + 3)", 4)
        m = f"case when {e.matches(month, '^[0-9]')} then cast({month} as int) else {by_name} end"
        m = f"cast({m} as int)"
        wrong = (
            f"{year} = '0000' or {m} not between 1 and 12 or {mi} > 59 or {s} > 59"
            f" or {h} > case {half} when 'am' then 12 else 23 end"
        )
        h = f"case {half} when 'am' then {h} % 12 when 'pm' then {h} % 12 + 12 else {h} end"
        clock = e.span(f"({h} * 3600 + {mi} * 60 + {s})", "second")
        places = target.fraction_digits
        micros = f"cast(rpad({fraction}, 7, '0') as int)"
        micros = e.quotient(f"({micros} + {5 if places >= 6 else 0})", 10)

        def from_date(date: str) -> str:
            at = f"({date} + {clock} + {e.span(micros, 'microsecond')})"
            is_end = f"starts_with({fields}, '9999|12|31|23|59|59|9999999')"
            at = at if old else f"case when {is_end} then {moments.END_OF_TIME} else {at} end"
            offset = f"case when length({zone}) = 6 then {zone} else '+00:00' end"
            sql = moments.from_timestamp(e, at, target, offset=offset)
            if places == 7:
                lost = f"substr({fraction}, 7, 1) not in ('', '0') and not {is_end}"
                sql = e.fail_if(lost, str(seventh_digit()), sql, target)
            return fail_if(f"{moments.part('day', date)} <> {d} or {moments.out_of_range(date, target)}", sql)

        dated = fail_if(wrong, e.let(from_date, f"(make_date({y}, {m}, 1) + ({d} - 1))"))
        return fail_if(f"not {e.matches(fields, _REWRITTEN)}", dated)

    return e.let(from_fields, rewritten)


def seventh_digit() -> Exception:
    return refusal("A seventh fractional digit of a second", "Use a precision of 6, as in datetime2(6).")
