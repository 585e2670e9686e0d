"""From a file's values to those of the columns that take them, in DuckDB's SQL.

Nothing is rounded or guessed: a value arrives whole, or its row is rejected.
"""

import re
from collections.abc import Sequence

from weaver.basics.files import Files
from weaver.engines.dialect import Dialect
from weaver.program.target import REASON
from weaver.sources.files.formats import Rows
from weaver.sources.values import SQL, bad_value, from_text, only_if, within_range
from weaver.sql.types import TEXT, Column, SqlType, widens

_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_DATE = r"\d{4}-\d\d?-\d\d?"
_MOMENT, _ZONED = f"{_DATE}([ T]{_TIME})?", rf"{_DATE}[ T]{_TIME}(Z|[+-]\d\d(:?\d\d)?)"
_LOCAL_DATE = r"\d{1,4}[-./ ]\d\d?[-./ ]\d{2,4}([ T].*)?"
_TRUTHS = {"true": ("true", "t", "yes", "y", "1"), "false": ("false", "f", "no", "n", "0")}


def file_rows(
    rows: Rows, columns: Sequence[Column], at_source: Sequence[Column], files: Files, target: Dialect
) -> str:
    """The `columns`, then any reason. A column past those `at_source` takes the file's name.

    Where the two have the same type it was inferred, so a number may have no leading zero to lose.
    """
    given, values, faults = [], [], []
    where = "right(file, 100) || ' ' || place"
    for number, ((name, type, _), found) in enumerate(zip(columns, at_source, strict=False), 1):
        read, text = rows.types[number - 1] if rows.types else TEXT, f"g{number}"
        if read.is_text:
            given.append(f"{cleaned(f't{number}', type, files)} as {text}")
            value = converted(text, type, files, target, is_inferred=found.type == type)
        else:
            given.append(f"t{number} as {text}")
            value = _retyped(text, read, type, files, target)
        values.append(f"{value} as v{number}")
        shown, place = f"cast({text} as varchar)", f"{where} || {SQL.literal(', ' + name)}"
        said = f"{bad_value(place, shown, type)} || {_hint(shown, type, files)}"
        faults.append(
            f"when v{number} is null and {text} is not null then {said if rows.has_places else 'error(file)'}"
        )
    reason = f"case when fault is not null then 'bad_row: ' || {where} || ' ' || fault {' '.join(faults)} end"
    outputs = [f"v{n}" for n in range(1, len(at_source) + 1)] + ["file"] * (len(columns) - len(at_source))
    selection = ", ".join(
        f"{value} as {SQL.column(each)}" for value, each in zip(outputs, columns, strict=True)
    )
    return f"""select {selection}, {reason} as {REASON.name}
        from (
            select *, {", ".join(values)}
            from (select file, place, cast(fault as varchar) as fault, {", ".join(given)} from ({rows.sql}))
        )"""


def cleaned(text: str, type: SqlType, files: Files) -> str:
    """Null where it holds no value. Only text keeps the spaces around it."""
    nulls = ", ".join(map(SQL.literal, files.null_values))
    text = only_if(f"trim({text}) not in ({nulls})", text) if nulls else text
    is_bare = f"ascii({text}) > 32 and not suffix({text}, ' ')"  # far quicker to test than to trim
    return text if type.is_text else f"case when {is_bare} then {text} else nullif(trim({text}), '') end"


def converted(text: str, type: SqlType, files: Files, target: Dialect, *, is_inferred: bool = False) -> str:
    """Null if the text is no value of the type."""
    stored = SQL.type_name(type)
    if stored == "varchar":
        return only_if(_fits(text, type), text)
    if stored == "blob":
        digits = rf"regexp_replace({text}, '^(0x|\\x)', '')"
        whole = only_if(matches(digits, "([0-9a-fA-F]{2})*"), f"try(unhex({digits}))")
        return only_if(f"octet_length({whole}) <= {type.limit}", whole) if type.limit else whole
    if type.name == "bit":
        arms = (f"when lower({text}) in {words} then {value}" for value, words in _TRUTHS.items())
        return f"case {' '.join(arms)} end"
    if "date" in type.name or type.name == "time":
        return _moment(text, type, files, target)
    if type.name == "uniqueidentifier":
        return f"try_cast({text} as {stored})"
    return _number(text, type, files, target, is_inferred=is_inferred)


def _fits(text: str, type: SqlType) -> str:
    has_no_nul = f"not contains({text}, chr(0))"
    return f"{has_no_nul} and not ({SQL.is_too_long(text, type)})" if type.limit else has_no_nul


