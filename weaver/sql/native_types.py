"""The T-SQL type for one that is spelled as in DuckDB or PostgreSQL."""

import re

from weaver.sql.types import MAX, SqlType, parse_type

# Each T-SQL type, with the engines' names for the types that it stands for.
_SPELLINGS = {
    "bit": ["bool", "boolean"],
    "smallint": ["int2", "utinyint"],
    "int": ["int4", "usmallint"],
    "bigint": ["int8", "uinteger"],
    "decimal(20,0)": ["ubigint"],
    "decimal(38,0)": ["hugeint"],
    "float": ["double", "float8"],
    "real": ["float4"],
    "varchar(max)": ["text"],
    "varbinary(max)": ["blob", "bytea"],
    "uniqueidentifier": ["uuid"],
    "time(6)": ["time", "time without time zone"],
    "datetime2(6)": ["timestamp", "timestamp without time zone"],
    "datetimeoffset(6)": ["timestamptz", "timestamp with time zone"],
}
_NATIVE_TYPES = {native: tsql for tsql, spellings in _SPELLINGS.items() for native in spellings}


def read_type(text: str, dialect: str) -> SqlType:
    found = parse_type(text)
    if dialect == "tsql":
        return found
    if found.is_text and "(" not in text:
        return SqlType("varchar", MAX)
    if text.lower() == "numeric":
        return SqlType("decimal", 38, 10)
    if digits := re.fullmatch(r"numeric\((\d+),(-?\d+)\)", text.lower()):
        return _within_38_digits(*map(int, digits.groups()))
    if found.name == "bit" and found.size:  # a string of bits
        return SqlType("varchar", found.size)
    native = _NATIVE_TYPES.get(text.lower()) or _NATIVE_TYPES.get(found.name)
    return parse_type(native) if native else found


def _within_38_digits(precision: int, scale: int) -> SqlType:
    """PostgreSQL allows a thousand, and a scale that is negative or above the precision."""
    whole, scale = max(precision - scale, 0), max(scale, 0)
    if whole + scale > 38:
        scale = min(scale, max(38 - whole, 10))
    return SqlType("decimal", min(whole + scale, 38), scale)
