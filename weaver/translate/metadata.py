"""INFORMATION_SCHEMA and sys, as far as scripts ask them what exists."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from weaver.sql.standard import TYPE_NOTE
from weaver.sql.tsql.faults import refusal
from weaver.sql.types import INT, SqlType
from weaver.sql.words import words
from weaver.translate.engine_functions import Functions
from weaver.translate.rules.system import FULL_NAME, from_objects, from_schemas, id_of
from weaver.translate.scopes import Field, QueryShape, shape
from weaver.translate.values import FAMILIES, SYSNAME

# A column with no note of its T-SQL type shows the engine's type. T-SQL has other names for these.
_RENAMED_TYPES = ["integer", "boolean", "double", "double precision", "numeric", "uuid", "blob", "bytea"]
_RENAMED_TYPES += ["time without time zone", "timestamp", "timestamp without time zone"]
_TYPES = {  # of the columns that are not names
    **dict.fromkeys(["schema_id", "object_id", "column_id", "session_id"], INT),
    **dict.fromkeys(["ORDINAL_POSITION", "CHARACTER_MAXIMUM_LENGTH"], INT),
    **dict.fromkeys(["connect_time", "last_read", "last_write"], SqlType("datetime")),
    "most_recent_sql_handle": SqlType("varbinary", 64),
}
_TABLE = {"TABLE_CATALOG": "current_database()", "TABLE_SCHEMA": "o.s", "TABLE_NAME": "o.n"}

_View = tuple[dict[str, str], str]  # the SQL of each column, and the FROM clause


def name_of(node: exp.Table) -> str | None:
    """None if it is not one of the system's views."""
    if node.db.lower() not in ("information_schema", "sys"):
        return None
    name = ".".join(each.name for each in node.parts).upper()
    if name not in VIEWS:
        raise refusal(f"The view {name}", "Use OBJECT_ID, or INFORMATION_SCHEMA.TABLES or COLUMNS.")
    return name


def view(e: Functions, node: exp.Table) -> QueryShape | None:
    if not (name := name_of(node)):
        return None
    columns, rest = VIEWS[name](e)
    fields = [Field(name, e.cast_value(sql, _TYPES.get(name, SYSNAME))) for name, sql in columns.items()]
    return shape(e, fields, rest)


def _schemata(e: Functions) -> _View:
    return {"CATALOG_NAME": "current_database()", "SCHEMA_NAME": "o.s"}, f"from ({e.schemas}) as o(s)"


def _tables(e: Functions) -> _View:
    columns = _TABLE | {"TABLE_TYPE": "case o.k when 'V' then 'VIEW' else 'BASE TABLE' end"}
    return columns, _of_kinds(e, "'U', 'V'")


def _of_kinds(e: Functions, kinds: str) -> str:
    return f"{from_objects(e)} where o.d = current_database() and o.k in ({kinds})"


def _routines(e: Functions) -> _View:
    names = {f"{prefix}_{key[6:]}": sql for prefix in ("SPECIFIC", "ROUTINE") for key, sql in _TABLE.items()}
    kind = "case o.k when 'P' then 'PROCEDURE' else 'FUNCTION' end"
    return names | {"ROUTINE_TYPE": kind}, _of_kinds(e, "'P', 'FN', 'IF'")


def _sys_types(e: Functions) -> _View:
    others = words(
        "geography geometry hierarchyid image ntext numeric sql_variant sysname text timestamp xml"
    )
    rows = ", ".join(f"('{name}')" for name in sorted({*FAMILIES, *others} - {"null"}))
    return {"name": "o.n"}, f"from (values {rows}) as o(n)"


def _connections(e: Functions) -> _View:
    """Audit tables note who is connected. Only this session is listed, and nothing is known of it."""
    unknown = words("client_net_address local_net_address auth_scheme net_transport")
    unknown |= words("connect_time last_read last_write most_recent_sql_handle")
    return {"session_id": e.session_id, **dict.fromkeys(sorted(unknown), "null")}, ""


def _columns(e: Functions) -> _View:
    noted = e.regex_group("o.note", e.literal(f"{TYPE_NOTE}([^:]*)$"))
    spelled = f"coalesce({noted}, lower(o.type))"
    renamed = " ".join(f"when '{each}' then '{e.dialect.read_type(each).name}'" for each in _RENAMED_TYPES)
    base = f"split_part({spelled}, '(', 1)"
    size = e.regex_group(spelled, e.literal(r"(?:char|binary)\((\w+)"))
    columns = _TABLE | {
        "COLUMN_NAME": "o.c",
        "IS_NULLABLE": "case when o.nullable then 'YES' else 'NO' end",
        "DATA_TYPE": f"case {base} {renamed} else {base} end",
        "ORDINAL_POSITION": "row_number() over (partition by o.s, o.n order by o.position)",
        "CHARACTER_MAXIMUM_LENGTH": f"replace({size}, 'max', '-1')",
    }
    numbered = f"select *, row_number() over () from ({e.dialect.columns_query.format(only='')}) as listed"
    return columns, f"from ({numbered}) as o(s, n, is_view, c, type, nullable, note, position)"


def _sys_schemas(e: Functions) -> _View:
    return {"name": "o.s", "schema_id": id_of(e, "o.s")}, from_schemas(e)


def _sys_objects(kinds: str, e: Functions) -> _View:
    ids = {"object_id": id_of(e, FULL_NAME), "schema_id": id_of(e, "o.s")}
    return {"name": "o.n", "type": "rpad(o.k, 2, ' ')", **ids}, _of_kinds(e, kinds)


def _temporary_tables(e: Functions) -> _View:
    """SQL Server pads their names, so that only LIKE finds one."""
    columns = {"name": "rpad(o.n, 116, '_') || '000000000001'", "type": "'U '"}
    return columns, f"{from_objects(e)} where o.d = 'tempdb' and o.n like '#%' and o.n not like '#@%'"


def _sys_columns(e: Functions) -> _View:
    columns, rest = _columns(e)
    return {"name": "o.c", "object_id": id_of(e, FULL_NAME), "column_id": columns["ORDINAL_POSITION"]}, rest


VIEWS: dict[str, Callable[[Functions], _View]] = {
    "SYS.SCHEMAS": _sys_schemas,
    "SYS.TABLES": partial(_sys_objects, "'U'"),
    "SYS.VIEWS": partial(_sys_objects, "'V'"),
    "SYS.OBJECTS": partial(_sys_objects, "'U', 'V', 'P', 'FN', 'IF'"),
    "SYS.PROCEDURES": partial(_sys_objects, "'P'"),
    **dict.fromkeys(["TEMPDB.SYS.TABLES", "TEMPDB.SYS.OBJECTS"], _temporary_tables),
    "SYS.TYPES": _sys_types,
    "SYS.DM_EXEC_CONNECTIONS": _connections,
    "INFORMATION_SCHEMA.VIEWS": lambda e: (_TABLE, _of_kinds(e, "'V'")),
    "INFORMATION_SCHEMA.ROUTINES": _routines,
    "SYS.COLUMNS": _sys_columns,
    "INFORMATION_SCHEMA.SCHEMATA": _schemata,
    "INFORMATION_SCHEMA.TABLES": _tables,
    "INFORMATION_SCHEMA.COLUMNS": _columns,
}
