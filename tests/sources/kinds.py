"""Each built-in type of the servers, with its extremes: what a Source makes of it.

`python -m tests.sources.kinds` rewrites the tables of docs/types.md from this.
"""

import sys
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "types.md"
START, END = "<!-- generated from the tested types -->\n", "<!-- end of generated -->\n"
LAST, TAG = datetime(9999, 12, 31, 23, 59, 59, 999999), "0a1b2c3d-0000-4000-8000-00000000000f"
AWKWARD = "it's \"é\",\\N\t;\\\r\n\U0001f33e ') --"


class Kind(NamedTuple):
    declared: str
    stored: str  # on every engine but SQL Server, where text is nvarchar
    values: dict  # the source's literal -> what arrives
    note: str = ""


def numbers(*values, of=int):
    return {f"'{each}'": of(each) for each in values}


def texts(*values):
    return {"'" + each.replace("'", "''") + "'": each for each in values}


def as_text(declared, *values):
    return Kind(declared, "varchar(max)", texts(*values))


def _integers(*names):
    bits = {"smallint": 15, "int": 31, "bigint": 63}
    pairs = zip(names, bits, strict=True)
    return [
        Kind(name, stored, numbers(-(2 ** bits[stored]), 2 ** bits[stored] - 1)) for name, stored in pairs
    ]


WIDEST = ("9" * 28 + "." + "9" * 10, "-0.0000000001")
REALS = {
    "'3.4028235e38'": pytest.approx(3.4028235e38, rel=2e-8),
    "'0.5'": 0.5,
}  # drivers widen it differently
DOUBLES = numbers(repr(sys.float_info.max), repr(-sys.float_info.min), "0.30000000000000004", of=float)
DATES = {"'0001-01-01'": date.min, "'9999-12-31'": date.max}
TIMES = {"'00:00:00'": time.min, "'23:59:59.999999'": time.max}
MOMENTS = {"'0001-01-01 00:00:00'": datetime.min, "'9999-12-31 23:59:59.999999'": LAST}
ZONED = {"'2024-02-29 23:30:00.000001 -01:00'": datetime(2024, 3, 1, 0, 30, 0, 1)}
INFINITE = "`infinity` is the type's last value, and `-infinity` its first"

POSTGRES = [
    Kind("boolean", "bit", {"true": True, "false": False}),
    *_integers("smallint", "integer", "bigint"),
    Kind("numeric(9,2)", "decimal(9,2)", numbers("-9999999.99", "0.01", of=Decimal), "NaN is rejected"),
    Kind(
        "numeric",
        "decimal(38,10)",
        numbers(*WIDEST, of=Decimal),
        "A number with more digits is rejected. Declare another type, such as `varchar(max)`",
    ),
    Kind("numeric(50,2)", "decimal(38,2)", numbers("9" * 36 + ".99", of=Decimal), "The same"),
    Kind("money", "decimal(21,4)", numbers("-92233720368547758.08", "1234.56", of=Decimal)),
    Kind("real", "real", REALS, "Fabric and SQL Server reject NaN and infinity"),
    Kind("double precision", "float", DOUBLES, "The same"),
    Kind("varchar(5)", "varchar(20)", texts("Malmö", "\U0001f33e" * 5, "")),
    Kind("char(5)", "varchar(20)", {"'ö'": "ö    "}),
    Kind("text", "varchar(max)", texts(AWKWARD, "é" * 9000, "", " ", "null")),
    Kind("bytea", "varbinary(max)", {r"'\x00ff5c'": b"\0\xff\\", "''": b""}),
    Kind("uuid", "uniqueidentifier", {f"'{TAG}'": UUID(TAG)}),
    Kind("date", "date", DATES | {"'infinity'": date.max, "'-infinity'": date.min}, INFINITE),
    Kind("time", "time(6)", TIMES, "24:00:00 is rejected"),
    Kind("timestamp", "datetime2(6)", MOMENTS | {"'infinity'": LAST}, "A year outside 1 to 9999 is rejected"),
    Kind("timestamptz", "datetime2(6)", ZONED | {"'-infinity'": datetime.min}, "In UTC"),
    Kind("bit(4)", "varchar(16)", texts("0101")),
    as_text("bit varying", "01", ""),
    as_text("json", """{"a":  "') --"}""", "null"),
    as_text("jsonb", '{"a": 1}', '"hi"', "null", "[1.50, 12345678901234567890.123]"),
    as_text("jsonpath", '$."a"'),
    as_text("xml", "<a b='c'>é</a>"),
    as_text("interval", "1 year 2 mons", "-178000000 years"),
    as_text("timetz", "23:59:59.5+02"),
    as_text("integer[]", "{1,2}", "{{1},{NULL}}", "{}"),
    as_text("text[]", "{O'Brien}", '{"a,b"}'),
    as_text("int4range", "[1,5)", "empty"),
    as_text("int8range", "(,5)"),
    as_text("numrange", "[1.50,2]"),
    as_text("daterange", "[2024-02-29,infinity)"),
    as_text("tsrange", '["2024-02-29 00:00:00",)'),
    as_text("tstzrange", '["2024-02-29 00:00:00+00",)'),
    as_text("int4multirange", "{[1,3),[5,7)}"),
    as_text("inet", "10.0.0.1", "::1/64"),
    as_text("cidr", "10.0.0.0/8"),
    as_text("macaddr", "08:00:2b:01:02:03"),
    as_text("macaddr8", "08:00:2b:01:02:03:04:05"),
    as_text("point", "(1,2.5)"),
    as_text("line", "{1,2,3}"),
    as_text("lseg", "[(1,2),(3,4)]"),
    as_text("box", "(3,4),(1,2)"),
    as_text("path", "[(1,2),(3,4)]"),
    as_text("polygon", "((1,2),(3,4),(5,1))"),
    as_text("circle", "<(1,2),3>"),
    as_text("tsvector", "'oat':2 'rye':1"),
    as_text("tsquery", "'oat' & 'rye'"),
    as_text("pg_lsn", "FFFFFFFF/FFFFFFFF"),
    as_text("pg_snapshot", "10:20:14"),
    as_text("oid", "4294967295"),
    as_text("name", "Malmö"),
]


