"""From the text of a source's values to those of the columns that take them, in DuckDB's SQL.

A value that its column cannot hold becomes a null, and gives its row a reason to be rejected.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from weaver.engines.dialect import Dialect
from weaver.engines.registry import ENGINES
from weaver.program.target import REASON
from weaver.sql.types import END_OF_TIME, Column, SqlType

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
    sql, content = ENGINES["duckdb"].dialect, file.read_bytes()
    has_nul = b"\0" in content
    values, faults = [], []
    for number, (name, type, _) in enumerate(columns, 1):
        text = f"t{number}"
        value = _value(text, type, sql, is_exact=name in exact, has_nul=has_nul, target=target)
        values.append(f"{value} as v{number}")
        if value != text:
            shown = f"replace(left({text}, {_SHOWN_CHARACTERS}), chr(0), '\\0')"
            fault = "has a NUL character" if type.is_text else f"is no {type}"
            said = f"{sql.literal(f'bad_value: {name} (')} || {shown} || {sql.literal(f') {fault}')}"
            faults.append(f"when v{number} is null and {text} is not null then {said}")
    fields = ", ".join(f"'t{number}': 'varchar'" for number in range(len(columns) + 1))
    # With a line break inside quotes, only a reader that starts at the top can be sure where a row ends.
    rows = f"""read_csv({sql.literal(str(file))}, columns = {{{fields}}}, auto_detect = false, header = false,
        delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
        parallel = false, max_line_size = {len(content) + 1}, buffer_size = {len(content) + 1})"""
    reason = f"case {' '.join(faults)} end" if faults else "cast(null as varchar)"
    outputs = ", ".join(f"v{number} as {sql.column(each)}" for number, each in enumerate(columns, 1))
    return f"select {outputs}, {reason} as {REASON.name}\nfrom (select *, {', '.join(values)} from {rows})"


def _value(text: str, type: SqlType, sql: Dialect, *, is_exact: bool, has_nul: bool, target: Dialect) -> str:
    stored = sql.type_name(type)
    value = f"try_cast({text} as {stored})"
    if stored == "varchar":
        return _if(f"not contains({text}, chr(0))", text) if has_nul else text
    if stored == "blob":
        return f"case when starts_with({text}, '\\x') then try(unhex({text}[3:])) else encode({text}) end"
    if type.is_integer:  # T-SQL drops a fraction, where DuckDB would round it
        whole = f"try_cast(trunc(try_cast({text} as decimal(38, 18))) as {stored})"
        value = f"case when contains({text}, '.') then {whole} else {value} end"
        return _if(f"{value} between 0 and 255", value) if type.name == "tinyint" else value
    if type.name == "decimal" and is_exact:
        return _if(f"not regexp_matches({text}, '\\.\\d{{{type.scale}}}\\d*[1-9]')", value)
    if type.name in ("float", "real"):
        return value if target.has_infinite_floats else _if(f"isfinite({value})", value)
    if type.name == "time":
        rounded = _rounded(f"(date '1900-01-01' + {value})", type)
        return _if(f"{value} < time '24:00:00'", f"cast({rounded} as time)")
    return _moment(text, value, type, sql) if "date" in type.name else value


def _moment(text: str, value: str, type: SqlType, sql: Dialect) -> str:
    """Infinity is the type's last value, or its first."""
    unit = 10 ** max(6 - type.fraction_digits, 0)
    bounds = _TIMES.get(type.name) or (datetime.min, END_OF_TIME.replace(microsecond=1_000_000 - unit))
    first, last = (f"cast({sql.literal(each)} as {sql.type_name(type)})" for each in bounds)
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


def _if(test: str, value: str) -> str:
    return f"case when {test} then {value} end"
