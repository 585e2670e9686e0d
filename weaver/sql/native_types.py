"""The T-SQL type for one that is spelled as in DuckDB or PostgreSQL."""

from weaver.sql.types import MAX, SqlType, parse_type

_NATIVE_TYPES = {
    "bool": "bit",
    "boolean": "bit",
    "int2": "smallint",
    "int4": "int",
    "int8": "bigint",
    "utinyint": "smallint",
    "usmallint": "int",
    "uinteger": "bigint",
    "ubigint": "decimal(20,0)",
    "hugeint": "decimal(38,0)",
    "double": "float",
    "float8": "float",
    "float4": "real",
    "text": "varchar(max)",
    "blob": "varbinary(max)",
    "bytea": "varbinary(max)",
    "uuid": "uniqueidentifier",
    "time": "time(6)",
    "time without time zone": "time(6)",
    "timestamp": "datetime2(6)",
    "timestamp without time zone": "datetime2(6)",
    "timestamptz": "datetimeoffset(6)",
    "timestamp with time zone": "datetimeoffset(6)",
}


def read_type(text: str, dialect: str) -> SqlType:
    found = parse_type(text)
    if dialect == "tsql":
        return found
    if found.is_text and "(" not in text:
        return SqlType("varchar", MAX)
    if text.lower() == "numeric":
        return SqlType("decimal", 38, 10)
    native = _NATIVE_TYPES.get(text.lower()) or _NATIVE_TYPES.get(found.name)
    return parse_type(native) if native else found