def _national(*values):
    return {f"N{literal}": value for literal, value in texts(*values).items()}


def _binary(*values):
    return {f"0x{each.hex()}": each for each in values}


SQLSERVER = [
    Kind("bit", "bit", {"1": True, "0": False}),
    Kind("tinyint", "smallint", numbers(0, 255)),
    *_integers("smallint", "int", "bigint"),
    Kind("decimal(38,10)", "decimal(38,10)", numbers(*WIDEST, of=Decimal)),
    Kind("money", "decimal(19,4)", numbers("-922337203685477.5807", "0.0001", of=Decimal)),
    Kind("smallmoney", "decimal(10,4)", numbers("-214748.3648", "214748.3647", of=Decimal)),
    Kind("real", "real", REALS),
    Kind("float", "float", DOUBLES),
    Kind("char(5)", "varchar(15)", {"'ö'": "ö    "}),
    Kind("varchar(5)", "varchar(15)", texts("Malmö", "€" * 5, "")),
    Kind("nchar(5)", "varchar(15)", {"N'麦'": "麦    "}),
    Kind("nvarchar(5)", "varchar(15)", _national("Malmö", "麦" * 5)),
    Kind("varchar(max)", "varchar(max)", texts("é" * 9000)),
    Kind("nvarchar(max)", "varchar(max)", _national(AWKWARD, "麦" * 9000)),
    Kind("text", "varchar(max)", texts("Malmö")),
    Kind("ntext", "varchar(max)", _national("麦")),
    Kind("xml", "varchar(max)", _national("<a>麦</a>")),
    Kind("binary(2)", "varbinary(2)", _binary(b"\0\xff")),
    Kind("varbinary(max)", "varbinary(max)", _binary(b"\0\xff\\", b"\1" * 9000)),
    Kind("image", "varbinary(max)", _binary(b"\0\xff")),
    Kind("uniqueidentifier", "uniqueidentifier", {f"'{TAG}'": UUID(TAG)}),
    Kind("date", "date", DATES),
    Kind("time(6)", "time(6)", TIMES, "A seventh fractional digit is dropped, since Fabric stores six"),
    Kind("datetime2(6)", "datetime2(6)", MOMENTS, "The same"),
    Kind("datetimeoffset(6)", "datetime2(6)", ZONED, "The same, and in UTC"),
    Kind(
        "datetime",
        "datetime2(6)",
        {
            "'1753-01-01'": datetime(1753, 1, 1),
            "'9999-12-31 23:59:59.997'": LAST.replace(microsecond=997_000),
        },
    ),
    Kind(
        "smalldatetime",
        "datetime2(0)",
        {"'1900-01-01'": datetime(1900, 1, 1), "'2079-06-06 23:59'": datetime(2079, 6, 6, 23, 59)},
    ),
]

DUCKDB = [
    Kind("boolean", "bit", {"true": True, "false": False}),
    Kind("tinyint", "smallint", numbers(-128, 127)),
    *_integers("smallint", "integer", "bigint"),
    Kind("ubigint", "decimal(20,0)", numbers(2**64 - 1, of=Decimal)),
    Kind("hugeint", "decimal(38,0)", numbers("9" * 38, of=Decimal), "A number of 39 digits is rejected"),
    Kind("decimal(38,10)", "decimal(38,10)", numbers(*WIDEST, of=Decimal)),
    Kind("float", "real", REALS),
    Kind("double", "float", DOUBLES),
    Kind("varchar", "varchar(max)", texts(AWKWARD, ""), "A NUL character is rejected"),
    Kind("blob", "varbinary(max)", {r"'\x00\xff'": b"\0\xff", "''": b""}),
    Kind("uuid", "uniqueidentifier", {f"'{TAG}'": UUID(TAG)}),
    Kind("date", "date", DATES | {"'infinity'": date.max}, INFINITE),
    Kind("time", "time(6)", TIMES),
    Kind("timestamp", "datetime2(6)", MOMENTS | {"'infinity'": LAST}),
    Kind("timestamptz", "datetime2(6)", {k.replace(" -", "-"): v for k, v in ZONED.items()}, "In UTC"),
    as_text("interval", "1 year 2 months"),
    as_text("json", '{"a": 1}'),
    as_text("integer[]", "[1, 2]"),
    as_text("struct(a integer)", "{'a': 1}"),
    as_text("map(varchar, integer)", "{a=1}"),
    as_text("bitstring", "0101"),
]

KINDS = {"postgres": POSTGRES, "sqlserver": SQLSERVER, "duckdb": DUCKDB}
TITLES = {"postgres": "PostgreSQL", "sqlserver": "SQL Server", "duckdb": "DuckDB"}


def table(engine):
    rows = {}
    for each in KINDS[engine]:
        rows.setdefault((each.stored, each.note), []).append(f"`{each.declared}`")
    lines = (f"| {', '.join(types)} | `{stored}` | {note} |\n" for (stored, note), types in rows.items())
    return f"| From {TITLES[engine]} | Becomes | |\n|---|---|---|\n" + "".join(lines).replace("|  |", "| |")


def page():
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    return before + START + "\n".join(map(table, KINDS)) + END + rest.partition(END)[2]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