def _number(text: str, type: SqlType, files: Files, target: Dialect, *, is_inferred: bool) -> str:
    point = re.escape(files.decimal_separator)
    plain = text if point == r"\." else f"replace({text}, ',', '.')"
    whole = r"-?(0|[1-9]\d*)" if is_inferred else r"[+-]?\d+"
    any_number = rf"({whole}({point}\d*)?|[+-]?{point}\d+)([eE][+-]?\d+)?"
    if type.name in ("float", "real"):
        value = f"try_cast({plain} as {SQL.type_name(type)})"
        is_infinite = matches(text, "(?i)[+-]?(inf|infinity|nan)") if target.has_infinite_floats else "false"
        is_kept = f"isfinite({value}) and ({value} <> 0 or not {matches(text, '[^eE]*[1-9].*')})"
        return only_if(f"({matches(text, any_number)} and {is_kept} or {is_infinite})", value)
    value, fraction = (
        within_range(f"try_cast({plain} as {SQL.type_name(type)})", type),
        rf"\d{{0,{type.digits[1]}}}0*",
    )
    is_exact = matches(text, rf"{whole}({point}{fraction})?")
    if type.is_integer:  # a spreadsheet that writes one with an exponent has lost its last digits
        return only_if(is_exact, value)
    is_same = f"{matches(text, any_number)} and strlen({text}) < 17"
    is_same += f" and cast({value} as double) = try_cast({plain} as double)"
    return f"case when {is_exact} then {value} when {is_same} then {value} end"


def _moment(text: str, type: SqlType, files: Files, target: Dialect) -> str:
    """A time of day that the type would round is no value of it, but for digits past the sixth."""
    if type.name == "time":
        value = from_text(text, type, target)
        return only_if(f"{matches(text, _TIME)} and {value} = try_cast({text} as time)", value)
    iso = _as_iso(text, files.date_format)
    arms = []
    # A plain cast would drop an offset, where this one goes to the session's zone, which is UTC.
    for pattern, moment in ((_MOMENT, iso), (_ZONED, f"try_cast({iso} as timestamptz)")):
        exact = f"try_cast({moment} as timestamp)"
        value = from_text(exact, type, target, is_text=False)
        is_rounded = type.fraction_digits < 6
        value = only_if(f"{value} = {exact}", value) if is_rounded else value
        arms.append(f"when {matches(iso, pattern)} then {value}")
    return f"case {' '.join(arms)} end"


def _as_iso(text: str, date_format: str) -> str:
    """An ISO date stays as it is, since it cannot be taken for any other."""
    order = re.findall("YYYY|MM|DD", date_format)
    if date_format == "YYYY-MM-DD":
        return text
    separator = re.sub("[YMD]", "", date_format)[:1]
    digits = [r"(\d{4})" if each == "YYYY" else r"(\d\d?)" if separator else r"(\d\d)" for each in order]
    pattern = f"^{re.escape(separator).join(digits)}($|[ T])"
    year, month, day = (order.index(each) + 1 for each in ("YYYY", "MM", "DD"))
    return rf"regexp_replace({text}, '{pattern}', '\{year}-\{month}-\{day}\4')"


def _retyped(value: str, read: SqlType, type: SqlType, files: Files, target: Dialect) -> str:
    """A value that has a type of its own. Where the other may not hold it, it goes by way of its text."""
    if read.is_binary and (type.is_binary or type.is_text):
        value = f"try(decode({value}))" if type.is_text else value
        return only_if(
            _fits(value, type) if type.is_text else f"octet_length({value}) <= {type.limit or 2**31}", value
        )
    cast = f"try_cast({value} as {SQL.type_name(type)})"
    if "date" in type.name and widens(read, type):
        return from_text(value, type, target, is_text=False)
    if type.name in ("float", "real") and widens(read, type):
        return cast if target.has_infinite_floats else only_if(f"isfinite({value})", cast)
    if (read.is_integer and type.is_integer) or (type.name != "time" and widens(read, type)):
        return within_range(cast, type)
    return converted(f"cast({value} as varchar)", type, Files(files.pattern, files.format), target)


def _hint(text: str, type: SqlType, files: Files) -> str:
    """The key that would settle it."""
    hints = {}
    if "date" in type.name:
        hints[_LOCAL_DATE] = f"Date format is {files.date_format}, and nothing is rounded"
    elif type.is_integer or type.name in ("decimal", "float", "real", "money"):
        hints[r"0\d+"] = "its leading zero would be lost, so list it as text in Columns"
        hints[r"[-+\d., ]*[.,]\d+"] = (
            f'Decimal separator is "{files.decimal_separator}", and nothing is rounded'
        )
    arms = "".join(
        f" when {matches(text, each)} then {SQL.literal(f': {hint}')}" for each, hint in hints.items()
    )
    return f"case{arms} else '' end" if arms else "''"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {SQL.literal(pattern)})"
