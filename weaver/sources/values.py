"""From the text of a source's values to those of the columns that take them, in DuckDB's SQL.

A value that its column cannot hold becomes a null, and gives its row a reason to be rejected.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from weaver.engines.batches import batch_rows
from weaver.engines.dialect import Dialect
from weaver.engines.registry import ENGINES
from weaver.program.target import REASON
from weaver.sql.types import END_OF_TIME, Column, SqlType

SQL = ENGINES["duckdb"].dialect
_SHOWN_CHARACTERS = 60
_TIMES = {
    "date": (datetime.min, datetime(9999, 12, 31)),
    "datetime": (datetime(1753, 1, 1), END_OF_TIME.replace(microsecond=997_000)),
    "smalldatetime": (datetime(1900, 1, 1), datetime(2079, 6, 6, 23, 59)),
}


def typed_rows(file: Path, columns: Sequence[Column], exact: Collection[str], target: Dialect) -> str:
    """A query of one of the files of `engines/batches.py`. Its last column is the reason, if there is one.

    The columns that are named in `exact` take no value that they would have to round.
    """
    has_nul = b"\0" in file.read_bytes()
    values, faults = [], []
    for number, (name, type, _) in enumerate(columns, 1):
        text = f"t{number}"
        value = from_text(text, type, target)
        if value == text and has_nul:
            value = only_if(f"not contains({text}, chr(0))", text)
        elif name in exact:
            value = only_if(f"not regexp_matches({text}, '\\.\\d{{{type.digits[1]}}}\\d*[1-9]')", value)
        values.append(f"{value} as v{number}")
        if value != text:
            reason = bad_value(SQL.literal(name), text, type)
            faults.append(f"when v{number} is null and {text} is not null then {reason}")
    reason = f"case {' '.join(faults)} end" if faults else "cast(null as varchar)"
    outputs = ", ".join(f"v{number} as {SQL.column(each)}" for number, each in enumerate(columns, 1))
    rows = f"select *, {', '.join(values)} from {batch_rows(file, len(columns))}"
    return f"select {outputs}, {reason} as {REASON.name}\nfrom ({rows})"


def bad_value(place: str, text: str, type: SqlType) -> str:
    """The reason for rejecting its row."""
    shown = f"replace(left({text}, {_SHOWN_CHARACTERS}), chr(0), '\\0')"
    fault = SQL.literal(f") is too long for {type}" if type.is_text else f") is no {type}")
    fault = f"case when contains({text}, chr(0)) then ') has a NUL character' else {fault} end"
    return f"'bad_value: ' || {place} || ' (' || {shown} || {fault}"


def from_text(text: str, type: SqlType, target: Dialect, *, is_text: bool = True) -> str:
    """As T-SQL's CAST would convert it."""
    stored = SQL.type_name(type)
    value = f"try_cast({text} as {stored})"
    if stored == "varchar":
        return text
    if stored == "blob":
        return f"case when starts_with({text}, '\\x') then try(unhex({text}[3:])) else encode({text}) end"
    if type.is_integer:  # T-SQL drops a fraction, where DuckDB would round it
        whole = f"try_cast(trunc(try_cast({text} as decimal(38, 18))) as {stored})"
        return within_range(f"case when contains({text}, '.') then {whole} else {value} end", type)
    if type.name in ("float", "real"):
        return value if target.has_infinite_floats else only_if(f"isfinite({value})", value)
    if type.name == "time":
        rounded = _rounded(f"(date '1900-01-01' + {value})", type)
        return only_if(f"{value} < time '24:00:00'", f"cast({rounded} as time)")
    return (
        _moment(text if is_text else f"cast({text} as varchar)", value, type)
        if "date" in type.name
        else value
    )


def within_range(value: str, type: SqlType) -> str:
    return only_if(f"{value} between 0 and 255", value) if type.name == "tinyint" else value


def _moment(text: str, value: str, type: SqlType) -> str:
    """Infinity is the type's last value, or its first."""
    unit = 10 ** max(6 - type.fraction_digits, 0)
    bounds = _TIMES.get(type.name) or (datetime.min, END_OF_TIME.replace(microsecond=1_000_000 - unit))
    first, last = (f"cast({SQL.literal(each)} as {SQL.type_name(type)})" for each in bounds)
    kept = value if type.name in ("date", "datetimeoffset") else _rounded(value, type)
    return f"""case when {value} between {first} and {last} then {kept}
        when {text} = 'infinity' then {last} when {text} = '-infinity' then {first} end"""


def _rounded(moment: str, type: SqlType) -> str:
    """As T-SQL rounds it. A `datetime` counts 300ths of a second."""
    if type.name == "datetime":
        ticks = f"floor(microsecond({moment}) * 0.0003 + 0.5)"
        return f"date_trunc('minute', {moment}) + to_milliseconds(cast({ticks} * 10 / 3 as int))"
    unit = 60_000_000 if type.name == "smalldatetime" else 10 ** max(6 - type.fraction_digits, 0)
    rounded = f"time_bucket(to_microseconds({unit}), {moment} + to_microseconds({unit // 2}))"
    return rounded if unit > 1 else moment


def only_if(test: str, value: str) -> str:
    return f"case when {test} then {value} end"
