"""Text and bytes: lengths, encodings, and numbers written out."""

from dataclasses import replace

from weaver.sql.tsql.faults import refusal
from weaver.sql.types import INT, MAX, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.values import Value

_ASTRAL = "[\U00010000-\U0010ffff]"  # each takes two units of an nvarchar
_CUT_CHARACTER = "([cd].|e.([89ab].)?|f.([89ab].){0,2})$"  # an unfinished last character, in hex UTF-8


def literal(e: Functions, text: str, national: bool = False) -> Value:
    size = units(text, national)
    name, most = ("nvarchar", 4000) if national else ("varchar", 8000)
    type = SqlType(name, MAX if size > most else size or 1)
    return Value(e.literal(text), type, text, len(text.encode()), text.isascii())


def units(text: str, national: bool) -> int:
    return len(text.encode("utf-16-le")) // 2 if national else len(text.encode())


def length(e: Functions, sql: object, type: SqlType) -> str:
    """In the units of the type's size: bytes of UTF-8, or pairs of bytes of UTF-16."""
    if type.is_binary:
        return f"octet_length({sql})"
    return f"length({e.replace(sql, _ASTRAL, '..')})" if type.is_national else e.byte_length(str(sql))


def spaces(count: str) -> str:
    return f"repeat(' ', cast({count} as int))"


def fits(value: Value, target: SqlType) -> bool:
    if target.limit is None:
        return True
    if target.is_national and value.type.limit is not None and value.type.limit <= target.limit:
        return True
    return value.bound is not None and value.bound <= target.limit


def fit(e: Functions, value: Value, target: SqlType) -> Value:
    """Text cut to the target's size, never inside a character, and padded if that size is fixed."""
    size, national, fixed = target.limit or 0, target.is_national, target.name in ("char", "nchar")
    if isinstance(value.constant, str):
        text, codec = value.constant, "utf-16-le" if national else "utf-8"
        if size:
            text = text.encode(codec)[: size * 2 if national else size].decode(codec, "ignore")
        text += " " * (size - units(text, national)) if fixed else ""
        return replace(literal(e, text), type=target)
    if value.type == target and fixed:
        return value
    sql = value.sql
    if not fits(value, target):
        sql = f"left({sql}, {size})"
        if not value.ascii:
            sql = e.let(lambda x: _cut(e, x, target), sql)
    if fixed:
        sql = e.let(lambda x: f"({x} || {spaces(f'{size} - {length(e, x, target)}')})", sql)
    longest = value.bound if fits(value, target) and not fixed else None
    return Value(sql, target, longest=longest, ascii=value.ascii)


def _cut(e: Functions, text: str, target: SqlType) -> str:
    """Text with few enough characters may still have too many bytes."""
    if target.is_national:
        refused = refusal("Cutting nvarchar text that holds emoji or other supplementary characters")
        cut = e.fail(str(refused), target)
    else:
        kept = f"left({e.hex(e.utf8(text))}, {2 * (target.size or 0)})"
        cut = e.from_utf8(e.unhex(e.replace(kept, _CUT_CHARACTER, "")))
    return f"case when {length(e, text, target)} > {target.limit} then {cut} else {text} end"


def constant_bytes(value: Value) -> bytes | None:
    if isinstance(value.constant, str):
        return value.constant.encode("utf-16-le" if value.type.is_national else "utf-8")
    return value.constant if isinstance(value.constant, bytes) else None


def encoded(e: Functions, value: Value) -> str:
    """The bytes of text: UTF-8, or little-endian UTF-16 for the national types."""
    if value.constant is not None:
        return e.literal(constant_bytes(value))
    if not value.type.is_national:
        return e.utf8(value)
    code = e.code_point("ch")
    pair = f"(55232 + ({code} >> 10)) * cast(65536 as bigint) + 56320 + ({code} & 1023)"
    unit = f"lower(case when {code} < 65536 then lpad(to_hex({code}), 4, '0') else to_hex({pair}) end)"

    def little_endian(x: str) -> str:
        digits = e.replace(f"coalesce({e.each_character(x, unit)}, '')", "(..)(..)", r"\2\1")
        return f"case when {x} is not null then {e.unhex(digits)} end"

    return e.let(little_endian, value)


def decimal_text(sql: object, scale: int) -> str:
    """A number rounded to `scale` places, with a digit before the point."""
    return f"cast(cast({sql} as decimal(38,{scale})) as varchar)"


def grouped(e: Functions, text: str) -> str:
    """Commas between the thousands of a number's text."""

    def with_commas(x: str) -> str:
        whole = e.replace(f"reverse(split_part({x}, '.', 1))", r"(\d{3})", r"\1,")
        whole = e.replace(f"reverse({whole})", "^(-?),", r"\1")
        return f"({whole} || {e.replace(x, '^[^.]+', '')})"

    return e.let(with_commas, text)


def number_text(e: Functions, value: Value, style: int | None) -> str:
    if value.family == "float":
        return _float_text(e, value, style or 0)
    if value.family == "bit":
        return f"cast({e.cast(value, INT)} as varchar)"
    if value.type.name.endswith("money"):
        text = decimal_text(value, 4 if style in (2, 126) else 2)
        return text if style in (None, 0, 2, 126) else grouped(e, text)
    precision, scale = value.type.digits
    return decimal_text(value, scale) if precision == scale else f"cast({value} as varchar)"


def _float_text(e: Functions, value: Value, style: int) -> str:
    decimals = {0: 5, 1: 7, 2: 15, 3: 16, 126: 15}.get(style)
    if decimals is None:
        raise refusal(f"CONVERT of a float with style {style}")

    def padded(text: str) -> str:
        spaced = e.replace(text, r"e([+-])(\d\d)$", r"e\1 \2")  # T-SQL's exponents have three digits
        return f"replace({spaced}, ' ', '0')"

    def shortest(x: str) -> str:
        plain = e.replace(decimal_text(x, 10), r"\.?0*$", "", "")
        small = f"cast(split_part({x}, 'e', 2) as int) between -4 and 5"
        return f"case when {small} then {plain} else " + padded(e.replace(x, r"\.?0*e", "e")) + " end"

    text = e.scientific(f"cast({value} as double precision) + 0", decimals)
    return padded(text) if style else e.let(shortest, text)
