"""INFORMATION_SCHEMA and sys, as far as scripts ask them what exists."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from weaver.sql.standard import TYPE_NOTE
from weaver.sql.tsql.faults import refusal
from weaver.sql.types import INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules.system import number_for
from weaver.translate.scopes import Field, QueryShape, shape
from weaver.translate.values import Value

_NAME = SqlType("nvarchar", 128)
_UNNOTED = {
    "integer": "int",
    "boolean": "bit",
    "double": "float",
    "double precision": "float",
    "numeric": "decimal",
}
_UNNOTED |= {
    "uuid": "uniqueidentifier",
    "blob": "varbinary",
    "bytea": "varbinary",
    "time without time zone": "time",
}
_UNNOTED |= dict.fromkeys(["timestamp", "timestamp without time zone"], "datetime2")
_TABLE = {"TABLE_CATALOG": "current_database()", "TABLE_SCHEMA": "o.s", "TABLE_NAME": "o.n"}

_View = tuple[dict[str, str], dict[str, str], str]  # its text columns, its int columns, and its FROM clause


def view(e: Functions, node: exp.Table) -> QueryShape | None:
    if node.db.lower() not in ("information_schema", "sys"):
        return None
    name = f"{node.db}.{node.name}".upper()
    if name not in VIEWS or node.catalog:
        raise refusal(f"The view {name}", "Use OBJECT_ID, or INFORMATION_SCHEMA.TABLES or COLUMNS.")
    texts, numbers, rest = VIEWS[name](e)
    typed = [(texts, _NAME), (numbers, INT)]
    return shape(
        e, [Field(n, Value(e.cast(sql, t), t)) for group, t in typed for n, sql in group.items()], rest
    )


def _schemata(e: Functions) -> _View:
    return {"CATALOG_NAME": "current_database()", "SCHEMA_NAME": "o.s"}, {}, f"from ({e.schemas}) as o(s)"


def _tables(e: Functions) -> _View:
    kind = "case o.k when 'V' then 'VIEW' else 'BASE TABLE' end"
    return (
        _TABLE | {"TABLE_TYPE": kind},
        {},
        f"from ({e.objects}) as o(d, s, n, k) where o.d = current_database()",
    )


def _columns(e: Functions) -> _View:
    noted = e.extract("o.note", e.literal(f"^{TYPE_NOTE}(.*)"))
    spelled = f"coalesce({noted}, lower(o.type))"
    renamed = " ".join(f"when '{native}' then '{name}'" for native, name in _UNNOTED.items())
    base = f"split_part({spelled}, '(', 1)"

    def size(pattern: str) -> str:
        return f"replace({e.extract(spelled, e.literal(pattern))}, 'max', '-1')"

    texts = _TABLE | {
        "COLUMN_NAME": "o.c",
        "IS_NULLABLE": "case when o.nullable then 'YES' else 'NO' end",
        "DATA_TYPE": f"case {base} {renamed} else {base} end",
    }
    numbers = {
        "ORDINAL_POSITION": "row_number() over (partition by o.s, o.n order by o.position)",
        "CHARACTER_MAXIMUM_LENGTH": size(r"(?:char|binary)\((\w+)"),
    }
    numbered = f"select *, row_number() over () from ({e.dialect.columns_query.format(only='')}) as listed"
    return texts, numbers, f"from ({numbered}) as o(s, n, is_view, c, type, nullable, note, position)"


def _sys_schemas(e: Functions) -> _View:
    return (
        {"name": "o.s"},
        {"schema_id": number_for(e, "o.s")},
        f"from ({e.schemas} union select 'dbo') as o(s)",
    )


def _sys_objects(kinds: str, e: Functions) -> _View:
    numbers = {"object_id": number_for(e, "o.s || '.' || o.n"), "schema_id": number_for(e, "o.s")}
    return {"name": "o.n", "type": "o.k || ' '"}, numbers, f"{_tables(e)[2]} and o.k in ({kinds})"


def _sys_columns(e: Functions) -> _View:
    _, numbers, rest = _columns(e)
    table = number_for(e, "o.s || '.' || o.n")
    return {"name": "o.c"}, {"object_id": table, "column_id": numbers["ORDINAL_POSITION"]}, rest


VIEWS: dict[str, Callable[[Functions], _View]] = {
    "SYS.SCHEMAS": _sys_schemas,
    "SYS.TABLES": partial(_sys_objects, "'U'"),
    "SYS.VIEWS": partial(_sys_objects, "'V'"),
    "SYS.OBJECTS": partial(_sys_objects, "'U', 'V'"),
    "SYS.COLUMNS": _sys_columns,
    "INFORMATION_SCHEMA.SCHEMATA": _schemata,
    "INFORMATION_SCHEMA.TABLES": _tables,
    "INFORMATION_SCHEMA.COLUMNS": _columns,
}
